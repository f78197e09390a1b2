// A real node for tests: the built `stint serve` as a child process, on free loopback ports, in a temporary folder.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cp, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import pg from 'pg';

export const STINT = fileURLToPath(new URL('../../bin/stint.cjs', import.meta.url));
export const ADMIN_PASSWORD = 'test-password';

export interface NodeOptions {
  /** Added to the command line, where they override the test defaults. */
  flags?: readonly string[];
  env?: Record<string, string | undefined>;
  /** A data folder to start from a copy of. */
  copyOf?: string;
  /** The start of a command line that prepares something, and then becomes the node. */
  launcher?(dataDir: string): string[];
}

export interface HttpOptions {
  method?: string;
  /** A string is sent as it is, anything else as JSON. */
  body?: unknown;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

export function basicLogin(user: string, password: string): string {
  return `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;
}

export class TestNode {
  pgPort = 0;
  httpPort = 0;
  /** What the current process has printed, on both streams. */
  output = '';
  private child!: ChildProcess;
  private readonly clients = new Set<pg.Client>();

  private constructor(
    readonly dataDir: string,
    private options: NodeOptions,
  ) {}

  static async start(options: NodeOptions = {}): Promise<TestNode> {
    const node = new TestNode(await mkdtemp(join(tmpdir(), 'stint-test-')), options);
    if (options.copyOf) await cp(options.copyOf, node.dataDir, { recursive: true });
    await node.launch();
    return node;
  }

  get pid(): number {
    return this.child.pid as number;
  }

  get id(): string {
    return /\(node (\S+)\)/.exec(this.output)?.[1] as string;
  }

  /** Stops the process where it is, as a long pause of its machine would. */
  freeze(): void {
    this.child.kill('SIGSTOP');
  }

  thaw(): void {
    this.child.kill('SIGCONT');
  }

  /** The environment in which psql, pgbench and other libpq programs reach this node as admin. */
  libpqEnv(database = 'system'): Record<string, string> {
    const port = String(this.pgPort);
    return { PGHOST: '127.0.0.1', PGPORT: port, PGUSER: 'admin', PGPASSWORD: ADMIN_PASSWORD, PGDATABASE: database };
  }

  url(database = 'system'): string {
    return `postgres://admin:${ADMIN_PASSWORD}@127.0.0.1:${this.pgPort}/${database}`;
  }

  /** A connected client, which `stop` closes if the test does not. */
  async connect(database = 'system', config: pg.ClientConfig = {}): Promise<pg.Client> {
    const login = { user: 'admin', password: ADMIN_PASSWORD };
    const client = new pg.Client({ host: '127.0.0.1', port: this.pgPort, database, ...login, ...config });
    // A lost connection also fails the query in flight, which is where tests look for it.
    client.on('error', () => {});
    await client.connect();
    this.clients.add(client);
    return client;
  }

  /** Runs SQL on a connection of its own and returns the rows of its last statement. */
  async query<Row = Record<string, unknown>>(sql: string, database = 'system'): Promise<Row[]> {
    const client = await this.connect(database);
    try {
      return [await client.query(sql)].flat().at(-1)?.rows as Row[];
    } finally {
      this.clients.delete(client);
      await client.end();
    }
  }

  /** Creates a database, with options such as `cpu_rate = 1000`, and connects to it. */
  async createDatabase(name: string, options = ''): Promise<pg.Client> {
    await this.query(`CREATE DATABASE ${name} ${options}`);
    return this.connect(name);
  }

  /** A request as admin: a POST if it has a body. */
  http(path: string, { method, body, headers, signal }: HttpOptions = {}): Promise<Response> {
    const content = body === undefined ? undefined : { 'content-type': 'application/json' };
    return fetch(`http://127.0.0.1:${this.httpPort}${path}`, {
      method: method ?? (content ? 'POST' : 'GET'),
      headers: { authorization: basicLogin('admin', ADMIN_PASSWORD), ...content, ...headers },
      body: typeof body === 'string' ? body : JSON.stringify(body),
      signal,
    });
  }

  /** Signals the process and returns its exit code. The data folder stays. */
  async kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<number | null> {
    const { child } = this;
    if (child.exitCode === null && child.signalCode === null) {
      child.kill(signal);
      await once(child, 'close');
    }
    return child.exitCode;
  }

  /** Ends the process, if it still runs, and starts another on the same folder. The ports change. */
  async restart(signal: NodeJS.Signals = 'SIGKILL', options = this.options): Promise<void> {
    await this.kill(signal);
    this.options = options;
    await this.launch();
  }

  async stop(): Promise<void> {
    await this.kill();
    await Promise.allSettled([...this.clients].map((client) => client.end()));
    await rm(this.dataDir, { recursive: true, force: true });
  }

  private launch(): Promise<void> {
    const { flags = [], env } = this.options;
    const defaults = ['--data-dir', this.dataDir, '--pg-port', '0', '--http-port', '0', '--executors', '1'];
    const [program, ...before] = [...(this.options.launcher?.(this.dataDir) ?? []), process.execPath];
    const child = spawn(program, [...before, STINT, 'serve', ...defaults, ...flags], {
      env: {
        ...process.env,
        STINT_ADMIN_PASSWORD: ADMIN_PASSWORD,
        STINT_DRAIN_TIMEOUT: '100ms',
        STINT_WARM_UP: '0',
        ...env,
      },
    });
    this.child = child;
    this.output = '';
    const reap = (): void => void child.kill('SIGKILL');
    process.once('exit', reap);
    child.once('close', () => process.off('exit', reap));
    return new Promise((resolve, reject) => {
      const collect = (text: string): void => {
        this.output += text;
        const ports = /postgres:\/\/\S+:(\d+)\/[\s\S]*?https?:\/\/\S+:(\d+)\//.exec(this.output);
        if (!ports) return;
        [this.pgPort, this.httpPort] = [Number(ports[1]), Number(ports[2])];
        resolve();
      };
      child.stdout.setEncoding('utf8').on('data', collect);
      child.stderr.setEncoding('utf8').on('data', collect);
      child.once('close', (code) => reject(new Error(`stint serve exited with ${code}:\n${this.output}`)));
    });
  }
}
