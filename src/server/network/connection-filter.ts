// Has Linux ignore a share of the attempts to connect from some addresses, so that the node never hears of them.
// TCP repeats such an attempt a second later. Packets of open connections always pass.
import type { Server, Socket } from 'node:net';
import ipaddr from 'ipaddr.js';
import koffi from 'koffi';
import { descriptorOf } from './descriptor.ts';

/** One instruction of a classic BPF program, whose jumps count the instructions to skip. */
type Instruction = readonly [code: number, ifTrue: number, ifFalse: number, operand: number];

const Code = { loadWord: 0x20, loadByte: 0x30, and: 0x54, ifEqual: 0x15, ifAtLeast: 0x35, result: 0x06 } as const;
const PASS: Instruction = [Code.result, 0, 0, 0xffff_ffff];
const DROP: Instruction = [Code.result, 0, 0, 0];
/** A program's offsets count from the TCP header, except for these two. */
const IP_HEADER = -0x10_0000;
const RANDOM_WORD = -0x1000 + 56;
const TCP_FLAGS = 13;
const [SYN, ACK] = [0x02, 0x10];
const IP = { ipv4: { version: 0x40, source: 12 }, ipv6: { version: 0x60, source: 8 } };

const [SOL_SOCKET, SO_ATTACH_FILTER, SO_PEERNAME] = [1, 26, 28];
const FILTER_HEADER_BYTES = 16;
/** `sockaddr_in6` and `sockaddr_in`. The kernel refuses a buffer that is longer than its answer. */
const PEER_FORMS = [
  { bytes: 28, start: 8, end: 24 },
  { bytes: 16, start: 4, end: 8 },
];

const isLinux = process.platform === 'linux';
const libc = koffi.load(null);
const setsockopt = libc.func('int setsockopt(int fd, int level, int name, void *value, uint32_t length)');
const getsockopt = libc.func('int getsockopt(int fd, int level, int name, void *value, _Inout_ uint32_t *length)');

/** Unlike `remoteAddress`, it also names a client that reset its connection before that was accepted. */
export function addressOf(socket: Socket): string {
  if (socket.remoteAddress !== undefined || socket.destroyed || !isLinux) return socket.remoteAddress ?? '';
  for (const { bytes, start, end } of PEER_FORMS) {
    const peer = Buffer.alloc(bytes);
    if (getsockopt(descriptorOf(socket), SOL_SOCKET, SO_PEERNAME, peer, [bytes]) !== 0) continue;
    return ipaddr.fromByteArray([...peer.subarray(start, end)]).toString();
  }
  return '';
}

/** Replaces the server's filter. `shares` has, for each address, the fraction of its attempts to ignore. */
export function filterConnections(server: Server, shares: ReadonlyMap<string, number>): void {
  if (!isLinux || !server.listening) return;
  const program: Instruction[] = [
    [Code.loadByte, 0, 0, TCP_FLAGS],
    [Code.and, 0, 0, SYN | ACK],
    [Code.ifEqual, 1, 0, SYN],
    PASS,
    ...[...shares].flatMap(([address, share]) => ruleFor(address, share)),
    PASS,
  ];
  // The header points to the instructions. They share a buffer, so that the collector cannot free them before the call.
  const buffer = new ArrayBuffer(FILTER_HEADER_BYTES + 8 * program.length);
  const words = program.flatMap(([code, yes, no, operand]) => [code | (yes << 16) | (no << 24), operand]);
  new Uint32Array(buffer, FILTER_HEADER_BYTES).set(words);
  const header = new BigUint64Array(buffer, 0, 2);
  header.set([BigInt(program.length), koffi.address(header) + BigInt(FILTER_HEADER_BYTES)]);
  setsockopt(descriptorOf(server), SOL_SOCKET, SO_ATTACH_FILTER, header, FILTER_HEADER_BYTES);
}

/** Decides for a packet from this address, and goes on to the next rule for any other. */
function ruleFor(address: string, share: number): Instruction[] {
  const ip = ipaddr.process(address);
  const { version, source } = IP[ip.kind()];
  const bytes = Buffer.from(ip.toByteArray());
  let rule: Instruction[] = [
    [Code.loadWord, 0, 0, RANDOM_WORD],
    [Code.ifAtLeast, 1, 0, Math.floor(share * 0xffff_ffff)],
    DROP,
    PASS,
  ];
  for (let at = 0; at < bytes.length; at += 4) {
    rule = [
      [Code.loadWord, 0, 0, IP_HEADER + source + at],
      [Code.ifEqual, 0, rule.length, bytes.readUInt32BE(at)],
      ...rule,
    ];
  }
  return [[Code.loadByte, 0, 0, IP_HEADER], [Code.and, 0, 0, 0xf0], [Code.ifEqual, 0, rule.length, version], ...rule];
}
