// Finds the database of a token, so that a request need not name it.
import type { ClusterCatalog, UserRecord } from '../../catalog/contract.ts';
import type { DatabaseRecord } from '../../catalog/databases.ts';
import { loginByDigest } from '../../catalog/logins.ts';
import { digestOfToken } from '../../catalog/tokens.ts';

export class TokenIndex {
  private readonly databaseIds = new Map<string, string>();
  private readonly digests = new Map<string, readonly string[]>();

  constructor(private readonly catalog: ClusterCatalog) {
    for (const database of catalog.databases()) this.update(database);
    catalog.onChange(({ added, replaced, removed }) => {
      for (const entry of removed) if (entry.kind === 'database') this.update({ id: entry.database.id });
      for (const entry of [...added, ...replaced]) if (entry.kind === 'database') this.update(entry.database);
    });
  }

  loginOf(token: string): UserRecord | undefined {
    const digest = digestOfToken(token);
    const databaseId = this.databaseIds.get(digest);
    return databaseId === undefined ? undefined : loginByDigest(this.catalog, databaseId, digest);
  }

  private update({ id, tokens = [] }: Pick<DatabaseRecord, 'id' | 'tokens'>): void {
    for (const digest of this.digests.get(id) ?? [])
      if (this.databaseIds.get(digest) === id) this.databaseIds.delete(digest);
    for (const { digest } of tokens) this.databaseIds.set(digest, id);
    if (tokens.length === 0) this.digests.delete(id);
    else
      this.digests.set(
        id,
        tokens.map(({ digest }) => digest),
      );
  }
}
