// `stint reset-password`, for whoever has the data folder or the cluster's etcd, and no password.
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Command } from 'commander';
import { LIMITS } from '../base/limits.ts';
import { ADMIN_USER } from '../catalog/contract.ts';
import { addEtcdFlags, type EtcdFlags, etcdSettings } from './flags/cluster.ts';
import { flag, nonEmpty } from './flags/values.ts';

interface ResetFlags extends EtcdFlags {
  readonly dataDir: string;
}

/** Files that root made in the folder would keep its node from starting. */
async function becomeOwnerOf(folder: string): Promise<void> {
  if (process.geteuid?.() !== 0 || !existsSync(folder)) return;
  const { uid, gid } = await stat(folder);
  process.setgid?.(gid);
  process.setuid?.(uid);
}

async function resetPassword(name: string, flags: ResetFlags, command: Command): Promise<void> {
  const { resetInCluster, resetInFolder } = await import('../server/reset-password.ts');
  const { STINT_NEW_PASSWORD, STINT_ADMIN_PASSWORD } = process.env;
  const given = STINT_NEW_PASSWORD || (name === ADMIN_USER && STINT_ADMIN_PASSWORD) || undefined;
  const password = given ?? randomBytes(16).toString('hex');
  if (Buffer.byteLength(password) > LIMITS.passwordBytes) {
    command.error(`error: a password has at most ${LIMITS.passwordBytes} bytes`);
  }
  const etcd = etcdSettings(flags, command)?.etcd;
  await becomeOwnerOf(flags.dataDir);
  const user = await (etcd ? resetInCluster(etcd, name, password) : resetInFolder(flags.dataDir, name, password));
  if (given)
    process.stderr.write(
      `The password of "${name}" is now ${STINT_NEW_PASSWORD ? 'STINT_NEW_PASSWORD' : 'STINT_ADMIN_PASSWORD'}.\n`,
    );
  else process.stdout.write(`${password}\n`);
  if (!user.canLogIn) process.stderr.write(`warning: "${name}" is NOLOGIN, which an administrator can change\n`);
  if (name !== ADMIN_USER || !existsSync(join(flags.dataDir, 'catalog'))) return;
  // The other commands log in with this file, so it must not keep the old password.
  const file = join(flags.dataDir, 'admin-password');
  await rm(file, { force: true });
  if (given) return;
  await writeFile(file, `${password}\n`, { mode: 0o600, flush: true });
  process.stderr.write(`The new password is also in ${file}.\n`);
}

const HELP = `
Stop a lone node first. For a cluster give --etcd; its nodes can keep running.
The password is STINT_NEW_PASSWORD or, for admin, STINT_ADMIN_PASSWORD. Otherwise one is generated and printed.`;

export function addResetPasswordCommand(program: Command): void {
  const command = program
    .command('reset-password')
    .description('give a user a new password, without logging in')
    .argument('[user]', 'whose', ADMIN_USER)
    .addOption(flag('--data-dir <path>', "the node's data folder").argParser(nonEmpty).default('./stint-data'));
  addEtcdFlags(command, "reset it in this etcd's cluster").addHelpText('after', HELP).action(resetPassword);
}
