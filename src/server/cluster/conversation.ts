// Follows the messages of a relayed wire connection by their types and lengths, without reading their bodies.
import { Reply } from '../wire/writer.ts';

const HEADER_BYTES = 5;
/** Query, Sync and FunctionCall, each of which the server answers with one ReadyForQuery. */
const AWAITS_READY = new Set([0x51, 0x53, 0x46]);
const EXECUTE = 0x45;
const TERMINATE = 0x58;
/** The last byte of a ReadyForQuery outside a transaction. */
const NO_TRANSACTION = 0x49;

class Messages {
  lastType = 0;
  private readonly header = Buffer.alloc(HEADER_BYTES);
  private headerBytes = 0;
  private bodyBytesLeft = 0;

  constructor(private readonly onMessage: (type: number) => void) {}

  get isBetween(): boolean {
    return this.headerBytes === 0 && this.bodyBytesLeft === 0;
  }

  pass(bytes: Buffer): void {
    for (let at = 0; at < bytes.length; ) {
      const skipped = Math.min(this.bodyBytesLeft, bytes.length - at);
      this.bodyBytesLeft -= skipped;
      at += skipped;
      while (at < bytes.length && this.headerBytes < HEADER_BYTES) this.header[this.headerBytes++] = bytes[at++];
      if (this.headerBytes < HEADER_BYTES) return;
      this.headerBytes = 0;
      this.bodyBytesLeft = Math.max(0, this.header.readUInt32BE(1) - 4);
      this.lastType = this.header[0];
      this.onMessage(this.lastType);
    }
  }
}

export class Conversation {
  /** ReadyForQuery messages that are due. The first ends the login. */
  private due = 1;
  /** An Execute may commit, and need not have been followed by a Sync yet. */
  private isUnsynced = false;
  private lastServerByte: number | undefined;
  private readonly client = new Messages((type) => {
    if (AWAITS_READY.has(type)) this.due++;
    this.isUnsynced = type === EXECUTE || (this.isUnsynced && !AWAITS_READY.has(type));
  });
  private readonly server = new Messages((type) => {
    if (type === Reply.ready) this.due--;
  });

  clientSent(bytes: Buffer): void {
    this.client.pass(bytes);
  }

  serverSent(bytes: Buffer): void {
    this.server.pass(bytes);
    this.lastServerByte = bytes.at(-1);
  }

  get isBetweenTransactions(): boolean {
    return this.ending === 'idle' && this.server.lastType === Reply.ready && this.lastServerByte === NO_TRANSACTION;
  }

  /** What the client must be told if the server goes now. In doubt it is `busy`. */
  get ending(): 'nothing to add' | 'idle' | 'busy' {
    const { client, server } = this;
    if (!server.isBetween || server.lastType === Reply.error || client.lastType === TERMINATE) return 'nothing to add';
    return client.lastType !== 0 && (this.due > 0 || this.isUnsynced) ? 'busy' : 'idle';
  }
}
