// The databases ranked by load, beside the charts and quotas of one of them.
import type { JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Api } from '../data/api.ts';
import { bytes, count, cpus, microseconds } from '../data/format.ts';
import { LOAD_SQL, type Load, LoadTracker } from '../data/load.ts';
import { usePoll } from '../data/poll.ts';
import { Chart } from '../widgets/chart.tsx';
import { oncePerClick } from '../widgets/click.ts';
import { PollMessages } from '../widgets/messages.tsx';
import { type Column, Table } from '../widgets/table.tsx';
import { Queries } from './queries.tsx';
import { Quotas } from './quotas.tsx';

const PAGE_ROWS = 20;
const BYTE_STEPS = Array.from({ length: 50 }, (_, power) => 2 ** power);

function against(used: number, limit: number, format: (value: number) => string): JSX.Element {
  return (
    <>
      {format(used)} {limit > 0 && <span class="quiet">/ {format(limit)}</span>}
    </>
  );
}

const FIGURES: readonly Column<Load>[] = [
  { title: 'State', cell: ({ state }) => <span class={`state ${state}`}>{state}</span> },
  { title: 'CPUs', look: 'figure', cell: (load) => against(load.cpus, load.rateCpus, cpus) },
  { title: 'Debt', look: 'figure', cell: (load) => microseconds(load.debtUs) },
  { title: 'TPS', look: 'figure', cell: (load) => count(load.transactionsPerS) },
  { title: 'Refused', look: 'figure', cell: (load) => count(load.rejected) },
  { title: 'Disk', look: 'figure', cell: (load) => against(load.diskBytes, load.diskQuota, bytes) },
];

/** The id outlasts a rename, and the name is the last one that was seen. */
export type Choice = Pick<Load, 'id' | 'name'>;

interface RankingProps {
  readonly loads: readonly Load[];
  readonly shownId: string | undefined;
  readonly choose: (choice: Choice) => void;
}

function Ranking({ loads, shownId, choose }: RankingProps): JSX.Element {
  const [search, setSearch] = useState('');
  const [wanted, setPage] = useState(0);
  const found = loads.filter(({ name }) => name.toLowerCase().includes(search.trim().toLowerCase()));
  const pages = Math.max(1, Math.ceil(found.length / PAGE_ROWS));
  const page = Math.min(wanted, pages - 1);
  const nameCell = ({ id, name }: Load): JSX.Element => (
    <button
      type="button"
      class="link"
      title={name}
      aria-pressed={id === shownId}
      onClick={oncePerClick(() => choose({ id, name }))}
    >
      {name}
    </button>
  );
  return (
    <section>
      <div class="bar">
        <h2>Databases by load</h2>
        <input
          type="search"
          aria-label="Search"
          placeholder="Search"
          onInput={(e) => setSearch(e.currentTarget.value)}
        />
      </div>
      <Table
        title="Databases"
        columns={[{ title: 'Database', cell: nameCell }, ...FIGURES]}
        rows={found.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS)}
        keyOf={({ id }) => id}
        empty="No database has such a name."
      />
      {pages > 1 && (
        <div class="bar">
          <span class="quiet">
            Page {count(page + 1)} of {count(pages)}, {count(found.length)} databases
          </span>
          <button type="button" disabled={page === 0} onClick={() => setPage(page - 1)}>
            Previous
          </button>
          <button type="button" disabled={page === pages - 1} onClick={() => setPage(page + 1)}>
            Next
          </button>
        </div>
      )}
    </section>
  );
}

function Charts({ name, trail }: { name: string; trail: readonly Load[] }): JSX.Element {
  const pages = { trail, format: bytes, floor: 2 ** 20, steps: BYTE_STEPS };
  return (
    <section>
      <h2>{name}</h2>
      <div class="charts">
        <Chart title="CPUs" trail={trail} used={(l) => l.cpus} limit={(l) => l.rateCpus} format={cpus} floor={0.02} />
        <Chart title="CPU debt" trail={trail} used={(l) => l.debtUs} format={microseconds} floor={10_000} />
        <Chart title="Disk pages" used={(l) => l.diskBytes} limit={(l) => l.diskQuota} {...pages} />
        <Chart title="Memory pages" used={(l) => l.memoryBytes} limit={(l) => l.memoryQuota} {...pages} />
      </div>
    </section>
  );
}

interface DatabasesProps {
  readonly api: Api;
  readonly chosen: Choice | undefined;
  readonly choose: (choice: Choice) => void;
}

export function Databases({ api, chosen, choose }: DatabasesProps): JSX.Element {
  const tracker = useMemo(() => new LoadTracker(), []);
  const polled = usePoll(api, LOAD_SQL);
  const { answer } = polled;
  const loads = useMemo(() => (answer ? tracker.take(answer.results, Date.now() / 1000, chosen?.id) : []), [answer]);
  // Only the user changes a choice once it is made, or the quota editor would change database under their hands.
  const shown = loads.find(({ id, name }) => (chosen ? id === chosen.id : name !== 'system'));
  if (shown && shown.name !== chosen?.name) choose(shown);
  return (
    <>
      <PollMessages polled={polled} />
      <div class={polled.isStale ? 'halves stale' : 'halves'}>
        {answer && <Ranking loads={loads} shownId={shown?.id} choose={choose} />}
        {shown && <Charts name={shown.name} trail={tracker.trail(shown.id)} />}
        {answer && chosen && !shown && (
          <section>
            <h2>{chosen.name}</h2>
            <p>This database has been dropped, or you may no longer use it. Choose another.</p>
          </section>
        )}
      </div>
      {shown && (
        <div key={shown.id}>
          <Queries api={api} database={shown.name} />
          {shown.name !== 'system' && <Quotas api={api} databaseId={shown.id} />}
        </div>
      )}
    </>
  );
}
