// `stint backup` and `stint restore`.
import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import { addConnectionFlags, type ConnectionFlags } from '../client/connection.ts';
import { connectorFor, interruption, namedDatabases } from '../client/maintenance.ts';
import { save } from '../client/save.ts';
import { addArchiveFlags, moment } from '../flags/archive.ts';
import { flag, nonEmpty } from '../flags/values.ts';
import type { RestoreFlags } from './restore-flags.ts';

interface BackupFlags extends ConnectionFlags {
  readonly all?: boolean;
  readonly except?: string[];
  readonly output?: string;
  readonly quiet?: boolean;
}

async function backup(names: string[], flags: BackupFlags, command: Command): Promise<void> {
  const named = namedDatabases(names, flags);
  if (flags.all ? names.length > 0 : named.length === 0) command.error('error: either name databases or give --all');
  if (flags.except && !flags.all) command.error('error: --except needs --all');
  const output = flags.output === '-' ? undefined : flags.output;
  if (!output && process.stdout.isTTY) command.error('error: give --output, or redirect the standard output');
  const [{ Backup }, { encodeBackup }] = await Promise.all([import('./backup.ts'), import('./format.ts')]);
  const job = new Backup(await connectorFor(flags, 'stint backup'), interruption(), flags.quiet);
  const bytes = encodeBackup(flags.all ? job.all(flags.except ?? []) : job.only(named));
  const { failures } = job;
  const path = await (output ? save(bytes, output, () => failures.length === 0) : pipeline(bytes, process.stdout));
  if (failures.length === 0) return;
  const [{ describeFailure }, { printable }] = await Promise.all([
    import('./contents.ts'),
    import('../terminal/table.ts'),
  ]);
  const kept = output && path !== output ? `, and ${output} is as it was` : '';
  const lines = failures.map((failure) => `\n  ${printable(describeFailure(failure))}`);
  throw new Error(
    `the backup is incomplete. The other databases are in ${path ?? 'the output'}${kept}.${lines.join('')}`,
  );
}

async function restore(
  first: string | undefined,
  rest: string[],
  flags: RestoreFlags,
  command: Command,
): Promise<void> {
  // STINT_ARCHIVE may be set for the node's sake, and must not turn the name of a file into that of a database.
  if (command.getOptionValueSource('archive') === 'cli') {
    const { restoreArchive } = await import('./from-archive.ts');
    return restoreArchive(first === undefined ? [] : [first, ...rest], flags);
  }
  if (first === undefined) command.error("error: missing required argument 'file'; name a backup, or give --archive");
  if (flags.asOf !== undefined || flags.fromNode) command.error('error: --as-of and --from-node need --archive');
  const { restoreFile } = await import('./from-file.ts');
  await restoreFile(first, rest, flags);
}

const BACKUP_HELP = `
Examples:
  stint backup shop -o shop.stint
  stint backup --all -o node.stint`;

const RESTORE_HELP = `
A damaged file is refused, and a database that exists is never overwritten.
Nobody gets a saved user's rights by having the same name.

Examples:
  stint restore node.stint
  stint restore node.stint shop --as shop_copy
  stint restore node.stint --list
  gunzip -c shop.stint.gz | stint restore -
  stint restore --archive s3://bucket/stint
  stint restore --archive s3://bucket/stint shop --as shop_before --as-of '2027-01-05 14:02:00Z'`;

export function addBackupCommands(program: Command): void {
  const quiet = flag('-q, --quiet', 'print no progress');
  const backupCommand = program
    .command('backup')
    .description('save databases with their options and users, while they serve')
    .argument('[databases...]', 'unless --url names one')
    .addOption(flag('--all', 'every database and user, and what ALTER SYSTEM has set'))
    .addOption(flag('--except <databases...>', 'with --all, leave these out'))
    .addOption(flag('-o, --output <file>', 'instead of the standard output').argParser(nonEmpty))
    .addOption(quiet);
  addConnectionFlags(backupCommand).addHelpText('after', BACKUP_HELP).action(backup);
  const restoreCommand = program
    .command('restore')
    .description('create databases from a backup or an archive')
    .argument('[file]', 'from `stint backup`, or - for the standard input; none with --archive')
    .argument('[databases...]', 'only these, instead of all that it holds')
    .addOption(flag('--as <name>', 'a new name for one database').argParser(nonEmpty))
    .addOption(
      flag('--owner <user>', 'who owns the restored databases, in place of their saved owners').argParser(nonEmpty),
    )
    .addOption(flag('--with-users', 'create every missing user, even an administrator or with --as'))
    .addOption(flag('--skip-check', 'restore a database that was saved with a problem, such as a wrong index entry'))
    .addOption(flag('--as-of <time>', 'with --archive, the moment to restore instead of the latest').argParser(moment))
    .addOption(flag('--from-node <id>', 'with --archive, whose databases to restore').argParser(nonEmpty))
    .addOption(flag('--list', 'only verify the file and list what it holds; needs no node').conflicts('as'))
    .addOption(quiet);
  addArchiveFlags(restoreCommand, 'restore from this folder or s3://bucket/prefix');
  addConnectionFlags(restoreCommand).addHelpText('after', RESTORE_HELP).action(restore);
}
