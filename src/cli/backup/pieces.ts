// Reads what BACKUP DATABASE sends.

import type { Client } from 'pg';
import { to as copyTo } from 'pg-copy-streams';
import type { Description, SavedUser } from '../../catalog/description.ts';
import { PIECE_HEAD_BYTES } from '../../commands/backup/records.ts';
import { Intake } from './format.ts';

/** The first is the database's description. */
export async function* piecesFrom(client: Client): AsyncIterable<{ body: Buffer; percent: number }> {
  // An abandoned stream still reports the end of its connection.
  const stream = client.query(copyTo('BACKUP DATABASE')).on('error', () => {});
  const intake = new Intake(stream[Symbol.asyncIterator]());
  for (let head = await intake.take(PIECE_HEAD_BYTES); head.length > 0; head = await intake.take(PIECE_HEAD_BYTES)) {
    yield { body: await intake.take(head.readUInt32BE()), percent: head[PIECE_HEAD_BYTES - 1] };
  }
}

/** Every user of the node, with their id. `system` is a connection to that database. */
export async function usersOf(system: Client): Promise<readonly SavedUser[]> {
  const bodies: Buffer[] = [];
  for await (const { body } of piecesFrom(system)) bodies.push(body);
  return (JSON.parse(bodies[0].toString()) as Description).users;
}
