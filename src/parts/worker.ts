// Runs the parts of one assignment, one at a time, on whichever thread it is.

import { ByteWriter } from '../base/bytes.ts';
import { SqlError } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import { sliceOver, type Task, type Wait } from '../base/task.ts';
import { unitsOfBytes } from '../executor/collections/batch.ts';
import type { Actual, Operator } from '../executor/frame.ts';
import { compilePlan } from '../executor/operators/compile.ts';
import { driversOf } from '../executor/operators/drivers.ts';
import { columnsCodec, type RowCodec } from '../executor/rows/row-codec.ts';
import type { Clock } from '../governor/clock.ts';
import type { Job } from '../governor/job.ts';
import type { Plan, Scan } from '../sql/plan/plan.ts';
import type { View } from '../storage/contract.ts';
import type { DatabaseServices } from '../tenant/database.ts';
import { confine } from './cutter.ts';
import { nodesOf, partialOf } from './fragment.ts';
import { PartFrame } from './part-frame.ts';
import { unpackPlan } from './portable.ts';
import { type Assignment, type Part, type Progress, Unsuitable } from './protocol.ts';
import { noUsage } from './usage.ts';

interface Compiled {
  readonly operator: Operator;
  readonly drivers: readonly Scan[];
  readonly codec: RowCodec;
  /** In the order of `Output.actuals`. */
  readonly actuals: readonly Actual[];
}

function compile({ plan: portable, measures }: Assignment): Compiled {
  const { plan: root, schema } = unpackPlan(portable);
  const plan = partialOf(root);
  const nodes = measures ? nodesOf(plan) : [];
  const actuals = new Map<Plan, Actual>(nodes.map((node) => [node, { rows: 0, loops: 0, timeMs: 0 }]));
  return {
    operator: compilePlan(plan, schema, measures ? actuals : undefined),
    drivers: driversOf(plan) ?? driversOf((plan as { input: Plan }).input) ?? [],
    codec: columnsCodec(plan.columns),
    actuals: [...actuals.values()],
  };
}

export class PartWorker {
  /** The part in hand, or else the last one. */
  part = 0;
  startedAtMs = 0;
  usage = noUsage();
  /** Only while a part is in hand. */
  job: Job | undefined = undefined;
  /** The part has spent what it was allowed, and waits to hear from its owner. */
  awaitedCredit: Wait | undefined = undefined;
  private compiled: Compiled | undefined = undefined;

  constructor(
    private readonly clock: Clock,
    readonly assignment: Assignment,
  ) {}

  begin(part: Part, job: Job): void {
    this.part = part.number;
    this.startedAtMs = this.clock.nowMs();
    this.usage = noUsage();
    this.job = job;
  }

  *run(part: Part, view: View): Task<Progress> {
    this.compiled ??= compile(this.assignment);
    const { operator, drivers, codec, actuals } = this.compiled;
    const frame = new PartFrame(this.assignment.facts, view);
    confine(frame, drivers, part.stretches);
    for (const actual of actuals) Object.assign(actual, { rows: 0, loops: 0, timeMs: 0 });
    const out = new ByteWriter();
    let rowCount = 0;
    try {
      for (const batch of operator(frame)) {
        if (!Array.isArray(batch)) {
          yield batch;
          continue;
        }
        const before = out.end;
        for (const row of batch) {
          const lengthAt = out.end;
          out.int32(0);
          codec.encode(row, out);
          out.int32At(lengthAt, out.end - lengthAt - 4);
          if (out.end > LIMITS.partOutputBytes) return { kind: 'too large' };
        }
        rowCount += batch.length;
        if (sliceOver(batch.length + unitsOfBytes(out.end - before))) yield;
      }
    } catch (error) {
      if (error instanceof SqlError && error.fields.reason === 'work_memory') return { kind: 'too large' };
      throw error;
    }
    // Copy the bytes: posting a subarray to another thread would send the whole of the writer's buffer.
    const rows = new Uint8Array(out.bytes.subarray(0, out.end));
    return { kind: 'done', output: { rows, rowCount, actuals: structuredClone(actuals) } };
  }
}

/** A part's own errors are the client's to hear of, once its owner has met them again. The rest are bugs. */
export function reportBug({ logError }: Pick<DatabaseServices, 'logError'>, error: unknown): void {
  if (error === undefined || error instanceof SqlError || error instanceof Unsuitable) return;
  logError(error, 'a part failed');
}
