// One transaction of a session: its modes, and the store's transaction once it needs one.

import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { SessionTemporaries } from '../../executor/schema/session-temporaries.ts';
import { type SchemaMark, TransactionSchema } from '../../executor/schema/transaction-schema.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { quoted } from '../../sql/types/value-errors.ts';
import type { Isolation, Store, View } from '../../storage/contract.ts';
import type { Backend } from '../../tenant/backend.ts';
import type { SettingsState, TransactionModes } from '../settings/settings.ts';
import type { ChannelsMark } from './channels.ts';

export interface Savepoint {
  readonly name: string;
  readonly mark: number;
  readonly schemaMark: SchemaMark;
  readonly advisoryMark: number;
  readonly channelsMark: ChannelsMark;
  readonly settings: SettingsState;
  readonly modes: TransactionModes;
  /** Portals with this serial number or a higher one end when it is rolled back to. */
  readonly firstPortal: number;
  readonly reservedBytes: number;
}

export function onlyInBlocks(action: string): string {
  return `${action} can only be used in transaction blocks`;
}

let lastId = 0;

export class SessionTransaction {
  /** An `implicit` one ends with its request. A `failed` one has been undone as far as its last savepoint. */
  state: 'implicit' | 'explicit' | 'failed' = 'implicit';
  /** Whether it is explicit or has several statements, which decides the statements that it may hold. */
  isBlock = false;
  modes: TransactionModes;
  readonly savepoints: Savepoint[] = [];
  /** Set by the first use of `access`, and cleared by whoever ends the store's transaction. */
  stored: TransactionSchema | undefined = undefined;
  private hasSnapshot = false;
  private assignedId = 0;

  constructor(
    private readonly backend: Backend,
    readonly startUs: number,
    readonly settingsBefore: SettingsState,
    private readonly temporaries: SessionTemporaries,
  ) {
    this.modes = settingsBefore.effective.defaultModes;
  }

  /** Taken from the clock when first asked for, so that it grows across restarts and failovers with nothing stored. */
  get id(): number {
    if (this.assignedId === 0) {
      lastId = Math.max(lastId + 1, Date.now() * 1000);
      this.assignedId = lastId;
    }
    return this.assignedId;
  }

  get readOnly(): boolean {
    const { login, isHeldToReading } = this.backend;
    return this.modes.transaction_read_only === 'on' || login.token?.isReadOnly === true || isHeldToReading;
  }

  get access(): TransactionSchema {
    const { database, login } = this.backend;
    this.stored ??= new TransactionSchema(
      database.schemas,
      (database.store as Store).begin(this.isolation, login.sessionId),
      this.temporaries,
    );
    return this.stored;
  }

  private get isolation(): Isolation {
    const level = this.modes.transaction_isolation;
    return level === 'read uncommitted' ? 'read committed' : (level as Isolation);
  }

  private get keepsSnapshot(): boolean {
    return this.hasSnapshot && this.isolation !== 'read committed';
  }

  makeExplicit(): this {
    this.state = 'explicit';
    this.isBlock = true;
    return this;
  }

  openView(): View {
    this.hasSnapshot = true;
    return this.access.transaction.openView();
  }

  exportSnapshot(): string {
    if (!this.keepsSnapshot) throw unsupported('exporting a snapshot under READ COMMITTED');
    if (this.savepoints.length === 0) return this.access.transaction.exportSnapshot();
    throw new SqlError(SqlState.activeSqlTransaction, 'cannot export a snapshot from a subtransaction');
  }

  adoptSnapshot(name: string): void {
    if (this.hasSnapshot || this.savepoints.length > 0)
      throw new SqlError(SqlState.activeSqlTransaction, 'SET TRANSACTION SNAPSHOT must be called before any query');
    if (this.isolation === 'read committed') {
      const message = 'a snapshot-importing transaction must have isolation level SERIALIZABLE or REPEATABLE READ';
      throw new SqlError(SqlState.featureNotSupported, message);
    }
    if (!this.access.transaction.adoptSnapshot(name))
      throw new SqlError(SqlState.undefinedObject, `snapshot ${quoted(name)} does not exist`);
    this.hasSnapshot = true;
  }

  /** What `openView` would see, for work that must not be what fixes the transaction's snapshot. */
  peekView(): View {
    return this.keepsSnapshot ? this.openView() : this.latestView();
  }

  /** It follows every commit, and holds nothing that must be released. */
  latestView(): View {
    const { latest } = this.access.transaction;
    return {
      get: (tree, key) => latest.get(tree, key),
      scan: (tree, low, high, reverse) => latest.scan(tree, low, high, reverse),
      stamp: (tree) => latest.stamp(tree),
      pagesUsed: 0,
      share: () => undefined,
      release: () => {},
    };
  }

  /** What `currentSchema` would give, if that needs no loading. */
  peekSchema(): Schema | undefined {
    const { access } = this;
    if (!this.keepsSnapshot) return access.peek(access.transaction.latest);
    const view = this.openView();
    const schema = access.peek(view);
    view.release();
    return schema;
  }

  *currentSchema(): Task<Schema> {
    const view = this.peekView();
    try {
      return this.access.peek(view) ?? (yield* this.access.load(view));
    } finally {
      view.release();
    }
  }

  setMode(mode: keyof TransactionModes, value: string): void {
    const refusal = this.refusalOf(mode, value);
    if (refusal) throw new SqlError(SqlState.activeSqlTransaction, refusal);
    this.modes = { ...this.modes, [mode]: value };
    if (this.stored && !this.hasSnapshot) this.stored.transaction.isolation = this.isolation;
  }

  private refusalOf(mode: keyof TransactionModes, value: string): string | undefined {
    const isNested = this.savepoints.length > 0;
    if (!isNested && !this.hasSnapshot) return undefined;
    if (mode === 'transaction_deferrable') {
      const when = isNested ? 'cannot be called within a subtransaction' : 'must be called before any query';
      return `SET TRANSACTION [NOT] DEFERRABLE ${when}`;
    }
    if (value === this.modes[mode] || value === 'on') return undefined;
    if (mode === 'transaction_isolation') {
      const when = this.hasSnapshot ? 'must be called before any query' : 'must not be called in a subtransaction';
      return `SET TRANSACTION ISOLATION LEVEL ${when}`;
    }
    return isNested
      ? 'cannot set transaction read-write mode inside a read-only transaction'
      : 'transaction read-write mode must be set before any query';
  }
}
