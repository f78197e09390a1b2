// An archive's objects in S3-compatible storage. This file is loaded only when that is used.

import {
  DeleteObjectCommand,
  GetObjectCommand,
  PutObjectCommand,
  paginateListObjectsV2,
  S3Client,
  type S3ServiceException,
} from '@aws-sdk/client-s3';
import { LIMITS } from '../base/limits.ts';
import type { ByteRange, Objects } from './objects.ts';

export interface S3Place {
  readonly bucket: string;
  /** Empty, or ending in a slash. */
  readonly prefix: string;
  readonly endpoint: string | undefined;
  readonly region: string;
  readonly credentials: { accessKeyId: string; secretAccessKey: string; sessionToken?: string };
}

const [PRECONDITION_FAILED, RANGE_PAST_END] = [412, 416];

export class S3Objects implements Objects {
  private readonly client: S3Client;

  constructor(private readonly place: S3Place) {
    const { endpoint, region, credentials } = place;
    // The warning is about later versions of the library than package.json allows, and would break the log's JSON.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
    this.client = new S3Client({
      // Given credentials, a region and a mode, the library has no cause to ask a metadata service for any of them.
      credentials,
      region,
      defaultsMode: 'standard',
      endpoint,
      ignoreConfiguredEndpointUrls: true,
      forcePathStyle: endpoint !== undefined,
      // Objects are authenticated here, and many other stores lack AWS's checksums.
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
    });
  }

  async get(name: string, range?: ByteRange): Promise<Buffer | undefined> {
    const Range = range && `bytes=${range.offset}-${range.offset + range.length - 1}`;
    try {
      const { Body } = await this.client.send(new GetObjectCommand({ ...this.address(name), Range }), deadline());
      const { buffer, byteOffset, length } = (await Body?.transformToByteArray()) ?? new Uint8Array();
      return Buffer.from(buffer, byteOffset, length);
    } catch (error) {
      if ((error as Error).name === 'NoSuchKey') return undefined;
      return statusOf(error) === RANGE_PAST_END ? Buffer.alloc(0) : this.fail(error);
    }
  }

  async put(name: string, Body: Buffer): Promise<void> {
    await this.client.send(new PutObjectCommand({ ...this.address(name), Body }), deadline()).catch(this.fail);
  }

  create(name: string, Body: Buffer): Promise<boolean> {
    return this.client.send(new PutObjectCommand({ ...this.address(name), Body, IfNoneMatch: '*' }), deadline()).then(
      () => true,
      (error: unknown) => (statusOf(error) === PRECONDITION_FAILED ? false : this.fail(error)),
    );
  }

  async remove(name: string): Promise<void> {
    await this.client.send(new DeleteObjectCommand(this.address(name)), deadline()).catch(this.fail);
  }

  async list(folder: string): Promise<string[]> {
    const { Bucket, Key: Prefix } = this.address(`${folder}/`);
    const pages = paginateListObjectsV2({ client: this.client }, { Bucket, Prefix, Delimiter: '/' }, deadline());
    const paths: (string | undefined)[] = [];
    try {
      for await (const { Contents = [], CommonPrefixes = [] } of pages)
        paths.push(...Contents.map(({ Key }) => Key), ...CommonPrefixes.map((common) => common.Prefix));
    } catch (error) {
      this.fail(error);
    }
    return paths.flatMap((path = '') => path.slice(Prefix.length).replace(/\/$/, '') || []);
  }

  private address(name: string): { Bucket: string; Key: string } {
    return { Bucket: this.place.bucket, Key: this.place.prefix + name };
  }

  private readonly fail = (error: unknown): never => {
    const { name, message, code } = error as NodeJS.ErrnoException;
    const why = name === 'AbortError' ? 'it did not answer in time' : `${code ?? name}: ${message}`;
    throw new Error(`the bucket "${this.place.bucket}" cannot be used: ${why}`);
  };
}

function deadline(): { abortSignal: AbortSignal } {
  return { abortSignal: AbortSignal.timeout(LIMITS.archiveRequestMs) };
}

function statusOf(error: unknown): number | undefined {
  return (error as Partial<S3ServiceException>).$metadata?.httpStatusCode;
}
