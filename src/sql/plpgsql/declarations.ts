// The DECLARE section of a block.

import { SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { Token } from '../parse/scanner.ts';
import type { Reader } from './reader.ts';
import type { TypeSyntax, Variable } from './syntax.ts';

const AFTER_TYPE = ['collate', 'not', '=', ':=', 'default', ',', ')', ';'];

/** Stops before BEGIN. The parameters of a cursor come before the cursor. */
export function* parseDeclarations(reader: Reader): Task<Variable[]> {
  const variables: Variable[] = [];
  while (reader.key !== 'begin') {
    if (sliceOver(10)) yield;
    if (reader.accept('declare')) continue;
    if (reader.key === '<<') throw reader.error('block label must be placed before DECLARE, not after');
    const { line } = reader.peek();
    const name = newName(reader);
    if (reader.accept('alias')) parseAlias(reader, name);
    else if (['no', 'scroll', 'cursor'].includes(reader.key)) {
      const cursor = yield* parseCursor(reader, name, line);
      for (const parameter of cursor.cursor?.parameters ?? []) variables.push(parameter);
      variables.push(cursor);
    } else variables.push(yield* parseVariable(reader, name, line));
    reader.expect(';');
  }
  return variables;
}

function newName(reader: Reader): string {
  const token = reader.peek();
  const name = reader.name();
  if (reader.scopes.at(-1)?.variables.has(name)) throw reader.unexpected('duplicate declaration', token);
  return name;
}

function parseAlias(reader: Reader, name: string): void {
  reader.expect('for');
  const target = reader.peekTarget();
  if (!target || target.fields.length > 0) {
    const message = `variable "${reader.partsAt(reader.at, 2).join('.')}" does not exist`;
    throw reader.error(message, reader.peek(), SqlState.undefinedObject);
  }
  reader.at += target.tokenCount;
  reader.alias(name, target.variable);
}

function* parseVariable(reader: Reader, name: string, line: number): Task<Variable> {
  const isConstant = !!reader.accept('constant');
  const type = yield* parseType(reader);
  const notNull = reader.peek();
  const isNotNull = !!reader.accept('not') && !!reader.expect('null');
  const initial = reader.accept('=', ':=', 'default') ? yield* reader.expression(';') : undefined;
  if (isNotNull && !initial) {
    const message = `variable "${name}" must have a default value, since it's declared NOT NULL`;
    throw reader.error(message, notNull, SqlState.nullValueNotAllowed);
  }
  return reader.declare({ name, line, type, isConstant, isNotNull, initial });
}

function* parseType(reader: Reader): Task<TypeSyntax> {
  const { start } = reader.peek();
  const parts = reader.partsAt(reader.at, 4);
  const after = 2 * parts.length - 1;
  const attribute = parts.length > 0 && reader.peek(after).key === '%' ? reader.peek(after + 1).key : '';
  if (attribute !== 'type' && attribute !== 'rowtype') {
    if (AFTER_TYPE.includes(reader.key)) throw reader.unexpected('missing data type declaration');
    const first = yield* reader.skipTo(AFTER_TYPE);
    if (reader.accept('collate')) yield* reader.skipTo(AFTER_TYPE);
    return { kind: 'name', start, sql: yield* reader.cut(first, 'expression', (text) => `NULL::${text}`) };
  }
  const target = attribute === 'type' ? reader.peekTarget() : undefined;
  if (attribute === 'type' && !target && parts.length === 1)
    throw reader.error(`variable "${parts[0]}" does not exist`, reader.peek(), SqlState.undefinedObject);
  reader.at += after + 2;
  let isArray = !!reader.accept('array');
  while (reader.accept('[')) {
    if (reader.peek().kind === Token.Integer) reader.at++;
    isArray = !!reader.expect(']');
  }
  if (target?.fields.length === 0) return { kind: 'variable', start, slot: target.variable.slot, isArray };
  return { kind: attribute === 'type' ? 'column' : 'row', start, parts, isArray };
}

/** Undefined if it does not say. */
export function parseScroll(reader: Reader): boolean | undefined {
  if (reader.accept('no')) return !reader.expect('scroll');
  return reader.accept('scroll') ? true : undefined;
}

function* parseCursor(reader: Reader, name: string, line: number): Task<Variable> {
  const { start } = reader.peek();
  const scroll = parseScroll(reader);
  reader.expect('cursor');
  reader.enter('cursor', name);
  const parameters: Variable[] = [];
  if (reader.accept('(')) {
    do parameters.push(reader.declare({ name: newName(reader), line, type: yield* parseType(reader) }));
    while (reader.expect(',', ')') === ',');
  }
  reader.expect('is', 'for');
  const query = yield* reader.statement(';');
  reader.leave();
  return reader.declare({ name, line, type: { kind: 'cursor', start }, cursor: { query, parameters, scroll } });
}
