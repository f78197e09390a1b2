// The body of a transaction, within what etcd takes at its default settings.
import { randomUUID } from 'node:crypto';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { encode } from './client.ts';
import { keyNamed } from './image.ts';

/**
 * Every transaction writes this key, whether or not its conditions hold, so that its revision comes down the watch.
 * The value is never the same twice, and so tells this history from another that has reached the same revision.
 */
export const TICK = 'tick';
/** etcd allows 128 operations along any path through nested transactions, which is three levels of this many. */
const OPERATIONS_PER_LEVEL = 40;
/** What etcd's encoding adds to an operation's key and value, at most. */
const OPERATION_BYTES = 24;

export type Comparison = { readonly key: string } & Record<string, string | number>;
export type Operation =
  | { readonly request_put: { readonly key: string; readonly value: string; readonly lease?: string } }
  | { readonly request_delete_range: { readonly key: string } };

export function put(name: string, text: string, lease?: string): Operation {
  return { request_put: { key: keyNamed(name), value: encode(text), lease } };
}

export function remove(name: string): Operation {
  return { request_delete_range: { key: keyNamed(name) } };
}

/** 0 for a key that does not exist. */
export function hasVersion(name: string, version: number): Comparison {
  return { key: keyNamed(name), target: 'MOD', result: 'EQUAL', mod_revision: version };
}

function requestOf(operation: Operation): { key: string; value?: string } {
  return 'request_put' in operation ? operation.request_put : operation.request_delete_range;
}

export function bytesOf(operation: Operation): number {
  const { key, value = '' } = requestOf(operation);
  return Buffer.byteLength(key, 'base64') + Buffer.byteLength(value, 'base64') + OPERATION_BYTES;
}

function nested(operations: readonly object[]): readonly object[] {
  if (operations.length <= OPERATIONS_PER_LEVEL) return operations;
  const groups = [];
  for (let at = 0; at < operations.length; at += OPERATIONS_PER_LEVEL) {
    groups.push({ request_txn: { success: operations.slice(at, at + OPERATIONS_PER_LEVEL) } });
  }
  return nested(groups);
}

/** etcd refuses to write a key twice, so of several operations on one key only the last is kept. */
export function transaction(compare: readonly Comparison[], operations: readonly Operation[]): object {
  const distinct = [...new Map(operations.map((operation) => [requestOf(operation).key, operation])).values()];
  const bytes = distinct.reduce((sum, operation) => sum + bytesOf(operation), 0);
  if (bytes > LIMITS.catalogChangeBytes) {
    const message = `the change would write ${bytes} bytes to etcd, and the limit is ${LIMITS.catalogChangeBytes}`;
    const hint = 'Nothing was done. Change fewer databases or users in one statement.';
    throw new SqlError(SqlState.programLimitExceeded, message, { hint });
  }
  const tick = put(TICK, randomUUID());
  return { compare, success: nested([...distinct, tick]), failure: [tick] };
}

/** Cuts work that need not be done at once into runs that each fit a transaction. */
export function inRuns<Part>(parts: readonly Part[], sizeOf: (part: Part) => number): Part[][] {
  const runs: Part[][] = [];
  let room = 0;
  for (const part of parts) {
    const bytes = sizeOf(part);
    if (bytes > room) {
      runs.push([]);
      room = LIMITS.catalogChangeBytes;
    }
    runs[runs.length - 1].push(part);
    room -= bytes;
  }
  return runs;
}
