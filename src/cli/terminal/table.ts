// Text in a terminal.

import stringWidth from 'string-width';

/** Tenants' names and values must not be able to move the cursor or reorder a line. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (character) => {
    if ('\t\n\r'.includes(character)) return JSON.stringify(character).slice(1, -1);
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  });
}

/** Columns that widen to fit what they are shown. Cells must be printable. */
export class Columns {
  readonly widths: number[];

  constructor(private readonly isNumeric: readonly boolean[]) {
    this.widths = isNumeric.map(() => 0);
  }

  fit(cells: readonly string[]): void {
    for (const [at, cell] of cells.entries()) this.widths[at] = Math.max(this.widths[at], stringWidth(cell));
  }

  line(cells: readonly string[], separator: string): string {
    const padded = cells.map((cell, at) => {
      const gap = ' '.repeat(this.widths[at] - stringWidth(cell));
      if (this.isNumeric[at]) return gap + cell;
      return at === cells.length - 1 ? cell : cell + gap;
    });
    return padded.join(separator);
  }
}

export function cutTo(width: number, text: string): string {
  let used = 0;
  for (const { segment, index } of new Intl.Segmenter().segment(text)) {
    used += stringWidth(segment);
    if (used > width) return text.slice(0, index);
  }
  return text;
}
