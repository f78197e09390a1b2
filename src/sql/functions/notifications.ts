// The functions that go with LISTEN and NOTIFY.

import { Types } from '../types/registry/builtin.ts';
import type { Row } from '../types/type.ts';
import { type CallFrame, type Library, scalar, setOf } from './routine.ts';

const { float8, text } = Types;

export interface ChannelAccess {
  readonly listening: ReadonlySet<string>;
  /** From 0 to 1. */
  readonly queueUsage: number;
  notify(channel: string, payload: string): void;
}

function notify(context: CallFrame, channel: string | null, payload: string | null): string {
  context.inSession().channels.notify(channel ?? '', payload ?? '');
  return '';
}

function* listeningChannels(context: CallFrame): Generator<Row, void, undefined> {
  for (const channel of context.inSession().channels.listening) yield [channel];
}

export const notificationFunctions: Library = {
  functions: [
    scalar('pg_notify', [text, text], Types.void, notify, { volatility: 'volatile', acceptsNull: true }),
    setOf('pg_listening_channels', [], text, listeningChannels),
    scalar('pg_notification_queue_usage', [], float8, (context) => context.inSession().channels.queueUsage, {
      volatility: 'volatile',
    }),
  ],
};
