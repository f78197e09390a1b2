import type { Task } from '../../base/task.ts';
import type { Transaction } from '../../storage/contract.ts';

/** For work that is part of freeing space. It succeeds in a database that is full, unless it makes that larger. */
export function* withoutQuotas<Result>(transaction: Transaction, work: Task<Result>): Task<Result> {
  const { enforcesQuotas } = transaction;
  transaction.enforcesQuotas = false;
  try {
    return yield* work;
  } finally {
    transaction.enforcesQuotas = enforcesQuotas;
  }
}
