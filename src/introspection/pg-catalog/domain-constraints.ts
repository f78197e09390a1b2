// The constraints of domains.

import type { Task } from '../../base/task.ts';
import { tableOfValue } from '../../sql/schema/declared-types.ts';
import type { Check, DomainType, NamedConstraint, Oid, SchemaObject } from '../../sql/schema/objects.ts';
import type { CatalogReader } from './reader.ts';
import type { Entries } from './relation.ts';
import { findObjects, type Key, keyOn, objectRows, type RowSource } from './rows.ts';

/** Without an expression it is NOT NULL. */
export interface DomainConstraint
  extends NamedConstraint,
    Partial<Pick<Check, 'expression' | 'unchecked' | 'comment'>> {
  readonly domain: DomainType;
}

function constraintsOf(domain: SchemaObject): DomainConstraint[] {
  if (domain.kind !== 'type' || domain.form !== 'domain') return [];
  return [...(domain.notNull ? [domain.notNull] : []), ...domain.checks].map((constraint) => ({
    ...constraint,
    domain,
  }));
}

export const DOMAIN_CONSTRAINT_OID = keyOn((type: SchemaObject) => constraintsOf(type).map(({ oid }) => oid));
export const DOMAIN_CONSTRAINT_NAME = keyOn((type: SchemaObject) => constraintsOf(type).map(({ name }) => name));
/** For a column that only the constraints of tables have a value in. */
export const ZERO = keyOn((type: SchemaObject) => (constraintsOf(type).length > 0 ? 0 : undefined));

export function domainConstraintRows(
  describe: (constraint: DomainConstraint, catalog: CatalogReader) => Entries,
  keys: Readonly<Record<string, Key>>,
): RowSource {
  function* describeAll(type: SchemaObject, catalog: CatalogReader): Entries {
    for (const constraint of constraintsOf(type)) yield* describe(constraint, catalog);
  }
  return objectRows(['type'], describeAll, keys);
}

export function* domainConstraintAt(catalog: CatalogReader, oid: Oid): Task<DomainConstraint | undefined> {
  const types = yield* findObjects(catalog, ['type'], DOMAIN_CONSTRAINT_OID, { column: 'oid', values: [oid] });
  return [...(types ?? [])].flatMap(constraintsOf).find((constraint) => constraint.oid === oid);
}

export function definitionOf(
  { domain, expression, unchecked }: DomainConstraint,
  catalog: CatalogReader,
  pretty: boolean,
): string {
  if (!expression) return 'NOT NULL';
  return `CHECK (${catalog.definitions(pretty).expression(expression, tableOfValue(domain))})${unchecked ? ' NOT VALID' : ''}`;
}
