// From what declares a type to the type.

import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { spend } from '../../base/task.ts';
import { compositeType } from '../types/composite.ts';
import { domainType } from '../types/domain.ts';
import { extensionTypeByOid } from '../types/extension-types.ts';
import { RangeTypes, rangeTypesOf } from '../types/range/types.ts';
import { arrayOf, enumType } from '../types/registry/builtin.ts';
import { baseOf, type Type } from '../types/type.ts';
import type { CompositeType, View } from './objects.ts';
import {
  type Attribute,
  type DomainType,
  type Oid,
  type SchemaObject,
  type Table,
  type TypeDeclaration,
  visiblePositions,
} from './objects.ts';
import type { CombinationTerm, Term } from './tree.ts';

export function declaresType(object: SchemaObject | undefined): object is TypeDeclaration {
  return object !== undefined && 'arrayOid' in object && object.arrayOid !== undefined;
}

export function typeOidOf(declaration: TypeDeclaration): Oid {
  return declaration.kind === 'type' ? declaration.oid : (declaration.rowType as Oid);
}

/** The oids of its type and of the array of that, or none. */
export function typeOidsOf(object: SchemaObject): Oid[] {
  return declaresType(object) ? [typeOidOf(object), object.arrayOid as Oid] : [];
}

/** The fields of a record type, in their order. Undefined for any other. */
export function attributesOf(declaration: TypeDeclaration): (Attribute & { readonly position: number })[] | undefined {
  if (!('columns' in declaration)) return undefined;
  const columns: readonly Attribute[] = declaration.columns;
  const positions = declaration.kind === 'table' ? visiblePositions(declaration) : [...columns.keys()];
  return positions.flatMap((position) => {
    const { name, type, typmod, collation, hidden, comment } = columns[position];
    return hidden ? [] : { name, type, typmod, collation, comment, position };
  });
}

/** The types that it is directly made of. */
export function memberOidsOf(declaration: TypeDeclaration): Oid[] {
  if (declaration.kind === 'type' && declaration.form === 'domain') return [declaration.base];
  if (declaration.kind === 'type' && declaration.form === 'range') return [declaration.subtype];
  if (declaration.kind === 'type' && declaration.form === 'multirange') return [declaration.partOf];
  return attributesOf(declaration)?.map(({ type }) => type) ?? [];
}

/** The fields of a stored ROW, with a NULL for each that its type has gained since. */
export function currentFields({ args, fieldsOf }: CombinationTerm, schema: { type(oid: Oid): Type }): readonly Term[] {
  if (!fieldsOf) return args;
  const written = new Map(fieldsOf.positions.map((position, i) => [position, args[i]]));
  return (schema.type(fieldsOf.type).fields ?? []).map(
    ({ type, position = 0 }) => written.get(position) ?? { kind: 'constant', type: baseOf(type).oid, value: null },
  );
}

/** For the catalogs, which list a composite type's attributes as they do a view's columns. */
export function asRelation({ classOid: oid, namespace, name, columns }: CompositeType): View {
  return {
    kind: 'view',
    oid,
    namespace,
    name,
    columns,
    query: { tree: { kind: 'select', outputs: [], from: [] }, uses: [] },
  };
}

/** A domain's expressions are those of a table whose one column is VALUE. */
export function tableOfValue(
  { oid, namespace, name, base: type, typmod }: Pick<DomainType, 'oid' | 'namespace' | 'name' | 'base' | 'typmod'>,
  column = 'value',
): Table {
  const columns = [{ name: column, type, typmod }];
  const storage = { id: oid, residence: 'disk' } as const;
  return { kind: 'table', oid, namespace, name, columns, key: [0], storage, checks: [], foreignKeys: [] };
}

/** The last type made of each declaration, so that it stays the same object in every schema where its members do. */
const made = new WeakMap<TypeDeclaration, { readonly members: readonly Type[]; readonly type: Type }>();
const depths = new WeakMap<Type, number>();

/** The types of one schema. Each is made when it is first asked for, since a member may be decoded after its holder. */
export class DeclaredTypes {
  private readonly known = new Map<TypeDeclaration, Type>();
  private readonly underWay = new Set<TypeDeclaration>();

  constructor(private readonly typeAt: (oid: Oid) => Type) {}

  of(declaration: TypeDeclaration): Type {
    const known = this.known.get(declaration);
    if (known) return known;
    if (this.underWay.has(declaration)) {
      const message = `composite type ${declaration.name} cannot be made a member of itself`;
      throw new SqlError(SqlState.invalidTableDefinition, message);
    }
    this.underWay.add(declaration);
    try {
      const members = memberOidsOf(declaration).map(this.typeAt);
      spend(2 + members.length);
      const last = made.get(declaration);
      const type = last?.members.every((member, i) => member === members[i]) ? last.type : make(declaration, members);
      made.set(declaration, { members, type });
      this.known.set(declaration, type);
      return type;
    } finally {
      this.underWay.delete(declaration);
    }
  }
}

function make(declaration: TypeDeclaration, members: readonly Type[]): Type {
  if (declaration.kind === 'type' && declaration.form === 'enum') return enumType(declaration);
  if (declaration.kind === 'type' && declaration.form === 'base') return extensionTypeByOid(declaration.oid);
  if ('partOf' in declaration) return rangeTypesOf(members[0]).multirange;
  const depth = 1 + Math.max(0, ...members.map((member) => depths.get(member.element ?? member) ?? 0));
  if (depth > LIMITS.typeDepth) throw overLimit('the depth of types within types', depth, LIMITS.typeDepth);
  const { name, oid: declaredBy } = declaration;
  const oid = typeOidOf(declaration);
  if ('subtype' in declaration) {
    const other = declaration.multirange;
    const { range, multirange } = new RangeTypes({
      oid,
      name,
      multirangeOid: other.oid,
      multirangeName: other.name,
      subtype: members[0],
    });
    depths.set(range, depth).set(multirange, depth);
    arrayOf(range, declaration.arrayOid);
    arrayOf(multirange, other.arrayOid);
    return range;
  }
  const fields = (attributesOf(declaration) ?? []).map(({ name, typmod, position, collation }, i) => ({
    name,
    collation,
    typmod,
    position,
    type: members[i],
  }));
  const type =
    'base' in declaration
      ? domainType(oid, name, members[0], declaration.typmod)
      : compositeType({ oid, name, declaredBy, fields });
  depths.set(type, depth);
  arrayOf(type, declaration.arrayOid);
  return type;
}
