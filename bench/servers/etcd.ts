// A throwaway etcd on loopback, from `etcd` on PATH.

import { execFile } from 'node:child_process';
import { rmSync } from 'node:fs';
import { cp, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { freePort } from './ports.ts';
import { type Launched, launch } from './server.ts';

export interface EtcdOptions {
  readonly members?: number;
  /** By default etcd's own second, except that a lone member has nobody to wait for. */
  readonly electionTimeoutMs?: number;
}

type Flags = Record<string, string | number>;

async function etcdctl(...args: string[]): Promise<void> {
  await promisify(execFile)('etcdctl', args, { env: { ...process.env, ETCDCTL_API: '3' } });
}

export class EtcdMember {
  private process: Launched | undefined;

  constructor(
    readonly port: number,
    private readonly flags: Flags,
  ) {}

  get url(): string {
    return `http://127.0.0.1:${this.port}`;
  }

  get pid(): number | undefined {
    return this.process?.pid;
  }

  freeze(): void {
    if (this.pid) process.kill(this.pid, 'SIGSTOP');
  }

  thaw(): void {
    if (this.pid) process.kill(this.pid, 'SIGCONT');
  }

  /** Its data stays. */
  async kill(): Promise<void> {
    await this.process?.stop();
    this.process = undefined;
  }

  /** Settles once it serves, for which most members must be running. */
  async restart(): Promise<void> {
    await this.kill();
    const flags = { ...this.flags, 'listen-client-urls': this.url, 'advertise-client-urls': this.url };
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    const ready = /serving (insecure client requests|client traffic insecurely)/;
    try {
      this.process = await launch('etcd', args, { ready, stopSignal: 'SIGKILL', abortSignal: 'SIGKILL' });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
      throw new Error("etcd is not on PATH: install Debian's etcd-server, or etcd from conda-forge or Homebrew");
    }
  }

  /** For a member that is stopped, and has no data. */
  async restoreFrom(file: string): Promise<void> {
    const names = ['name', 'data-dir', 'initial-cluster', 'initial-advertise-peer-urls'];
    await etcdctl('snapshot', 'restore', file, ...names.map((name) => `--${name}=${this.flags[name]}`));
  }

  /** Its own id, and that of the leader that it knows. */
  async status(): Promise<{ id: string; leader?: string }> {
    const request = { method: 'POST', body: '{}', signal: AbortSignal.timeout(2000) };
    const response = await fetch(`${this.url}/v3/maintenance/status`, request);
    const { header, leader } = (await response.json()) as { header: { member_id: string }; leader?: string };
    return { id: header.member_id, leader };
  }
}

export class Etcd {
  private readonly remove = (): void => rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });

  private constructor(
    private readonly root: string,
    readonly members: readonly EtcdMember[],
  ) {}

  static async start({ members: count = 1, electionTimeoutMs }: EtcdOptions = {}): Promise<Etcd> {
    const root = await mkdtemp(join(tmpdir(), 'stint-etcd-'));
    const timeoutMs = electionTimeoutMs ?? (count === 1 ? 100 : 1000);
    const peerUrls: string[] = [];
    while (peerUrls.length < count) peerUrls.push(`http://127.0.0.1:${await freePort()}`);
    const members: EtcdMember[] = [];
    for (const [index, peerUrl] of peerUrls.entries()) {
      const flags = {
        name: `m${index}`,
        'data-dir': join(root, 'data', `m${index}`),
        'listen-peer-urls': peerUrl,
        'initial-advertise-peer-urls': peerUrl,
        'initial-cluster': peerUrls.map((url, at) => `m${at}=${url}`).join(),
        'auto-compaction-retention': '1h',
        'heartbeat-interval': Math.min(100, timeoutMs / 5),
        'election-timeout': timeoutMs,
      };
      members.push(new EtcdMember(await freePort(), flags));
    }
    const etcd = new Etcd(root, members);
    process.once('exit', etcd.remove);
    await etcd.restart();
    return etcd;
  }

  /** Of the first member. */
  get port(): number {
    return this.members[0].port;
  }

  /** Of the first member. */
  get url(): string {
    return this.members[0].url;
  }

  /** Holds the data folders of all members. */
  get directory(): string {
    return join(this.root, 'data');
  }

  /** Undefined during an election. */
  async leader(): Promise<EtcdMember | undefined> {
    const answers = await Promise.all(this.members.map((member) => member.status().catch(() => undefined)));
    // A leader that has just thawed may not know that it was replaced.
    const votesFor = (id: string): number => answers.filter((answer) => answer?.leader === id).length;
    return this.members[answers.findIndex((answer) => answer && 2 * votesFor(answer.id) > answers.length)];
  }

  freeze(): void {
    for (const member of this.members) member.freeze();
  }

  thaw(): void {
    for (const member of this.members) member.thaw();
  }

  /** Its data stays. */
  async kill(): Promise<void> {
    await Promise.all(this.members.map((member) => member.kill()));
  }

  async restart(): Promise<void> {
    await this.kill();
    await Promise.all(this.members.map((member) => member.restart()));
  }

  /** Copies its data as a power cut would leave it, and gives the copy's folder, which `stop` removes. */
  async snapshot(): Promise<string> {
    const folder = await mkdtemp(join(this.root, 'snapshot-'));
    this.freeze();
    await cp(this.directory, folder, { recursive: true }).finally(() => this.thaw());
    return folder;
  }

  /** Takes a snapshot with `etcdctl`, and gives its file, which `stop` removes. */
  async backUp(): Promise<string> {
    const file = join(await mkdtemp(join(this.root, 'snapshot-')), 'snapshot.db');
    await etcdctl('snapshot', 'save', file, `--endpoints=${this.url}`);
    return file;
  }

  /** From what `snapshot` or `backUp` gave. */
  async restore(snapshot: string): Promise<void> {
    await this.kill();
    await rm(this.directory, { recursive: true });
    if (snapshot.endsWith('.db')) await Promise.all(this.members.map((member) => member.restoreFrom(snapshot)));
    else await cp(snapshot, this.directory, { recursive: true });
    await this.restart();
  }

  async wipe(): Promise<void> {
    await this.kill();
    await rm(this.directory, { recursive: true });
    await this.restart();
  }

  async stop(): Promise<void> {
    await this.kill();
    process.off('exit', this.remove);
    this.remove();
  }
}
