// A node of a throwaway cluster that can be killed, frozen, cut off and started again.

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Etcd } from './etcd.ts';
import { freePort } from './ports.ts';
import { CuttableProxy } from './proxy.ts';
import type { Server } from './server.ts';
import { startStint } from './stint.ts';

export class Victim {
  server!: Server;
  private readonly directory = mkdtempSync(join(tmpdir(), 'stint-bench-'));
  private isRunning = false;

  private constructor(
    private readonly port: number,
    private readonly proxies: Record<'etcd' | 'peers', readonly CuttableProxy[]>,
  ) {
    process.once('exit', () => rmSync(this.directory, { recursive: true, force: true, maxRetries: 5 }));
  }

  static async start(etcd: Etcd): Promise<Victim> {
    const port = await freePort();
    const victim = new Victim(port, {
      etcd: await Promise.all(etcd.members.map((member) => CuttableProxy.start(member.port))),
      peers: [await CuttableProxy.start(port)],
    });
    await victim.recover();
    return victim;
  }

  freeze(): void {
    this.signal('SIGSTOP');
  }

  /** Its calls to etcd, or its peers' calls to it, are dropped, and no connection is refused or closed. */
  cutFrom(others: 'etcd' | 'peers'): void {
    for (const proxy of this.proxies[others]) proxy.isCut = () => true;
  }

  /** Settles once the process has ended. */
  async end(signal: 'SIGKILL' | 'SIGTERM'): Promise<void> {
    if (signal === 'SIGKILL') this.signal(signal);
    this.isRunning = false;
    await this.server.stop();
  }

  /** From whatever was done to it. */
  async recover(): Promise<void> {
    const { etcd, peers } = this.proxies;
    for (const proxy of [...etcd, ...peers]) {
      proxy.isCut = () => false;
      proxy.mend();
    }
    if (this.isRunning) return this.signal('SIGCONT');
    const ports = ['--cluster-port', String(this.port), '--advertise-port', String(peers[0].port)];
    this.server = await startStint(
      [],
      ['--data-dir', this.directory, '--etcd', etcd.map(({ port }) => `http://127.0.0.1:${port}`).join(), ...ports],
    );
    this.isRunning = true;
  }

  async stop(): Promise<void> {
    await this.end('SIGKILL');
    for (const proxy of Object.values(this.proxies).flat()) proxy.stop();
  }

  private signal(signal: NodeJS.Signals): void {
    if (this.isRunning) process.kill(this.server.pid as number, signal);
  }
}
