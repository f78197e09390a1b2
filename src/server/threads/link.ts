// Calls between two threads over a MessagePort.
// 1. Messages arrive in the order sent. Those of one turn of the event loop cross as one batch.
// 2. Errors cross as data, since a thrown one would lose its class.
// 3. Every call settles: with its answer, or with the error that the link was closed with.

import type { MessagePort } from 'node:worker_threads';
import { without } from '../../base/churn.ts';
import { type ErrorData, SqlError } from '../../base/errors.ts';

type Methods<Service> = { [Name in keyof Service]: (...args: never[]) => unknown };
type Handlers = Record<string, (...args: unknown[]) => unknown>;

/** Tuples, since the name of every field would be copied and looked up again. */
type Message =
  | [kind: 'call', id: number, method: string, ...args: unknown[]]
  | [kind: 'return', id: number, value: unknown]
  | [kind: 'throw', id: number, error: ErrorData];

/** The id of a call that wants no answer. */
const UNANSWERED = 0;

export class Link<Remote extends Methods<Remote>> {
  private outbox: Message[] = [];
  private calls = new Map<number, { resolve(value: unknown): void; reject(error: SqlError): void }>();
  private lastId = UNANSWERED;
  private closedWith: SqlError | undefined;

  constructor(
    private readonly port: MessagePort,
    private readonly local: object,
    private readonly onBug: (error: unknown) => void,
  ) {
    port.on('message', (batch: Message[]) => {
      for (const message of batch) this.receive(message);
    });
  }

  call<Name extends keyof Remote & string>(
    method: Name,
    ...args: Parameters<Remote[Name]>
  ): Promise<Awaited<ReturnType<Remote[Name]>>> {
    if (this.closedWith) return Promise.reject(this.closedWith);
    const id = ++this.lastId;
    this.post(['call', id, method, ...args]);
    return new Promise((resolve, reject) => this.calls.set(id, { resolve, reject }));
  }

  tell<Name extends keyof Remote & string>(method: Name, ...args: Parameters<Remote[Name]>): void {
    this.post(['call', UNANSWERED, method, ...args]);
  }

  close(reason: SqlError): void {
    this.closedWith = reason;
    this.port.close();
    for (const call of this.calls.values()) call.reject(reason);
    this.calls.clear();
  }

  private post(message: Message): void {
    if (this.outbox.push(message) > 1) return;
    setImmediate(() => {
      const batch = this.outbox;
      this.outbox = [];
      this.port.postMessage(batch);
    });
  }

  private receive(message: Message): void {
    const id = message[1];
    if (message[0] === 'call') {
      void this.answer(id, message[2], message.slice(3));
      return;
    }
    const call = this.calls.get(id);
    this.calls = without(this.calls, id);
    if (message[0] === 'return') call?.resolve(message[2]);
    else call?.reject(SqlError.fromData(message[2]));
  }

  private async answer(id: number, method: string, args: unknown[]): Promise<void> {
    try {
      const value = await (this.local as Handlers)[method](...args);
      if (id !== UNANSWERED) this.post(['return', id, value]);
    } catch (error) {
      if (!(error instanceof SqlError)) this.onBug(error);
      if (id !== UNANSWERED) this.post(['throw', id, SqlError.from(error).toData()]);
    }
  }
}
