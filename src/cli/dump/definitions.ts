// The statements that go before a dump's rows, and those that go after them, each after whatever it needs.

import { quoteLiteral } from '../../sql/schema/identifiers.ts';
import { STAGES } from './kinds.ts';
import type { PrivilegeChange } from './privileges.ts';
import type { DumpedObjects } from './read-objects.ts';
import { type Step, tableSteps } from './tables.ts';

/** For each step, the others that must run first. */
function prerequisites(steps: readonly Step[], { dependencies }: DumpedObjects): Map<Step, Step[]> {
  const makers = new Map(
    steps.flatMap((step) => (step.statement ? [step.id, ...(step.parts ?? [])].map((id) => [id, step] as const) : [])),
  );
  const makerOf = (id: string): Step | undefined => {
    // A row type, an array type or a view's rule is made with the object that it is internal to.
    const whole = makers.has(id) ? undefined : dependencies.get(id)?.find(({ type }) => type === 'i' || type === 'e');
    return whole ? makerOf(whole.needs) : makers.get(id);
  };
  const places = new Map(steps.map((step, place) => [step, place]));
  const needed = new Map(steps.map((step) => [step, new Set<Step>()]));
  for (const [id, edges] of dependencies) {
    const step = makerOf(id);
    for (const { needs, type } of edges) {
      // A sequence is given to its column, and an index to its parent, by later statements.
      const other = type === 'P' || (type === 'a' && step?.stage === 'sequences') ? undefined : makerOf(needs);
      if (step && other) needed.get(step)?.add(other);
    }
  }
  const inPlace = (a: Step, b: Step): number => (places.get(a) as number) - (places.get(b) as number);
  return new Map([...needed].map(([step, others]) => [step, [...others].sort(inPlace)]));
}

function inOrder(steps: readonly Step[], catalog: DumpedObjects): Step[] {
  const waiting = prerequisites(steps, catalog);
  const ordered: Step[] = [];
  // A chain of views can be longer than the call stack is deep.
  const path: [Step, Step[]][] = [];
  const enter = (step: Step): void => {
    const needs = waiting.get(step);
    if (needs && waiting.delete(step)) path.push([step, needs]);
  };
  for (const step of steps) {
    enter(step);
    for (let last = path.at(-1); last; last = path.at(-1)) {
      const next = last[1].shift();
      if (next) enter(next);
      else ordered.push((path.pop() as typeof last)[0]);
    }
  }
  return ordered;
}

function changePrivilege({ role, privilege, isHeld, isGrantable }: PrivilegeChange, subject: string): string {
  if (!isHeld) return `REVOKE ${privilege} ON ${subject} FROM ${role}`;
  return `GRANT ${privilege} ON ${subject} TO ${role}${isGrantable ? ' WITH GRANT OPTION' : ''}`;
}

function revokesFirst<Change extends PrivilegeChange>(changes: readonly Change[]): Change[] {
  return changes.toSorted((a, b) => Number(a.isHeld) - Number(b.isHeld));
}

/** A user is made only if something here names it. */
function* createRoles({ roles, memberships }: DumpedObjects, named: readonly string[]): Iterable<string> {
  const text = [...named, ...memberships.flatMap(({ role, member }) => [role, member])].join(' ');
  const made = roles.filter(({ name, isUser }) => !isUser || text.includes(name));
  for (const { name, options } of made) {
    const body = `BEGIN CREATE ROLE ${name}${options}; EXCEPTION WHEN duplicate_object THEN NULL; END`;
    yield `DO ${quoteLiteral(body)}`;
  }
  for (const { role, member, options } of memberships) yield `GRANT ${role} TO ${member} WITH ${options}`;
}

function* annotations(steps: readonly Step[], catalog: DumpedObjects): Iterable<string> {
  const named = steps.flatMap(({ id, subject }) => (id && subject ? { id, subject } : []));
  for (const { id, subject } of named) {
    for (const { column, text } of catalog.comments.get(id) ?? [])
      if (!column) yield `COMMENT ON ${subject} IS ${quoteLiteral(text)}`;
  }
  const ofColumns = [...catalog.comments.values()]
    .flat()
    .flatMap(({ column, text }) => (column ? `COMMENT ON COLUMN ${column} IS ${quoteLiteral(text)}` : []));
  yield* ofColumns.sort();
  const owned = new Set(catalog.sequences.flatMap(({ id, owner }) => (owner ? id : [])));
  for (const { id, subject } of named) {
    const grantable = subject
      .replace(/^(MATERIALIZED )?VIEW/, 'TABLE')
      .replace(/^AGGREGATE/, 'FUNCTION')
      .replace('(*)', '()');
    for (const change of revokesFirst(catalog.privileges.get(id) ?? [])) yield changePrivilege(change, grantable);
  }
  // A column's sequence changes hands with its table.
  for (const { id, subject } of named.filter((one) => !owned.has(one.id)))
    for (const { role } of catalog.owners.get(id) ?? []) yield `ALTER ${subject} OWNER TO ${role}`;
  for (const change of revokesFirst(catalog.defaultPrivileges))
    yield `${change.id} ${changePrivilege(change, change.kind)}`;
}

export function definitionsOf(catalog: DumpedObjects): { beforeRows: string[]; afterRows: string[] } {
  const rows: Step = { stage: 'rows', id: null, subject: null, statement: null };
  const staged = [...catalog.definitions, ...tableSteps(catalog), rows];
  const steps = inOrder(
    staged.sort((a, b) => STAGES.indexOf(a.stage) - STAGES.indexOf(b.stage)),
    catalog,
  );
  const statementsOf = (some: readonly Step[]): string[] => some.flatMap(({ statement }) => statement ?? []);
  const filled = new Map(
    catalog.relations.flatMap(({ id, name, kind, isPopulated }) => (kind === 'm' && isPopulated ? [[id, name]] : [])),
  );
  const refreshes = steps.flatMap(({ id }) =>
    filled.has(id ?? '') ? `REFRESH MATERIALIZED VIEW ${filled.get(id ?? '')}` : [],
  );
  const later = steps.slice(steps.indexOf(rows));
  const [views, rules] = [
    later.filter(({ stage }) => stage !== 'rules'),
    later.filter(({ stage }) => stage === 'rules'),
  ];
  const rights = [...annotations(steps, catalog)];
  const policies = statementsOf(rules).filter((statement) => statement.startsWith('CREATE POLICY'));
  const roles = createRoles(catalog, [...policies, ...rights.filter((statement) => !statement.startsWith('COMMENT'))]);
  return {
    beforeRows: [...roles, ...statementsOf(steps.slice(0, steps.indexOf(rows)))],
    // Materialized views are filled before row security can hide rows from them.
    afterRows: [...statementsOf(views), ...refreshes, ...statementsOf(rules), ...rights],
  };
}
