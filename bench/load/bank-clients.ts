// Clients that keep a bank busy through every node of a cluster, and connect again after any failure.

import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { connect } from '../servers/database.ts';
import type { Bank } from './bank.ts';

const RETRY_MS = 50;
const LARGE_JOB_REST_MS = 250;
const POLL_MS = 10;

type Job = (client: pg.Client) => Promise<void>;

export class BankClients {
  /** By SQLSTATE. Lost and refused connections, which have none, are not counted. */
  readonly errors: Record<string, number> = {};
  /** Between two acknowledged commits. */
  longestPauseMs = 0;
  private lastCommitAtMs: number | undefined;
  /** When the latest of the acknowledged transactions began. */
  private begunAtMs = 0;
  private isStopping = false;
  private readonly running: Promise<void>[];

  /** Each door gives the URL of the bank on one node, whose port may change. */
  constructor(bank: Bank, doors: readonly (() => string)[]) {
    const transfers = [...doors, ...doors].map((door) => this.persist(door, bank.transfer));
    // An audit allows for only one of these with an unknown outcome.
    this.running = [
      ...transfers,
      ...[bank.rewrite, bank.redefine].map((job) => this.work(doors[0], job, LARGE_JOB_REST_MS)),
    ];
  }

  /** Settles once a transaction that begins after this call has been acknowledged. */
  async untilServed(timeoutMs = 60_000): Promise<void> {
    const startMs = performance.now();
    while (this.begunAtMs <= startMs) {
      if (performance.now() > startMs + timeoutMs) throw new Error(`no commit: ${JSON.stringify(this.errors)}`);
      await sleep(POLL_MS);
    }
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    await Promise.all(this.running);
  }

  private async persist(door: () => string, job: Job): Promise<void> {
    while (!this.isStopping) {
      await this.work(door, job, 0);
      await sleep(RETRY_MS);
    }
  }

  /** Until the first failure. */
  private async work(door: () => string, job: Job, restMs: number): Promise<void> {
    let client: pg.Client | undefined;
    try {
      client = await connect(door());
      while (!this.isStopping) {
        const begunAtMs = performance.now();
        await job(client);
        this.noteCommit(begunAtMs);
        if (restMs > 0) await sleep(restMs);
      }
    } catch (error) {
      const { code, severity } = error as pg.DatabaseError;
      if (code && severity) this.errors[code] = (this.errors[code] ?? 0) + 1;
    }
    await client?.end();
  }

  private noteCommit(begunAtMs: number): void {
    const nowMs = performance.now();
    this.longestPauseMs = Math.max(this.longestPauseMs, nowMs - (this.lastCommitAtMs ?? nowMs));
    this.lastCommitAtMs = nowMs;
    this.begunAtMs = Math.max(this.begunAtMs, begunAtMs);
  }
}
