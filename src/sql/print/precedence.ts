// Where PostgreSQL's pretty form leaves parentheses out. It keeps some that the grammar would not need.

import { isComparison } from '../bind/comparisons.ts';
import { isQueryName } from '../schema/json-forms.ts';
import type { CastTerm, Term } from '../schema/tree.ts';
import { builtinTypeByOid, Types } from '../types/registry/builtin.ts';

const ARITHMETIC: Readonly<Record<string, number | undefined>> = { '+': 1, '-': 1, '*': 2, '/': 2, '%': 2 };
const LOGIC = ['and', 'or', 'not'];

/** PostgreSQL has a function for most casts. It has none for those that relabel a value, go through text or map an array. */
function hasFunction({ from, type, typmod }: CastTerm): boolean {
  const [source, target] = [builtinTypeByOid(from), builtinTypeByOid(type)];
  if (!source || !target || target.element) return false;
  if (typmod >= 0 || [Types.bpchar, Types.name].includes(source) || target === Types.name) return true;
  if (target === Types.regclass) return true;
  return source === Types.bool || (source.category !== 'S' && target.category !== 'S');
}

function strength(term: Term | undefined): number | undefined {
  return term?.kind === 'operator' && term.args.length === 2 && !term.quantifier ? ARITHMETIC[term.symbol] : undefined;
}

/** Whether the term needs no parentheses as an operand of `parent`. */
export function standsBare(term: Term, parent: Term | undefined): boolean | 'as a call' {
  const isCondition = parent !== undefined && LOGIC.includes(parent.kind);
  switch (term.kind) {
    case 'cast':
      return hasFunction(term) ? 'as a call' : standsBare(term.args[0], term) !== false;
    case 'collate':
      return false;
    case 'operator': {
      if (term.quantifier || term.args.every(({ kind }) => kind === 'row')) return false;
      const [inner, outer] = [strength(term), strength(parent)];
      if (!inner || !outer || parent?.kind !== 'operator') return isCondition;
      return inner > outer || (inner === outer && parent.args[0] === term);
    }
    case 'json':
      return term.form.name !== 'is json' || isCondition;
    case 'distinct':
    case 'test':
    case 'subquery':
      return isCondition;
    case 'and':
    case 'not':
      return parent?.kind === 'and' || parent?.kind === 'or';
    case 'or':
      return parent?.kind === 'or';
    default:
      return true;
  }
}

/** As in `a || b || c`, where PostgreSQL would put parentheses around the first two. */
export function continuesChain(term: Term, parent: Term): boolean {
  if (term.kind !== 'operator' || parent.kind !== 'operator' || term.quantifier || parent.quantifier) return false;
  return (
    term.symbol === parent.symbol &&
    !isComparison(term.symbol) &&
    parent.args.length === 2 &&
    parent.args[0] === term &&
    term.args.length === 2
  );
}

/** Whether an index or FROM may have the term without parentheses around it. */
export function looksLikeCall(term: Term): boolean {
  const { kind } = term;
  if (kind === 'json') return isQueryName(term.form.name);
  return ['call', 'nullif', 'coalesce', 'greatest', 'least', 'keyword'].includes(kind);
}
