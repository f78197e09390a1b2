// Node cannot move a socket between threads, but threads share descriptors.
import type { Server, Socket } from 'node:net';
import koffi from 'koffi';
import { SqlError, SqlState } from '../../base/errors.ts';

const F_DUPFD_CLOEXEC = process.platform === 'darwin' ? 67 : 1030;
const AF_UNIX = 1;
const SOCK_STREAM = 1;

const libc = koffi.load(null);
const fcntl = libc.func('int fcntl(int fd, int command, ...)');
const socketpair = libc.func('int socketpair(int domain, int type, int protocol, void *descriptors)');

export function descriptorOf(socket: Socket | Server): number {
  return (socket as unknown as { _handle: { fd: number } })._handle.fd;
}

/** A second descriptor for the same connection, which the caller must close. */
export function duplicate(descriptor: number): number {
  const copy: number = fcntl(descriptor, F_DUPFD_CLOEXEC, 'int', 0);
  if (copy < 0) throw exhausted();
  return copy;
}

export function socketPair(): Int32Array {
  const descriptors = new Int32Array(2);
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, descriptors) < 0) throw exhausted();
  return descriptors;
}

function exhausted(): SqlError {
  return new SqlError(SqlState.insufficientResources, 'the node has no file descriptor left for this connection', {
    hint: 'Close some connections, or raise the limit on open files (ulimit -n).',
  });
}
