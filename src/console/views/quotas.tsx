// One database's options: a form for administrators, and the same, read-only, for its tenant.
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { type Api, isSettled, objectsOf, quoteName, quoteText, type Report, reportOf } from '../data/api.ts';
import { BYTE_UNITS, exactly, TIME_UNITS, truth } from '../data/format.ts';
import { usePoll } from '../data/poll.ts';
import { Notices, Problem } from '../widgets/messages.tsx';
import type { Fields } from '../widgets/table.tsx';

const size = (value: unknown): string => exactly(Number(value), BYTE_UNITS);
const time = (value: unknown): string => exactly(Number(value), TIME_UNITS);

const OPTIONS: Record<string, (value: unknown) => string> = {
  cpu_rate: String,
  cpu_burst: String,
  cpu_weight: String,
  cpu_borrow: truth,
  max_queue_wait: time,
  max_statement_cpu: time,
  max_idle_in_transaction: time,
  io_rate: size,
  memory_quota: size,
  disk_quota: size,
  temp_quota: size,
  work_memory: size,
  max_transaction_size: size,
  max_connections: String,
  strict_mode: String,
  strict_sort_limit: String,
  dry_run: truth,
};

function alteration(database: string, edits: Record<string, string>): string {
  const changes = Object.entries(edits).map(([name, value]) => {
    return `${name} = ${value.trim() === '' ? 'DEFAULT' : quoteText(value.trim())}`;
  });
  return `ALTER DATABASE ${quoteName(database)} WITH ${changes.join(' ')}`;
}

export function Quotas({ api, databaseId }: { api: Api; databaseId: string }): JSX.Element | null {
  const sql = `SELECT name, ${Object.keys(OPTIONS).join(', ')} FROM sys.databases WHERE database_id = $1`;
  const { answer, refresh } = usePoll(api, sql, [databaseId]);
  const [edits, setEdits] = useState<Record<string, string>>({});
  const [outcome, setOutcome] = useState<{ notices?: readonly Report[]; error?: Report }>({});
  const [isSaving, setSaving] = useState(false);
  const inForce = answer && objectsOf<Fields>(answer.results[0])[0];
  if (!inForce) return null;
  const database = String(inForce.name);
  const unsaved = Object.keys(edits);
  const save = async (event: Event): Promise<void> => {
    event.preventDefault();
    if (isSaving || unsaved.length === 0) return;
    setSaving(true);
    setOutcome({});
    try {
      // The name on the screen may be seconds old, and have passed to another database since.
      const [now] = objectsOf<Fields>((await api.run({ sql, params: [databaseId] })).results[0]);
      if (!now) return setOutcome({ error: { message: `Not saved: ${database} is gone.` } });
      const { notices } = await api.run({ sql: alteration(String(now.name), edits) });
      setOutcome({ notices: [{ message: `Saved ${unsaved.join(', ')} of ${now.name}.` }, ...notices] });
      // What was typed meanwhile has not been sent.
      setEdits((typed) => Object.fromEntries(Object.entries(typed).filter(([name, value]) => edits[name] !== value)));
    } catch (thrown) {
      const error = reportOf(thrown);
      setOutcome({
        error: isSettled(error) ? error : { ...error, hint: 'The change may or may not have been saved.' },
      });
    } finally {
      setSaving(false);
      refresh();
    }
  };
  const edit = (name: string, value: string): void => setEdits((typed) => ({ ...typed, [name]: value }));
  return (
    <section>
      <h2>Quotas of {database}</h2>
      <form onSubmit={save}>
        <div class="fields">
          {Object.entries(OPTIONS).map(([name, format]) => (
            <label key={name}>
              <span>
                {name} {name in edits && <em class="unsaved">unsaved</em>}
              </span>
              <input
                value={edits[name] ?? format(inForce[name])}
                placeholder="default"
                readOnly={!api.me.administrator}
                onInput={(event) => edit(name, event.currentTarget.value)}
              />
            </label>
          ))}
        </div>
        <div class="bar">
          <span class="quiet">
            cpu_rate is microseconds a second: 100000 is 0.1 CPU. io_rate is bytes a second. 0 is no limit.{' '}
            {api.me.administrator ? 'An empty field returns to the default.' : 'An administrator sets these.'}
          </span>
          {api.me.administrator && (
            <button type="submit" class="main" disabled={isSaving || unsaved.length === 0}>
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
