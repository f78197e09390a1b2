// pgcrypto: digests, HMAC, AES, random bytes and hashes of passwords. It has none of the PGP functions.

import {
  createCipheriv,
  createDecipheriv,
  createHash,
  createHmac,
  getFips,
  type Hash,
  type Hmac,
  randomBytes,
  randomUUID,
} from 'node:crypto';
import { SqlError, SqlState, unsupported } from '../../../base/errors.ts';
import { chargeSteps, spend } from '../../../base/task.ts';
import { Types } from '../../types/registry/builtin.ts';
import { checkValueSize, invalidParameter, quoted } from '../../types/value-errors.ts';
import { type CallFrame, pausing, scalar } from '../routine.ts';
import { crypt, generateSalt } from './crypt.ts';
import { type ExtensionDefinition, versionsUpTo } from './definition.ts';

const { bool, bytea, int4, text, uuid } = Types;
const VOLATILE = { volatility: 'volatile' } as const;
const DIGESTS = /^(md5|ripemd160|sha-?(1|224|256|384|512)|sha3-(224|256|384|512))$/i;
const MOST_RANDOM_BYTES = 1024;
const BLOCK_BYTES = 16;
const STEPS_PER_BYTE = 1;

type Data = string | Buffer;

function failure(message: string): SqlError {
  return new SqlError(SqlState.externalRoutineInvocationException, message);
}

function algorithmOf(name: string): string {
  if (DIGESTS.test(name)) return name.toLowerCase().replace('sha-', 'sha');
  throw invalidParameter(`Cannot use ${quoted(name)}: No such hash algorithm`);
}

function finish(hash: Hash | Hmac, data: Data): Buffer {
  chargeSteps(500 + STEPS_PER_BYTE * data.length);
  return hash.update(data).digest();
}

function hmac(_: CallFrame, data: Data, key: Data, name: string): Buffer {
  chargeSteps(STEPS_PER_BYTE * key.length);
  return finish(createHmac(algorithmOf(name), key), data);
}

/** With zeros. */
function padded(bytes: Buffer, length: number): Buffer {
  return Buffer.concat([bytes], length);
}

/** `scheme` is as in `aes-cbc/pad:pkcs`. */
function runCipher(direction: 'encrypt' | 'decrypt', data: Buffer, key: Buffer, iv: Buffer, scheme: string): Buffer {
  if (/^(bf|blowfish|3?des|cast5)\b/i.test(scheme)) throw unsupported('ciphers other than AES');
  const match = /^(?:aes|rijndael)(?:-(cbc|ecb|cfb))?(?:\/pad:(pkcs|none))?$/i.exec(scheme);
  if (!match) throw invalidParameter(`Cannot use ${quoted(scheme)}: No such cipher algorithm`);
  const [mode = 'cbc', padding = 'pkcs'] = match.slice(1).map((word) => word?.toLowerCase());
  const keyBytes = [16, 24].find((size) => key.length <= size) ?? 32;
  chargeSteps(1000 + STEPS_PER_BYTE * data.length);
  checkValueSize(data.length + BLOCK_BYTES);
  const setting = [
    `aes-${8 * keyBytes}-${mode}`,
    padded(key, keyBytes),
    mode === 'ecb' ? null : padded(iv, BLOCK_BYTES),
  ] as const;
  const cipher = direction === 'encrypt' ? createCipheriv(...setting) : createDecipheriv(...setting);
  cipher.setAutoPadding(padding === 'pkcs');
  try {
    return Buffer.concat([cipher.update(data), cipher.final()]);
  } catch {
    throw failure(`${direction} error: ${direction === 'encrypt' ? 'Encryption' : 'Decryption'} failed`);
  }
}

function random(_: CallFrame, count: number): Buffer {
  if (count < 1 || count > MOST_RANDOM_BYTES) throw failure('Length not in range');
  spend(30);
  return randomBytes(count);
}

function salt(_: CallFrame, name: string, rounds?: number): string {
  spend(50);
  return generateSalt(name, rounds);
}

export const pgcrypto: ExtensionDefinition = {
  name: 'pgcrypto',
  versions: versionsUpTo(4),
  comment: 'cryptographic functions',
  functions: [
    ...[text, bytea].flatMap((type) => [
      scalar('digest', [type, text], bytea, (_, data: Data, name: string) =>
        finish(createHash(algorithmOf(name)), data),
      ),
      scalar('hmac', [type, type, text], bytea, hmac),
    ]),
    pausing('crypt', [text, text], text, (_, password: string, setting: string) => crypt(password, setting)),
    scalar('gen_salt', [text], text, salt, VOLATILE),
    scalar('gen_salt', [text, int4], text, salt, VOLATILE),
    ...(['encrypt', 'decrypt'] as const).flatMap((direction) => [
      scalar(direction, [bytea, bytea, text], bytea, (_, data: Buffer, key: Buffer, scheme: string) =>
        runCipher(direction, data, key, Buffer.alloc(0), scheme),
      ),
      scalar(`${direction}_iv`, [bytea, bytea, bytea, text], bytea, (_, ...args: [Buffer, Buffer, Buffer, string]) =>
        runCipher(direction, ...args),
      ),
    ]),
    scalar('gen_random_bytes', [int4], bytea, random, VOLATILE),
    scalar('gen_random_uuid', [], uuid, () => randomUUID(), VOLATILE),
    scalar('fips_mode', [], bool, () => getFips() === 1, VOLATILE),
  ],
};
