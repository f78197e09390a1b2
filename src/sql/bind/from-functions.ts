// Functions in FROM.

import type { FuncCall, Node, RangeFunction } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { isRecordExpander, isRecordPopulator, recordExpander } from '../functions/json/records.ts';
import { findCast } from '../functions/lookup/casts.ts';
import { constant, reference } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { Plan, PlanColumn } from '../plan/plan.ts';
import { isOutput } from '../schema/routines.ts';
import { recordOf, Types } from '../types/registry/builtin.ts';
import type { Field } from '../types/type.ts';
import { baseOf, type Type } from '../types/type.ts';
import type { Binding } from './binding.ts';
import { coerceArguments } from './calls.ts';
import { sameType, settleUnknown } from './coercion.ts';
import { fieldsOf } from './composites.ts';
import { checkDomains } from './domains.ts';
import { bindExpression } from './expressions.ts';
import { inlineSet } from './inline-sets.ts';
import { labelOf } from './labels.ts';
import { builtinName, listItems, resolveTypeName } from './names.ts';
import { Precomputed, toPlan, withStartInputs } from './query.ts';
import { rangeOver, type Source } from './relations.ts';
import type { NamedValue, PendingSet, Scope } from './scope.ts';

export function functionScan(sets: readonly PendingSet[], ordinal: PlanColumn | undefined, binding: Binding): Plan {
  const computed = new Precomputed(binding);
  const calls = sets.map(({ callee, args }) => ({ callee, args: args.map(computed.take) }));
  const columns = [...sets.flatMap((set) => set.columns), ...(ordinal ? [ordinal] : [])];
  return withStartInputs({ kind: 'functionScan', calls, ordinality: !!ordinal, columns }, computed);
}

export function bindFunctions(range: RangeFunction, outer: Scope): Source {
  const { functions = [], ordinality, alias, coldeflist } = range;
  const { binding } = outer;
  const items = functions.map(listItems);
  if (items.some(([, definitions]) => listItems(definitions).length > 0))
    throw unsupported('column definition lists in ROWS FROM');
  const nodes = items.flatMap(([node]) => splitUnnest(node));
  const name = { ...alias, aliasname: alias?.aliasname ?? labelOf(nodes[0]) };
  const ordinal = ordinality ? binding.newColumn('ordinality', Types.int8) : undefined;
  const sets = nodes.map((node): Item => {
    const call = 'FuncCall' in node ? node.FuncCall : {};
    const fields = coldeflist && definedFields(coldeflist, binding);
    const scope = outer.nested().within({ name: 'functions in FROM', sets: true, source: { call, fields } });
    if (fields && isRecordExpander(builtinName(call.funcname)))
      return bindRecordCall(call, fields, scope.within({ name: 'functions in FROM' }));
    if (fields && isRecordPopulator(builtinName(call.funcname)) && call.args?.length === 2) {
      const inner = scope.within({ name: 'functions in FROM' });
      const base = bindExpression(call.args[0], inner);
      if (base.kind === 'constant' && base.type === Types.record)
        return bindRecordCall({ ...call, args: call.args.slice(1) }, fields, inner);
    }
    const value = settleUnknown(bindExpression(node, scope), binding);
    const [set, ...nested] = scope.level.sets;
    if (nested.length > 0 || (set && value.kind !== 'column' && value.kind !== 'row')) {
      throw unsupported('a set-returning function inside another function in FROM');
    }
    for (const [i, { typmod = -1 }] of set?.callee.routine.stored?.result.fields?.entries() ?? [])
      binding.sources[set.columns[i].id] = { typmod };
    return set ?? value;
  });
  const [first] = sets;
  const routine = 'callee' in first ? first.callee.routine : undefined;
  const scan = scanOf(sets, ordinal, name.aliasname, binding);
  const { plan, types } = expandRecords(scan, sets, coldeflist && definedFields(coldeflist, binding), binding);
  const names = plan.columns.map((column) => column.name);
  const isRow = !!coldeflist || types.length > 0;
  // A lone function without named outputs lends its alias to its column.
  if (sets.length === 1 && routine && !('outputs' in routine && routine.outputs) && !isRow)
    names[0] = routine.stored?.routine.parameters.find(isOutput)?.name ?? name.aliasname;
  const named = types.filter(({ declaredBy }) => declaredBy);
  if (binding.trace && named.length > 0 && sets.length > 1)
    throw unsupported('a definition with several functions in one FROM item, of which one returns a composite type');
  binding.trace?.expanded.set(range, named);
  const rowType = sets.length === 1 && !ordinal ? named[0]?.oid : undefined;
  return {
    plan,
    ranges: [{ ...rangeOver(plan.columns, names, name, outer), scalar: names.length === 1 && !isRow, rowType }],
  };
}

type Item = PendingSet | Expression;

function scanOf(items: readonly Item[], ordinal: PlanColumn | undefined, name: string, binding: Binding): Plan {
  const [first] = items;
  if (items.length === 1 && !('columns' in first)) {
    const columns = [binding.newOutput(name, first.type, [first]), ...(ordinal ? [ordinal] : [])];
    return { kind: 'values', rows: [ordinal ? [first, constant(1, Types.int8)] : [first]], columns };
  }
  if (!items.every((set) => 'columns' in set)) throw unsupported('ROWS FROM with a function that returns one row');
  const inlined = items.length === 1 && !ordinal ? inlineSet(items[0], binding) : undefined;
  return inlined ?? functionScan(items, ordinal, binding);
}

/** A function whose one output is a record gives a column for each field. `types` are the records of all that do. */
function expandRecords(
  scan: Plan,
  items: readonly Item[],
  defined: readonly DefinedField[] | undefined,
  binding: Binding,
): { plan: Plan; types: Type[] } {
  const types: Type[] = [];
  const outputs: NamedValue[] = [];
  let at = 0;
  for (const item of items) {
    const routine = 'callee' in item ? item.callee.routine : undefined;
    const columns = scan.columns.slice(at, at + ('columns' in item ? item.columns.length : 1));
    at += columns.length;
    const values = columns.map((column) =>
      routine?.parsesResult ? checkDomains(reference(column), binding) : reference(column),
    );
    const hasOutputs = routine?.kind === 'set' && routine.outputs;
    const record = hasOutputs ? undefined : baseOf(columns[0].type);
    if (routine?.stored?.result.fields) types.push(routine.stored.result);
    if (defined && !routine?.stored && !hasOutputs) checkDefinedFields(record, defined);
    if (!record?.fields) {
      outputs.push(...values.map((value, i) => ({ name: columns[i].name, value })));
      continue;
    }
    types.push(record);
    binding.countNodes(record.fields.length / 4);
    const fields = defined ?? record.fields;
    outputs.push(...fieldsOf(values[0]).map((value, i) => ({ name: fields[i].name, value })));
  }
  outputs.push(...scan.columns.slice(at).map((column) => ({ name: column.name, value: reference(column) })));
  if (outputs.length === scan.columns.length && outputs.every(({ value }) => value.kind === 'column'))
    return { plan: scan, types };
  const plan = toPlan({ input: scan, outputs }, binding);
  binding.inherit(plan);
  return { plan, types };
}

function checkDefinedFields(record: Type | undefined, defined: readonly DefinedField[]): void {
  if (record?.declaredBy || !record?.fields) {
    const rule = record?.declaredBy
      ? 'is redundant for a function returning a named composite type'
      : 'is only allowed for functions returning "record"';
    throw new SqlError(SqlState.syntaxError, `a column definition list ${rule}`);
  }
  if (record === Types.record || defined.some(({ type }) => (type.element ?? type) === Types.record))
    throw unsupported('a column definition list for a record whose fields are not known');
  if (sameType(record, recordOf(defined))) return;
  throw new SqlError(SqlState.datatypeMismatch, 'function return row and query-specified return row do not match');
}

type DefinedField = Field & { readonly typmod: number };

function definedFields(definitions: readonly Node[], binding: Binding): DefinedField[] {
  const fields = definitions.map((definition) => {
    const { colname = '', typeName = {} } = 'ColumnDef' in definition ? definition.ColumnDef : {};
    return { name: colname, ...resolveTypeName(typeName, binding.env) };
  });
  if (new Set(fields.map((field) => field.name)).size < fields.length) {
    throw new SqlError(SqlState.duplicateColumn, 'a column name is specified more than once');
  }
  return fields;
}

function bindRecordCall(call: FuncCall, fields: readonly DefinedField[], scope: Scope): PendingSet {
  const { binding } = scope;
  const name = builtinName(call.funcname);
  const callee = recordExpander(name, fields);
  const args = (call.args ?? []).map((arg) => bindExpression(arg, scope));
  if (args.length !== 1 || !findCast(args[0].type, callee.types.args[0], 'implicit')) {
    throw new SqlError(SqlState.undefinedFunction, `function ${name} takes one ${callee.types.args[0].name} argument`);
  }
  const columns = fields.map((field) => binding.newDeclared(field));
  for (const [i, { id }] of columns.entries()) binding.sources[id] = { typmod: fields[i].typmod };
  return { columns, callee, args: coerceArguments(callee, args, binding) };
}

/** `unnest(a, b)` in FROM stands for one call on each array. */
function splitUnnest(node: Node): Node[] {
  if (!('FuncCall' in node) || builtinName(node.FuncCall.funcname) !== 'unnest' || !node.FuncCall.args) return [node];
  return node.FuncCall.args.map((arg) => ({ FuncCall: { ...node.FuncCall, args: [arg] } }));
}
