// The frame of a statement in a session.
// 1. It owns a view and a budget of memory, and `close` gives both back.
// 2. Its schema never changes. The session's settings are read at each use, since a statement may change them.
// 3. A point read makes one, so what only some statements use is made on first use.

import { type Notice, SqlError, unsupported } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { SqlState } from '../../base/sqlstate.ts';
import { spend, type Task } from '../../base/task.ts';
import { isTemporary } from '../../base/temporary.ts';
import type { CommandFrame } from '../../commands/frame.ts';
import type { Rows } from '../../executor/collections/batch.ts';
import type { Shape, SystemRead, Writing } from '../../executor/frame.ts';
import type { RoutineRunner } from '../../executor/routines.ts';
import type { DeferredQueue } from '../../executor/schema/deferred-queue.ts';
import type { TransactionSchema } from '../../executor/schema/transaction-schema.ts';
import type { TempSpace } from '../../executor/temp/space.ts';
import type { WorkBudget } from '../../governor/memory.ts';
import { madeReadOnly } from '../../governor/quotas.ts';
import { Monitor } from '../../introspection/pg-catalog/monitor.ts';
import { type CatalogFrame, CatalogReader } from '../../introspection/pg-catalog/reader.ts';
import { systemRelation } from '../../introspection/pg-catalog/registry.ts';
import { type CatalogRelation, catalogRows, type Entry } from '../../introspection/pg-catalog/relation.ts';
import type { SettingDescription } from '../../introspection/pg-catalog/settings.ts';
import { signalSession } from '../../introspection/sys/signals.ts';
import { batches, systemRows } from '../../introspection/sys/views.ts';
import { split } from '../../parts/split.ts';
import { PartCounts } from '../../parts/usage.ts';
import { isSystemNamespace } from '../../sql/bind/command-names.ts';
import type { AdvisoryAccess } from '../../sql/functions/advisory.ts';
import type { ChannelAccess } from '../../sql/functions/notifications.ts';
import type { ClientConnection, CursorKeyPart, SequenceAccess } from '../../sql/functions/routine.ts';
import type { SystemRelation } from '../../sql/plan/plan.ts';
import type { PlanEnvironment } from '../../sql/plan/statement.ts';
import type { PlannedStatement } from '../../sql/planner.ts';
import type { Oid, Table } from '../../sql/schema/objects.ts';
import { leavesOf } from '../../sql/schema/partitions.ts';
import { hasPrivilege, Privilege } from '../../sql/schema/privileges.ts';
import { type Actor, actorOf, findRole, OWNER_ROLE } from '../../sql/schema/roles.ts';
import { type Schema, TEMPORARY_SCHEMA } from '../../sql/schema/schema.ts';
import type { TemporaryObjects } from '../../sql/schema/temporary.ts';
import type { Value } from '../../sql/types/type.ts';
import type { Residence, Store, Transaction, View } from '../../storage/contract.ts';
import type { Backend } from '../../tenant/backend.ts';
import type { ClusterServices } from '../../tenant/caller.ts';
import type { Confinement } from '../../tenant/peers.ts';
import { describeSettings } from '../settings/describe.ts';
import { type Identity, readSearchPath } from '../settings/settings.ts';
import type { SessionState } from '../state/state.ts';
import { isRoleSetting, resetRole, setRole } from './set-role.ts';
import { enforceStrictMode } from './strict-mode.ts';

const NO_TABLES: readonly Table[] = [];
const NO_PARAMETERS: readonly Value[] = [];

export class StatementFrame implements CommandFrame, CatalogFrame {
  parameters = NO_PARAMETERS;
  /** For a command that plans queries of its own. */
  parameterTypes: PlanEnvironment['parameterTypes'] = undefined;
  variables: PlanEnvironment['variables'] = undefined;
  statementText = '';
  writes: readonly Table[] = NO_TABLES;
  readonly outer: Value[] = [];
  readonly depth: number;
  readonly schemaAccess: TransactionSchema;
  readonly transaction: Transaction;
  readonly lockTimeoutMs: number;
  /** Only a statement that writes nothing is read in parts. */
  maySplit = false;
  callsVolatileRoutines = false;
  /** Whether all that it computes just now was written by its client, with no part of a stored definition. */
  isClientsOwn = false;
  parts: PartCounts | undefined = undefined;
  isStoredCode: boolean;
  /** The owner of the nearest SECURITY DEFINER function that it runs within. */
  definer: Oid | undefined;
  /** The session's role when the statement began. */
  private identity: Identity;
  private lastPath: readonly string[] | undefined = undefined;
  private storedTwin: StatementFrame | undefined = undefined;
  private keptSoFar: Map<object, unknown> | undefined = undefined;
  private lastNames: PlanEnvironment | undefined = undefined;
  private catalogReader: CatalogReader | undefined = undefined;
  private isClosed = false;

  /** Takes over the view, unless it throws. */
  constructor(
    readonly session: SessionState,
    readonly parent: StatementFrame | undefined,
    readonly view: View,
    readonly schema: Schema,
    readonly memory: WorkBudget = session.database.memory.budget(),
    readonly afterStatement: (() => Task)[] = [],
  ) {
    this.depth = parent ? parent.depth + 1 : 0;
    if (this.depth > LIMITS.nestedStatements) throw nestedTooDeeply();
    this.isStoredCode = parent?.isStoredCode ?? false;
    this.definer = parent?.definer;
    this.identity = session.settings.effective.currentUser;
    this.schemaAccess = session.transactions.schemaAccess;
    this.transaction = this.schemaAccess.transaction;
    this.lockTimeoutMs = session.settings.effective.lockTimeoutMs;
  }

  get kept(): Map<object, unknown> {
    this.keptSoFar ??= new Map();
    return this.keptSoFar;
  }

  get names(): PlanEnvironment {
    const { searchPath } = this.session.settings.effective;
    if (this.lastNames && this.lastPath === searchPath) return this.lastNames;
    this.lastPath = searchPath;
    const { schema, parameterTypes, variables, actor } = this;
    const rowCount = (table: Table): number => countRows(this.session, schema, table);
    this.lastNames = {
      schema,
      actor,
      prefersBuiltins: !this.isStoredCode && this.session.isGuest,
      rowSecurity: this.session.settings.effective.rowSecurity,
      searchPath: this.usablePath(),
      context: this,
      systemRelation,
      parameterTypes,
      variables,
      literalAt: noLiteral,
      rowCount,
    };
    return this.lastNames;
  }

  get actor(): Actor {
    const { session, schema, definer } = this;
    return definer === undefined
      ? session.actors.get(this.identity, schema, session.database.record)
      : actorOf(schema, definer);
  }

  private usablePath(): readonly string[] {
    const { session, schema, actor } = this;
    const { searchPath } =
      this.definer === undefined
        ? session.settings.effective
        : readSearchPath(session.getSetting('search_path') ?? '', this.userName);
    if (actor.ownsDatabase || actor.isSuperuser) return searchPath;
    return searchPath.filter((name) => {
      const namespace = schema.namespace(name);
      return !namespace || hasPrivilege(this, namespace, Privilege.USAGE);
    });
  }

  get catalog(): CatalogReader {
    this.catalogReader ??= new CatalogReader(this);
    return this.catalogReader;
  }

  get timeZone(): string {
    return this.session.settings.effective.timeZone;
  }

  get extraFloatDigits(): number {
    return this.session.settings.effective.extraFloatDigits;
  }

  get styles(): CatalogFrame['styles'] {
    return this.session.settings.effective.styles;
  }

  get transactionStartUs(): number {
    return this.session.transactionStartUs;
  }

  get statementStartUs(): number {
    return this.session.activity.statementStartUs;
  }

  get databaseName(): string {
    return this.session.database.name;
  }

  get userName(): string {
    const oid = this.definer ?? this.identity.oid;
    if (oid === OWNER_ROLE) return this.session.database.record.owner;
    return (oid === undefined ? undefined : findRole(this.schema, oid)?.name) ?? this.identity.name;
  }

  get currentUser(): Identity {
    return this.definer === undefined ? this.identity : { name: this.userName, oid: this.definer };
  }

  get confinement(): Confinement | undefined {
    const { session, actor } = this;
    const isSwitched = !session.isLogin(this.identity) || this.definer !== undefined;
    if (!isSwitched && !this.isStoredCode) return undefined;
    const isLesser = isSwitched && !actor.ownsDatabase && !actor.isSuperuser;
    return { databaseId: session.database.record.id, sessionId: isLesser ? this.sessionId : undefined };
  }

  get namesUsers(): boolean {
    return this.isClientsOwn || !this.session.isGuest;
  }

  get connection(): ClientConnection | undefined {
    return this.backend.login.connection;
  }

  get clientAddress(): string {
    return this.backend.login.clientAddress;
  }

  /** An administrator's may name other databases, of which stored code must learn nothing. */
  get clientStatement(): string | null {
    const { login, query } = this.backend;
    return query && !(this.confinement && login.isAdministrator) ? query.sql : null;
  }

  get sessionUserName(): string {
    return this.session.settings.effective.sessionUser.name;
  }

  get sessionId(): number {
    return this.session.login.sessionId;
  }

  get backend(): Backend {
    return this.session.backend;
  }

  get cluster(): ClusterServices {
    return this.session.cluster;
  }

  get store(): Pick<Store, 'sizeOf'> {
    return this.session;
  }

  get temp(): TempSpace {
    return this.session.database.temp;
  }

  get deferred(): DeferredQueue {
    return this.schemaAccess.deferred;
  }

  get sequences(): SequenceAccess {
    return this.session.sequences;
  }

  get routines(): RoutineRunner {
    return this.session.routines;
  }

  get channels(): ChannelAccess {
    return this.session.channels;
  }

  cursorKey(name: string, part: CursorKeyPart, replacement?: Value): Value {
    return this.session.portals.keyOf(name, part, replacement);
  }

  *othersTemporaries(): Iterable<TemporaryObjects> {
    for (const { session } of this.session.database.backends) {
      const objects = session === this.session ? undefined : session.temporaries?.objects;
      if (objects) yield objects;
    }
  }

  describeCursors(): Entry[] {
    return this.isStoredCode && this.session.isGuest ? [] : this.session.portals.describe();
  }

  describePrepared(): Entry[] {
    return this.isStoredCode && this.session.isGuest ? [] : this.session.prepared.describe();
  }

  get monitor(): Monitor {
    return new Monitor(this);
  }

  get random(): SessionState['random'] {
    return this.session.random;
  }

  get advisoryLocks(): AdvisoryAccess {
    return this.session.advisoryLocks;
  }

  describeSettings(): SettingDescription[] {
    return describeSettings(this.session);
  }

  get inTransactionBlock(): boolean {
    return this.depth > 0 || this.session.transactions.open().isBlock;
  }

  get isSystemDatabase(): boolean {
    return this.session.database.isSystem;
  }

  get defaultResidence(): Residence {
    return this.getSetting('default_table_access_method') === 'memory' ? 'memory' : 'disk';
  }

  inSession(): this {
    return this;
  }

  currentSchemas(includesImplicit = false): readonly string[] {
    const { schema, searchPath } = this.names;
    const implicit = includesImplicit
      ? [TEMPORARY_SCHEMA, 'pg_catalog'].filter((name) => !searchPath.includes(name))
      : [];
    const pending = (name: string): string | never[] =>
      name === TEMPORARY_SCHEMA && searchPath[0] === name ? this.session.temporaries.namespaceName : [];
    const path = [...new Set([...implicit, ...searchPath])];
    return path.flatMap((name) => (isSystemNamespace(name) ? name : (schema.namespace(name)?.name ?? pending(name))));
  }

  get transactionId(): number {
    return this.session.transactions.open().id;
  }

  exportSnapshot(): string {
    return this.session.transactions.open().exportSnapshot();
  }

  getSetting(name: string): string | undefined {
    return this.session.getSetting(name);
  }

  setSetting(name: string, text: string | null, isLocal: boolean): string {
    const key = name.toLowerCase();
    if (this.isStoredCode && this.session.routines.depth === 0 && this.session.isGuest && !key.includes('.')) {
      const message = `permission denied: a stored definition cannot set "${name}" in an administrator's session`;
      throw new SqlError(SqlState.insufficientPrivilege, message);
    }
    if (isRoleSetting(key))
      return text === null ? resetRole(this.session, key, isLocal, this) : setRole(this, key, text, isLocal);
    return this.session.setSetting(name, text, isLocal);
  }

  signalSession(sessionId: number, signal: 'cancel' | 'terminate'): Task<boolean> {
    return signalSession(this, sessionId, signal);
  }

  notice(notice: Notice): void {
    this.session.notice(notice);
  }

  admitWrite(action: string, tables?: readonly Table[]): void {
    admitWrite(this.session, action, tables);
  }

  enforceStrictMode(planned: PlannedStatement): void {
    enforceStrictMode(this.session, planned, this);
  }

  split(shape: Shape): Rows | undefined {
    const { settings, backend, cluster } = this.session;
    const { queryParts } = settings.effective;
    if (!this.maySplit || queryParts === 'off') return undefined;
    this.parts ??= new PartCounts();
    const isForced = queryParts === 'always';
    return split(shape, { frame: this, backend, host: cluster.parts, counts: this.parts, isForced });
  }

  systemRows(relation: SystemRelation, read: SystemRead): Rows {
    if ('sources' in relation) return batches(catalogRows(relation as CatalogRelation, this.catalog, read));
    return systemRows(this, relation, this.memory, read);
  }

  /** The result is never finished or closed, since its view, memory and closing work are this frame's. */
  withSchema(schema: Schema): StatementFrame {
    const { session, parent, view, memory, afterStatement } = this;
    const twin = new StatementFrame(session, parent, view, schema, memory, afterStatement).takeParameters(this);
    twin.isStoredCode = this.isStoredCode;
    twin.definer = this.definer;
    twin.identity = this.identity;
    return twin;
  }

  asStoredCode(definer?: Oid): StatementFrame {
    if (this.isStoredCode && (definer === undefined || definer === this.definer)) return this;
    if (this.storedTwin && this.storedTwin.definer === (definer ?? this.definer)) return this.storedTwin;
    const twin = this.withSchema(this.schema);
    this.storedTwin = twin;
    twin.isStoredCode = true;
    twin.writes = this.writes;
    twin.definer = definer ?? this.definer;
    return twin;
  }

  *runNested<Prepared extends Writing, Outcome>(
    prepare: (frame: StatementFrame) => Task<Prepared>,
    work: (prepared: Prepared, frame: StatementFrame) => Task<Outcome>,
  ): Task<Outcome> {
    const { session, schemaAccess } = this;
    for (;;) {
      const frame = yield* openFrame(session, session.transactions.open().openView(), this);
      try {
        const prepared = yield* prepare(frame.takeParameters(this));
        if (prepared.writes.length > 0) admitWrite(session, 'a write', prepared.writes);
        if (prepared.writes.length === 0 || schemaAccess.tryLockForWriting(prepared.writes)) {
          frame.writes = prepared.writes;
          const outcome = yield* work(prepared, frame);
          yield* frame.finish();
          return outcome;
        }
        yield* schemaAccess.lockForWriting(prepared.writes, this.lockTimeoutMs);
      } finally {
        frame.close();
      }
    }
  }

  /** Runs the work that waited for the last row, which may add more. */
  *finish(): Task {
    for (const work of this.afterStatement) yield* work();
    this.afterStatement.length = 0;
  }

  /** Forgets what a run of its plan has kept, so that the plan can run again. */
  reset(): void {
    this.keptSoFar = undefined;
    this.storedTwin = undefined;
    this.memory.releaseAll();
  }

  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.view.release();
    // A portal keeps its frame, and must not keep the rows that operators had buffered.
    this.reset();
  }

  private takeParameters({ parameters, parameterTypes, statementText, variables }: StatementFrame): this {
    this.variables = variables;
    this.statementText = statementText;
    this.parameters = parameters;
    this.parameterTypes = parameterTypes;
    return this;
  }
}

/** Takes over the view, whatever happens. */
function* openFrame(session: SessionState, view: View, parent?: StatementFrame): Task<StatementFrame> {
  let frame: StatementFrame | undefined;
  try {
    frame = new StatementFrame(session, parent, view, yield* session.transactions.schemaAccess.load(view));
    return frame;
  } finally {
    if (!frame) view.release();
  }
}

/** Gives a frame to work that has no plan of its own, such as a command. It takes over the view. */
export function* withFrame<Outcome>(
  session: SessionState,
  view: View,
  work: (frame: StatementFrame) => Task<Outcome>,
  parent?: StatementFrame,
): Task<Outcome> {
  const frame = yield* openFrame(session, view, parent);
  try {
    const outcome = yield* work(frame);
    yield* frame.finish();
    return outcome;
  } finally {
    frame.close();
  }
}

function isTemporaryTable({ oid }: Table): boolean {
  return isTemporary(oid);
}

function noLiteral(): undefined {}

export function countRows(store: Pick<Store, 'sizeOf'>, schema: Schema, table: Table): number {
  const leaves = leavesOf(schema, table);
  spend(leaves.length);
  return leaves.reduce((sum, leaf) => sum + store.sizeOf(leaf.storage).entries, 0);
}

/** Throws unless the transaction may write. Any may, if `tables` are given and are all temporary. */
export function admitWrite(session: SessionState, action: string, tables?: readonly Table[]): void {
  const { transactions, backend, routines } = session;
  if (routines.isComputingKey) throw unsupported(`${action} in a function that an index or a partition key calls`);
  if (tables?.every(isTemporaryTable)) return;
  if (backend.isHeldToReading) throw madeReadOnly(backend.database.name, action);
  if (transactions.readOnly) throw readOnlyViolation(action);
  backend.admitWriter();
}

export function readOnlyViolation(action: string): SqlError {
  return new SqlError(SqlState.readOnlySqlTransaction, `cannot execute ${action} in a read-only transaction`);
}

function nestedTooDeeply(): SqlError {
  return new SqlError(SqlState.statementTooComplex, 'stack depth limit exceeded', {
    detail: `Statements may run within each other to a depth of ${LIMITS.nestedStatements}.`,
  });
}
