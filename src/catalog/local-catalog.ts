// The catalog in a node's data folder: a level store. It holds the node's identity, and a lone node's entries.
// 1. The data folder is locked before anything in it is read, and until the catalog closes.
// 2. Changes run one at a time, and each is one synced batch.
// 3. After a failed write level loses later ones silently, so the store is reopened before the next.
// 4. Level passes over damage in silence, so each batch also stores a checksum of the whole catalog, and a witness counts them.
import { type FileHandle, open } from 'node:fs/promises';
import { join } from 'node:path';
import { getSystemErrorName, isDeepStrictEqual } from 'node:util';
import { crc32 } from 'node:zlib';
import koffi from 'koffi';
import { v4 as uuid } from 'uuid';
import { SqlError, SqlState } from '../base/errors.ts';
import { syncFolders } from '../storage/disk/folders.ts';
import { LevelFolder } from '../storage/disk/level-folder.ts';
import { LevelDamage } from '../storage/disk/witness.ts';
import { ADMIN_USER, type Entry, FORMAT_VERSION } from './contract.ts';
import { SYSTEM_DATABASE } from './databases.ts';
import { conversionsOf, OLD_FORMAT } from './migrate-catalog-1.ts';
import { type Decision, keyOf, MirroredCatalog, newSecret } from './mirrored-catalog.ts';
import { createVerifier } from './verifier.ts';

const IDENTITY_KEY = 'node';
const STORE_OPTIONS = { valueEncoding: 'json' };

const flock = koffi.load(null).func('int flock(int descriptor, int operation)');
const EXCLUSIVE_WITHOUT_WAITING = 6;

/** Only `format` is sure to keep its meaning in later versions. */
interface Identity {
  readonly kind: 'node';
  readonly format: number;
  readonly id: string;
  readonly clusterId?: string;
  /** How many batches have been written. */
  readonly writes: number;
}

/** The checksum is the exclusive or of those of the identity and of every entry. */
type SealedIdentity = Identity & { readonly checksum: number };

type Folder = LevelFolder<string, Entry | SealedIdentity>;

function checksumOf(key: string, value: Entry | Identity): number {
  return crc32(JSON.stringify(value), crc32(key));
}

function damaged(what: string): Error {
  return new Error(`its catalog is damaged: ${what}`);
}

/** Level's own lock comes too late for what precedes its opening, and lapses while it reopens. */
function lockFolder({ fd }: FileHandle): void {
  if (flock(fd, EXCLUSIVE_WITHOUT_WAITING) === 0) return;
  const errno = koffi.errno();
  const code = errno === koffi.os.errno.EAGAIN ? 'LEVEL_LOCKED' : undefined;
  throw Object.assign(new Error(`it cannot be locked: ${getSystemErrorName(-errno)}`), { code });
}

function explainOpening(error: unknown, dataDirectory: string): Error {
  if (error instanceof LevelDamage) return explainOpening(damaged(error.message), dataDirectory);
  const cause = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
  if (cause.code === 'LEVEL_LOCKED') return new Error(`the data folder ${dataDirectory} is in use by another node`);
  return new Error(`cannot open the data folder ${dataDirectory}: ${cause.message}`);
}

export class LocalCatalog extends MirroredCatalog {
  private identity: Identity = { kind: 'node', format: FORMAT_VERSION, id: uuid(), writes: 0 };
  /** Of the stored entries, by key and combined. */
  private checksums = new Map<string, number>();
  private checksum = 0;

  private constructor(
    private readonly lock: FileHandle,
    private readonly folder: Folder,
  ) {
    super();
  }

  /** `firstPassword` is asked for the administrator's password if the folder is new. */
  static async open(dataDirectory: string, firstPassword: () => Promise<string>): Promise<LocalCatalog> {
    const directory = join(dataDirectory, 'catalog');
    let lock: FileHandle | undefined;
    let folder: Folder | undefined;
    try {
      lock = await open(join(dataDirectory, 'lock'), 'a');
      lockFolder(lock);
      folder = await LevelFolder.open<string, Entry | SealedIdentity>(directory, STORE_OPTIONS);
      const catalog = new LocalCatalog(lock, folder);
      const { level, witness } = folder;
      if (witness.chunk !== undefined || (await level.keys({ limit: 1 }).all()).length > 0) await catalog.load();
      else {
        await syncFolders(directory);
        await catalog.initialise(await firstPassword());
      }
      // A member's folder stays fit for its old version until the cluster has been migrated.
      if (catalog.clusterId === undefined || catalog.database(SYSTEM_DATABASE)) await catalog.migrate();
      return catalog;
    } catch (error) {
      await folder?.close();
      await lock?.close();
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

  /** Brings a folder of the last format up to date, in one batch. */
  async migrate(): Promise<void> {
    if (this.identity.format === FORMAT_VERSION) return;
    const stored = (await this.folder.level.values().all()).filter((value) => value.kind !== 'node');
    const conversions = stored.length > 0 ? conversionsOf(stored) : [];
    this.identity = { ...this.identity, format: FORMAT_VERSION };
    const oldKeys = conversions.flatMap(({ oldKey }) => oldKey ?? []);
    await this.write(
      conversions.map(({ entry }) => entry),
      [],
      oldKeys,
    );
    await this.load();
  }

  /** From here on the folder serves only in that cluster. */
  async commitTo(clusterId: string): Promise<void> {
    this.identity = { ...this.identity, clusterId };
    await this.write([], []);
  }

  /** That cluster has taken over every entry. */
  empty(clusterId: string): Promise<void> {
    this.identity = { ...this.identity, clusterId };
    return this.write([], [...this.entries.values()]);
  }

  override async close(): Promise<void> {
    await super.close();
    await this.folder.close();
    await this.lock.close();
  }

  protected async change<Result>(decide: () => Decision<Result>): Promise<Result> {
    const outcome = await this.inTurn(async () => {
      try {
        if (this.folder.mustReopen) await this.folder.repair().then(() => this.load());
        const { put = [], remove = [], result } = decide();
        if (put.length + remove.length > 0) await this.write(put, remove);
        return result;
      } catch (error) {
        if (error instanceof SqlError) throw error;
        this.folder.mustReopen = true;
        throw new SqlError(SqlState.ioError, `could not write the catalog: ${(error as Error).message}`);
      }
    });
    await this.inForce();
    return outcome;
  }

  private async initialise(password: string): Promise<void> {
    const verifier = await createVerifier(password);
    const user = { id: uuid(), name: ADMIN_USER, isAdministrator: true, canLogIn: true, verifier };
    const database = { id: uuid(), name: SYSTEM_DATABASE, owner: user.name, ownerId: user.id, options: {} };
    await this.write([{ kind: 'login', user }, { kind: 'database', database }, newSecret()], []);
  }

  private async load(): Promise<void> {
    const sealed = (await this.folder.level.get(IDENTITY_KEY)) as SealedIdentity | undefined;
    if (!sealed) throw damaged("the node's identity is missing");
    const { checksum, ...identity } = sealed;
    const { format } = identity;
    if (format !== FORMAT_VERSION && format !== OLD_FORMAT) {
      throw new Error(`it has format ${format}, and this version of Stint reads format ${FORMAT_VERSION}`);
    }
    const pairs = (await this.folder.level.iterator().all()).filter(([key]) => key !== IDENTITY_KEY) as [
      string,
      Entry,
    ][];
    const checksums = new Map(pairs.map(([key, entry]) => [key, checksumOf(key, entry)]));
    const combined = [...checksums.values()].reduce((all, one) => all ^ one, 0);
    if ((combined ^ checksumOf(IDENTITY_KEY, identity)) !== checksum) throw damaged('it has a wrong checksum');
    if (identity.writes < (this.folder.witness.chunk ?? 0)) throw damaged('its newest changes are missing');
    [this.identity, this.checksums, this.checksum] = [identity, checksums, combined];
    const stored = pairs.map(([, entry]) => entry);
    const keys = new Set(stored.map(keyOf));
    this.absorb(
      stored.filter((entry) => !isDeepStrictEqual(entry, this.entries.get(keyOf(entry)))),
      [...this.entries.values()].filter((entry) => !keys.has(keyOf(entry))),
    );
  }

  private async write(entries: readonly Entry[], removed: readonly Entry[], oldKeys: string[] = []): Promise<void> {
    const puts = entries.map((value) => ({ type: 'put', key: keyOf(value), value }) as const);
    const deletions = [...removed.map(keyOf), ...oldKeys].map((key) => ({ type: 'del', key }) as const);
    // If the batch fails, these are read again before the next.
    for (const change of [...puts, ...deletions]) {
      const checksum = change.type === 'put' ? checksumOf(change.key, change.value) : 0;
      this.checksum ^= (this.checksums.get(change.key) ?? 0) ^ checksum;
      if (change.type === 'put') this.checksums.set(change.key, checksum);
      else this.checksums.delete(change.key);
    }
    this.identity = { ...this.identity, writes: this.identity.writes + 1 };
    const value = { ...this.identity, checksum: this.checksum ^ checksumOf(IDENTITY_KEY, this.identity) };
    const identity = { type: 'put', key: IDENTITY_KEY, value } as const;
    const batch = [identity, ...puts, ...deletions];
    await this.folder.write(() => this.folder.level.batch<string, Entry | SealedIdentity>(batch, { sync: true }));
    this.folder.witness.note(value.writes);
    this.absorb(entries, removed);
  }
}
