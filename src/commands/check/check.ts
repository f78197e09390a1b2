// Verifies a database at one snapshot, while it goes on serving: first its pages, then that each table's rows are where
// they belong, and that its indexes have their entries and no others.

import { ByteWriter, compareSpans, copyOf, type Span, spanOf } from '../../base/bytes.ts';
import { LIMITS } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { isTemporary } from '../../base/temporary.ts';
import { TermList } from '../../executor/collections/postings.ts';
import type { Frame } from '../../executor/frame.ts';
import { Form, termIn, writeTerm } from '../../executor/rows/term-codec.ts';
import type { IndexWriter } from '../../executor/write/index-writer.ts';
import { belongsIn, targetOf } from '../../executor/write/target.ts';
import type { TermWriter } from '../../executor/write/term-writer.ts';
import { qualifiedName } from '../../sql/schema/identifiers.ts';
import type { Index, Table } from '../../sql/schema/objects.ts';
import type { Row } from '../../sql/types/type.ts';
import { SCHEMA_TREE_ID, type Tree, type TreeId } from '../../storage/contract.ts';
import { advance, withPages } from '../../storage/pages/miss.ts';

export interface Problem {
  /** A table, an index, `definitions` or `store`. */
  readonly object: string;
  readonly problem: string;
}

/** Gives the first problems that it finds, and none for a sound database. The frame's transaction has no writes. */
export function* checkDatabase(frame: Frame): Task<Problem[]> {
  const { schema } = frame.names;
  const owners = new Map<TreeId, Table | Index>();
  for (const object of schema.objects.values()) {
    if ((object.kind === 'table' || object.kind === 'index') && object.storage && !isTemporary(object.oid))
      owners.set(object.storage.id, object);
    if (sliceOver()) yield;
  }
  const problems: Problem[] = [];
  const damaged = new Set<TreeId | undefined>();
  const nameOf = (tree: TreeId): string => {
    const owner = owners.get(tree);
    return owner ? qualifiedName(schema, owner) : tree === SCHEMA_TREE_ID ? 'definitions' : `tree ${tree}`;
  };
  const report = (tree: TreeId | undefined, problem: string): void => {
    damaged.add(tree);
    if (problems.length >= LIMITS.reportedProblems) return;
    problems.push({ object: tree === undefined ? 'store' : nameOf(tree), problem });
  };
  const owns = (tree: TreeId): boolean => tree === SCHEMA_TREE_ID || owners.has(tree);
  yield* frame.transaction.verify(frame.view, { memory: frame.memory, owns, report });
  for (const table of owners.values()) {
    if (table.kind === 'table' && !damaged.has(table.storage.id)) yield* checkTable(frame, table, damaged, report);
  }
  return problems;
}

type Report = (tree: TreeId, problem: string) => void;

const scratch = new ByteWriter();

/** `damaged` trees cannot be read, and have been reported already. */
function* checkTable(frame: Frame, table: Table, damaged: ReadonlySet<unknown>, report: Report): Task {
  const target = yield* targetOf(frame.names, table);
  const { writer } = target;
  const indexes = writer.indexes.filter(({ tree }) => !damaged.has(tree.id));
  const found = indexes.map(() => 0);
  const inverted = writer.inverted.filter(({ tree }) => !damaged.has(tree.id));
  const singles = inverted.map(() => 0);
  const cursor = frame.view.scan(writer.tree, undefined, undefined, false);
  for (let step = yield* advance(cursor); step !== 'end'; step = yield* advance(cursor)) {
    if (step === 'entry') {
      const key = spanOf(copyOf(cursor.key));
      const row = writer.codec.decode(cursor.value);
      if (compareSpans(writer.writeKey(row, scratch), key) !== 0) {
        report(writer.tree.id, `${rowNamed(key)} is stored under another row's key`);
      }
      if (!(yield* belongsIn(frame, target, row)))
        report(writer.tree.id, `${rowNamed(key)} is outside the partition's bounds`);
      for (const [at, index] of indexes.entries()) {
        if (index.callsRoutines) yield* index.prepare(frame, row);
        if (yield* withPages(() => hasEntry(frame, index, row, key, report))) found[at]++;
      }
      for (const [at, index] of inverted.entries()) singles[at] += yield* checkTerms(frame, index, row, key, report);
    }
    if (sliceOver(writer.units)) yield;
  }
  for (const [at, { tree }] of indexes.entries()) {
    const extra = (yield* countEntries(frame, tree)) - found[at];
    if (extra > 0) report(tree.id, `${extra} of its entries match no row`);
  }
  for (const [at, { tree }] of inverted.entries()) {
    const isSingle = (key: Span): boolean => key.bytes[termIn(key).end + 1] === Form.single;
    const extra = (yield* countEntries(frame, tree, isSingle)) - singles[at];
    if (extra > 0) report(tree.id, `${extra} of its entries match no row`);
  }
}

/** Gives the number of the row's terms that have single entries. The others must be in blocks. */
function* checkTerms(frame: Frame, index: TermWriter, row: Row, key: Span, report: Report): Task<number> {
  const search = { reader: frame.view, tree: index.tree, readsLeft: Number.POSITIVE_INFINITY };
  let singles = 0;
  for (const place of index.parts.keys()) {
    for (const term of yield* index.termsOf(frame, row, place)) {
      if (sliceOver(30)) yield;
      if (yield* withPages(() => frame.view.get(index.tree, index.keyOf(place, term, key)))) {
        singles++;
        continue;
      }
      const list = new TermList(search, spanOf(copyOf(writeTerm(place, term, scratch))), Form.block);
      if ((yield* withPages(() => list.seek(key))) !== 'entry' || compareSpans(list.key, key) !== 0)
        report(index.tree.id, `it has no entry for a term of ${rowNamed(key)}`);
    }
  }
  return singles;
}

function hasEntry(frame: Frame, index: IndexWriter, row: Row, key: Span, report: Report): boolean {
  if (!index.writeEntry(frame, row, key, scratch)) return false;
  const stored = frame.view.get(index.tree, scratch);
  if (!stored || compareSpans(stored, key) !== 0) {
    report(index.tree.id, `it has no entry for ${rowNamed(key)}`);
    return false;
  }
  if (index.index.unique && index.writeValues(frame, row, scratch) === 'unique') {
    const first = index.holderOf(frame.view, scratch) as Span;
    if (compareSpans(first, key) !== 0) report(index.tree.id, `${rowNamed(key)} duplicates ${rowNamed(first)}`);
  }
  return true;
}

function* countEntries({ view }: Frame, tree: Tree, counts?: (key: Span) => boolean): Task<number> {
  let count = 0;
  const cursor = view.scan(tree, undefined, undefined, false);
  for (let step = yield* advance(cursor); step !== 'end'; step = yield* advance(cursor)) {
    if (step === 'entry' && (!counts || counts(cursor.key))) count++;
    if (sliceOver()) yield;
  }
  return count;
}

function rowNamed({ bytes, start, end }: Span): string {
  return `the row with key \\x${bytes.toString('hex', start, end)}`;
}
