// Runs the statements that define or maintain a database's objects.

import type { Node } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { withoutQuotas } from '../../executor/write/quotas.ts';
import { type Body, type Tag, wordsOf } from '../../sql/bind/command-syntax.ts';
import type { CommandFrame } from '../frame.ts';
import { dropAbsent } from './absent-objects.ts';
import { createAggregate } from './aggregates.ts';
import { alterTable } from './alter-table.ts';
import { createCollation } from './collations.ts';
import { setComment } from './comments.ts';
import { createComposite } from './composite-types.ts';
import { createTable, createTableAs } from './create-table.ts';
import { alterDomain, createDomain } from './domains.ts';
import { dropObjects } from './drop.ts';
import type { SchemaEdit } from './edit.ts';
import { alterEnum, createEnum } from './enums.ts';
import { createExtension, updateExtension } from './extensions.ts';
import { createIndex } from './indexes.ts';
import { lockTables, setConstraints, truncate, vacuum } from './maintenance.ts';
import { createMaterializedView, refreshMaterializedView } from './materialized-views.ts';
import { createNamespace } from './namespaces.ts';
import { changeOwner, objectNamed } from './owners.ts';
import { alterPolicy, createPolicy } from './policies.ts';
import { createRange } from './ranges.ts';
import { cluster, reindex } from './reindex.ts';
import { rename, renamedKind, setNamespace } from './rename.ts';
import { alterRoutine, createRoutine } from './routines.ts';
import { runEdit } from './run-edit.ts';
import { alterSequence, createSequence } from './sequences.ts';
import { alterStatistics, createStatistics } from './statistics.ts';
import { alterConfiguration, alterDictionary, createSearchObject, searchKindOf } from './text-search.ts';
import { createTrigger } from './triggers.ts';
import { createView } from './views.ts';

type Handler<Statement> = (frame: CommandFrame, statement: Statement) => Task<string>;

/** Its result, if it has one, replaces the tag. */
type Change<Statement> =
  ((edit: SchemaEdit, statement: Statement) => Task<unknown>) | ((edit: SchemaEdit, statement: Statement) => void);

const HANDLERS: { readonly [T in Tag]?: Handler<Body<T>> } = {
  CreateStmt: defining(() => 'CREATE TABLE', createTable),
  CreateTableAsStmt: defining(
    ({ objtype }) => (objtype === 'OBJECT_TABLE' ? 'CREATE TABLE AS' : 'CREATE MATERIALIZED VIEW'),
    (edit, statement) => {
      const { objtype, query, into = {}, if_not_exists = false } = statement;
      return objtype === 'OBJECT_TABLE'
        ? createTableAs(edit, query as Node, into, if_not_exists)
        : createMaterializedView(edit, statement);
    },
  ),
  RefreshMatViewStmt: defining(() => 'REFRESH MATERIALIZED VIEW', refreshMaterializedView),
  CompositeTypeStmt: defining(() => 'CREATE TYPE', createComposite),
  CreateDomainStmt: defining(() => 'CREATE DOMAIN', createDomain),
  AlterDomainStmt: defining(() => 'ALTER DOMAIN', alterDomain),
  SelectStmt: defining(
    () => 'SELECT INTO',
    (edit, { intoClause = {}, ...query }) => createTableAs(edit, { SelectStmt: query }, intoClause, false),
  ),
  IndexStmt: defining(() => 'CREATE INDEX', createIndex),
  ReindexStmt: freeing(defining(() => 'REINDEX', reindex)),
  ClusterStmt: defining(() => 'CLUSTER', cluster),
  CreateStatsStmt: defining(() => 'CREATE STATISTICS', createStatistics),
  AlterStatsStmt: defining(() => 'ALTER STATISTICS', alterStatistics),
  ViewStmt: defining(() => 'CREATE VIEW', createView),
  CreateSeqStmt: defining(() => 'CREATE SEQUENCE', createSequence),
  CreateSchemaStmt: defining(() => 'CREATE SCHEMA', createNamespace),
  CreateRangeStmt: defining(() => 'CREATE TYPE', createRange),
  CreateExtensionStmt: defining(() => 'CREATE EXTENSION', createExtension),
  AlterExtensionStmt: defining(() => 'ALTER EXTENSION', updateExtension),
  CreateEnumStmt: defining(() => 'CREATE TYPE', createEnum),
  CreateFunctionStmt: defining(
    ({ is_procedure }) => `CREATE ${is_procedure ? 'PROCEDURE' : 'FUNCTION'}`,
    createRoutine,
  ),
  CreateTrigStmt: defining(() => 'CREATE TRIGGER', createTrigger),
  AlterFunctionStmt: defining(({ objtype }) => `ALTER ${wordsOf(objtype)}`, alterRoutine),
  DefineStmt: defining(
    ({ kind }) => {
      if (kind !== 'OBJECT_AGGREGATE' && kind !== 'OBJECT_COLLATION' && !searchKindOf(kind))
        throw unsupported(`CREATE ${wordsOf(kind)}`);
      return `CREATE ${wordsOf(kind)}`;
    },
    (edit, statement) =>
      statement.kind === 'OBJECT_COLLATION'
        ? createCollation(edit, statement)
        : (searchKindOf(statement.kind) ? createSearchObject : createAggregate)(edit, statement),
  ),
  AlterTSConfigurationStmt: defining(() => 'ALTER TEXT SEARCH CONFIGURATION', alterConfiguration),
  AlterTSDictionaryStmt: defining(() => 'ALTER TEXT SEARCH DICTIONARY', alterDictionary),
  AlterTableStmt: defining(({ objtype }) => `ALTER ${wordsOf(objtype)}`, alterTable),
  AlterSeqStmt: defining(() => 'ALTER SEQUENCE', alterSequence),
  AlterEnumStmt: defining(() => 'ALTER TYPE', alterEnum),
  AlterObjectSchemaStmt: defining(({ objectType }) => `ALTER ${wordsOf(objectType)}`, setNamespace),
  AlterOwnerStmt: defining(
    ({ objectType }) => `ALTER ${wordsOf(objectType)}`,
    (edit, { objectType = '', object, newowner }) =>
      changeOwner(edit, objectNamed(edit.names, objectType, object), newowner),
  ),
  CreatePolicyStmt: defining(() => 'CREATE POLICY', createPolicy),
  AlterPolicyStmt: defining(() => 'ALTER POLICY', alterPolicy),
  RenameStmt: defining((statement) => `ALTER ${wordsOf(renamedKind(statement))}`, rename),
  CommentStmt: defining(() => 'COMMENT', setComment),
  DropStmt: freeing(defining(({ removeType }) => `DROP ${wordsOf(removeType)}`, dropObjects)),
  DropTableSpaceStmt: defining(
    () => 'DROP TABLESPACE',
    (edit, { tablespacename, missing_ok }) => dropAbsent(edit, 'tablespace', tablespacename, missing_ok),
  ),
  DropSubscriptionStmt: defining(
    () => 'DROP SUBSCRIPTION',
    (edit, { subname, missing_ok }) => dropAbsent(edit, 'subscription', subname, missing_ok),
  ),
  DropUserMappingStmt: defining(
    () => 'DROP USER MAPPING',
    (edit, { servername, missing_ok }) => dropAbsent(edit, 'server', servername, missing_ok),
  ),
  TruncateStmt: freeing(function* run(frame, statement) {
    const tag = 'TRUNCATE TABLE';
    if (statement.restart_seqs)
      return yield* defining(
        () => tag,
        (edit) => truncate(frame, statement, edit),
      )(frame, statement);
    frame.admitWrite(tag);
    return yield* tagged(tag, truncate(frame, statement));
  }),
  LockStmt: (frame, statement) => tagged('LOCK TABLE', lockTables(frame, statement)),
  VacuumStmt: (frame, statement) => tagged(statement.is_vacuumcmd ? 'VACUUM' : 'ANALYZE', vacuum(frame, statement)),
  ConstraintsSetStmt: (frame, statement) => tagged('SET CONSTRAINTS', setConstraints(frame, statement)),
};

export function isCommand(node: Node): boolean {
  return 'SelectStmt' in node ? node.SelectStmt.intoClause !== undefined : Object.keys(node)[0] in HANDLERS;
}

/** Gives the command's tag. */
export function runCommand(node: Node, frame: CommandFrame): Task<string> {
  const [[tag, statement]] = Object.entries(node);
  return (HANDLERS[tag as Tag] as Handler<unknown>)(frame, statement);
}

function* tagged(tag: string, work: Task): Task<string> {
  yield* work;
  return tag;
}

function defining<Statement>(tagOf: (statement: Statement) => string, change: Change<Statement>): Handler<Statement> {
  return function* define(frame, statement) {
    const tag = tagOf(statement);
    frame.admitWrite(tag);
    if (frame.isSystemDatabase && !tag.startsWith('DROP')) {
      throw new SqlError(
        SqlState.insufficientPrivilege,
        `cannot execute ${tag} in the system database, which holds no tables`,
        {
          hint: 'Run CREATE DATABASE, and connect to the new database.',
        },
      );
    }
    const result = yield* runEdit(frame, statement, (edit) => change(edit, statement) ?? undefined);
    return typeof result === 'string' ? result : tag;
  };
}

/** For commands that free space, which must work in a database that is full. */
function freeing<Statement>(handler: Handler<Statement>): Handler<Statement> {
  return (frame, statement) => withoutQuotas(frame.transaction, handler(frame, statement));
}
