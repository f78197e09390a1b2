// Calls between two threads over a MessagePort.
// 1. Messages arrive in the order sent. Those of one turn of the event loop cross in batches.
// 2. Errors cross as data, since a thrown one would lose its class.
// 3. Every call settles: with its answer, or with the error that the link was closed with.

import type { MessagePort } from 'node:worker_threads';
import { type ErrorData, SqlError } from '../../base/errors.ts';

type Methods<Service> = { [Name in keyof Service]: (...args: never[]) => unknown };
type Handlers = Record<string, (...args: unknown[]) => unknown>;

/** Messages lie end to end, each as its kind, its id, a count and that many values. Nesting them doubles the cost. */
type Batch = unknown[];

/** The values of a call are its method and arguments. The others have one: a result, or an error as data. */
const [CALL, RETURN, THROW] = [0, 1, 2];

/** A full batch leaves at once, so that the other thread works while this one reads on. */
const BATCH_MESSAGES = 32;

/** The id of a call that wants no answer. */
const UNANSWERED = -1;

interface Call {
  resolve(value: unknown): void;
  reject(error: SqlError): void;
}

export class Link<Remote extends Methods<Remote>> {
  private outbox: Batch = [];
  private waiting = 0;
  /** By id. An id is free again once its call has been answered. */
  private readonly calls: (Call | undefined)[] = [];
  private readonly freeIds: number[] = [];
  private closedWith: SqlError | undefined;

  constructor(
    private readonly port: MessagePort,
    private readonly local: object,
    private readonly onBug: (error: unknown) => void,
  ) {
    port.on('message', (batch: Batch) => this.receive(batch));
  }

  call<Name extends keyof Remote & string>(
    method: Name,
    ...args: Parameters<Remote[Name]>
  ): Promise<Awaited<ReturnType<Remote[Name]>>> {
    if (this.closedWith) return Promise.reject(this.closedWith);
    const id = this.freeIds.pop() ?? this.calls.length;
    this.outbox.push(CALL, id, 1 + args.length, method, ...args);
    this.posted();
    return new Promise((resolve, reject) => {
      this.calls[id] = { resolve, reject };
    });
  }

  tell<Name extends keyof Remote & string>(method: Name, ...args: Parameters<Remote[Name]>): void {
    this.outbox.push(CALL, UNANSWERED, 1 + args.length, method, ...args);
    this.posted();
  }

  close(reason: SqlError): void {
    this.closedWith = reason;
    this.port.close();
    for (const call of this.calls.splice(0)) call?.reject(reason);
  }

  private posted(): void {
    if (++this.waiting === 1) setImmediate(this.flush);
    else if (this.waiting === BATCH_MESSAGES) this.flush();
  }

  private readonly flush = (): void => {
    if (this.waiting === 0) return;
    const batch = this.outbox;
    this.outbox = [];
    this.waiting = 0;
    this.port.postMessage(batch);
  };

  private receive(batch: Batch): void {
    for (let at = 0, end = 0; at < batch.length; at = end) {
      const id = batch[at + 1] as number;
      end = at + 3 + (batch[at + 2] as number);
      if (batch[at] === CALL) {
        void this.answer(id, batch[at + 3] as string, batch.slice(at + 4, end));
        continue;
      }
      const call = this.calls[id];
      this.calls[id] = undefined;
      this.freeIds.push(id);
      if (batch[at] === RETURN) call?.resolve(batch[at + 3]);
      else call?.reject(SqlError.fromData(batch[at + 3] as ErrorData));
    }
  }

  private async answer(id: number, method: string, args: unknown[]): Promise<void> {
    try {
      this.reply(RETURN, id, await (this.local as Handlers)[method](...args));
    } catch (error) {
      if (!(error instanceof SqlError)) this.onBug(error);
      this.reply(THROW, id, SqlError.from(error).toData());
    }
  }

  private reply(kind: number, id: number, value: unknown): void {
    if (id === UNANSWERED) return;
    this.outbox.push(kind, id, 1, value);
    this.posted();
  }
}
