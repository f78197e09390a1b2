// A throwaway S3 server on loopback, from SeaweedFS's `weed` on PATH, behind a proxy that counts requests.

import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from './ports.ts';
import { launch } from './server.ts';

export interface S3Server {
  /** For `stint serve` and `stint restore`. */
  readonly flags: string[];
  readonly env: Record<string, string>;
  requests(): number;
  stop(): Promise<void>;
}

const BUCKET = 'archive';
const STARTING_MS = 60_000;

export async function startS3(): Promise<S3Server> {
  const directory = await mkdtemp(join(tmpdir(), 'stint-s3-'));
  const credentials = { accessKeyId: 'stint', secretAccessKey: randomBytes(16).toString('hex') };
  const login = { accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey };
  const identities = [{ name: 'stint', credentials: [login], actions: ['Admin', 'Read', 'Write', 'List'] }];
  await writeFile(join(directory, 's3.json'), JSON.stringify({ identities }));
  const settings: Record<string, string | number | boolean> = {
    ...{ dir: directory, ip: '127.0.0.1', 'ip.bind': '127.0.0.1', 'master.telemetry': false, 'master.peers': 'none' },
    ...{ 'master.volumeSizeLimitMB': 1024, 'volume.max': 32, 'volume.minFreeSpace': 0 },
    ...{ s3: true, 's3.config': join(directory, 's3.json'), 's3.port.iceberg': 0 },
    ...{ 'filer.localSocket': join(directory, 'filer.sock'), 's3.localSocket': join(directory, 's3.sock') },
  };
  for (const part of ['master', 'volume', 'filer', 's3'])
    for (const name of [`${part}.port`, `${part}.port.grpc`]) settings[name] = await freePort();
  const args = Object.entries(settings).map(([name, value]) => `-${name}=${value}`);
  const weed = await launch('weed', ['server', ...args], {
    directory,
    ready: /Start Seaweed S3 API Server/,
    stopSignal: 'SIGKILL',
    abortSignal: 'SIGKILL',
  });
  let requests = 0;
  const proxy = createServer((from, to) => {
    requests++;
    const target = { host: '127.0.0.1', port: settings['s3.port'] as number };
    const onward = request({ ...target, method: from.method, path: from.url, headers: from.headers }, (answer) =>
      answer.pipe(to.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    from.pipe(onward.on('error', () => to.destroy()));
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const endpoint = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const stop = async (): Promise<void> => {
    proxy.close().closeAllConnections();
    await weed.stop();
  };
  await createBucket(endpoint, credentials).catch((error) => stop().then(() => Promise.reject(error)));
  return {
    flags: ['--archive', `s3://${BUCKET}/some/prefix`, '--archive-endpoint', endpoint],
    env: {
      AWS_ACCESS_KEY_ID: credentials.accessKeyId,
      AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
      AWS_SESSION_TOKEN: '',
      STINT_ARCHIVE_KEY: randomBytes(32).toString('hex'),
    },
    requests: () => requests,
    stop,
  };
}

async function createBucket(endpoint: string, credentials: { accessKeyId: string; secretAccessKey: string }) {
  const { CreateBucketCommand, S3Client } = await import('@aws-sdk/client-s3');
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const client = new S3Client({
    endpoint,
    credentials,
    region: 'us-east-1',
    defaultsMode: 'standard',
    forcePathStyle: true,
  });
  for (const untilMs = performance.now() + STARTING_MS; ; await sleep(100)) {
    try {
      await client.send(new CreateBucketCommand({ Bucket: BUCKET }));
      return client.destroy();
    } catch (error) {
      if (performance.now() > untilMs) throw error;
    }
  }
}
