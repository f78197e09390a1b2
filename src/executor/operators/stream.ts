// The loop of every operator that makes at most one output row from each input row.
// `units` is the cost of one row, for `sliceOver`.

import { restartable, sliceOver, type Task, TooMuchAtOnce } from '../../base/task.ts';
import type { Row } from '../../sql/types/type.ts';
import { Batch, type Rows } from '../collections/batch.ts';
import type { PureFrame } from '../frame.ts';

/** Adds to `output` what the row gives, if anything. True when `output` is to be handed on at once. */
export type Step = (row: Row, frame: PureFrame, output: Batch) => boolean;

export type PausingStep = (row: Row, frame: PureFrame) => Task<Row | undefined>;

/** Maps each row to one row or none, and never reads a batch ahead of its consumer. `retry` is `step` with pauses. */
export function* transform(input: Rows, frame: PureFrame, units: number, step: Step, retry?: PausingStep): Rows {
  const output = new Batch();
  for (const batch of input) {
    if (!Array.isArray(batch)) {
      yield batch;
      continue;
    }
    if (sliceOver()) yield;
    for (let i = 0; i < batch.length; i++) {
      let full: boolean;
      try {
        full = retry ? restartable(step, batch[i], frame, output) : step(batch[i], frame, output);
      } catch (error) {
        if (!retry || !(error instanceof TooMuchAtOnce)) return yield* output.fail(error);
        yield* output.pause();
        yield* transformPausing([[batch[i]]], frame, units, retry);
        continue;
      }
      if (full) yield output.take();
      if (sliceOver(units)) yield;
    }
    if (output.hasRows) yield output.take();
  }
}

/** As `transform`, for a step that can pause. It works one row at a time, so only on rows that are asked for. */
export function* transformPausing(input: Rows | Row[][], frame: PureFrame, units: number, step: PausingStep): Rows {
  for (const batch of input) {
    if (!Array.isArray(batch)) {
      yield batch;
      continue;
    }
    for (let i = 0; i < batch.length; i++) {
      const result = yield* step(batch[i], frame);
      if (result) yield [result];
      if (sliceOver(units)) yield;
    }
  }
}
