// Keeps a COPY from swapping days and months. With no order set, dates are read month first. One such as 12/31/2024 shows
// that to be right, and one such as 31/12/2024 is an error. If there is neither, nothing shows which was meant.

import { SqlError, SqlState } from '../../base/errors.ts';
import { DerivedFrame } from '../../sql/functions/derived-frame.ts';
import type { CallFrame } from '../../sql/functions/routine.ts';
import type { Styles } from '../../sql/types/type.ts';
import { quoted } from '../../sql/types/value-errors.ts';

const MONTHS = 12;

/** The frame in which a COPY's fields are read. */
export class DateOrderFrame extends DerivedFrame {
  private readonly noting: Styles;
  private isProven = false;
  private doubt: { readonly text: string; readonly line: number } | undefined = undefined;

  constructor(frame: CallFrame, lineNumber: () => number) {
    super(frame.memory, frame);
    const noteGuess = (text: string, month: number, day: number): void => {
      if (day > MONTHS) this.isProven = true;
      else if (day !== month) this.doubt ??= { text, line: lineNumber() };
    };
    this.noting = { ...frame.styles, noteGuess };
  }

  override get styles(): Styles {
    return this.noting;
  }

  /** Call it once every line has been read. */
  refuseDoubt(tableName: string): void {
    if (this.isProven || !this.doubt) return;
    const message = `the date ${quoted(this.doubt.text)} could have its day or its month first, and DateStyle has no order set`;
    throw new SqlError(SqlState.invalidDatetimeFormat, message, {
      detail: 'No date in the data shows which comes first.',
      hint: "Run SET DateStyle = 'DMY' if days come first, or SET DateStyle = 'MDY' if months do, and copy again.",
      where: `COPY ${tableName}, line ${this.doubt.line}`,
    });
  }
}
