import type { JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { type Api, quoteText, type Report, reportOf } from '../data/api.ts';
import { count, microseconds, milliseconds } from '../data/format.ts';
import { POLL_LABEL, usePoll } from '../data/poll.ts';
import { oncePerClick } from '../widgets/click.ts';
import { Notices, Problem } from '../widgets/messages.tsx';
import { type Fields, figure, LiveTable, text } from '../widgets/table.tsx';

/**
 * Part 0 is a statement as a whole. Anybody can set a label, so a statement counts as this page's own refresh only if it
 * is also this user's, and only for as long as a refresh should take.
 */
const QUERIES_SQL = `SELECT query_id, database, user_name, duration_ms, cpu_us, logical_reads, sql,
  state || coalesce(': ' || waiting_for, '') AS state
FROM sys.queries
WHERE part = 0 AND ($2::text IS NULL OR database = $2)
  AND NOT (label = $1 AND user_name = current_user AND duration_ms < 2000)
ORDER BY cpu_us DESC, query_id LIMIT 100`;

const COLUMNS = [
  text('Database', 'database'),
  text('User', 'user_name'),
  text('State', 'state'),
  figure('Time', 'duration_ms', milliseconds),
  figure('CPU', 'cpu_us', microseconds),
  figure('Pages read', 'logical_reads', count),
  text('SQL', 'sql', 'code'),
];

/** The list moves as queries come and go, so what is killed is what this names, and not what is under the pointer. */
function Confirmation({ query, answer }: { query: Fields; answer: (isSure: boolean) => void }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-label="Kill this query?" onClose={() => answer(false)}>
      <h2>Kill this query?</h2>
      <p>
        <strong>{String(query.user_name)}</strong> is running it in <strong>{String(query.database)}</strong>.
      </p>
      <pre>{String(query.sql)}</pre>
      <div class="bar">
        <span class="quiet">{String(query.query_id)}</span>
        <button type="button" onClick={oncePerClick(() => answer(false))}>
          Leave it
        </button>
        <button type="button" class="main" onClick={oncePerClick(() => answer(true))}>
          Kill it
        </button>
      </div>
    </dialog>
  );
}

export function Queries({ api, database }: { api: Api; database?: string }): JSX.Element {
  const polled = usePoll(api, QUERIES_SQL, [POLL_LABEL, database ?? null]);
  const [target, setTarget] = useState<Fields>();
  const [outcome, setOutcome] = useState<{ notices?: Report[]; error?: Report }>({});
  const kill = async ({ query_id, user_name, database }: Fields): Promise<void> => {
    try {
      await api.run({ sql: `KILL QUERY ${quoteText(String(query_id))}` });
      setOutcome({ notices: [{ message: `Killed the query of ${user_name} in ${database}.` }] });
    } catch (thrown) {
      setOutcome({ error: reportOf(thrown) });
    }
    polled.refresh();
  };
  const answer = (isSure: boolean): void => {
    setTarget(undefined);
    if (isSure && target) void kill(target);
  };
  const button = (row: Fields): JSX.Element => (
    <button type="button" class="danger" title={String(row.query_id)} onClick={oncePerClick(() => setTarget(row))}>
      Kill
    </button>
  );
  return (
    <>
      <Problem report={outcome.error} />
      <Notices reports={outcome.notices} />
      <LiveTable
        title="Running queries"
        polled={polled}
        columns={[...COLUMNS, { title: '', look: 'figure', cell: button }]}
        keyOf={(row) => String(row.query_id)}
        empty="No query is running."
      />
      {target && <Confirmation query={target} answer={answer} />}
    </>
  );
}
