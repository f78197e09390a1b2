// Another frame, with a budget of memory of its own. It delegates, since V8 gives an object that is used as a prototype
// a class of its own, which would slow every operator that frames pass through.

import type { MemoryBudget } from '../../base/memory.ts';
import type { CallFrame, SessionCallFrame } from './routine.ts';

export class DerivedFrame implements CallFrame {
  constructor(
    readonly memory: MemoryBudget,
    private readonly frame: CallFrame,
  ) {}

  get timeZone(): string {
    return this.frame.timeZone;
  }

  get extraFloatDigits(): number {
    return this.frame.extraFloatDigits;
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
