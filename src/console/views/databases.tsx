// The databases ranked by load, beside the charts and quotas of one of them.
import type { JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Api } from '../api.ts';
import { Chart } from '../chart.tsx';
import { bytes, count, cpus, microseconds } from '../format.ts';
import { LOAD_SQL, type Load, LoadTracker } from '../load.ts';
import { Notices, Problem } from '../messages.tsx';
import { usePoll } from '../poll.ts';
import { type Column, Table } from '../table.tsx';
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

interface RankingProps {
  readonly loads: readonly Load[];
  readonly shown: string | undefined;
  readonly choose: (name: string) => void;
}

function Ranking({ loads, shown, choose }: RankingProps): JSX.Element {
  const [search, setSearch] = useState('');
  const [wanted, setPage] = useState(0);
  const found = loads.filter(({ name }) => name.toLowerCase().includes(search.trim().toLowerCase()));
  const pages = Math.max(1, Math.ceil(found.length / PAGE_ROWS));
  const page = Math.min(wanted, pages - 1);
  const nameCell = ({ name }: Load): JSX.Element => (
    <button type="button" class="link" aria-pressed={name === shown} onClick={() => choose(name)}>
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
        keyOf={({ name }) => name}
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

export function Databases({ api }: { api: Api }): JSX.Element {
  const [chosen, choose] = useState<string>();
  const tracker = useMemo(() => new LoadTracker(), []);
  const { answer, error } = usePoll(api, LOAD_SQL);
  const loads = useMemo(() => (answer ? tracker.take(answer.results, Date.now() / 1000, chosen) : []), [answer]);
  // The first choice sticks, or the quota editor would change database under the user's hands.
  const shown = (loads.find(({ name }) => name === chosen) ?? loads.find(({ name }) => name !== 'system'))?.name;
  if (shown !== undefined && shown !== chosen) choose(shown);
  return (
    <>
      <Problem report={error} />
      <Notices reports={answer?.notices} />
      <div class="halves">
        {answer && <Ranking loads={loads} shown={shown} choose={choose} />}
        {shown !== undefined && <Charts name={shown} trail={tracker.trail(shown)} />}
      </div>
      {shown !== undefined && (
        <div key={shown}>
          <Queries api={api} database={shown} />
          {shown !== 'system' && <Quotas api={api} database={shown} />}
        </div>
      )}
    </>
  );
}
