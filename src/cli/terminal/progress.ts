// Progress on standard error: one line that is redrawn in a terminal, and a line now and then in a log.

import { printable } from './table.ts';

const CLEAR_LINE = '\r\x1b[K';

export class Progress {
  private readonly everyMs = process.stderr.isTTY ? 100 : 10_000;
  private shownAtMs = performance.now();

  constructor(private readonly isQuiet = false) {}

  update(text: string): void {
    if (this.isQuiet || performance.now() - this.shownAtMs < this.everyMs) return;
    this.shownAtMs = performance.now();
    process.stderr.write(process.stderr.isTTY ? `${CLEAR_LINE}${printable(text)}` : `${printable(text)}\n`);
  }

  /** A line that stays. */
  say(text: string): void {
    this.clear();
    if (!this.isQuiet) process.stderr.write(`${printable(text)}\n`);
  }

  /** Like `say`, but also when quiet. */
  warn(text: string): void {
    this.clear();
    process.stderr.write(`warning: ${printable(text)}\n`);
  }

  clear(): void {
    if (process.stderr.isTTY) process.stderr.write(CLEAR_LINE);
  }
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
