// The statements of PL/pgSQL that hold no others.

import { SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { Token } from '../parse/scanner.ts';
import { codesOf, isSqlState } from './conditions.ts';
import { parseScroll } from './declarations.ts';
import type { Reader } from './reader.ts';
import type { Action, Fetch, Into, Query, Raise, Sql, Target, Variable } from './syntax.ts';

const RAISE_OPTIONS = ['errcode', 'message', 'detail', 'hint', 'column', 'constraint', 'datatype', 'table', 'schema'];
const CURRENT_ITEMS = ['row_count', 'pg_routine_oid'];
const STACKED_ITEMS = `returned_sqlstate message_text pg_exception_detail pg_exception_hint pg_exception_context
  column_name constraint_name pg_datatype_name table_name schema_name`.split(/\s+/);

/** Stops before the semicolon. */
export function* parseAction(reader: Reader): Task<Action> {
  const { key } = reader;
  if (key === 'call' || key === 'do') return { kind: 'call', sql: yield* reader.statement(';') };
  if (key === 'perform') {
    const first = yield* reader.skipTo([';']);
    return { kind: key, sql: yield* reader.cut(first, 'statement', (text) => `SELECT${text.slice(key.length)}`) };
  }
  if (reader.accept('return')) return yield* parseReturn(reader);
  if (reader.accept('raise')) return yield* parseRaise(reader);
  if (reader.accept('execute')) return yield* parseExecute(reader);
  if (reader.accept('get')) return yield* parseDiagnostics(reader);
  if (reader.accept('open')) return yield* parseOpen(reader);
  if (reader.accept('fetch', 'move')) return yield* parseFetch(reader, key === 'move');
  if (reader.accept('close')) return { kind: 'close', cursor: parseCursorVariable(reader) };
  if (reader.accept('assert')) {
    const condition = yield* reader.expression(',', ';');
    return { kind: 'assert', condition, message: reader.accept(',') ? yield* reader.expression(';') : undefined };
  }
  if (key !== 'commit' && key !== 'rollback') return yield* parseSql(reader);
  reader.at++;
  const says = !!reader.accept('and');
  const chain = says && !reader.accept('no');
  if (says) reader.expect('chain');
  return { kind: key, chain };
}

function* parseInto(reader: Reader): Task<Into> {
  const isStrict = !!reader.accept('strict');
  return { isStrict, targets: yield* reader.targets() };
}

function* parseSql(reader: Reader): Task<Action> {
  if (!reader.isAtName && reader.key !== '(') throw reader.unexpected();
  const { at: first } = reader;
  const { start, key: verb } = reader.peek();
  const noun = reader.peek(reader.peek(1).key === 'or' ? 3 : 1).key;
  const isRoutine = verb === 'create' && (noun === 'function' || noun === 'procedure');
  let into: Into | undefined;
  let [from, to] = [0, 0];
  for (let depth = 0; depth > 0 || reader.key !== ';'; ) {
    if (sliceOver()) yield;
    const token = reader.peek();
    if (token.kind === Token.End) throw reader.unexpected('unexpected end of function definition');
    const before = reader.at > first ? reader.peek(-1).key : '';
    reader.at++;
    if (token.key === '(' || (isRoutine && (token.key === 'begin' || token.key === 'case'))) depth++;
    if (depth > 0 && (token.key === ')' || (isRoutine && token.key === 'end'))) depth--;
    if (token.key !== 'into' || before === 'insert' || before === 'merge' || verb === 'import') continue;
    if (into) throw reader.unexpected('INTO specified more than once', token);
    into = yield* parseInto(reader);
    [from, to] = [token.start - start, reader.peek(-1).end - start];
  }
  const withoutInto = (text: string): string =>
    (text.slice(0, from) + ' '.repeat(to - from) + text.slice(to)).trimEnd();
  return { kind: 'sql', into, query: { sql: yield* reader.cut(first, 'statement', withoutInto) } };
}

function* parseList(reader: Reader, ...ends: string[]): Task<Sql[]> {
  const list: Sql[] = [];
  do list.push(yield* reader.expression(',', ...ends));
  while (reader.accept(','));
  return list;
}

/** What follows EXECUTE, where that takes no INTO. */
export function* parseDynamic(reader: Reader, end: string): Task<Query> {
  const text = yield* reader.expression('using', end);
  return { text, using: reader.accept('using') ? yield* parseList(reader, end) : [] };
}

function* parseQuery(reader: Reader): Task<Query> {
  return reader.accept('execute') ? yield* parseDynamic(reader, ';') : { sql: yield* reader.statement(';') };
}

function* parseExecute(reader: Reader): Task<Action> {
  const text = yield* reader.expression('into', 'using', ';');
  let into = reader.accept('into') ? yield* parseInto(reader) : undefined;
  const using = reader.accept('using') ? yield* parseList(reader, 'into', ';') : [];
  if (!into && reader.accept('into')) into = yield* parseInto(reader);
  return { kind: 'sql', query: { text, using }, into };
}

function* parseReturn(reader: Reader): Task<Action> {
  const { returnsSet, returnsVoid, hasOutputs, form } = reader.heading;
  const keyword = reader.peek(-1);
  const mismatch = (message: string, token = reader.peek(), hint?: string): Error =>
    reader.error(message, token, SqlState.datatypeMismatch, hint);
  const variant = reader.peekTarget() && !returnsSet ? undefined : reader.accept('next', 'query');
  if (variant && !returnsSet)
    throw mismatch(`cannot use RETURN ${variant.toUpperCase()} in a non-SETOF function`, keyword);
  if (variant === 'query') return { kind: 'returnQuery', query: yield* parseQuery(reader) };
  const kind = variant ? 'returnNext' : 'return';
  if (!hasOutputs && (variant || !(returnsSet || returnsVoid))) return { kind, value: yield* reader.expression(';') };
  if (reader.key === ';') return { kind };
  if (variant) throw mismatch('RETURN NEXT cannot have a parameter in function with OUT parameters');
  if (form === 'procedure') throw reader.error('RETURN cannot have a parameter in a procedure');
  if (returnsSet) {
    const hint = 'Use RETURN NEXT or RETURN QUERY.';
    throw mismatch('RETURN cannot have a parameter in function returning set', reader.peek(), hint);
  }
  throw mismatch(`RETURN cannot have a parameter in function ${hasOutputs ? 'with OUT parameters' : 'returning void'}`);
}

export function parseSqlState(reader: Reader): string {
  const token = reader.peek();
  const code = reader.string();
  if (isSqlState(code)) return code;
  throw reader.unexpected('invalid SQLSTATE code', token);
}

function* parseRaise(reader: Reader): Task<Action> {
  const written = reader.accept('exception', 'warning', 'notice', 'info', 'log', 'debug');
  const level = (written ?? 'exception').toUpperCase() as Raise['level'];
  if (!written && reader.key === ';') return { kind: 'raise', level, args: [], options: [] };
  let condition: Raise['condition'];
  let format: string[] | undefined;
  let args: Sql[] = [];
  if (reader.isAtString) {
    const token = reader.peek();
    format = splitFormat(reader.string());
    if (reader.accept(',')) args = yield* parseList(reader, 'using', ';');
    if (args.length !== format.length - 1)
      throw reader.error(`too ${args.length < format.length ? 'few' : 'many'} parameters specified for RAISE`, token);
  } else if (reader.accept('sqlstate')) {
    const code = parseSqlState(reader);
    condition = { code, name: code };
  } else if (reader.key !== 'using') {
    const name = reader.name();
    condition = { code: codesOf(name)[0], name };
  }
  const options: Raise['options'][number][] = [];
  for (let more = reader.accept('using'); more; more = reader.accept(',')) {
    const name = reader.accept(...RAISE_OPTIONS);
    if (!name) throw reader.unexpected('unrecognized RAISE statement option');
    reader.expect('=', ':=');
    options.push({ name, value: yield* reader.expression(',', ';') });
  }
  return { kind: 'raise', level, condition, format, args, options };
}

function splitFormat(format: string): string[] {
  const pieces = [''];
  for (const piece of format.split(/(%%?)/)) {
    if (piece === '%') pieces.push('');
    else pieces[pieces.length - 1] += piece === '%%' ? '%' : piece;
  }
  return pieces;
}

function* parseDiagnostics(reader: Reader): Task<Action> {
  const keyword = reader.peek(-1);
  const isStacked = reader.accept('current', 'stacked') === 'stacked';
  reader.expect('diagnostics');
  const items: [Target, string][] = [];
  do {
    if (sliceOver(10)) yield;
    const target = reader.target();
    reader.expect('=', ':=');
    const item = reader.accept('pg_context', ...CURRENT_ITEMS, ...STACKED_ITEMS);
    if (!item) throw reader.unexpected('unrecognized GET DIAGNOSTICS item');
    if ((isStacked ? CURRENT_ITEMS : STACKED_ITEMS).includes(item)) {
      const area = isStacked ? 'STACKED' : 'CURRENT';
      throw reader.error(`diagnostics item ${item.toUpperCase()} is not allowed in GET ${area} DIAGNOSTICS`, keyword);
    }
    items.push([target, item]);
  } while (reader.accept(','));
  return { kind: 'diagnostics', isStacked, items };
}

function parseCursorVariable(reader: Reader): Variable {
  const target = reader.peekTarget();
  if (!target) throw reader.unknownVariable();
  if (target.fields.length > 0 || reader.peek(target.tokenCount).key === '[')
    throw reader.error('cursor variable must be a simple variable', reader.peek(), SqlState.datatypeMismatch);
  reader.at += target.tokenCount;
  return target.variable;
}

/** In the order of the cursor's parameters. */
export function* parseCursorArguments(reader: Reader, { name, cursor }: Variable): Task<Sql[]> {
  const parameters = cursor?.parameters ?? [];
  if ((reader.key === '(') !== parameters.length > 0)
    throw reader.error(`cursor "${name}" has ${parameters.length > 0 ? 'arguments' : 'no arguments'}`);
  const args: Sql[] = [];
  for (let i = 0; i < parameters.length; i++) {
    if (reader.key === ')') throw reader.error(`not enough arguments for cursor "${name}"`);
    reader.at++;
    const token = reader.peek();
    const isNamed = [':=', '=>'].includes(reader.peek(1).key);
    if (sliceOver(parameters.length >> 3)) yield;
    const index = isNamed ? parameters.findIndex((parameter) => parameter.name === token.name) : i;
    if (index < 0) throw reader.error(`cursor "${name}" has no argument named "${token.name}"`);
    if (args[index])
      throw reader.error(
        `value for parameter "${parameters[index].name}" of cursor "${name}" specified more than once`,
      );
    if (isNamed) reader.at += 2;
    args[index] = yield* reader.expression(',', ')');
  }
  if (parameters.length > 0 && !reader.accept(')')) throw reader.error(`too many arguments for cursor "${name}"`);
  return args;
}

function* parseOpen(reader: Reader): Task<Action> {
  const cursor = parseCursorVariable(reader);
  if (cursor.cursor) {
    const { query: sql, scroll } = cursor.cursor;
    return { kind: 'open', cursor, query: { sql }, scroll, args: yield* parseCursorArguments(reader, cursor) };
  }
  const scroll = parseScroll(reader);
  reader.expect('for');
  return { kind: 'open', cursor, query: yield* parseQuery(reader), scroll, args: [] };
}

type Movement = Pick<Fetch, 'direction' | 'count'> & { readonly isMany?: boolean };

const MOVEMENTS: Record<string, Movement> = {
  next: { direction: 'forward', count: 1 },
  prior: { direction: 'backward', count: 1 },
  first: { direction: 'absolute', count: 1 },
  last: { direction: 'absolute', count: -1 },
};

function* parseMovement(reader: Reader): Task<Movement> {
  const isVariable = !!reader.peekTarget() && !['from', 'in'].includes(reader.peek(1).key);
  if (isVariable || reader.key === 'from' || reader.key === 'in') return MOVEMENTS.next;
  const word = reader.accept(...Object.keys(MOVEMENTS), 'absolute', 'relative', 'forward', 'backward');
  if (word && word in MOVEMENTS) return MOVEMENTS[word];
  if (!word && reader.isAtName && ['into', ';'].includes(reader.peek(1).key)) throw reader.unknownVariable();
  const direction = (word ?? 'forward') as Fetch['direction'];
  if (word === 'absolute' || word === 'relative') return { direction, count: yield* reader.expression('from', 'in') };
  if (reader.key === 'from' || reader.key === 'in') return { direction, count: 1 };
  const count = reader.accept('all') ? Number.POSITIVE_INFINITY : yield* reader.expression('from', 'in');
  return { direction, count, isMany: true };
}

function* parseFetch(reader: Reader, isMove: boolean): Task<Action> {
  const keyword = reader.peek(-1);
  const { direction, count, isMany } = yield* parseMovement(reader);
  reader.accept('from', 'in');
  const cursor = parseCursorVariable(reader);
  if (isMove) return { kind: 'fetch', cursor, direction, count };
  reader.expect('into');
  if (isMany) throw reader.error('FETCH statement cannot return multiple rows', keyword, SqlState.featureNotSupported);
  return { kind: 'fetch', cursor, direction, count, targets: yield* reader.targets() };
}
