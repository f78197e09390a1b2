// Rule: read a system relation by whichever of its keys the conditions narrow most. The conditions all stay.

import { filter, reference } from '../plan/build.ts';
import { isSame } from '../plan/equality.ts';
import type { Expression } from '../plan/expression.ts';
import type { Lookup, Plan, SystemScan } from '../plan/plan.ts';
import { canPause, childrenOf, idsOf, isVolatile, usesAny } from '../plan/walk.ts';
import { COST, type Costed, type Estimator, itemsIn } from './estimates.ts';
import { Constraints } from './key-ranges.ts';

const GUESSED_ROWS = 100;
/** A system relation's row is made as it is read. */
const ROW_COST = 10;
/** One value of a key that has at least this many finds only a few rows. */
const SELECTIVE_VALUES = 100;
const PATTERN_FORMS = new Map<string, Lookup['form']>([
  ['~~', 'like'],
  ['~', 'regex'],
]);

export function chooseLookup(scan: SystemScan, conditions: readonly Expression[], estimator: Estimator): Costed {
  const { rowCount = GUESSED_ROWS, keys } = scan.relation;
  const constraints = new Constraints(conditions, idsOf(scan));
  let best: { lookup?: Lookup; read: number } = { read: rowCount };
  for (const column of scan.columns) {
    const distinctValues = keys?.get(column.name);
    if (distinctValues === undefined) continue;
    estimator.learn(column.id, distinctValues);
    const subject = reference(column);
    const match = valuesOf(subject, constraints) ?? patternOf(subject, conditions, scan);
    if (!match) continue;
    // A pattern may match more than one name.
    const count = match.form === 'values' ? match.args.reduce((sum, arg) => sum + itemsOf(arg), 0) : 2;
    const read = rowCount * Math.min(0.9, count / distinctValues);
    if (read < best.read) best = { lookup: { column: column.name, ...match }, read };
  }
  const { lookup, read } = best;
  return {
    plan: filter({ ...scan, lookup }, conditions),
    rows: Math.max(1, Math.min(read, estimator.rowsAfter(rowCount, conditions))),
    cost: COST.seek + read * ROW_COST,
    startup: COST.seek,
  };
}

function itemsOf(value: Expression): number {
  return value.type.element ? itemsIn(value) : 1;
}

type Match = Omit<Lookup, 'column'>;

function valuesOf(subject: Expression, constraints: Constraints): Match | undefined {
  const args = constraints.rangesOf([subject])?.map(({ equal: [match] }) => {
    return match?.kind === 'value' ? match.value : match?.kind === 'any' ? match.array : undefined;
  });
  return args?.every((arg) => arg !== undefined) ? { form: 'values', args } : undefined;
}

function patternOf(subject: Expression, conditions: readonly Expression[], scan: SystemScan): Match | undefined {
  for (const condition of conditions) {
    if (condition.kind !== 'call' || condition.args.length !== 2) continue;
    const form = PATTERN_FORMS.get(condition.callee.routine.name);
    const [text, pattern] = condition.args;
    const isFixed = !usesAny(pattern, idsOf(scan)) && !canPause(pattern) && !isVolatile(pattern);
    if (form && isFixed && isSame(text, subject)) return { form, args: [pattern] };
  }
  return undefined;
}

/** Estimates for system relations are only guesses, so a join may run this for each row only if every run is short. */
export function readsSystemInBulk(plan: Plan): boolean {
  if (plan.kind !== 'systemScan') return childrenOf(plan).some(readsSystemInBulk);
  const { lookup, relation } = plan;
  return lookup?.form !== 'values' || (relation.keys?.get(lookup.column) ?? 0) < SELECTIVE_VALUES;
}
