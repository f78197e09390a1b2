// CREATE TYPE ... AS ENUM, and changes to its labels.

import type { AlterEnumStmt, CreateEnumStmt } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { requireType } from '../../sql/bind/command-names.ts';
import { bodiesOf, namesOf, rangeOf } from '../../sql/bind/command-syntax.ts';
import type { EnumType } from '../../sql/schema/objects.ts';
import { invalidParameter } from '../../sql/types/value-errors.ts';
import type { SchemaEdit } from './edit.ts';
import { claimTypeName, placeOf } from './naming.ts';

const LABEL_BYTES = 63;

export function createEnum(edit: SchemaEdit, { typeName, vals }: CreateEnumStmt): void {
  const place = placeOf(edit, rangeOf(namesOf(typeName)));
  claimTypeName(edit, place);
  const labels = bodiesOf(vals, 'String').map(({ sval = '' }, i) => ({ label: sval, rank: i + 1 }));
  putEnum(edit, { kind: 'type', form: 'enum', oid: edit.newOid(), arrayOid: edit.newOid(), ...place, labels });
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

export function alterEnum(edit: SchemaEdit, statement: AlterEnumStmt): void {
  const type = requireType(edit.names, rangeOf(namesOf(statement.typeName)));
  if (type.form !== 'enum') throw new SqlError(SqlState.wrongObjectType, `${type.name} is not an enum`);
  const { labels } = type;
  const { oldVal, newVal: label = '', newValNeighbor } = statement;
  if (oldVal !== undefined) {
    const place = placeOfLabel(type, oldVal);
    putEnum(edit, { ...type, labels: labels.with(place, { ...labels[place], label }) });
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
