// From a PL/pgSQL body to its tree: blocks, branches and loops. The other statements are in actions.ts.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { Token } from '../parse/scanner.ts';
import { parseAction, parseCursorArguments, parseDynamic, parseSqlState } from './actions.ts';
import { codesOf, OTHERS } from './conditions.ts';
import { parseDeclarations } from './declarations.ts';
import { Reader } from './reader.ts';
import type { Action, Block, Body, Branch, Handler, Heading, LoopHead, Program, Sql, Statement } from './syntax.ts';
import { tokenize } from './tokens.ts';

const OPTIONS: Record<string, string[] | undefined> = {
  variable_conflict: ['error', 'use_variable', 'use_column'],
  print_strict_params: ['on', 'off'],
  option: ['dump'],
};
const AFTER_BODY = ['end', 'else', 'elsif', 'elseif', 'when', 'exception'];

/** An error's `position` counts in the body. */
export function* parseProgram(body: string, heading: Heading, memory: MemoryBudget): Task<Program> {
  const reader = new Reader(body, yield* tokenize(body, memory), heading);
  try {
    reader.enter('routine', heading.name);
    heading.parameters.forEach(({ name }, i) => {
      reader.alias(`$${i + 1}`, reader.declare({ name: name ?? `$${i + 1}` }));
    });
    for (const name of heading.implicit) reader.declare({ name });
    const options = new Map<string, string>();
    while (reader.accept('#')) {
      const option = reader.expect(...Object.keys(OPTIONS));
      options.set(option, reader.expect(...(OPTIONS[option] ?? [])));
    }
    const block = yield* parseBlock(reader, parseLabel(reader));
    reader.accept(';');
    if (reader.peek().kind !== Token.End) throw reader.unexpected();
    const { variables, fragments, shadowing } = reader;
    return { block, tokenCount: reader.tokens.length, variables, fragments, options, shadowing };
  } catch (error) {
    if (error instanceof SqlError && error.fields.position === undefined)
      error.fields.where = `compilation of PL/pgSQL function "${heading.name}" near line ${reader.peek().line}`;
    throw error;
  }
}

function parseLabel(reader: Reader): string | undefined {
  if (!reader.accept('<<')) return undefined;
  const label = reader.name();
  reader.expect('>>');
  return label;
}

function parseEndLabel(reader: Reader, label: string | undefined): void {
  if (!reader.isAtName) return;
  const token = reader.peek();
  const name = reader.name();
  if (label === undefined) throw reader.error(`end label "${name}" specified for unlabeled block`, token);
  if (name !== label) throw reader.error(`end label "${name}" differs from block's label "${label}"`, token);
}

function* parseBlock(reader: Reader, label: string | undefined): Task<Statement> {
  reader.enter('block', label);
  const variables = reader.key === 'declare' ? yield* parseDeclarations(reader) : [];
  const { line } = reader.peek();
  reader.expect('begin');
  const body = yield* parseBody(reader);
  const exceptions = reader.accept('exception') ? yield* parseHandlers(reader) : undefined;
  reader.expect('end');
  parseEndLabel(reader, label);
  reader.leave();
  return { kind: 'block', line, variables, body, exceptions };
}

function* parseHandlers(reader: Reader): Task<Block['exceptions']> {
  const state = reader.declare({ name: 'sqlstate', isConstant: true });
  const message = reader.declare({ name: 'sqlerrm', isConstant: true });
  const handlers: Handler[] = [];
  do {
    reader.expect('when');
    const conditions = new Set<string>();
    do {
      if (sliceOver(5)) yield;
      const name = reader.name();
      const codes = name === 'sqlstate' ? [parseSqlState(reader)] : name === OTHERS ? [OTHERS] : codesOf(name);
      for (const code of codes) conditions.add(code);
    } while (reader.expect('or', 'then') === 'or');
    handlers.push({ conditions: [...conditions], body: yield* parseBody(reader) });
  } while (reader.key === 'when');
  return { state, message, handlers };
}

function parseBody(reader: Reader): Task<Body> {
  return reader.nested(parseStatements(reader));
}

function* parseStatements(reader: Reader): Task<Body> {
  const body: Statement[] = [];
  while (isAtAssignment(reader) || !AFTER_BODY.includes(reader.key)) {
    if (sliceOver(10)) yield;
    if (!reader.accept('null')) body.push(yield* parseStatement(reader));
    reader.expect(';');
  }
  return body;
}

/** Most keywords may also be the names of variables. */
function isAtAssignment(reader: Reader): boolean {
  if (!reader.isAtName) return false;
  const after = reader.peek(1).key;
  return after === ':=' || after === '=' || after === '[' || (after === '.' && !!reader.peekTarget());
}

function* parseStatement(reader: Reader): Task<Statement> {
  const label = parseLabel(reader);
  const { line, key } = reader.peek();
  if (key === 'declare' || key === 'begin') return yield* parseBlock(reader, label);
  if (['loop', 'while', 'for', 'foreach'].includes(key)) return { line, ...(yield* parseLoop(reader, label)) };
  if (label !== undefined) throw reader.unexpected();
  if (isAtAssignment(reader)) return { line, ...(yield* parseAssignment(reader)) };
  if (reader.accept('if')) return { line, ...(yield* parseIf(reader)) };
  if (reader.accept('case')) return { line, ...(yield* parseCase(reader)) };
  if (key === 'exit' || key === 'continue') return { line, ...(yield* parseExit(reader, key)) };
  return { line, ...(yield* parseAction(reader)) };
}

function* parseAssignment(reader: Reader): Task<Action> {
  const { start } = reader.peek();
  const target = reader.target();
  const index = reader.key === '[' ? yield* peekIndex(reader) : undefined;
  const subscripts =
    reader.key === '['
      ? yield* reader.cut(yield* reader.skipTo(['=', ':=']), 'expression', (text) => `($1)${text}`)
      : undefined;
  reader.expect(':=', '=');
  const sql = yield* reader.expression(';');
  const shown = reader.body.slice(start, reader.peek(-1).end);
  return {
    kind: 'assign',
    target,
    subscripts,
    index,
    value: { ...sql, form: 'assignment', shown, start, shift: sql.shift + sql.start - start },
  };
}

function* peekIndex(reader: Reader): Task<Sql | undefined> {
  const opening = reader.at++;
  const first = reader.key === ':' ? reader.at : yield* reader.skipTo([':', ']']);
  const isLone = reader.key === ']' && [':=', '='].includes(reader.peek(1).key);
  const index = isLone ? yield* reader.cut(first, 'expression') : undefined;
  reader.at = opening;
  return index;
}

function* parseIf(reader: Reader): Task<Action> {
  const branches: Branch[] = [];
  do branches.push({ condition: yield* reader.expressionThrough('then'), body: yield* parseBody(reader) });
  while (reader.accept('elsif', 'elseif'));
  const otherwise = reader.accept('else') ? yield* parseBody(reader) : [];
  reader.expect('end');
  reader.expect('if');
  return { kind: 'if', branches, otherwise };
}

function* parseCase(reader: Reader): Task<Action> {
  const value = reader.key === 'when' ? undefined : yield* reader.expression('when');
  const subject = value && { value, variable: reader.declare({ name: `case ${reader.variables.length}` }) };
  const test = subject && ((list: string): string => `"${subject.variable.name}" IN (${list})`);
  const branches: Branch[] = [];
  do {
    reader.expect('when');
    const condition = yield* reader.cut(yield* reader.skipTo(['then']), 'expression', test, subject?.variable);
    reader.at++;
    branches.push({ condition, body: yield* parseBody(reader) });
  } while (reader.key === 'when');
  const otherwise = reader.accept('else') ? yield* parseBody(reader) : undefined;
  reader.expect('end');
  reader.expect('case');
  return { kind: 'case', subject, branches, otherwise };
}

function* parseExit(reader: Reader, kind: 'exit' | 'continue'): Task<Action> {
  const keyword = reader.tokens[reader.at++];
  const token = reader.peek();
  const label = reader.isAtName ? reader.name() : undefined;
  const { scopes } = reader;
  const index = scopes.findLastIndex((scope) => (label === undefined ? scope.kind === 'loop' : scope.label === label));
  if (index < 0 && label !== undefined)
    throw reader.error(`there is no label "${label}" attached to any block or loop enclosing this statement`, token);
  if (index < 0 && kind === 'continue') throw reader.error('CONTINUE cannot be used outside a loop', keyword);
  if (index < 0) throw reader.error('EXIT cannot be used outside a loop, unless it has a label', keyword);
  if (kind === 'continue' && scopes[index].kind !== 'loop')
    throw reader.error(`block label "${label}" cannot be used in CONTINUE`, token);
  const condition = reader.accept('when') ? yield* reader.expression(';') : undefined;
  return { kind, levels: scopes.length - 1 - Math.max(index, 1), condition };
}

function* parseLoop(reader: Reader, label: string | undefined): Task<Action> {
  reader.enter('loop', label);
  let head: LoopHead = { over: 'nothing' };
  if (reader.accept('while')) head = { over: 'condition', condition: yield* reader.expression('loop') };
  else if (reader.accept('for')) head = yield* parseFor(reader);
  else if (reader.accept('foreach')) head = yield* parseForeach(reader);
  reader.expect('loop');
  const body = yield* parseBody(reader);
  reader.expect('end');
  reader.expect('loop');
  parseEndLabel(reader, label);
  reader.leave();
  return { kind: 'loop', head, body };
}

function* parseFor(reader: Reader): Task<LoopHead> {
  const token = reader.peek();
  const first = reader.at;
  const isOneName = reader.isAtName && reader.peek(1).key === 'in';
  const known = isOneName ? undefined : yield* reader.targets();
  const name = isOneName ? reader.name() : undefined;
  reader.expect('in');

  const cursor = reader.peekTarget();
  if (cursor && cursor.fields.length === 0 && ['loop', '('].includes(reader.peek(cursor.tokenCount).key)) {
    const { variable } = cursor;
    if (variable.cursor) {
      if (name === undefined) throw reader.error('cursor FOR loop must have only one target variable', token);
      reader.at += cursor.tokenCount;
      const args = yield* parseCursorArguments(reader, variable);
      return { over: 'cursor', cursor: variable, args, record: reader.declare({ name }) };
    }
    if (reader.peek(cursor.tokenCount).key === 'loop')
      throw reader.error('cursor FOR loop must use a bound cursor variable');
  }

  const reverse = reader.peek();
  const isReverse = !cursor && !!reader.accept('reverse');
  const dynamic = reader.accept('execute') ? yield* parseDynamic(reader, 'loop') : undefined;
  const start = dynamic ? reader.at : yield* reader.skipTo(['..', 'loop']);
  if (reader.key === '..') {
    if (name === undefined) throw reader.error('integer FOR loop must have only one target variable', token);
    const from = yield* reader.cut(start, 'expression');
    reader.at++;
    const to = yield* reader.expression('by', 'loop');
    const by = reader.accept('by') ? yield* reader.expression('loop') : undefined;
    return { over: 'integers', from, to, by, isReverse, counter: reader.declare({ name }) };
  }
  if (isReverse) throw reader.error('cannot specify REVERSE in query FOR loop', reverse);
  const query = dynamic ?? { sql: yield* reader.cut(start, 'statement') };
  const end = reader.at;
  reader.at = first;
  if (!known && !reader.peekTarget()) {
    const message = 'loop variable of loop over rows must be a record variable or list of scalar variables';
    throw reader.error(message, token, dynamic ? SqlState.datatypeMismatch : SqlState.syntaxError);
  }
  const targets = known ?? [reader.target()];
  reader.at = end;
  return { over: 'query', targets, query };
}

function* parseForeach(reader: Reader): Task<LoopHead> {
  const targets = yield* reader.targets();
  let slice = 0;
  if (reader.accept('slice')) {
    const { kind, start, end } = reader.peek();
    if (kind !== Token.Integer) throw reader.unexpected();
    slice = Number(reader.body.slice(start, end));
    reader.at++;
  }
  reader.expect('in');
  reader.expect('array');
  return { over: 'array', targets, slice, array: yield* reader.expression('loop') };
}
