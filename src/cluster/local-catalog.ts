// The catalog in a node's data folder: a level store. It holds the node's identity, and a lone node's entries.
// 1. Holding the store open is what locks the data folder.
// 2. Changes run one at a time, and each is one synced batch.
// 3. After a failed write level loses later ones silently, so the store is reopened before the next.
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Level } from 'level';
import { v4 as uuid } from 'uuid';
import { SqlError, SqlState } from '../base/errors.ts';
import { SYSTEM_DATABASE } from '../executor/catalog.ts';
import { ADMIN_USER, type Entry } from './catalog.ts';
import { type Decision, keyOf, MirroredCatalog } from './mirrored-catalog.ts';
import { createVerifier } from './verifier.ts';

const FORMAT_VERSION = 1;
const IDENTITY_KEY = 'node';

/** Only `format` is sure to keep its meaning in later versions. */
interface Identity {
  readonly kind: 'node';
  readonly format: number;
  readonly id: string;
  readonly clusterId?: string;
}

type Store = Level<string, Entry | Identity>;

function explainOpening(error: unknown, dataDirectory: string): Error {
  const cause = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
  if (cause.code === 'LEVEL_LOCKED') return new Error(`the data folder ${dataDirectory} is in use by another node`);
  return new Error(`cannot open the data folder ${dataDirectory}: ${cause.message}`);
}

export class LocalCatalog extends MirroredCatalog {
  private identity: Identity = { kind: 'node', format: FORMAT_VERSION, id: uuid() };
  private mustReopen = false;

  private constructor(private readonly store: Store) {
    super();
  }

  /** `firstPassword` is asked for the administrator's password if the folder is new. */
  static async open(dataDirectory: string, firstPassword: () => Promise<string>): Promise<LocalCatalog> {
    const store: Store = new Level(join(dataDirectory, 'catalog'), { valueEncoding: 'json' });
    const catalog = new LocalCatalog(store);
    try {
      await store.open();
      if (await store.has(IDENTITY_KEY)) await catalog.load();
      else await catalog.initialise(await firstPassword());
      return catalog;
    } catch (error) {
      await store.close();
      throw explainOpening(error, dataDirectory);
    }
  }

  get nodeId(): string {
    return this.identity.id;
  }

  /** The cluster that the folder belongs to, if any. */
  get clusterId(): string | undefined {
    return this.identity.clusterId;
  }

  /** From here on the folder serves only in that cluster. */
  async commitTo(clusterId: string): Promise<void> {
    this.identity = { ...this.identity, clusterId };
    await this.write([], []);
  }

  /** The cluster has taken over every entry. */
  empty(): Promise<void> {
    return this.write([], [...this.entries.values()]);
  }

  override async close(): Promise<void> {
    await super.close();
    await this.store.close();
  }

  protected async change<Result>(decide: () => Decision<Result>): Promise<Result> {
    const outcome = await this.inTurn(async () => {
      try {
        if (this.mustReopen) await this.reopen();
        const { put = [], remove = [], result } = decide();
        if (put.length + remove.length > 0) await this.write(put, remove);
        return result;
      } catch (error) {
        if (error instanceof SqlError) throw error;
        this.mustReopen = true;
        throw new SqlError(SqlState.ioError, `could not write the catalog: ${(error as Error).message}`);
      }
    });
    await this.inForce();
    return outcome;
  }

  private async initialise(password: string): Promise<void> {
    const verifier = await createVerifier(password);
    const admin: Entry = { kind: 'user', user: { name: ADMIN_USER, isAdministrator: true, canLogIn: true, verifier } };
    const database = { id: uuid(), name: SYSTEM_DATABASE, owner: ADMIN_USER, options: {} };
    await this.write([admin, { kind: 'database', database }], []);
  }

  private async load(): Promise<void> {
    this.identity = (await this.store.get(IDENTITY_KEY)) as Identity;
    const { format } = this.identity;
    if (format !== FORMAT_VERSION) {
      throw new Error(`it has format ${format}, and this version of Stint reads format ${FORMAT_VERSION}`);
    }
    const stored = (await this.store.values().all()).filter((entry) => entry.kind !== 'node');
    const keys = new Set(stored.map(keyOf));
    this.absorb(
      stored.filter((entry) => !isDeepStrictEqual(entry, this.entries.get(keyOf(entry)))),
      [...this.entries.values()].filter((entry) => !keys.has(keyOf(entry))),
    );
  }

  private async reopen(): Promise<void> {
    await this.store.close();
    await this.store.open();
    await this.load();
    this.mustReopen = false;
  }

  private async write(entries: readonly Entry[], removed: readonly Entry[]): Promise<void> {
    const puts = entries.map((value) => ({ type: 'put', key: keyOf(value), value }) as const);
    const deletions = removed.map((entry) => ({ type: 'del', key: keyOf(entry) }) as const);
    const identity = { type: 'put', key: IDENTITY_KEY, value: this.identity } as const;
    await this.store.batch<string, Entry | Identity>([identity, ...puts, ...deletions], { sync: true });
    this.absorb(entries, removed);
  }
}
