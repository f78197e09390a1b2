// `stint check`.
import type { Command } from 'commander';
import { SYSTEM_DATABASE } from '../catalog/databases.ts';
import { addConnectionFlags, type ConnectionFlags } from './client/connection.ts';
import { type Connector, connectorFor, databaseNames, isGone, namedDatabases, using } from './client/maintenance.ts';
import { flag } from './flags/values.ts';

interface CheckFlags extends ConnectionFlags {
  readonly quiet?: boolean;
}

async function problemsOf(connector: Connector, database: string): Promise<string[]> {
  const { rows } = await using(connector(database), (client) => client.query('CHECK DATABASE'));
  return rows.map(({ object, problem }) => `${object}: ${problem}`);
}

async function check(names: string[], flags: CheckFlags): Promise<void> {
  const [{ counted }, { printable }] = await Promise.all([
    import('./terminal/progress.ts'),
    import('./terminal/table.ts'),
  ]);
  const connector = await connectorFor(flags, 'stint check');
  const named = namedDatabases(names, flags);
  const databases = named.length > 0 ? named : await using(connector(SYSTEM_DATABASE), databaseNames);
  let failed = 0;
  for (const database of databases) {
    // A store that does not even open must not hide the state of the others.
    const problems = await problemsOf(connector, database).catch((error: Error) =>
      named.length === 0 && isGone(error) ? undefined : [error.message],
    );
    if (!problems) continue;
    if (problems.length > 0) failed++;
    else if (!flags.quiet) process.stdout.write(`${printable(database)}: ok\n`);
    for (const problem of problems) process.stdout.write(`${printable(`${database}: ${problem}`)}\n`);
  }
  if (failed > 0) throw new Error(`${failed} of ${counted(databases.length, 'database')} did not pass`);
  if (databases.length === 0 && !flags.quiet) process.stderr.write('There are no databases to check.\n');
}

export function addCheckCommand(program: Command): void {
  const command = program
    .command('check')
    .description('verify checksums, trees, indexes and page counts, while the databases serve')
    .argument('[databases...]', 'by default the one that --url names, or else all')
    .addOption(flag('-q, --quiet', 'print only problems'));
  addConnectionFlags(command).addHelpText('after', '\nIt exits with 1 if it finds a problem.').action(check);
}
