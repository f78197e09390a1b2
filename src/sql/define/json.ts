// SQL/JSON's syntax as stored terms.

import type { JsonTable, Node } from '@pgsql/types';
import { type JsonCall, jsonTableOf } from '../bind/json-syntax.ts';
import { columnsOfRows, countDefaults, isQueryName, type JsonForm, type JsonTableRows } from '../schema/json-forms.ts';
import type { JsonTableSource, Term } from '../schema/tree.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Type } from '../types/type.ts';
import { resolveSort, resolveWindow } from './calls.ts';
import type { Place } from './resolution.ts';
import { converted, operand, settled } from './terms.ts';

/** The binder converts an operand again when the term is used, so only a literal is given its type. */
function operandTerm(node: Node, place: Place): Term {
  return settled(node, place).term;
}

function defaultTerm(node: Node, { returning }: JsonForm, place: Place): Term {
  const { resolution } = place;
  const type = resolution.env.schema.type(returning?.type ?? Types.text.oid);
  const value = operand(node, place);
  const { term } = value;
  if (term.kind === 'cast' && term.type === type.oid && term.typmod === returning?.typmod) return term;
  // A stored cast is explicit, and would cut a string that is too long where the binder refuses it.
  const isCast = !type.domain && type.category !== 'S' && type.category !== 'V';
  return (isCast ? resolution.convert(value, type, returning?.typmod) : resolution.settle(value, type)).term;
}

export function resolveJsonCall({ form: written, args, aggregate }: JsonCall, type: Type, place: Place): Term {
  const form = { ...written, returning: written.returning ?? { type: type.oid, typmod: -1 } };
  const { agg_order, agg_filter, over } = aggregate ?? {};
  const isKey = (i: number): boolean => form.name.startsWith('json_object') && i % 2 === 0;
  const isPath = (i: number): boolean => isQueryName(form.name) && i === 1;
  if (over?.name) place.windows.add(over.name);
  return {
    kind: 'json',
    form,
    args: args.map((arg, i) => {
      if (isKey(i)) return operand(arg, place).term;
      if (i >= args.length - countDefaults(form)) return defaultTerm(arg, form, place);
      return isPath(i) ? place.resolution.convert(operand(arg, place), Types.jsonpath).term : operandTerm(arg, place);
    }),
    order: agg_order && resolveSort(agg_order, (item) => settled(item, place).term),
    filter: agg_filter && converted(agg_filter, place),
    window: over && (over.name ?? resolveWindow(over, place)),
  };
}

export function resolveJsonTable(node: JsonTable, place: Place): Pick<JsonTableSource, 'form' | 'args'> {
  const { resolution } = place;
  const { form, args } = jsonTableOf(node, resolution.env);
  const normal = (path: string): string => {
    resolution.grow(256 + path.length);
    return Types.jsonpath.parse(path, resolution.env.context) as string;
  };
  const normalRows = (rows: JsonTableRows): JsonTableRows => ({
    ...rows,
    path: normal(rows.path),
    columns: rows.columns.map((column) => ({ ...column, path: column.path && normal(column.path) })),
    nested: rows.nested.map(normalRows),
  });
  const owners = columnsOfRows(form.rows).flatMap(({ form: own }) =>
    own ? Array<JsonForm>(countDefaults(own)).fill(own) : [],
  );
  const first = args.length - owners.length;
  const terms = args.map((arg, i) =>
    i < first ? operandTerm(arg, place) : defaultTerm(arg, owners[i - first], place),
  );
  return { form: { ...form, rows: normalRows(form.rows) }, args: terms };
}
