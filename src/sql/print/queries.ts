// Stored queries as SQL, laid out as PostgreSQL's pg_get_viewdef lays them out.

import { findRelation, findSystemRelation } from '../bind/names.ts';
import { attributesOf, declaresType } from '../schema/declared-types.ts';
import { NamePool, qualifiedName, quoteName } from '../schema/identifiers.ts';
import type { Relation, View } from '../schema/objects.ts';
import { conditionOf } from '../schema/policies.ts';
import type {
  ColumnTerm,
  CommonQuery,
  FunctionSource,
  GroupItem,
  JoinSource,
  QueryTree,
  SelectTree,
  SetOperationTree,
  SourceTree,
  StoredQuery,
  TableOidTerm,
  Term,
  ValuesTree,
  WholeRowTerm,
} from '../schema/tree.ts';
import { nodesOf, outputNames } from '../schema/tree-walk.ts';
import { printJsonTable } from './json.ts';
import { finish, Layout, STEP } from './layout.ts';
import { Naming, ownName } from './naming.ts';
import { looksLikeCall } from './precedence.ts';
import { type PrintOptions, TermPrinter } from './terms.ts';

/** How the place of a query bears on the names of its outputs. */
interface Heading {
  /** A view's columns, which may have been renamed since. */
  readonly names?: readonly string[];
  /** False where nothing can refer to them. */
  readonly isVisible: boolean;
}

export function printView(
  { query, columns }: Pick<View, 'query' | 'columns'>,
  options: PrintOptions,
  wrapColumn = 0,
): string {
  const heading = { names: columns.map(({ name }) => name), isVisible: true };
  return finish(new QueryPrinter(options, new Layout(0, wrapColumn), query.tree, heading).text());
}

/** A statement of BEGIN ATOMIC or, with `isReturn`, the value of its one output. */
export function printBodyQuery(query: QueryTree, isReturn: boolean, options: PrintOptions): string {
  const printer = new QueryPrinter(options, new Layout(isReturn ? 0 : 1, 0), query, { isVisible: false });
  return finish(
    isReturn && query.kind === 'select' ? `RETURN ${printer.term(query.outputs[0].value)}` : printer.text(),
  );
}

/** The WHERE of a query, as a policy's condition is stored. */
export function printCondition(stored: StoredQuery, options: PrintOptions): string {
  return finish(
    new QueryPrinter(options, new Layout(0, 0), stored.tree, { isVisible: false }).term(conditionOf(stored).term),
  );
}

function nameList(names: Iterable<string>): string {
  return `(${[...names].map(quoteName).join(', ')})`;
}

function searchClause({ isBreadthFirst, by, column }: NonNullable<CommonQuery['search']>): string {
  return ` SEARCH ${isBreadthFirst ? 'BREADTH' : 'DEPTH'} FIRST BY ${by.map(quoteName).join(', ')} SET ${quoteName(column)}`;
}

function hasClauses(query: QueryTree): boolean {
  return !!(
    query.with ??
    query.order ??
    query.offset ??
    query.limit ??
    (query.kind === 'select' ? query.locks : undefined)
  );
}

function isBareSetOperation(query: QueryTree): query is SetOperationTree {
  return 'left' in query && !hasClauses(query);
}

class QueryPrinter extends TermPrinter {
  private readonly naming: Naming;
  private readonly names: readonly string[];
  /** Only the outermost query, and only if it reads one source, leaves its columns unqualified. */
  private readonly qualifies: boolean;

  constructor(
    options: PrintOptions,
    layout: Layout,
    private readonly query: QueryTree,
    private readonly heading: Heading,
    private readonly parent?: QueryPrinter,
  ) {
    super(options, layout);
    const from = query.kind === 'select' ? query.from : [];
    this.naming = new Naming(options.env.schema, from, parent?.naming);
    this.names = heading.names ?? outputNames(query);
    this.qualifies = !!parent || !!options.routine || from.length !== 1 || from[0].kind === 'join';
  }

  text(): string {
    const { query } = this;
    const common = this.commonQueries();
    if (query.kind === 'select') return common + this.select(query) + this.ending();
    return (
      common + (query.kind === 'values' ? this.values(query) : this.setOperation(query, this.heading)) + this.ending()
    );
  }

  protected column(term: ColumnTerm, qualifies = this.qualifies): string {
    const { alias, name } = this.naming.column(term);
    return alias !== undefined && qualifies ? `${quoteName(alias)}.${quoteName(name)}` : quoteName(name);
  }

  protected tableOid({ source }: TableOidTerm): string {
    return this.qualifies ? `${quoteName(this.naming.source(source).alias as string)}.tableoid` : 'tableoid';
  }

  protected override argument(number: number): string {
    return super.argument(number, this.seesSources);
  }

  private get seesSources(): boolean {
    return (this.query.kind === 'select' && this.query.from.length > 0) || !!this.parent?.seesSources;
  }

  protected aliasOf({ source }: WholeRowTerm): string {
    const { alias, usingAlias } = this.naming.source(source);
    return (alias ?? usingAlias) as string;
  }

  protected rowTypeOf({ source }: WholeRowTerm): number | undefined {
    const { tree } = this.naming.source(source);
    const relation = tree.kind === 'relation' ? this.options.env.schema.find(tree.relation) : undefined;
    return relation && 'rowType' in relation ? relation.rowType : undefined;
  }

  protected output(position: number): string {
    return quoteName(this.names[position]);
  }

  protected subquery(query: QueryTree, heading: Heading = { isVisible: false }): string {
    return new QueryPrinter(this.options, this.layout.nested(), query, heading, this).text();
  }

  private commonQueries(): string {
    const { layout } = this;
    if (!this.query.with) return '';
    layout.depth += STEP;
    const items = this.query.with.queries.map(({ name, columns, materialised, query, search, cycle }) => {
      const mode = materialised === undefined ? '' : `${materialised ? '' : 'NOT '}MATERIALIZED `;
      const body = layout.line('') + this.subquery(query, { isVisible: true }) + layout.line('');
      return `${quoteName(name)}${columns ? nameList(columns) : ''} AS ${mode}(${body})${search ? searchClause(search) : ''}${cycle ? this.cycleClause(cycle) : ''}`;
    });
    return ` WITH ${this.query.with.recursive ? 'RECURSIVE ' : ''}${items.join(', ')}${layout.line('', -STEP)}`;
  }

  private cycleClause({ by, column, marks, path }: NonNullable<CommonQuery['cycle']>): string {
    // The grammar takes no cast here, so the type goes before its literal.
    const [mark, unmarked] = marks.map((term) => this.term(term).replace(/^('.*')::(.+)$/s, '$2 $1'));
    const values = mark === 'true' && unmarked === 'false' ? '' : ` TO ${mark} DEFAULT ${unmarked}`;
    return ` CYCLE ${by.map(quoteName).join(', ')} SET ${quoteName(column)}${values} USING ${quoteName(path)}`;
  }

  /** A list of one value has parentheses only directly within GROUPING SETS. */
  private groupItem(item: GroupItem, isInSets = false): string {
    if (item.kind !== 'groupingSet') return this.listItem(item, 'group');
    const { form, items } = item;
    const text = items.map((inner) => this.groupItem(inner, form === 'sets')).join(', ');
    if (form === 'list') return items.length === 1 && !isInSets ? text : `(${text})`;
    return `${form === 'sets' ? 'GROUPING SETS ' : form.toUpperCase()}(${text})`;
  }

  private setOperation({ kind, all, left, right }: SetOperationTree, heading: Heading): string {
    const { layout } = this;
    const side = (query: QueryTree, own: Heading): string => {
      if (isBareSetOperation(query)) return this.setOperation(query, own);
      return hasClauses(query) ? `(${this.subquery(query, own)})` : this.subquery(query, own);
    };
    const first =
      isBareSetOperation(left) && (left.kind !== kind || left.all !== all)
        ? `(${layout.line('', STEP)}${side(left, heading)}${layout.line(') ', -STEP)}`
        : side(left, heading) + layout.line('');
    const hidden = { ...heading, isVisible: false };
    const second = isBareSetOperation(right)
      ? `(${layout.line('', STEP)}${side(right, hidden)}${layout.line(')', -STEP)}`
      : layout.line('') + side(right, hidden);
    return `${first}${kind.toUpperCase()} ${all ? 'ALL ' : ''}${second}`;
  }

  private values(query: ValuesTree): string {
    const { layout } = this;
    layout.depth += STEP;
    const rows = `VALUES ${query.rows.map((row) => `(${row.map((term) => this.single(term)).join(',')})`).join(', ')}`;
    const own = outputNames(query);
    if (own.every((name, i) => name === this.names[i])) return ` ${rows}`;
    const prefix = this.parent ? '"*VALUES*".' : '';
    const outputs = own.map(
      (name, i) => prefix + name + (name === this.names[i] ? '' : ` AS ${quoteName(this.names[i])}`),
    );
    return `${layout.list(' SELECT ', outputs, true)}${layout.clause(' FROM ', 2)}(${rows}) "*VALUES*"`;
  }

  private select({ distinct, outputs, from, where, groups, hasDistinctSets, having, windows }: SelectTree): string {
    const { layout } = this;
    layout.depth += STEP;
    let text = ' SELECT';
    if (distinct) text += ' DISTINCT';
    if (distinct?.length) text += ` ON (${distinct.map((term) => this.listItem(term, 'distinct')).join(', ')})`;
    const items = outputs.map(({ value }, position) => {
      const name = this.names[position];
      const implied =
        value.kind === 'column'
          ? this.naming.column(value).name
          : value.kind === 'tableOid'
            ? 'tableoid'
            : !this.heading.isVisible && '?column?';
      return this.single(value) + (name === implied ? '' : ` AS ${quoteName(name)}`);
    });
    if (items.length > 0) text = layout.list(`${text} `, items, true);
    if (from.length > 0) {
      text += layout.list(
        layout.clause(' FROM ', 2),
        from.map((source) => this.source(source)),
        false,
      );
    }
    if (where) text += layout.clause(' WHERE ', 1) + this.term(where);
    if (groups)
      text +=
        layout.clause(` GROUP BY ${hasDistinctSets ? 'DISTINCT ' : ''}`, 1) +
        (groups.map((item) => this.groupItem(item)).join(', ') || '()');
    if (having) text += layout.clause(' HAVING ', 0) + this.term(having);
    if (!windows?.length) return text;
    const named = windows.map((window) => `${quoteName(window.name)} AS ${this.window(window)}`);
    return text + layout.clause(' WINDOW ', 1) + named.join(', ');
  }

  private listItem(item: Term, clause: 'distinct' | 'group' | 'order'): string {
    const { query } = this;
    if (query.kind !== 'select') return item.kind === 'output' ? String(item.position + 1) : this.key(item);
    const term = item.kind === 'output' ? query.outputs[item.position].value : item;
    // The binder never takes two copies of a subquery for the same value.
    const mustMatch = clause !== 'order' || query.distinct !== undefined;
    if (item.kind === 'output' && mustMatch && nodesOf(term).some(({ kind }) => kind === 'subquery')) {
      return String(item.position + 1);
    }
    return clause === 'group' ? super.key(term) : this.key(term);
  }

  /** Outside GROUP BY, a bare name in such a place may mean an output before it means a column. */
  protected override key(term: Term): string {
    const { query } = this;
    if (term.kind !== 'column' || query.kind !== 'select') return super.key(term);
    const { name } = this.naming.column(term);
    const isOther = ({ value }: { value: Term }, position: number): boolean =>
      this.names[position] === name &&
      (value.kind !== 'column' || this.column(value, true) !== this.column(term, true));
    return this.column(term, this.qualifies || query.outputs.some(isOther));
  }

  private ending(): string {
    const { layout, query } = this;
    const { order, offset, limit, withTies } = query;
    let text = order ? layout.clause(' ORDER BY ', 1) + this.sort(order, (term) => this.listItem(term, 'order')) : '';
    if (offset) text += layout.clause(' OFFSET ', 0) + this.term(offset);
    if (limit && withTies) text += `${layout.clause(' FETCH FIRST ', 0)}(${this.term(limit)}) ROWS WITH TIES`;
    else if (limit) {
      text +=
        layout.clause(' LIMIT ', 0) + (limit.kind === 'constant' && limit.value === null ? 'ALL' : this.term(limit));
    }
    for (const { source, strength, whenLocked } of (query.kind === 'select' && query.locks) || []) {
      const alias = quoteName(this.naming.source(source).alias as string);
      text += layout.clause(
        ` FOR ${strength.toUpperCase()} OF ${alias}${whenLocked ? ` ${whenLocked.toUpperCase()}` : ''}`,
        0,
      );
    }
    return text;
  }

  private isCommonQuery(name: string): boolean {
    return this.query.with?.queries.some((common) => common.name === name) || !!this.parent?.isCommonQuery(name);
  }

  private source(tree: SourceTree): string {
    if (tree.kind === 'join') return this.join(tree);
    if (tree.kind === 'relation' && tree.sample) {
      const { method, percentage, seed } = tree.sample;
      const repeatable = seed ? ` REPEATABLE (${this.term(seed)})` : '';
      return `${this.source({ ...tree, sample: undefined })} TABLESAMPLE ${method} (${this.term(percentage)})${repeatable}`;
    }
    const { alias = '', columns, isRenamed } = this.naming.source(tree.id);
    const body = this.sourceBody(tree);
    if (tree.kind === 'function' && tree.types) {
      const names = [...columns.values()];
      const definitions = tree.types.map(
        ({ type, typmod }, i) => `${quoteName(names[i])} ${this.typeName(type, typmod)}`,
      );
      return `${body} ${quoteName(alias)}(${definitions.join(', ')})`;
    }
    const listsColumns = isRenamed || tree.kind === 'function' || (tree.kind !== 'relation' && tree.renamed);
    if (!listsColumns && tree.alias === undefined && alias === ownName(tree, this.options.env.schema)) return body;
    return `${body} ${quoteName(alias)}${listsColumns ? nameList(this.withGainedFields(tree, [...columns.values()])) : ''}`;
  }

  /** The fields that a function's type has gained since come before its number, so they must be named too. */
  private withGainedFields(tree: SourceTree, names: readonly string[]): readonly string[] {
    const declaration =
      tree.kind === 'function' &&
      tree.ordinality &&
      tree.fields?.length &&
      this.options.env.schema.find(tree.fields[0].object);
    if (!declaration || !declaresType(declaration)) return names;
    const taken = new NamePool();
    for (const name of names) taken.take(name);
    const gained = (attributesOf(declaration) ?? []).slice(names.length - 1).map(({ name }) => taken.take(name));
    return names.toSpliced(-1, 0, ...gained);
  }

  private sourceBody(tree: Exclude<SourceTree, JoinSource>): string {
    const { env } = this.options;
    switch (tree.kind) {
      case 'relation': {
        const relation = env.schema.find(tree.relation) as Relation;
        const range = { relname: relation.name };
        const isBare =
          !this.isCommonQuery(relation.name) &&
          !findSystemRelation(range, env) &&
          findRelation(range, env) === relation;
        return (tree.only ? 'ONLY ' : '') + (isBare ? quoteName(relation.name) : qualifiedName(env.schema, relation));
      }
      case 'system': {
        const isBare =
          !this.isCommonQuery(tree.name) && findSystemRelation({ relname: tree.name }, env)?.schema === tree.schema;
        return (isBare ? '' : `${tree.schema}.`) + quoteName(tree.name);
      }
      case 'common':
        return quoteName(tree.name);
      case 'derived':
        return `${tree.lateral ? 'LATERAL ' : ''}(${this.subquery(tree.query, { isVisible: true })})`;
      case 'jsonTable':
        return (tree.lateral ? 'LATERAL ' : '') + printJsonTable(tree, this.layout, this.jsonParts);
      case 'function':
        return `${tree.lateral ? 'LATERAL ' : ''}${this.functions(tree)}${tree.ordinality ? ' WITH ORDINALITY' : ''}`;
    }
  }

  private functions({ calls }: FunctionSource): string {
    const call = (term: Term): string => {
      if (looksLikeCall(term)) return this.term(term);
      return 'type' in term
        ? `CAST(${this.term(term)} AS ${this.typeName(term.type, -1)})`
        : `COALESCE(${this.term(term)})`;
    };
    if (calls.length === 1) return call(calls[0]);
    const arrays = calls.flatMap((term) => (term.kind === 'call' && term.name === 'unnest' ? term.args : []));
    return arrays.length === calls.length ? `UNNEST(${this.list(arrays)})` : `ROWS FROM(${calls.map(call).join(', ')})`;
  }

  private join(tree: JoinSource): string {
    const { pretty } = this.options;
    const { type, left, right, using, on } = tree;
    const { alias, usingAlias, columns, isRenamed } = this.naming.source(tree.id);
    const word = type === 'inner' ? (on || using.length > 0 ? '' : ' CROSS') : ` ${type.toUpperCase()}`;
    let text = this.source(left) + this.layout.clause(`${word} JOIN `, 4);
    text +=
      pretty && right.kind === 'join' && right.alias === undefined ? `(${this.source(right)})` : this.source(right);
    if (using.length > 0) text += ` USING ${nameList(this.naming.usingNames(tree))}`;
    else if (on) text += pretty ? ` ON ${this.term(on)}` : ` ON (${this.term(on)})`;
    else if (type !== 'inner') text += ' ON TRUE';
    if (usingAlias) text += ` AS ${quoteName(usingAlias)}`;
    if (alias === undefined) return pretty ? text : `(${text})`;
    return `(${text}) ${quoteName(alias)}${isRenamed ? nameList(columns.values()) : ''}`;
  }
}
