// Creates databases from a verified backup.
// 1. Each is loaded and checked under a temporary name, where only administrators can reach it.
// 2. Users, options and names follow once all have loaded.
// 3. Every step is undone if a later one fails.

import { randomBytes } from 'node:crypto';
import { pipeline } from 'node:stream/promises';
import { type Client, escapeIdentifier, escapeLiteral } from 'pg';
import { from as copyFrom } from 'pg-copy-streams';
import { LIMITS } from '../../base/limits.ts';
import { SYSTEM_DATABASE, SYSTEM_DATABASE_ALIAS } from '../../catalog/databases.ts';
import type { StoredSettings } from '../../catalog/defaults.ts';
import type { Description, SavedUser } from '../../catalog/description.ts';
import type { TokenRecord } from '../../catalog/tokens.ts';
import { formatBytes } from '../../governor/quantity.ts';
import { namesIn } from '../../session/settings/values.ts';
import { type Connector, databaseNames, using } from '../client/maintenance.ts';
import { counted, Progress } from '../terminal/progress.ts';
import { describeFailure } from './contents.ts';
import type { Block, Omission } from './format.ts';
import { usersOf } from './pieces.ts';
import { decideUsers, type Rights, type UserDecision, type UserRequest } from './restored-users.ts';

/** So that no default for tenants slows or refuses the load. It still gets only one database's share of the CPU. */
const LOADING_OPTIONS = `cpu_rate = 0 max_statement_cpu = 0 memory_quota = 0 disk_quota = 0
  work_memory = ${4 * LIMITS.backupBlockBytes} max_transaction_size = 0`;
const MESSAGE_BYTES = 64 * 1024;

interface Target {
  readonly saved: Description & { readonly bytes: number };
  readonly name: string;
  /** Its name on the node at present. */
  current: string;
}

export interface RestoreRequest extends UserRequest {
  readonly databases: readonly Omit<Target, 'current'>[];
}

function* messagesOf(records: Buffer): Iterable<Buffer> {
  for (let at = 0; at < records.length; at += MESSAGE_BYTES) yield records.subarray(at, at + MESSAGE_BYTES);
}

function isOfLocale(option: string): boolean {
  return /^lc_|locale/.test(option);
}

function localeClauses({ options }: Description): string {
  const locale = Object.entries(options).filter(([name]) => isOfLocale(name));
  return locale.map(([name, value]) => `${escapeIdentifier(name)} = ${escapeLiteral(String(value))}`).join(' ');
}

/** Leaves out `primary_node`, since the node that it names may not be one of today's. */
function assignments({ options }: Pick<Description, 'options'>): string[] {
  return Object.entries(options)
    .filter(([name]) => name !== 'primary_node' && !isOfLocale(name))
    .map(([name, value]) => `SET ${escapeIdentifier(name)} = ${escapeLiteral(String(value))}`);
}

/** A stored `search_path` is a list already, and SET would take it for one name. */
function clauses(settings: StoredSettings = []): string[] {
  return settings.map(([name, value]) => {
    const values = name === 'search_path' ? namesIn(value, name) : [value];
    return `SET ${escapeIdentifier(name)} = ${values.map(escapeLiteral).join(', ') || "''"}`;
  });
}

function creation({ id, name, isAdministrator, canLogIn, verifier }: SavedUser): string {
  const rights = `${isAdministrator ? '' : 'NO'}SUPERUSER ${canLogIn ? '' : 'NO'}LOGIN`;
  return `RESTORE USER ${escapeLiteral(id)} ${escapeIdentifier(name)} ${rights} PASSWORD ${verifier ? escapeLiteral(verifier) : 'NULL'}`;
}

function tokenCreation(token: TokenRecord, holder: SavedUser, database: string): string {
  const { name, digest, verifier, isReadOnly, createdAtUnixMs, expiresAtUnixMs = [] } = token;
  const saved = [digest, verifier, isReadOnly ? 'read_only' : 'read_write', createdAtUnixMs, expiresAtUnixMs]
    .flat()
    .join(' ');
  return `RESTORE TOKEN ${escapeIdentifier(name)} FOR ${escapeIdentifier(holder.name)} ON DATABASE ${database} AS ${escapeLiteral(saved)}`;
}

export class Restore {
  private readonly progress: Progress;
  private readonly created: Target[] = [];
  private readonly createdUsers: string[] = [];
  private readonly createdTiers: string[] = [];

  constructor(
    private readonly connector: Connector,
    private readonly signal: AbortSignal,
    private readonly skipsCheck: boolean,
    isQuiet?: boolean,
  ) {
    this.progress = new Progress(isQuiet);
  }

  /** `lacking` are the databases that were asked for and are not in the file. */
  async run(blocks: AsyncIterable<Block>, request: RestoreRequest, lacking: readonly Omission[]): Promise<void> {
    const targets = new Map<string, Target>();
    for (const { saved, name } of request.databases) {
      if (isLoadingName(name)) this.progress.warn(describeUnfinished(name));
      else targets.set(saved.name, { saved, name, current: newLoadingName() });
    }
    await using(this.connector(SYSTEM_DATABASE), async (admin) => {
      const names = await databaseNames(admin);
      const taken = new Set([SYSTEM_DATABASE, SYSTEM_DATABASE_ALIAS, ...names]);
      const clash = [...targets.values()].find(({ name }) => taken.has(name))?.name;
      if (clash) throw new Error(`database "${clash}" already exists. Drop it first, or choose a new name with --as.`);
      const [{ self }] = (await admin.query('SELECT current_user AS self')).rows;
      const decide = async (): Promise<UserDecision> =>
        decideUsers(request, { users: await usersOf(admin), hasDatabases: names.length > 0, self });
      // A wrong --owner is found before the load, but users can change while that runs.
      await decide();
      try {
        await this.load(admin, blocks, targets);
        const admission = await decide();
        await this.publish(admin, admission, request.system);
        this.report(admission);
      } catch (error) {
        this.progress.clear();
        throw new Error(`${(error as Error).message}\n${await this.undo(admin)}`);
      }
    });
    for (const failure of lacking) this.progress.warn(describeFailure(failure));
    this.progress.say(
      `Restored ${counted(targets.size, 'database')} and ${counted(this.createdUsers.length, 'user')}.`,
    );
  }

  private report({ created, found, leftOut, rights }: UserDecision): void {
    const { progress } = this;
    for (const { name, isAdministrator } of created)
      progress.say(`user ${name} was created${isAdministrator ? ' as an administrator' : ''}, with the saved password`);
    for (const name of this.createdTiers) progress.say(`tier ${name} was created`);
    for (const { name } of found) progress.say(`user ${name} exists, and keeps its password and rights`);
    for (const [name, why] of leftOut) progress.warn(`user ${name} was left out: ${why}`);
    for (const { saved, name } of this.created) {
      const { owner, grantees, entrants } = rights.get(saved.name) as Rights;
      progress.say(
        `${name}: owned by ${owner.name}, and granted to ${[...grantees, ...entrants].map((user) => user.name).join(', ') || 'nobody'}`,
      );
    }
  }

  private async load(admin: Client, blocks: AsyncIterable<Block>, targets: ReadonlyMap<string, Target>): Promise<void> {
    let loading: { target: Target; client: Client; bytes: number } | undefined;
    try {
      for await (const block of blocks) {
        this.signal.throwIfAborted();
        if (block.kind === 'database') {
          if (loading) await this.check(loading.target, loading.client);
          const target = targets.get(block.description.name);
          loading = target && { target, client: await this.create(admin, target), bytes: 0 };
        } else if (loading && block.kind === 'records') {
          await pipeline(messagesOf(block.records), loading.client.query(copyFrom('RESTORE DATABASE')));
          loading.bytes += block.records.length;
          const percent = Math.min(100, Math.floor((100 * loading.bytes) / loading.target.saved.bytes));
          this.progress.update(`${loading.target.name}: ${percent}%, ${formatBytes(loading.bytes)}`);
        }
      }
      if (loading) await this.check(loading.target, loading.client);
    } finally {
      await loading?.client.end();
    }
    if (this.created.length < targets.size) throw new Error('the file changed while it was being read');
  }

  private async create(admin: Client, target: Target): Promise<Client> {
    await admin.query(`CREATE DATABASE ${target.current} ${LOADING_OPTIONS} ${localeClauses(target.saved)}`);
    this.created.push(target);
    return this.connector(target.current);
  }

  private async check({ name, saved }: Target, client: Client): Promise<void> {
    this.progress.update(`${name}: checking`);
    const [first] = this.skipsCheck ? [] : (await client.query('CHECK DATABASE')).rows;
    if (first) {
      const advice = 'To restore it as it was saved, add --skip-check.';
      throw new Error(`"${saved.name}" in the backup is not sound: ${first.object}: ${first.problem}\n${advice}`);
    }
    await client.end();
    this.progress.say(`${name}: loaded ${this.skipsCheck ? '' : 'and checked '}${formatBytes(saved.bytes)}`);
  }

  private async publish(
    admin: Client,
    { created, rights }: UserDecision,
    system: Description | undefined,
  ): Promise<void> {
    const run = (sql: string): Promise<unknown> => {
      this.signal.throwIfAborted();
      return admin.query(sql);
    };
    for (const user of created) {
      await run(creation(user));
      this.createdUsers.push(user.name);
      for (const clause of clauses(user.settings)) await run(`ALTER USER ${escapeIdentifier(user.name)} ${clause}`);
    }
    const known = new Set((await admin.query('SELECT name FROM sys.tiers')).rows.map(({ name }) => name));
    for (const tier of [system, ...this.created.map(({ saved }) => saved)].flatMap((each) => each?.tiers ?? [])) {
      if (known.has(tier.name)) continue;
      const options = assignments(tier).map((assignment) => assignment.slice('SET '.length));
      await run(`CREATE TIER ${escapeIdentifier(tier.name)} ${options.join(' ')}`);
      known.add(tier.name);
      this.createdTiers.push(tier.name);
    }
    for (const { current, saved } of this.created) {
      const { owner, grantees, entrants } = rights.get(saved.name) as Rights;
      const changes = ['RESET ALL', ...assignments(saved), `OWNER TO ${escapeIdentifier(owner.name)}`];
      for (const change of changes) await run(`ALTER DATABASE ${current} ${change}`);
      for (const { name } of grantees) await run(`GRANT ALL ON DATABASE ${current} TO ${escapeIdentifier(name)}`);
      for (const { name } of entrants) await run(`GRANT CONNECT ON DATABASE ${current} TO ${escapeIdentifier(name)}`);
      for (const token of saved.tokens ?? []) {
        const holder = [owner, ...grantees, ...entrants].find(({ id }) => id === token.userId);
        if (holder) await run(tokenCreation(token, holder, current));
      }
      for (const { user, settings } of saved.defaults ?? []) {
        if (user && ![owner, ...grantees].some(({ id }) => id === user.id)) continue;
        const subject = `ROLE ${user ? escapeIdentifier(user.name) : 'ALL'} IN DATABASE ${current}`;
        for (const clause of clauses(settings)) await run(`ALTER ${subject} ${clause}`);
      }
    }
    // The grants named their users, and a name may have passed to a new user meanwhile, so check the ids. One check is
    // enough, since a user who holds a right cannot be dropped.
    const ids = new Set((await usersOf(admin)).map(({ id }) => id));
    const gone = [...rights.values()]
      .flatMap(({ owner, grantees, entrants }) => [owner, ...grantees, ...entrants])
      .find(({ id }) => !ids.has(id));
    if (gone) throw new Error(`user "${gone.name}" was replaced during the restore`);
    for (const target of this.created) {
      await run(`ALTER DATABASE ${target.current} RENAME TO ${escapeIdentifier(target.name)}`);
      target.current = target.name;
    }
    // The databases may be in use by now, so a setting that is refused must not undo them.
    for (const assignment of system ? assignments(system) : []) {
      await admin.query(`ALTER SYSTEM ${assignment}`).catch(({ message }: Error) => {
        process.stderr.write(`error: ALTER SYSTEM ${assignment} was refused: ${message}\n`);
        process.exitCode = 1;
      });
    }
  }

  /** Drops what the restore has created, and says whether that worked. */
  private async undo(admin: Client): Promise<string> {
    const steps = [
      ...this.created.map(({ current }) => `DROP DATABASE ${escapeIdentifier(current)} WITH (FORCE)`),
      ...this.createdUsers.map((name) => `DROP USER ${escapeIdentifier(name)}`),
      ...this.createdTiers.map((name) => `DROP TIER ${escapeIdentifier(name)}`),
    ];
    const left: string[] = [];
    // What is half restored is not worth keeping for UNDROP.
    for (const { current } of this.created)
      await admin.query(`ALTER DATABASE ${escapeIdentifier(current)} SET history_retention = 0`).catch(() => {});
    for (const step of steps) await admin.query(step).catch(() => left.push(`  ${step};`));
    return left.length === 0 ? 'Nothing was changed.' : `To remove what was left behind, run:\n${left.join('\n')}`;
  }
}

// The name that a database has while a restore loads it. Such a database is incomplete, and would fail its check.

function newLoadingName(): string {
  return `restoring_${randomBytes(8).toString('hex')}`;
}

export function isLoadingName(name: string): boolean {
  return /^restoring_[0-9a-f]{16}$/.test(name);
}

export function describeUnfinished(name: string): string {
  return `${name}: left out, since it belongs to a restore that had not finished`;
}
