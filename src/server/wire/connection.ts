// One logged-in wire connection, on the executor that owns its database.
// 1. Messages are decoded and answered only inside a task of the session, so all of it is charged and sliced.
// 2. After an error in the extended protocol, messages are skipped until Sync.
// 3. The socket is not read while the inbox is full, and no message is answered while the client is not reading.
// 4. Reads that give a task nothing to do, such as the pieces of a long message, are paid for before more are made.
// 5. However the stream ends, the session is closed, which rolls it back.

import { copyOf, spanOf } from '../../base/bytes.ts';
import { type Notice, SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { sliceOver, type Task, Wait } from '../../base/task.ts';
import type { LineSource } from '../../commands/copy/client.ts';
import type { Scheduler } from '../../governor/scheduler.ts';
import {
  type Client,
  type Completion,
  type ResultShape,
  type Session,
  statisticsNotice,
} from '../../session/protocol/contract.ts';
import { openSession } from '../../session/session.ts';
import type { SessionServices } from '../../session/state/state.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Database } from '../../tenant/database.ts';
import type { Login } from '../../tenant/login.ts';
import { BufferReservation } from '../network/buffer-limits.ts';
import { reportable } from '../reporting/log.ts';
import { answerBind, answerClose, answerDescribe, answerExecute, answerLongQuery, answerParse } from './extended.ts';
import { BROKEN, Inbox, NO_MESSAGE, Request } from './inbox.ts';
import { Outbox } from './outbox.ts';
import { violation } from './reader.ts';
import { writeCommandTag, writeCopyStart, writeNotifications, writeRowDescription, writeRows } from './results.ts';
import type { ByteStream, StreamListener } from './stream.ts';
import { Reply } from './writer.ts';

const STATUS_CODES = { idle: 0x49, active: 0x54, failed: 0x45 } as const;
/** The likely cost of a read and of each of its bytes, and how much of it is run up before it must be paid. */
const READ_US = 40;
const READ_BYTE_US = 0.001;
const UNPAID_READS_US = 1000;

export class WireConnection implements Client, StreamListener {
  readonly session: Session;
  private readonly scheduler: Scheduler;
  private readonly stream: ByteStream;
  private readonly inbox: Inbox;
  private readonly inboxReservation: BufferReservation;
  private readonly out: Outbox;
  private running = false;
  private skipping = false;
  private paused = false;
  /** The cost of the reads since a task last began. */
  private unpaidUs = 0;
  private isPaying = false;
  private ended = false;
  private isHeld = false;
  /** Where COPY waits for its next message. */
  private arrival: Wait | undefined = undefined;

  constructor(
    services: SessionServices,
    private readonly database: Database,
    private readonly login: Login,
    openStream: (listener: StreamListener) => ByteStream,
    private readonly onClosed: () => void,
  ) {
    this.scheduler = database.scheduler;
    this.session = openSession(services, database, login, this);
    try {
      this.stream = openStream(this);
    } catch (error) {
      this.session.close();
      throw error;
    }
    this.inboxReservation = new BufferReservation(database.memory.budget());
    this.inbox = new Inbox(this.inboxReservation);
    this.out = new Outbox(this.stream, new BufferReservation(database.memory.budget()), database);
    this.out.client = this.session.format;
    this.inbox.reader.client = this.session.format;
  }

  /** Ends the login with what a client expects before its first query. */
  greet(cancelSecret: number): void {
    const { out, session } = this;
    for (const [name, value] of session.reportedParameters()) this.parameterChanged(name, value);
    out.begin(Reply.backendKey);
    out.int32(session.id);
    out.int32(cancelSecret);
    out.finish();
    this.ready();
  }

  received(bytes: Buffer, length: number): void {
    this.inbox.append(bytes, length);
    if (this.inbox.full && !this.paused) {
      this.paused = true;
      this.stream.pause();
    }
    if (this.inbox.ready && !this.running) this.start();
    else if (this.inbox.ready && this.arrival?.woken === false) this.arrival.wake();
    else this.payForRead(length);
  }

  drained(): void {
    this.out.drained();
  }

  closed(): void {
    this.hangUp();
    this.inboxReservation.resize(0);
    this.out.drained();
    this.onClosed();
  }

  peek(length: number): string {
    return this.inbox.peek(length);
  }

  describe(shape: ResultShape): void {
    writeRowDescription(this.out, shape);
    // Many statements with empty results never pass through `rows`, where a slow client is waited for.
    if (this.out.full) this.out.reserve();
  }

  rows(rows: readonly Row[], shape: ResultShape): Task {
    return writeRows(this.out, rows, shape, this.session.format);
  }

  complete(completion: Completion): void {
    if (completion.statistics) this.notice(statisticsNotice(completion.statistics));
    writeCommandTag(this.out, completion);
  }

  empty(): void {
    this.out.signal(Reply.emptyQuery);
  }

  notice(notice: Notice): void {
    this.out.report(notice.severity, notice);
    if (this.out.full) this.out.reserve();
  }

  notified(): void {
    if (!this.running && !this.ended && this.session.hasNotifications) this.start();
  }

  flush(): Task {
    this.out.reserve();
    return this.out.flushAndWait();
  }

  parameterChanged(name: string, value: string): void {
    const { out } = this;
    out.begin(Reply.parameterStatus);
    out.string(name);
    out.string(value);
    out.finish();
  }

  startCopyIn(columnCount: number, isBinary?: boolean): void {
    writeCopyStart(this.out, Reply.copyIn, columnCount, isBinary);
    this.out.flush();
  }

  *readCopyData(): Task<Buffer | undefined> {
    // Notices of skipped rows.
    if (this.out.full) yield* this.out.flushAndWait();
    for (;;) {
      const type = this.nextMessage();
      if (type === Request.copyDone) return undefined;
      if (type === Request.copyData) {
        const { bytes, at, end } = this.inbox.body();
        return copyOf({ bytes, start: at, end });
      }
      if (type === NO_MESSAGE) {
        this.arrival = new Wait('client');
        yield this.arrival;
      } else if (type !== Request.flush && type !== Request.sync) {
        throw this.copyError(type);
      } else if (sliceOver()) {
        yield;
      }
    }
  }

  startCopyOut(columnCount: number, isBinary?: boolean): void {
    writeCopyStart(this.out, Reply.copyOut, columnCount, isBinary);
  }

  *writeCopyRow(line: string | Buffer): Task {
    const { out } = this;
    out.begin(Reply.copyData);
    if (typeof line === 'string') out.utf8(line);
    else out.span(spanOf(line));
    if (out.full) out.reserve();
    out.finish();
    if (out.full) yield* out.flushAndWait();
    if (sliceOver(1 + (line.length >> 6))) yield;
  }

  *writeCopyRows(lines: LineSource): Task {
    const { out } = this;
    for (let hasLine = true; hasLine; ) {
      const start = out.end;
      out.begin(Reply.copyData);
      hasLine = lines.next(out);
      out.finish();
      const units = 2 + ((out.end - start) >> 4);
      if (!hasLine) out.end = start;
      if (out.full) {
        out.reserve();
        yield* out.flushAndWait();
      }
      if (sliceOver(units)) yield;
    }
  }

  endCopyOut(): void {
    this.out.signal(Reply.copyDone);
  }

  terminated(error: SqlError): void {
    this.out.report('FATAL', error.toData());
    this.out.flush();
    this.hangUp();
  }

  get isResting(): boolean {
    if (this.running || this.skipping || this.ended) return false;
    this.out.flush();
    return !this.stream.congested && this.inbox.isPortable && this.session.isPortable;
  }

  /** While held, it answers nothing more once it is at rest. */
  hold(isHeld: boolean): void {
    this.isHeld = isHeld;
    if (!this.running && !this.ended && this.inbox.ready) this.start();
  }

  /** Lets go of the socket, which the main thread keeps open, and gives what the client has sent meanwhile. */
  detach(): Uint8Array {
    this.hangUp();
    return this.inbox.unread();
  }

  private payForRead(length: number): void {
    const { governor, options } = this.database;
    this.unpaidUs += READ_US + length * READ_BYTE_US;
    if (this.unpaidUs < UNPAID_READS_US || this.isPaying || options.cpu_rate === 0) return;
    const overheadUs = this.unpaidUs;
    this.unpaidUs = 0;
    this.isPaying = true;
    this.stream.pause();
    void governor.pay({ overheadUs, workUs: 0, freeUs: 0 }).then(() => {
      this.isPaying = false;
      if (!this.paused) this.stream.resume();
    });
  }

  private start(): void {
    if (this.isHeld && this.isResting) return;
    if (this.unpaidUs > 0) this.database.chargeRelay(this.unpaidUs);
    this.unpaidUs = 0;
    this.running = true;
    this.session.run(this.serve(), this.onServed);
  }

  private readonly onServed = (): void => {
    this.running = false;
    if (this.ended) return;
    this.inbox.rewind();
    this.out.shrink();
    if (this.inbox.ready || this.session.hasNotifications) this.start();
  };

  /** Answers every whole message that has arrived. */
  private *serve(): Task {
    const { inbox, out, session } = this;
    for (;;) {
      if (out.full || this.stream.congested) yield* out.flushAndWait();
      const type = this.ended ? NO_MESSAGE : this.nextMessage();
      if (type === NO_MESSAGE) {
        if (session.hasNotifications && !this.ended) yield* writeNotifications(out, session);
        return;
      }
      if (type === BROKEN) return this.terminated(inbox.fault as SqlError);
      if (type === Request.terminate) return this.hangUp();
      const endsRequest = type === Request.query || type === Request.sync || type === Request.functionCall;
      if (type === Request.sync) this.skipping = false;
      if (!this.skipping) {
        try {
          const task = this.answer(type);
          if (task) yield* task;
        } catch (error) {
          if (this.ended) return;
          session.fail();
          if (error === inbox.fault) this.database.noteRefusal(error as SqlError, this.login);
          out.report('ERROR', reportable(error));
          this.skipping = !endsRequest;
          if (this.skipping) out.flush();
        }
        if (endsRequest && session.hasNotifications) yield* writeNotifications(out, session);
        if (endsRequest) this.ready();
      }
      if (sliceOver(4) && inbox.ready) yield;
    }
  }

  /** Answers a message, or gives the task that will. */
  private answer(type: number): Task | undefined {
    const { out, session } = this;
    // What is left of a COPY that has already failed.
    if (type === Request.copyData || type === Request.copyDone || type === Request.copyFail) return undefined;
    const message = this.inbox.body();
    switch (type) {
      case Request.query: {
        if (message.isLong) return answerLongQuery(message, session);
        const sql = message.string();
        message.finish();
        return session.query(sql);
      }
      case Request.parse:
        return answerParse(message, session, out);
      case Request.bind:
        return answerBind(message, session, out);
      case Request.describe:
        return answerDescribe(message, session, out);
      case Request.execute:
        return answerExecute(message, session, out);
      case Request.sync:
        message.finish();
        return session.sync();
      case Request.close:
        answerClose(message, session, out);
        return undefined;
      case Request.flush:
        message.finish();
        out.flush();
        return undefined;
      default:
        throw unsupported('the FunctionCall message');
    }
  }

  private nextMessage(): number {
    const type = this.inbox.next();
    if (type === NO_MESSAGE && this.paused) {
      this.paused = false;
      if (!this.isPaying) this.stream.resume();
    }
    return type;
  }

  private copyError(type: number): SqlError {
    if (type === BROKEN) return this.inbox.fault as SqlError;
    if (type === Request.copyFail) {
      return new SqlError(SqlState.queryCanceled, `COPY from stdin failed: ${this.inbox.body().string()}`);
    }
    return violation(`unexpected message type 0x${type.toString(16).toUpperCase()} during COPY from stdin`);
  }

  private ready(): void {
    const { out } = this;
    out.begin(Reply.ready);
    out.uint8(STATUS_CODES[this.session.status]);
    out.finish();
    // A further request could pause in the middle of a message, and only whole ones may be written.
    if (this.inbox.ready) out.flush();
    else this.scheduler.reply(this.sendReply);
  }

  private readonly sendReply = (): void => {
    this.out.flush();
    this.out.shrink();
  };

  private hangUp(): void {
    this.ended = true;
    this.session.close();
    this.stream.close();
  }
}
