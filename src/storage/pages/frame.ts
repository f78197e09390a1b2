import type { Pager } from './pager.ts';

/** A page's place in memory. */
export class Frame {
  pager: Pager | undefined = undefined;
  id = 0;
  /** Goes up when the page leaves, which is how a cursor knows to fetch it again. */
  generation = 0;
  /** Newer than what the disk has. */
  dirty = false;
  /** Unchanged since it was copied into the write that is in flight. */
  flushing = false;
  /** The disk may have a page with this id. */
  stored = false;
  resident = false;
  referenced = false;
  nextInBucket: Frame | undefined = undefined;
  previous: Frame | undefined = undefined;
  next: Frame | undefined = undefined;

  constructor(readonly page: Buffer) {}
}

/** Frames in order of arrival. A frame is on one list at most. */
export class FrameList {
  first: Frame | undefined = undefined;
  private last: Frame | undefined = undefined;
  size = 0;

  push(frame: Frame): void {
    frame.previous = this.last;
    frame.next = undefined;
    if (this.last) this.last.next = frame;
    else this.first = frame;
    this.last = frame;
    this.size++;
  }

  remove({ previous, next }: Frame): void {
    if (previous) previous.next = next;
    else this.first = next;
    if (next) next.previous = previous;
    else this.last = previous;
    this.size--;
  }
}
