// Who a session is, and what its client asked for when it logged in.

import { SqlError, SqlState } from '../base/errors.ts';
import { RESERVED_CONNECTION } from '../catalog/databases.ts';
import type { SessionDefault } from '../catalog/defaults.ts';
import type { ClientConnection } from '../sql/functions/routine.ts';

export interface Login {
  /** Unique on the node: what `pg_backend_pid()` gives and a CancelRequest names. */
  readonly sessionId: number;
  readonly userId: string;
  readonly userName: string;
  readonly isAdministrator: boolean;
  /** Present if it logged in with a token. */
  readonly token?: { readonly digest: string; readonly isReadOnly: boolean };
  readonly clientAddress: string;
  /** Absent over HTTP, where a session has no one connection. */
  readonly connection?: ClientConnection;
  /** Startup parameters other than `user` and `database`, in any letter case; `options` is taken apart. */
  readonly parameters: Readonly<Record<string, string>>;
  /** What ALTER DATABASE and ALTER USER had set. The parameters win over them. */
  readonly defaults?: readonly SessionDefault[];
}

/** The settings that a client asked for at login: those inside `options` first, so that the others win. */
export function startupSettings(parameters: Readonly<Record<string, string>>): [name: string, value: string][] {
  if (Object.keys(parameters).length === 0) return [];
  const { options = '', ...others } = parameters;
  return [...(options === '' ? [] : settingsIn(options)), ...Object.entries(others)];
}

/** `-c name=value`, `-cname=value` and `--name=value`, where a backslash protects the next character. */
function* settingsIn(options: string): Generator<[string, string]> {
  const words = (options.match(/(?:\\.|[^\s\\])+/gs) ?? []).map((word) => word.replace(/\\(.)/gs, '$1'));
  for (let at = 0; at < words.length; at++) {
    const argument = words[at] === '-c' ? `-c${words[++at] ?? ''}` : words[at];
    const match = /^-[c-]([^=]+)=(.*)$/s.exec(argument);
    if (!match) {
      throw new SqlError(SqlState.syntaxError, `invalid command-line argument for server process: ${argument}`, {
        hint: 'Write each of the options as -c name=value.',
      });
    }
    yield [match[1].replaceAll('-', '_'), match[2]];
  }
}

/** Whether it is let past `max_connections`. */
export function isReserved({ isAdministrator, parameters }: Pick<Login, 'isAdministrator' | 'parameters'>): boolean {
  return (
    isAdministrator && startupSettings(parameters).findLast(([name]) => name === RESERVED_CONNECTION)?.[1] === 'on'
  );
}
