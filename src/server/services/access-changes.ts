// Carries out changes of users, owners and grants, and ends the sessions that they shut out.
import { SqlError, SqlState } from '../../base/errors.ts';
import type { CatalogEdit, ClusterCatalog, UserRecord } from '../../catalog/contract.ts';
import { SYSTEM_DATABASE } from '../../catalog/databases.ts';
import { type Description, describeDatabase, describeSystem } from '../../catalog/description.ts';
import { saltOf } from '../../catalog/logins.ts';
import { decideAccess, hasEveryRight, managesTokens, mayUse } from '../../catalog/rights.ts';
import type { TokenSummary } from '../../catalog/tokens.ts';
import type { AccessCatalog, AccessChange, GrantSummary, UserSummary } from '../../catalog/users.ts';
import { createVerifier, verifierFor } from '../../catalog/verifier.ts';
import { describeAccessChange } from '../../commands/admin/users.ts';
import { log } from '../reporting/log.ts';
import type { Router } from '../threads/router.ts';

async function withVerifier(catalog: ClusterCatalog, change: AccessChange): Promise<AccessChange> {
  if (change.kind === 'create token' && change.text !== undefined) {
    const verifier = await createVerifier(change.text, saltOf(catalog, change.user));
    return { ...change, token: { ...change.token, verifier } };
  }
  if (!('attributes' in change) || typeof change.attributes.password !== 'string') return change;
  const password = await verifierFor(
    change.attributes.password,
    change.kind === 'alter user' ? saltOf(catalog, change.name) : undefined,
  );
  return { ...change, attributes: { ...change.attributes, password } };
}

function summaryOf({ id, name, isAdministrator, canLogIn }: UserRecord): UserSummary {
  return { id, name, isAdministrator, canLogIn };
}

export class AccessChanges implements AccessCatalog {
  /** Changes are made one at a time, so a tenant with many connections could otherwise queue ahead of everyone. */
  private readonly tenantsWaiting = new Set<string>();

  constructor(
    private readonly catalog: ClusterCatalog,
    private readonly router: Router,
    private readonly knowsRights: () => boolean,
  ) {}

  async changeAccess(sessionId: number, change: AccessChange): Promise<string[]> {
    const { id, name, isAdministrator } = this.router.userOf(sessionId);
    if (this.tenantsWaiting.has(id)) {
      throw new SqlError(SqlState.objectInUse, `user "${name}" has another change of access under way`);
    }
    if (!isAdministrator) this.tenantsWaiting.add(id);
    try {
      return await this.apply(sessionId, name, await withVerifier(this.catalog, change));
    } finally {
      this.tenantsWaiting.delete(id);
    }
  }

  async users(sessionId: number): Promise<UserSummary[]> {
    const reader = this.router.userOf(sessionId);
    const visible = reader.isAdministrator ? this.catalog.users() : [reader];
    return visible.map((user) => ({ ...summaryOf(user), settings: user.settings }));
  }

  async userNamed(name: string): Promise<UserSummary | undefined> {
    const user = this.catalog.user(name);
    return user && summaryOf(user);
  }

  async grants(sessionId: number, databaseId?: string): Promise<GrantSummary[]> {
    const { catalog } = this;
    const reader = this.router.userOf(sessionId);
    const records = databaseId === undefined ? catalog.databases() : [catalog.databaseById(databaseId) ?? []].flat();
    return records.flatMap((record) => {
      if (!mayUse(reader, record)) return [];
      const { id, name: database, ownerId, granteeIds = [], entrantIds = [] } = record;
      const seesAll = hasEveryRight(reader, record);
      const isShown = (userId: string): boolean => userId !== ownerId && (seesAll || userId === reader.id);
      const holders = { owner: [ownerId], all: granteeIds.filter(isShown), connect: entrantIds.filter(isShown) };
      return (['owner', 'all', 'connect'] as const).flatMap((privilege) =>
        holders[privilege]
          .flatMap((userId) => catalog.userById(userId) ?? [])
          .map((user) => ({ databaseId: id, database, user: summaryOf(user), privilege })),
      );
    });
  }

  async tokens(sessionId: number, databaseId?: string): Promise<TokenSummary[]> {
    const { catalog } = this;
    const reader = this.router.userOf(sessionId);
    const records = databaseId === undefined ? catalog.databases() : [catalog.databaseById(databaseId) ?? []].flat();
    return records.flatMap((record) =>
      (record.tokens ?? []).flatMap(({ userId, digest, verifier: _, ...token }) => {
        const isOwn = reader.token ? reader.token.digest === digest : reader.id === userId;
        const userName = catalog.userById(userId)?.name ?? '';
        return isOwn || managesTokens(reader, record) ? { ...token, database: record.name, userName } : [];
      }),
    );
  }

  async describe(sessionId: number, databaseId: string): Promise<Description> {
    const { catalog } = this;
    this.router.administratorOf(sessionId);
    if (!this.knowsRights()) {
      const message = 'this node is cut off from etcd, so its users and their rights may be out of date';
      throw new SqlError(SqlState.cannotConnectNow, message, { reason: 'no_primary', hint: 'Use another node.' });
    }
    const record = catalog.databaseById(databaseId);
    if (!record) throw new SqlError(SqlState.invalidCatalogName, 'the database has been dropped');
    if (record.name === SYSTEM_DATABASE) return describeSystem(record, catalog.settings, catalog.users());
    return describeDatabase(record, catalog.settings, (id) => catalog.userById(id));
  }

  private async apply(sessionId: number, userName: string, change: AccessChange): Promise<string[]> {
    const { catalog, router } = this;
    const decide = (): CatalogEdit => decideAccess(catalog, router.userOf(sessionId), change);
    const edit = await router.changeAccess(sessionId, () => catalog.edit(decide));
    log.info({ user: userName }, describeAccessChange(change));
    const dropped = new Set(edit.droppedUsers?.map(({ name }) => name));
    return change.kind === 'drop users' ? change.names.filter((name) => !dropped.has(name)) : [];
  }
}
