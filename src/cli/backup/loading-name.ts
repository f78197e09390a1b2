// The name that a database has while a restore loads it. Such a database is incomplete, and would fail its check.
import { randomBytes } from 'node:crypto';

export function newLoadingName(): string {
  return `restoring_${randomBytes(8).toString('hex')}`;
}

export function isLoadingName(name: string): boolean {
  return /^restoring_[0-9a-f]{16}$/.test(name);
}

export function describeUnfinished(name: string): string {
  return `${name}: left out, since it belongs to a restore that had not finished`;
}
