// The errors for a store whose files are damaged, or whose disk fails.

import { SqlError, SqlState } from '../../base/errors.ts';

/** A fault of a store's own files or disk, which another copy of the database may be free of. */
export class StoreFault extends SqlError {}

export function corrupted(what: string): SqlError {
  return new StoreFault(SqlState.dataCorrupted, `the database's stored data is damaged: ${what}`, {
    hint: 'Restore the database from a backup.',
  });
}

export function diskError(action: string, error: unknown): SqlError {
  if (error instanceof SqlError) return error;
  const { message, code } = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
  if (code === 'LEVEL_CORRUPTION') return corrupted(message);
  const state = /No space left|quota exceeded/i.test(message) ? SqlState.diskFull : SqlState.ioError;
  return new StoreFault(state, `could not ${action} the database's files: ${message}`);
}
