import { once } from 'node:events';
import type { AddressInfo, Server } from 'node:net';
import { log } from '../reporting/log.ts';

/** Connections that the kernel holds until they are accepted. Linux caps it at `somaxconn`. */
const BACKLOG = 4096;

/** Gives the port. `flag` is the one that sets it. */
export async function listen(server: Server, host: string, port: number, flag: string): Promise<number> {
  try {
    await once(server.listen({ host, port, backlog: BACKLOG }), 'listening');
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'EADDRINUSE')
      throw new Error(`port ${port} on ${host} is already in use; choose another with ${flag}`);
    throw new Error(`cannot listen on port ${port} of ${host}: ${message}`);
  }
  server.on('error', (error) => log.error({ err: error }, 'a connection could not be accepted'));
  return (server.address() as AddressInfo).port;
}
