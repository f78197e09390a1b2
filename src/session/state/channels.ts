// LISTEN and NOTIFY for one session: its channels, and what its transaction will do when it commits.

import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { type Pause, sliceOver, spend } from '../../base/task.ts';
import type { WorkBudget } from '../../governor/memory.ts';
import type { ChannelAccess } from '../../sql/functions/notifications.ts';
import type { Database } from '../../tenant/database.ts';
import type { Commit, Listener, Notification, Notifications } from '../../tenant/notifications.ts';
import type { Client } from '../protocol/contract.ts';
import { detach } from '../statements/plan-cache.ts';

const CHANNEL_BYTES = 63;
const PAYLOAD_BYTES = 7999;
/** Beyond its text. It also covers a commit's own place in the list, when the commit has only one. */
const NOTIFICATION_BYTES = 400;

export interface ChannelsMark {
  readonly sent: number;
  readonly changes: number;
}

/** A channel of undefined is all of them. */
type Change =
  { readonly listens: true; readonly channel: string } | { readonly listens: false; readonly channel?: string };

export class Channels implements Listener, ChannelAccess {
  place: Commit | undefined = undefined;
  readonly listening = new Set<string>();
  private readonly hub: Notifications;
  private changes: Change[] = [];
  private sent: Notification[] = [];
  /** The payloads of `sent`, by channel. */
  private readonly payloads = new Map<string, Set<string>>();
  private sentBytes = 0;
  private memory: WorkBudget | undefined = undefined;

  constructor(
    private readonly database: Database,
    private readonly sessionId: number,
    private readonly client: Client,
    readonly terminate: (error: SqlError) => void,
  ) {
    this.hub = database.notifications;
  }

  get queueUsage(): number {
    return this.hub.usage;
  }

  wake(): void {
    this.client.notified?.();
  }

  listen(channel: string): void {
    if (!this.client.notified) throw unsupported('LISTEN over HTTP');
    this.checkRoomForChange();
    this.hub.countSubscriptions(1);
    this.changes.push({ listens: true, channel });
  }

  unlisten(channel: string | undefined): void {
    if (this.listening.size + this.changes.length === 0) return;
    this.checkRoomForChange();
    this.changes.push({ listens: false, channel });
  }

  notify(channel: string, payload: string): void {
    const invalid = (message: string): SqlError => new SqlError(SqlState.invalidParameterValue, message);
    if (channel === '') throw invalid('channel name cannot be empty');
    if (channel.length > CHANNEL_BYTES || Buffer.byteLength(channel) > CHANNEL_BYTES)
      throw invalid('channel name too long');
    if (payload.length > PAYLOAD_BYTES || Buffer.byteLength(payload) > PAYLOAD_BYTES)
      throw invalid('payload string too long');
    spend(4 + (payload.length >> 6));
    if (this.payloads.get(channel)?.has(payload)) return;
    const notification = { channel: detach(channel), payload: detach(payload), senderId: this.sessionId };
    const bytes = bytesOf(notification);
    if (this.sentBytes + bytes > this.hub.capacityBytes)
      throw overLimit(
        "the size in bytes of a transaction's notifications",
        this.sentBytes + bytes,
        this.hub.capacityBytes,
      );
    if (this.payloads.size >= LIMITS.subscriptions && !this.payloads.has(channel))
      throw overLimit(
        'the number of channels that a transaction notifies',
        this.payloads.size + 1,
        LIMITS.subscriptions,
      );
    this.memory ??= this.database.memory.budget();
    this.memory.reserve(bytes);
    this.sentBytes += bytes;
    this.sent.push(notification);
    this.payloads.set(notification.channel, (this.payloads.get(channel) ?? new Set()).add(notification.payload));
  }

  mark(): ChannelsMark {
    return { sent: this.sent.length, changes: this.changes.length };
  }

  rollbackTo(mark: ChannelsMark): void {
    this.hub.countSubscriptions(-this.changes.splice(mark.changes).filter(({ listens }) => listens).length);
    for (const notification of this.sent.splice(mark.sent)) {
      const payloads = this.payloads.get(notification.channel) as Set<string>;
      if (payloads.delete(notification.payload) && payloads.size === 0) this.payloads.delete(notification.channel);
      this.sentBytes -= bytesOf(notification);
      this.memory?.release(bytesOf(notification));
      spend(1);
    }
  }

  rollback(): void {
    if (this.changes.length > 0) this.rollbackTo({ sent: this.sent.length, changes: 0 });
    this.memory?.releaseAll();
    if (this.memory) this.forgetSent();
  }

  /** Its own LISTEN comes first, so a transaction hears what it sends. */
  commit(): void {
    if (this.changes.length > 0) for (const change of this.changes.splice(0)) this.apply(change);
    const { memory, sent, sentBytes } = this;
    if (!memory) return;
    const channels = [...this.payloads.keys()];
    this.forgetSent();
    this.hub.publish(sent, channels, sentBytes, memory);
  }

  /** What had been committed when it was called. The caller reads it to the end, or ends the session. */
  *receive(): Generator<Notification | Pause, void, undefined> {
    const last = this.hub.newest;
    for (let commit = this.place; commit; commit = commit === last ? undefined : this.place) {
      for (const notification of commit.notifications) {
        if (this.listening.has(notification.channel)) yield notification;
        if (sliceOver()) yield;
      }
      if (this.place === commit) this.hub.moveOn(this, commit.next);
    }
  }

  /** For a session that comes from another executor. */
  adopt(channels: readonly string[]): void {
    this.hub.countSubscriptions(channels.length);
    for (const channel of channels) this.apply({ listens: true, channel });
    if (channels.length > 0) this.hub.catchUp(this);
  }

  close(): void {
    if (this.listening.size > 0) this.apply({ listens: false });
  }

  private apply({ listens, channel }: Change): void {
    const { hub, listening } = this;
    if (listens) {
      if (listening.has(channel)) hub.countSubscriptions(-1);
      const own = detach(channel);
      listening.add(own);
      hub.subscribe(this, own);
      return;
    }
    for (const each of channel === undefined ? listening : [channel]) {
      if (listening.delete(each)) hub.countSubscriptions(-1);
      hub.unsubscribe(this, each);
    }
    if (listening.size === 0) hub.moveOn(this, undefined);
  }

  private checkRoomForChange(): void {
    const count = this.changes.length + 1;
    if (count > LIMITS.subscriptions)
      throw overLimit('the number of LISTEN and UNLISTEN statements in a transaction', count, LIMITS.subscriptions);
  }

  private forgetSent(): void {
    this.sent = [];
    this.payloads.clear();
    this.sentBytes = 0;
    this.memory = undefined;
  }
}

function bytesOf({ channel, payload }: Notification): number {
  return NOTIFICATION_BYTES + 2 * (channel.length + payload.length);
}
