// Finding an index's operator classes, and from them the form of its entries.

import { invariant } from '../../../base/errors.ts';
import type { Index, KeySource, Table } from '../../schema/objects.ts';
import { typeOfSource } from '../../schema/partitions.ts';
import type { Schema } from '../../schema/schema.ts';
import type { Oid } from '../../schema/tree.ts';
import { isObjectId } from '../../types/introspection.ts';
import { Types } from '../../types/registry/builtin.ts';
import { baseOf, type Type } from '../../types/type.ts';
import { EXTENSIONS } from '../extensions/available.ts';
import { BUILTIN_CLASSES } from '../indexing/builtin-classes.ts';
import { scalarInversion } from '../indexing/scalars.ts';
import type { AccessMethod, Inversion, OperatorClass } from '../operator-class.ts';

export type FoundClass = OperatorClass & { readonly extension?: Oid };

export function isClassFor({ type: wanted }: OperatorClass, declared: Type): boolean {
  const type = baseOf(declared);
  if (wanted === 'anyarray') return !!type.element?.order;
  if (wanted === 'anyenum') return type.category === 'E';
  if (wanted === 'record') return !!type.fields && !!type.order;
  if (typeof wanted !== 'string') return wanted.oid === type.oid;
  return type.oid === (wanted === 'anyrange' ? type.ranges?.range : type.ranges?.multirange)?.oid;
}

/** Also where the type's values are those of the class's own type. */
export function accepts(operatorClass: OperatorClass, declared: Type): boolean {
  const [wanted, type] = [operatorClass.type, baseOf(declared)];
  if (isClassFor(operatorClass, type)) return true;
  if (wanted === Types.text) return type === Types.varchar || type.name === 'citext';
  if (wanted === Types.bpchar || wanted === Types.varchar) return type === Types.text || type === Types.varchar;
  return wanted === Types.inet ? type.name === 'cidr' : wanted === Types.oid && isObjectId(type);
}

/** The built-in classes, and those of the database's extensions. */
export function classesIn(schema: Schema): FoundClass[] {
  const added = [...EXTENSIONS.values()].flatMap(({ name, operatorClasses }) => {
    const extension = operatorClasses && schema.extension(name)?.oid;
    return extension ? operatorClasses.map((each) => ({ ...each, extension })) : [];
  });
  return [...BUILTIN_CLASSES, ...added];
}

export function defaultAmong<Class extends OperatorClass>(
  classes: readonly Class[],
  method: AccessMethod,
  type: Type,
): Class | undefined {
  const defaults = classes.filter((each) => each.isDefault && each.method === method);
  const standsIn = (each: Class): boolean => each.type !== Types.bpchar && accepts(each, type);
  return defaults.find((each) => isClassFor(each, type)) ?? defaults.find(standsIn);
}

/** Undefined only for the default B-tree class of a type that an extension gives none for. */
export function classOf(
  schema: Schema,
  method: AccessMethod,
  source: KeySource,
  type: Type,
): OperatorClass | undefined {
  const { operatorClass: name, extension } = source;
  const classes = extension
    ? (EXTENSIONS.get(schema.get('extension', extension).name)?.operatorClasses ?? [])
    : BUILTIN_CLASSES;
  return name
    ? classes.find((each) => each.method === method && each.name === name)
    : defaultAmong(classes, method, type);
}

export function isScalarClass({ isScalar, method }: OperatorClass): boolean {
  return !!isScalar || method === 'btree' || method === 'hash';
}

export interface InvertedPart {
  readonly type: Type;
  /** A part without one has no entries. */
  readonly inversion: Inversion | undefined;
}

/** `places` are those of the parts that make an entry's key, in its order. `isHashed` keys have a hash of each. */
export type IndexLayout =
  | { readonly kind: 'ordered'; readonly places: readonly number[]; readonly isHashed?: boolean }
  | { readonly kind: 'inverted'; readonly parts: readonly InvertedPart[] };

/** Whether any value of the type fits in a key. */
function isShort(type: Type): boolean {
  return type.length > 0 || type.category === 'I';
}

export function layoutOfIndex(index: Index, table: Table, schema: Schema): IndexLayout {
  const { method, parts } = index;
  const places = [...parts.keys()];
  if (!method) return { kind: 'ordered', places };
  const types = parts.map((part) => baseOf(typeOfSource(schema, table, part)));
  if (parts[0].operator) {
    // Rows that could exclude each other lie together, in the order of one of their ranges.
    const equal = places.filter((place) => parts[place].operator === '=');
    const range = places.find(
      (place) => parts[place].operator === '&&' && types[place].ranges?.range.oid === types[place].oid,
    );
    return { kind: 'ordered', places: range === undefined ? equal : [...equal, range], isHashed: method === 'hash' };
  }
  const classes = parts.map((part, place) => {
    const found = classOf(schema, method, part, types[place]);
    invariant(found, 'an index has its operator classes');
    return found;
  });
  if (method !== 'gin' && classes.every(isScalarClass) && types.every(isShort)) return { kind: 'ordered', places };
  return {
    kind: 'inverted',
    parts: classes.map((each, place) => ({
      type: types[place],
      inversion: each.inversion ?? (isScalarClass(each) && types[place].order ? scalarInversion : undefined),
    })),
  };
}
