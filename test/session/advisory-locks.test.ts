// What the scripts cannot reach: advisory locks while their database is closed, or is asked to move.
import { expect, test } from 'vitest';
import type { Client } from '../../src/session/protocol/contract.ts';
import { openSession } from '../../src/session/session.ts';
import { Embedded, NO_SERVICES, query } from '../storage/embedded.ts';

test("a session's lock outlasts the store, and keeps the session on its executor", async () => {
  const database = (await Embedded.start(64)).create();
  const login = {
    sessionId: 2,
    userId: '',
    userName: 'admin',
    isAdministrator: true,
    clientAddress: '',
    parameters: {},
  };
  const client: Partial<Client> = { describe() {}, complete() {}, parameterChanged() {}, *rows() {} };
  const holder = openSession(NO_SERVICES, database, login, client as Client);
  expect(holder.isPortable).toBe(true);
  await new Promise<void>((done) => holder.run(holder.query('SELECT pg_advisory_lock(1)'), done));
  expect(holder.isPortable).toBe(false);
  expect(database.handle.isIdle).toBe(true);
  await database.handle.close();
  expect(await query(database, 'SELECT pg_try_advisory_lock(1)')).toEqual([[false]]);
  holder.close();
  expect(await query(database, 'SELECT pg_try_advisory_lock(1)')).toEqual([[true]]);
  expect(database.handle.locks.isEmpty).toBe(true);
});
