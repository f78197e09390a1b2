import { spend } from '../../base/task.ts';
import type { KeyBound, KeyMatch, KeyRange } from '../../sql/plan/plan.ts';
import type { ValueBound, ValueRange } from '../../sql/schema/partitions.ts';
import type { Value } from '../../sql/types/type.ts';
import type { PureFrame } from '../frame.ts';
import { compileExpression } from './compile.ts';
import { NO_ROW } from './evaluator.ts';

const ELEMENTS_PER_UNIT = 32;

/** Evaluates a plan's ranges, leaving out those that a NULL bound makes empty. */
export function compileRanges(ranges: readonly KeyRange[]): (frame: PureFrame) => ValueRange[] {
  const compiled = ranges.map(({ equal, low, high }) => ({
    matches: equal.map(compileMatch),
    lowOf: compileBound(low),
    highOf: compileBound(high),
  }));
  return (frame) => {
    const evaluated: ValueRange[] = [];
    for (const { matches, lowOf, highOf } of compiled) {
      const low = lowOf(frame);
      const high = highOf(frame);
      if (low !== null && high !== null) evaluated.push({ equal: matches.map((match) => match(frame)), low, high });
    }
    return evaluated;
  };
}

function compileMatch(match: KeyMatch): (frame: PureFrame) => readonly Value[] {
  if (match.kind === 'null') return () => [null];
  const isList = match.kind === 'any';
  const evaluate = compileExpression(isList ? match.array : match.value, []);
  return (frame) => {
    const value = evaluate(NO_ROW, frame);
    if (value === null) return [];
    if (!isList) return [value];
    const elements = value as Value[];
    spend(Math.floor(elements.length / ELEMENTS_PER_UNIT));
    return elements.includes(null) ? elements.filter((element) => element !== null) : elements;
  };
}

function compileBound(bound: KeyBound | undefined): (frame: PureFrame) => ValueBound | null | undefined {
  if (!bound) return () => undefined;
  const evaluate = compileExpression(bound.value, []);
  return (frame) => {
    const value = evaluate(NO_ROW, frame);
    return value === null ? null : { value, inclusive: bound.inclusive };
  };
}
