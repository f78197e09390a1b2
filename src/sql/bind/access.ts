// The privileges and policies of one statement. They are applied as it is bound, so running its plan checks nothing.
// 1. A plan is therefore fit only for the actor and the schema that it was made for.
// 2. A definition that is being stored is not checked. Whoever uses it later is.

import { SqlError, SqlState } from '../../base/errors.ts';
import { conjunction, connect, constant, reference } from '../plan/build.ts';
import type { ColumnId, Expression } from '../plan/expression.ts';
import type { Filter, Plan, PlanColumn, RowCheck, Target } from '../plan/plan.ts';
import { columnsUsed } from '../plan/walk.ts';
import type { Relation, Table, View } from '../schema/objects.ts';
import {
  conditionOf,
  isRowSecurityActive,
  type Policy,
  type PolicyCommand,
  rowsWouldBeHidden,
} from '../schema/policies.ts';
import {
  hasColumnPrivilege,
  hasPrivilege,
  ownerOf,
  Privilege,
  permissionDenied,
  type Rights,
} from '../schema/privileges.ts';
import { actorOf } from '../schema/roles.ts';
import type { StoredQuery } from '../schema/tree.ts';
import { nodesOf } from '../schema/tree-walk.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Binding } from './binding.ts';
import { bindCondition } from './expressions.ts';
import { rangeOverTable, tableColumns } from './relations.ts';
import { type Range, Scope } from './scope.ts';
import { StoredQueryNodes } from './stored-queries.ts';

const TRUE = constant(true, Types.bool);

/** Above it, no condition is tried before those below have passed the row, unless it can reveal nothing. */
export function barrier(input: Plan, binding: Binding): Plan {
  binding.hidesRows = true;
  return { kind: 'filter', input, condition: TRUE, columns: input.columns, isBarrier: true };
}

export class Access {
  /** Within a view, those of its owner. */
  private current: Rights;
  /** The columns whose use has to be noticed. */
  private readonly watched = new Map<ColumnId, { readonly guard: Guard; readonly position: number }>();
  /** The tables whose policies are being bound. */
  readonly expanding: Table[] = [];
  readonly guards = new Map<Target, Guard>();

  constructor(private readonly binding: Binding) {
    this.current = binding.env;
  }

  get rights(): Rights {
    return this.binding.trace ? { schema: this.binding.env.schema } : this.current;
  }

  /** For what the view's query reads or writes. */
  within<Result>(view: View, bind: () => Result): Result {
    const { current, binding } = this;
    const { schema, actor } = binding.env;
    this.current =
      view.securityInvoker || !actor ? binding.env : { schema, actor: actorOf(schema, ownerOf(schema, view)) };
    try {
      return bind();
    } finally {
      this.current = current;
    }
  }

  guard(relation: Relation): Guard {
    return new Guard(relation, this.rights, this.binding);
  }

  watch(guard: Guard, columns: readonly PlanColumn[]): void {
    for (const [position, { id }] of columns.entries()) this.watched.set(id, { guard, position });
  }

  /** To be told of each value that names a column. */
  noteRead(value: Expression): void {
    if (this.watched.size === 0) return;
    for (const id of columnsUsed(value)) {
      const column = this.watched.get(id);
      column?.guard.read(column.position);
    }
  }
}

/** A policy, with the one of its conditions that is to be tried. */
interface Applicable extends Pick<Policy, 'oid' | 'name' | 'permissive'> {
  readonly stored: StoredQuery;
}

/** One use of a relation. */
export class Guard {
  /** Whether the statement uses any of its values. A write that does must pass the policies for SELECT too. */
  isRead = false;
  private readonly hasPolicies: boolean;
  private isInPolicy = false;
  private scanned: { filter: { condition: Expression }; range: Range; columns: readonly PlanColumn[] } | undefined;
  private readonly restrictions = new Map<string, Expression[]>();

  constructor(
    private readonly relation: Relation,
    private readonly rights: Rights,
    private readonly binding: Binding,
  ) {
    this.hasPolicies = relation.kind === 'table' && isRowSecurityActive(rights, relation);
    if (this.hasPolicies && binding.env.rowSecurity === false) throw rowsWouldBeHidden(rights, relation as Table);
  }

  /** On each of these columns. Without any, it is enough to have the privilege on some column. */
  require(privilege: number, positions: readonly number[] = []): this {
    const { rights, relation } = this;
    if (hasPrivilege(rights, relation, privilege)) return this;
    const holds = (position: number): boolean => hasColumnPrivilege(rights, relation, position, privilege);
    const granted = Object.keys(relation.columnAcls ?? {})
      .map(Number)
      .filter((position) => this.isVisible(position));
    if (positions.length > 0 ? positions.every(holds) : granted.some(holds)) return this;
    throw permissionDenied(relation);
  }

  /** `columns` stand for the relation's, by position. */
  watch(columns: readonly PlanColumn[]): this {
    if (this.hasPolicies || !hasPrivilege(this.rights, this.relation, Privilege.SELECT))
      this.binding.access.watch(this, columns);
    return this;
  }

  read(position: number): void {
    if (this.isInPolicy || !this.isVisible(position)) return;
    this.isRead = true;
    if (!hasColumnPrivilege(this.rights, this.relation, position, Privilege.SELECT))
      throw permissionDenied(this.relation);
  }

  /** Gives the rows of the table's scan that the policies let through. `restrict` says which, and until then none. */
  protect(scan: Plan, range: Range): Plan {
    if (!this.hasPolicies) return scan;
    const { columns } = scan;
    const filter: Filter = { kind: 'filter', input: scan, condition: constant(false, Types.bool), columns };
    this.scanned = { filter, range, columns };
    return barrier(filter, this.binding);
  }

  /** Which policies apply is known only once the whole statement is bound, so this completes the filter in place. */
  restrict(command: PolicyCommand): void {
    const { scanned, restrictions } = this;
    if (!scanned) return;
    for (const each of this.isRead ? ([command, 'SELECT'] as const) : [command]) {
      const policies = this.policiesFor(each, 'using');
      // Policies FOR ALL are the same for each command, and are tried once.
      const key = policies.map(({ oid }) => oid).join();
      if (restrictions.has(key)) continue;
      const tests = this.bindPolicies(policies, scanned.range, scanned.columns);
      restrictions.set(
        key,
        tests.map(({ condition }) => condition),
      );
    }
    scanned.filter.condition = conjunction([...restrictions.values()].flat()) ?? TRUE;
  }

  /** What a row must pass to be written, or with `using`, to be changed by ON CONFLICT or MERGE. */
  check(command: PolicyCommand, clause: 'check' | 'using' = 'check', isRead = this.isRead): RowCheck | undefined {
    if (!this.hasPolicies) return undefined;
    const table = this.relation as Table;
    const root = Scope.root(this.binding);
    const columns = tableColumns(table, root);
    const range = rangeOverTable(table, columns, { aliasname: table.name }, root);
    const [own, toRead] = [this.policiesFor(command, clause), this.policiesFor('SELECT', 'using')];
    const isSame = own.length === toRead.length && own.every(({ stored }, i) => stored === toRead[i].stored);
    const lists = isRead && !isSame ? [own, toRead] : [own];
    const tests = lists
      .flatMap((policies) => this.bindPolicies(policies, range, columns))
      .map(({ condition, name }) => {
        const policy = `${name === undefined ? '' : ` "${name}"`}${clause === 'using' ? ' (USING expression)' : ''}`;
        return { condition, message: `new row violates row-level security policy${policy} for table "${table.name}"` };
      });
    return { row: columns.map(({ id }) => id), tests };
  }

  private isVisible(position: number): boolean {
    return this.relation.kind !== 'table' || this.relation.columns[position]?.hidden === undefined;
  }

  /** By name. */
  private policiesFor(command: PolicyCommand, clause: 'check' | 'using'): Applicable[] {
    const { binding, rights } = this;
    const all = binding.env.schema.policiesOf(this.relation as Table);
    binding.countNodes(all.reduce((count, { roles }) => count + 1 + roles.length, 0) / 16);
    return all
      .filter((policy) => policy.command === command || policy.command === 'ALL')
      .filter(({ roles }) => roles.some((role) => rights.actor?.roles.has(role)))
      .sort((a, b) => (a.name < b.name ? -1 : 1))
      .flatMap(({ oid, name, permissive, using, check }) => {
        const stored = clause === 'check' ? (check ?? using) : using;
        return stored ? { oid, name, permissive, stored } : [];
      });
  }

  /** One condition for the permissive policies together, and then one for each restrictive policy. */
  private bindPolicies(
    policies: readonly Applicable[],
    range: Range,
    columns: readonly PlanColumn[],
  ): { condition: Expression; name?: string }[] {
    const { binding } = this;
    const table = this.relation as Table;
    const { expanding } = binding.access;
    if (expanding.includes(table) && policies.some(({ stored }) => hasSubquery(stored))) throw recursionIn(table);
    const bind = ({ stored }: { stored: StoredQuery }): Expression => {
      const root = Scope.root(binding, { name: 'policy expressions' });
      const { source, term } = conditionOf(stored);
      const node = new StoredQueryNodes(root).termOver(term, source, range, (position) => reference(columns[position]));
      return bindCondition(node, root.seeing([range]), 'POLICY');
    };
    expanding.push(table);
    this.isInPolicy = true;
    const permitted = connect('or', policies.filter(({ permissive }) => permissive).map(bind));
    const restrictive = policies.filter(({ permissive }) => !permissive);
    const tests = [
      { condition: permitted },
      ...restrictive.map((policy) => ({ condition: bind(policy), name: policy.name })),
    ];
    this.isInPolicy = false;
    expanding.pop();
    return tests;
  }
}

function hasSubquery({ tree }: StoredQuery): boolean {
  return nodesOf(tree).some(({ kind }) => kind === 'subquery');
}

function recursionIn({ name }: Table): SqlError {
  return new SqlError(SqlState.invalidObjectDefinition, `infinite recursion detected in policy for relation "${name}"`);
}
