// One request of the SQL box, from its start to what is known of its outcome.
// 1. Cancelling kills the statement and goes on waiting, since only the node's answer says whether the kill came in time.
// 2. Hanging up is the last resort, after which the outcome is unknown.
import { type Answer, type Api, isSettled, quoteText, type Report, reportOf, uniqueLabel } from './api.ts';

const FIND_SQL = 'SELECT query_id FROM sys.queries WHERE label = $1 AND user_name = current_user AND part = 0';
/** A kill misses a request that has yet to start, or that has just moved on to its next statement. */
const KILL_EVERY_MS = 500;
const HANG_UP_AFTER_MS = 5000;

export type Outcome =
  | { readonly kind: 'answered'; readonly answer: Answer; readonly tookMs: number; readonly wasCancelled: boolean }
  | { readonly kind: 'failed'; readonly report: Report; readonly kept: string };

/** What became of a failed request's changes. */
function describeKept(report: Report): string {
  const { lastCommit } = report;
  const advice = 'Look at the data before you run it again.';
  if (lastCommit === undefined)
    return isSettled(report) ? 'Nothing was committed.' : `Some or all of it may have been committed. ${advice}`;
  const rest = isSettled(report) ? 'Nothing after it was.' : `What came after it may have been too. ${advice}`;
  return `The work up to the COMMIT that is statement ${lastCommit} was committed, unless you rolled it back. ${rest}`;
}

export class Execution {
  readonly outcome: Promise<Outcome>;
  private readonly label = uniqueLabel('sql');
  private readonly connection = new AbortController();
  private wasCancelled = false;

  constructor(
    private readonly api: Api,
    sql: string,
    database: string,
  ) {
    const startedAt = performance.now();
    this.outcome = api.run({ sql, database, label: this.label }, this.connection.signal).then(
      (answer) => ({
        kind: 'answered',
        answer,
        tookMs: performance.now() - startedAt,
        wasCancelled: this.wasCancelled,
      }),
      (thrown) => {
        const report = this.explain(reportOf(thrown));
        return { kind: 'failed', report, kept: describeKept(report) };
      },
    );
  }

  cancel(): void {
    this.wasCancelled = true;
    const killing = setInterval(() => void this.kill(), KILL_EVERY_MS);
    const patience = setTimeout(() => this.connection.abort(), HANG_UP_AFTER_MS);
    void this.kill();
    void this.outcome.then(() => {
      clearInterval(killing);
      clearTimeout(patience);
    });
  }

  private async kill(): Promise<void> {
    try {
      const { results } = await this.api.run({ sql: FIND_SQL, params: [this.label] }, this.connection.signal);
      for (const [id] of results[0].rows)
        await this.api.run({ sql: `KILL QUERY ${quoteText(String(id))}` }, this.connection.signal);
    } catch (thrown) {
      // Where the database has no room for another session, no kill can reach it.
      if (reportOf(thrown).code === '53300') this.connection.abort();
    }
  }

  private explain(report: Report): Report {
    if (this.connection.signal.aborted)
      return { message: 'Hung up, which cancels the statement. The node could not say how far it had got.' };
    return this.wasCancelled && report.code === '57014'
      ? { ...report, message: 'Cancelled.', hint: undefined }
      : report;
  }
}
