// Frames for calls that do not run in a statement's own frame.

import { unsupported } from '../../base/errors.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { NEUTRAL_FORMAT, type Styles } from '../types/type.ts';
import type { CallFrame, SessionCallFrame } from './routine.ts';

/** For work that no session started, such as a migration. It is enough for immutable calls. */
export function sessionlessFrame(databaseName: string, memory: MemoryBudget): CallFrame & { inSession(): never } {
  return {
    ...NEUTRAL_FORMAT,
    statementStartUs: 0,
    databaseName,
    userName: '',
    sessionId: 0,
    memory,
    inSession(): never {
      throw unsupported('calling a stored routine while keys are computed again');
    },
  };
}

/**
 * Answers as another frame does, except for its budget of memory and whatever a subclass overrides. It delegates, since
 * V8 gives an object that is used as a prototype a class of its own, which would slow every operator that takes a frame.
 */
export class DerivedFrame<Base extends CallFrame = CallFrame> implements CallFrame {
  constructor(
    readonly memory: MemoryBudget,
    protected readonly frame: Base,
  ) {}

  get timeZone(): string {
    return this.frame.timeZone;
  }

  get extraFloatDigits(): number {
    return this.frame.extraFloatDigits;
  }

  get styles(): Styles {
    return this.frame.styles;
  }

  get transactionStartUs(): number {
    return this.frame.transactionStartUs;
  }

  get statementStartUs(): number {
    return this.frame.statementStartUs;
  }

  get databaseName(): string {
    return this.frame.databaseName;
  }

  get userName(): string {
    return this.frame.userName;
  }

  get sessionId(): number {
    return this.frame.sessionId;
  }

  get catalog(): CallFrame['catalog'] {
    return this.frame.catalog;
  }

  inSession(): SessionCallFrame {
    return this.frame.inSession();
  }
}
