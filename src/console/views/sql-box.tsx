import type { JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { type Answer, type Api, type Report, type Result, reportOf } from '../api.ts';
import { count, milliseconds, plain } from '../format.ts';
import { Notices, Problem } from '../messages.tsx';
import { Table } from '../table.tsx';

const SHOWN_ROWS = 500;

type Run =
  | { kind: 'none' }
  | { kind: 'running'; controller: AbortController }
  | { kind: 'answered'; answer: Answer; tookMs: number }
  | { kind: 'failed'; report: Report };

function Rows({ result: { command, columns, rows, rowCount } }: { result: Result }): JSX.Element {
  const cells = columns.map(({ name }, at) => ({
    title: name,
    look: 'prose' as const,
    cell: (row: readonly unknown[]) => (row[at] === null ? <span class="quiet">NULL</span> : plain(row[at])),
  }));
  return (
    <>
      {columns.length > 0 && <Table title="Result" columns={cells} rows={rows.slice(0, SHOWN_ROWS)} empty="No rows." />}
      <p class="quiet">
        {command} {rowCount !== null && count(rowCount)}
        {rows.length > SHOWN_ROWS && `, of which the first ${SHOWN_ROWS} are shown`}
      </p>
    </>
  );
}

/** Selects the word that an error points at. Its position counts characters, and a text box UTF-16 units. */
function pointAt(box: HTMLTextAreaElement, position: number): void {
  const start = [...box.value].slice(0, position - 1).join('').length;
  box.focus();
  box.setSelectionRange(start, start + (/^\S+/.exec(box.value.slice(start))?.[0].length ?? 0));
}

export function SqlBox({ api }: { api: Api }): JSX.Element {
  const [database, setDatabase] = useState(api.me.database ?? '');
  const [run, setRun] = useState<Run>({ kind: 'none' });
  const box = useRef<HTMLTextAreaElement>(null);
  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    if (run.kind === 'running' || !box.current) return;
    const controller = new AbortController();
    const startedAt = performance.now();
    setRun({ kind: 'running', controller });
    try {
      const answer = await api.run({ sql: box.current.value, database }, controller.signal);
      setRun({ kind: 'answered', answer, tookMs: performance.now() - startedAt });
    } catch (thrown) {
      const report = controller.signal.aborted ? { message: 'Cancelled.' } : reportOf(thrown);
      if (report.position && box.current) pointAt(box.current, report.position);
      setRun({ kind: 'failed', report });
    }
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) void submit(event);
  };
  return (
    <section>
      <form onSubmit={submit}>
        <textarea ref={box} aria-label="SQL" rows={8} spellcheck={false} onKeyDown={onKeyDown} />
        <div class="bar">
          <span class="quiet">Ctrl+Enter runs it, as one transaction.</span>
          <input aria-label="Database" value={database} onInput={(event) => setDatabase(event.currentTarget.value)} />
          <button
            type="button"
            disabled={run.kind !== 'running'}
            onClick={() => run.kind === 'running' && run.controller.abort()}
          >
            Cancel
          </button>
          <button type="submit" class="main" disabled={run.kind === 'running'}>
            Run
          </button>
        </div>
      </form>
      {run.kind === 'failed' && <Problem report={run.report} />}
      {run.kind === 'answered' && (
        <>
          <Notices reports={run.answer.notices} />
          {run.answer.results.map((result, at) => (
            <Rows key={at} result={result} />
          ))}
          <p class="quiet">Took {milliseconds(run.tookMs)}.</p>
        </>
      )}
    </section>
  );
}
