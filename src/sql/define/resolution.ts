// The state of turning one bound expression or query into its stored tree.
// 1. The binder has already accepted the syntax, so nothing here checks it again.
// 2. Types come from the binder's trace, so a tree means what the same text would have meant in a statement.

import type { Node } from '@pgsql/types';
import { invariant } from '../../base/errors.ts';
import { overLimit } from '../../base/limits.ts';
import { spend } from '../../base/task.ts';
import type { Trace } from '../bind/binding.ts';
import { isInOtherSchema } from '../bind/names.ts';
import type { NameEnvironment } from '../plan/statement.ts';
import { isCollatable } from '../schema/collations.ts';
import type { Named } from '../schema/objects.ts';
import type { Oid, SourceId, Term } from '../schema/tree.ts';
import { constantTerm, NODE_BYTES } from '../schema/tree-walk.ts';
import { Types } from '../types/registry/builtin.ts';
import { baseOf, type Field, type Type } from '../types/type.ts';

export interface Typed {
  readonly term: Term;
  readonly type: Type;
  /** The text of a quoted literal that has no type yet. */
  readonly literal?: string | null;
}

export interface NamedTerm extends Typed {
  readonly name: string;
  /** `*` leaves it out. */
  readonly isUnlisted?: boolean;
}

/** A FROM item as names see it. */
export interface Item {
  readonly alias?: string;
  readonly columns: readonly NamedTerm[];
  /** What its alias stands for as a value. A join without one has none. */
  readonly whole?: Term;
  readonly relation?: Oid;
  readonly hasTableOid?: boolean;
  /** Inside a join, which offers its columns. */
  readonly qualifiedOnly?: boolean;
}

/** What one place in a query can see. */
export interface Place {
  readonly resolution: Resolution;
  readonly parent?: Place;
  readonly items: readonly Item[];
  /** The query's named windows that have been used so far. */
  readonly windows: Set<string>;
}

export class Resolution {
  /** For the type of each whole row, the item that it is a row of. */
  readonly rows = new Map<readonly Field[], Item>();
  sizeBytes = 0;
  private lastId = 0;

  constructor(
    readonly env: NameEnvironment,
    readonly trace: Trace,
    private readonly limitBytes: number,
  ) {}

  newId(): SourceId {
    return ++this.lastId;
  }

  /** BETWEEN and IN repeat their operands, so a tree can be far larger than its text. */
  grow(bytes = NODE_BYTES): void {
    spend(bytes >> 2);
    this.sizeBytes += bytes;
    if (this.sizeBytes <= this.limitBytes) return;
    throw overLimit('the size of a stored definition in bytes', this.sizeBytes, this.limitBytes);
  }

  typeOf(node: Node): Type {
    const value = this.trace.values.get(node);
    invariant(value, 'the binder has seen every expression');
    return value.type;
  }

  /** The type that the expression's place gave it. */
  wantedType(node: Node): Type | undefined {
    const value = this.trace.values.get(node);
    return value && this.trace.conversions.get(value);
  }

  /** A record type has no oid of its own, so the binder is left to find that conversion again. */
  convert(value: Typed, type: Type | undefined, typmod = -1): Typed {
    if (!type || (type.element ?? type).oid === Types.record.oid || type === Types.unknown) return value;
    if (value.term.kind === 'collate' && typmod < 0 && isCollatable(type)) {
      const { term } = this.convert({ ...value, term: value.term.args[0] }, type);
      return { term: { ...value.term, args: [term] }, type };
    }
    let { term, type: from } = withPositions(value, type);
    if (value.literal !== undefined) {
      from = baseOf(type);
      const parsed =
        value.literal === null ? null : from.parse(value.literal, this.env.context, type.domain?.typmod ?? typmod);
      term = constantTerm(parsed, from);
    }
    if (from === type && typmod < 0) return { term, type };
    return { term: { kind: 'cast', from: from.oid, type: type.oid, typmod, args: [term] }, type };
  }

  /** For the places where a conversion is not shown, and only a literal needs to be given its type. */
  settle(value: Typed, type: Type | undefined): Typed {
    return value.literal === undefined ? withPositions(value, type) : this.convert(value, type && baseOf(type));
  }
}

function withPositions(value: Typed, target: Type | undefined): Typed {
  const type = target && baseOf(target);
  if (value.term.kind !== 'row' || !type?.declaredBy) return value;
  const positions = (type.fields ?? []).map(({ position = 0 }) => position);
  return { ...value, term: { ...value.term, fieldsOf: { type: type.oid, positions } } };
}

export function offered(items: readonly Item[]): NamedTerm[] {
  return items.flatMap((item) => (item.qualifiedOnly ? [] : item.columns));
}

export function findOwnColumn({ items }: Place, name: string): NamedTerm | undefined {
  for (const item of items) {
    spend(1 + (item.columns.length >> 4));
    const found = item.qualifiedOnly ? undefined : item.columns.find((column) => column.name === name);
    if (found) return found;
  }
  return undefined;
}

export function findColumn(place: Place, name: string): NamedTerm | undefined {
  return findOwnColumn(place, name) ?? (place.parent && findColumn(place.parent, name));
}

export function findItem({ items, parent, resolution }: Place, alias: string, namespace?: string): Item | undefined {
  const { schema } = resolution.env;
  const isMeant = ({ relation }: Item): boolean => {
    const object = relation === undefined ? undefined : schema.find(relation);
    return object?.name !== alias || !isInOtherSchema(schema, object as Named, namespace);
  };
  return items.find((item) => item.alias === alias && isMeant(item)) ?? (parent && findItem(parent, alias, namespace));
}

export function requireItem(place: Place, alias: string, namespace?: string): Item {
  const item = findItem(place, alias, namespace);
  invariant(item, `the binder has found ${alias}`);
  return item;
}
