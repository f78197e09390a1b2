// What a node tells a stranger about a user's name, before any password is checked.
import pg from 'pg';
import type { TestNode } from './node.ts';

/** The salt and the count of iterations. */
export async function offeredSalt(node: TestNode, user: string): Promise<string> {
  const client = new pg.Client({ host: '127.0.0.1', port: node.pgPort, user, password: 'wrong' });
  let challenge = '';
  client.connection.on('authenticationSASLContinue', ({ data }) => {
    challenge = data;
  });
  await client.connect().catch(() => {});
  return (/,(s=.+)$/.exec(challenge) as string[])[1];
}
