import type { Job, JobWatcher } from '../governor/job.ts';
import type { IoCounters } from '../storage/contract.ts';
import type { Usage } from './protocol.ts';

export function noUsage(): Usage {
  return { cpuUs: 0, logicalReads: 0, physicalReads: 0 };
}

export function addUsage(total: Usage, more: Usage): void {
  total.cpuUs += more.cpuUs;
  total.logicalReads += more.logicalReads;
  total.physicalReads += more.physicalReads;
}

/** Reports what each slice of a job has used. */
export class Tally implements JobWatcher {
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
