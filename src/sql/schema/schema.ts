import { invariant } from '../../base/errors.ts';
import { arrayOf, builtinTypeByOid, enumType } from '../types/catalog.ts';
import type { Type } from '../types/type.ts';
import type { EnumType, Index, Namespace, Oid, Relation, SchemaObject, Table } from './objects.ts';

/** One immutable version of a database's objects. Its identity is what caches of plans are keyed by. */
export class Schema {
  private readonly byName = new Map<string, SchemaObject>();
  private readonly indexes = new Map<Oid, Index[]>();
  private readonly partitions = new Map<Oid, Table[]>();
  private readonly children = new Map<Oid, Table[]>();
  private readonly types = new Map<Oid, Type>();

  constructor(readonly objects: ReadonlyMap<Oid, SchemaObject>) {
    for (const object of objects.values()) this.register(object);
  }

  namespace(name: string): Namespace | undefined {
    return this.byName.get(`n ${name}`) as Namespace | undefined;
  }

  relation(namespace: Oid, name: string): Relation | undefined {
    return this.byName.get(`r${namespace} ${name}`) as Relation | undefined;
  }

  enumNamed(namespace: Oid, name: string): EnumType | undefined {
    return this.byName.get(`t${namespace} ${name}`) as EnumType | undefined;
  }

  /** For an oid that another object holds, which therefore exists. */
  get<Kind extends SchemaObject['kind']>(kind: Kind, oid: Oid): Extract<SchemaObject, { kind: Kind }> {
    const object = this.objects.get(oid);
    invariant(object?.kind === kind, `object ${oid} is a ${kind}`);
    return object as Extract<SchemaObject, { kind: Kind }>;
  }

  findType(oid: Oid): Type | undefined {
    return builtinTypeByOid(oid) ?? this.types.get(oid);
  }

  type(oid: Oid): Type {
    const type = this.findType(oid);
    invariant(type, `type ${oid} exists`);
    return type;
  }

  indexesOf(table: Table): readonly Index[] {
    return this.indexes.get(table.oid) ?? [];
  }

  partitionsOf(table: Table): readonly Table[] {
    return this.partitions.get(table.oid) ?? [];
  }

  /** Tables with a foreign key to this one. */
  referencing(table: Table): readonly Table[] {
    return this.children.get(table.oid) ?? [];
  }

  private register(object: SchemaObject): void {
    if (object.kind === 'namespace') {
      this.byName.set(`n ${object.name}`, object);
    } else if (object.kind === 'enum') {
      this.byName.set(`t${object.namespace} ${object.name}`, object);
      const type = enumType(object);
      this.types.set(object.oid, type).set(object.arrayOid, arrayOf(type));
    } else {
      this.byName.set(`r${object.namespace} ${object.name}`, object);
    }
    if (object.kind === 'index') append(this.indexes, object.table, object);
    if (object.kind !== 'table') return;
    if (object.partitionOf) append(this.partitions, object.partitionOf.parent, object);
    for (const parent of new Set(object.foreignKeys.map((key) => key.parent))) append(this.children, parent, object);
  }
}

function append<Item>(lists: Map<Oid, Item[]>, oid: Oid, item: Item): void {
  const list = lists.get(oid);
  if (list) list.push(item);
  else lists.set(oid, [item]);
}
