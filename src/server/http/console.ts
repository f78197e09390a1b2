// The console's page and files. They hold no data, so they need no login.
import { createHash } from 'node:crypto';
import { readdir, readFile } from 'node:fs/promises';
import type { FastifyInstance } from 'fastify';

const SCRIPTS = new URL('../../../console/', import.meta.url);
const STYLE = new URL('../../../../src/console/style.css', import.meta.url);
/** What the console imports, and the file of each that a browser can load. */
const LIBRARIES = {
  preact: 'preact',
  'preact/hooks': 'preact/hooks',
  'preact/jsx-runtime': 'preact/jsx-runtime',
  uplot: 'uplot/dist/uPlot.esm.js',
};

// Addresses are relative, so that a proxy can put the node under a path.
const IMPORT_MAP = JSON.stringify({
  imports: Object.fromEntries(Object.keys(LIBRARIES).map((name) => [name, `./console/libraries/${name}.js`])),
});

const PAGE = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Stint</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="console/libraries/uplot.css">
<link rel="stylesheet" href="console/style.css">
<script type="importmap">${IMPORT_MAP}</script>
<script type="module" src="console/main.js"></script>
<body></body>
</html>
`;

const HEADERS = {
  'content-security-policy': [
    "default-src 'self'",
    `script-src 'self' 'sha256-${createHash('sha256').update(IMPORT_MAP).digest('base64')}'`,
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join('; '),
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-cache',
};

/** By path. No other file is served. */
async function listFiles(): Promise<Map<string, URL>> {
  const scripts = (await readdir(SCRIPTS, { recursive: true })).filter((name) => name.endsWith('.js'));
  const installed = (name: string): URL => new URL(import.meta.resolve(name));
  return new Map([
    ...scripts.map((name): [string, URL] => [name, new URL(name, SCRIPTS)]),
    ...Object.entries(LIBRARIES).map(([name, file]): [string, URL] => [`libraries/${name}.js`, installed(file)]),
    ['libraries/uplot.css', installed('uplot/dist/uPlot.min.css')],
    ['style.css', STYLE],
  ]);
}

export function addConsoleRoutes(app: FastifyInstance): void {
  const route = { config: { isPublic: true }, schema: { hide: true } };
  app.get('/', route, (_, reply) => reply.headers(HEADERS).type('text/html; charset=utf-8').send(PAGE));
  let files: Promise<Map<string, URL>> | undefined;
  app.get<{ Params: { '*': string } }>('/console/*', route, async ({ params: { '*': path } }, reply) => {
    files ??= listFiles();
    const file = (await files).get(path);
    if (!file) return reply.callNotFound();
    const type = `${path.endsWith('.css') ? 'text/css' : 'text/javascript'}; charset=utf-8`;
    return reply
      .headers(HEADERS)
      .type(type)
      .send(await readFile(file));
  });
}
