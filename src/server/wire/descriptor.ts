// Node cannot move a socket between threads, but threads share descriptors.
import type { Socket } from 'node:net';
import koffi from 'koffi';
import { SqlError, SqlState } from '../../base/errors.ts';

const F_DUPFD_CLOEXEC = process.platform === 'darwin' ? 67 : 1030;
const fcntl = koffi.load(null).func('int fcntl(int fd, int command, ...)');

export function descriptorOf(socket: Socket): number {
  return (socket as Socket & { _handle: { fd: number } })._handle.fd;
}

/** A second descriptor for the same connection, which the caller must close. */
export function duplicate(descriptor: number): number {
  const copy: number = fcntl(descriptor, F_DUPFD_CLOEXEC, 'int', 0);
  if (copy >= 0) return copy;
  throw new SqlError(SqlState.insufficientResources, 'the node has no file descriptor left for this connection', {
    hint: 'Close some connections, or raise the limit on open files (ulimit -n).',
  });
}
