// A server under test, and the running of one as a child process.

import { type SpawnOptions, spawn } from 'node:child_process';
import { rmSync } from 'node:fs';

export interface Server {
  readonly name: string;
  /** A `postgres://` URL that logs in as an administrator. */
  readonly url: string;
  /** The base of Stint's HTTP API. */
  readonly httpUrl?: string;
  /** Absent if it runs elsewhere, in which case its CPU and memory are unknown. */
  readonly pid?: number;
  /** Ends a server that the harness started, and removes its data. */
  stop(): Promise<void>;
}

export interface Launch extends SpawnOptions {
  /** Removed when the server has ended. */
  readonly directory?: string;
  /** What it prints once it serves. */
  readonly ready: RegExp;
  readonly stopSignal: NodeJS.Signals;
  /** For when this process is exiting and cannot wait. */
  readonly abortSignal: NodeJS.Signals;
}

export interface Launched {
  readonly pid: number;
  readonly match: RegExpExecArray;
  stop(): Promise<void>;
}

export function launch(program: string, args: readonly string[], options: Launch): Promise<Launched> {
  const child = spawn(program, args, { ...options, stdio: 'pipe' });
  const remove = (): void => {
    if (options.directory) rmSync(options.directory, { recursive: true, force: true, maxRetries: 5 });
  };
  const abort = (): void => {
    child.kill(options.abortSignal);
    remove();
  };
  process.once('exit', abort);
  const closed = new Promise((resolve) => child.once('close', resolve)).then(() => {
    process.off('exit', abort);
    remove();
  });
  const stop = (): Promise<void> => {
    child.kill(options.stopSignal);
    return closed;
  };
  return new Promise((resolve, reject) => {
    let output = '';
    let serving = false;
    const watch = (text: Buffer): void => {
      if (serving) return;
      output += text;
      const match = options.ready.exec(output);
      if (!match) return;
      serving = true;
      resolve({ pid: child.pid as number, match, stop });
    };
    child.stdout.on('data', watch);
    child.stderr.on('data', watch);
    child.once('error', reject);
    closed.then(() => reject(new Error(`${program} ended before it was ready:\n${output}`)), reject);
  });
}

export async function withServer<Result>(
  starting: Promise<Server>,
  use: (server: Server) => Promise<Result>,
): Promise<Result> {
  const server = await starting;
  try {
    return await use(server);
  } finally {
    await server.stop();
  }
}

/** A server that someone else runs. */
export async function givenServer(url: string, httpUrl?: string, pid?: number): Promise<Server> {
  return { name: new URL(url).host, url, httpUrl, pid, stop: async () => undefined };
}
