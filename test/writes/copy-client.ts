// COPY through node-postgres, which leaves the copy messages to a query object of the caller's.
import type pg from 'pg';

interface CopyConnection extends pg.Connection {
  sendCopyFromChunk(chunk: Buffer): void;
  endCopyFrom(): void;
}

export interface Copied {
  readonly tag: string;
  readonly output: string;
}

/** Sends each chunk as a message of its own. */
export function copy(
  client: pg.Client,
  sql: string,
  chunks: readonly (string | Buffer)[] = [],
  encoding: BufferEncoding = 'utf8',
): Promise<Copied> {
  return new Promise((resolve, reject) => {
    const output: Buffer[] = [];
    let tag = '';
    client.query({
      submit: (connection: pg.Connection) => connection.query(sql),
      handleCopyInResponse(connection: CopyConnection) {
        for (const chunk of chunks) connection.sendCopyFromChunk(Buffer.from(chunk));
        connection.endCopyFrom();
      },
      handleCopyData: ({ chunk }: { chunk: Buffer }) => output.push(Buffer.from(chunk)),
      handleCommandComplete({ text }: { text: string }) {
        tag = text;
      },
      handleError: reject,
      handleReadyForQuery: () => resolve({ tag, output: Buffer.concat(output).toString(encoding) }),
    } as pg.Submittable);
  });
}
