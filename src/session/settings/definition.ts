// What is known of one setting.

import { only, type ValueReader } from './values.ts';

export interface Definition {
  /** As SHOW and ParameterStatus spell it. */
  readonly name: string;
  readonly initial: string;
  readonly read: ValueReader;
  /** Who may change it, in PostgreSQL's words: anyone, an administrator, or nobody. */
  readonly context: 'user' | 'superuser' | 'internal' | 'postmaster';
  readonly description: string;
}

export function setting(name: string, initial: string, read: ValueReader, description: string): Definition {
  return { name, initial, read, context: 'user', description };
}

/** `read` only tells pg_settings what kind of value it is. */
export function fact(name: string, initial: string, read: ValueReader, description: string): Definition {
  return { name, initial, read, context: 'internal', description };
}

/** PostgreSQL lets it change, but Stint has only the behaviour of this one value. */
export function pinned(name: string, initial: string, read: ValueReader, description: string): Definition {
  return setting(name, initial, only(read, initial), description);
}
