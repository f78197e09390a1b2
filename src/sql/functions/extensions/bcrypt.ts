// bcrypt, as a task. One hash takes from milliseconds to days, and the libraries pause at best ten times a second.

import { sliceOver, type Task } from '../../../base/task.ts';

/** Blowfish's state: 18 subkeys, and then four tables of 256 words. */
const SUBKEYS = 18;
const WORDS = SUBKEYS + 4 * 256;
const UNITS_PER_EXPANSION = 600;
const PLAINTEXT = 'OrpheanBeholderScryDoubt';
const HASH_BYTES = 23;

/** The state starts as the fraction of pi, which Machin's formula gives. */
let initialState: Int32Array | undefined;

function* arctangentOfInverse(inverse: bigint, one: bigint): Task<bigint> {
  let sum = 0n;
  for (let power = one / inverse, odd = 1n; power !== 0n; power /= -inverse * inverse, odd += 2n) {
    sum += power / odd;
    if (sliceOver(100)) yield;
  }
  return sum;
}

function* fractionOfPi(): Task<Int32Array> {
  const one = 1n << BigInt(32 * (WORDS + 1));
  const pi = 16n * (yield* arctangentOfInverse(5n, one)) - 4n * (yield* arctangentOfInverse(239n, one));
  return wordsOf(Buffer.from(pi.toString(16).slice(1), 'hex'), WORDS);
}

/** Goes round the bytes as often as it must. */
function wordsOf(bytes: Buffer, count: number): Int32Array {
  const repeated = Buffer.alloc(4 * count, bytes);
  return Int32Array.from({ length: count }, (_, at) => repeated.readInt32BE(4 * at));
}

/** In place, on the two words from `at`. */
function encipher(state: Int32Array, block: Int32Array, at: number): void {
  let left = block[at];
  let right = block[at + 1];
  for (let round = 0; round < 16; round++) {
    const half = left ^ state[round];
    const sum = state[SUBKEYS + (half >>> 24)] + state[SUBKEYS + 256 + ((half >>> 16) & 255)];
    left = right ^ ((sum ^ state[SUBKEYS + 512 + ((half >>> 8) & 255)]) + state[SUBKEYS + 768 + (half & 255)]);
    right = half;
  }
  block[at] = right ^ state[17];
  block[at + 1] = left ^ state[16];
}

const NO_SALT = new Int32Array(4);

function expand(state: Int32Array, key: Int32Array, salt: Int32Array): void {
  for (let at = 0; at < SUBKEYS; at++) state[at] ^= key[at];
  const block = new Int32Array(2);
  for (let at = 0; at < WORDS; at += 2) {
    block[0] ^= salt[at & 3];
    block[1] ^= salt[(at + 1) & 3];
    encipher(state, block, 0);
    state[at] = block[0];
    state[at + 1] = block[1];
  }
}

/** The salt has 16 bytes. Only the first 72 of the password count. */
export function* bcrypt(password: Buffer, saltBytes: Buffer, cost: number): Task<Buffer> {
  const initial = initialState ?? (yield* fractionOfPi());
  initialState = initial;
  const state = initial.slice();
  const key = wordsOf(Buffer.concat([password.subarray(0, 4 * SUBKEYS), Buffer.of(0)]), SUBKEYS);
  const salt = wordsOf(saltBytes, SUBKEYS);
  expand(state, key, salt);
  for (let step = 0; step < 2 ** (cost + 1); step++) {
    expand(state, step % 2 === 0 ? key : salt, NO_SALT);
    if (sliceOver(UNITS_PER_EXPANSION)) yield;
  }
  const text = wordsOf(Buffer.from(PLAINTEXT), PLAINTEXT.length / 4);
  for (let round = 0; round < 64; round++) for (let at = 0; at < text.length; at += 2) encipher(state, text, at);
  const hash = Buffer.alloc(PLAINTEXT.length);
  for (const [at, word] of text.entries()) hash.writeInt32BE(word, 4 * at);
  return hash.subarray(0, HASH_BYTES);
}
