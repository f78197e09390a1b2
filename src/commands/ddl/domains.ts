// CREATE DOMAIN and ALTER DOMAIN.

import type { AlterDomainStmt, Constraint, CreateDomainStmt, Node, RangeVar } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { compileStored, evaluateInSteps } from '../../executor/write/stored-expression.ts';
import { fieldsOf } from '../../executor/write/violations.ts';
import { requireType } from '../../sql/bind/command-names.ts';
import { bodiesOf, bodyOf, namesOf, rangeOf } from '../../sql/bind/command-syntax.ts';
import { domainsOf } from '../../sql/bind/domains.ts';
import { resolveTypeName } from '../../sql/bind/names.ts';
import { tableOfValue } from '../../sql/schema/declared-types.ts';
import type { Check, DomainType } from '../../sql/schema/objects.ts';
import type { StoredExpression } from '../../sql/schema/tree.ts';
import { defaultFrom, plainColumn } from './columns.ts';
import { checkOf } from './constraints.ts';
import type { SchemaEdit } from './edit.ts';
import { restated } from './expressions.ts';
import { claimTypeName, firstFree, placeOf } from './naming.ts';
import { findLeafWith } from './table-rows.ts';
import { heldBy, holdersOf } from './type-holders.ts';

const IMPOSSIBLE: Partial<Record<string, string>> = {
  CONSTR_UNIQUE: 'unique constraints not possible for domains',
  CONSTR_PRIMARY: 'primary key constraints not possible for domains',
  CONSTR_EXCLUSION: 'exclusion constraints not possible for domains',
  CONSTR_FOREIGN: 'foreign key constraints not possible for domains',
};

const UNSUPPORTED: Partial<Record<string, string>> = {
  CONSTR_ATTR_DEFERRABLE: 'constraint deferrability',
  CONSTR_ATTR_NOT_DEFERRABLE: 'constraint deferrability',
  CONSTR_ATTR_DEFERRED: 'constraint deferrability',
  CONSTR_ATTR_IMMEDIATE: 'constraint deferrability',
  CONSTR_GENERATED: 'GENERATED',
  CONSTR_IDENTITY: 'GENERATED',
};

function checkConstraintKinds(constraints: readonly Constraint[]): void {
  const seen = new Set<Constraint['contype']>();
  for (const { contype, is_no_inherit, location } of constraints) {
    const refusal = (message: string, code: SqlError['code'] = SqlState.syntaxError): SqlError =>
      new SqlError(code, message, { location });
    const [impossible, lacking] = [IMPOSSIBLE[contype ?? ''], UNSUPPORTED[contype ?? '']];
    if (impossible) throw refusal(impossible);
    if (lacking) throw refusal(`specifying ${lacking} not supported for domains`, SqlState.featureNotSupported);
    if (contype?.endsWith('ENFORCED'))
      throw refusal('specifying constraint enforceability not supported for domains', SqlState.invalidObjectDefinition);
    if (contype === 'CONSTR_DEFAULT' && seen.has(contype)) throw refusal('multiple default expressions');
    if (contype === 'CONSTR_NOTNULL' && seen.has(contype))
      throw refusal('redundant NOT NULL constraint definition', SqlState.invalidObjectDefinition);
    seen.add(contype);
    if (seen.has('CONSTR_NULL') && seen.has('CONSTR_NOTNULL')) throw refusal('conflicting NULL/NOT NULL constraints');
    if (is_no_inherit) {
      const kind = contype === 'CONSTR_CHECK' ? 'check' : 'not-null';
      throw refusal(`${kind} constraints for domains cannot be marked NO INHERIT`, SqlState.invalidObjectDefinition);
    }
  }
}

export function* createDomain(edit: SchemaEdit, statement: CreateDomainStmt): Task {
  const { domainname, typeName = {}, collClause } = statement;
  const place = placeOf(edit, rangeOf(namesOf(domainname)));
  claimTypeName(edit, place);
  const { type } = resolveTypeName(typeName, edit.names);
  if ('PX'.includes((type.element ?? type).category)) {
    const message = `"${namesOf(typeName.names).join('.')}" is not a valid base type for a domain`;
    throw new SqlError(SqlState.datatypeMismatch, message, { location: typeName.location });
  }
  const { typmod, collation } = plainColumn(edit, { colname: place.name, typeName, collClause }, false);
  const constraints = bodiesOf(statement.constraints, 'Constraint');
  checkConstraintKinds(constraints);
  const parent = domainsOf(edit.schema, type).at(-1);
  let domain: DomainType = {
    ...{ kind: 'type', form: 'domain', oid: edit.newOid(), arrayOid: edit.newOid(), ...place },
    ...{ base: type.oid, typmod, collation: collation ?? parent?.collation, default: parent?.default, checks: [] },
  };
  for (const constraint of constraints) {
    if (constraint.contype === 'CONSTR_DEFAULT')
      domain = { ...domain, default: defaultOf(edit, domain, constraint.raw_expr) };
    else if (constraint.contype !== 'CONSTR_NULL') domain = withConstraint(edit, domain, constraint);
    if (sliceOver(50)) yield;
  }
  edit.put(domain);
}

function defaultOf(edit: SchemaEdit, domain: DomainType, node: Node | undefined): StoredExpression | undefined {
  return defaultFrom(edit, tableOfValue(domain, domain.name), 0, node);
}

function constraintNamed(domain: DomainType, name: string | undefined): DomainType['notNull'] | Check {
  return [domain.notNull, ...domain.checks].find((constraint) => constraint?.name === name);
}

function claimName(domain: DomainType, name: string): string {
  if (!constraintNamed(domain, name)) return name;
  throw new SqlError(SqlState.duplicateObject, `constraint "${name}" for domain "${domain.name}" already exists`);
}

function withConstraint(edit: SchemaEdit, domain: DomainType, constraint: Constraint): DomainType {
  const { contype, conname, raw_expr, skip_validation: unchecked } = constraint;
  const label = contype === 'CONSTR_CHECK' ? 'check' : 'not_null';
  const name = claimName(
    domain,
    conname ?? firstFree(domain, [], label, (wanted) => !!constraintNamed(domain, wanted)),
  );
  if (contype !== 'CONSTR_CHECK') return { ...domain, notNull: { oid: edit.newOid(), name } };
  const count = domain.checks.length + 1;
  if (count > LIMITS.checksPerTable)
    throw overLimit(`the number of checks of "${domain.name}"`, count, LIMITS.checksPerTable);
  const expression = checkOf(edit, tableOfValue(domain), raw_expr as Node);
  return { ...domain, checks: [...domain.checks, { oid: edit.newOid(), name, expression, unchecked }] };
}

export function requireDomain({ names }: Pick<SchemaEdit, 'names'>, range: RangeVar): DomainType {
  const type = requireType(names, range);
  if (type.form === 'domain') return type;
  throw new SqlError(SqlState.wrongObjectType, `${type.name} is not a domain`);
}

function missingConstraint(domain: DomainType, name: string | undefined): SqlError {
  return new SqlError(SqlState.undefinedObject, `constraint "${name}" of domain "${domain.name}" does not exist`);
}

export function* alterDomain(edit: SchemaEdit, { typeName, subtype, name, def, missing_ok }: AlterDomainStmt): Task {
  const domain = requireDomain(edit, rangeOf(namesOf(typeName)));
  edit.ownership.require(domain);
  const found = constraintNamed(domain, name ?? '');
  if (subtype === 'T') edit.put({ ...domain, default: defaultOf(edit, domain, def) });
  else if (subtype === 'N') edit.put({ ...domain, notNull: undefined });
  else if (subtype === 'O') yield* addConstraint(edit, domain, { contype: 'CONSTR_NOTNULL' });
  else if (subtype === 'C') yield* addConstraint(edit, domain, bodyOf(def, 'Constraint') ?? {});
  else if (!found) {
    if (!missing_ok) throw missingConstraint(domain, name);
    edit.notice(`${missingConstraint(domain, name).message}, skipping`);
  } else if (subtype === 'X') dropDomainConstraint(edit, domain, found.name);
  else if ('expression' in found) {
    yield* validate(edit, domain, found);
    changeDomainConstraint(edit, domain, found.name, { unchecked: undefined });
  } else {
    throw new SqlError(
      SqlState.wrongObjectType,
      `constraint "${name}" of domain "${domain.name}" is not a check constraint`,
    );
  }
}

function* addConstraint(edit: SchemaEdit, domain: DomainType, constraint: Constraint): Task {
  checkConstraintKinds([constraint]);
  const isCheck = constraint.contype === 'CONSTR_CHECK';
  if (!isCheck && domain.notNull) return;
  const changed = withConstraint(edit, domain, constraint);
  if (!constraint.skip_validation) yield* validate(edit, domain, isCheck ? changed.checks.at(-1) : undefined);
  // Writers that planned without the constraint must finish first, even if their rows are not checked.
  else for (const { table } of (yield* holdersOf(edit.schema, domain)).columns) yield* edit.lock(table);
  edit.put(changed);
}

/** Chooses the check's operators afresh, after a field that it reads has changed its type. */
export function restateDomainCheck(edit: SchemaEdit, { oid }: DomainType, name: string): void {
  const domain = edit.schema.find(oid) as DomainType;
  const table = tableOfValue(domain);
  const { expression } = constraintNamed(domain, name) as Check;
  edit.ownership.waive(domain);
  changeDomainConstraint(edit, domain, name, {
    expression: checkOf(edit, table, restated(expression, table, edit.names)),
  });
}

export function dropDomainConstraint(edit: SchemaEdit, { oid }: DomainType, name: string): void {
  const domain = edit.schema.find(oid) as DomainType;
  const notNull = domain.notNull?.name === name ? undefined : domain.notNull;
  edit.put({ ...domain, notNull, checks: domain.checks.filter((check) => check.name !== name) });
}

export function changeDomainConstraint(
  edit: SchemaEdit,
  domain: DomainType,
  name: string,
  change: Partial<Pick<Check, 'name' | 'comment' | 'unchecked' | 'expression'>>,
): void {
  const found = constraintNamed(domain, name);
  if (!found)
    throw new SqlError(SqlState.undefinedObject, `constraint "${name}" for domain ${domain.name} does not exist`);
  if (change.name !== undefined) claimName(domain, change.name);
  const notNull = found === domain.notNull ? { ...found, ...change } : domain.notNull;
  edit.put({
    ...domain,
    notNull,
    checks: domain.checks.map((check) => (check === found ? { ...check, ...change } : check)),
  });
}

/** Holds every stored value to the check, or else to NOT NULL. */
function* validate(edit: SchemaEdit, domain: DomainType, check: Check | undefined): Task {
  const { schema, frame } = edit;
  const { columns } = yield* holdersOf(schema, domain);
  const nested = columns.find(
    ({ table, position }) => !domainsOf(schema, schema.type(table.columns[position].type)).includes(domain),
  );
  if (nested) throw heldBy(domain, nested);
  const test = check && (yield* compileStored(check.expression, tableOfValue(domain), edit.names));
  for (const { table, position } of columns) {
    yield* edit.lock(table);
    if (table.partitioning) continue;
    const breaks = yield* findLeafWith(edit, table, test?.units ?? 1, function* (row) {
      return test ? (yield* evaluateInSteps(test, [row[position]], frame)) === false : row[position] === null;
    });
    if (!breaks) continue;
    const column = table.columns[position].name;
    throw new SqlError(
      check ? SqlState.checkViolation : SqlState.notNullViolation,
      `column "${column}" of table "${table.name}" contains ${check ? 'values that violate the new constraint' : 'null values'}`,
      { ...fieldsOf(frame, table), column },
    );
  }
}
