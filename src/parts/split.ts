// Runs a read in parts, and gives their rows in key order.
// 1. The rows, their order and the first error are those of running it whole.
// 2. A part that comes back without rows, for whatever reason, is read again here, with all that the session has.

import { ByteReader, spanOf } from '../base/bytes.ts';
import { LIMITS } from '../base/limits.ts';
import { sliceOver } from '../base/task.ts';
import { Batch, consume, type Rows, unitsOfBytes } from '../executor/collections/batch.ts';
import { Reservation } from '../executor/collections/reservation.ts';
import type { PureFrame, Shape } from '../executor/frame.ts';
import type { StateMerger } from '../executor/operators/aggregate.ts';
import { measure } from '../executor/operators/compile.ts';
import { columnsCodec, type RowCodec } from '../executor/rows/row-codec.ts';
import { scanUsageFor } from '../executor/schema/usage.ts';
import { clip } from '../monitor/query.ts';
import { PAGE_BYTES } from '../storage/contract.ts';
import { withPages } from '../storage/pages/miss.ts';
import type { SharedTree } from '../storage/sharing.ts';
import type { Backend } from '../tenant/backend.ts';
import { Cutter, confine, type Piece, Sizing } from './cutter.ts';
import { Dispatcher } from './dispatcher.ts';
import { type Fragment, fragmentOf, nodesOf, partialOf } from './fragment.ts';
import type { PartHost } from './host.ts';
import { packPlan } from './portable.ts';
import { type Assignment, type Output, type Stretch, Unsuitable } from './protocol.ts';
import { mayHaveSites } from './sites.ts';
import type { PartCounts } from './usage.ts';

/** The statement that a read belongs to. */
export interface Reading {
  readonly frame: PureFrame;
  readonly backend: Backend;
  readonly host: PartHost;
  readonly counts: PartCounts;
  /** `query_parts = 'always'` */
  readonly isForced: boolean;
}

/** A plain read of fewer leaves than this is over before help could come. */
const FEW_LEAVES = 32;
const LEAST_WORK_MS = 3;
/** How long the owner reads alone between looks for help. */
const ALONE_US = 10_000;
const MOST_SIDE_PAGES = 96;
/** Every part builds a join's hash table again, so it must read this many times as much. */
const REBUILD_FACTOR = 8;
/** The branches above a part's leaves, and the leaves on either side. */
const FRAMING_PAGES = 16;
const UNITS_PER_MERGE = 4;

/** Undefined if the read is to run whole. */
export function split(shape: Shape, reading: Reading): Rows | undefined {
  const { frame, backend, isForced } = reading;
  if (!(isForced || mayHaveSites(backend.database)) || frame.kept.has(shape.drivers[0])) return undefined;
  const fragment = fragmentOf(shape);
  if (!fragment) return undefined;
  const trees = shape.drivers.map(({ table }) => frame.view.share(table.storage));
  const sideTrees = fragment.sideTrees.map((tree) => frame.view.share(tree));
  if (!isWhole(trees) || !isWhole(sideTrees)) return undefined;
  const sizing = sizeUp(fragment, pagesOf(trees), pagesOf(sideTrees), isForced);
  return sizing && new Split(shape, fragment, reading, new Cutter(shape, trees), sideTrees, sizing).rows();
}

function isWhole(trees: (SharedTree | undefined)[]): trees is SharedTree[] {
  return !trees.includes(undefined);
}

function pagesOf(trees: readonly SharedTree[]): number {
  return trees.reduce((sum, { pages }) => sum + pages, 0);
}

/** Undefined if parts cannot pay. */
function sizeUp({ root, kinds }: Fragment, pages: number, sidePages: number, isForced: boolean): Sizing | undefined {
  if (pages === 0 || sidePages > MOST_SIDE_PAGES) return undefined;
  const most = LIMITS.partPageBytes / PAGE_BYTES - FRAMING_PAGES - sidePages;
  const least = Math.max(1, kinds.has('hashJoin') ? sidePages * (isForced ? 1 : REBUILD_FACTOR) : 0);
  if (isForced) return new Sizing(1, least, most);
  const first = kinds.has('loopJoin') ? 1 : FEW_LEAVES;
  const dropsRows = kinds.has('filter') || ['aggregate', 'distinct', 'sort'].includes(root.kind);
  return dropsRows && pages >= 2 * first && least <= most ? new Sizing(first, least, most) : undefined;
}

class Split {
  private readonly frame: PureFrame;
  private dispatcher: Dispatcher | undefined = undefined;
  private isPortable = true;
  private codec: RowCodec | undefined = undefined;

  constructor(
    private readonly shape: Shape,
    private readonly fragment: Fragment,
    private readonly reading: Reading,
    private readonly cutter: Cutter,
    private readonly sideTrees: readonly SharedTree[],
    private readonly sizing: Sizing,
  ) {
    this.frame = reading.frame;
  }

  *rows(): Rows {
    const { frame, cutter, shape } = this;
    const memory = new Reservation(frame.memory);
    try {
      for (const driver of shape.drivers) scanUsageFor(driver).begin(frame.statementStartUs);
      yield* cutter.findRanges(frame, memory);
      if (this.reading.isForced || (yield* withPages(() => this.isLarge()))) yield* this.readInParts();
      this.dispatcher?.close();
      if (cutter.isDone) return;
      cutter.confineToRest(frame);
      yield* shape.whole(frame);
    } finally {
      this.dispatcher?.close();
      for (const driver of shape.drivers) frame.kept.delete(driver);
      memory.releaseAll();
    }
  }

  /** More ranges than scans come from a list of keys, and those seldom have many rows each. */
  private isLarge(): boolean {
    const { cutter, shape, sizing } = this;
    return cutter.rangesLeft <= shape.drivers.length && !cutter.isWithin(sizing.leavesFor(ALONE_US));
  }

  /** Until the end, or until it is clear that the rest is better read whole. */
  private *readInParts(): Rows {
    const { cutter, sizing, reading } = this;
    for (let workedMs = 0; this.isPortable; ) {
      if (!cutter.isDone && (reading.isForced || workedMs >= LEAST_WORK_MS)) this.startDispatching();
      const { dispatcher } = this;
      if (dispatcher?.sentParts[0]?.outcome) yield* this.readSentPart(dispatcher);
      else if (dispatcher && (dispatcher.sentParts.length > 0 || (dispatcher.isAtWork && !cutter.isDone)))
        yield dispatcher.changed();
      else if (cutter.isDone || dispatcher?.pays === false) return;
      else {
        const piece = yield* withPages(() => this.takeOwnPiece());
        if (!piece) continue;
        const { stretches, leaves } = piece;
        const actual = { rows: 0, loops: 0, timeMs: 0 };
        yield* measure(() => this.readHere(stretches), actual)(this.frame);
        sizing.learn(leaves, actual.timeMs * 1000);
        workedMs += actual.timeMs;
      }
    }
  }

  /** Undefined if, while a page was being read, a sender took a part: its rows come first. */
  private takeOwnPiece(): Piece | undefined {
    const { dispatcher, cutter, sizing } = this;
    return dispatcher?.sentParts.length ? undefined : cutter.take(sizing.leavesFor(ALONE_US), false);
  }

  private startDispatching(): void {
    const { frame, cutter, sideTrees, sizing } = this;
    const { backend, host, counts, isForced } = this.reading;
    const ticket = backend.job?.ticket;
    const assignment = this.dispatcher || !ticket ? undefined : this.assignment();
    if (assignment && ticket) {
      this.dispatcher = new Dispatcher({
        backend,
        host,
        ticket,
        assignment,
        view: frame.view,
        cutter,
        sideTrees,
        sizing,
        counts,
        isForced,
      });
    }
    this.isPortable = this.dispatcher !== undefined;
    this.dispatcher?.review();
  }

  private assignment(): Assignment | undefined {
    const { frame } = this;
    const { database, query, session, login } = this.reading.backend;
    const { timeZone, extraFloatDigits, styles, transactionStartUs, statementStartUs, databaseName, userName } = frame;
    const { sessionId, clientAddress, isAdministrator } = login;
    if (!query) return undefined;
    const showsIo = database.options.io_statistics !== 0;
    const text = { applicationName: clip(session.applicationName), label: clip(session.label), sql: clip(query.sql) };
    try {
      return {
        databaseId: database.record.id,
        origin: {
          nodeId: database.node.id,
          queryNumber: query.number,
          clientAddress,
          isAdministrator,
          showsIo,
          ...text,
        },
        facts: {
          timeZone,
          extraFloatDigits,
          styles,
          transactionStartUs,
          statementStartUs,
          databaseName,
          userName,
          sessionId,
        },
        plan: packPlan(this.fragment.root, this.shape.schema, frame.parameters),
        measures: this.shape.actuals !== undefined,
      };
    } catch (error) {
      if (error instanceof Unsuitable) return undefined;
      throw error;
    }
  }

  private readHere(stretches: readonly Stretch[]): Rows {
    confine(this.frame, this.shape.drivers, stretches);
    return this.shape.whole(this.frame);
  }

  private *readSentPart(dispatcher: Dispatcher): Rows {
    const { root } = this.fragment;
    const { counts } = this.reading;
    const { outcome, part, sender } = dispatcher.sentParts[0];
    if (typeof outcome === 'object') {
      counts[sender.place.kind]++;
      this.addActuals(outcome);
      this.codec ??= columnsCodec(partialOf(root).columns);
      const rows = decode(outcome, this.codec);
      yield* root.kind === 'aggregate'
        ? consume(rows, UNITS_PER_MERGE, this.frame.kept.get(root) as StateMerger)
        : rows;
    } else {
      counts.redone++;
      yield* this.readHere(part.stretches);
    }
    dispatcher.dropFirst();
  }

  /** The parent, if the parts ran that too, counts only its final rows. */
  private addActuals(output: Output): void {
    const { actuals, plan } = this.shape;
    if (!actuals) return;
    const nodes = nodesOf(plan);
    for (const [i, { rows, loops, timeMs }] of output.actuals.slice(-nodes.length).entries()) {
      const actual = actuals.get(nodes[i]) ?? { rows: 0, loops: 0, timeMs: 0 };
      actuals.set(nodes[i], actual);
      actual.rows += rows;
      actual.loops += loops;
      actual.timeMs += timeMs;
    }
  }
}

function* decode({ rows }: Output, codec: RowCodec): Rows {
  const reader = new ByteReader().open(spanOf(Buffer.from(rows.buffer, rows.byteOffset, rows.length)));
  const batch = new Batch();
  while (reader.at < reader.end) {
    const bytes = reader.int32();
    const row = codec.decode({ bytes: reader.bytes, start: reader.at, end: reader.at + bytes });
    reader.at += bytes;
    if (batch.add(row, bytes)) yield batch.take();
    if (sliceOver(unitsOfBytes(bytes))) yield;
  }
  if (batch.hasRows) yield batch.take();
}
