// One database's options: a form for administrators, and the same, read-only, for its tenant.
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { type Api, objectsOf, quoteName, quoteText, type Report, reportOf } from '../api.ts';
import { BYTE_UNITS, exactly, TIME_UNITS } from '../format.ts';
import { Notices, Problem } from '../messages.tsx';
import { usePoll } from '../poll.ts';
import type { Fields } from '../table.tsx';

const size = (value: unknown): string => exactly(Number(value), BYTE_UNITS);
const time = (value: unknown): string => exactly(Number(value), TIME_UNITS);

const OPTIONS: Record<string, (value: unknown) => string> = {
  cpu_rate: String,
  cpu_burst: String,
  cpu_weight: String,
  max_queue_wait: time,
  max_statement_cpu: time,
  max_idle_in_transaction: time,
  memory_quota: size,
  disk_quota: size,
  work_memory: size,
  max_transaction_size: size,
  max_connections: String,
  strict_mode: String,
  strict_sort_limit: String,
  dry_run: String,
};

function alteration(database: string, edits: Record<string, string>): string {
  const changes = Object.entries(edits).map(([name, value]) => {
    return `${name} = ${value.trim() === '' ? 'DEFAULT' : quoteText(value.trim())}`;
  });
  return `ALTER DATABASE ${quoteName(database)} WITH ${changes.join(' ')}`;
}

export function Quotas({ api, database }: { api: Api; database: string }): JSX.Element | null {
  const sql = `SELECT ${Object.keys(OPTIONS).join(', ')} FROM sys.databases WHERE name = $1`;
  const { answer, refresh } = usePoll(api, sql, [database]);
  const [edits, setEdits] = useState<Record<string, string>>({});
  const [outcome, setOutcome] = useState<{ notices?: readonly Report[]; error?: Report }>({});
  const inForce = answer && objectsOf<Fields>(answer.results[0])[0];
  if (!inForce) return null;
  const save = async (event: Event): Promise<void> => {
    event.preventDefault();
    try {
      const { notices } = await api.run({ sql: alteration(database, edits) });
      setOutcome({ notices: [{ message: 'Saved.' }, ...notices] });
      setEdits({});
      refresh();
    } catch (thrown) {
      setOutcome({ error: reportOf(thrown) });
    }
  };
  return (
    <section>
      <h2>Quotas</h2>
      <form onSubmit={save}>
        <div class="fields">
          {Object.entries(OPTIONS).map(([name, format]) => (
            <label key={name}>
              {name}
              <input
                value={edits[name] ?? format(inForce[name])}
                placeholder="default"
                readOnly={!api.me.administrator}
                onInput={(event) => setEdits({ ...edits, [name]: event.currentTarget.value })}
              />
            </label>
          ))}
        </div>
        <div class="bar">
          <span class="quiet">
            cpu_rate is microseconds a second: 100000 is 0.1 CPU. 0 is no limit.{' '}
            {api.me.administrator ? 'An empty field returns to the default.' : 'An administrator sets these.'}
          </span>
          {api.me.administrator && (
            <button type="submit" class="main" disabled={Object.keys(edits).length === 0}>
              Save
            </button>
          )}
        </div>
      </form>
      <Problem report={outcome.error} />
      <Notices reports={outcome.notices} />
    </section>
  );
}
