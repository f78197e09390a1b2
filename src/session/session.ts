// The simple and extended protocols, as protocol/contract.ts describes them.

import { SqlError, SqlState } from '../base/errors.ts';
import { FINISHED, type Pause, sliceOver, type Task } from '../base/task.ts';
import { placeInRequest } from '../sql/parse/literals.ts';
import { describedAs } from '../sql/parse/normal-form.ts';
import { isStackOverflow, tooDeep } from '../sql/parse/parser.ts';
import type { FormatContext } from '../sql/types/type.ts';
import type { Database } from '../tenant/database.ts';
import type { Login } from '../tenant/login.ts';
import type { Notification } from '../tenant/notifications.ts';
import { bytesToBind, checkParameterCount, readParameters, shapeOf } from './binding.ts';
import { checkNotFailed, describe, start } from './dispatch.ts';
import { SessionFormat } from './format.ts';
import { isPortable, pack, unpack } from './handoff.ts';
import type {
  Client,
  ParameterInput,
  ResultFormats,
  ResultShape,
  Session,
  StatementDescription,
  TransactionStatus,
} from './protocol/contract.ts';
import { ALL_ROWS, checkResultShape, type Result } from './protocol/result.ts';
import { Routines } from './routines/runner.ts';
import { commit } from './running/commit.ts';
import { knownStatement, parseStatement, splitRequest } from './running/parsing.ts';
import { describeFromCache } from './running/plans.ts';
import type { Portal } from './state/portals.ts';
import { type SessionServices, SessionState } from './state/state.ts';
import type { SessionTransaction } from './state/transaction.ts';
import type { Statement } from './statements/statement.ts';

const NONE: readonly never[] = [];
/** Made once, since every HTTP request closes a session and capturing a stack is slow. */
const CLOSED = new SqlError(SqlState.adminShutdown, 'the client has closed the session');
const COMMIT = describedAs('COMMIT');

/** Throws if a startup parameter is bad, or if the database has no room for another session. */
export function openSession(services: SessionServices, database: Database, login: Login, client: Client): Session {
  return new ClientSession(new SessionState(services, database, login, client, new Routines()));
}

class ClientSession implements Session {
  readonly id: number;
  readonly format: FormatContext;

  constructor(private readonly state: SessionState) {
    this.id = state.login.sessionId;
    this.format = new SessionFormat(state);
  }

  get status(): TransactionStatus {
    return this.state.status;
  }

  reportedParameters(): Iterable<readonly [string, string]> {
    return this.state.settings.reportedParameters();
  }

  setParameter(name: string, value: string): void {
    if (this.state.getSetting(name) !== value) this.state.setSetting(name, value, false);
  }

  run(task: Task, done: () => void): void {
    this.state.activity.run(task, done);
  }

  *query(sql: string): Task {
    const { state } = this;
    const { transactions, client, activity } = state;
    try {
      state.activity.startRequest();
      state.prepared.close('');
      state.portals.close('');
      const statements: (Statement | undefined)[] = [];
      for (const source of yield* splitRequest(state, sql)) {
        statements.push(knownStatement(state, source) ?? (yield* parseStatement(state, source)));
        if (sliceOver(5)) yield;
      }
      for (let i = 0; i < statements.length; i++) {
        if (statements.length > 1) transactions.open().isBlock = true;
        const result = yield* start(state, statements[i] as Statement, NONE);
        statements[i] = undefined;
        yield* this.readWhole(result);
        const { current } = transactions;
        if (i === statements.length - 1 && current?.state === 'implicit') yield* commit(this.state, current);
        client.complete(activity.complete(result));
        if (i < statements.length - 1) yield* this.pauseBefore(statements[i + 1] as Statement);
      }
      if (statements.length === 0) yield* this.answerEmptyQuery();
    } catch (error) {
      throw yield* this.recover(error);
    } finally {
      state.requestMemory.releaseAll();
      state.settings.reportChanges(client);
    }
  }

  *prepare(name: string, sql: string, parameterOids: readonly number[]): Task {
    const { state } = this;
    try {
      state.activity.startRequest();
      if (name === '') state.prepared.close(name);
      const [source, second] = yield* splitRequest(state, sql);
      if (second) throw new SqlError(SqlState.syntaxError, 'cannot insert multiple commands into a prepared statement');
      const statement = source && (knownStatement(state, source) ?? (yield* parseStatement(state, source)));
      checkNotFailed(state, statement);
      statement?.declare(parameterOids);
      if (statement && !describeFromCache(state, statement)) yield* describe(state, statement);
      state.activity.forget();
      state.requestMemory.releaseAll();
      state.prepared.add(name, statement, { fromSql: false, preparedUs: state.activity.statementStartUs });
    } catch (error) {
      throw yield* this.recover(error);
    }
  }

  *describeStatement(name: string): Task<StatementDescription> {
    const { state } = this;
    try {
      state.activity.startRequest();
      const statement = state.prepared.get(name);
      if (statement?.columns) checkNotFailed(state, statement);
      if (statement?.columns && !describeFromCache(state, statement)) yield* this.describeAgain(statement);
      return { parameterTypes: statement?.parameterTypes ?? NONE, columns: statement?.columns };
    } catch (error) {
      throw yield* this.recover(error);
    }
  }

  *bind(portal: string, name: string, inputs: readonly ParameterInput[], formats: ResultFormats): Task {
    const { state } = this;
    try {
      state.activity.startRequest();
      const statement = state.prepared.get(name);
      checkParameterCount(name, statement?.parameterTypes ?? NONE, inputs);
      checkNotFailed(state, statement);
      // A driver prepares again only if it hears at Bind that a result has changed. Other plans are checked when run.
      const needsSchema = statement && (statement.takesNames || (name !== '' && statement.columns));
      if (needsSchema && !describeFromCache(state, statement)) yield* this.describeAgain(statement);
      const types = statement?.parameterTypes ?? NONE;
      const parameters = inputs.length === 0 ? NONE : yield* readParameters(portal, types, inputs, this.format);
      const reservedBytes = bytesToBind(portal, inputs);
      const shape = shapeOf(statement, formats);
      const serial = state.portals.nextSerial++;
      const createdUs = state.activity.statementStartUs;
      state.portals.add(portal, { statement, parameters, shape, result: undefined, serial, reservedBytes, createdUs });
    } catch (error) {
      throw yield* this.recover(error);
    }
  }

  describePortal(name: string): ResultShape | undefined {
    return this.state.portals.get(name, 'portal').shape;
  }

  *execute(name: string, maxRows: number): Task<boolean> {
    const { state } = this;
    const { client, activity, portals } = state;
    let result: Result | undefined;
    try {
      state.activity.startRequest();
      const portal = portals.get(name, 'portal');
      const { statement, shape } = portal;
      if (!statement) {
        client.empty();
        return false;
      }
      if (portal.result) result = yield* this.resume(name, portal, statement);
      else result = portals.attach(portal, yield* start(state, statement, portal.parameters));
      checkResultShape(shape?.columns, result.columns);
      yield* result.read(shape && maxRows > 0 ? maxRows : ALL_ROWS, client, shape);
      const completion = activity.complete(result);
      if (!result.isFinished) return true;
      // Whatever follows before Sync is part of a pipeline, which is a transaction block of sorts.
      if (state.transactions.current) state.transactions.current.isBlock = true;
      client.complete(completion);
      return false;
    } catch (error) {
      if (result) portals.close(name);
      throw yield* this.recover(error);
    } finally {
      state.requestMemory.releaseAll();
    }
  }

  closeStatement(name: string): void {
    this.state.prepared.close(name);
  }

  closePortal(name: string): void {
    this.state.portals.close(name);
  }

  sync(): Task {
    const { transactions, settings, client } = this.state;
    if (transactions.current?.state === 'implicit') return this.commitAtSync(transactions.current);
    settings.reportChanges(client);
    return FINISHED;
  }

  private *commitAtSync(current: SessionTransaction): Task {
    const { activity, settings, client, database } = this.state;
    const { stored } = current;
    try {
      // Deferred checks and the wait for io_rate can take long, so they must be possible to see and to cancel.
      if (
        this.state.portals.mustHold ||
        stored?.deferred.pending ||
        (database.io.isLimited && stored?.transaction.hasChanges)
      )
        activity.begin(COMMIT, undefined);
      yield* commit(this.state, current);
      activity.forget();
    } catch (error) {
      throw yield* this.recover(error);
    } finally {
      settings.reportChanges(client);
    }
  }

  fail(): void {
    this.state.transactions.fail();
  }

  get hasNotifications(): boolean {
    return this.state.channels.place !== undefined && !this.state.transactions.current;
  }

  notifications(): Iterable<Notification | Pause> {
    return this.state.channels.receive();
  }

  get isPortable(): boolean {
    return isPortable(this.state);
  }

  pack(): Uint8Array {
    return pack(this.state);
  }

  unpack(packed: Uint8Array): void {
    unpack(this.state, packed);
  }

  cancel(): void {
    this.state.activity.backend.cancel();
  }

  terminate(error: SqlError): void {
    this.state.activity.terminate(error);
  }

  close(): void {
    this.state.activity.close(CLOSED);
  }

  private *readWhole(result: Result): Task {
    const { client } = this.state;
    const shape = result.columns && { columns: result.columns, formats: result.formats };
    try {
      if (shape) client.describe(shape);
      yield* result.read(ALL_ROWS, client, shape);
    } finally {
      result.close();
    }
  }

  /** The next statement is registered first, so that a cancellation which comes during the pause is not lost. */
  private *pauseBefore({ template, source }: Statement): Task {
    this.state.activity.begin(template.form, source);
    if (sliceOver(50)) yield;
  }

  private *answerEmptyQuery(): Task {
    const { transactions, activity, client } = this.state;
    if (transactions.current?.state === 'implicit') yield* commit(this.state, transactions.current);
    activity.forget();
    client.empty();
  }

  private *describeAgain(statement: Statement): Task {
    yield* describe(this.state, statement);
    this.state.activity.forget();
  }

  private *resume(name: string, portal: Portal, statement: Statement): Task<Result> {
    const { state } = this;
    const result = portal.result as Result;
    state.activity.begin(statement.template.form, statement.source);
    checkNotFailed(state, statement);
    if (!portal.shape) throw new SqlError(SqlState.objectNotInPrerequisiteState, `portal "${name}" cannot be run`);
    yield* result.readsOnlySystem ? state.activity.admitSystem() : state.activity.admit('statement');
    return result;
  }

  /** Ends the statement, undoes what it must, and gives the error for the client. */
  private *recover(cause: unknown): Task<SqlError> {
    const { activity, transactions, requestMemory, database } = this.state;
    const raised = isStackOverflow(cause) ? tooDeep() : SqlError.from(cause);
    if (raised.cause) database.logError(cause, 'a statement failed with an internal error');
    const error = activity.source ? placeInRequest(raised, activity.source) : raised;
    activity.fail(error);
    requestMemory.releaseAll();
    const savepoint = transactions.fail();
    if (savepoint) yield* transactions.goBackTo(savepoint);
    return error;
  }
}
