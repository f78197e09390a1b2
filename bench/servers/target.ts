import { type Database, withDatabase } from './database.ts';
import { startPostgres } from './postgres.ts';
import { givenServer, type Server, withServer } from './server.ts';
import { startStint } from './stint.ts';

/** The servers that the user named. The harness starts its own in place of any that is absent. */
export interface Targets {
  readonly url?: string;
  readonly httpUrl?: string;
  readonly pid?: number;
  readonly postgresUrl?: string;
}

export function subject({ url, httpUrl, pid }: Targets): Promise<Server> {
  return url === undefined ? startStint() : givenServer(url, httpUrl, pid);
}

/** One that the harness starts gets as large a cache as Stint has by default. */
export function peer({ postgresUrl }: Targets, connections: number): Promise<Server> {
  if (postgresUrl !== undefined) return givenServer(postgresUrl);
  return startPostgres({ shared_buffers: '512MB', max_connections: Math.max(100, connections + 10) });
}

/** A database on Stint and one on PostgreSQL, both up for as long as `use` runs. */
export function withPair<Result>(
  targets: Targets,
  connections: number,
  use: (stint: Database, postgres: Database) => Promise<Result>,
): Promise<Result> {
  return withServer(peer(targets, connections), (postgres) =>
    withServer(subject(targets), (stint) =>
      withDatabase(stint, (ours) => withDatabase(postgres, (theirs) => use(ours, theirs))),
    ),
  );
}
