// Sets a password in the catalog itself: in a stopped node's folder, or in etcd, whose nodes then hear of it.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { type Entry, FORMAT_VERSION, type UserRecord } from '../catalog/contract.ts';
import { LocalCatalog } from '../catalog/local-catalog.ts';
import { keyOf } from '../catalog/mirrored-catalog.ts';
import { withAttributes } from '../catalog/rights.ts';
import { parseVerifier, verifierFor } from '../catalog/verifier.ts';
import { EtcdClient, type EtcdSettings } from '../cluster/etcd/client.ts';
import { declareKeys, HEAD } from '../cluster/etcd/keys.ts';
import { Mirror } from '../cluster/etcd/mirror.ts';
import { REPORTS } from '../cluster/etcd/recovery.ts';

async function withPassword(users: readonly UserRecord[], name: string, password: string): Promise<UserRecord> {
  const user = users.find((each) => each.name === name);
  const salt = user?.verifier ? parseVerifier(user.verifier).salt : undefined;
  if (user) return withAttributes(user, { password: await verifierFor(password, salt) });
  const administrators = users.filter(({ isAdministrator }) => isAdministrator).map((each) => `"${each.name}"`);
  throw new Error(`there is no user "${name}". The administrators are ${administrators.join(', ')}.`);
}

export async function resetInFolder(folder: string, name: string, password: string): Promise<UserRecord> {
  const notData = new Error(`${folder} is not a node's data folder; give --data-dir`);
  if (!existsSync(join(folder, 'catalog'))) throw notData;
  const catalog = await LocalCatalog.open(folder, () => Promise.reject(notData)).catch((error: Error) => {
    throw Object.assign(error, { hint: "A lone node must be stopped first. For a cluster's node, give --etcd." });
  });
  try {
    if (catalog.clusterId !== undefined)
      throw new Error("the folder is a cluster's, whose users are in etcd; give --etcd");
    const user = await withPassword(catalog.users(), name, password);
    await catalog.edit(() => ({ users: [user] }));
    return user;
  } finally {
    await catalog.close();
  }
}

export async function resetInCluster(etcd: EtcdSettings, name: string, password: string): Promise<UserRecord> {
  const mirror = new Mirror(new EtcdClient(etcd), (error) => process.emitWarning(error as Error));
  const { cluster, catalog } = declareKeys(mirror);
  const reports = mirror.table(REPORTS, ({ value }) => value);
  try {
    await mirror.open();
    for (;;) {
      if (reports.rows.size > 0)
        throw new Error('the nodes are rebuilding etcd, which would undo the change; wait for them');
      const stored = cluster.rows.get(HEAD);
      if (!stored) throw new Error('this etcd holds no cluster; check --etcd');
      const { version, ...head } = stored;
      if (head.format !== FORMAT_VERSION) {
        throw new Error(
          `the cluster has format ${head.format}, and this version of Stint writes format ${FORMAT_VERSION}`,
        );
      }
      const users = [...catalog.rows.values()].flatMap((entry) => (entry.kind === 'login' ? entry.user : []));
      const entry: Entry = { kind: 'login', user: await withPassword(users, name, password) };
      const operations = [cluster.put(HEAD, head), catalog.put(keyOf(entry), entry)];
      if (await mirror.transact([cluster.hasVersion(HEAD, version)], operations)) return entry.user;
    }
  } finally {
    mirror.close();
  }
}
