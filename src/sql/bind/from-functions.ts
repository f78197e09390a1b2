// Functions in FROM.

import type { FuncCall, Node, RangeFunction } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { isRecordExpander, recordExpander } from '../functions/json/records.ts';
import { findCast } from '../functions/lookup/casts.ts';
import { constant } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { Plan, PlanColumn } from '../plan/plan.ts';
import { isOutput } from '../schema/routines.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Field } from '../types/type.ts';
import type { Binding } from './binding.ts';
import { coerceArguments } from './calls.ts';
import { settleUnknown } from './coercion.ts';
import { bindExpression } from './expressions.ts';
import { labelOf } from './labels.ts';
import { builtinName, listItems, resolveTypeName } from './names.ts';
import { Precomputed, withStartInputs } from './query.ts';
import { rangeOver, type Source, sourceOver } from './relations.ts';
import type { PendingSet, Scope } from './scope.ts';

export function functionScan(sets: readonly PendingSet[], ordinal: PlanColumn | undefined, binding: Binding): Plan {
  const computed = new Precomputed(binding);
  const calls = sets.map(({ callee, args }) => ({ callee, args: args.map(computed.take) }));
  const columns = [...sets.flatMap((set) => set.columns), ...(ordinal ? [ordinal] : [])];
  return withStartInputs({ kind: 'functionScan', calls, ordinality: !!ordinal, columns }, computed);
}

export function bindFunctions({ functions = [], ordinality, alias, coldeflist }: RangeFunction, outer: Scope): Source {
  const { binding } = outer;
  const items = functions.map(listItems);
  if (items.some(([, definitions]) => listItems(definitions).length > 0))
    throw unsupported('column definition lists in ROWS FROM');
  const nodes = items.flatMap(([node]) => splitUnnest(node));
  const name = { ...alias, aliasname: alias?.aliasname ?? labelOf(nodes[0]) };
  const ordinal = ordinality ? binding.newColumn('ordinality', Types.int8) : undefined;
  const sets = nodes.map((node): PendingSet | Expression => {
    const call = 'FuncCall' in node ? node.FuncCall : {};
    const fields = coldeflist && definedFields(coldeflist, binding);
    const scope = outer.nested().within({ name: 'functions in FROM', sets: true, source: { call, fields } });
    if (fields && isRecordExpander(builtinName(call.funcname)))
      return bindRecordCall(call, fields, scope.within({ name: 'functions in FROM' }));
    const value = settleUnknown(bindExpression(node, scope), binding);
    const [set, ...nested] = scope.level.sets;
    if (nested.length > 0 || (set && value.kind !== 'column' && value.kind !== 'row')) {
      throw unsupported('a set-returning function inside another function in FROM');
    }
    if (fields && !set?.callee.routine.stored) throw unsupported('a column definition list for this function');
    for (const [i, { typmod = -1 }] of set?.callee.routine.stored?.result.fields?.entries() ?? [])
      binding.sources[set.columns[i].id] = { typmod };
    return set ?? value;
  });
  const [first] = sets;
  if (sets.length === 1 && !('columns' in first)) {
    const columns = [binding.newColumn(name.aliasname, first.type), ...(ordinal ? [ordinal] : [])];
    return sourceOver(
      { kind: 'values', rows: [ordinal ? [first, constant(1, Types.int8)] : [first]], columns },
      name,
      outer,
    );
  }
  if (!sets.every((set) => 'columns' in set)) throw unsupported('ROWS FROM with a function that returns one row');
  const plan = functionScan(sets, ordinal, binding);
  const names = plan.columns.map((column) => column.name);
  // A lone function without named outputs lends its alias to its column.
  const { outputs, stored } = sets[0].callee.routine;
  if (sets.length === 1 && !outputs) names[0] = stored?.routine.parameters.find(isOutput)?.name ?? name.aliasname;
  const isRow = coldeflist || stored?.result.fields;
  const rowType = sets.length === 1 && !ordinal && stored?.result.declaredBy ? stored.result.oid : undefined;
  return {
    plan,
    ranges: [{ ...rangeOver(plan.columns, names, name, outer), scalar: names.length === 1 && !isRow, rowType }],
  };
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
  const columns = fields.map((field) => binding.newColumn(field.name, field.type));
  for (const [i, { id }] of columns.entries()) binding.sources[id] = { typmod: fields[i].typmod };
  return { columns, callee, args: coerceArguments(callee, args, binding) };
}

/** `unnest(a, b)` in FROM stands for one call on each array. */
function splitUnnest(node: Node): Node[] {
  if (!('FuncCall' in node) || builtinName(node.FuncCall.funcname) !== 'unnest' || !node.FuncCall.args) return [node];
  return node.FuncCall.args.map((arg) => ({ FuncCall: { ...node.FuncCall, args: [arg] } }));
}
