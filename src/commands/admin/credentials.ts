// The statements about tokens, and about the two passwords of a rotation.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { digestOfToken, newToken, type TokenRecord } from '../../catalog/tokens.ts';
import type { AccessChange } from '../../catalog/users.ts';
import { isVerifier } from '../../catalog/verifier.ts';
import { parseQuantity } from '../../governor/quantity.ts';
import type { CredentialStatement } from '../../sql/parse/credentials.ts';
import { type AdminContext, changeAccess } from './command.ts';
import { checkedPassword } from './users.ts';

type Creation = CredentialStatement & { kind: 'create token' };

/** Later than this, a time cannot be shown. */
const LATEST_UNIX_MS = 8e15;

export function tagOfCredentials({ kind }: CredentialStatement): string {
  return kind.endsWith('token') ? kind.toUpperCase() : 'ALTER ROLE';
}

export function makesToken(statement: CredentialStatement): boolean {
  return statement.kind === 'create token' && statement.saved === undefined;
}

/** Gives the text of the token that it made, if any. */
export function* changeCredentials(statement: CredentialStatement, context: AdminContext): Task<string | undefined> {
  if (context.inTransactionBlock) {
    throw new SqlError(
      SqlState.activeSqlTransaction,
      `${tagOfCredentials(statement)} cannot run inside a transaction block`,
    );
  }
  const change = changeOf(statement, context.backend.login.userName);
  yield* changeAccess(change, context);
  return change.kind === 'create token' ? change.text : undefined;
}

function changeOf(statement: CredentialStatement, self: string): AccessChange {
  if (statement.kind === 'drop token') return statement;
  const user = statement.user === 'current_user' ? self : statement.user;
  if (statement.kind === 'discard password')
    return { kind: 'alter user', name: user, attributes: {}, oldPassword: 'discard' };
  if (statement.kind === 'rotate password') {
    return {
      kind: 'alter user',
      name: user,
      attributes: { password: checkedPassword(statement.password) },
      oldPassword: 'retain',
    };
  }
  const { kind, name, database, saved, isReadOnly } = statement;
  if (saved !== undefined) return { kind, name, database, user, token: savedToken(saved) };
  const [text, createdAtUnixMs] = [newToken(), Date.now()];
  const expiresAtUnixMs = expiryOf(statement, createdAtUnixMs);
  return {
    kind,
    name,
    database,
    user,
    text,
    token: { digest: digestOfToken(text), verifier: '', isReadOnly, createdAtUnixMs, expiresAtUnixMs },
  };
}

function expiryOf({ lifetime }: Creation, nowUnixMs: number): number | undefined {
  const lifetimeMs = lifetime === undefined ? 0 : parseQuantity('EXPIRES', lifetime, 'ms');
  if (lifetimeMs >= 0 && nowUnixMs + lifetimeMs < LATEST_UNIX_MS)
    return lifetimeMs === 0 ? undefined : nowUnixMs + lifetimeMs;
  throw new SqlError(SqlState.invalidParameterValue, `EXPIRES "${lifetime}" is out of range`);
}

function savedToken(text: string): Omit<TokenRecord, 'name' | 'userId'> {
  const [digest, verifier = '', mode, ...times] = text.split(' ');
  const [createdAtUnixMs, expiresAtUnixMs] = times.map(Number);
  const hasTimes = times.length > 0 && times.every((time) => Number(time) < LATEST_UNIX_MS);
  if (/^[0-9a-f]{64}$/.test(digest) && isVerifier(verifier) && hasTimes) {
    return { digest, verifier, isReadOnly: mode !== 'read_write', createdAtUnixMs, expiresAtUnixMs };
  }
  throw new SqlError(SqlState.invalidParameterValue, 'this is no token from a backup', {
    hint: 'Use the command `stint restore`.',
  });
}
