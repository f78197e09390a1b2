// Rule: read a table by whichever of its key and indexes is cheapest for the conditions and the wanted order.

import { bindKeySource, bindStored } from '../bind/table-expressions.ts';
import { type InvertedPart, layoutOfIndex } from '../functions/lookup/operator-classes.ts';
import { connect, filter, reference } from '../plan/build.ts';
import { bare, isSame } from '../plan/equality.ts';
import type { Expression } from '../plan/expression.ts';
import type { KeyRange, Scan, SortKey } from '../plan/plan.ts';
import type { PlanEnvironment } from '../plan/statement.ts';
import { idsOf, usesAny } from '../plan/walk.ts';
import { type Index, isNeverNull } from '../schema/objects.ts';
import { ConstantFolder } from '../simplify/fold-constants.ts';
import { Prover } from '../simplify/implication.ts';
import { COST, type Costed, cheapest, type Estimator, itemsIn, type Wanted } from './estimates.ts';
import { Constraints } from './key-ranges.ts';
import { searchOf } from './term-conditions.ts';

/** An empty table is usually about to be filled, and its plans should suit that. */
const FEWEST_ROWS = 10;
/** Low, since a needless search costs a few times more than the scan that it replaces, and a needless scan thousands. */
const SEARCHED_SHARE = 0.001;

interface Path {
  readonly index?: Index;
  readonly parts: readonly SortKey[];
  readonly unique: boolean;
  /** Only for an inverted index. */
  readonly inverted?: readonly InvertedPart[];
}

export function chooseIndex(
  scan: Scan,
  conditions: readonly Expression[],
  wanted: Wanted,
  env: PlanEnvironment,
  estimator: Estimator,
): Costed {
  const rowCount = Math.max(FEWEST_ROWS, env.rowCount(scan.table));
  const paths = pathsOf(scan, conditions, env);
  learnColumns(scan, paths, rowCount, env, estimator);
  const constraints = new Constraints(conditions, idsOf(scan));
  let rows = estimator.rowsAfter(rowCount, conditions);
  const candidates = paths.flatMap(({ index, parts, unique, inverted }): (Costed & { read: number }) | [] => {
    const values = parts.map((part) => part.value);
    if (inverted) {
      const search = searchOf(conditions, inverted, values, idsOf(scan));
      if (!search) return [];
      rows = Math.min(rows, Math.max(1, rowCount * SEARCHED_SHARE));
      // It costs a little more than one value of a B-tree, which is more surely selective.
      const read = 1 + rowCount / estimator.plainValues(rowCount);
      const startup = 2 * COST.seek;
      const ordered = !!wanted.order && directionFor(wanted.order, paths[0].parts, scan, constraints) === 'forward';
      const plan = filter({ ...scan, index, search, reverse: false }, conditions);
      return { plan, rows, cost: startup + read * COST.indexedRow, startup, ordered, read };
    }
    const ranges = constraints.rangesOf(values);
    const points = unique && ranges ? countPoints(ranges, parts.length) : undefined;
    const read = points ?? Math.max(1, rowCount * (ranges ? estimator.shareOf(ranges, values) : 1));
    rows = Math.min(rows, read);
    const order = index ? [...parts, ...paths[0].parts] : parts;
    const direction = wanted.order && (points === 1 ? 'forward' : directionFor(wanted.order, order, scan, constraints));
    const startup = COST.seek * (points ?? ranges?.length ?? 1);
    const met = constraints.metBy(ranges);
    const left = conditions.filter((condition) => !met.has(condition));
    const plan = filter({ ...scan, index, ranges, reverse: direction === 'reverse' }, left);
    // Between equal costs a range wins, since the table may have grown by the time the plan runs.
    const cost = startup + read * (index ? COST.indexedRow : 1) + (ranges ? 0 : rowCount / 2 + 4 * COST.seek);
    return { plan, rows, cost, startup, ordered: direction !== undefined, read };
  });
  const ordered = candidates.filter((candidate) => candidate.ordered);
  // How many rows pass the other conditions is a guess. If it is wrong, such a scan costs a few times more than a
  // sort, but a sort reads a whole queue for each job that is taken from it.
  const fewest = Math.min(...candidates.map(({ read }) => read));
  const isShort = wanted.limit !== undefined && wanted.limit * COST.indexedRow < rowCount;
  const suited = isShort ? ordered.filter(({ read }) => read === fewest) : [];
  if (suited.length > 0) return { ...cheapest(suited, wanted), rows, suitsLimit: true };
  return { ...cheapest(ordered.length > 0 ? ordered : candidates, wanted), rows };
}

/** The table's own key comes first. */
function pathsOf({ table, columns }: Scan, conditions: readonly Expression[], env: PlanEnvironment): Path[] {
  const row = columns.map(reference);
  const key = table.key.map((position) => ({ value: row[position], descending: false, nullsFirst: false }));
  const { fold } = new ConstantFolder(env.context);
  const given = connect('and', conditions);
  const prover = new Prover();
  const usable = env.schema
    .indexesOf(table)
    .filter(
      ({ storage, predicate }) =>
        storage && (!predicate || prover.implies(given, fold(bindStored(predicate, table, row, env)))),
    );
  const indexed = usable.flatMap((index): Path | [] => {
    const layout = layoutOfIndex(index, table, env.schema);
    const parts = index.parts.map((part) => ({
      value: fold(bindKeySource(part, table, row, env)),
      descending: part.descending,
      nullsFirst: part.nullsFirst,
    }));
    if (layout.kind === 'inverted') return { index, parts, unique: false, inverted: layout.parts };
    if (layout.isHashed || layout.places.length === 0) return [];
    return { index, parts: layout.places.map((place) => parts[place]), unique: index.unique };
  });
  return [{ parts: key, unique: true }, ...indexed];
}

function learnColumns(
  { table, columns }: Scan,
  paths: readonly Path[],
  rowCount: number,
  env: PlanEnvironment,
  estimator: Estimator,
): void {
  for (const { id } of columns) estimator.learnPlain(id, rowCount);
  for (const {
    columns: [position, ...others],
    parent,
  } of table.foreignKeys) {
    const parents = Math.max(FEWEST_ROWS, env.rowCount(env.schema.get('table', parent)));
    if (others.length === 0) estimator.learn(columns[position].id, Math.min(rowCount, parents));
  }
  for (const { parts, unique } of paths) {
    const [{ value }] = parts;
    if (unique && parts.length === 1 && value.kind === 'column') estimator.learn(value.id, rowCount);
  }
}

/** How many keys the ranges name, if they name whole keys. */
function countPoints(ranges: readonly KeyRange[], partCount: number): number | undefined {
  let total = 0;
  for (const { equal } of ranges) {
    if (equal.length < partCount || equal.some(({ kind }) => kind === 'null')) return undefined;
    total += equal.reduce((product, match) => product * (match.kind === 'any' ? itemsIn(match.array) : 1), 1);
  }
  // Only plain values count: a list of unknown length must never be taken for a single row.
  return ranges.length === 1 && ranges[0].equal.every(({ kind }) => kind === 'value') ? 1 : Math.max(2, total);
}

/** The direction in which a scan in the order of `parts` gives the wanted order, if there is one. */
function directionFor(
  wanted: readonly SortKey[],
  parts: readonly SortKey[],
  scan: Scan,
  constraints: Constraints,
): 'forward' | 'reverse' | undefined {
  const local = idsOf(scan);
  const varies = ({ value }: SortKey): boolean => usesAny(value, local) && !constraints.fixes(value);
  const keys = wanted.filter(varies);
  const given = parts.filter(varies);
  const reverse = keys.length > 0 && given.length > 0 && keys[0].descending !== given[0].descending;
  const neverNull = (value: Expression): boolean => {
    const column = bare(value);
    return (
      column.kind === 'column' && isNeverNull(scan.table.columns[scan.columns.findIndex(({ id }) => id === column.id)])
    );
  };
  // The parts end in the table's key, so once they are used up the order is settled.
  const matches = keys.slice(0, given.length).every((key, i) => {
    const { value, descending, nullsFirst } = given[i];
    return (
      !key.sorting &&
      isSame(key.value, value) &&
      (key.descending !== descending) === reverse &&
      ((key.nullsFirst !== nullsFirst) === reverse || neverNull(value))
    );
  });
  if (!matches) return undefined;
  return reverse ? 'reverse' : 'forward';
}
