// `stint backup` and `stint restore`.
import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import { addConnectionFlags, type ConnectionFlags } from '../client/connection.ts';
import { connectorFor, interruption, namedDatabases } from '../client/maintenance.ts';
import { save } from '../client/save.ts';
import { flag, nonEmpty } from '../flags/values.ts';

interface BackupFlags extends ConnectionFlags {
  readonly all?: boolean;
  readonly except?: string[];
  readonly output?: string;
  readonly quiet?: boolean;
}

interface RestoreFlags extends ConnectionFlags {
  readonly as?: string;
  readonly owner?: string;
  readonly withUsers?: boolean;
  readonly skipCheck?: boolean;
  readonly list?: boolean;
  readonly quiet?: boolean;
}

async function backup(names: string[], flags: BackupFlags, command: Command): Promise<void> {
  const named = namedDatabases(names, flags);
  if (flags.all ? names.length > 0 : named.length === 0) command.error('error: either name databases or give --all');
  if (flags.except && !flags.all) command.error('error: --except needs --all');
  if (!flags.output && process.stdout.isTTY) command.error('error: give --output, or redirect the standard output');
  const [{ Backup }, { encodeBackup }] = await Promise.all([import('./backup.ts'), import('./format.ts')]);
  const job = new Backup(await connectorFor(flags, 'stint backup'), interruption(), flags.quiet);
  const bytes = encodeBackup(flags.all ? job.all(flags.except ?? []) : job.only(named));
  const { failures } = job;
  const path = await (flags.output
    ? save(bytes, flags.output, () => failures.length === 0)
    : pipeline(bytes, process.stdout));
  if (failures.length === 0) return;
  const [{ describeFailure }, { printable }] = await Promise.all([
    import('./contents.ts'),
    import('../terminal/table.ts'),
  ]);
  const kept = flags.output && path !== flags.output ? `, and ${flags.output} is as it was` : '';
  const lines = failures.map((failure) => `\n  ${printable(describeFailure(failure))}`);
  throw new Error(
    `the backup is incomplete. The other databases are in ${path ?? 'the output'}${kept}.${lines.join('')}`,
  );
}

async function restore(file: string, names: string[], flags: RestoreFlags, command: Command): Promise<void> {
  const [{ Restore }, { listing, readContents }] = await Promise.all([import('./restore.ts'), import('./contents.ts')]);
  const contents = await readContents(file, flags.quiet);
  const missing = names.find((name) => !contents.databases.has(name));
  const failed = contents.failures.find(({ name }) => name === missing);
  if (failed) throw new Error(`database "${missing}" could not be saved in this backup: ${failed.failure}`);
  if (missing !== undefined) throw new Error(`the backup has no database "${missing}"; --list shows what it has`);
  if (flags.list) return void process.stdout.write(listing(contents));
  const chosen = new Set(names.length > 0 ? names : contents.databases.keys());
  if (flags.as && chosen.size !== 1) command.error('error: --as needs exactly one database; name it after the file');
  const connector = await connectorFor(flags, 'stint restore');
  const job = new Restore(connector, interruption(), flags.skipCheck ?? false, flags.quiet);
  const { databases, system, failures } = contents;
  const isWhole = names.length === 0 && !flags.as;
  const request = {
    databases: [...databases.values()]
      .filter(({ name }) => chosen.has(name))
      .map((saved) => ({ saved, name: flags.as ?? saved.name })),
    system: isWhole ? system : undefined,
    owner: flags.owner,
    withUsers: flags.withUsers ?? false,
  };
  await job.run(file, request, isWhole ? failures : []);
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
  stint restore node.stint --list`;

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
    .description('create databases from a backup')
    .argument('<file>', 'from `stint backup`')
    .argument('[databases...]', 'only these, instead of all that it holds')
    .addOption(flag('--as <name>', 'a new name for one database').argParser(nonEmpty))
    .addOption(
      flag('--owner <user>', 'who owns the restored databases, in place of their saved owners').argParser(nonEmpty),
    )
    .addOption(flag('--with-users', 'create every missing user, even an administrator or with --as'))
    .addOption(flag('--skip-check', 'restore a database that was saved with a problem, such as a wrong index entry'))
    .addOption(flag('--list', 'only verify the file and list what it holds; needs no node').conflicts('as'))
    .addOption(quiet);
  addConnectionFlags(restoreCommand).addHelpText('after', RESTORE_HELP).action(restore);
}
