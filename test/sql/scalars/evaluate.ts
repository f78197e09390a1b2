// Evaluates SQL that is made only of literals, casts, operators and calls, straight against the function registry.
// An aggregate takes arrays, whose elements are its rows.

import type { Node } from '@pgsql/types';
import { SqlError } from '../../../src/base/errors.ts';
import type { MemoryBudget } from '../../../src/base/memory.ts';
import { complete } from '../../../src/base/task.ts';
import { findCast } from '../../../src/sql/functions/lookup/casts.ts';
import { functionsByName } from '../../../src/sql/functions/lookup/registry.ts';
import { resolveFunction, resolveOperator } from '../../../src/sql/functions/lookup/resolve.ts';
import type { CallFrame, Resolved } from '../../../src/sql/functions/routine.ts';
import { loadParser, parseExpression } from '../../../src/sql/parse/parser.ts';
import { arrayOf, builtinTypeByName, builtinTypeByOid, Types } from '../../../src/sql/types/registry/builtin.ts';
import type { Type, Value } from '../../../src/sql/types/type.ts';
import { DEFAULT_STYLES } from '../../../src/sql/types/type.ts';

await loadParser();

const memory: MemoryBudget = { reserve() {}, tryReserve: () => true, release() {} };
const catalog = { nameOf: (_kind: string, oid: number) => builtinTypeByOid(oid)?.sqlName };
export const context = {
  timeZone: 'UTC',
  extraFloatDigits: 1,
  styles: DEFAULT_STYLES,
  transactionStartUs: 0,
  memory,
  catalog,
  random: {},
  inSession: () => context,
} as CallFrame;

interface Typed {
  readonly type: Type;
  readonly value: Value;
}

function convert({ type, value }: Typed, to: Type): Value {
  const cast = findCast(type, to, 'explicit');
  if (!cast) throw new SqlError('42846', `cannot cast type ${type.sqlName} to ${to.sqlName}`);
  return value === null || !cast.convert ? value : cast.convert(context, value as never);
}

async function call({ routine, types }: Resolved, args: Typed[]): Promise<Typed> {
  const values = args.map((arg, at) => convert(arg, types.args[at])) as never[];
  if (routine.kind === 'aggregate' || routine.kind === 'window') throw new Error(`${routine.name} needs rows`);
  if (!routine.acceptsNull && values.includes(null as never)) return { type: types.result, value: null };
  if (routine.kind === 'scalar') return { type: types.result, value: routine.bind(types)(context, ...values) };
  if (routine.kind === 'pausing')
    return { type: types.result, value: await complete(routine.bind(types)(context, ...values)) };
  const rows = [...routine.bind(types)(context, ...values)];
  return {
    type: arrayOf(Types.text),
    value: rows.map(([value]) => convert({ type: types.result, value }, Types.text)),
  };
}

function fold(name: string, columns: Typed[]): Typed {
  const elements = columns.map(({ type }) => type.element as Type);
  const { routine, types } = resolveFunction(name, elements);
  if (routine.kind !== 'aggregate') throw new Error(`${name} is not an aggregate`);
  const accumulator = routine.bind(types);
  let state = accumulator.start();
  for (const row of (columns[0].value as Value[]).keys()) {
    const values = columns.map(({ value }, at) =>
      convert({ type: elements[at], value: (value as Value[])[row] }, types.args[at]),
    );
    if (routine.acceptsNull || !values.includes(null)) state = accumulator.add(state, context, ...(values as never[]));
  }
  return { type: types.result, value: accumulator.finish(state, context) };
}

function lastName(names: Node[] = []): string {
  return (names.at(-1) as { String: { sval: string } }).String.sval;
}

async function evaluateAll(nodes: (Node | undefined)[] = []): Promise<Typed[]> {
  return Promise.all(nodes.filter((node) => node !== undefined).map(evaluateNode));
}

async function evaluateNode(node: Node): Promise<Typed> {
  if ('A_Const' in node) {
    const { ival, fval, sval, boolval } = node.A_Const;
    if (ival) return { type: Types.int4, value: ival.ival ?? 0 };
    if (fval) return { type: Types.numeric, value: Types.numeric.parse(fval.fval ?? '', context) };
    if (boolval) return { type: Types.bool, value: boolval.boolval ?? false };
    return { type: Types.unknown, value: sval ? (sval.sval ?? '') : null };
  }
  if ('TypeCast' in node) {
    const { names, typmods, arrayBounds } = node.TypeCast.typeName ?? {};
    const named = builtinTypeByName(lastName(names)) as Type;
    const type = arrayBounds ? arrayOf(named) : named;
    const value = convert(await evaluateNode(node.TypeCast.arg as Node), type);
    if (!typmods || !type.modifier || value === null) return { type, value };
    const typmod = type.modifier.encode((await evaluateAll(typmods)).map((arg) => arg.value as number));
    return { type, value: type.modifier.apply(value, typmod, true) };
  }
  if ('A_Expr' in node) {
    const args = await evaluateAll([node.A_Expr.lexpr, node.A_Expr.rexpr]);
    return call(
      resolveOperator(
        lastName(node.A_Expr.name),
        args.map(({ type }) => type),
      ),
      args,
    );
  }
  if (!('FuncCall' in node)) throw new Error(`cannot evaluate ${Object.keys(node)}`);
  const name = lastName(node.FuncCall.funcname);
  const args = await evaluateAll(node.FuncCall.args);
  if (functionsByName.get(name)?.[0].kind === 'aggregate') return fold(name, args);
  return call(
    resolveFunction(
      name,
      args.map(({ type }) => type),
    ),
    args,
  );
}

/** `int4 3`, `text NULL`, or `22012 division by zero`. */
export async function evaluate(sql: string): Promise<string> {
  try {
    const { type, value } = await evaluateNode(parseExpression(sql));
    return `${type.name} ${value === null ? 'NULL' : type.format(value, context)}`;
  } catch (error) {
    if (error instanceof SqlError) return `${error.code} ${error.message}`;
    throw error;
  }
}
