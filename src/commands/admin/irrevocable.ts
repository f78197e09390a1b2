import { SqlError } from '../../base/errors.ts';
import { awaited, type Task } from '../../base/task.ts';

/** A request to the catalog cannot be taken back, so only the end of the session stops the wait for its outcome. */
export function* irrevocable<Result>(request: Promise<Result>, onCancel?: (error: SqlError) => void): Task<Result> {
  for (;;) {
    try {
      return yield* awaited(request, 'call');
    } catch (error) {
      const { reason } = SqlError.from(error).fields;
      if (reason !== 'killed' && reason !== 'statement_timeout') throw error;
      onCancel?.(error as SqlError);
    }
  }
}
