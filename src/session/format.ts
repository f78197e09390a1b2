// How a session's parameters are read and its rows written. That happens outside the frame of any statement.

import type { FormatContext, ObjectKind, ObjectNames } from '../sql/types/type.ts';
import { StatementFrame } from './running/statement-frame.ts';
import type { SessionState } from './state/state.ts';

export class SessionFormat implements FormatContext, ObjectNames {
  readonly catalog: ObjectNames = this;

  constructor(private readonly session: SessionState) {}

  get timeZone(): string {
    return this.session.settings.effective.timeZone;
  }

  get extraFloatDigits(): number {
    return this.session.settings.effective.extraFloatDigits;
  }

  get styles(): FormatContext['styles'] {
    return this.session.settings.effective.styles;
  }

  get converter(): FormatContext['converter'] {
    return this.session.settings.effective.converter;
  }

  get transactionStartUs(): number {
    return this.session.transactionStartUs;
  }

  oidOf(kind: ObjectKind, text: string): number {
    return this.newestNames().oidOf(kind, text);
  }

  nameOf(kind: ObjectKind, oid: number): string | undefined {
    return this.newestNames().nameOf(kind, oid);
  }

  /** By the schema that the transaction last saw. Neither the view nor the memory of this frame needs releasing. */
  private newestNames(): ObjectNames {
    const { session } = this;
    const transaction = session.transactions.open();
    const schema = transaction.access.current;
    const frame = new StatementFrame(session, undefined, transaction.latestView(), schema, session.requestMemory);
    frame.isClientsOwn = true;
    return frame.catalog;
  }
}
