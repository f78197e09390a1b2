// nextval and its kin, for one session. A sequence's position is a pair of the store's counters.

import { SqlError, SqlState } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';
import { isTemporary } from '../../base/temporary.ts';
import type { SequenceAccess } from '../../sql/functions/routine.ts';
import type { Oid, Sequence } from '../../sql/schema/objects.ts';
import { SchemaMemo } from '../../sql/schema/schema.ts';
import { addExact, narrow } from '../../sql/types/int8.ts';
import type { Int8 } from '../../sql/types/type.ts';
import type { Transaction } from '../../storage/contract.ts';
import type { TransactionSchema } from '../schema/transaction-schema.ts';

/** A definition with its numbers read. */
interface Stepper {
  readonly sequence: Sequence;
  readonly increment: Int8;
  readonly min: Int8;
  readonly max: Int8;
}

/** The session as its sequences see it, read at each call. */
export interface SequenceHost {
  readonly schemaAccess: TransactionSchema;
  readonly readOnly: boolean;
}

const steppers = new SchemaMemo<Oid, Stepper>();

export function setPosition(transaction: Transaction, counter: number, value: Int8, isCalled: boolean): void {
  transaction.writeCounter(counter, isCalled ? value : undefined);
  transaction.writeCounter(counter + 1, isCalled ? undefined : value);
}

/** The last value given, or else the one that will be given first. */
export function positionOf(transaction: Transaction, { counter }: Sequence): Int8 {
  return transaction.readCounter(counter) ?? (transaction.readCounter(counter + 1) as Int8);
}

export class SessionSequences implements SequenceAccess {
  private values = new Map<Oid, Int8>();
  lastUsed: Oid | undefined = undefined;

  constructor(private readonly host: SequenceHost) {}

  save(): readonly [values: Map<Oid, Int8>, lastUsed: Oid | undefined] {
    return [this.values, this.lastUsed];
  }

  adopt(saved: ReturnType<SessionSequences['save']>): void {
    [this.values, this.lastUsed] = saved;
  }

  next(oid: Oid): Int8 {
    const stepper = this.findToChange(oid, 'nextval');
    const { sequence } = stepper;
    const { transaction } = this.host.schemaAccess;
    const last = transaction.readCounter(sequence.counter);
    const value = last === undefined ? positionOf(transaction, sequence) : step(stepper, last);
    transaction.writeCounter(sequence.counter, value);
    this.remember(sequence, value);
    this.lastUsed = sequence.oid;
    return value;
  }

  current(oid: Oid): Int8 {
    const { sequence } = this.find(oid);
    return this.values.get(sequence.oid) ?? notYetDefined(`currval of sequence "${sequence.name}"`);
  }

  last(): Int8 {
    const { lastUsed } = this;
    const exists = lastUsed !== undefined && this.host.schemaAccess.current.objects.has(lastUsed);
    return (exists ? this.values.get(lastUsed) : undefined) ?? notYetDefined('lastval');
  }

  set(oid: Oid, value: Int8, isCalled: boolean): Int8 {
    const { sequence, min, max } = this.findToChange(oid, 'setval');
    if (value < min || value > max) {
      const message = `setval: value ${value} is out of bounds for sequence "${sequence.name}" (${min}..${max})`;
      throw new SqlError(SqlState.numericValueOutOfRange, message);
    }
    setPosition(this.host.schemaAccess.transaction, sequence.counter, value, isCalled);
    if (isCalled) this.remember(sequence, value);
    return value;
  }

  /** For DISCARD. */
  forget(): void {
    this.values.clear();
    this.lastUsed = undefined;
  }

  private remember({ oid }: Sequence, value: Int8): void {
    const { objects } = this.host.schemaAccess.current;
    if (this.values.set(oid, value).size <= 2 * objects.size) return;
    for (const known of this.values.keys()) if (!objects.has(known)) this.values.delete(known);
  }

  private findToChange(oid: Oid, action: string): Stepper {
    const stepper = this.find(oid);
    if (this.host.readOnly && !isTemporary(oid)) {
      throw new SqlError(SqlState.readOnlySqlTransaction, `cannot execute ${action}() in a read-only transaction`);
    }
    const newest = this.host.schemaAccess.newestSequence(stepper.sequence);
    if (!newest) throw new SqlError(SqlState.undefinedTable, `relation "${stepper.sequence.name}" does not exist`);
    return newest === stepper.sequence ? stepper : stepperOf(newest);
  }

  private find(oid: Oid): Stepper {
    const schema = this.host.schemaAccess.current;
    const known = steppers.get(schema, oid);
    if (known) return known;
    spend(20);
    const relation = schema.find(oid);
    if (!relation) throw new SqlError(SqlState.undefinedTable, `relation with OID ${oid} does not exist`);
    if (relation.kind !== 'sequence')
      throw new SqlError(SqlState.wrongObjectType, `"${relation.name}" is not a sequence`);
    return steppers.set(schema, oid, stepperOf(relation));
  }
}

function stepperOf(sequence: Sequence): Stepper {
  const [increment, min, max] = [sequence.increment, sequence.min, sequence.max].map((text) => narrow(BigInt(text)));
  return { sequence, increment, min, max };
}

function step({ sequence, increment, min, max }: Stepper, last: Int8): Int8 {
  const value = addExact(last, increment);
  if (value >= min && value <= max) return value;
  if (sequence.cycle) return increment > 0 ? min : max;
  const edge = increment > 0 ? 'maximum' : 'minimum';
  throw new SqlError(
    SqlState.sequenceGeneratorLimitExceeded,
    `nextval: reached ${edge} value of sequence "${sequence.name}" (${increment > 0 ? max : min})`,
  );
}

function notYetDefined(what: string): never {
  throw new SqlError(SqlState.objectNotInPrerequisiteState, `${what} is not yet defined in this session`);
}
