// From the objects of format 1 to those of format 2, in memory.

import { sliceOver, type Task } from '../../../base/task.ts';
import type {
  Check,
  Column,
  Index,
  KeySource,
  NamedConstraint,
  Oid,
  PartitionBound,
  RangeEdge,
  Table,
} from '../../../sql/schema/objects.ts';
import { lineageOf, typeOfSource } from '../../../sql/schema/partitions.ts';
import type { Schema } from '../../../sql/schema/schema.ts';
import { storeValue } from '../../../sql/schema/tree-walk.ts';
import { Types } from '../../../sql/types/registry/builtin.ts';
import { NEUTRAL_FORMAT } from '../../../sql/types/type.ts';
import { nextValueOf } from '../columns.ts';
import { firstFree } from '../naming.ts';
import type { OldIndex, OldObject, OldSource, OldTable, OldView } from './objects.ts';
import type { TextReader } from './texts.ts';

export class Conversion {
  /** The checks that rows may have passed only because their writer read the text otherwise. */
  readonly doubtfulChecks = new Set<Oid>();
  private readonly notNulls = new Map<OldTable, ReadonlyMap<number, NamedConstraint>>();

  constructor(
    private readonly schema: Schema,
    private readonly reader: TextReader,
    private readonly newOid: () => Oid,
  ) {}

  /** Every object is first there without its expressions, since any of those may name it. */
  *run(objects: readonly OldObject[]): Task {
    const byOid = new Map(objects.map((object) => [object.oid, object]));
    for (const object of objects) {
      this.outline(object);
      if (sliceOver(50)) yield;
    }
    for (const object of objects) if (object.kind === 'table') yield* this.table(object, byOid);
    for (const object of objects) {
      if (object.kind === 'table') yield* this.bound(object);
      if (object.kind === 'index') this.index(object);
      if (sliceOver(20)) yield;
    }
    for (const object of objects) if (object.kind === 'view') yield* this.view(object, byOid);
  }

  private outline(object: OldObject): void {
    const { schema } = this;
    if (object.kind === 'enum') schema.put({ ...object, kind: 'type', form: 'enum' });
    else if (object.kind === 'index') schema.put({ ...object, parts: [], predicate: undefined });
    else if (object.kind === 'view') {
      const { references: _, ...view } = object;
      schema.put({
        ...view,
        ...this.newRowType(),
        query: { tree: { kind: 'select', outputs: [], from: [] }, uses: [] },
      });
    } else if (object.kind === 'table') {
      const columns = object.columns.map(({ name, type, typmod, hidden, identity, missing, comment }) => ({
        name,
        type,
        typmod,
        hidden,
        identity,
        missing,
        comment,
      }));
      schema.put({ ...object, ...this.newRowType(), columns, checks: [], foreignKeys: [], partitioning: undefined });
    } else schema.put(object);
  }

  private newRowType(): { rowType: Oid; arrayOid: Oid } {
    return { rowType: this.newOid(), arrayOid: this.newOid() };
  }

  private source(old: OldSource, table: Table, what: string): KeySource {
    if ('column' in old) return { column: old.column };
    return {
      expression: this.reader.expression(old.expression, table, what, this.schema.type(old.type), true).stored,
      type: old.type,
    };
  }

  /** By position. Format 1 did not store a default name, so a check may have been given it too. */
  private notNullsOf(old: OldTable): ReadonlyMap<number, NamedConstraint> {
    const known = this.notNulls.get(old);
    if (known) return known;
    const constraints = new Map<number, NamedConstraint>();
    const taken = new Set([...old.checks, ...old.foreignKeys].map(({ name }) => name));
    for (const { notNullName } of old.columns) if (notNullName) taken.add(notNullName);
    for (const [position, column] of old.columns.entries()) {
      if (!column.notNull) continue;
      const name = column.notNullName ?? firstFree(old, [column.name], 'not_null', (wanted) => taken.has(wanted));
      taken.add(name);
      constraints.set(position, { oid: this.newOid(), name });
    }
    this.notNulls.set(old, constraints);
    return constraints;
  }

  private *table(old: OldTable, byOid: ReadonlyMap<Oid, OldObject>): Task {
    const { schema, reader } = this;
    const table = schema.get('table', old.oid);
    const lineage = lineageOf(schema, table).map(({ oid }) => byOid.get(oid) as OldTable);
    const columns: Column[] = [];
    for (const [position, column] of old.columns.entries()) {
      const { name, identity, sequence } = column;
      const read = (text: string | undefined, what: string, isKey: boolean): Column['default'] =>
        text === undefined
          ? undefined
          : reader.expression(text, table, `${what} of column "${name}"`, schema.type(column.type), isKey).stored;
      const owner = lineage.findLast((member) => member.columns[position].notNull);
      const inherited = column.notNull && owner ? this.notNullsOf(owner).get(position) : undefined;
      columns.push({
        ...table.columns[position],
        notNull: inherited && { ...inherited, name: column.notNullName ?? inherited.name },
        default: sequence && !identity ? nextValueOf(sequence) : read(column.default, 'the default', false),
        generated: read(column.generated, 'the expression', true),
        sequence: identity && sequence,
      });
      if (sliceOver(5)) yield;
    }
    const checks: Check[] = [];
    for (const check of old.checks) {
      const { stored, readsSession } = reader.expression(
        check.expression,
        table,
        `check "${check.name}"`,
        Types.bool,
        false,
      );
      const oid = this.newOid();
      checks.push({ oid, ...check, expression: stored });
      if (readsSession && !check.unchecked) this.doubtfulChecks.add(oid);
      if (sliceOver(50)) yield;
    }
    const foreignKeys = old.foreignKeys.map((key) => ({ oid: this.newOid(), ...key }));
    const partitioning = old.partitioning && {
      ...old.partitioning,
      key: old.partitioning.key.map((part) => this.source(part, table, 'the partition key')),
    };
    schema.put({ ...table, columns, checks, foreignKeys, partitioning });
  }

  private *bound({ oid, partitionOf }: OldTable): Task {
    if (!partitionOf) return;
    const { schema } = this;
    const parent = schema.get('table', partitionOf.parent);
    const types = parent.partitioning?.key.map((source) => typeOfSource(schema, parent, source)) ?? [];
    const store = (text: string, part: number): string =>
      storeValue(types[part].parse(text, NEUTRAL_FORMAT), types[part]);
    const edges = (list: readonly RangeEdge[]): RangeEdge[] =>
      list.map((edge, part) => (typeof edge === 'string' ? edge : { value: store(edge.value, part) }));
    let bound: PartitionBound = partitionOf.bound;
    if (bound.kind === 'range') bound = { ...bound, from: edges(bound.from), to: edges(bound.to) };
    if (bound.kind === 'list') {
      const values: (string | null)[] = [];
      for (const text of bound.values) {
        values.push(text === null ? null : store(text, 0));
        if (sliceOver(5)) yield;
      }
      bound = { ...bound, values };
    }
    schema.put({ ...schema.get('table', oid), partitionOf: { ...partitionOf, bound } });
  }

  private index(old: OldIndex): void {
    const table = this.schema.get('table', old.table);
    const what = `index "${old.name}"`;
    this.schema.put({
      ...old,
      parts: old.parts.map((part) => ({
        ...this.source(part, table, what),
        descending: part.descending,
        nullsFirst: part.nullsFirst,
      })),
      predicate:
        old.predicate === undefined
          ? undefined
          : this.reader.expression(old.predicate, table, what, Types.bool, true).stored,
      constraintOid: old.constraint && this.newOid(),
    } satisfies Index);
  }

  /** After the views that it reads. `waiting` loses each view as its turn comes. */
  private *view(old: OldView, waiting: Map<Oid, OldObject>): Task {
    if (!waiting.delete(old.oid)) return;
    for (const { relation } of old.references) {
      const read = waiting.get(relation);
      if (read?.kind === 'view') yield* this.view(read, waiting);
    }
    const { rowType, arrayOid } = this.schema.get('view', old.oid);
    this.schema.put({ ...this.reader.view(old), rowType, arrayOid });
    if (sliceOver(200)) yield;
  }
}
