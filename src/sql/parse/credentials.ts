// CREATE TOKEN and DROP TOKEN; RESTORE TOKEN, which `stint restore` sends; and the clauses that rotate a password.

import { SqlError, SqlState } from '../../base/errors.ts';

export type CredentialStatement =
  | { readonly kind: 'drop token'; readonly name: string; readonly database: string; readonly missingOk: boolean }
  | {
      readonly kind: 'create token';
      readonly name: string;
      readonly user: string;
      readonly database: string;
      readonly isReadOnly: boolean;
      readonly lifetime?: string;
      /** What a backup holds of the token: its digest, verifier, mode and times, with spaces between. */
      readonly saved?: string;
    }
  | { readonly kind: 'rotate password'; readonly user: string; readonly password: string }
  | { readonly kind: 'discard password'; readonly user: string };

const NAME_BYTES = 63;
const NAME = String.raw` ?("(?:[^"]|"")+"|(?<= )[\p{L}_][\p{L}\d_$]*(?= |$)) ?`;
const TEXT = " ?'((?:[^']|'')*)' ?";
const pattern = (source: string): RegExp => new RegExp(`^${source}$`, 'iu');

const CREATE = pattern(`create token${NAME}for${NAME}on database${NAME}(read only ?)?(?:expires${TEXT})?`);
const RESTORE = pattern(`restore token${NAME}for${NAME}on database${NAME}as${TEXT}`);
const DROP = pattern(`drop token( if exists)?${NAME}on database${NAME}`);
const RETAIN = pattern(`alter (?:user|role)${NAME}(?:with )?password${TEXT}retain current password`);
const DISCARD = pattern(`alter (?:user|role)${NAME}discard old password`);

function nameOf(written: string): string {
  const isQuoted = written.startsWith('"');
  const name = isQuoted
    ? written.slice(1, -1).replaceAll('""', '"')
    : written.replace(/[A-Z]+/g, (word) => word.toLowerCase());
  if (Buffer.byteLength(name) <= NAME_BYTES) return name;
  throw new SqlError(SqlState.nameTooLong, `a name can have at most ${NAME_BYTES} bytes`);
}

function parseToken(plain: string): CredentialStatement {
  const dropped = DROP.exec(plain);
  if (dropped)
    return { kind: 'drop token', name: nameOf(dropped[2]), database: nameOf(dropped[3]), missingOk: !!dropped[1] };
  const [created, restored] = [CREATE.exec(plain), RESTORE.exec(plain)];
  const [name, user, database] = (created ?? restored)?.slice(1, 4).map(nameOf) ?? [];
  const saved = restored?.[4].replaceAll("''", "'");
  if (name)
    return { kind: 'create token', name, user, database, isReadOnly: !!created?.[4], lifetime: created?.[5], saved };
  throw new SqlError(SqlState.syntaxError, 'a statement about a token needs its name and its database', {
    hint: "Write CREATE TOKEN <name> FOR <user> ON DATABASE <name> [READ ONLY] [EXPIRES '7d'], or DROP TOKEN <name> ON DATABASE <name>.",
  });
}

/** `plain` has one space wherever two tokens were apart. Undefined for any other statement. */
export function parseCredentials(plain: string): CredentialStatement | undefined {
  if (/^(create|drop|restore) token\b/i.test(plain)) return parseToken(plain);
  const [, user, password] = RETAIN.exec(plain) ?? DISCARD.exec(plain) ?? [];
  if (!user) return undefined;
  if (password === undefined) return { kind: 'discard password', user: nameOf(user) };
  return { kind: 'rotate password', user: nameOf(user), password: password.replaceAll("''", "'") };
}
