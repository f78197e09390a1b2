// Reads a table, by its own key or through an index. It can apply the filter above it,
// decoding the filter's columns first and the others only for rows that pass.

import { ByteWriter, copyOf, type Span, spanOf } from '../../base/bytes.ts';
import { invariant } from '../../base/errors.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { sliceOver, type Task, Unfinished } from '../../base/task.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import type { Scan } from '../../sql/plan/plan.ts';
import { columnsUsed } from '../../sql/plan/walk.ts';
import type { Index } from '../../sql/schema/objects.ts';
import type { ValueRange } from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { callsRoutine } from '../../sql/schema/tree-walk.ts';
import { keyExpressionsOf } from '../../sql/schema/zone-rules.ts';
import { approximateBytes } from '../../sql/types/array-size.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Cursor, Tree, View } from '../../storage/contract.ts';
import { afterMiss, PageMiss } from '../../storage/pages/miss.ts';
import { PAGES_PER_READ } from '../../storage/pages/pager.ts';
import { Batch, type Rows } from '../collections/batch.ts';
import { PostingCursor } from '../collections/postings.ts';
import { Reservation } from '../collections/reservation.ts';
import { compileExpression } from '../expressions/compile.ts';
import { type Evaluator, layoutOf, NO_ROW, unitsOf } from '../expressions/evaluator.ts';
import { holdRow, UNRESERVED_ROW_BYTES } from '../expressions/footprint.ts';
import { compileStrictKey } from '../expressions/key.ts';
import { compileRanges } from '../expressions/ranges.ts';
import type { Operator, PureFrame } from '../frame.ts';
import { indexKeyParts, type KeyPart, tableKeyParts } from '../rows/key-codec.ts';
import { nullRow, type RowDecoder, tableCodec } from '../rows/row-codec.ts';
import { type ScanUsage, scanUsageFor, type TreeUsage, usageFor } from '../schema/usage.ts';
import { keyIntervals } from './intervals.ts';
import { compileSearch, type SearchOpener } from './term-search.ts';

/** Decodes into `row`, and says whether it passes the filter. */
type RowReader = (stored: Span, row: Row, frame: PureFrame) => boolean;
type Entries = Pick<Cursor, 'next' | 'value'>;
/** Reads on until the batch is full, the slice is over or the cursor ends. With `isStep`, it stops after one entry. */
type Filler = (cursor: Entries, batch: Batch, frame: PureFrame, isStep: boolean) => 'full' | 'pause' | 'end' | 'more';

/** Keys with `low <= key < high`; an absent bound is open. */
export interface Bounds {
  readonly low: Span | undefined;
  readonly high: Span | undefined;
}

export type IntervalFinder = (frame: PureFrame, memory: MemoryBudget) => Task<readonly Bounds[]>;

const EVERYTHING = [{ low: undefined, high: undefined }];
/** One descent of a tree. */
const UNITS_PER_SEEK = 10;
/** Passing over many deleted entries. */
const UNITS_PER_SKIP = 256;
const BYTES_PER_UNIT_BITS = 9;

/** `condition` must not be volatile: a call on the store would take away the bytes of the row being read. */
export function compileScan(scan: Scan, schema: Schema, condition?: Expression, undecided?: WeakSet<Row>): Operator {
  const read = compileReader(scan, schema, condition, undecided);
  const key = wholeKeyOf(scan);
  return key ? compileLookup(scan, key, read) : compileWalk(scan, schema, compileFiller(scan, read, condition));
}

function compileReader(scan: Scan, schema: Schema, condition?: Expression, undecided?: WeakSet<Row>): RowReader {
  const { table, columns, positions } = scan;
  const usage = scanUsageFor(scan);
  const codec = tableCodec(table, schema);
  const used = condition && columnsUsed(condition);
  const decoderOf = (early: boolean): RowDecoder => {
    const slots = [...columns.keys()].filter((slot) => (used?.has(columns[slot].id) ?? false) === early);
    return codec.decoder(
      slots.map((slot) => positions[slot]),
      slots,
    );
  };
  const decodeRest = decoderOf(false);
  const decodeUsed = decoderOf(true);
  const evaluate = condition && compileExpression(condition, layoutOf(columns));
  const passes = evaluate && undecided ? passingUndecided(evaluate, undecided) : evaluate;
  return (stored, row, frame) => {
    usage.rows++;
    if (passes && passes(decodeUsed(stored, row), frame) !== true) return false;
    decodeRest(stored, row);
    if (stored.end - stored.start > UNRESERVED_ROW_BYTES) holdRow(frame, codec, approximateBytes(row));
    return true;
  };
}

/** A scan cannot pause inside a row, so one whose condition needs that is passed on, for the consumer to decide. */
function passingUndecided(evaluate: Evaluator, undecided: WeakSet<Row>): Evaluator {
  return (row, frame) => {
    try {
      return evaluate(row, frame);
    } catch (error) {
      if (!(error instanceof Unfinished)) throw error;
      undecided.add(row);
      return true;
    }
  };
}

/** The values of the table's key, if the scan names exactly one row by it. */
export function wholeKeyOf({ table, index, ranges }: Scan): Expression[] | undefined {
  if (index?.storage || ranges?.length !== 1) return undefined;
  const values = ranges[0].equal.flatMap((match) => (match.kind === 'value' ? [match.value] : []));
  return values.length === table.key.length ? values : undefined;
}

function compileLookup({ table, columns }: Scan, values: readonly Expression[], read: RowReader): Operator {
  const keyOf = compileStrictKey(values, []);
  const blank = nullRow(columns.length);
  const tree = table.storage;
  const usage = usageFor(tree);
  return (frame) => lookUp(frame, tree, usage, keyOf, read, blank);
}

function* lookUp(
  frame: PureFrame,
  tree: Tree,
  usage: TreeUsage,
  keyOf: ReturnType<typeof compileStrictKey>,
  read: RowReader,
  blank: Row,
): Rows {
  const key = keyOf(NO_ROW, frame);
  if (!key) return;
  usage.keyed.begin(frame.statementStartUs);
  let stored: Span | undefined;
  try {
    stored = getCounted(frame.view, tree, key, usage);
  } catch (error) {
    stored = yield* getAfterMiss(error, frame, tree, spanOf(copyOf(key)), usage);
  }
  if (!stored) return;
  const row = blank.slice();
  if (read(stored, row, frame)) yield [row];
}

function getCounted(view: View, tree: Tree, key: Span, usage: TreeUsage): Span | undefined {
  const before = view.pagesUsed;
  const stored = view.get(tree, key);
  usage.pagesUsed += view.pagesUsed - before;
  return stored;
}

function getAfterMiss(
  error: unknown,
  { view }: PureFrame,
  tree: Tree,
  key: Span,
  usage: TreeUsage,
): Task<Span | undefined> {
  return afterMiss(error, () => getCounted(view, tree, key, usage), usage);
}

/** Whether it walks an index and needs the rows too. */
function fetchesRows({ index, columns }: Scan): boolean {
  return index?.storage !== undefined && columns.length > 0;
}

function compileFiller(scan: Scan, read: RowReader, condition?: Expression): Filler {
  const blank = nullRow(scan.columns.length);
  const units = unitsOf([condition]) + (fetchesRows(scan) ? UNITS_PER_SEEK : 0);
  return (cursor, batch, frame, isStep) => {
    let row = blank.slice();
    for (;;) {
      const step = cursor.next();
      if (step === 'end') return 'end';
      if (step === 'again') {
        if (sliceOver(UNITS_PER_SKIP)) return 'pause';
        if (isStep) return 'more';
        continue;
      }
      const stored = cursor.value;
      const bytes = stored.end - stored.start;
      if (read(stored, row, frame)) {
        if (batch.add(row, bytes)) return 'full';
        row = blank.slice();
      }
      if (sliceOver(units + (bytes >> BYTES_PER_UNIT_BITS))) return 'pause';
      if (isStep) return 'more';
    }
  };
}

export function compileIntervals({ table, index, ranges }: Scan, schema: Schema): IntervalFinder {
  const parts = index?.storage ? indexKeyParts(index, table, schema) : tableKeyParts(table, schema);
  const rangesOf = ranges && compileRanges(ranges);
  return (frame, memory) => intervalsOf(frame, memory, parts, rangesOf?.(frame));
}

function* intervalsOf(
  frame: PureFrame,
  memory: MemoryBudget,
  parts: readonly KeyPart[],
  ranges?: readonly ValueRange[],
): Task<readonly Bounds[]> {
  return ranges ? yield* keyIntervals(parts, ranges, frame, memory) : EVERYTHING;
}

/** A scan that is run in parts finds its intervals in `Frame.kept`. */
function compileWalk(scan: Scan, schema: Schema, fill: Filler): Operator {
  const tree = scan.index?.storage ?? scan.table.storage;
  const findIntervals = compileIntervals(scan, schema);
  const usage = { walked: usageFor(tree), table: usageFor(scan.table.storage), scans: scanUsageFor(scan) };
  const openSearch = compileSearch(scan, schema);
  return (frame) => walk(frame, scan, tree, findIntervals, openSearch, fill, usage);
}

interface WalkUsage {
  readonly walked: TreeUsage;
  readonly table: TreeUsage;
  readonly scans: ScanUsage;
}

/** Counts a filling's pages for the tree that is walked, apart from those that an index's rows have counted. */
function fillCounted(fill: Filler, { walked, table }: WalkUsage, ...args: Parameters<Filler>): ReturnType<Filler> {
  const { view } = args[2];
  const before = view.pagesUsed - (walked === table ? 0 : table.pagesUsed);
  try {
    return fill(...args);
  } finally {
    walked.pagesUsed += view.pagesUsed - (walked === table ? 0 : table.pagesUsed) - before;
  }
}

function* walk(
  frame: PureFrame,
  scan: Scan,
  tree: Tree,
  findIntervals: IntervalFinder,
  openSearch: SearchOpener | undefined,
  fill: Filler,
  usage: WalkUsage,
): Rows {
  const { reverse } = scan;
  const batch = new Batch();
  const memory = new Reservation(frame.memory);
  try {
    const part = frame.kept.get(scan) as Bounds[] | undefined;
    if (!part) usage.scans.begin(frame.statementStartUs);
    const intervals = part ?? (yield* findIntervals(frame, memory));
    const matches = openSearch && (yield* openSearch(frame, memory));
    const readsTable = openSearch !== undefined && !matches;
    for (let i = 0; i < intervals.length; i++) {
      const { low, high } = intervals[reverse ? intervals.length - 1 - i : i];
      const pagesBefore = frame.view.pagesUsed;
      const entries = matches ?? frame.view.scan(readsTable ? scan.table.storage : tree, low, high, reverse);
      usage.walked.pagesUsed += frame.view.pagesUsed - pagesBefore;
      const cursor =
        fetchesRows(scan) && !readsTable
          ? new IndexedRows(entries, frame.view, scan.table.storage, usage.table, scan.index as Index)
          : entries;
      for (let state: ReturnType<Filler> | undefined; state !== 'end'; ) {
        try {
          state = fillCounted(fill, usage, cursor, batch, frame, false);
        } catch (error) {
          if (!(error instanceof PageMiss)) return yield* batch.fail(error);
          // The rows so far may be all that the consumer wants.
          if (batch.hasRows) yield batch.take();
          const missed = cursor instanceof IndexedRows && cursor.hasMissed ? usage.table : usage.walked;
          state = yield* afterMiss(error, () => fillCounted(fill, usage, cursor, batch, frame, true), missed);
        }
        if (state === 'full') yield batch.take();
        if (state === 'pause' || sliceOver(UNITS_PER_SEEK)) yield* batch.pause();
      }
    }
    if (batch.hasRows) yield batch.take();
  } finally {
    memory.releaseAll();
  }
}

const scratch = new ByteWriter();

/** The rows that an index's entries stand for. Like a cursor, it carries on after a PageMiss. */
class IndexedRows {
  value: Span = scratch;
  /** The key of the row that was being fetched at the last miss. */
  private missedKey: Span | undefined = undefined;
  /** It doubles with each miss, so a scan that stops early has wasted no more than it has read. */
  private aheadRows = 0;

  constructor(
    private readonly entries: Cursor,
    private readonly view: View,
    private readonly table: Tree,
    private readonly usage: TreeUsage,
    private readonly index: Index,
  ) {}

  get hasMissed(): boolean {
    return this.missedKey !== undefined;
  }

  next(): ReturnType<Cursor['next']> {
    if (!this.missedKey) {
      const step = this.entries.next();
      if (step !== 'entry') return step;
      scratch.reset().span(this.entries.value);
    }
    try {
      const stored = getCounted(this.view, this.table, this.missedKey ?? scratch, this.usage);
      // A routine that is wrongly marked IMMUTABLE can leave the entry of a deleted row behind.
      // So does any deletion of a row that an inverted index was built from.
      invariant(
        stored || this.entries instanceof PostingCursor || keyExpressionsOf(this.index).some(callsRoutine),
        'every index entry has its row',
      );
      this.missedKey = undefined;
      if (!stored) return 'again';
      this.value = stored;
    } catch (error) {
      if (error instanceof PageMiss) this.noteMiss(error);
      throw error;
    }
    return 'entry';
  }

  private noteMiss(miss: PageMiss): void {
    this.missedKey ??= spanOf(copyOf(scratch));
    const ahead = this.view.readAhead?.(this.table, this.entries.upcoming?.(this.aheadRows) ?? []);
    if (ahead) miss.expect(ahead);
    this.aheadRows = Math.min(PAGES_PER_READ, 2 * this.aheadRows + 1);
  }
}
