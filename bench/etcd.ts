// A throwaway etcd of one member on loopback, from `etcd` on PATH.

import { rmSync } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from './ports.ts';
import { type Launched, launch } from './server.ts';

export class Etcd {
  private process: Launched | undefined;
  private readonly remove = (): void => rmSync(this.directory, { recursive: true, force: true, maxRetries: 5 });

  private constructor(
    readonly directory: string,
    readonly port: number,
    private readonly peerPort: number,
  ) {}

  static async start(): Promise<Etcd> {
    const etcd = new Etcd(await mkdtemp(join(tmpdir(), 'stint-etcd-')), await freePort(), await freePort());
    process.once('exit', etcd.remove);
    await etcd.launch();
    return etcd;
  }

  get url(): string {
    return `http://127.0.0.1:${this.port}`;
  }

  get pid(): number | undefined {
    return this.process?.pid;
  }

  /** Its data stays. */
  async kill(): Promise<void> {
    await this.process?.stop();
    this.process = undefined;
  }

  async restart(): Promise<void> {
    await this.kill();
    await this.launch();
  }

  async wipe(): Promise<void> {
    await this.kill();
    this.remove();
    await this.launch();
  }

  async stop(): Promise<void> {
    await this.kill();
    process.off('exit', this.remove);
    this.remove();
  }

  private async launch(): Promise<void> {
    const peerUrl = `http://127.0.0.1:${this.peerPort}`;
    const flags = {
      'data-dir': this.directory,
      'listen-client-urls': this.url,
      'advertise-client-urls': this.url,
      'listen-peer-urls': peerUrl,
      'initial-advertise-peer-urls': peerUrl,
      'initial-cluster': `default=${peerUrl}`,
      'auto-compaction-retention': '1h',
      // A lone member has nobody to wait for, and starts as soon as it has elected itself.
      'heartbeat-interval': 20,
      'election-timeout': 100,
    };
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    const ready = /serving (insecure client requests|client traffic insecurely)/;
    try {
      this.process = await launch('etcd', args, {
        ready,
        stopSignal: 'SIGKILL',
        abortSignal: 'SIGKILL',
      });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
      throw new Error("etcd is not on PATH: install Debian's etcd-server, or etcd from conda-forge or Homebrew");
    }
  }
}
