// Functions that make text of values of any type.

import { QuoteUtils } from '@pgsql/quotes';
import { SqlError, SqlState } from '../../../base/errors.ts';
import { chargeSteps, Work } from '../../../base/task.ts';
import { Types } from '../../types/registry/builtin.ts';
import { countCharacters } from '../../types/string.ts';
import { trimPadding } from '../../types/text.ts';
import type { Datum, Type, Value } from '../../types/type.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { type Body, type CallFrame, type Formal, type Library, type ScalarRoutine, scalar } from '../routine.ts';
import { concatenate, TextBuilder } from './builder.ts';
import { replaceAll } from './search.ts';
import { pad } from './text.ts';

const { text, int4, bool, bpchar } = Types;

function quoteIdentifier(identifier: string): string {
  chargeSteps(8 * identifier.length);
  return identifier === '' ? '""' : QuoteUtils.quoteIdentifier(identifier);
}

function quoteLiteral(value: string | null): string {
  if (value === null) return 'NULL';
  const escaped = replaceAll(replaceAll(value, '\\', '\\\\'), "'", "''");
  return concatenate(value.includes('\\') ? "E'" : "'", `${escaped}'`);
}

/** Gives the text of an argument only when asked, so that a long list is never all text at once. */
interface Arguments {
  readonly count: number;
  textAt(position: number): string | null;
}

function join(args: Arguments, first: number, separator: string): string {
  const result = new TextBuilder();
  let before = '';
  for (let position = first; position < args.count; position++) {
    const part = args.textAt(position);
    if (part === null) continue;
    result.add(before);
    result.add(part);
    before = separator;
  }
  return result.finish();
}

const SPECIFIER = /%(?:%|(?:(\d+)\$)?(-*)(?:(\d+)|(\*)(?:(\d+)\$)?)?(.?))/gsu;
const STEPS_PER_SPECIFIER = 100;

function formatOne(conversion: string, value: string | null): string {
  if (conversion === 's') return value ?? '';
  if (conversion === 'L') return quoteLiteral(value);
  if (value !== null) return quoteIdentifier(value);
  throw new SqlError(SqlState.nullValueNotAllowed, 'null values cannot be formatted as an SQL identifier');
}

function checkConversion(conversion: string): void {
  if (conversion === '') throw invalidParameter('unterminated format() type specifier');
  if (!'sIL'.includes(conversion)) throw invalidParameter(`unrecognized format() type specifier "${conversion}"`);
}

function format(args: Arguments, context: CallFrame): string | null {
  const template = args.textAt(0);
  if (template === null) return null;
  const result = new TextBuilder();
  const work = new Work();
  let position = 0;
  const take = (explicit: string | undefined): string | null => {
    position = explicit === undefined ? position + 1 : Number(explicit);
    if (position === 0) throw invalidParameter('format specifies argument 0, but arguments are numbered from 1');
    if (position >= args.count) throw invalidParameter('too few arguments for format()');
    return args.textAt(position);
  };
  let copied = 0;
  for (const match of template.matchAll(SPECIFIER)) {
    const [whole, explicit, minus, digits = '0', star, widthPosition, conversion] = match;
    work.add(STEPS_PER_SPECIFIER);
    result.add(template.slice(copied, match.index + (whole === '%%' ? 1 : 0)));
    copied = match.index + whole.length;
    if (whole === '%%') continue;
    checkConversion(conversion);
    const width = int4.parse(star ? (take(widthPosition) ?? '0') : digits, context) as number;
    const part = formatOne(conversion, take(explicit));
    result.add(pad(part, Math.max(Math.abs(width), countCharacters(part)), ' ', minus || width < 0 ? 'rpad' : 'lpad'));
  }
  result.add(template.slice(copied));
  return result.finish();
}

function ofArguments(
  name: string,
  formals: readonly Formal[],
  build: (args: Arguments, context: CallFrame) => string | null,
): ScalarRoutine {
  const bind: ScalarRoutine['bind'] =
    ({ args: types }) =>
    (context, ...values: Value[]) => {
      const textAt = (at: number): string | null =>
        values[at] === null ? null : types[at].format(values[at], context);
      return build({ count: values.length, textAt }, context);
    };
  const variadic = formals.includes('any');
  return { kind: 'scalar', name, args: formals, result: text, variadic, acceptsNull: true, volatility: 'stable', bind };
}

/** What a cast to text gives, which for these two types is not their output. */
function castToText(value: Datum, type: Type, context: CallFrame): string {
  if (type === bool) return String(value);
  return type === bpchar ? trimPadding(value as string) : type.format(value, context);
}

function ofAnyType(name: string, args: readonly Formal[], bind: (...types: Type[]) => Body<Value>): ScalarRoutine {
  return { kind: 'scalar', name, args, result: text, castsToText: true, bind: (types) => bind(...types.args) };
}

function concatenateAny(left: Type, right: Type): Body<Value> {
  return (context, a: Datum, b: Datum) => concatenate(castToText(a, left, context), castToText(b, right, context));
}

function quoteAny(type: Type): Body<Value> {
  return (context, value: Value) => quoteLiteral(value === null ? null : castToText(value, type, context));
}

export const formatFunctions: Library = {
  operators: [
    ofAnyType('||', [text, 'anynonarray'], concatenateAny),
    ofAnyType('||', ['anynonarray', text], concatenateAny),
  ],
  functions: [
    ofArguments('concat', ['any'], (args) => join(args, 0, '')),
    ofArguments('concat_ws', [text, 'any'], (args) => {
      const separator = args.textAt(0);
      return separator === null ? null : join(args, 1, separator);
    }),
    ofArguments('format', [text], format),
    ofArguments('format', [text, 'any'], format),
    scalar('quote_ident', [text], text, (_, identifier: string) => quoteIdentifier(identifier)),
    ofAnyType('quote_literal', ['anyelement'], quoteAny),
    { ...ofAnyType('quote_nullable', ['anyelement'], quoteAny), acceptsNull: true },
  ],
};
