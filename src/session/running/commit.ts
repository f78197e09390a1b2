// Commits a session's transaction. It ends even if the commit fails, since it is then rolled back.
// 1. Once the store has been told to commit, nothing interrupts it.

import { FINISHED, type Task } from '../../base/task.ts';
import { changeAccess } from '../../commands/admin/command.ts';
import { checkDeferred } from '../../executor/write/deferred.ts';
import type { SessionState } from '../state/state.ts';
import type { SessionTransaction } from '../state/transaction.ts';
import { withFrame } from './statement-frame.ts';

export function commit(session: SessionState, transaction: SessionTransaction): Task {
  const { stored } = transaction;
  const hasWork = stored?.deferred.pending || stored?.transaction.hasChanges || stored?.temporaries?.isChanged;
  if (hasWork || session.portals.mustHold || session.settings.state.deferred)
    return commitChanges(session, transaction);
  // If this throws, the session is ending, which rolls it back.
  session.activity.checkAlive();
  session.portals.closeFrom(0);
  stored?.transaction.rollback();
  session.transactions.committed();
  return FINISHED;
}

function* commitChanges(session: SessionState, transaction: SessionTransaction): Task {
  const { io } = session.database;
  let paidBytes = 0;
  try {
    if (session.portals.mustHold) {
      yield* session.activity.admit('statement');
      yield* session.portals.hold();
    } else session.portals.closeFrom(0);
    const { stored } = transaction;
    // A deferred trigger may defer more events.
    while (stored?.deferred.pending) {
      yield* session.activity.admit('statement');
      yield* withFrame(session, transaction.openView(), checkDeferred);
    }
    for (const change of session.settings.state.deferred ?? []) yield* changeAccess(change, session);
    const temporary = stored?.temporaries
      ? yield* stored.temporaries.prepareCommit(yield* stored.loadPermanent(stored.transaction.latest))
      : session.temporaries.objects;
    // The commit itself can be neither paced nor cancelled, so it waits for its share of the disk here.
    if (stored && io.isLimited) paidBytes = yield* io.prepay(stored.transaction.writtenBytes);
    session.activity.checkAlive();
    transaction.stored = undefined;
    if (stored) yield* session.backend.uninterruptible(stored.transaction.commit());
    session.temporaries.objects = temporary;
  } catch (error) {
    session.transactions.rollback();
    throw error;
  } finally {
    io.refund(paidBytes);
  }
  session.transactions.committed();
}
