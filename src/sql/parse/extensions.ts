// The statements that Stint adds to PostgreSQL's grammar.

import type { Node } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { type CredentialStatement, parseCredentials } from './credentials.ts';
import type { Source } from './lexer.ts';
import { parseRecovery, type RecoveryStatement } from './recovery.ts';
import { parseRestoreUser } from './restore-user.ts';
import { Scanner, Token } from './scanner.ts';
import { parseTier, type TierStatement } from './tiers.ts';

export interface KillQuery {
  readonly nodeId: string;
  readonly queryNumber: number;
}

export interface PromoteNode {
  readonly nodeId: string;
  readonly database: string;
}

export type Maintenance = 'CHECK' | 'BACKUP' | 'RESTORE';

export type Tree =
  | Node
  | { readonly KillQuery: KillQuery }
  | { readonly Credentials: CredentialStatement }
  | { readonly DropNode: string }
  | { readonly PromoteNode: PromoteNode }
  | { readonly Recovery: RecoveryStatement }
  | { readonly Tier: TierStatement }
  | { readonly Maintenance: Maintenance };

/** None of them comes near this, so longer ones need no second look. */
const LONGEST_CHARACTERS = 4096;

const KILL_QUERY = /^kill query ?('?)([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?:\1 ?(\d{1,15})|_(\d{1,15})\1)$/i;
const DROP_NODE = /^drop node ?('?)([0-9a-f-]{36})\1$/i;
const PROMOTE_NODE =
  /^promote node ?('?)([0-9a-f-]{36})\1 ?for database(?: ?"((?:[^"]|"")+)" ?| ([^ "']+) )allow data loss$/i;
const MAINTENANCE = /^(check|backup|restore) database$/i;
const SET_STATISTICS = /^set statistics (on|off)$/i;

/** Undefined for anything that is PostgreSQL's to parse. */
export function parseExtension({ text }: Source): Tree | undefined {
  if (
    text.length > LONGEST_CHARACTERS ||
    !/^(kill|alter|create|drop|promote|set|check|backup|restore|rewind|undrop|purge)\b/i.test(text)
  )
    return undefined;
  const plain = withoutComments(text);
  const credentials = parseCredentials(plain);
  if (credentials) return { Credentials: credentials };
  if (/^kill\b/i.test(plain)) return { KillQuery: parseKill(plain) };
  if (/^drop node\b/i.test(plain)) return { DropNode: parseDropNode(plain) };
  if (/^restore user\b/i.test(plain)) return parseRestoreUser(plain);
  if (/^promote\b/i.test(plain)) return { PromoteNode: parsePromoteNode(plain) };
  const recovery = parseRecovery(plain);
  if (recovery) return { Recovery: recovery };
  const tier = parseTier(plain);
  if (tier) return { Tier: tier };
  const action = MAINTENANCE.exec(plain)?.[1];
  if (action) return { Maintenance: action.toUpperCase() as Maintenance };
  const sval = SET_STATISTICS.exec(plain)?.[1];
  if (sval === undefined) return undefined;
  return { VariableSetStmt: { kind: 'VAR_SET_VALUE', name: 'statistics', args: [{ A_Const: { sval: { sval } } }] } };
}

function parseKill(plain: string): KillQuery {
  const match = KILL_QUERY.exec(plain);
  if (match) return { nodeId: match[2].toLowerCase(), queryNumber: Number(match[3] ?? match[4]) };
  throw new SqlError(SqlState.syntaxError, 'KILL QUERY needs the id of a query', {
    hint: "Write KILL QUERY '<query_id>' or KILL QUERY '<node id>' <number>, with the values from sys.queries.",
  });
}

function parseDropNode(plain: string): string {
  const match = DROP_NODE.exec(plain);
  if (match) return match[2].toLowerCase();
  throw new SqlError(SqlState.syntaxError, 'DROP NODE needs the id of a node', {
    hint: "Write DROP NODE '<node_id>', with the value from sys.nodes.",
  });
}

function parsePromoteNode(plain: string): PromoteNode {
  const [, , nodeId, quoted, bare] = PROMOTE_NODE.exec(plain) ?? [];
  if (nodeId) {
    const database = quoted?.replaceAll('""', '"') ?? bare.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
    return { nodeId: nodeId.toLowerCase(), database };
  }
  throw new SqlError(SqlState.syntaxError, 'PROMOTE NODE needs a node, a database and the words ALLOW DATA LOSS', {
    hint: "Write PROMOTE NODE '<node_id>' FOR DATABASE <name> ALLOW DATA LOSS. To move a primary that serves, set primary_node.",
  });
}

/** The tokens, with one space wherever any two were apart. */
function withoutComments(text: string): string {
  const scanner = new Scanner(text);
  let plain = '';
  let previousEnd = 0;
  for (let token = scanner.next(); token !== Token.End; token = scanner.next()) {
    const word = text.slice(scanner.start, scanner.end);
    if (token === Token.Again || token === Token.Comment || word === ';') continue;
    plain += scanner.start > previousEnd ? ` ${word}` : word;
    previousEnd = scanner.end;
  }
  return plain;
}
