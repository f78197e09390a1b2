// The statements about databases, users, nodes and the system. They take effect at once, outside any transaction.

import type { CreatedbStmt, DropdbStmt, Node } from '@pgsql/types';
import { type Notice, SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { SYSTEM_DATABASE, SYSTEM_DATABASE_ALIAS } from '../../catalog/databases.ts';
import { duplicateDatabase, noSuchOwner } from '../../catalog/recovery.ts';
import { requireTier } from '../../catalog/tiers.ts';
import type { AccessChange } from '../../catalog/users.ts';
import { applyChanges, type OptionChanges, type Options, resolveOptions } from '../../governor/options.ts';
import type { PromoteNode, Tree } from '../../sql/parse/extensions.ts';
import type { RecoveryStatement } from '../../sql/parse/recovery.ts';
import type { TierStatement } from '../../sql/parse/tiers.ts';
import type { Caller } from '../../tenant/caller.ts';
import type { Promoted } from '../../tenant/replication.ts';
import { dropOnceIdle, irrevocable } from './catalog-waits.ts';
import { takeLocale } from './locale.ts';
import { changesOf, changesOfSet, changesOfTier, writtenOptions } from './options.ts';
import { branch, type RecoveryContext, runRecovery, takeTemplate } from './recovery.ts';
import { accessChangeOf, accessTagOf, describeAccessChange } from './users.ts';

export type AdminCommand =
  Node | Extract<Tree, { DropNode: string } | { PromoteNode: unknown } | { Recovery: unknown } | { Tier: unknown }>;

export interface AdminContext extends RecoveryContext {
  /** Also true among several statements of one request. */
  readonly inTransactionBlock: boolean;
}

/** What other threads are likely to spend on a synced write and on hashing a password. */
const ACCESS_CHANGE_US = 2000;

const TAGS: Record<string, string | undefined> = {
  CreatedbStmt: 'CREATE DATABASE',
  AlterDatabaseStmt: 'ALTER DATABASE',
  AlterDatabaseSetStmt: 'ALTER DATABASE',
  DropdbStmt: 'DROP DATABASE',
  AlterSystemStmt: 'ALTER SYSTEM',
};

function tagOf(node: AdminCommand): string | undefined {
  if ('Recovery' in node) return `${node.Recovery.action} DATABASE`;
  if ('Tier' in node) return `${node.Tier.action} TIER`;
  if ('PromoteNode' in node) return 'PROMOTE NODE';
  return 'DropNode' in node ? 'DROP NODE' : (accessTagOf(node) ?? TAGS[Object.keys(node)[0]]);
}

export function isAdminCommand(node: Node): boolean {
  return tagOf(node) !== undefined;
}

/** Returns the command tag. It needs no admission: an administrator can always lift a limit. */
export function* runAdminCommand(node: AdminCommand, context: AdminContext): Task<string> {
  const { backend } = context;
  const tag = tagOf(node) ?? '';
  // Tenants may make some changes of access, so it is the catalog that judges those.
  if (
    !backend.login.isAdministrator &&
    ('DropNode' in node || 'PromoteNode' in node || 'Recovery' in node || 'Tier' in node || !accessTagOf(node))
  ) {
    throw new SqlError(SqlState.insufficientPrivilege, `permission denied: only an administrator can run ${tag}`);
  }
  if (context.inTransactionBlock) {
    throw new SqlError(SqlState.activeSqlTransaction, `${tag} cannot run inside a transaction block`);
  }
  yield* dispatch(node, context);
  return tag;
}

function dispatch(node: AdminCommand, context: AdminContext): Task {
  const { backend } = context;
  if ('DropNode' in node) return dropNode(node.DropNode, context);
  if ('PromoteNode' in node) return promote(node.PromoteNode, context);
  if ('Recovery' in node) return recover(node.Recovery, context);
  if ('Tier' in node) return changeTier(node.Tier, context);
  if ('CreatedbStmt' in node) return createDatabase(node.CreatedbStmt, context);
  if ('DropdbStmt' in node) return dropDatabase(node.DropdbStmt, context);
  if ('AlterSystemStmt' in node)
    return alterSystem(changesOfSet(node.AlterSystemStmt.setstmt ?? {}, 'cluster'), context);
  if ('AlterDatabaseStmt' in node) {
    const { dbname = '', options } = node.AlterDatabaseStmt;
    return alterDatabase(dbname, changesOf(writtenOptions(options)), context);
  }
  if ('AlterDatabaseSetStmt' in node) {
    const { dbname = '', setstmt = {} } = node.AlterDatabaseSetStmt;
    return alterDatabase(dbname, changesOfSet(setstmt, 'database'), context);
  }
  return changeAccess(accessChangeOf(node, backend.login.userName), context);
}

export function* changeAccess(
  change: AccessChange,
  { backend, cluster, notice }: Omit<AdminContext, 'inTransactionBlock' | 'format'>,
): Task {
  const { database, login, query } = backend;
  const { sessionId, userName } = login;
  database.chargeRelay(ACCESS_CHANGE_US);
  const skipped = yield* irrevocable(cluster.catalog.changeAccess(sessionId, change));
  for (const name of skipped) {
    const message = `role "${name}" does not exist, skipping`;
    notice({ severity: 'NOTICE', code: SqlState.successfulCompletion, message });
  }
  const event = {
    reason: 'access_changed',
    message: describeAccessChange(change),
    userName,
    queryNumber: query?.number,
  };
  // A tenant's changes go in its own log, where they cannot crowd out what administrators did.
  if (login.isAdministrator) cluster.events.add({ ...event, database: { id: undefined, name: SYSTEM_DATABASE } });
  else database.events.add(event);
}

function* createDatabase({ dbname = '', options }: CreatedbStmt, context: AdminContext): Task {
  const { backend, cluster } = context;
  const written = writtenOptions(options);
  const owner = written.get('owner') ?? backend.login.userName;
  written.delete('owner');
  const template = takeTemplate(written, context);
  const locale = takeLocale(written);
  const changes = changesOf(written);
  const stored = applyChanges(locale, changes);
  const clauses = [`created for ${owner}`, ...describe(changes)];
  if (isSystem(dbname)) throw duplicateDatabase(dbname);
  if (template) {
    // If the catalog were the first to refuse it, the copy's files would stay until the next start.
    requireTier(cluster.settings, stored.tier);
    clauses.push(yield* branch(template, { name: dbname, owner, options: stored }, context));
  } else {
    const outcome = yield* irrevocable(cluster.catalog.createDatabase(backend.login.sessionId, dbname, owner, stored));
    if (outcome !== 'done') throw outcome === 'duplicate' ? duplicateDatabase(dbname) : noSuchOwner(owner);
  }
  yield* note(context, 'database_created', dbname, clauses);
  if (resolveOptions(stored, cluster.settings).cpu_rate) yield* checkPromises(context);
  if (changes.primary_node) yield* checkPrimaryNode(changes.primary_node, context);
  yield* checkMinCopies(dbname, changes, context);
}

function* alterDatabase(name: string, changes: OptionChanges, context: AdminContext): Task {
  const { backend, cluster } = context;
  if (isSystem(name))
    throw new SqlError(SqlState.wrongObjectType, `database "${name}" is never limited, and has no options`);
  const outcome = yield* irrevocable(cluster.catalog.alterDatabase(backend.login.sessionId, name, changes));
  if (outcome === 'missing') throw missing(name);
  yield* note(context, 'option_changed', name, describe(changes));
  yield* warnOf(changes, context);
  yield* checkMinCopies(name, changes, context);
}

function* alterSystem(changes: OptionChanges, context: AdminContext): Task {
  const { backend, cluster } = context;
  yield* irrevocable(cluster.catalog.alterSystem(backend.login.sessionId, changes));
  yield* note(context, 'option_changed', SYSTEM_DATABASE, describe(changes));
  yield* warnOf(changes, context);
  yield* checkMinCopies(SYSTEM_DATABASE, changes, context);
}

function* changeTier(statement: TierStatement, context: AdminContext): Task {
  const { backend, cluster, notice } = context;
  const { action, name, isConditional } = statement;
  const changes = changesOfTier(statement);
  if (
    yield* irrevocable(cluster.catalog.changeTier(backend.login.sessionId, { action, name, isConditional, changes }))
  ) {
    yield* note(context, 'tier_changed', SYSTEM_DATABASE, [`${action} TIER ${name}`, ...describe(changes)]);
    return yield* warnOf(changes, context);
  }
  const message = `tier "${name}" ${action === 'CREATE' ? 'already exists' : 'does not exist'}, skipping`;
  notice({ severity: 'NOTICE', code: SqlState.successfulCompletion, message });
}

function* warnOf(changes: OptionChanges, context: AdminContext): Task {
  if ('cpu_rate' in changes || 'tier' in changes) yield* checkPromises(context);
  if (changes.primary_node) yield* checkPrimaryNode(changes.primary_node, context);
}

/** It is no error, since a backup from another cluster must still restore. */
function* checkPrimaryNode(nodeId: string, { cluster, notice }: AdminContext): Task {
  const node = (yield* irrevocable(cluster.peers.nodes())).find(({ id }) => id === nodeId);
  const obstacle = node?.role === 'rdonly' ? node.role : (node?.state ?? 'not in sys.nodes');
  if (obstacle === 'serving') return;
  const message = `primary_node has no effect for as long as node ${nodeId} is ${obstacle}`;
  notice({ severity: 'WARNING', code: SqlState.warning, message });
}

/** A rate reserves nothing, so promising too much is allowed. */
function* checkPromises(context: AdminContext): Task {
  const { cluster, notice } = context;
  const excess = yield* irrevocable(cluster.catalog.newOvercommitment());
  if (!excess) return;
  const message = `the databases' cpu_rate adds up to ${excess.promisedRate}, more than the ${excess.capacityRate} that this node can run`;
  const hint = 'When they are all busy, they share the node by cpu_weight and some get less than their rate.';
  notice({ severity: 'WARNING', code: SqlState.warning, message, hint });
  yield* note(context, 'overcommitted', SYSTEM_DATABASE, [message]);
}

function* dropDatabase({ dbname = '', missing_ok, options }: DropdbStmt, context: AdminContext): Task {
  const { backend, cluster } = context;
  if (isSystem(dbname)) throw new SqlError(SqlState.wrongObjectType, 'cannot drop the system database');
  if (dbname === backend.database.name)
    throw new SqlError(SqlState.objectInUse, 'cannot drop the currently open database');
  const outcome = yield* writtenOptions(options).has('force')
    ? irrevocable(cluster.catalog.dropDatabase(backend.login.sessionId, dbname, 'force'))
    : dropOnceIdle(dbname, context);
  if (outcome === 'in use') {
    const hint = 'Close its sessions, or use DROP DATABASE ... WITH (FORCE).';
    throw new SqlError(SqlState.objectInUse, `database "${dbname}" is being accessed by other users`, { hint });
  }
  if (outcome === 'done') return yield* note(context, 'database_dropped', dbname, ['dropped']);
  if (!missing_ok) throw missing(dbname);
  const message = `${missing(dbname).message}, skipping`;
  context.notice({ severity: 'NOTICE', code: SqlState.successfulCompletion, message });
}

function* recover(statement: RecoveryStatement, context: AdminContext): Task {
  const [reason, name, clause] = yield* runRecovery(statement, context);
  yield* note(context, reason, name, [clause]);
}

function* dropNode(nodeId: string, context: AdminContext): Task {
  const { backend, cluster } = context;
  yield* irrevocable(cluster.catalog.dropNode(backend.login.sessionId, nodeId));
  yield* note(context, 'node_dropped', SYSTEM_DATABASE, [`node ${nodeId} dropped`]);
}

function* promote(statement: PromoteNode, context: AdminContext): Task {
  const outcome = yield* irrevocable(promoteNode(statement, context));
  context.notice(outcome);
  yield* note(context, 'node_promoted', statement.database, [outcome.message]);
}

function* checkMinCopies(name: string, changes: OptionChanges, { cluster, notice }: AdminContext): Task {
  if (!('min_copies' in changes || 'replicas' in changes)) return;
  const { settings, replication } = cluster;
  const own = (yield* irrevocable(cluster.catalog.database(name)))?.options ?? {};
  const warning = minCopiesWarning(resolveOptions(own, settings), !replication);
  if (warning) notice(warning);
}

function* note({ backend, cluster }: Caller, reason: string, name: string, clauses: readonly string[]): Task {
  const id = (yield* irrevocable(cluster.catalog.database(name)))?.id;
  const origin = { userName: backend.login.userName, queryNumber: backend.query?.number };
  cluster.events.add({ reason, message: clauses.join('; '), database: { id, name }, ...origin });
}

function describe(changes: OptionChanges): string[] {
  return Object.entries(changes).map(([name, value]) => (value === null ? `${name} reset` : `${name} set to ${value}`));
}

function isSystem(name: string): boolean {
  return name === SYSTEM_DATABASE || name === SYSTEM_DATABASE_ALIAS;
}

function missing(name: string): SqlError {
  return new SqlError(SqlState.invalidCatalogName, `database "${name}" does not exist`);
}

// What administrators do to the copies of a database, and the warnings that they get about them.

async function promoteNode({ nodeId, database }: PromoteNode, { backend, cluster }: Caller): Promise<Notice> {
  const { replication } = cluster;
  if (!replication) throw new SqlError(SqlState.objectNotInPrerequisiteState, 'this node is not part of a cluster');
  return noticeOf(nodeId, await replication.promote(backend.login.sessionId, nodeId, database));
}

function noticeOf(nodeId: string, promoted: Promoted): Notice {
  if (promoted.kind === 'unneeded') {
    const message = `node ${nodeId} is the primary, and no commit was given up`;
    return { severity: 'NOTICE', code: SqlState.successfulCompletion, message };
  }
  if (promoted.kind === 'alone') {
    return warning(`node ${nodeId} is the primary, and goes on without the other copies until they are back`);
  }
  const { position, recordedPosition } = promoted;
  const message = `node ${nodeId} is the primary, with the commits up to ${position}; the last on record was ${recordedPosition}`;
  return { ...warning(message), hint: 'A node that comes back with later commits keeps them in its displaced folder.' };
}

/** It is no error, since a backup from a larger cluster must still restore. */
function minCopiesWarning({ min_copies, replicas, replication }: Options, isLone: boolean): Notice | undefined {
  if (min_copies <= 1) return undefined;
  if (isLone) return warning('min_copies has no effect until this node joins a cluster');
  if (replication !== 'sync') return warning("min_copies has no effect unless replication is 'sync'");
  if (min_copies <= replicas + 1) return undefined;
  return warning(`writes will be refused: min_copies is ${min_copies}, and replicas = ${replicas} gives fewer copies`);
}

function warning(message: string): Notice {
  return { severity: 'WARNING', code: SqlState.warning, message };
}
