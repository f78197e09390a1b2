import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { type Api, quoteText, type Report, reportOf } from '../api.ts';
import { count, microseconds, milliseconds } from '../format.ts';
import { Problem } from '../messages.tsx';
import { POLL_LABEL, usePoll } from '../poll.ts';
import { type Fields, figure, LiveTable, text } from '../table.tsx';

/** A query's parts are added to it. */
const QUERIES_SQL = `SELECT query_id, database, max(user_name) AS user_name, max(duration_ms) AS duration_ms,
  sum(cpu_us) AS cpu_us, sum(logical_reads) AS logical_reads, max(sql) AS sql,
  max(state || coalesce(': ' || waiting_for, '')) FILTER (WHERE part = 0) AS state
FROM sys.queries WHERE label <> $1 AND ($2::text IS NULL OR database = $2)
GROUP BY query_id, database ORDER BY cpu_us DESC, query_id LIMIT 100`;

const COLUMNS = [
  text('Database', 'database'),
  text('User', 'user_name'),
  text('State', 'state'),
  figure('Time', 'duration_ms', milliseconds),
  figure('CPU', 'cpu_us', microseconds),
  figure('Pages read', 'logical_reads', count),
  text('SQL', 'sql', 'code'),
];

export function Queries({ api, database }: { api: Api; database?: string }): JSX.Element {
  const polled = usePoll(api, QUERIES_SQL, [POLL_LABEL, database ?? null]);
  const [failure, setFailure] = useState<Report>();
  const kill = async ({ query_id }: Fields): Promise<void> => {
    const sql = `KILL QUERY ${quoteText(String(query_id))}`;
    setFailure(await api.run({ sql }).then(() => undefined, reportOf));
    polled.refresh();
  };
  const button = (row: Fields): JSX.Element => (
    <button type="button" class="danger" title={String(row.query_id)} onClick={() => kill(row)}>
      Kill
    </button>
  );
  return (
    <>
      <Problem report={failure} />
      <LiveTable
        title="Running queries"
        polled={polled}
        columns={[...COLUMNS, { title: '', look: 'figure', cell: button }]}
        keyOf={(row) => String(row.query_id)}
        empty="No query is running."
      />
    </>
  );
}
