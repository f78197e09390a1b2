// BACKUP DATABASE, which sends a description and then the records of one snapshot, as the data of a COPY.
// 1. Each piece after the first has whole records, so any run of pieces can be restored in one transaction.
// 2. The schema's header comes last. Until it has been restored, the new database counts as empty.

import { ByteWriter } from '../../base/bytes.ts';
import { awaited, sliceOver, type Task } from '../../base/task.ts';
import type { WorkBudget } from '../../governor/memory.ts';
import { type Contents, SCHEMA_TREE_ID, type Transaction, type View } from '../../storage/contract.ts';
import { advance } from '../../storage/pages/miss.ts';
import type { Caller } from '../../tenant/caller.ts';
import type { CopyClient } from '../copy/client.ts';
import { PIECE_HEAD_BYTES, writeCounter, writeEntry } from './records.ts';

/** Small enough that the connection's buffer needs none of the database's work memory. */
const MESSAGE_BYTES = 48 * 1024;

interface BackupSource {
  readonly access: { readonly transaction: Transaction };
  openView(): View;
}

export interface RecordSink {
  readonly out: ByteWriter;
  readonly isFull: boolean;
  send(percent: number): Task;
}

class Pieces implements RecordSink {
  out = new ByteWriter(2 * MESSAGE_BYTES);

  constructor(
    private readonly client: CopyClient,
    private readonly memory: WorkBudget,
  ) {
    this.out.end = PIECE_HEAD_BYTES;
  }

  get isFull(): boolean {
    return this.out.end >= MESSAGE_BYTES;
  }

  *send(percent: number): Task {
    const { out, client, memory } = this;
    memory.reserve(out.bytes.length);
    out.int32At(0, out.end - PIECE_HEAD_BYTES);
    out.bytes[PIECE_HEAD_BYTES - 1] = percent;
    for (let at = 0; at < out.end; at += MESSAGE_BYTES) {
      yield* client.writeCopyRow(out.bytes.subarray(at, Math.min(out.end, at + MESSAGE_BYTES)));
    }
    memory.releaseAll();
    if (out.bytes.length > 2 * MESSAGE_BYTES) this.out = new ByteWriter(2 * MESSAGE_BYTES);
    this.out.end = PIECE_HEAD_BYTES;
  }
}

/** It needs no frame, since it copies the stored schema without decoding it. */
export function* backUp({ backend, cluster }: Caller, transaction: BackupSource, client: CopyClient): Task {
  const { database, login } = backend;
  const description = yield* awaited(cluster.catalog.describe(login.sessionId, database.record.id), 'call');
  const view = transaction.openView();
  const memory = database.nodeBudget();
  try {
    const contents = transaction.access.transaction.contents(view);
    const pieces = new Pieces(client, memory);
    client.startCopyOut(1);
    pieces.out.utf8(JSON.stringify(description));
    yield* pieces.send(0);
    yield* sendRecords(contents, view, pieces);
    client.endCopyOut();
  } finally {
    memory.releaseAll();
    view.release();
  }
}

export function* sendRecords({ trees, counters }: Contents, view: View, pieces: RecordSink): Task {
  for (const [id, value] of counters) {
    writeCounter(pieces.out, id, value);
    if (pieces.isFull) yield* pieces.send(0);
    if (sliceOver(4)) yield;
  }
  const total = trees.reduce((sum, { entries }) => sum + entries, 0);
  const isSchema = ({ id }: { id: number }): boolean => id === SCHEMA_TREE_ID;
  let sent = 0;
  for (const tree of [...trees.filter((other) => !isSchema(other)), ...trees.filter(isSchema)]) {
    const cursor = view.scan(tree, undefined, undefined, isSchema(tree));
    for (let step = yield* advance(cursor); step !== 'end'; step = yield* advance(cursor)) {
      if (step === 'entry') {
        writeEntry(pieces.out, tree, cursor.key, cursor.value);
        sent++;
      }
      if (pieces.isFull) yield* pieces.send(Math.floor((100 * sent) / total));
      if (sliceOver(3)) yield;
    }
  }
  yield* pieces.send(100);
}
