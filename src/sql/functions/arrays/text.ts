// Joining an array into a string, and splitting a string into one.

import { LIMITS } from '../../../base/limits.ts';
import { spend, UnpausedWork } from '../../../base/task.ts';
import { elementOf } from '../../types/array.ts';
import { type Members, unitsToFormat } from '../../types/array-members.ts';
import { checkElementCount } from '../../types/array-size.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import { countCharacters } from '../../types/string.ts';
import type { Row, Type } from '../../types/type.ts';
import {
  type Body,
  type CallFrame,
  type Library,
  type Routine,
  type ScalarRoutine,
  scalar,
  setOf,
} from '../routine.ts';
import { TextBuilder } from '../strings/builder.ts';
import { split } from '../strings/search.ts';
import { rowsOf } from './shape.ts';

const { text } = Types;

type Text = string | null;

const bindJoin: ScalarRoutine['bind'] = ({ args }) => {
  const element = elementOf(args[0]);
  return (context, values: Members | null, delimiter: Text, nullText: Text = null) => {
    if (values === null || delimiter === null) return null;
    const work = new UnpausedWork();
    const joined = new TextBuilder();
    let before = '';
    for (const value of values) {
      work.add(1 + unitsToFormat(element));
      const part = value === null ? nullText : element.format(value, context);
      if (part === null) continue;
      joined.add(before + part);
      before = delimiter;
    }
    return joined.finish();
  };
};

/** A NULL delimiter splits between all characters. */
function splitText(_: CallFrame, input: Text, delimiter: Text, nullText: Text = null): Members | null {
  if (!input) return input === null ? null : [];
  if (delimiter === null && input.length > LIMITS.arrayElements) checkElementCount(countCharacters(input));
  const parts = delimiter === null ? [...input] : split(input, delimiter, LIMITS.arrayElements);
  checkElementCount(parts.length);
  spend(parts.length >> 2);
  return parts.map((part) => (part === nullText ? null : part));
}

/** `options` are the delimiter and, if it is given, the text that stands for NULL. */
function overloads(...options: Type[]): Routine[] {
  const traits = { acceptsNull: true };
  const rows: Body<Iterable<Row>> = (context, input: Text, delimiter: Text, nullText: Text) =>
    rowsOf(splitText(context, input, delimiter, nullText) ?? []);
  return [
    {
      kind: 'scalar',
      name: 'array_to_string',
      args: ['anyarray', ...options],
      result: text,
      volatility: 'stable',
      ...traits,
      bind: bindJoin,
    },
    scalar('string_to_array', [text, ...options], arrayOf(text), splitText, traits),
    setOf('string_to_table', [text, ...options], text, rows, traits),
  ];
}

export const arrayTexts: Library = { functions: [...overloads(text), ...overloads(text, text)] };
