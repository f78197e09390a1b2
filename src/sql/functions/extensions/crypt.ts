// pgcrypto's hashes of passwords. A salt's prefix says which scheme it is for.

import { createHash, randomBytes } from 'node:crypto';
import { createRequire } from 'node:module';
import { unsupported } from '../../../base/errors.ts';
import { LIMITS, overLimit } from '../../../base/limits.ts';
import { sliceOver, type Task } from '../../../base/task.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { bcrypt } from './bcrypt.ts';

const desCrypt: (password: number[], salt: string) => string = createRequire(import.meta.url)('unix-crypt-td-js');
const UNITS_PER_DES = 20_000;

const BASE64 = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/';
const BCRYPT_DIGITS = `./${BASE64.slice(0, 62)}`;
const CRYPT_DIGITS = `./${BASE64.slice(52, 62)}${BASE64.slice(0, 52)}`;

function translate(text: string, from: string, to: string): string {
  return Array.from(text, (digit) => to[from.indexOf(digit)] ?? '').join('');
}

const toBcrypt = (bytes: Buffer): string => translate(bytes.toString('base64'), BASE64, BCRYPT_DIGITS);
const randomDigits = (count: number): string =>
  Array.from(randomBytes(count), (byte) => CRYPT_DIGITS[byte & 63]).join('');

/** Up to three bytes at a time, each group with its low digits first. */
function toCrypt(hash: Buffer, groups: readonly (readonly number[])[]): string {
  return groups
    .flatMap((group) => {
      const value = group.reduce((sum, at) => sum * 256 + hash[at], 0);
      return Array.from({ length: group.length + 1 }, (_, digit) => CRYPT_DIGITS[(value >> (6 * digit)) & 63]);
    })
    .join('');
}

function* blowfishCrypt(password: Buffer, setting: string): Task<string> {
  const [, prefix, cost, digits] = /^(\$2[aby]\$(\d\d)\$)([./A-Za-z\d]{22})/.exec(setting) ?? [];
  if (!(Number(cost) >= 4 && Number(cost) <= 31)) throw invalidParameter('invalid salt');
  const salt = Buffer.from(translate(digits, BCRYPT_DIGITS, BASE64), 'base64');
  return prefix + toBcrypt(salt) + toBcrypt(yield* bcrypt(password, salt, Number(cost)));
}

const EMPTY = Buffer.alloc(0);
const digestOf = (algorithm: string, ...pieces: Buffer[]): Buffer =>
  createHash(algorithm).update(Buffer.concat(pieces)).digest();
const lowBitsFirst = (length: number): boolean[] =>
  length === 0 ? [] : [...length.toString(2)].reverse().map((bit) => bit === '1');

/** The rounds that the MD5 and SHA schemes share. */
function* stretch(algorithm: string, first: Buffer, password: Buffer, salt: Buffer, rounds: number): Task<Buffer> {
  let hash = first;
  for (let round = 0; round < rounds; round++) {
    const [head, tail] = round % 2 === 1 ? [password, hash] : [hash, password];
    hash = digestOf(algorithm, head, round % 3 === 0 ? EMPTY : salt, round % 7 === 0 ? EMPTY : password, tail);
    if (sliceOver(30 + (password.length >> 3))) yield;
  }
  return hash;
}

const MD5_GROUPS = [[0, 6, 12], [1, 7, 13], [2, 8, 14], [3, 9, 15], [4, 10, 5], [11]];

function* md5Crypt(password: Buffer, setting: string): Task<string> {
  const [prefix] = /^\$1\$[^$]{0,8}/.exec(setting) as RegExpExecArray;
  const salt = Buffer.from(prefix.slice(3));
  const filler = Buffer.alloc(password.length, digestOf('md5', password, salt, password));
  const marks = lowBitsFirst(password.length).map((isSet) => (isSet ? Buffer.of(0) : password.subarray(0, 1)));
  const first = digestOf('md5', password, Buffer.from(prefix), filler, ...marks);
  return `${prefix}$${toCrypt(yield* stretch('md5', first, password, salt, 1000), MD5_GROUPS)}`;
}

/** A group takes one byte from each third of the hash, and each turns the order of the one before. */
function shaGroups(count: number, turn: number, rest: number[]): number[][] {
  const group = (_: unknown, at: number): number[] => [0, 1, 2].map((place) => at + count * ((place + turn * at) % 3));
  return [...Array.from({ length: count }, group), rest];
}

const SHA_SCHEMES = { '5': ['sha256', shaGroups(10, 2, [31, 30])], '6': ['sha512', shaGroups(21, 1, [63])] } as const;
const SHA_ROUNDS = { least: 1000, usual: 5000, most: 999_999_999 };

function* shaCrypt(password: Buffer, setting: string): Task<string> {
  const [, scheme, written, digits] = /^\$([56])\$(?:rounds=(\d+)\$)?([^$]{0,16})/.exec(setting) as RegExpExecArray;
  if (!/^[./A-Za-z\d]*$/.test(digits)) throw invalidParameter('invalid character in salt string');
  const [algorithm, groups] = SHA_SCHEMES[scheme as '5' | '6'];
  const rounds = Math.min(Math.max(Number(written ?? SHA_ROUNDS.usual), SHA_ROUNDS.least), SHA_ROUNDS.most);
  const salt = Buffer.from(digits);
  const other = digestOf(algorithm, password, salt, password);
  const marks = lowBitsFirst(password.length).map((isSet) => (isSet ? other : password));
  const first = digestOf(algorithm, password, salt, Buffer.alloc(password.length, other), ...marks);
  const scrambled = (bytes: Buffer, times: number): Buffer =>
    Buffer.alloc(bytes.length, digestOf(algorithm, ...Array<Buffer>(times).fill(bytes)));
  const hash = yield* stretch(
    algorithm,
    first,
    scrambled(password, password.length),
    scrambled(salt, 16 + first[0]),
    rounds,
  );
  return `$${scheme}$${written === undefined ? '' : `rounds=${rounds}$`}${digits}$${toCrypt(hash, groups)}`;
}

export function* crypt(text: string, setting: string): Task<string> {
  if (/^\$2[aby]\$/.test(setting))
    return yield* blowfishCrypt(Buffer.from(text.slice(0, LIMITS.passwordBytes)), setting);
  if (/^(_|\$2x\$)/.test(setting)) throw unsupported('the xdes and $2x$ schemes of crypt');
  const bytes = Buffer.byteLength(text);
  if (bytes > LIMITS.passwordBytes) throw overLimit('the length of the password', bytes, LIMITS.passwordBytes);
  const password = Buffer.from(text);
  if (setting.startsWith('$1$')) return yield* md5Crypt(password, setting);
  if (/^\$[56]\$/.test(setting)) return yield* shaCrypt(password, setting);
  if (!/^[./A-Za-z\d]{2}/.test(setting)) throw invalidParameter('invalid salt');
  const hash = desCrypt([...password.subarray(0, 8)], setting.slice(0, 2));
  if (sliceOver(UNITS_PER_DES)) yield;
  return hash;
}

interface SaltScheme {
  readonly rounds?: { readonly least: number; readonly usual: number; readonly most: number };
  make(rounds: number): string;
}

const SALTS = new Map<string, SaltScheme>([
  ['des', { make: () => randomDigits(2) }],
  ['md5', { make: () => `$1$${randomDigits(8)}` }],
  [
    'bf',
    {
      rounds: { least: 4, usual: 6, most: 31 },
      make: (cost) => `$2a$${String(cost).padStart(2, '0')}$${toBcrypt(randomBytes(16))}`,
    },
  ],
  ['sha256crypt', { rounds: SHA_ROUNDS, make: (rounds) => `$5$rounds=${rounds}$${randomDigits(16)}` }],
  ['sha512crypt', { rounds: SHA_ROUNDS, make: (rounds) => `$6$rounds=${rounds}$${randomDigits(16)}` }],
]);

/** 0 rounds stands for the usual number. */
export function generateSalt(name: string, given = 0): string {
  const key = name.slice(0, 20).toLowerCase();
  if (key === 'xdes') throw unsupported('the xdes scheme of crypt');
  const scheme = SALTS.get(key);
  if (!scheme) throw invalidParameter('gen_salt: Unknown salt algorithm');
  const { least = given, usual = given, most = given } = scheme.rounds ?? {};
  const rounds = given || usual;
  if (rounds < least || rounds > most) throw invalidParameter('gen_salt: Incorrect number of rounds');
  return scheme.make(rounds);
}
