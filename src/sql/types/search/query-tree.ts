// A text-search query as a tree, and packed into the string that is a tsquery's value. '' is the empty query.

import { LIMITS, overLimit } from '../../../base/limits.ts';
import { chargeSteps } from '../../../base/task.ts';
import { invalidParameter } from '../value-errors.ts';

export interface Operand {
  readonly kind: 'word';
  readonly lexeme: string;
  /** A bit for each weight, with D lowest. None means any. */
  readonly weights: number;
  readonly isPrefix: boolean;
}

export interface Connective {
  readonly kind: '&' | '|' | '<';
  readonly left: Query;
  readonly right: Query;
  /** Only a phrase has one above 0. */
  readonly distance: number;
}

export type Query = Operand | Connective | { readonly kind: '!'; readonly right: Query };

const LONGEST_DISTANCE = 16_384;

export function checkDistance(distance: number): number {
  if (distance >= 0 && distance <= LONGEST_DISTANCE) return distance;
  throw invalidParameter(
    `distance in phrase operator must be an integer value between zero and ${LONGEST_DISTANCE} inclusive`,
  );
}

export function checkNodeCount(count: number): void {
  if (count > LIMITS.searchQueryNodes)
    throw overLimit('the number of words and operators in a tsquery', count, LIMITS.searchQueryNodes);
}

export function connect(
  kind: Connective['kind'],
  left: Query,
  right: Query,
  distance = kind === '<' ? 1 : 0,
): Connective {
  return { kind, left, right, distance };
}

/** Each operator, then its right side, then its left: the order of the binary form. */
export function nodesOf(query: Query | undefined): Query[] {
  const nodes: Query[] = [];
  for (const pending = query ? [query] : []; pending.length > 0; ) {
    const node = pending.pop() as Query;
    checkNodeCount(nodes.push(node));
    if ('left' in node) pending.push(node.left);
    if ('right' in node) pending.push(node.right);
  }
  chargeSteps(20 * nodes.length);
  return nodes;
}

export function operandsOf(query: Query | undefined): Operand[] {
  return nodesOf(query).filter((node) => node.kind === 'word');
}

export function packQuery(query: Query | undefined): string {
  const pack = (node: Query): string => {
    if (node.kind === 'word') return `${node.isPrefix ? '*' : '='}${node.weights.toString(16)}${node.lexeme}`;
    return node.kind === '<' ? `<${node.distance}` : node.kind;
  };
  return nodesOf(query).map(pack).join('\0');
}

export function unpackQuery(packed: string): Query | undefined {
  if (packed === '') return undefined;
  const parts = packed.split('\0');
  chargeSteps(20 * parts.length);
  const stack: Query[] = [];
  for (const part of parts.reverse()) {
    const kind = part[0];
    if (kind === '*' || kind === '=') {
      stack.push({
        kind: 'word',
        lexeme: part.slice(2),
        weights: Number.parseInt(part[1], 16),
        isPrefix: kind === '*',
      });
      continue;
    }
    const right = stack.pop() as Query;
    stack.push(
      kind === '!'
        ? { kind, right }
        : connect(kind as Connective['kind'], stack.pop() as Query, right, Number(part.slice(1))),
    );
  }
  return stack[0];
}
