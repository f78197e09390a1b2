// Expressions and queries as the SQL text that definitions hold. That text must mean the same in every session, so
// 1. enum types and sequences are named with their schema, and columns of the table without its name;
// 2. a date or time literal is written out in full, as it was read when the definition was made.

import type { Node } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { spend } from '../../base/task.ts';
import { deparse, parseExpression, parseQuery } from '../../sql/parse/parser.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import { canPause, someExpression, volatilityOf } from '../../sql/plan/walk.ts';
import { bindTableExpression } from '../../sql/planner.ts';
import { qualifiedName, relationNamed } from '../../sql/schema/identifiers.ts';
import type { Table } from '../../sql/schema/objects.ts';
import { BOUND_FORMAT } from '../../sql/schema/partitions.ts';
import type { FormatContext, Type, Value } from '../../sql/types/type.ts';
import { findColumn, lookUpEnum } from './lookup.ts';
import { bodyOf, namesOf, rangeOf } from './syntax.ts';

/** Each gives what is to stand in place of a name or a literal. */
export interface Rewriter {
  column?(fields: string[]): string[];
  type?(parts: string[]): string[];
  sequence?(name: string): string;
  literal?(text: string): string;
}

export interface Stored {
  readonly text: string;
  readonly bound: Expression;
}

type BindOptions = Parameters<typeof bindTableExpression>[3];

const SEQUENCE_FUNCTIONS = ['nextval', 'currval', 'setval'];

function stringNodes(parts: readonly string[]): Node[] {
  return parts.map((sval) => ({ String: { sval } }));
}

/** The text of a string literal, which may be cast. */
function literalIn(node: Node | undefined): string | undefined {
  const cast = bodyOf(node, 'TypeCast');
  return cast ? literalIn(cast.arg) : bodyOf(node, 'A_Const')?.sval?.sval;
}

/** The name in a call such as `nextval('name')`. */
export function sequenceNamedBy(node: Node | undefined, functions = SEQUENCE_FUNCTIONS): string | undefined {
  const call = bodyOf(node, 'FuncCall');
  return call && functions.includes(namesOf(call.funcname).at(-1) ?? '') ? literalIn(call.args?.[0]) : undefined;
}

/** Copies a tree. One that could not fit in `limitBytes` of text is refused at once. Long strings count as many nodes. */
export function rewriteTree(root: Node, rewriter: Rewriter, limitBytes: number = LIMITS.viewBytes): Node {
  let nodes = 0;
  function copy(value: unknown): unknown {
    if (typeof value === 'string') nodes += value.length >> 3;
    if (nodes > 2 * limitBytes) throw overLimit('the number of nodes in a stored definition', nodes, 2 * limitBytes);
    if (typeof value !== 'object' || value === null) return value;
    if (Array.isArray(value)) return value.map(copy);
    nodes++;
    const copied: Record<string, unknown> = { ...value };
    for (const field in copied) copied[field] = copy(copied[field]);
    rewriteInPlace(copied, rewriter);
    return copied;
  }
  const rewritten = copy(root) as Node;
  spend(nodes * 4);
  return rewritten;
}

function rewriteInPlace(fields: object, rewriter: Rewriter): void {
  const node = fields as Node;
  const column = bodyOf(node, 'ColumnRef');
  if (rewriter.column && column?.fields?.every((field) => 'String' in field)) {
    column.fields = stringNodes(rewriter.column(namesOf(column.fields)));
  }
  const typeName = bodyOf(node, 'TypeCast')?.typeName;
  if (rewriter.type && typeName) typeName.names = stringNodes(rewriter.type(namesOf(typeName.names)));
  const sequence = sequenceNamedBy(node);
  const args = bodyOf(node, 'FuncCall')?.args;
  if (rewriter.sequence && args && sequence !== undefined)
    args[0] = { A_Const: { sval: { sval: rewriter.sequence(sequence) } } };
  const literal = bodyOf(node, 'A_Const')?.sval;
  if (rewriter.literal && literal?.sval) literal.sval = rewriter.literal(literal.sval);
}

export function rewriteText(text: string, isQuery: boolean, rewriter: Rewriter): string {
  return deparse(rewriteTree(isQuery ? parseQuery(text) : parseExpression(text), rewriter));
}

function qualifier(names: NameEnvironment): Rewriter {
  const { schema, searchPath } = names;
  return {
    type(parts) {
      const found = lookUpEnum(names, rangeOf(parts));
      return found ? [schema.get('namespace', found.namespace).name, found.name] : parts;
    },
    sequence: (name) => qualifiedName(schema, relationNamed(schema, searchPath, name)),
  };
}

function textOf(node: Node, rewriter: Rewriter, limitBytes: number): string {
  const text = deparse(rewriteTree(node, rewriter, limitBytes));
  const sizeBytes = Buffer.byteLength(text);
  if (sizeBytes > limitBytes) throw overLimit('the size of a stored definition in bytes', sizeBytes, limitBytes);
  return text;
}

export function storeQuery(query: Node, names: NameEnvironment): string {
  return textOf(query, qualifier(names), LIMITS.viewBytes);
}

export function storeExpression(node: Node, table: Table, names: NameEnvironment, options: BindOptions): Stored {
  const bound = bindTableExpression(rewriteTree(node, {}, LIMITS.storedExpressionBytes), table, names, options);
  if (canPause(bound)) throw unsupported(`functions that can wait or pause in ${options.clause}`);
  const rewriter: Rewriter = {
    ...qualifier(names),
    column: (fields) => fields.slice(-1),
    literal: literalSettler(bound, names.context),
  };
  return { text: textOf(node, rewriter, LIMITS.storedExpressionBytes), bound };
}

/** A literal that the expression reads in more than one way, such as also as text, has to stay as it was written. */
function literalSettler(bound: Expression, context: FormatContext): (text: string) => string {
  const times = new Map<Type, Set<string>>();
  const others = new Set<Value>();
  someExpression(bound, (part) => {
    if (part.kind !== 'constant' || part.value === null) return false;
    const { type, value } = part;
    if (type.category === 'D')
      times.set(type, (times.get(type) ?? new Set<string>()).add(type.format(value, BOUND_FORMAT)));
    else others.add(value);
    return false;
  });
  return (text) => {
    const readings = [...times].flatMap(([type, known]) => {
      const reading = writtenInFull(text, type, context);
      return reading !== undefined && known.has(reading) ? reading : [];
    });
    return readings.length === 1 && !others.has(text) ? readings[0] : text;
  };
}

function writtenInFull(text: string, type: Type, context: FormatContext): string | undefined {
  try {
    return type.format(type.parse(text, context), BOUND_FORMAT);
  } catch (error) {
    if (error instanceof SqlError) return undefined;
    throw error;
  }
}

export function requireImmutable({ bound }: Stored, message: string): void {
  if (volatilityOf(bound) !== 'immutable') throw new SqlError(SqlState.invalidObjectDefinition, message);
}

/** The columns that a stored expression names. */
export function positionsIn(text: string, table: Table): number[] {
  const positions = new Set<number>();
  rewriteTree(parseExpression(text), {
    column(fields) {
      positions.add(findColumn(table, fields[0]));
      return fields;
    },
  });
  return [...positions];
}
