// The bodies that are written as RETURN or BEGIN ATOMIC, whose names are resolved when the routine is made.

import type { FuncCall, Node, RangeVar, TypeName } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import { lookUpType } from '../../sql/bind/command-names.ts';
import { rangeOf } from '../../sql/bind/command-syntax.ts';
import { argumentsAsVariables } from '../../sql/bind/function-bodies.ts';
import { findRelation, listItems, nameParts } from '../../sql/bind/names.ts';
import { routinesOnPath } from '../../sql/bind/routine-names.ts';
import { defineQuery } from '../../sql/define/define.ts';
import { functionsByName } from '../../sql/functions/lookup/registry.ts';
import { lex } from '../../sql/parse/lexer.ts';
import { parseQuery } from '../../sql/parse/parser.ts';
import { Scanner, Token } from '../../sql/parse/scanner.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import { quoteName } from '../../sql/schema/identifiers.ts';
import type { SchemaObject } from '../../sql/schema/objects.ts';
import type { AtomicStatement, StoredRoutine } from '../../sql/schema/routines.ts';
import { isPolymorphic } from '../../sql/types/pseudo.ts';
import type { SchemaEdit } from './edit.ts';

const WRITES = ['InsertStmt', 'UpdateStmt', 'DeleteStmt', 'MergeStmt'];

export function* atomicBody(
  { frame, names, schema }: SchemaEdit,
  routine: StoredRoutine,
  body: Node,
): Task<StoredRoutine['atomic']> {
  if (routine.parameters.some(({ type }) => isPolymorphic(type))) {
    const message = 'SQL function with unquoted function body cannot have polymorphic arguments';
    throw new SqlError(SqlState.invalidFunctionDefinition, message);
  }
  const types = routine.parameters.map(({ type }) => schema.type(type));
  const env = { ...names, variables: argumentsAsVariables(routine, types) };
  const isReturn = 'ReturnStmt' in body;
  const nodes = isReturn ? [body] : listItems(listItems(body)[0]);
  const texts = isReturn ? [] : yield* statementTexts(frame.statementText);
  const statements: AtomicStatement[] = [];
  for (const [i, node] of nodes.entries()) {
    const [tag] = Object.keys(node);
    if ('ReturnStmt' in node) {
      const select: Node = {
        SelectStmt: { targetList: [{ ResTarget: { val: node.ReturnStmt.returnval } }], op: 'SETOP_NONE' },
      };
      statements.push({ query: defineQuery(select, env).stored, isReturn: true });
    } else if (partsOf(node).some(([key]) => WRITES.includes(key))) {
      statements.push(qualified(texts[i], names));
    } else if (tag === 'SelectStmt') {
      statements.push({ query: defineQuery(node, env).stored });
    } else {
      const words = /^\w+( \w+)?/.exec(texts[i])?.[0].toUpperCase();
      throw new SqlError(SqlState.featureNotSupported, `${words} is not yet supported in unquoted SQL function body`);
    }
    if (sliceOver(100)) yield;
  }
  return { isReturn, statements };
}

/** Those between BEGIN ATOMIC and the last END. */
function* statementTexts(text: string): Task<string[]> {
  const scanner = new Scanner(text);
  let [previous, start, end] = ['', -1, 0];
  for (let token = scanner.next(); token !== Token.End; token = scanner.next()) {
    if (sliceOver(2)) yield;
    if (token === Token.Again || token === Token.Comment) continue;
    const word = token === Token.Word ? text.slice(scanner.start, scanner.end).toLowerCase() : '';
    if (start < 0 && previous === 'begin' && word === 'atomic') start = scanner.end;
    if (word === 'end') end = scanner.start;
    previous = word;
  }
  return (yield* lex(text.slice(start, end))).map((source) => source.text.replace(/;$/, '').trimEnd());
}

/** Every object in the tree, with the name of the field that holds it. */
function partsOf(node: object, into: [string, object][] = []): [string, object][] {
  for (const [key, value] of Object.entries(node)) {
    if (typeof value !== 'object' || value === null) continue;
    spend(2);
    into.push([key, value]);
    partsOf(value, into);
  }
  return into;
}

/** A write is kept as text, in which each of the database's objects is given its schema. */
function qualified(text: string, names: NameEnvironment): AtomicStatement {
  const parts = partsOf(parseQuery(text));
  const common = new Set(parts.flatMap(([, part]) => ('ctename' in part ? part.ctename : [])));
  const found = parts.flatMap(([key, part]): { object: SchemaObject & { namespace: number }; at?: number }[] => {
    const named = <Found>(object: Found | undefined, isBare: boolean): { object: Found; at?: number }[] =>
      object ? [{ object, at: isBare ? (part as RangeVar).location : undefined }] : [];
    if ('relname' in part) {
      const range = part as RangeVar;
      const isCommon = key === 'RangeVar' && !range.schemaname && common.has(range.relname);
      return isCommon ? [] : named(findRelation(range, names), !range.schemaname);
    }
    if (key === 'FuncCall') {
      const written = nameParts((part as FuncCall).funcname);
      const ranks = routinesOnPath(written, names);
      const isBare = written.length === 1 && !functionsByName.has(written[0]);
      return ranks.length === 1 ? ranks[0].flatMap((routine, i) => named(routine, isBare && i === 0)) : [];
    }
    if (key !== 'typeName') return [];
    const written = nameParts((part as TypeName).names);
    return named(lookUpType(names, rangeOf(written)), written.length === 1);
  });
  const bytes = Buffer.from(text);
  let [result, from] = ['', 0];
  for (const { object, at } of found.toSorted((a, b) => (a.at ?? 0) - (b.at ?? 0))) {
    if (at === undefined) continue;
    result += `${bytes.toString('utf8', from, at)}${quoteName(names.schema.get('namespace', object.namespace).name)}.`;
    from = at;
  }
  const uses = [...new Set(found.map(({ object }) => object.oid))].map((object) => ({ object }));
  return { text: result + bytes.toString('utf8', from), uses };
}
