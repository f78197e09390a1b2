// Notices when the rates of a node's databases come to add up to more than it can run.
// A host may sell more than it has on purpose, so this is said once, and again only after the sum has fitted.

import { type DatabaseRecord, type Overcommitment, SYSTEM_DATABASE } from '../../catalog/databases.ts';
import { type StoredOptions, tierOf } from '../../governor/options.ts';
import type { NodeShare } from '../../tenant/node.ts';

const CORE_RATE = 1_000_000;

export class OvercommitWatch {
  private isReported = false;

  constructor(
    private readonly node: NodeShare,
    private readonly localDatabases: () => readonly DatabaseRecord[],
    private readonly settings: () => StoredOptions,
  ) {}

  /** After a change that may have raised the sum. */
  report(): Overcommitment | undefined {
    const wasReported = this.isReported;
    const overcommitment = this.measure();
    this.isReported = overcommitment !== undefined;
    return wasReported ? undefined : overcommitment;
  }

  /** After a change that can only have lowered it. */
  review(): void {
    this.isReported &&= this.measure() !== undefined;
  }

  private measure(): Overcommitment | undefined {
    const { node } = this;
    const settings = this.settings();
    const promisedRate = this.localDatabases()
      .filter(({ name }) => name !== SYSTEM_DATABASE)
      .reduce(
        (sum, { options }) =>
          sum + (options.cpu_rate ?? tierOf(options, settings)?.options.cpu_rate ?? settings.cpu_rate ?? 0),
        0,
      );
    const capacityRate = Math.round(Math.min(node.executors, node.machine.cpus) * CORE_RATE);
    return promisedRate > capacityRate ? { promisedRate, capacityRate } : undefined;
  }
}
