// From a request's text to statements, through the plan cache where it can be.

import type { Node } from '@pgsql/types';
import { LIMITS } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
import { parseExtension, type Tree } from '../../sql/parse/extensions.ts';
import { lex, type Source } from '../../sql/parse/lexer.ts';
import { describedAs, normalForm } from '../../sql/parse/normal-form.ts';
import { parseQuery } from '../../sql/parse/parser.ts';
import type { ResultColumn } from '../../sql/plan/statement.ts';
import type { PlannedStatement } from '../../sql/planner.ts';
import { isObjectId } from '../../sql/types/introspection.ts';
import { builtinTypeByOid } from '../../sql/types/registry/builtin.ts';
import type { Type } from '../../sql/types/type.ts';
import { checkResultShape } from '../protocol/result.ts';
import type { SessionContext } from '../state/state.ts';
import { detach } from './plan-cache.ts';
import { estimateBytes } from './size.ts';
import { Template } from './template.ts';

const UNREAD = describedAs('(a long request, not yet read)');

export class Statement {
  /** By oid, with 0 for one to be inferred. Absent where parameters are not allowed. */
  declared: readonly number[] | undefined = undefined;
  parameterKey: string | undefined = undefined;
  /** What the client has been told, which later plans must agree with. Only for a prepared statement. */
  parameterTypes: readonly Type[] | undefined = undefined;
  columns: readonly ResultColumn[] | undefined = undefined;
  /** If so, reading its parameters depends on the schema. */
  takesNames = false;

  constructor(
    readonly source: Source,
    readonly template: Template,
    public tree: Tree | undefined,
  ) {}

  declare(oids: readonly number[] | undefined): this {
    this.declared = oids;
    this.parameterKey = oids?.join();
    return this;
  }

  /** Throws if the client has already been told of a different result. */
  describeAs({ parameterTypes, columns }: PlannedStatement): void {
    if (this.parameterTypes === parameterTypes && this.columns === columns) return;
    if (this.parameterTypes) checkResultShape(this.columns, columns);
    this.parameterTypes = parameterTypes;
    this.columns = columns;
    this.takesNames = parameterTypes.some((type) => !builtinTypeByOid(type.oid) || isObjectId(type.element ?? type));
  }

  /** The query inside EXPLAIN, PREPARE or DECLARE, as a statement of its own that shares no plans. */
  inner(tree: Node): Statement {
    const { tokenCount, request, text: slice } = this.source;
    const text = request.length > 2 * slice.length ? detach(slice) : slice;
    const source = { text, request: text, offset: 0, tokenCount, key: undefined, literals: [], literalStarts: [] };
    return new Statement(source, new Template(tree, this.template.form), tree).declare(this.declared);
  }
}

/** Lexes a request. A long one is a query in the registry from the start, and waits for admission first. */
export function splitRequest(session: SessionContext, sql: string): Task<Source[]> {
  return sql.length > LIMITS.inlineParseBytes ? splitLongRequest(session, sql) : lex(sql);
}

function* splitLongRequest(session: SessionContext, sql: string): Task<Source[]> {
  session.activity.begin(UNREAD, undefined);
  if (session.transactions.open().state !== 'failed') yield* session.activity.admit('statement');
  return yield* lex(sql);
}

/** The statement, if one with its key has been parsed before. */
export function knownStatement(session: SessionContext, source: Source): Statement | undefined {
  const template = source.key === undefined ? undefined : session.shared.plans.get(source.key);
  return template && new Statement(source, template, template.tree);
}

export function* parseStatement(session: SessionContext, source: Source): Task<Statement> {
  const form = yield* normalForm(source.text);
  session.activity.begin(form, source);
  const tree = yield* parse(session, source);
  const template = new Template(tree, form);
  if (source.key !== undefined && !form.mayHoldPassword) {
    if (template.kind !== 'query' && source.literals.length === 0) template.tree = tree;
    session.shared.plans.put(source.key, template, template.tree ? estimateBytes(source) : 0);
  }
  return new Statement(source, template, tree);
}

/** Parses a statement that the cache knew, now that its tree is needed after all. */
export function* treeOf(session: SessionContext, statement: Statement): Task<Tree> {
  statement.tree ??= yield* parse(session, statement.source);
  return statement.tree;
}

function* parse(session: SessionContext, source: Source): Task<Tree> {
  // A short statement must get through even when work memory is full, since it may be the KILL that frees it.
  if (source.request.length > LIMITS.inlineParseBytes) session.requestMemory.reserve(estimateBytes(source));
  if (source.text.length > LIMITS.inlineParseBytes) return yield* session.shared.parser.parse(source.text);
  return parseExtension(source) ?? parseQuery(source.text);
}
