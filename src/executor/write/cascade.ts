// What a foreign key does about an event: check it, now or at the commit, or change the child rows.

import type { Span } from '../../base/bytes.ts';
import type { Task } from '../../base/task.ts';
import { findCast } from '../../sql/functions/lookup/casts.ts';
import { defaultOf } from '../../sql/planner.ts';
import type { ReferentialAction } from '../../sql/schema/objects.ts';
import type { Row, Value } from '../../sql/types/type.ts';
import { withPages } from '../../storage/pages/miss.ts';
import { NO_ROW } from '../expressions/evaluator.ts';
import type { Run } from '../frame.ts';
import { deleteRow, updateRow } from './changes.ts';
import { postpone } from './deferred.ts';
import { withoutQuotas } from './quotas.ts';
import type { ReferenceEvent } from './reference.ts';
import { checkReference, stillReferenced, visitChildren } from './reference-checks.ts';
import { rowFunctionOf } from './stored-expression.ts';
import { targetOf, type WriteTarget } from './target.ts';
import { concurrentWrite } from './violations.ts';

export function enforce(run: Run, event: ReferenceEvent): Task {
  return event.kind === 'deleted' ? withoutQuotas(run.transaction, act(run, event)) : act(run, event);
}

function* act(run: Run, event: ReferenceEvent): Task {
  const { key } = event.reference;
  const action = { referenced: 'no action' as const, deleted: key.onDelete, updated: key.onUpdate }[event.kind];
  if (action === 'no action') {
    if (!postpone(run, event)) yield* checkReference(run, event);
  } else if (action === 'restrict') {
    if (yield* visitChildren(run, event, 'keyShare')) throw stillReferenced(run, event, true);
  } else {
    yield* changeChildren(run, event, action);
    // The default may be the very value that went away.
    if (action === 'set default') yield* checkReference(run, event);
  }
}

function* changeChildren(run: Run, event: ReferenceEvent, action: ReferentialAction): Task {
  const { transaction } = run;
  const { key, child } = event.reference;
  const isDelete = event.kind === 'deleted';
  const removes = isDelete && action === 'cascade';
  const target = yield* targetOf(run.names, child);
  function* change(leaf: WriteTarget, rowKey: Span): Task<boolean> {
    const { writer } = leaf;
    const row = yield* withPages(() => {
      if (transaction.isolation !== 'read committed' && transaction.changedSince(run.view, writer.tree, rowKey)) {
        throw concurrentWrite('update');
      }
      return writer.readLatest(run, rowKey) as Row;
    });
    if (removes) {
      deleteRow(run, leaf, row);
      return false;
    }
    const changed = row.slice();
    for (const position of (isDelete && key.resetOnDelete) || key.columns) {
      changed[position] = replacement(run, event, action, position);
    }
    yield* updateRow(run, target, leaf, row, changed);
    return false;
  }
  yield* visitChildren(run, event, removes ? 'update' : 'noKeyUpdate', change);
}

function replacement(
  run: Run,
  { reference, newValues }: ReferenceEvent,
  action: ReferentialAction,
  position: number,
): Value {
  const { key, child, childCodec, parentCodec } = reference;
  if (action === 'set default')
    return rowFunctionOf(defaultOf(child, position, run.names), child).evaluate(NO_ROW, run);
  const slot = key.columns.indexOf(position);
  const value = action === 'cascade' && newValues ? newValues[slot] : null;
  if (value === null) return null;
  const type = childCodec.types[slot];
  const convert = findCast(parentCodec.types[slot], type, 'assignment')?.convert;
  const converted = convert ? convert(run.context, value as never) : value;
  const { typmod } = child.columns[position];
  return converted !== null && type.modifier && typmod >= 0 ? type.modifier.apply(converted, typmod, false) : converted;
}
