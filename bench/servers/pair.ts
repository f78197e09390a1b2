import { type Database, withDatabase } from './database.ts';
import { withServer } from './server.ts';
import { peer, subject, type Targets } from './target.ts';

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
