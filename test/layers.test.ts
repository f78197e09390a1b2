import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

const SOURCE = fileURLToPath(new URL('../src', import.meta.url));

/** A folder may import itself and those of a lower rank. The console has none: it knows the node only by HTTP. */
const RANKS: Record<string, number> = {
  base: 0,
  governor: 1,
  monitor: 1,
  storage: 1,
  sql: 1,
  executor: 2,
  cluster: 3,
  server: 4,
  '..': 5,
  cli: 6,
};

/** These still import each other, so they count as one. */
const ENTWINED = /^(catalog|tenant|parts|introspection|commands|session)\/|^server\/threads\/executor\.ts/;

test('imports follow the layers', () => {
  const files = readdirSync(SOURCE, { recursive: true, encoding: 'utf8' }).filter((file) => /\.tsx?$/.test(file));
  const imports = files.flatMap((file) =>
    [...readFileSync(join(SOURCE, file), 'utf8').matchAll(/(?:from |import\()'(\.[^']+)'/g)].map(([, path]) => ({
      file,
      imported: relative(SOURCE, join(SOURCE, dirname(file), path)),
    })),
  );
  const layer = (path: string): string => (ENTWINED.test(path) ? 'executor' : path.split(sep)[0]);
  const upward = imports.filter(
    ({ file, imported }) => layer(file) !== layer(imported) && !(RANKS[layer(imported)] < RANKS[layer(file)]),
  );
  expect(imports.length).toBeGreaterThan(100);
  expect(upward).toEqual([]);
});
