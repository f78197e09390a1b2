// What a foreign key does about an event: check it, now or at the commit, or change the child rows.

import type { Span } from '../../base/bytes.ts';
import type { Task } from '../../base/task.ts';
import { findCast } from '../../sql/functions/lookup/casts.ts';
import { defaultOf, domainCheckOf } from '../../sql/planner.ts';
import type { ReferentialAction } from '../../sql/schema/objects.ts';
import type { Value } from '../../sql/types/type.ts';
import { withPages } from '../../storage/pages/miss.ts';
import { NO_ROW } from '../expressions/evaluator.ts';
import type { Frame } from '../frame.ts';
import { deleteRow, updateRow } from './changes.ts';
import { postpone } from './deferred.ts';
import { withoutQuotas } from './quotas.ts';
import type { ReferenceEvent } from './reference.ts';
import { checkReference, stillReferenced, visitChildren } from './reference-checks.ts';
import { evaluateInSteps, rowFunctionOf } from './stored-expression.ts';
import { targetOf, type WriteTarget } from './target.ts';
import { beginChange, endChange } from './trigger-events.ts';
import { concurrentWrite } from './violations.ts';

export function enforce(frame: Frame, event: ReferenceEvent): Task {
  return event.kind === 'deleted' ? withoutQuotas(frame.transaction, act(frame, event)) : act(frame, event);
}

function* act(frame: Frame, event: ReferenceEvent): Task {
  const { key } = event.reference;
  const action = { referenced: 'no action' as const, deleted: key.onDelete, updated: key.onUpdate }[event.kind];
  if (action === 'no action') {
    if (!postpone(frame, event)) yield* checkReference(frame, event);
  } else if (action === 'restrict') {
    if (yield* visitChildren(frame, event, 'keyShare')) throw stillReferenced(frame, event, true);
  } else {
    yield* changeChildren(frame, event, action);
    // The default may be the very value that went away.
    if (action === 'set default') yield* checkReference(frame, event);
  }
}

function* changeChildren(frame: Frame, event: ReferenceEvent, action: ReferentialAction): Task {
  const { transaction } = frame;
  const { key, child } = event.reference;
  const isDelete = event.kind === 'deleted';
  const removes = isDelete && action === 'cascade';
  const target = yield* targetOf(frame.names, child);
  const domainChecks = new Map(
    (removes ? [] : key.columns).map((position) => {
      const check = domainCheckOf(child, position, frame.names);
      return [position, check ? [rowFunctionOf(check, child)] : []];
    }),
  );
  const columns = (isDelete && key.resetOnDelete) || key.columns;
  const occasion = { event: removes ? 'DELETE' : 'UPDATE', columns } as const;
  function* change(leaf: WriteTarget, rowKey: Span): Task<boolean> {
    const { writer } = leaf;
    const row = yield* withPages(() => {
      if (transaction.isolation !== 'read committed' && transaction.changedSince(frame.view, writer.tree, rowKey)) {
        throw concurrentWrite('update');
      }
      return writer.readLatest(frame, rowKey);
    });
    // A trigger on an earlier row may have deleted it.
    if (!row) return false;
    if (removes) {
      yield* deleteRow(frame, target, leaf, row);
      return false;
    }
    const changed = row.slice();
    for (const position of columns) {
      changed[position] =
        action === 'set default'
          ? yield* evaluateInSteps(rowFunctionOf(defaultOf(child, position, frame.names), child), NO_ROW, frame)
          : replacement(frame, event, action, position);
      for (const check of domainChecks.get(position) ?? []) yield* evaluateInSteps(check, changed, frame);
    }
    yield* updateRow(frame, target, leaf, row, changed, { columns });
    return false;
  }
  if (target.triggers) yield* beginChange(frame, target.triggers, occasion);
  yield* visitChildren(frame, event, removes ? 'update' : 'noKeyUpdate', change);
  if (target.triggers) yield* endChange(frame, target.triggers, occasion);
}

function replacement(
  frame: Frame,
  { reference, newValues }: ReferenceEvent,
  action: ReferentialAction,
  position: number,
): Value {
  const { key, child, childCodec, parentCodec } = reference;
  const slot = key.columns.indexOf(position);
  const value = action === 'cascade' && newValues ? newValues[slot] : null;
  if (value === null) return null;
  const type = childCodec.types[slot];
  const convert = findCast(parentCodec.types[slot], type, 'assignment')?.convert;
  const converted = convert ? convert(frame, value as never) : value;
  const { typmod } = child.columns[position];
  return converted !== null && type.modifier && typmod >= 0 ? type.modifier.apply(converted, typmod, false) : converted;
}
