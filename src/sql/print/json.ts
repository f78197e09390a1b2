// SQL/JSON's syntax, as PostgreSQL prints it.

import { quoteLiteral, quoteName } from '../schema/identifiers.ts';
import {
  isQueryName,
  type JsonForm,
  type JsonFormat,
  type JsonTableColumn,
  type JsonTableRows,
} from '../schema/json-forms.ts';
import type { JsonTableSource, JsonTerm, Term } from '../schema/tree.ts';
import { readValue } from '../schema/tree-walk.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Layout } from './layout.ts';

const INDENT = 4;

export interface JsonParts {
  term(term: Term): string;
  typeName(type: number, typmod: number): string;
  isString(type: number): boolean;
}

function formatted(term: Term, format: JsonFormat | null, parts: JsonParts): string {
  const encoding = format === 'json' ? '' : ` ENCODING ${format?.toUpperCase()}`;
  return parts.term(term) + (format ? ` FORMAT JSON${encoding}` : '');
}

/** `defaults` loses those that the form uses. */
function queryOptions(
  { name, wrapper, omitsQuotes, onEmpty, onError }: JsonForm,
  defaults: Term[],
  parts: JsonParts,
): string {
  const behaviour = (chosen: string | undefined, event: string): string => {
    if (!chosen || chosen === (name === 'json_exists' ? 'false' : 'null')) return '';
    return ` ${chosen.toUpperCase()}${chosen === 'default' ? ` ${parts.term(defaults.shift() as Term)}` : ''} ON ${event}`;
  };
  const wrapping = ` ${wrapper ? `WITH ${wrapper.toUpperCase()}` : 'WITHOUT'} WRAPPER ${omitsQuotes ? 'OMIT' : 'KEEP'} QUOTES`;
  return (name === 'json_query' ? wrapping : '') + behaviour(onEmpty, 'EMPTY') + behaviour(onError, 'ERROR');
}

/** `order` is an aggregate's ORDER BY. */
export function printJsonCall({ form, args }: JsonTerm, order: string, parts: JsonParts): string {
  const { name, formats, returning, absentOnNull, uniqueKeys, passing = [] } = form;
  const operand = (i: number): string => formatted(args[i], formats[i], parts);
  const hasType = returning && name !== 'json' && name !== 'json_scalar' && name !== 'json_exists';
  const type = hasType ? ` RETURNING ${parts.typeName(returning.type, returning.typmod)}` : '';
  if (isQueryName(name)) {
    const [, path] = args;
    const start = `${operand(0)}, ${path.kind === 'constant' && path.value !== null ? quoteLiteral(readValue(path.value, Types.text) as string) : parts.term(path)}`;
    const passed = passing.map((variable, i) => `${operand(i + 2)} AS ${quoteName(variable)}`).join(', ');
    const options = queryOptions(form, args.slice(2 + passing.length), parts);
    return `${name.toUpperCase()}(${start}${passed && ` PASSING ${passed}`}${type}${options})`;
  }
  const isObject = name.startsWith('json_object');
  const operands = args.map((_, i) => (i === 0 ? '' : isObject && i % 2 === 1 ? ' : ' : ', ') + operand(i)).join('');
  const keys = uniqueKeys ? ' WITH UNIQUE KEYS' : '';
  if (name === 'is json') return `${operands} IS JSON${form.shape ? ` ${form.shape.toUpperCase()}` : ''}${keys}`;
  const nulls = isObject
    ? absentOnNull && ' ABSENT ON NULL'
    : name.startsWith('json_array') && !absentOnNull && args.length > 0 && ' NULL ON NULL';
  return `${name.toUpperCase()}(${operands}${order}${nulls || ''}${keys}${type})`;
}

export function printJsonTable({ form, args }: JsonTableSource, layout: Layout, parts: JsonParts): string {
  const { passing, formats } = form;
  const defaults = args.slice(1 + passing.length);
  const pathOf = ({ path, name }: JsonTableRows): string => `${quoteLiteral(path)} AS ${quoteName(name)}`;
  const column = ({ name, form: own, path = '' }: JsonTableColumn): string => {
    if (!own?.returning) return `${quoteName(name)} FOR ORDINALITY`;
    const { type, typmod } = own.returning;
    const word =
      own.name === 'json_exists' ? ' EXISTS' : own.name === 'json_query' && parts.isString(type) ? ' FORMAT JSON' : '';
    return `${quoteName(name)} ${parts.typeName(type, typmod)}${word} PATH ${quoteLiteral(path)}${queryOptions(own, defaults, parts)}`;
  };
  const columns = (rows: JsonTableRows): string => {
    const start = layout.line('COLUMNS (', 0, INDENT);
    const own = rows.columns.map((one) => layout.line('') + column(one));
    const nested = rows.nested.map((one) => layout.line('NESTED PATH ') + pathOf(one) + columns(one));
    return start + [...own, ...nested].join(',') + layout.line(')', -INDENT);
  };
  let text = `JSON_TABLE(${layout.line('', INDENT)}${formatted(args[0], formats[0], parts)}, ${pathOf(form.rows)}`;
  if (passing.length > 0) {
    text += layout.line('PASSING', 0, INDENT);
    text += passing
      .map((name, i) => `${layout.line('')}${formatted(args[i + 1], formats[i + 1], parts)} AS ${quoteName(name)}`)
      .join(',');
    layout.depth -= INDENT;
  }
  return text + columns(form.rows) + (form.failsOnError ? ' ERROR ON ERROR' : '') + layout.line(')', -INDENT);
}
