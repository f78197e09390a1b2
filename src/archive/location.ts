// Opens the archive that the flags and the environment name. Opening sends no request.

import { resolve } from 'node:path';
import { ArchiveKey } from './encryption.ts';
import { FolderObjects, type Objects } from './objects.ts';

export interface Archive {
  readonly objects: Objects;
  readonly key: ArchiveKey;
}

const SHORTEST_KEY = 16;

export async function openArchive(where: string, endpoint: string | undefined, env = process.env): Promise<Archive> {
  const secret = env.STINT_ARCHIVE_KEY || undefined;
  const advice = 'Make one with `openssl rand -hex 32`, and keep a copy away from this machine.';
  if (secret !== undefined && secret.length < SHORTEST_KEY)
    throw new Error(`STINT_ARCHIVE_KEY must have at least ${SHORTEST_KEY} characters. ${advice}`);
  const key = new ArchiveKey(secret);
  if (!/^[a-z\d+]+:\/\//i.test(where)) {
    if (endpoint) throw new Error('--archive-endpoint needs an --archive of the form s3://bucket/prefix');
    return { objects: new FolderObjects(resolve(where)), key };
  }
  const [, bucket, path] = /^s3:\/\/([\w.-]+)(?:\/+(.*?)\/*)?$/.exec(where) ?? [];
  if (!bucket) throw new Error('--archive must be a folder, or s3://bucket/prefix');
  if (secret === undefined) throw new Error(`an archive in S3 needs STINT_ARCHIVE_KEY, which encrypts it. ${advice}`);
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = env;
  if (!accessKeyId || !secretAccessKey)
    throw new Error('an archive in S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. No other source is tried.');
  const url = endpoint || env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || undefined;
  if (url !== undefined && !(/^https?:\/\//.test(url) && URL.canParse(url)))
    throw new Error("the archive's endpoint must be a URL that starts with https:// or http://");
  const { S3Objects } = await import('./s3.ts');
  const objects = new S3Objects({
    bucket,
    prefix: path ? `${path}/` : '',
    endpoint: url,
    region: env.AWS_REGION || env.AWS_DEFAULT_REGION || 'us-east-1',
    credentials: { accessKeyId, secretAccessKey, sessionToken: env.AWS_SESSION_TOKEN || undefined },
  });
  return { objects, key };
}
