// The bodies that are written as RETURN or BEGIN ATOMIC, whose names are resolved when the routine is made.

import type { Node } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { argumentsAsVariables } from '../../sql/bind/function-bodies.ts';
import { listItems } from '../../sql/bind/names.ts';
import { defineQuery } from '../../sql/define/define.ts';
import { lex } from '../../sql/parse/lexer.ts';
import { Scanner, Token } from '../../sql/parse/scanner.ts';
import type { AtomicStatement, StoredRoutine } from '../../sql/schema/routines.ts';
import { isPolymorphic } from '../../sql/types/pseudo.ts';
import type { SchemaEdit } from './edit.ts';
import { partsOf, qualifiedWrite } from './written-bodies.ts';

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
      statements.push(qualifiedWrite(texts[i], names));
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
