// Line breaks and indentation as PostgreSQL's pg_get_* functions make them, since tools compare that text.

/** No SQL text holds this character. It stands for a line break until the spaces before it have been taken out. */
const BREAK = '\0';
export const STEP = 8;
/** Past this depth the indentation grows more slowly and wraps around, so that the text stays linear in the tree. */
const DEEPEST = 40;

/** The depth changes as text is made, so pieces must be made in the order in which they will stand. */
export class Layout {
  constructor(
    public depth: number,
    /** Items of a list share a line up to this width. */
    private readonly wrapColumn: number,
  ) {}

  line(text: string, before = 0, after = 0, extra = 0): string {
    const depth = this.depth + before;
    const spaces = depth < DEEPEST ? Math.max(depth, 0) : (DEEPEST + Math.floor((depth - DEEPEST) / 4)) % DEEPEST;
    this.depth = Math.max(0, depth + after);
    return BREAK + ' '.repeat(spaces + extra) + text;
  }

  /** A line that starts one step further out. */
  clause(text: string, extra: number): string {
    return this.line(text, -STEP, STEP, extra);
  }

  /** Outputs or FROM items. In a list of outputs, one that spans lines is followed by a new line. */
  list(start: string, items: readonly string[], breaksAfterLines: boolean): string {
    const pieces = [start];
    let width = start.length - start.lastIndexOf(BREAK) - 1;
    let spannedLines = false;
    for (const [i, item] of items.entries()) {
      let piece = item;
      if (i > 0) {
        const wraps = this.wrapColumn >= 0 && (spannedLines || width + 2 + item.length > this.wrapColumn);
        piece = `, ${wraps && !item.startsWith(BREAK) ? this.clause('', 4) : ''}${item}`;
      }
      const lastBreak = piece.lastIndexOf(BREAK);
      width = lastBreak < 0 ? width + piece.length : piece.length - lastBreak - 1;
      spannedLines = breaksAfterLines && item.includes(BREAK, 1);
      pieces.push(piece);
    }
    return pieces.join('');
  }

  nested(): Layout {
    return new Layout(this.depth, this.wrapColumn);
  }
}

export function finish(text: string): string {
  const lines = text.split(BREAK);
  return lines.map((line, i) => (i < lines.length - 1 ? line.trimEnd() : line)).join('\n');
}
