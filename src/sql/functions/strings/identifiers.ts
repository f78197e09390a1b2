// parse_ident, which splits a qualified name as the parser would.

import { chargeSteps } from '../../../base/task.ts';
import { checkedArray } from '../../types/array-size.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import type { Value } from '../../types/type.ts';
import { invalidParameter, quoted } from '../../types/value-errors.ts';
import { type CallFrame, type Library, scalar } from '../routine.ts';
import { lower } from './case.ts';

const { text, bool } = Types;
const STEPS_PER_CHARACTER = 40;
const PART = /[ \t-\r]*(?:"((?:[^"]|"")+)"(?!")|([a-z_\x80-\uffff][\w$\x80-\uffff]*))[ \t-\r]*/iy;

function parseIdentifier(_: CallFrame, name: string, isStrict = true): Value {
  chargeSteps(STEPS_PER_CHARACTER * name.length);
  const parts: string[] = [];
  for (let at = 0; ; at = PART.lastIndex + 1) {
    PART.lastIndex = at;
    const match = PART.exec(name);
    if (!match) break;
    parts.push(match[1]?.replaceAll('""', '"') ?? lower(match[2]));
    if (name[PART.lastIndex] === '.') continue;
    if (isStrict && PART.lastIndex < name.length) break;
    return checkedArray(parts);
  }
  throw invalidParameter(`string is not a valid identifier: ${quoted(name)}`);
}

export const identifierFunctions: Library = {
  functions: [[text], [text, bool]].map((args) => scalar('parse_ident', args, arrayOf(text), parseIdentifier)),
};
