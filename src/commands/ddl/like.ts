// What CREATE TABLE ... LIKE copies from its model.

import type { RangeVar, TableLikeClause } from '@pgsql/types';
import { sliceOver, type Task } from '../../base/task.ts';
import { asStored, findColumn, lookUpComposite, requireRelation } from '../../sql/bind/command-names.ts';
import { attributesOf } from '../../sql/schema/declared-types.ts';
import type { CompositeType, Relation } from '../../sql/schema/objects.ts';
import { type Column, type Table, visiblePositions } from '../../sql/schema/objects.ts';
import { lineageOf } from '../../sql/schema/partitions.ts';
import { Privilege, requirePrivilege } from '../../sql/schema/privileges.ts';
import { constantTerm, moveColumns, storedExpression } from '../../sql/schema/tree-walk.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { identityOf } from './columns.ts';
import { addKeyIndex } from './constraints.ts';
import type { SchemaEdit } from './edit.ts';
import { definitionOf, moveIndex, moveSource } from './indexes.ts';
import { claimConstraintName } from './naming.ts';
import { restartSequence } from './sequences.ts';
import { generatedPlace } from './statistics.ts';

/** The bits of LIKE's INCLUDING options. */
const INCLUDING = {
  ...{ comments: 1, compression: 2, constraints: 4, defaults: 8, generated: 16 },
  ...{ identity: 32, indexes: 64, statistics: 128, storage: 256 },
};

/** Marks a column as generated until its own expression has been read. */
export const NOT_YET_READ = storedExpression(constantTerm(null, Types.unknown), () => false);

function likeModel({ names }: SchemaEdit, range: RangeVar = {}): Relation | CompositeType {
  const model = lookUpComposite(names, range) ?? requireRelation(names, range);
  // The catalogs are not among the schema's objects, and are open to all.
  if (names.schema.find(model.oid))
    requirePrivilege(names, model, model.kind === 'type' ? Privilege.USAGE : Privilege.SELECT);
  return model;
}

export function likeColumns(edit: SchemaEdit, { relation, options = 0 }: TableLikeClause): Column[] {
  const model = likeModel(edit, relation);
  if (model.kind === 'view' || model.kind === 'type')
    return (attributesOf(model) ?? []).map(({ name, type, typmod, collation }) => ({ name, type, typmod, collation }));
  const included = <Value>(bit: number, value: Value): Value | undefined => (options & bit ? value : undefined);
  const table = asStored(model);
  return visiblePositions(table)
    .map((position) => table.columns[position])
    .map(({ name, type, typmod, notNull, ...column }) => ({
      name,
      type,
      typmod,
      collation: column.collation,
      notNull: notNull && {
        ...{ oid: edit.newOid(), name: notNull.name, noInherit: notNull.noInherit },
        comment: included(INCLUDING.comments, notNull.comment),
      },
      default: included(INCLUDING.defaults, column.default),
      generated: included(INCLUDING.generated, column.generated && NOT_YET_READ),
      isVirtual: included(INCLUDING.generated, column.isVirtual),
      comment: included(INCLUDING.comments, column.comment),
      tuning: column.tuning && {
        storage: included(INCLUDING.storage, column.tuning.storage),
        compression: included(INCLUDING.compression, column.tuning.compression),
      },
    }));
}

export function* finishLike(edit: SchemaEdit, table: Table, { relation, options = 0 }: TableLikeClause): Task {
  const { schema } = edit;
  const model = likeModel(edit, relation);
  if (model.kind !== 'table') return;
  const move = (position: number): number => findColumn(table, model.columns[position].name);
  for (const [position, { identity, sequence, generated }] of model.columns.entries()) {
    if (generated && options & INCLUDING.generated)
      yield* edit.changeColumn(table, move(position), { generated: moveColumns(generated, move) });
    if (!identity || sequence === undefined || !(options & INCLUDING.identity)) continue;
    const own = identityOf(edit, table, move(position), { generated_when: identity[0] });
    const { start, increment, min, max, cycle, cache } = schema.get('sequence', sequence);
    restartSequence(edit, {
      ...schema.get('sequence', own.sequence as number),
      start,
      increment,
      min,
      max,
      cycle,
      cache,
    });
    yield* edit.changeColumn(table, move(position), own);
  }
  for (const { name, expression, noInherit, unenforced, comment } of options & INCLUDING.constraints
    ? lineageOf(schema, model).flatMap(({ checks }) => checks)
    : []) {
    edit.changeTable(table, ({ checks }) => ({
      checks: [
        ...checks,
        {
          oid: edit.newOid(),
          name: claimConstraintName(schema, table, name),
          expression: moveColumns(expression, move),
          ...{ noInherit, unenforced, unchecked: unenforced },
          comment: options & INCLUDING.comments ? comment : undefined,
        },
      ],
    }));
    if (sliceOver()) yield;
  }
  for (const index of options & INCLUDING.indexes ? schema.indexesOf(model) : []) {
    yield* addKeyIndex(edit, edit.table(table), undefined, definitionOf(moveIndex(index, move)));
    const { comment, constraintComment } = index;
    const copy = schema.indexesOf(edit.table(table)).reduce((a, b) => (a.oid > b.oid ? a : b));
    if (options & INCLUDING.comments) edit.put({ ...copy, comment, constraintComment });
  }
  for (const object of options & INCLUDING.statistics ? schema.dependentsOn(model.oid) : []) {
    if (sliceOver(5)) yield;
    if (object.kind !== 'statistics') continue;
    const sources = object.sources.map((source) => moveSource(source, move));
    const comment = options & INCLUDING.comments ? object.comment : undefined;
    const place = generatedPlace(edit, edit.table(table), sources);
    edit.put({
      kind: 'statistics',
      oid: edit.newOid(),
      ...place,
      table: table.oid,
      sources,
      kinds: object.kinds,
      comment,
    });
  }
}
