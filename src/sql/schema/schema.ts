import { invariant } from '../../base/errors.ts';
import { compareKeys, ForkableMap, type MapReader, SortedTree } from '../../base/forkable-map.ts';
import { spend } from '../../base/task.ts';
import { FIRST_TEMPORARY_ID } from '../../base/temporary.ts';
import { arrayOf, builtinTypeByOid } from '../types/registry/builtin.ts';
import type { Type } from '../types/type.ts';
import { DeclaredTypes, declaresType, typeOidsOf } from './declared-types.ts';
import { edgesOf } from './edges.ts';
import { C_LOCALE, type Locale } from './locales.ts';
import type {
  Collation,
  CompositeType,
  Extension,
  Index,
  Namespace,
  Oid,
  Relation,
  Role,
  SchemaObject,
  Sequence,
  Statistics,
  Table,
  TypeDeclaration,
  UserType,
} from './objects.ts';
import { CATALOG_NAMESPACE } from './objects.ts';
import type { Policy } from './policies.ts';
import type { StoredRoutine, Trigger } from './routines.ts';
import { isSearchObject, type SearchObject } from './text-search.ts';

/** The lists and sets are in order of oid, and are replaced rather than changed, so forks can share them. */
export class SchemaMaps {
  readonly byOid = new ForkableMap<Oid, SchemaObject>();
  readonly byName = new ForkableMap<string, SchemaObject>();
  readonly indexes = new ForkableMap<Oid, readonly Index[]>();
  readonly partitions = new ForkableMap<Oid, readonly Table[]>();
  readonly children = new ForkableMap<Oid, readonly Table[]>();
  /** By the oid of the type, and by that of its array. */
  readonly types = new ForkableMap<Oid, TypeDeclaration>();
  /** By namespace and name. */
  readonly routines = new ForkableMap<string, readonly StoredRoutine[]>();
  readonly triggers = new ForkableMap<Oid, readonly Trigger[]>();
  readonly policies = new ForkableMap<Oid, readonly Policy[]>();
  /** By namespace and name, for the constraints whose names do not start with their table's. */
  readonly constraints = new ForkableMap<string, readonly Table[]>();
  /** By the id of its user. Under the empty key is a role that is replaced whenever any role changes. */
  readonly users = new ForkableMap<string, Role>();
  /** Has at most the database's own, which the catalog stores. */
  readonly locales = new ForkableMap<'database', Locale>();
  /** The edges reversed. */
  readonly dependents = new ForkableMap<Oid, SortedTree<Oid, undefined>>();
  readonly roles = new ForkableMap<Oid, Role>();
  /** By the first of its counters. */
  readonly sequences = new ForkableMap<number, Sequence>();
}

/** What a session calls its own temporary namespace, and that namespace's oid. */
export const TEMPORARY_SCHEMA = 'pg_temp';
export const TEMPORARY_NAMESPACE: Oid = FIRST_TEMPORARY_ID;

const NONE: readonly never[] = [];
const NO_OIDS = new SortedTree<Oid, undefined>(undefined, compareKeys);
/** A command may put one wide table once for each of its columns, so edges are reversed for this many objects at a time. */
const UNREVERSED_OBJECTS = 32;

/**
 * One version of a database's objects. Its identity is what caches of plans are keyed by,
 * so only whoever made it may `put` and `remove`, and only until it is first handed to a session.
 */
export class Schema {
  /** Replaced by every change. */
  revision: object = {};

  /** Objects that have changed since `dependents` was brought up to date, each as it was then. */
  private readonly unreversed = new Map<Oid, SchemaObject | undefined>();

  private declaredTypes: DeclaredTypes | undefined = undefined;

  constructor(readonly maps = new SchemaMaps()) {}

  static inLocale(locale: Locale): Schema {
    const schema = new Schema();
    schema.maps.locales.set('database', locale);
    return schema;
  }

  get objects(): MapReader<Oid, SchemaObject> {
    return this.maps.byOid;
  }

  /** Every lookup goes through here, so that a subclass can note what was asked. */
  protected look<Key, Answer>(map: MapReader<Key, Answer>, key: Key): Answer | undefined {
    return map.get(key);
  }

  find(oid: Oid): SchemaObject | undefined {
    return this.look(this.maps.byOid, oid);
  }

  namespace(name: string): Namespace | undefined {
    if (name === TEMPORARY_SCHEMA) return this.find(TEMPORARY_NAMESPACE) as Namespace | undefined;
    return this.look(this.maps.byName, `n ${name}`) as Namespace | undefined;
  }

  /** Looks for a relation or type along a search path, after the temporary namespace and `pg_catalog` unless it names them. */
  search<Found>(searchPath: readonly string[], find: (namespace: Oid) => Found | undefined): Found | undefined {
    let found = searchPath.includes(TEMPORARY_SCHEMA) ? undefined : find(TEMPORARY_NAMESPACE);
    if (!searchPath.includes(CATALOG_NAMESPACE.name)) found ??= find(CATALOG_NAMESPACE.oid);
    for (let i = 0; !found && i < searchPath.length; i++) {
      const namespace = this.namespaceToRead(searchPath[i]);
      found = namespace && find(namespace.oid);
    }
    return found;
  }

  namespaceToRead(name: string): Namespace | undefined {
    return name === CATALOG_NAMESPACE.name ? CATALOG_NAMESPACE : this.namespace(name);
  }

  relation(namespace: Oid, name: string): Relation | undefined {
    return this.look(this.maps.byName, `r${namespace} ${name}`) as Relation | undefined;
  }

  typeNamed(namespace: Oid, name: string): UserType | undefined {
    return this.look(this.maps.byName, `t${namespace} ${name}`) as UserType | undefined;
  }

  statisticsNamed(namespace: Oid, name: string): Statistics | undefined {
    return this.look(this.maps.byName, `statistics${namespace} ${name}`) as Statistics | undefined;
  }

  get locale(): Locale {
    return this.maps.locales.get('database') ?? C_LOCALE;
  }

  collationNamed(namespace: Oid, name: string): Collation | undefined {
    return this.look(this.maps.byName, `collation${namespace} ${name}`) as Collation | undefined;
  }

  extension(name: string): Extension | undefined {
    return this.look(this.maps.byName, `x ${name}`) as Extension | undefined;
  }

  searchObject(kind: SearchObject['kind'], namespace: Oid, name: string): SearchObject | undefined {
    return this.look(this.maps.byName, `${kind} ${namespace} ${name}`) as SearchObject | undefined;
  }

  routinesNamed(namespace: Oid, name: string): readonly StoredRoutine[] {
    return this.look(this.maps.routines, `f${namespace} ${name}`) ?? NONE;
  }

  /** Without those that a partition has from the tables above it. */
  triggersOf(relation: Oid): readonly Trigger[] {
    return this.look(this.maps.triggers, relation) ?? NONE;
  }

  /** By the oid that `pg_class` gives it. */
  compositeAt(classOid: Oid): CompositeType | undefined {
    return this.look(this.maps.byName, `c${classOid}`) as CompositeType | undefined;
  }

  /** A type, or a relation that has a row type. */
  declarationNamed(namespace: Oid, name: string): TypeDeclaration | undefined {
    const found = this.typeNamed(namespace, name) ?? this.relation(namespace, name);
    return declaresType(found) ? found : undefined;
  }

  policiesOf(table: Table): readonly Policy[] {
    return this.look(this.maps.policies, table.oid) ?? NONE;
  }

  /** Not for the owner's role or the predefined ones. */
  roleNamed(name: string): Role | undefined {
    return this.look(this.maps.byName, `u ${name}`) as Role | undefined;
  }

  roleOfUser(userId: string): Role | undefined {
    return this.look(this.maps.users, userId);
  }

  /** The same for as long as no role changes. */
  get rolesRevision(): object {
    return this.look(this.maps.users, '') ?? NONE;
  }

  /** Not the predefined ones. */
  get roles(): Iterable<Role> {
    void this.rolesRevision;
    return this.maps.roles.values();
  }

  /** For an oid that another object holds, which therefore exists. */
  get<Kind extends SchemaObject['kind']>(kind: Kind, oid: Oid): Extract<SchemaObject, { kind: Kind }> {
    const object = oid === CATALOG_NAMESPACE.oid ? CATALOG_NAMESPACE : this.find(oid);
    invariant(object?.kind === kind, `object ${oid} is a ${kind}`);
    return object as Extract<SchemaObject, { kind: Kind }>;
  }

  findType(oid: Oid): Type | undefined {
    const builtin = builtinTypeByOid(oid);
    const declaration = builtin ? undefined : this.declarationOf(oid);
    if (!declaration) return builtin;
    this.declaredTypes ??= new DeclaredTypes((member) => this.type(member));
    const type = this.declaredTypes.of(declaration);
    return type.oid === oid ? type : arrayOf(type);
  }

  type(oid: Oid): Type {
    const type = this.findType(oid);
    invariant(type, `type ${oid} exists`);
    return type;
  }

  /** What declares the type, or that of its elements. Undefined for a built-in one. */
  declarationOf(oid: Oid): TypeDeclaration | undefined {
    return this.look(this.maps.types, oid);
  }

  indexesOf(table: Table): readonly Index[] {
    return this.look(this.maps.indexes, table.oid) ?? NONE;
  }

  partitionsOf(table: Table): readonly Table[] {
    return this.look(this.maps.partitions, table.oid) ?? NONE;
  }

  /** Whether any table of the namespace has a check, a foreign key or a NOT NULL of the name. */
  hasConstraint(namespace: Oid, name: string): boolean {
    if (this.look(this.maps.constraints, `${namespace} ${name}`)) return true;
    return Array.from(name.matchAll(/_/g)).some(({ index }) => {
      const table = this.relation(namespace, name.slice(0, index));
      return table?.kind === 'table' && constraintNamesOf(table).includes(name);
    });
  }

  /** Tables with a foreign key to this one. */
  referencing(table: Table): readonly Table[] {
    return this.look(this.maps.children, table.oid) ?? NONE;
  }

  /** The objects with an edge to this one, oldest first. */
  dependentsOn(oid: Oid): SchemaObject[] {
    this.reverseEdges();
    const oids = this.look(this.maps.dependents, oid)?.keysArray() ?? NONE;
    spend(oids.length);
    return Array.from(oids, (dependent) => this.find(dependent) as SchemaObject);
  }

  /** Costs nothing, however many objects there are. */
  fork(): Schema {
    this.reverseEdges();
    return new Schema(Object.fromEntries(Object.entries(this.maps).map(([name, map]) => [name, map.fork()])) as never);
  }

  /** Adds the object, or replaces the one with its oid. */
  put(object: SchemaObject): void {
    const { byOid, byName, types, indexes, partitions, children } = this.maps;
    this.unlink(object.oid);
    byOid.set(object.oid, object);
    if (object.kind === 'routine') enlist(this.maps.routines, nameKey(object), object);
    else if (object.kind === 'trigger') enlist(this.maps.triggers, object.relation, object);
    else if (object.kind === 'policy') enlist(this.maps.policies, object.table, object);
    else byName.set(nameKey(object), object);
    if (object.kind === 'role') {
      this.maps.roles.set(object.oid, object);
      this.maps.users.set(object.userId ?? '', object).set('', { ...object });
    }
    if (object.kind === 'sequence') this.maps.sequences.set(object.counter, object);

    if ('classOid' in object) byName.set(`c${object.classOid}`, object);
    for (const oid of typeOidsOf(object)) types.set(oid, object as TypeDeclaration);
    if (object.kind === 'index') enlist(indexes, object.table, object);
    if (object.kind !== 'table') return;
    if (object.partitionOf) enlist(partitions, object.partitionOf.parent, object);
    for (const key of object.foreignKeys) enlist(children, key.parent, object);
    for (const key of constraintKeys(object)) enlist(this.maps.constraints, key, object);
  }

  remove(oid: Oid): void {
    this.unlink(oid);
    this.maps.byOid.delete(oid);
  }

  private unlink(oid: Oid): void {
    const { byOid, byName, types, indexes, partitions, children } = this.maps;
    this.revision = {};
    this.declaredTypes = undefined;
    const object = byOid.get(oid);
    if (this.unreversed.size >= UNREVERSED_OBJECTS) this.reverseEdges();
    if (!this.unreversed.has(oid)) this.unreversed.set(oid, object);
    if (!object) return;
    if (object.kind === 'routine') delist(this.maps.routines, nameKey(object), oid);
    else if (object.kind === 'trigger') delist(this.maps.triggers, object.relation, oid);
    else if (object.kind === 'policy') delist(this.maps.policies, object.table, oid);
    else byName.delete(nameKey(object));
    if (object.kind === 'role') {
      this.maps.roles.delete(oid);
      this.maps.users.delete(object.userId ?? '');
      this.maps.users.set('', { ...object });
    }
    if (object.kind === 'sequence') this.maps.sequences.delete(object.counter);

    if ('classOid' in object) byName.delete(`c${object.classOid}`);
    for (const type of typeOidsOf(object)) types.delete(type);
    if (object.kind === 'index') delist(indexes, object.table, oid);
    if (object.kind !== 'table') return;
    if (object.partitionOf) delist(partitions, object.partitionOf.parent, oid);
    for (const key of object.foreignKeys) delist(children, key.parent, oid);
    for (const key of constraintKeys(object)) delist(this.maps.constraints, key, oid);
  }

  private reverseEdges(): void {
    const { byOid, dependents } = this.maps;
    const neededBy = (object: SchemaObject | undefined): Set<Oid> =>
      new Set(object && edgesOf(object).map((edge) => edge.object));
    for (const [oid, old] of this.unreversed) {
      const [before, after] = [neededBy(old), neededBy(byOid.get(oid))];
      for (const needed of after)
        if (!before.delete(needed)) dependents.set(needed, (dependents.get(needed) ?? NO_OIDS).with(oid, undefined));
      for (const needed of before) {
        const others = (dependents.get(needed) ?? NO_OIDS).without(oid);
        if (others.size === 0) dependents.delete(needed);
        else dependents.set(needed, others);
      }
      spend(after.size + before.size);
    }
    this.unreversed.clear();
  }
}

/** Remembers what was worked out from a schema, for as long as that schema lives unchanged. */
export class SchemaMemo<Key, Value> {
  private readonly revisions = new WeakMap<object, Map<Key, Value>>();

  get(schema: Schema, key: Key): Value | undefined {
    return this.revisions.get(schema.revision)?.get(key);
  }

  set(schema: Schema, key: Key, value: Value): Value {
    const known = this.revisions.get(schema.revision) ?? new Map<Key, Value>();
    this.revisions.set(schema.revision, known.set(key, value));
    return value;
  }
}

function constraintNamesOf({ columns, checks, foreignKeys }: Table): string[] {
  const names = [...checks, ...foreignKeys].map(({ name }) => name);
  for (const { notNull } of columns) if (notNull) names.push(notNull.name);
  spend((columns.length + names.length) >> 4);
  return names;
}

/** A partition's NOT NULLs have the names of its parent's, so they are left out. */
function constraintKeys(table: Table): string[] {
  const prefix = `${table.name}_`;
  const own = table.partitionOf ? { ...table, columns: [] } : table;
  const names = constraintNamesOf(own).filter((name) => !name.startsWith(prefix));
  spend(names.length);
  return names.map((name) => `${table.namespace} ${name}`);
}

function nameKey(object: Exclude<SchemaObject, Policy | Trigger>): string {
  if (object.kind === 'routine') return `f${object.namespace} ${object.name}`;
  if (object.kind === 'statistics') return `statistics${object.namespace} ${object.name}`;
  if (isSearchObject(object)) return `${object.kind} ${object.namespace} ${object.name}`;
  if (object.kind === 'collation') return `collation${object.namespace} ${object.name}`;
  if (object.kind === 'extension') return `x ${object.name}`;
  if (object.kind === 'role') return `u ${object.name}`;
  if (object.kind === 'namespace') return `n ${object.name}`;
  return `${object.kind === 'type' ? 't' : 'r'}${object.namespace} ${object.name}`;
}

function enlist<Key extends string | number, Item extends SchemaObject>(
  lists: ForkableMap<Key, readonly Item[]>,
  owner: Key,
  item: Item,
): void {
  const list = lists.get(owner) ?? [];
  const before = list.findLastIndex((other) => other.oid <= item.oid);
  if (list[before] !== item) lists.set(owner, list.toSpliced(before + 1, 0, item));
}

function delist<Key extends string | number, Item extends SchemaObject>(
  lists: ForkableMap<Key, readonly Item[]>,
  owner: Key,
  oid: Oid,
): void {
  const rest = lists.get(owner)?.filter((item) => item.oid !== oid);
  if (rest?.length) lists.set(owner, rest);
  else lists.delete(owner);
}
