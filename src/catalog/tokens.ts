// Tokens: logins to one database, with one user's rights in it and none outside it.
// 1. Only a token's digest and its SCRAM keys are stored. Its text is shown once, to whoever made it.
// 2. No two databases have the same token, so a token names its database.

import { hash, randomBytes } from 'node:crypto';
import { SqlError, SqlState } from '../base/errors.ts';
import { LIMITS, overLimit } from '../base/limits.ts';
import type { CatalogEdit, UserRecord } from './contract.ts';
import type { DatabaseRecord } from './databases.ts';

const PREFIX = 'stint_';
const RANDOM_BYTES = 24;
const TOKEN = new RegExp(`^${PREFIX}[0-9a-f]{${2 * RANDOM_BYTES}}$`);

export interface TokenRecord {
  /** Unique in its database. */
  readonly name: string;
  readonly userId: string;
  readonly digest: string;
  /** With its user's salt, because on the wire the salt is offered before the client says which password it has. */
  readonly verifier: string;
  readonly isReadOnly: boolean;
  readonly createdAtUnixMs: number;
  readonly expiresAtUnixMs?: number;
}

/** As `sys.tokens` shows it. */
export type TokenSummary = Omit<TokenRecord, 'userId' | 'digest' | 'verifier'> & {
  readonly database: string;
  readonly userName: string;
};

export type TokenChange = { readonly name: string; readonly database: string } & (
  | { readonly kind: 'drop token'; readonly missingOk: boolean }
  | {
      readonly kind: 'create token';
      readonly user: string;
      readonly token: Omit<TokenRecord, 'name' | 'userId'>;
      /** From which the main thread derives the verifier. Absent for a token from a backup. */
      readonly text?: string;
    }
);

export function newToken(): string {
  return PREFIX + randomBytes(RANDOM_BYTES).toString('hex');
}

export function looksLikeToken(text: string): boolean {
  return TOKEN.test(text);
}

/** A token is random and long, so a quick hash is as good as a slow one. */
export function digestOfToken(text: string): string {
  return hash('sha256', text);
}

export function hasExpired({
  expiresAtUnixMs = Number.POSITIVE_INFINITY,
}: Pick<TokenRecord, 'expiresAtUnixMs'>): boolean {
  return Date.now() >= expiresAtUnixMs;
}

/** Expired tokens make room for it, and give up their names. */
export function addToken(database: DatabaseRecord, token: TokenRecord): CatalogEdit {
  const live = database.tokens?.filter((other) => !hasExpired(other)) ?? [];
  if (live.some(({ name }) => name === token.name)) {
    throw new SqlError(SqlState.duplicateObject, `token "${token.name}" already exists on database "${database.name}"`);
  }
  if (live.length >= LIMITS.databaseTokens) {
    throw overLimit('the number of tokens of a database', live.length + 1, LIMITS.databaseTokens, 'Drop one.');
  }
  return { databases: [{ ...database, tokens: [...live, token] }] };
}

/** With `holder`, only a token of theirs is found. */
export function dropToken(
  database: DatabaseRecord,
  { name, missingOk }: TokenChange & { kind: 'drop token' },
  holder: UserRecord | undefined,
): CatalogEdit {
  const token = database.tokens?.find((each) => each.name === name && (!holder || each.userId === holder.id));
  if (token) return { databases: [{ ...database, tokens: database.tokens?.filter((each) => each !== token) }] };
  if (missingOk) return {};
  throw new SqlError(SqlState.undefinedObject, `token "${name}" does not exist on database "${database.name}"`);
}
