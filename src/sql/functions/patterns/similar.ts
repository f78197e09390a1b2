import { SqlError, SqlState } from '../../../base/errors.ts';
import { checkEscape } from './like.ts';
import { checkPatternSize } from './syntax.ts';

const OUTSIDE_BRACKETS: Record<string, string> = {
  '%': '.*',
  _: '.',
  '(': '(?:',
  '\\': '\\\\',
  '.': '\\.',
  '^': '\\^',
  $: '\\$',
};
/** The two `\"` of `substring` cut a pattern in three: the first part is short, and the second is the result. */
const SEPARATORS = ['){1,1}?(', '){1,1}(?:'];

/** The regular expression that a SIMILAR TO pattern stands for. */
export function similarToRegex(pattern: string, escapeCharacter = '\\'): string {
  checkEscape(escapeCharacter);
  checkPatternSize(pattern.length);
  let regex = '';
  let separators = 0;
  let depth = 0;
  let bracketStart = 0;
  let isEscaped = false;
  for (const character of pattern) {
    const escapes: boolean = !isEscaped && character === escapeCharacter;
    if (isEscaped && character === '"' && depth === 0) regex += separatorAt(separators++);
    else if (isEscaped) regex += `\\${character}`;
    else if (!escapes) {
      // A ] that comes first in its brackets, after any ^, is one of the characters.
      if (character === ']' && depth > 0 && !['[', '[^'].includes(regex.slice(bracketStart))) depth--;
      if (character === '[' && depth++ === 0) bracketStart = regex.length;
      regex += depth === 0 || character === '\\' ? (OUTSIDE_BRACKETS[character] ?? character) : character;
    }
    isEscaped = escapes;
  }
  return `^(?:${regex})$`;
}

function separatorAt(index: number): string {
  if (index < SEPARATORS.length) return SEPARATORS[index];
  const message = 'SQL regular expression may not contain more than two escape-double-quote separators';
  throw new SqlError(SqlState.invalidUseOfEscapeCharacter, message);
}
