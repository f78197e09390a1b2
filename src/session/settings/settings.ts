// The settings of one session.
// 1. A state is never changed, only replaced, so a transaction or savepoint goes back by keeping the old one.
// 2. `effective` always follows from the current state, so statements read fields rather than parse text.

import { isDeepStrictEqual } from 'node:util';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { spend } from '../../base/task.ts';
import type { DefaultsChange } from '../../catalog/defaults.ts';
import { type Converter, converterOf, type Encoding, findEncoding } from '../../sql/types/encodings.ts';
import type { Styles } from '../../sql/types/type.ts';
import { isReserved, type Login, startupSettings } from '../../tenant/login.ts';
import { DEFINITIONS, REPORTED, readerOf, shown } from './definitions.ts';
import { millisecondsOf, namesIn, stylesOf } from './values.ts';

/** By name in lower case. */
type Values = ReadonlyMap<string, string>;

const UNCHANGED: Values = new Map();

export interface TransactionModes {
  readonly transaction_isolation: string;
  readonly transaction_read_only: string;
  readonly transaction_deferrable: string;
}

export function isTransactionMode(key: string): key is keyof TransactionModes {
  return key === 'transaction_isolation' || key === 'transaction_read_only' || key === 'transaction_deferrable';
}

/** A user of the cluster, or else a role of the database. */
export interface Identity {
  readonly name: string;
  readonly userId?: string;
  readonly isAdministrator?: boolean;
  readonly oid?: number;
  /** For a role that a login or a routine's SET clause has named, which is judged when a statement first needs it. */
  readonly chosenBy?: Identity;
}

/** Who `session_authorization` and `role` named when they were set, as JSON. SET refuses names like these. */
export const SESSION_IDENTITY = 'session identity';
export const ROLE_IDENTITY = 'role identity';
const KEPT_BY_RESET = ['role', 'session_authorization', 'is_superuser', SESSION_IDENTITY, ROLE_IDENTITY];

interface Effective {
  readonly sessionUser: Identity;
  readonly currentUser: Identity;
  readonly rowSecurity: boolean;
  readonly timeZone: string;
  readonly extraFloatDigits: number;
  readonly styles: Styles;
  readonly converter: Converter | undefined;
  readonly searchPath: readonly string[];
  /** Equal just when `searchPath` is. */
  readonly searchPathKey: string;
  readonly applicationName: string;
  readonly label: string;
  readonly statistics: boolean;
  readonly queryParts: 'auto' | 'off' | 'always';
  readonly statementTimeoutMs: number;
  readonly lockTimeoutMs: number;
  readonly transactionTimeoutMs: number;
  readonly idleInTransactionTimeoutMs: number;
  readonly idleTimeoutMs: number;
  readonly defaultModes: TransactionModes;
}

export interface SettingsState {
  readonly current: Values;
  /** What is left once the transaction commits: the same, without SET LOCAL. */
  readonly lasting: Values;
  readonly effective: Effective;
  /** What ALTER DATABASE and ALTER USER will store when the transaction commits. */
  readonly deferred?: readonly DefaultsChange[];
}

/** How a session's settings begin. Nothing in it ever changes, so sessions that log in alike can share it. */
interface Start {
  readonly login: Login;
  readonly atLogin: Values;
  readonly state: SettingsState;
}

/** Each HTTP request is a session, and most log in as the one before did. */
let lastStart: Start | undefined;

/** A backup or a restore must work whatever has been set. */
function defaultsOf(login: Login): NonNullable<Login['defaults']> {
  return login.defaults && !isReserved(login) ? login.defaults : [];
}

function isAlike(a: Login, b: Login): boolean {
  if (a.userId !== b.userId || a.userName !== b.userName || a.isAdministrator !== b.isAdministrator) return false;
  if ((a.defaults || b.defaults) && !isDeepStrictEqual(a.defaults, b.defaults)) return false;
  if (a.parameters === b.parameters) return true;
  const [names, others] = [Object.keys(a.parameters), Object.keys(b.parameters)];
  return (
    names.length === others.length &&
    names.every((name, i) => name === others[i] && a.parameters[name] === b.parameters[name])
  );
}

export class Settings {
  state: SettingsState;
  /** Whether the user who logged in has the rights of the database's owner. */
  ownsDatabase = (): boolean => false;
  /** What RESET goes back to, where that is not the definition's initial value. */
  private readonly atLogin: Values;
  private reported: Values;

  constructor(private readonly login: Login) {
    if (lastStart && isAlike(lastStart.login, login)) {
      this.atLogin = lastStart.atLogin;
      this.state = lastStart.state;
    } else {
      const atLogin = new Map<string, string>();
      this.atLogin = atLogin;
      atLogin.set('is_superuser', login.isAdministrator ? 'on' : 'off').set('session_authorization', login.userName);
      for (const [name, value] of defaultsOf(login)) atLogin.set(name.toLowerCase(), value);
      for (const [name, text] of startupSettings(login.parameters)) {
        checkSize(atLogin.set(name.toLowerCase(), this.read(name.toLowerCase(), text, UNCHANGED)));
      }
      this.state = this.stateOf(UNCHANGED, UNCHANGED);
      lastStart = { login, atLogin, state: this.state };
    }
    this.reported = this.state.current;
  }

  get effective(): Effective {
    return this.state.effective;
  }

  /** Undefined for an unknown name. */
  get(key: string): string | undefined {
    const value = this.valueIn(this.state.current, key);
    return value && shown(key, value);
  }

  /** What RESET would give, and where the present value came from, in pg_settings' words. */
  originOf(key: string): { readonly resetValue: string; readonly source: string } {
    const resetValue = this.valueIn(UNCHANGED, key) ?? '';
    const stored = defaultsOf(this.login).findLast(
      ([name, value]) => name.toLowerCase() === key && value === resetValue,
    );
    const atStart = stored?.[2] ?? (this.atLogin.has(key) ? 'client' : 'default');
    const source = (this.state.current.get(key) ?? resetValue) === resetValue ? atStart : 'session';
    return { resetValue: shown(key, resetValue), source };
  }

  /** The checked form of a new value, where null stands for the one that the session began with. */
  read(key: string, text: string | null, values = this.state.current): string {
    const characters = key.length + (text?.length ?? 0);
    if (characters > LIMITS.settingCharacters) throw tooLarge(characters);
    spend(20 + (characters >> 3));
    // This one affects only the rows of the session's own database.
    const read = readerOf(
      key,
      this.login.isAdministrator || (key === 'session_replication_role' && this.ownsDatabase()),
    );
    if (text === null) return this.atLogin.get(key) ?? DEFINITIONS.get(key)?.initial ?? '';
    return text === this.atLogin.get(key) && key !== 'datestyle' ? text : read(text, this.valueIn(values, key) ?? '');
  }

  /** Takes a value that `read` gave. */
  set(key: string, value: string, isLocal: boolean): void {
    const { current, lasting } = this.state;
    const changed = checkSize(new Map(current).set(key, value));
    if (!isLocal) this.state = this.stateOf(changed, current === lasting ? changed : new Map(lasting).set(key, value));
    // A custom name stays known, and empty, after the transaction that made it up.
    else if (this.get(key) === undefined) this.state = this.stateOf(changed, new Map(lasting).set(key, ''));
    else this.state = this.stateOf(changed, lasting);
  }

  /**
   * For a routine's SET clause. Gives what undoes it, along with any SET LOCAL of the same settings since. A plain SET
   * since then stays.
   */
  push(texts: readonly (readonly [name: string, text: string])[]): () => void {
    const before = this.state;
    const keys = texts.map(([name]) => name.toLowerCase());
    const values = keys.map((key, at) => this.read(key, texts[at][1]));
    for (const [at, key] of keys.entries()) this.set(key, values[at], true);
    const entered = this.state;
    return () => {
      if (this.state === entered && entered.lasting === before.lasting) {
        this.state = before;
        return;
      }
      const { lasting } = this.state;
      const current = new Map(this.state.current);
      for (const key of keys) {
        const isSet = lasting.get(key) !== entered.lasting.get(key);
        current.set(key, this.valueIn(isSet ? lasting : before.current, key) ?? '');
      }
      this.state = this.stateOf(current, lasting);
    };
  }

  defer(change: DefaultsChange): void {
    const deferred = [...(this.state.deferred ?? []), change];
    if (deferred.length > LIMITS.changedSettings)
      throw overLimit('the number of changed settings', deferred.length, LIMITS.changedSettings);
    const characters = JSON.stringify(deferred).length;
    spend(characters >> 4);
    if (characters > LIMITS.settingCharacters) throw tooLarge(characters);
    this.state = { ...this.state, deferred };
  }

  /** Undoes every change since that state, except those to custom settings, which mean nothing to the server. */
  restoreBuiltIn(before: SettingsState): void {
    const { current, lasting } = this.state;
    if (current === before.current && lasting === before.lasting) return;
    const merged = (old: Values, now: Values): Values =>
      new Map([...old, ...[...now].filter(([key]) => key.includes('.'))]);
    this.state = this.stateOf(merged(before.current, current), merged(before.lasting, lasting));
  }

  resetAll(): void {
    const custom = [...this.state.current.keys()].filter(
      (key) => !DEFINITIONS.has(key) && !KEPT_BY_RESET.includes(key),
    );
    const values = new Map(custom.map((key) => [key, this.read(key, null)]));
    const kept = (old: Values): Values =>
      new Map([...values, ...[...old].filter(([key]) => KEPT_BY_RESET.includes(key))]);
    this.state = this.stateOf(kept(this.state.current), kept(this.state.lasting));
  }

  /** Takes the values that the session had on another executor, of which its client knows. */
  adopt(values: Values): void {
    this.reported = values;
    this.state = this.stateOf(values, values);
  }

  commit(): void {
    const { current, lasting } = this.state;
    if (current !== lasting) this.state = this.stateOf(lasting, lasting);
    if (this.state.deferred) this.state = { ...this.state, deferred: undefined };
  }

  reportedParameters(): [string, string][] {
    return [...REPORTED].map(([key, { name }]) => [name, this.get(key) as string]);
  }

  /** Tells of each reported setting that differs from when this was last called. */
  reportChanges(listener: { parameterChanged(name: string, value: string): void }): void {
    const before = this.reported;
    if (before === this.state.current) return;
    this.reported = this.state.current;
    for (const [key, { name }] of REPORTED) {
      const value = this.get(key) as string;
      if (value !== shown(key, this.valueIn(before, key) as string)) listener.parameterChanged(name, value);
    }
  }

  private valueIn(values: Values, key: string): string | undefined {
    return values.get(key) ?? this.atLogin.get(key) ?? DEFINITIONS.get(key)?.initial;
  }

  private stateOf(current: Values, lasting: Values): SettingsState {
    spend(50 + 2 * current.size);
    const text = (key: string): string => this.valueIn(current, key) as string;
    const { userId, userName: name, isAdministrator } = this.login;
    const identity = (key: string): Identity | undefined => JSON.parse(current.get(key) || 'null') ?? undefined;
    const sessionUser = identity(SESSION_IDENTITY) ?? { name, userId, isAdministrator };
    const [role, judged] = [text('role'), identity(ROLE_IDENTITY)];
    const currentUser =
      role === 'none' ? sessionUser : judged?.name === role ? judged : { name: role, chosenBy: sessionUser };
    const { searchPath, searchPathKey } = readSearchPath(text('search_path'), currentUser.name);
    const effective: Effective = {
      sessionUser,
      currentUser,
      rowSecurity: text('row_security') === 'on',
      timeZone: text('timezone'),
      extraFloatDigits: Number(text('extra_float_digits')),
      styles: stylesOf(text('datestyle'), text('intervalstyle'), text('bytea_output')),
      converter: converterOf(findEncoding(text('client_encoding')) as Encoding),
      searchPath,
      searchPathKey,
      applicationName: text('application_name'),
      label: text('label'),
      statistics: text('statistics') === 'on',
      queryParts: text('query_parts') as Effective['queryParts'],
      statementTimeoutMs: millisecondsOf(text('statement_timeout')),
      lockTimeoutMs: millisecondsOf(text('lock_timeout')),
      transactionTimeoutMs: millisecondsOf(text('transaction_timeout')),
      idleInTransactionTimeoutMs: millisecondsOf(text('idle_in_transaction_session_timeout')),
      idleTimeoutMs: millisecondsOf(text('idle_session_timeout')),
      defaultModes: {
        transaction_isolation: text('default_transaction_isolation'),
        transaction_read_only: text('default_transaction_read_only'),
        transaction_deferrable: text('default_transaction_deferrable'),
      },
    };
    return { current, lasting, effective, deferred: this.state?.deferred };
  }
}

/** Nearly every session has the same path as the last one, and each HTTP request is a session. */
let lastPath = { text: '', userName: '', searchPath: [] as readonly string[], searchPathKey: '[]' };

export function readSearchPath(text: string, userName: string): Pick<Effective, 'searchPath' | 'searchPathKey'> {
  if (text !== lastPath.text || userName !== lastPath.userName) {
    const searchPath = namesIn(text, 'search_path').map((name) => (name === '$user' ? userName : name));
    lastPath = { text, userName, searchPath, searchPathKey: JSON.stringify(searchPath) };
  }
  return lastPath;
}

export function charactersIn(values: Values): number {
  let characters = 0;
  for (const [key, value] of values) characters += key.length + value.length;
  return characters;
}

function checkSize(values: Values): Values {
  if (values.size > LIMITS.changedSettings) {
    throw overLimit('the number of changed settings', values.size, LIMITS.changedSettings);
  }
  const characters = charactersIn(values);
  if (characters > LIMITS.settingCharacters) throw tooLarge(characters);
  return values;
}

function tooLarge(characters: number): Error {
  return overLimit("the length of the session's settings", characters, LIMITS.settingCharacters);
}
