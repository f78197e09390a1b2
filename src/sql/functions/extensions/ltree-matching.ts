// Whether a path matches an lquery or an ltxtquery, and what an index can tell of that.

import type { Work } from '../../../base/task.ts';
import { foldCase } from '../../types/search/letters.ts';
import type { LabelPattern, LabelQuery, Level } from '../../types/search/ltree.ts';
import { EVERY_ROW, hasTerm, type TermQuery } from '../operator-class.ts';

function matchesLabel(pattern: LabelPattern, label: string, work: Work): boolean {
  work.add(8 + (label.length >> 2));
  const [wanted, given] = pattern.ignoresCase ? [foldCase(pattern.label), foldCase(label)] : [pattern.label, label];
  const fits = (own: string, other: string): boolean => (pattern.isPrefix ? other.startsWith(own) : other === own);
  if (!pattern.isByWords) return fits(wanted, given);
  const [own, others] = [wanted, given].map((text) => text.split('_').filter(Boolean));
  work.add(40 + 3 * own.length * others.length);
  return own.every((word) => others.some((other) => fits(word, other)));
}

/** Keeps the places that the levels so far can end at, so the work is at most levels times labels. */
export function matchesLevels(levels: readonly Level[], labels: readonly string[], work: Work): boolean {
  let ends = [0];
  for (const { choices, isNegated, count: [least, most] = [1, 1] } of levels) {
    const next: number[] = [];
    let fitsUntil = 0;
    const fits = (label: string): boolean =>
      choices.length === 0 || choices.some((choice) => matchesLabel(choice, label, work)) !== isNegated;
    for (const start of ends) {
      const last = Math.min(start + most, labels.length);
      fitsUntil = Math.max(fitsUntil, start);
      while (fitsUntil < last && fits(labels[fitsUntil])) fitsUntil++;
      for (let end = Math.max(start + least, (next.at(-1) ?? -1) + 1); end <= fitsUntil; end++) next.push(end);
    }
    work.add(10 + 12 * (ends.length + next.length + fitsUntil - ends[0]));
    if (next.length === 0) return false;
    ends = next;
  }
  return ends.at(-1) === labels.length;
}

export function matchesQuery(query: LabelQuery, labels: readonly string[], work: Work): boolean {
  work.add(4);
  if ('label' in query) return labels.some((label) => matchesLabel(query, label, work));
  if (query.operator === '!') return !matchesQuery(query.right, labels, work);
  const left = matchesQuery(query.left, labels, work);
  return left === (query.operator === '|') ? left : matchesQuery(query.right, labels, work);
}

export const labelTerm = (label: string): string => `l${foldCase(label)}`;

export function termsOfQuery(query: LabelQuery): TermQuery {
  if ('label' in query) {
    if (query.isByWords) return EVERY_ROW;
    return query.isPrefix ? { kind: 'prefix', prefix: labelTerm(query.label) } : hasTerm(labelTerm(query.label));
  }
  if (query.operator === '!') return EVERY_ROW;
  return { kind: query.operator === '&' ? 'and' : 'or', args: [termsOfQuery(query.left), termsOfQuery(query.right)] };
}

export function termsOfLevels(levels: readonly Level[]): TermQuery {
  const required = levels.filter(
    ({ choices, isNegated, count }) => choices.length > 0 && !isNegated && count?.[0] !== 0,
  );
  return { kind: 'and', args: required.map(({ choices }) => ({ kind: 'or', args: choices.map(termsOfQuery) })) };
}
