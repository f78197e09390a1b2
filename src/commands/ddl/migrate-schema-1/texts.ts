// Reads format 1's SQL text into trees. That text was bound anew on each use, so it needs one meaning chosen for it.
// 1. A time without a zone is read in UTC.
// 2. A literal such as 'today' stays text that is cast on each use, and so does a name that no longer finds its object.
// 3. Text that cannot be bound becomes a definition that fails on each use, and quotes the text.

import type { Node, RangeVar, WithClause } from '@pgsql/types';
import { SqlError } from '../../../base/errors.ts';
import { LIMITS } from '../../../base/limits.ts';
import { WorkMemory } from '../../../governor/memory.ts';
import { oidOf } from '../../../introspection/pg-catalog/names.ts';
import { SYSTEM_NAMESPACES, systemRelation } from '../../../introspection/pg-catalog/registry.ts';
import { Binding, newTrace } from '../../../sql/bind/binding.ts';
import { bodyOf } from '../../../sql/bind/command-syntax.ts';
import { writtenName } from '../../../sql/bind/names.ts';
import { commonTablesOf } from '../../../sql/bind/recursion.ts';
import { Scope } from '../../../sql/bind/scope.ts';
import { bindQuery } from '../../../sql/bind/select.ts';
import { bindTableExpression, type TableExpressionOptions } from '../../../sql/bind/table-expressions.ts';
import { defineExpression, defineQuery } from '../../../sql/define/define.ts';
import { sessionlessFrame } from '../../../sql/functions/derived-frame.ts';
import type { CallFrame } from '../../../sql/functions/routine.ts';
import { parseExpression, parseQuery } from '../../../sql/parse/parser.ts';
import type { NameEnvironment } from '../../../sql/plan/statement.ts';
import { isRelation, type Oid, type Table, type View } from '../../../sql/schema/objects.ts';
import type { Schema } from '../../../sql/schema/schema.ts';
import type { QueryTree, StoredExpression, Term, Use } from '../../../sql/schema/tree.ts';
import { constantTerm, storedExpression, usesOf } from '../../../sql/schema/tree-walk.ts';
import { timestampOfUnixMs } from '../../../sql/types/datetime/timestamp.ts';
import { isObjectId } from '../../../sql/types/introspection.ts';
import { Types } from '../../../sql/types/registry/builtin.ts';
import type { ObjectKind, Type } from '../../../sql/types/type.ts';
import type { OldReference, OldView } from './objects.ts';

const CLOCK_WORDS = /\b(now|today|tomorrow|yesterday)\b/i;

/** What binding found out about the text. */
interface Findings {
  readsSession: boolean;
  /** Literals that name an object which does not exist. */
  readonly missing: Set<string>;
}

export interface ReadExpression {
  readonly stored: StoredExpression;
  /** Whether another session could have read the text otherwise. */
  readonly readsSession: boolean;
}

/** Format 1 read `a[2:3][1]` as `(a[2:3])[1]`, where today the second subscript is a second dimension. */
function separateSlices<Tree>(tree: Tree): Tree {
  if (typeof tree !== 'object' || tree === null) return tree;
  const access = bodyOf(tree as unknown as Node, 'A_Indirection');
  const steps = access?.indirection ?? [];
  const slice = steps.findLastIndex((step, i) => i < steps.length - 1 && bodyOf(step, 'A_Indices')?.is_slice);
  if (access && slice >= 0)
    access.arg = { A_Indirection: { arg: access.arg, indirection: steps.splice(0, slice + 1) } };
  for (const child of Object.values(tree)) separateSlices(child);
  return tree;
}

export class TextReader {
  private readonly startUs = timestampOfUnixMs(Date.now());

  constructor(
    private readonly schema: Schema,
    private readonly databaseName: string,
    private readonly warn: (message: string) => void,
  ) {}

  /** No session stands behind it, which is enough to bind anything. */
  private environment(namespace: Oid, findings: Findings): NameEnvironment {
    const { schema, startUs, databaseName } = this;
    const find = (kind: ObjectKind, text: string): Oid => {
      try {
        return oidOf({ names, systemNamespaces: SYSTEM_NAMESPACES, roles: { oidOf: () => undefined } }, kind, text);
      } catch (error) {
        if (!(error instanceof SqlError)) throw error;
        findings.missing.add(text);
        return 0;
      }
    };
    const context: CallFrame = {
      ...sessionlessFrame(databaseName, new WorkMemory().budget()),
      catalog: { oidOf: find, nameOf: () => undefined },
      get timeZone(): string {
        findings.readsSession = true;
        return 'UTC';
      },
      get transactionStartUs(): number {
        findings.readsSession = true;
        return startUs;
      },
    };
    const searchPath = ['public', schema.get('namespace', namespace).name];
    const names = { schema, searchPath, context, systemRelation };
    return names;
  }

  /** With `isKey`, the value decides where rows are kept, so nothing in it may be left to the time of use. */
  expression(text: string, table: Table, what: string, type: Type, isKey: boolean): ReadExpression {
    const findings = { readsSession: false, missing: new Set<string>() };
    const env = this.environment(table.namespace, findings);
    const options: TableExpressionOptions = { clause: what, type };
    try {
      const node = separateSlices(parseExpression(text));
      if (!isKey) postponeLiterals(env, findings, (binding) => bindTableExpression(node, table, env, options, binding));
      return {
        stored: defineExpression(node, table, env, options, LIMITS.schemaBytes).stored,
        readsSession: findings.readsSession,
      };
    } catch (error) {
      const when = this.failure(`${what} of table "${table.name}"`, text, error);
      const nothing = constantTerm(null, type);
      const tree: Term = { kind: 'case', arms: [{ when, result: nothing }], otherwise: nothing };
      return { stored: storedExpression(tree, () => false), readsSession: true };
    }
  }

  /** The views that it reads have been read already. */
  view({ references, ...old }: OldView): View {
    let failure: unknown;
    // Format 1 forgot that a dropped column had counted towards a list of aliases, which moved them to other columns.
    for (const countsDropped of [true, false]) {
      try {
        const { stored, columns } = this.asOriginally(references, countsDropped, () =>
          this.query(old.query, old.namespace, references),
        );
        if (columns.length !== old.columns.length || stored.uses.some((use) => this.isDropped(use))) continue;
        const retyped = old.columns.map((column, i) => ({
          ...column,
          type: columns[i].type.oid,
          typmod: columns[i].typmod,
        }));
        return { ...old, query: stored, columns: retyped };
      } catch (error) {
        failure = error;
      }
    }
    const outputs = old.columns.map(({ name, type }) => ({ name, value: constantTerm(null, this.schema.type(type)) }));
    const tree: QueryTree = {
      kind: 'select',
      outputs,
      from: [],
      where: this.failure(`view "${old.name}"`, old.query, failure),
    };
    return { ...old, query: { tree, uses: usesOf(tree, () => false) } };
  }

  private query(text: string, namespace: Oid, references: readonly OldReference[]): ReturnType<typeof defineQuery> {
    const findings = { readsSession: false, missing: new Set<string>() };
    const env = this.environment(namespace, findings);
    const node = separateSlices(parseQuery(text));
    this.renameRelations(node, references, []);
    postponeLiterals(env, findings, (binding) => bindQuery(node, Scope.root(binding)));
    return defineQuery(node, env, LIMITS.schemaBytes);
  }

  private isDropped({ object, position }: Use): boolean {
    const table = this.schema.find(object);
    return position !== undefined && table?.kind === 'table' && table.columns[position].hidden !== undefined;
  }

  /** Lends the relations the columns that they had when the view was made. */
  private asOriginally<Result>(
    references: readonly OldReference[],
    countsDropped: boolean,
    read: () => Result,
  ): Result {
    const { schema } = this;
    const current = references.map(({ relation }) => schema.find(relation));
    references.forEach(({ columns: names }, i) => {
      const relation = current[i];
      if (relation?.kind === 'view') {
        schema.put({ ...relation, columns: names.map((name, at) => ({ ...relation.columns[at], name: name ?? '' })) });
      } else if (relation?.kind === 'table') {
        const columns = relation.columns.map((column, at) => {
          const name = names[at];
          const isSeen = typeof name === 'string' && (countsDropped || !column.hidden);
          return isSeen
            ? { ...column, name, hidden: undefined }
            : { ...column, hidden: column.hidden ?? ('dropped' as const) };
        });
        schema.put({ ...relation, columns });
      }
    });
    try {
      return read();
    } finally {
      for (const relation of current) if (relation) schema.put(relation);
    }
  }

  /** Gives each relation in the tree its present name. `hidden` holds the names of the WITH queries in scope. */
  private renameRelations(tree: unknown, references: readonly OldReference[], hidden: readonly unknown[]): void {
    if (typeof tree !== 'object' || tree === null) return;
    const range = bodyOf(tree as Node, 'RangeVar');
    if (range) {
      if (!hidden.includes(writtenName(range))) this.renameRelation(range, references);
      return;
    }
    const { withClause } = tree as { withClause?: WithClause };
    const common = commonTablesOf(withClause);
    const own = common.map(({ ctename }) => ctename);
    for (const [i, { ctequery }] of common.entries()) {
      this.renameRelations(ctequery, references, [...hidden, ...(withClause?.recursive ? own : own.slice(0, i))]);
    }
    for (const [field, child] of Object.entries(tree)) {
      if (field !== 'withClause' && field !== 'lockingClause')
        this.renameRelations(child, references, [...hidden, ...own]);
    }
  }

  private renameRelation(range: RangeVar, references: readonly OldReference[]): void {
    const reference = references.find(({ written }) => written === writtenName(range));
    if (!reference) return;
    const relation = this.schema.find(reference.relation);
    if (!isRelation(relation)) throw new Error(`relation "${reference.written}" has been dropped`);
    if (relation.name !== range.relname) range.alias ??= { aliasname: range.relname };
    range.catalogname = undefined;
    range.schemaname = this.schema.get('namespace', relation.namespace).name;
    range.relname = relation.name;
  }

  /** A condition that fails with the explanation whenever it is computed. */
  private failure(what: string, text: string, error: unknown): Term {
    const cause = error instanceof Error ? error.message : 'its columns have changed';
    const message = `${what} could not be upgraded (${cause}), and must be defined again. It was: ${text}`;
    this.warn(message);
    return {
      kind: 'cast',
      from: Types.text.oid,
      type: Types.bool.oid,
      typmod: -1,
      args: [constantTerm(message, Types.text)],
    };
  }
}

/** Changes the parser's tree in place. */
function postponeLiterals(env: NameEnvironment, { missing }: Findings, bind: (binding: Binding) => void): void {
  const binding = new Binding(env);
  const { values, conversions } = newTrace(binding);
  bind(binding);
  const castTo = (arg: Node, { oid }: Type): Node => ({ TypeCast: { arg, typeName: { typeOid: oid, typemod: -1 } } });
  for (const [node, value] of values) {
    const cast = bodyOf(node, 'TypeCast');
    const literal = cast?.arg ?? node;
    const A_Const = bodyOf(literal, 'A_Const');
    const [text, type] = [A_Const?.sval?.sval, cast ? value.type : conversions.get(value)];
    if (!A_Const || text === undefined || !type) continue;
    if (!(type.category === 'D' ? CLOCK_WORDS.test(text) : isObjectId(type) && missing.has(text))) continue;
    Reflect.deleteProperty(literal, 'A_Const');
    Object.assign(literal, castTo(castTo({ A_Const }, Types.text), type));
  }
}
