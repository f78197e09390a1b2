// Everything in an archive is deflated, and then encrypted with AES-256-GCM.
// A database's data is under a random key of its line. All else is a document, under the archive's key:
//
//   document: "STAR", version u8, the key's id (8 bytes), nonce (12), the JSON encrypted, tag (16)

import { createCipheriv, createDecipheriv, createHash, randomBytes, scryptSync } from 'node:crypto';
import { promisify } from 'node:util';
import { deflateRaw, inflateRaw } from 'node:zlib';

const SIGNATURE = 'STAR';
const VERSION = 1;
const [KEY_BYTES, KEY_ID_BYTES, NONCE_BYTES, TAG_BYTES] = [32, 8, 12, 16];
const HEAD_BYTES = SIGNATURE.length + 1 + KEY_ID_BYTES;
const NO_KEY_ID = Buffer.alloc(KEY_ID_BYTES);

export const DEFLATING = { level: 1, chunkSize: 64 * 1024 };
export const deflate = promisify(deflateRaw);
export const inflate = promisify(inflateRaw);

export function damaged(name: string, why: string): Error {
  return new Error(`the archive is damaged: ${name} ${why}`);
}

export function newLineKey(): string {
  return randomBytes(KEY_BYTES).toString('base64');
}

/** `context` is authenticated, and not stored. */
export function encrypt(key: Buffer, plain: Buffer, context: string): { nonce: Buffer; bytes: Buffer } {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv('aes-256-gcm', key, nonce).setAAD(Buffer.from(context));
  return { nonce, bytes: Buffer.concat([cipher.update(plain), cipher.final(), cipher.getAuthTag()]) };
}

/** Undefined if anything has been changed. */
export function decrypt(key: Buffer, nonce: Buffer, bytes: Buffer, context: string): Buffer | undefined {
  try {
    const decipher = createDecipheriv('aes-256-gcm', key, nonce, { authTagLength: TAG_BYTES });
    decipher.setAAD(Buffer.from(context)).setAuthTag(bytes.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(bytes.subarray(0, -TAG_BYTES)), decipher.final()]);
  } catch {
    return undefined;
  }
}

/** Without a secret it uses a key of zeros, which hides nothing and still shows damage. */
export class ArchiveKey {
  private readonly key: Buffer;
  private readonly id: Buffer;

  constructor(secret: string | undefined) {
    this.key = secret === undefined ? Buffer.alloc(KEY_BYTES) : scryptSync(secret, 'stint archive', KEY_BYTES);
    this.id =
      secret === undefined ? NO_KEY_ID : createHash('sha256').update(this.key).digest().subarray(0, KEY_ID_BYTES);
  }

  /** The document opens only under the same object's name. */
  async seal(name: string, json: string | Buffer): Promise<Buffer> {
    const { nonce, bytes } = encrypt(this.key, await deflate(json, DEFLATING), name);
    return Buffer.concat([Buffer.from(SIGNATURE), Buffer.of(VERSION), this.id, nonce, bytes]);
  }

  async open<Document>(name: string, sealed: Buffer): Promise<Document> {
    if (sealed.length < HEAD_BYTES || sealed.toString('latin1', 0, SIGNATURE.length) !== SIGNATURE)
      throw damaged(name, 'has been cut or altered');
    const version = sealed[SIGNATURE.length];
    if (version !== VERSION)
      throw new Error(`${name} is in archive format ${version}, and this Stint reads ${VERSION}`);
    const id = sealed.subarray(HEAD_BYTES - KEY_ID_BYTES, HEAD_BYTES);
    if (!id.equals(this.id)) throw new Error(`${name} of the archive ${this.describeMismatch(id)}`);
    const bodyAt = HEAD_BYTES + NONCE_BYTES;
    const plain = decrypt(this.key, sealed.subarray(HEAD_BYTES, bodyAt), sealed.subarray(bodyAt), name);
    if (!plain) throw damaged(name, 'has been cut or altered');
    return JSON.parse((await inflate(plain)).toString());
  }

  private describeMismatch(id: Buffer): string {
    if (id.equals(NO_KEY_ID)) return 'was written without a key, but STINT_ARCHIVE_KEY is set';
    if (this.id.equals(NO_KEY_ID)) return 'is encrypted, and STINT_ARCHIVE_KEY is not set';
    return 'was written with another key than STINT_ARCHIVE_KEY';
  }
}
