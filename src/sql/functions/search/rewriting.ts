// ts_rewrite, which replaces one part of a query with another whatever the order of the operands of & and |.

import type { Work } from '../../../base/task.ts';
import { checksumOf } from '../../types/search/letters.ts';
import { checkNodeCount, connect, type Operand, type Query } from '../../types/search/query-tree.ts';
import { OPERATORS } from '../../types/search/tsquery.ts';
import { compareText } from '../../types/string.ts';

/** A query whose runs of & or | are one node. The parts are listed from the right. */
type Flat =
  | (Operand & { readonly checksum: number })
  | { readonly kind: (typeof OPERATORS)[number]; readonly distance: number; readonly parts: readonly Flat[] };

export class Rewriter {
  constructor(private readonly work: Work) {}

  /** With `isSorted`, the result is in the order in which it would next be compared. */
  rewrite(
    query: Query | undefined,
    target: Query | undefined,
    substitute: Query | undefined,
    isSorted = false,
  ): Query | undefined {
    if (!query || !target) return query;
    const replaced = this.replace(
      this.flatten(query, true),
      this.flatten(target, true),
      substitute && this.flatten(substitute, false),
    );
    const result = replaced && this.build(replaced, { count: 0 });
    return result && isSorted ? this.build(this.flatten(result, true), { count: 0 }) : result;
  }

  /** Only a query that is to be compared has its runs gathered and sorted. */
  private flatten(query: Query, isCompared: boolean): Flat {
    this.work.add(40);
    if (query.kind === 'word') return { ...query, checksum: checksumOf(query.lexeme) };
    const { kind } = query;
    const isRun = isCompared && (kind === '&' || kind === '|');
    const parts: Flat[] = [];
    const pending = query.kind === '!' ? [query.right] : [query.left, query.right];
    while (pending.length > 0) {
      const side = pending.pop() as Query;
      if (isRun && side.kind === kind && 'left' in side) pending.push(side.left, side.right);
      else parts.push(this.flatten(side, isCompared));
    }
    return { kind, distance: 'distance' in query ? query.distance : 0, parts: isRun ? this.sorted(parts) : parts };
  }

  private sorted(parts: readonly Flat[]): Flat[] {
    return parts.toSorted((a, b) => this.compare(a, b));
  }

  private sortedWithin(node: Flat): Flat {
    this.work.add(10);
    if (node.kind === 'word') return node;
    const parts = node.parts.map((part) => this.sortedWithin(part));
    return { ...node, parts: node.kind === '<' ? parts : this.sorted(parts) };
  }

  private compare(a: Flat, b: Flat): number {
    this.work.add(5);
    if (a.kind === 'word') return b.kind === 'word' ? b.checksum - a.checksum || compareText(a.lexeme, b.lexeme) : 1;
    if (b.kind === 'word') return -1;
    let order = OPERATORS.indexOf(b.kind) - OPERATORS.indexOf(a.kind) || b.parts.length - a.parts.length;
    for (let at = 0; order === 0 && at < a.parts.length; at++) order = this.compare(a.parts[at], b.parts[at]);
    return order || b.distance - a.distance;
  }

  private replace(node: Flat, target: Flat, substitute: Flat | undefined): Flat | undefined {
    if (this.compare(node, target) === 0) return substitute;
    if (node.kind === 'word') return node;
    let { parts } = node;
    let inserted: Flat | undefined;
    if (target.kind === node.kind && target.parts.length < parts.length) {
      let matched = 0;
      const rest = parts.filter(
        (part) => matched === target.parts.length || this.compare(part, target.parts[matched]) !== 0 || ++matched < 0,
      );
      if (matched === target.parts.length) {
        inserted = substitute && this.sortedWithin(substitute);
        parts = this.sorted(inserted ? [...rest, inserted] : rest);
      }
    }
    parts = parts.flatMap((part) => (part === inserted ? part : (this.replace(part, target, substitute) ?? [])));
    return parts.length > (node.kind === '!' ? 0 : 1) ? { ...node, parts } : parts[0];
  }

  private build(node: Flat, made: { count: number }): Query {
    checkNodeCount(++made.count);
    if (node.kind === 'word') return node;
    const parts = node.parts.map((part) => this.build(part, made));
    if (node.kind === '!') return { kind: '!', right: parts[0] };
    while (parts.length > 1) {
      parts[0] = connect(node.kind, parts[1], parts[0], node.distance);
      const last = parts.pop() as Query;
      if (parts.length > 1) parts[1] = last;
    }
    return parts[0];
  }
}
