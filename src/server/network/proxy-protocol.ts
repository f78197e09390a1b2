// HAProxy's PROXY protocol, versions 1 and 2, by which a load balancer names the client behind each connection.
// Only listed addresses are believed, and each of their connections must start with the header.
import { BlockList, isIP, type Server, type Socket } from 'node:net';
import { type TLSSocket, Server as TlsServer } from 'node:tls';
import ipaddr from 'ipaddr.js';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { log } from '../reporting/log.ts';
import { addressOf } from './connection-filter.ts';

const TEXT_START = Buffer.from('PROXY ');
const TEXT_BYTES = 107;
const TEXT_HEADER = /^PROXY (?:UNKNOWN.*|TCP[46] (\S+) \S+ \d+ \d+)$/;
const BINARY_START = Buffer.from('\r\n\r\n\0\r\nQUIT\n');
const BINARY_BYTES = 16;
const [LOCAL, PROXIED] = [0x20, 0x21];
/** By the header's family: IPv4 and IPv6. */
const ADDRESS_BYTES = [0, 4, 16];

/** `address` is absent where the balancer speaks for itself, as in a health check. */
type Header = { readonly bytes: number; readonly address?: string } | 'incomplete' | 'invalid';

export type AddressTest = (address: string) => boolean;

/** For a list like `10.0.0.5,10.1.0.0/16`. Throws if an item is neither an address nor a range. */
export function listedAddresses(list: string): AddressTest {
  const listed = new BlockList();
  const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIP(address) === 4 ? 'ipv4' : 'ipv6');
  for (const item of list.split(',')) {
    const [, address = '', bits] = /^([^/]+)(?:\/(\d+))?$/.exec(item.trim()) ?? [];
    const most = isIP(address) === 4 ? 32 : 128;
    if (!isIP(address) || Number(bits) > most)
      throw new SqlError(SqlState.invalidParameterValue, `"${item}" is not an IP address or range`);
    listed.addSubnet(address, Number(bits ?? most), familyOf(address));
  }
  return (address) => address !== '' && listed.check(address, familyOf(address));
}

function beginsLike(bytes: Buffer, start: Buffer): boolean {
  return start.subarray(0, bytes.length).equals(bytes.subarray(0, start.length));
}

export function readHeader(bytes: Buffer): Header {
  if (beginsLike(bytes, BINARY_START)) return readBinary(bytes);
  if (!beginsLike(bytes, TEXT_START)) return 'invalid';
  const end = bytes.subarray(0, TEXT_BYTES).indexOf('\r\n');
  if (end < 0) return bytes.length < TEXT_BYTES ? 'incomplete' : 'invalid';
  const match = TEXT_HEADER.exec(bytes.toString('latin1', 0, end));
  return match && (match[1] === undefined || isIP(match[1])) ? { bytes: end + 2, address: match[1] } : 'invalid';
}

function readBinary(bytes: Buffer): Header {
  if (bytes.length < BINARY_BYTES) return 'incomplete';
  const [command, family, size] = [bytes[12], bytes[13] >> 4, BINARY_BYTES + bytes.readUInt16BE(14)];
  const addressBytes = command === PROXIED ? (ADDRESS_BYTES[family] ?? 0) : 0;
  if ((command !== LOCAL && command !== PROXIED) || size < BINARY_BYTES + 2 * addressBytes) return 'invalid';
  if (size > LIMITS.loginMessageBytes) return 'invalid';
  if (bytes.length < size) return 'incomplete';
  const source = [...bytes.subarray(BINARY_BYTES, BINARY_BYTES + addressBytes)];
  return { bytes: size, address: addressBytes > 0 ? ipaddr.fromByteArray(source).toString() : undefined };
}

/** Call it once the server has its listeners for connections. From then on a socket's `remoteAddress` is the client's. */
export function acceptProxyProtocol(server: Server, isBalancer: AddressTest): void {
  const listeners = server.listeners('connection');
  const serve = (socket: Socket): void => {
    for (const listener of listeners) listener.call(server, socket);
  };
  server.removeAllListeners('connection').on('connection', (socket: Socket) => {
    if (isBalancer(addressOf(socket))) awaitHeader(socket, serve);
    else serve(socket);
  });
  if (!(server instanceof TlsServer)) return;
  server.prependListener('secureConnection', (socket: TLSSocket) => {
    setAddress(socket, (socket as TLSSocket & { _parent: Socket })._parent.remoteAddress);
  });
}

/** Undefined behind a load balancer, whose own port would say nothing of the client. */
export function clientPortOf(socket: Socket): number | undefined {
  return Object.hasOwn(socket, 'remoteAddress') ? undefined : socket.remotePort;
}

function setAddress(socket: Socket, address: string | undefined): void {
  if (address !== undefined) Object.defineProperty(socket, 'remoteAddress', { value: address });
}

function awaitHeader(socket: Socket, serve: (socket: Socket) => void): void {
  let received = Buffer.alloc(0);
  const giveUp = (): void => void socket.destroy();
  const timer = setTimeout(giveUp, LIMITS.loginMs).unref();
  const take = (): void => {
    for (let chunk = socket.read(); chunk !== null; chunk = socket.read()) received = Buffer.concat([received, chunk]);
    const header = readHeader(received);
    if (header === 'incomplete') return;
    clearTimeout(timer);
    socket.off('readable', take).off('end', giveUp);
    if (header === 'invalid') {
      log.debug({ balancer: socket.remoteAddress }, 'a connection from a load balancer has no PROXY header');
      giveUp();
      return;
    }
    setAddress(socket, header.address);
    socket.unshift(received.subarray(header.bytes));
    // A stream notices that it has lost a listener only at the next tick, and until then cannot be resumed.
    process.nextTick(serve, socket);
  };
  socket.on('readable', take).on('end', giveUp).on('error', giveUp);
}
