// What parts have used, and where they ran.

import type { Job, JobWatcher } from '../governor/job.ts';
import type { IoCounters } from '../storage/contract.ts';
import type { Usage } from '../tenant/backend.ts';

export function noUsage(): Usage {
  return { cpuUs: 0, logicalReads: 0, physicalReads: 0 };
}

export function addUsage(total: Usage, more: Usage): void {
  total.cpuUs += more.cpuUs;
  total.logicalReads += more.logicalReads;
  total.physicalReads += more.physicalReads;
}

/** Reports what each slice of a job has used. */
export class UsageWatcher implements JobWatcher {
  private before = noUsage();

  constructor(
    private readonly job: Job,
    private readonly reader: { readonly io: Readonly<IoCounters> | undefined } | undefined,
    private readonly report: (usage: Usage) => void,
  ) {}

  resumed(): void {
    this.before = this.totals();
  }

  paused(): void {
    const { before } = this;
    const now = this.totals();
    this.report({
      cpuUs: now.cpuUs - before.cpuUs,
      logicalReads: now.logicalReads - before.logicalReads,
      physicalReads: now.physicalReads - before.physicalReads,
    });
  }

  private totals(): Usage {
    const io = this.reader?.io;
    return { cpuUs: this.job.cpuUs, logicalReads: io?.logicalReads ?? 0, physicalReads: io?.physicalReads ?? 0 };
  }
}

/** The parts of one statement. */
export class PartCounts {
  started = 0;
  /** Those whose rows were used, by where they ran. */
  here = 0;
  executor = 0;
  replica = 0;
  redone = 0;

  /** For EXPLAIN ANALYZE. */
  describe(): string[] {
    const { started, here, executor, replica, redone } = this;
    return started === 0 ? [] : [`Parts: here=${here} executors=${executor} replicas=${replica} redone=${redone}`];
  }
}
