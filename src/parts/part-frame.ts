// The frame in which a part runs. It has no session, so a part that turns out to need one goes back to its owner.

import { SqlError } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import { SqlState } from '../base/sqlstate.ts';
import type { PureFrame } from '../executor/frame.ts';
import { WorkMemory } from '../governor/memory.ts';
import type { ObjectNames, Value } from '../sql/types/type.ts';
import type { View } from '../storage/contract.ts';
import { type SessionFacts, Unsuitable } from './protocol.ts';

function needsSession(): never {
  throw new Unsuitable('a part has no session');
}

/** Values of `regclass` and its kin are read and written as names, which only the session can look up. */
const NO_NAMES: ObjectNames = { oidOf: needsSession, nameOf: needsSession };

/** A part that would spill goes back to its owner, whose executor keeps the account of `temp_quota`. */
const NO_FILES: PureFrame['temp'] = {
  createFile(): never {
    throw new SqlError(SqlState.outOfMemory, 'a part has no temporary files', { reason: 'work_memory' });
  },
};

export class PartFrame implements PureFrame {
  readonly timeZone: string;
  readonly extraFloatDigits: number;
  readonly styles: PureFrame['styles'];
  readonly transactionStartUs: number;
  readonly statementStartUs: number;
  readonly databaseName: string;
  readonly userName: string;
  readonly sessionId: number;
  /** They have been sent as constants. */
  readonly parameters: readonly Value[] = [];
  readonly outer: Value[] = [];
  readonly kept = new Map<object, unknown>();
  readonly memory = Object.assign(new WorkMemory(), { limitBytes: LIMITS.partWorkBytes }).budget();
  readonly temp = NO_FILES;
  readonly catalog = NO_NAMES;

  constructor(
    facts: SessionFacts,
    readonly view: View,
  ) {
    this.timeZone = facts.timeZone;
    this.extraFloatDigits = facts.extraFloatDigits;
    this.styles = facts.styles;
    this.transactionStartUs = facts.transactionStartUs;
    this.statementStartUs = facts.statementStartUs;
    this.databaseName = facts.databaseName;
    this.userName = facts.userName;
    this.sessionId = facts.sessionId;
  }

  split(): undefined {}

  inSession(): never {
    return needsSession();
  }
}
