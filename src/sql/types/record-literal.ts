// Reads the text form of a record: `(1,"a b",)`.

import { SqlError, SqlState } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';
import { checkEscapeCount } from './array-literal.ts';
import { spendOnText } from './string.ts';
import { quoted } from './value-errors.ts';

const OPENING = /^[ \t-\r]*\(/;
const ONLY_SPACES = /^[ \t-\r]*$/;
const BARE_STOP = /["\\,)]/g;
const QUOTED_STOP = /["\\]/g;

/** The text of each of its `count` fields, or null for one that has none. */
export function splitRecord(text: string, count: number): (string | null)[] {
  const malformed = (detail: string): SqlError =>
    new SqlError(SqlState.invalidTextRepresentation, `malformed record literal: ${quoted(text)}`, { detail });
  spendOnText(text.length);
  let at = OPENING.exec(text)?.[0].length ?? 0;
  if (at === 0) throw malformed('Missing left parenthesis.');
  let escapes = 0;

  function field(): string | null {
    if (text[at] === ',' || text[at] === ')') return null;
    let value = '';
    for (let stop = BARE_STOP; ; ) {
      stop.lastIndex = at;
      if (!stop.test(text)) throw malformed('Unexpected end of input.');
      const found = stop.lastIndex - 1;
      value += text.slice(at, found);
      at = found;
      if (text[at] === ',' || text[at] === ')') return value;
      spend(1);
      if (text[at] === '\\' || (stop === QUOTED_STOP && text[at + 1] === '"')) {
        if (at + 1 === text.length) throw malformed('Unexpected end of input.');
        checkEscapeCount(++escapes);
        value += text[at + 1];
        at += 2;
      } else {
        stop = stop === BARE_STOP ? QUOTED_STOP : BARE_STOP;
        // A quote that does not end its field is one of any number.
        if (stop === BARE_STOP && text[at + 1] !== ',') checkEscapeCount(++escapes);
        at++;
      }
    }
  }

  const fields: (string | null)[] = [];
  while (fields.length < count) {
    if (fields.length > 0 && text[at++] !== ',') throw malformed('Too few columns.');
    fields.push(field());
  }
  if (text[at] !== ')') throw malformed('Too many columns.');
  if (!ONLY_SPACES.test(text.slice(at + 1))) throw malformed('Junk after right parenthesis.');
  return fields;
}
