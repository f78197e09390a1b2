// CREATE TYPE ... AS ENUM, and changes to its labels.

import type { AlterEnumStmt, CreateEnumStmt } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Column, EnumType, PartitionBound, RangeEdge, SchemaObject, Table } from '../../sql/schema/objects.ts';
import { typeOfSource } from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { invalidParameter } from '../../sql/types/errors.ts';
import type { SchemaEdit } from './edit.ts';
import { requireEnum } from './lookup.ts';
import { claimTypeName, placeOf } from './naming.ts';
import { rewriteText } from './stored-text.ts';
import { bodiesOf, namesOf, rangeOf } from './syntax.ts';
import { namesObject, textsWith, unitsToSearch } from './text-sites.ts';

const LABEL_BYTES = 63;

export function createEnum(edit: SchemaEdit, { typeName, vals }: CreateEnumStmt): void {
  const place = placeOf(edit, rangeOf(namesOf(typeName)));
  claimTypeName(edit, place);
  const labels = bodiesOf(vals, 'String').map(({ sval = '' }, i) => ({ label: sval, rank: i + 1 }));
  putEnum(edit, { kind: 'enum', oid: edit.newOid(), arrayOid: edit.newOid(), ...place, labels });
}

function putEnum(edit: SchemaEdit, type: EnumType): void {
  if (type.labels.length > LIMITS.enumLabels)
    throw overLimit('the number of labels', type.labels.length, LIMITS.enumLabels);
  const seen = new Set<string>();
  for (const { label } of type.labels) {
    if (Buffer.byteLength(label) > LABEL_BYTES) {
      throw new SqlError(SqlState.invalidName, `invalid enum label "${label}"`, {
        detail: `Labels must be ${LABEL_BYTES} bytes or less.`,
      });
    }
    if (seen.has(label)) throw new SqlError(SqlState.duplicateObject, `enum label "${label}" already exists`);
    seen.add(label);
  }
  edit.put(type);
}

function placeOfLabel({ labels }: EnumType, label: string): number {
  const place = labels.findIndex((entry) => entry.label === label);
  if (place < 0) throw invalidParameter(`"${label}" is not an existing enum label`);
  return place;
}

export function* alterEnum(edit: SchemaEdit, statement: AlterEnumStmt): Task {
  const type = requireEnum(edit.names, rangeOf(namesOf(statement.typeName)));
  const { labels } = type;
  const { oldVal, newVal: label = '', newValNeighbor } = statement;
  if (oldVal !== undefined) {
    const place = placeOfLabel(type, oldVal);
    putEnum(edit, { ...type, labels: labels.with(place, { ...labels[place], label }) });
    yield* relabelDefinitions(edit, type, oldVal, label);
  } else if (statement.skipIfNewValExists && labels.some((entry) => entry.label === label)) {
    edit.notice(`enum label "${label}" already exists, skipping`, SqlState.duplicateObject);
  } else {
    const place =
      newValNeighbor === undefined
        ? labels.length
        : placeOfLabel(type, newValNeighbor) + (statement.newValIsAfter ? 1 : 0);
    putEnum(edit, {
      ...type,
      labels: labels.toSpliced(place, 0, { label, rank: rankBetween(labels[place - 1]?.rank, labels[place]?.rank) }),
    });
  }
}

function rankBetween(below: number | undefined, above: number | undefined): number {
  if (above === undefined) return (below ?? 0) + 1;
  if (below === undefined) return above - 1;
  const rank = (below + above) / 2;
  if (rank > below && rank < above) return rank;
  throw new SqlError(SqlState.programLimitExceeded, 'there is no room for another enum label at this place');
}

export function isOfEnum({ type }: Pick<Column, 'type'>, { oid, arrayOid }: EnumType): boolean {
  return type === oid || type === arrayOid;
}

/** Definitions hold labels as text. Defaults and partition bounds follow a rename, and anything else prevents it. */
function* relabelDefinitions(edit: SchemaEdit, type: EnumType, from: string, to: string): Task {
  const { schema } = edit;
  const relabel = (text: string): string => (text === from ? to : text);
  for (const object of [...schema.objects.values()]) {
    for (const { text, site } of textsWith(object, from)) {
      if (object.kind === 'table' && site.kind === 'default' && object.columns[site.position].type === type.oid) {
        yield* edit.changeColumn(
          object,
          site.position,
          { default: rewriteText(text, false, { literal: relabel }) },
          true,
        );
      } else if (mayHoldLabel(schema, object, text, type, from)) {
        throw unsupported(`renaming an enum label that the definition of ${object.kind} "${object.name}" uses`);
      }
      if (sliceOver()) yield;
    }
    if (object.kind === 'table') relabelBound(edit, edit.table(object), type, relabel);
    if (sliceOver(unitsToSearch(object))) yield;
  }
}

function mayHoldLabel(schema: Schema, object: SchemaObject, text: string, type: EnumType, label: string): boolean {
  let hasLiteral = false;
  rewriteText(text, object.kind === 'view', {
    literal(literal) {
      hasLiteral ||= literal === label || (literal.startsWith('{') && literal.includes(label));
      return literal;
    },
  });
  const oids =
    object.kind === 'view'
      ? object.references.map(({ relation }) => relation)
      : [object.kind === 'index' ? object.table : object.oid];
  const columns = oids
    .map((oid) => schema.objects.get(oid))
    .flatMap((relation) => (relation && 'columns' in relation ? relation.columns : []));
  return hasLiteral && (columns.some((column) => isOfEnum(column, type)) || namesObject(schema, object, text, type));
}

function relabelBound(edit: SchemaEdit, table: Table, type: EnumType, relabel: (text: string) => string): void {
  if (!table.partitionOf) return;
  const parent = edit.schema.get('table', table.partitionOf.parent);
  const isEnum =
    parent.partitioning?.key.map((source) => typeOfSource(edit.schema, parent, source).oid === type.oid) ?? [];
  if (!isEnum.includes(true)) return;
  const edges = (list: readonly RangeEdge[]): RangeEdge[] =>
    list.map((edge, part) => (typeof edge === 'string' || !isEnum[part] ? edge : { value: relabel(edge.value) }));
  let bound: PartitionBound = table.partitionOf.bound;
  if (bound.kind === 'list')
    bound = { ...bound, values: bound.values.map((text) => (text === null ? null : relabel(text))) };
  if (bound.kind === 'range') bound = { ...bound, from: edges(bound.from), to: edges(bound.to) };
  edit.put({ ...table, partitionOf: { parent: parent.oid, bound } });
}
