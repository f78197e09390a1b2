// A disk that a test can fill.
import { spawnSync } from 'node:child_process';
import { tmpdir } from 'node:os';

/** Runs a command with a small file system of its own on a folder. */
export function onSmallDisk(folder: string, sizeMb = 48): string[] {
  return ['unshare', '-Urm', 'sh', '-c', `mount -t tmpfs -o size=${sizeMb}m none "$0" && exec "$@"`, folder];
}

const [unshare, ...probe] = onSmallDisk(tmpdir());
export const mayMount = spawnSync(unshare, [...probe, 'true']).status === 0;
if (!mayMount) process.stderr.write('SKIPPED the test of a full disk: it needs unshare and user namespaces\n');
