// Which primary wrote each commit. A primary never writes one position twice in an epoch, so two logs that have the
// same epoch at a position are the same up to there.

import type { ByteReader, ByteWriter } from '../../base/bytes.ts';
import type { Mark } from '../contract.ts';

/** A copy that has missed more epochs than this cannot be matched with the log, and is rebuilt. */
const EPOCHS_KEPT = 256;

export class Timeline {
  /** The first commit of each epoch, oldest first. */
  private starts: Mark[] = [{ epoch: 0, position: 0 }];

  /** No moment before this one can be restored. See `HistoryState`. */
  startMs = 0;

  /** `position` is that of the last synced commit. */
  constructor(public position: number) {}

  get tail(): Mark {
    return { epoch: this.starts[this.starts.length - 1].epoch, position: this.position };
  }

  /** The commits up to `position` are synced. One that is already known changes nothing. */
  extend(epoch: number, position: number): void {
    if (position <= this.position) return;
    const { starts } = this;
    if (epoch !== starts[starts.length - 1].epoch) starts.push({ epoch, position: this.position + 1 });
    if (starts.length > EPOCHS_KEPT) starts.shift();
    this.position = position;
  }

  epochAt(position: number): number | undefined {
    return position > this.position ? undefined : this.starts.findLast((start) => start.position <= position)?.epoch;
  }

  encode(upTo: number, writer: ByteWriter): void {
    const starts = this.starts.filter(({ position }) => position <= upTo);
    writer.varint(starts.length);
    for (const { epoch, position } of starts) for (const number of [epoch, position]) writer.varint(number);
  }

  decode(reader: ByteReader): this {
    this.starts = Array.from({ length: reader.varint() }, () => ({
      epoch: reader.varint(),
      position: reader.varint(),
    }));
    return this;
  }
}
