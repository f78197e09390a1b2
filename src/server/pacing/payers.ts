// Finds who pays for a piece of the main thread's work.
// 1. A database pays only for users who have proved who they are, and who may use it.
// 2. What names no such database is paid by its user, and what has no user by its address.
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { LIMITS } from '../../base/limits.ts';
import type { ClusterCatalog, UserRecord } from '../../catalog/contract.ts';
import type { DatabaseRecord } from '../../catalog/databases.ts';
import { mayUse } from '../../catalog/rights.ts';
import type { DoorBill } from '../../governor/meter.ts';
import type { Options, StoredOptions } from '../../governor/options.ts';
import { optionsOf } from '../../tenant/database.ts';
import type { Executors } from '../threads/executors.ts';
import { Allowance } from './allowance.ts';
import { Arrivals } from './arrivals.ts';
import { DatabasePayer } from './database-payer.ts';
import type { DoorMeter } from './meter.ts';

/**
 * An address has an allowance for each, so that one kind cannot delay another. `hang-ups` is for TLS handshakes whose
 * clients did not wait for their answers, and can therefore be paced only before the next handshake.
 */
export type AddressUse = 'failures' | 'public' | 'hang-ups';

/** While a database has no primary, each of its bills counts as paid after this long. */
const UNDELIVERED_MS = 250;

export interface PayerParts {
  readonly catalog: ClusterCatalog;
  readonly executors: Executors;
  settings(): StoredOptions;
}

export class Payers {
  /** Set in a cluster. Gives nothing if this node is the database's primary. */
  sendToPrimary: ((databaseId: string, bill: DoorBill) => Promise<void> | undefined) | undefined;
  /** For administrators' work that names no database, and for their backups. */
  readonly node: Allowance;
  readonly arrivals: Arrivals;
  private readonly databases = new Map<string, DatabasePayer>();
  private readonly users = new LRUCache<string, Allowance>({ max: LIMITS.allowances });
  private readonly addresses = new LRUCache<string, Allowance>({ max: LIMITS.allowances });
  private catalogChanges = 0;

  constructor(
    readonly meter: DoorMeter,
    private readonly parts: PayerParts,
  ) {
    this.node = new Allowance(meter, 0, 0);
    this.arrivals = new Arrivals(meter.clock);
    parts.catalog.onChange(({ removed }) => {
      this.catalogChanges++;
      for (const entry of removed) if (entry.kind === 'database') this.databases.delete(entry.database.id);
    });
  }

  ofDatabaseNamed(user: UserRecord, name: string): DatabasePayer | undefined {
    const record = this.parts.catalog.database(name);
    return record && mayUse(user, record) ? this.ofDatabase(record) : undefined;
  }

  /** Without a user, the caller has checked the right to it. */
  ofDatabaseId(id: string, user?: UserRecord): DatabasePayer | undefined {
    const record = this.parts.catalog.databaseById(id);
    return record && (!user || mayUse(user, record)) ? this.ofDatabase(record) : undefined;
  }

  ofUser({ name, isAdministrator }: UserRecord): Allowance {
    return isAdministrator ? this.node : this.allowance(this.users, name, LIMITS.userBurstUs);
  }

  ofAddress(address: string | undefined, use: AddressUse): Allowance {
    return this.allowance(this.addresses, `${use} ${address}`, LIMITS.addressBurstUs);
  }

  /** For a connection whose client left before it was answered. */
  noteHangUp(address: string | undefined, cpuUs: number, hadTlsHandshake: boolean): void {
    this.arrivals.charge(address, cpuUs);
    if (hadTlsHandshake) this.ofAddress(address, 'hang-ups').owe(cpuUs);
  }

  /** Has this node's executor pay. A database that has had no session here has no account yet, and pays nothing. */
  async payHere(id: string, bill: DoorBill): Promise<void> {
    const { executors } = this.parts;
    await executors.moveOf({ id });
    await executors.ownerOf({ id })?.call('pay', id, bill);
  }

  private allowance(cache: LRUCache<string, Allowance>, key: string, burstUs: number): Allowance {
    let allowance = cache.get(key);
    if (!allowance) {
      allowance = new Allowance(this.meter, LIMITS.allowanceRate, burstUs);
      cache.set(key, allowance);
    }
    return allowance;
  }

  private ofDatabase(record: DatabaseRecord): DatabasePayer {
    const { id } = record;
    let payer = this.databases.get(id);
    if (!payer) {
      const send = (bill: DoorBill): Promise<void> =>
        (this.sendToPrimary?.(id, bill) ?? this.payHere(id, bill)).catch(() => sleep(UNDELIVERED_MS));
      payer = new DatabasePayer(this.meter, { options: this.followOptions(record), send });
      this.databases.set(id, payer);
    }
    return payer;
  }

  /** Each request asks, and resolving options costs as much as a statement. */
  private followOptions(record: DatabaseRecord): () => Options {
    const { catalog, settings } = this.parts;
    let known: { options: Options; catalogChanges: number } | undefined;
    return () => {
      const { catalogChanges } = this;
      if (known?.catalogChanges !== catalogChanges) {
        known = { options: optionsOf(catalog.databaseById(record.id) ?? record, settings()), catalogChanges };
      }
      return known.options;
    };
  }
}
