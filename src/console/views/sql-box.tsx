import type { JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Api, Result } from '../data/api.ts';
import { Execution, type Outcome } from '../data/execution.ts';
import { count, milliseconds } from '../data/format.ts';
import { oncePerClick } from '../widgets/click.ts';
import { Notices, Problem } from '../widgets/messages.tsx';
import { Table } from '../widgets/table.tsx';

const SHOWN_ROWS = 500;

type Run = { kind: 'none' | 'running' | 'cancelling' } | Outcome;

function Rows({ result: { command, columns, rows, rowCount } }: { result: Result }): JSX.Element {
  const cells = columns.map(({ name, type }, at) => ({
    title: name,
    look: /^(int[248]|float[48]|numeric)$/.test(type) ? ('figure' as const) : ('prose' as const),
    cell: (row: Result['rows'][number]) => row[at] ?? <em class="quiet">NULL</em>,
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
  // A ref, because state changes only at the next render, and a second key press could come before that.
  const execution = useRef<Execution | undefined>(undefined);
  const start = async (): Promise<void> => {
    if (execution.current || !box.current) return;
    execution.current = new Execution(api, box.current.value, database);
    setRun({ kind: 'running' });
    const outcome = await execution.current.outcome;
    execution.current = undefined;
    if (outcome.kind === 'failed' && outcome.report.position && box.current)
      pointAt(box.current, outcome.report.position);
    setRun(outcome);
  };
  const cancel = (): void => {
    if (!execution.current) return;
    execution.current.cancel();
    setRun({ kind: 'cancelling' });
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    if (!event.repeat) void start();
  };
  return (
    <section>
      <textarea ref={box} aria-label="SQL" rows={8} spellcheck={false} onKeyDown={onKeyDown} />
      <div class="bar">
        <span class="quiet">Ctrl+Enter runs it, as one transaction unless it has a COMMIT of its own.</span>
        <input aria-label="Database" value={database} onInput={(event) => setDatabase(event.currentTarget.value)} />
        <button type="button" disabled={run.kind !== 'running'} onClick={cancel}>
          Cancel
        </button>
        <button type="button" class="main" disabled={execution.current !== undefined} onClick={oncePerClick(start)}>
          Run
        </button>
      </div>
      {run.kind === 'cancelling' && <Notices reports={[{ message: 'Cancelling…' }]} />}
      {run.kind === 'failed' && (
        <>
          <Problem report={run.report} />
          <Notices reports={[{ message: run.kept }]} />
        </>
      )}
      {run.kind === 'answered' && (
        <>
          {run.wasCancelled && <Notices reports={[{ message: 'It was too late to cancel: all of it has run.' }]} />}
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
