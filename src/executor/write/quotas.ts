import type { Transaction } from '../../storage/contract.ts';

/** For writes that are part of freeing space, which must work in a database that is full. */
export function withoutQuotas<Result>(transaction: Transaction, write: () => Result): Result {
  const { enforcesQuotas } = transaction;
  transaction.enforcesQuotas = false;
  try {
    return write();
  } finally {
    transaction.enforcesQuotas = enforcesQuotas;
  }
}
