// How a command reaches a running node: by a URL, or as admin of the node that `stint serve` runs with the same flags.
import { readFile } from 'node:fs/promises';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import { type Command, InvalidArgumentError } from 'commander';
import type { Client } from 'pg';
import { flag, integerBetween, nonEmpty } from '../flags/values.ts';

const ADMIN = 'admin';
const CONNECT_TIMEOUT_MS = 15_000;
const LOOPBACK = new Set(['127.0.0.1', 'localhost', '[::1]']);
const SSL_MODES = ['disable', 'require', 'verify-ca', 'verify-full'];

export interface ConnectionFlags {
  readonly url?: string;
  readonly host: string;
  readonly pgPort: number;
  readonly dataDir: string;
}

function wireUrl(text: string): string {
  if (!/^postgres(ql)?:\/\//.test(text) || !URL.canParse(text)) {
    throw new InvalidArgumentError('Write postgres://user:password@host:port/database, with / ? # and % escaped.');
  }
  if (SSL_MODES.includes(new URL(text).searchParams.get('sslmode') ?? 'disable')) return text;
  throw new InvalidArgumentError(`Its sslmode must be one of ${SSL_MODES.join(', ')}.`);
}

export function addConnectionFlags(command: Command): Command {
  const url = flag('--url <url>', 'postgres://user:password@host:port/database; add ?sslmode=verify-full for TLS');
  const port = flag('--pg-port <port>', "the node's PostgreSQL protocol port").argParser(integerBetween(1, 65_535));
  const dataDir = flag('--data-dir <path>', "where admin's password is, unless STINT_ADMIN_PASSWORD is set");
  return command
    .addOption(url.argParser(wireUrl))
    .addOption(flag('--host <address>', "the node's address").argParser(nonEmpty).default('127.0.0.1'))
    .addOption(port.default(7432))
    .addOption(dataDir.argParser(nonEmpty).default('./stint-data'));
}

/** The data folder's password is the local node's, so it is never offered to another host that a URL names. */
async function passwordFor(url: URL, flags: ConnectionFlags): Promise<string> {
  const { PGPASSWORD, STINT_ADMIN_PASSWORD } = process.env;
  const isAdmin = url.username === ADMIN;
  const given = (isAdmin && STINT_ADMIN_PASSWORD) || PGPASSWORD;
  if (given) return given;
  // A URL may name a PostgreSQL server that asks for no password, so having none is no error yet.
  if (flags.url && !(isAdmin && LOOPBACK.has(url.hostname))) return '';
  const file = join(flags.dataDir, 'admin-password');
  const text = await readFile(file, 'utf8').catch(({ code }: NodeJS.ErrnoException) => {
    throw new Error(`no password: ${file} cannot be read (${code}). Give --data-dir, STINT_ADMIN_PASSWORD or --url.`);
  });
  return text.trim();
}

/** With every part filled in. `database` wins over the URL's, and `system` is the default. */
export async function targetUrl(flags: ConnectionFlags, database?: string): Promise<URL> {
  const url = new URL(flags.url ?? `postgres://${isIPv6(flags.host) ? `[${flags.host}]` : flags.host}`);
  url.username ||= ADMIN;
  url.port ||= String(flags.pgPort);
  url.password ||= encodeURIComponent(await passwordFor(url, flags));
  if (database !== undefined || url.pathname.length <= 1) url.pathname = encodeURIComponent(database ?? 'system');
  return url;
}

function explain({ code, message }: NodeJS.ErrnoException): string {
  if (code === 'ECONNREFUSED') return 'nothing is listening there. Start `stint serve`, or give --pg-port or --url.';
  if (message.includes('password must be')) return 'it wants a password. Put one in the URL, or set PGPASSWORD.';
  if (/SELF_SIGNED|UNABLE_TO_/.test(code ?? '')) return `${message}. Add sslrootcert=<file> to the URL.`;
  return message;
}

/** `application` is what `sys.sessions` shows, such as "stint dump". The caller ends the client. */
export async function connect(flags: ConnectionFlags, application: string, database?: string): Promise<Client> {
  const url = await targetUrl(flags, database);
  // Loaded here, so that `stint serve` does not pay for it.
  const { default: pg } = await import('pg');
  const { parse, toClientConfig } = await import('pg-connection-string');
  try {
    const client = new pg.Client({
      application_name: application,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      ...toClientConfig(parse(url.href, { useLibpqCompat: true })),
      // The parser leaves brackets on an IPv6 address, and some escapes in a name.
      host: url.hostname.replace(/^\[|\]$/g, ''),
      database: decodeURIComponent(url.pathname.slice(1)),
    });
    // A lost connection also fails the query in flight, or the next one, which is where it is reported.
    client.on('error', () => {});
    return await client.connect();
  } catch (error) {
    throw new Error(`cannot connect to ${url.host}: ${explain(error as NodeJS.ErrnoException)}`, { cause: error });
  }
}
