// What one statement sees of pg_catalog: its own database at its frame's schema, and the users that it may know of.

import type { SqlError } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { Frame } from '../../executor/frame.ts';
import { positionOf } from '../../executor/write/sequences.ts';
import { updatableColumns } from '../../sql/bind/updatable.ts';
import { PLPGSQL, PLPGSQL_OID } from '../../sql/functions/extensions/available.ts';
import type { CatalogAccess, ObjectIdentity, StatisticsText } from '../../sql/functions/object-information.ts';
import type { RoutinePart } from '../../sql/functions/routine-information.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import { printView } from '../../sql/print/queries.ts';
import { printDefault, printRoutinePart } from '../../sql/print/routines.ts';
import { attributesOf } from '../../sql/schema/declared-types.ts';
import type { Namespace, Oid, SchemaObject, Sequence, Storage, Table } from '../../sql/schema/objects.ts';
import { attributeNumbers, isRelation, queryOf } from '../../sql/schema/objects.ts';
import { OWNER_ROLE } from '../../sql/schema/roles.ts';
import { type Schema, SchemaMemo } from '../../sql/schema/schema.ts';
import type { Int8, ObjectKind } from '../../sql/types/type.ts';
import { PAGE_BYTES, type Store } from '../../storage/contract.ts';
import type { Caller } from '../../tenant/caller.ts';
import { commentOn, constraintAt } from './constraints.ts';
import { databaseBytes } from './database-sizes.ts';
import { Definitions } from './definitions.ts';
import { definitionOf, domainConstraintAt } from './domain-constraints.ts';
import { identify } from './identities.ts';
import { inputError } from './input.ts';
import { formatType, fullName, isVisible, nameOf, oidOf, shortestName } from './names.ts';
import { partitionCondition } from './partition-conditions.ts';
import { PART_OWNER, ruleOid } from './pg-depend.ts';
import { isOperatorClassOid } from './pg-opclass.ts';
import { policyCondition } from './pg-roles.ts';
import { statisticsText } from './pg-statistic-ext.ts';
import { constraintTriggerDefinition, triggerDefinition } from './pg-trigger.ts';
import { OBJECTS_LISTED_TO_TENANTS, SYSTEM_NAMESPACES, SYSTEM_OBJECTS } from './registry.ts';
import { derivedOid } from './relation.ts';
import { RoleNames } from './role-names.ts';
import { findObjects } from './rows.ts';
import type { SessionEntries } from './session.ts';
import type { SettingDescription } from './settings.ts';

export interface CatalogFrame extends Frame, Caller, SessionEntries {
  readonly store: Pick<Store, 'sizeOf'>;
  /** Whether its conversions may name the users of other databases. A tenant's view must not learn of those. */
  readonly namesUsers: boolean;
  describeSettings(): SettingDescription[];
}

const memo = new SchemaMemo<object, object>();

export class CatalogReader implements CatalogAccess {
  readonly systemNamespaces = SYSTEM_NAMESPACES;
  private roleNames: RoleNames | undefined = undefined;

  constructor(readonly frame: CatalogFrame) {}

  /** Those that the catalogs list. */
  get systemObjects(): ReadonlyMap<Oid, SchemaObject> {
    return this.frame.backend.database.isSystem ? SYSTEM_OBJECTS : OBJECTS_LISTED_TO_TENANTS;
  }

  get schema(): Schema {
    return this.frame.names.schema;
  }

  get names(): NameEnvironment {
    return this.frame.names;
  }

  get owner(): string {
    return this.frame.backend.database.record.owner;
  }

  get databaseOid(): Oid {
    return derivedOid(this.frame.backend.database.record.id);
  }

  get ownerOid(): Oid {
    return OWNER_ROLE;
  }

  get roles(): RoleNames {
    this.roleNames ??= new RoleNames(this.frame);
    return this.roleNames;
  }

  roleName(oid: Oid): Task<string | undefined> {
    return this.roles.nameFor(oid);
  }

  namespace(oid: Oid): Namespace {
    return SYSTEM_NAMESPACES.find((namespace) => namespace.oid === oid) ?? this.schema.get('namespace', oid);
  }

  /** One of the database's objects, or of the system's. */
  find(oid: Oid): SchemaObject | undefined {
    return this.schema.find(oid) ?? SYSTEM_OBJECTS.get(oid);
  }

  /** What `compute` works out from the schema alone, which is kept for as long as that is unchanged. */
  *remembered<Result extends object>(key: object, compute: () => Task<Result>): Task<Result> {
    return (memo.get(this.schema, key) ?? memo.set(this.schema, key, yield* compute())) as Result;
  }

  table(oid: Oid): Table {
    return this.schema.get('table', oid);
  }

  definitions(pretty = false): Definitions {
    return new Definitions(this, pretty);
  }

  inputError(text: string, typeName: string): SqlError | undefined {
    return inputError(this, text, typeName);
  }

  oidOf(kind: ObjectKind, text: string): Oid {
    return oidOf(this, kind, text);
  }

  nameOf(kind: ObjectKind, oid: Oid): string | undefined {
    return nameOf(this, kind, oid);
  }

  isVisible(kind: ObjectKind, oid: Oid): boolean | null {
    return isVisible(this, kind, oid);
  }

  formatType(oid: Oid, typmod: number | null): string {
    return formatType(this, oid, typmod);
  }

  expression(tree: string, pretty: boolean): string | null {
    const parsed = JSON.parse(tree);
    return 'policy' in parsed ? policyCondition(this, parsed, pretty) : this.definitions(pretty).tree(parsed);
  }

  statisticsText(oid: Oid): StatisticsText | undefined {
    return statisticsText(this, oid);
  }

  indexDefinition(oid: Oid, column: number, pretty: boolean): string | null {
    const index = this.schema.find(oid);
    if (index?.kind !== 'index') return null;
    return column === 0 ? this.definitions(pretty).index(index) : this.definitions(pretty).indexColumn(index, column);
  }

  *constraintDefinition(oid: Oid, pretty: boolean): Task<string | null> {
    const constraint = yield* constraintAt(this, oid);
    if (constraint) return this.definitions(pretty).constraint(constraint);
    const ofDomain = yield* domainConstraintAt(this, oid);
    return ofDomain ? definitionOf(ofDomain, this, pretty) : yield* constraintTriggerDefinition(this, oid);
  }

  *comment(oid: Oid): Task<string | null> {
    const object = this.schema.find(oid);
    if (object) return object.comment ?? null;
    if (oid === PLPGSQL_OID) return PLPGSQL.comment;
    const constraint = yield* constraintAt(this, oid);
    return (constraint ? commentOn(constraint) : (yield* domainConstraintAt(this, oid))?.comment) ?? null;
  }

  routineDefinition(oid: Oid, part: RoutinePart): string | null {
    const routine = this.find(oid);
    return routine?.kind === 'routine' ? printRoutinePart(routine, part, this.names) : null;
  }

  parameterDefault(oid: Oid, number: number): string | null {
    const routine = this.find(oid);
    const parameter = routine?.kind === 'routine' ? routine.parameters[number - 1] : undefined;
    return parameter ? printDefault(parameter, this.names) : null;
  }

  triggerDefinition(oid: Oid, pretty: boolean): Task<string | null> {
    return triggerDefinition(this, oid, pretty);
  }

  partitionKeyDefinition(oid: Oid): string | null {
    const table = this.schema.find(oid);
    return table?.kind === 'table' ? this.definitions().partitionKey(table) : null;
  }

  viewDefinition(oid: Oid, pretty = false, wrapColumn = 0): string | null {
    const view = this.schema.find(oid);
    if (view?.kind !== 'view' && view?.kind !== 'table') return null;
    const query = queryOf(view);
    return query
      ? `${printView({ query, columns: attributesOf(view) ?? [] }, { env: this.names, pretty }, wrapColumn)};`
      : null;
  }

  updatableColumns(oid: Oid): number[] | undefined {
    const relation = this.schema.find(oid);
    if (relation?.kind !== 'view' && relation?.kind !== 'table') return undefined;
    const numbers = relation.kind === 'table' ? attributeNumbers(relation) : undefined;
    return updatableColumns(relation, this.names)?.map((position) => numbers?.[position] ?? position + 1);
  }

  partitionCondition(oid: Oid): string | null {
    const table = this.schema.find(oid);
    return table?.kind === 'table' ? partitionCondition(this, table) : null;
  }

  *ruleDefinition(oid: Oid, pretty: boolean): Task<string | null> {
    const [view] = (yield* findObjects(this, ['table', 'view'], PART_OWNER, { column: 'objid', values: [oid] })) ?? [];
    if (!isRelation(view) || !queryOf(view) || ruleOid(view) !== oid) return null;
    const name = (pretty ? shortestName : fullName)(this, view);
    return `CREATE RULE "_RETURN" AS\n    ON SELECT TO ${name} DO INSTEAD ${this.viewDefinition(view.oid, pretty)}`;
  }

  identify(classOid: Oid, oid: Oid, column: number): Task<ObjectIdentity | undefined> {
    return identify(this, classOid, oid, column);
  }

  isOperatorClass(oid: Oid): boolean {
    return isOperatorClassOid(oid);
  }

  databaseBytes(database?: Oid | string): Task<number> {
    return databaseBytes(this.frame, database);
  }

  bytesIn(storage: Storage): number {
    return this.frame.store.sizeOf(storage).pages * PAGE_BYTES;
  }

  sequenceState(sequence: Sequence): { value: Int8; isCalled: boolean } {
    const { transaction } = this.frame;
    const isCalled = transaction.readCounter(sequence.counter) !== undefined;
    return { value: positionOf(transaction, sequence), isCalled };
  }
}
