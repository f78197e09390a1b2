// CREATE TIER, ALTER TIER and DROP TIER.

import { SqlError, SqlState } from '../../base/errors.ts';

export interface TierStatement {
  readonly action: 'CREATE' | 'ALTER' | 'DROP';
  readonly name: string;
  /** IF EXISTS, or IF NOT EXISTS. */
  readonly isConditional: boolean;
  /** Each option's name and text. Null resets it. */
  readonly options: readonly (readonly [name: string, text: string | null])[];
  readonly resetsAll: boolean;
}

const HEAD = /^(create|alter|drop) tier\b( if (?:not )?exists\b)? ?("(?:[^"]|"")+"|[\p{L}_][\p{L}\d_$]*)? ?(.*)$/isu;
const ASSIGNMENT = /(\w+|"\w+")(?: ?= ?| to\b ?| |(?='))('(?:[^']|'')*'|[-+]?[\w.]+) ?,? ?/giy;
const FORMS = {
  CREATE: 'CREATE TIER [IF NOT EXISTS] <name> <option> = <value> ...',
  ALTER: 'ALTER TIER <name> SET <option> = <value> ..., or ALTER TIER <name> RESET <option>, ...',
  DROP: 'DROP TIER [IF EXISTS] <name>',
};
const LONGEST_NAME_BYTES = 63;

function nameOf(written: string): string {
  if (written.startsWith('"')) return written.slice(1, -1).replaceAll('""', '"');
  return written.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

function textOf(written: string): string | null {
  if (written.startsWith("'")) return written.slice(1, -1).replaceAll("''", "'");
  return /^default$/i.test(written) ? null : nameOf(written);
}

/** Undefined unless the whole text is options. */
function optionsIn(text: string): TierStatement['options'] | undefined {
  if (/^reset\b/i.test(text)) {
    const names = text.slice('reset'.length).match(/[^ ,]+/g);
    return names?.map((name) => [nameOf(name), null]);
  }
  const list = text.replace(/^(set|with)\b ?/i, '');
  const matches = [...list.matchAll(ASSIGNMENT)];
  if (matches.reduce((length, [match]) => length + match.length, 0) < list.length) return undefined;
  return matches.map(([, name, value]) => [nameOf(name), textOf(value)]);
}

/** `plain` has no comments, and single spaces. Undefined if it is not about a tier. */
export function parseTier(plain: string): TierStatement | undefined {
  const [, verb, condition, written, rest] = HEAD.exec(plain) ?? [];
  if (!verb) return undefined;
  const action = verb.toUpperCase() as TierStatement['action'];
  const resetsAll = /^reset all$/i.test(rest);
  const options = resetsAll ? [] : optionsIn(rest);
  const fits = { CREATE: !/^reset\b/i.test(rest), ALTER: resetsAll || !!options?.length, DROP: rest === '' }[action];
  if (!written || !options || !fits || (condition && /not/i.test(condition) !== (action === 'CREATE')))
    throw new SqlError(SqlState.syntaxError, `syntax error in ${action} TIER`, { hint: `Write ${FORMS[action]}.` });
  const name = nameOf(written);
  if (Buffer.byteLength(name) > LONGEST_NAME_BYTES)
    throw new SqlError(SqlState.invalidName, `the name of a tier has at most ${LONGEST_NAME_BYTES} bytes`);
  return { action, name, isConditional: condition !== undefined, options, resetsAll };
}
