// From a request's text to statements, through the plan cache where it can be.

import { LIMITS } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
import { parseExtension, type Tree } from '../../sql/parse/extensions.ts';
import { lex, type Source } from '../../sql/parse/lexer.ts';
import { describedAs, type NormalForm, normalForm } from '../../sql/parse/normal-form.ts';
import { parseQuery } from '../../sql/parse/parser.ts';
import type { SessionState } from '../state/state.ts';
import { estimateBytes } from '../statements/size.ts';
import { Statement } from '../statements/statement.ts';
import { Template } from '../statements/template.ts';

const UNREAD = describedAs('(a long request, not yet read)');

/** Lexes a request. A long one is a query in the registry from the start, and waits for admission first. */
export function splitRequest(session: SessionState, sql: string): Task<Source[]> {
  return sql.length > LIMITS.inlineParseBytes ? splitLongRequest(session, sql) : lex(sql);
}

function* splitLongRequest(session: SessionState, sql: string): Task<Source[]> {
  session.activity.begin(UNREAD, undefined);
  if (session.transactions.open().state !== 'failed') yield* session.activity.admit('statement');
  return yield* lex(sql);
}

/** The statement, if one with its key has been parsed before. */
export function knownStatement(session: SessionState, source: Source): Statement | undefined {
  const template = source.key === undefined ? undefined : session.shared.plans.get(source.key);
  return template && new Statement(source, template, template.tree);
}

export function* parseStatement(session: SessionState, source: Source): Task<Statement> {
  const form = yield* normalForm(source.text);
  session.activity.begin(form, source);
  return yield* parseUnregistered(session, source, form);
}

/** For a statement that is not the client's own. */
export function* parseUnregistered(session: SessionState, source: Source, known?: NormalForm): Task<Statement> {
  const form = known ?? (yield* normalForm(source.text));
  const tree = yield* parse(session, source);
  const template = new Template(tree, form);
  if (source.key !== undefined && !form.mayHoldPassword) {
    if (template.kind !== 'query' && source.literals.length === 0) template.tree = tree;
    session.shared.plans.put(source.key, template, template.tree ? estimateBytes(source) : 0);
  }
  return new Statement(source, template, tree);
}

/** Parses a statement that the cache knew, now that its tree is needed after all. */
export function* treeOf(session: SessionState, statement: Statement): Task<Tree> {
  statement.tree ??= yield* parse(session, statement.source);
  return statement.tree;
}

export function* parse(session: SessionState, source: Source): Task<Tree> {
  // A short statement must get through even when work memory is full, since it may be the KILL that frees it.
  if (source.request.length > LIMITS.inlineParseBytes) session.requestMemory.reserve(estimateBytes(source));
  if (source.text.length > LIMITS.inlineParseBytes) return yield* session.shared.parser.parse(source.text);
  return parseExtension(source) ?? parseQuery(source.text);
}
