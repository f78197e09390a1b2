// A data folder's entry into a cluster. A lone node brings its databases and users with it.
// 1. Whatever can refuse the folder is checked before it or the cluster is changed.
// 2. The folder is marked as the cluster's before any entry is copied, and emptied only after the last. A start that is
//    cut short in between is finished by the next.
// 3. A folder brings its entries only once. A copy of it from before then would undo what the cluster has dropped since.
import { isDeepStrictEqual } from 'node:util';
import { ADMIN_USER, type Entry, FORMAT_VERSION, type UserRecord } from '../../catalog/contract.ts';
import { type DatabaseRecord, SYSTEM_DATABASE } from '../../catalog/databases.ts';
import type { LocalCatalog } from '../../catalog/local-catalog.ts';
import { databaseEntries, userEntries } from '../../catalog/mirrored-catalog.ts';
import { DATABASE_OPTION_NAMES, givenOptions } from '../../governor/options.ts';
import type { Log, NodeRole } from '../contract.ts';
import { adoptedPlacement } from '../replication/placement.ts';
import type { EtcdCatalog } from './etcd-catalog.ts';
import type { Keys } from './keys.ts';
import { inRuns, type Operation } from './transaction.ts';

const NAMES_SHOWN = 10;
/** An upper bound on what a catalog entry's key and placement add to a transaction. */
const BYTES_BESIDE_ENTRY = 1000;

export function checkCluster({ clusterId }: LocalCatalog, { head }: EtcdCatalog): void {
  if (head && head.format > FORMAT_VERSION) {
    throw new Error(`the cluster has format ${head.format}, and this version of Stint reads format ${FORMAT_VERSION}`);
  }
  if (clusterId === undefined || clusterId === head?.id) return;
  const found = head ? `cluster ${head.id}` : 'no cluster';
  const advice = 'check --etcd, or restore etcd from a backup';
  throw new Error(`the data folder belongs to cluster ${clusterId}, and this etcd holds ${found}; ${advice}`);
}

/** Gives whether the folder's `admin` has been replaced by the cluster's. */
export async function enrol(
  local: LocalCatalog,
  shared: EtcdCatalog,
  keys: Keys,
  role: NodeRole,
  log: Log,
): Promise<boolean> {
  const system = local.database(SYSTEM_DATABASE);
  if (!system) return false;
  const tenants = local.databases().filter((database) => database !== system);
  if (hasJoinedBefore(local, shared, keys)) {
    await readmit(local, shared, log);
    return false;
  }
  if (role === 'rdonly' && tenants.length > 0) {
    throw new Error('a node that brings databases must be their primary; join with --role replica first');
  }
  // A cluster is known by its `system` database, so a founder that crashed here still knows that it is one.
  if (!shared.head) await shared.found(system.id, foundingEntries(local, system));
  const clusterId = shared.head?.id as string;
  const isFounder = clusterId === system.id;
  // An ordinary user who has that name is no stand-in, and so clashes.
  const admin = !isFounder && shared.user(ADMIN_USER)?.isAdministrator ? shared.user(ADMIN_USER) : undefined;
  const replaced = admin && local.user(ADMIN_USER);
  const users = local.users().filter((user) => user !== replaced);
  const databases = tenants
    .map((database) => (isFounder ? database : withSettings(database, local)))
    .map((database) => (replaced ? withUserReplaced(database, replaced.id, admin.id) : database));
  const entries = [...userEntries(users), ...databaseEntries(databases)];
  const tombstones = local.tombstones().map((id): Entry => ({ kind: 'tombstone', id }));
  const dropped = local.dropped().map((each): Entry => ({ ...each, kind: 'dropped' }));
  missingFrom(shared, entries);
  await local.commitTo(clusterId);
  await copy([...entries, ...dropped, ...tombstones], shared, keys);
  await local.empty(clusterId);
  return !isFounder;
}

function hasJoinedBefore(local: LocalCatalog, shared: EtcdCatalog, { nodes }: Keys): boolean {
  if ([...nodes.rows.values()].some(({ id }) => id === local.nodeId)) return true;
  // The node may have been dropped. A founder that was cut short has given the cluster only `system`.
  const isShared = ({ id, name }: DatabaseRecord): boolean => name !== SYSTEM_DATABASE && !!shared.databaseById(id);
  return local.clusterId === undefined && local.databases().some(isShared);
}

/** A database that the cluster lacks may also have been made while the old folder ran alone, so it is not forgotten. */
async function readmit(local: LocalCatalog, shared: EtcdCatalog, log: Log): Promise<void> {
  const cause = 'the data folder is from before its node joined this cluster';
  const strays = local.databases().filter(({ id, name }) => name !== SYSTEM_DATABASE && !shared.databaseById(id));
  if (strays.length > 0) {
    const names = listed(strays.map(({ name }) => `database "${name}"`));
    const advice = 'Put the latest folder back, or start this one without --etcd, and back up and drop each of those';
    throw new Error(`cannot join: ${cause}, and the cluster has dropped or never had ${names}. ${advice}`);
  }
  const leftOut = local.users().flatMap(({ name }) => (shared.user(name) ? [] : name));
  log.warn({ usersLeftOut: listed(leftOut) }, `${cause}, so its users and options are not taken`);
  await local.empty(shared.head?.id as string);
}

function listed(names: readonly string[]): string {
  const more = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : '';
  return names.slice(0, NAMES_SHOWN).join(', ') + more;
}

function foundingEntries(local: LocalCatalog, system: DatabaseRecord): Entry[] {
  const administrator = local.users().find((user) => user.isAdministrator && user.canLogIn) as UserRecord;
  const { settings: options, secret } = local;
  return [
    { kind: 'settings', options },
    { kind: 'secret', secret },
    ...userEntries([administrator]),
    ...databaseEntries([system]),
  ];
}

function withUserReplaced(database: DatabaseRecord, oldId: string, newId: string): DatabaseRecord {
  const replace = (id: string): string => (id === oldId ? newId : id);
  return {
    ...database,
    ownerId: replace(database.ownerId),
    granteeIds: database.granteeIds?.map(replace),
    entrantIds: database.entrantIds?.map(replace),
  };
}

/** The cluster has defaults of its own, so what ALTER SYSTEM and its tier had set moves into the database. */
function withSettings(database: DatabaseRecord, { settings }: LocalCatalog): DatabaseRecord {
  const inherited = Object.entries(givenOptions(database.options, settings)).filter(([name]) =>
    DATABASE_OPTION_NAMES.some((own) => own === name),
  );
  const { tier: _, ...options } = { ...Object.fromEntries(inherited), ...database.options };
  return { ...database, options };
}

async function copy(entries: readonly Entry[], shared: EtcdCatalog, { placements }: Keys): Promise<void> {
  // The node has no lease yet, so each is given a new epoch on first use.
  const placement = adoptedPlacement({ id: shared.nodeId, incarnation: 0 });
  const placing = (put: readonly Entry[]): Operation[] =>
    put.flatMap((entry) => ('database' in entry ? placements.put(entry.database.id, placement) : []));
  const bytesOf = (entry: Entry): number => Buffer.byteLength(JSON.stringify(entry)) + BYTES_BESIDE_ENTRY;
  for (const run of inRuns(entries, bytesOf)) {
    await shared.commit(() => ({ put: missingFrom(shared, run), result: undefined }), placing);
  }
}

/** The entries that the cluster does not have yet. Throws if it has something else under one of their names. */
function missingFrom(shared: EtcdCatalog, entries: readonly Entry[]): Entry[] {
  const dropped = new Set([...shared.tombstones(), ...shared.dropped().map(({ database }) => database.id)]);
  const missing = entries.filter((entry) => {
    if (entry.kind === 'login') return !isDeepStrictEqual(entry.user, shared.user(entry.user.name));
    return !('database' in entry) || !(shared.databaseById(entry.database.id) || dropped.has(entry.database.id));
  });
  const clashes = missing.flatMap((entry) => {
    if (entry.kind === 'login' && shared.user(entry.user.name)) return `user "${entry.user.name}"`;
    return entry.kind === 'database' && shared.database(entry.database.name) ? `database "${entry.database.name}"` : [];
  });
  if (clashes.length === 0) return missing;
  const names = listed(clashes);
  throw new Error(`cannot join: both this node and the cluster have ${names}; rename or drop one of each pair`);
}
