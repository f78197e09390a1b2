import { LIMITS } from '../../../base/limits.ts';
import { spendOnText } from '../../types/string.ts';
import { checkValueSize } from '../../types/value-errors.ts';

/** No text of this many UTF-16 units is over the limit in UTF-8. */
const SURELY_FITS = LIMITS.valueBytes / 3;

/** Millions of short parts would take far more memory than their text, and too long to join in one step. */
const PARTS_AT_ONCE = 1024;

export function concatenate(a: string, b: string): string {
  if (a.length + b.length > SURELY_FITS) checkValueSize(Buffer.byteLength(a) + Buffer.byteLength(b));
  spendOnText(a.length + b.length);
  return a + b;
}

export function repeat(text: string, times: number): string {
  if (times <= 0) return '';
  checkValueSize(Buffer.byteLength(text) * times);
  spendOnText(text.length * times);
  return text.repeat(times);
}

/** Joins many parts, and refuses the one that would make the text too large. */
export class TextBuilder {
  private readonly parts: string[] = [];
  private readonly joined: string[] = [];
  private sizeBytes = 0;

  add(part: string): void {
    if (part === '') return;
    this.sizeBytes += Buffer.byteLength(part);
    checkValueSize(this.sizeBytes);
    if (this.parts.push(part) === PARTS_AT_ONCE) this.joined.push(this.parts.splice(0).join(''));
  }

  finish(): string {
    spendOnText(this.sizeBytes);
    return this.joined.concat(this.parts).join('');
  }
}
