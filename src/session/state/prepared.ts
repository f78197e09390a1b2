// The prepared statements of one session, whether made by the protocol or by PREPARE.

import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { spend } from '../../base/task.ts';
import type { Value } from '../../sql/types/type.ts';
import { estimateBytes } from '../statements/size.ts';
import type { Statement } from '../statements/statement.ts';

const PREPARED_BYTES = 2048;

export interface Origin {
  readonly fromSql: boolean;
  readonly preparedUs: number;
}

interface Prepared {
  readonly origin: Origin;
  /** Absent for an empty query. */
  readonly statement: Statement | undefined;
  readonly reservedBytes: number;
}

/** What keeping a statement under a name costs. A short unnamed one is free, so that full work memory stops no KILL. */
export function bytesToKeep(name: string, statement: Statement | undefined): number {
  const requestLength = statement?.source.request.length ?? 0;
  if (name === '' && requestLength <= LIMITS.inlineParseBytes) return 0;
  const declaredBytes = 16 * (statement?.declared?.length ?? 0);
  const statementBytes = statement ? estimateBytes(statement.source) : 0;
  return PREPARED_BYTES + 2 * (name.length + requestLength) + declaredBytes + statementBytes;
}

export class PreparedStatements {
  private unnamed: Prepared | undefined = undefined;
  private readonly named = new Map<string, Prepared>();

  constructor(private readonly memory: MemoryBudget) {}

  /** Undefined for an empty query. */
  get(name: string): Statement | undefined {
    const prepared = this.find(name);
    if (prepared) return prepared.statement;
    const what = name === '' ? 'unnamed prepared statement' : `prepared statement "${name}"`;
    throw new SqlError(SqlState.invalidSqlStatementName, `${what} does not exist`);
  }

  add(name: string, statement: Statement | undefined, origin: Origin): void {
    if (name === '') this.close(name);
    else this.checkRoom(name);
    const prepared = { statement, origin, reservedBytes: bytesToKeep(name, statement) };
    if (prepared.reservedBytes > 0) this.memory.reserve(prepared.reservedBytes);
    if (name === '') this.unnamed = prepared;
    else this.named.set(name, prepared);
  }

  close(name: string): void {
    const prepared = this.find(name);
    if (!prepared) return;
    this.memory.release(prepared.reservedBytes);
    if (name === '') this.unnamed = undefined;
    else this.named.delete(name);
  }

  *entries(): Iterable<readonly [name: string, statement: Statement | undefined, origin: Origin]> {
    if (this.unnamed) yield ['', this.unnamed.statement, this.unnamed.origin];
    for (const [name, { statement, origin }] of this.named) yield [name, statement, origin];
  }

  /** The rows of pg_prepared_statements. No plan depends on the values of parameters, so all are generic. */
  describe(): Record<string, Value | undefined>[] {
    spend(this.named.size);
    return Array.from(this.named, ([name, { statement, origin }]) => ({
      name,
      statement: statement?.source.request ?? '',
      prepare_time: origin.preparedUs,
      parameter_types: statement?.parameterTypes?.map(({ oid }) => oid) ?? [],
      result_types: statement?.columns?.map(({ type }) => type.oid),
      from_sql: origin.fromSql,
      generic_plans: statement?.runs ?? 0,
      custom_plans: 0,
    }));
  }

  closeNamed(): void {
    for (const name of this.named.keys()) this.close(name);
  }

  private find(name: string): Prepared | undefined {
    return name === '' ? this.unnamed : this.named.get(name);
  }

  private checkRoom(name: string): void {
    if (this.named.has(name)) {
      throw new SqlError(SqlState.duplicatePreparedStatement, `prepared statement "${name}" already exists`);
    }
    if (this.named.size >= LIMITS.preparedStatements) {
      const hint = 'Close or DEALLOCATE those that are no longer used.';
      throw overLimit('the number of prepared statements', this.named.size + 1, LIMITS.preparedStatements, hint);
    }
  }
}
