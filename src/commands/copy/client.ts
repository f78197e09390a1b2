// What COPY, BACKUP and RESTORE need of the connection.

import type { ByteWriter } from '../../base/bytes.ts';
import type { Task } from '../../base/task.ts';

export interface CopyClient {
  /** Whether its input is a file as a person saved it, whose layout is to be found, rather than a program's output. */
  readonly sendsFiles?: boolean;
  /** Starts COPY FROM STDIN, or throws if this door has none. */
  startCopyIn(columnCount: number, isBinary?: boolean): void;
  /** The next piece, cut anywhere and then the session's own, or undefined at the end. Throws 57014 on CopyFail. */
  readCopyData(): Task<Buffer | undefined>;
  /** Starts COPY TO STDOUT, or throws if this door has none. */
  startCopyOut(columnCount: number, isBinary?: boolean): void;
  /** One row with its line end, or bytes of a backup. It waits while the client is slow. */
  writeCopyRow(line: string | Buffer): Task;
  /** Writes a row for each line, until `lines` gives none. */
  writeCopyRows(lines: LineSource): Task;
  endCopyOut(): void;
}

export interface LineSource {
  /** Appends a short row and its line end. False if it has none for now, and then what it appended is dropped. */
  next(out: ByteWriter): boolean;
}
