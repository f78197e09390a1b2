import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path/posix';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';

const ROOT = fileURLToPath(new URL('..', import.meta.url));

/**
 * For each folder that has subfolders, its parts from the lowest rank to the highest. `.` stands for the folder's own
 * files. A part may import only those of a lower rank, so no cycle is possible.
 * Parts of one rank may not import each other.
 */
const RANKS: Record<string, string[]> = {
  src: [
    'base console',
    'storage sql governor monitor',
    'catalog executor',
    'archive',
    'tenant',
    'parts',
    'introspection',
    'commands',
    'session',
    'cluster',
    'server',
    'cli',
  ],
  'src/cli': ['flags terminal', 'client', 'backup dump sql top', '.'],
  'src/cluster': ['.', 'links replication', 'etcd'],
  'src/commands': ['.', 'admin check ddl', 'copy roles', 'backup'],
  'src/commands/ddl': ['.', 'migrate-schema-1'],
  'src/console': ['data', 'widgets', 'views', '.'],
  'src/executor': ['rows schema temp', 'collections', '.', 'expressions', 'write', 'operators'],
  'src/executor/operators': ['window', '.'],
  'src/introspection': ['sys', 'pg-catalog'],
  'src/server': [
    'reporting',
    'login network',
    'threads',
    'pacing results services',
    'archive http wire',
    'cluster worker',
    '.',
  ],
  'src/session': ['protocol settings', 'statements', 'state', 'running', 'utility', 'plpgsql', 'routines', '.'],
  'src/sql': [
    'parse types',
    'plpgsql schema',
    'functions',
    'plan',
    'simplify strict',
    'bind',
    'define print',
    'optimise',
    '.',
  ],
  'src/sql/functions': [
    '.',
    'datetime math strings',
    'aggregates patterns',
    'arrays json',
    'indexing search',
    'extensions',
    'lookup',
  ],
  'src/sql/types': ['.', 'numeric', 'datetime json range', 'search', 'registry'],
  'src/storage': ['. disk', 'locks pages', 'tree', 'log', 'check history', 'transaction', 'store'],
};

/** Static, dynamic, bare and type imports, and re-exports. */
const IMPORT = /(?:\bfrom|\bimport|\bimport\()\s*['"`](\.{1,2}\/[^'"`]+\.[jt]sx?)['"`]/g;

function readSources(): Map<string, string> {
  const names = readdirSync(join(ROOT, 'src'), { recursive: true, encoding: 'utf8' });
  const files = names.filter((name) => /\.[cm]?tsx?$/.test(name)).map((name) => join('src', name));
  return new Map(files.map((file) => [file, readFileSync(join(ROOT, file), 'utf8')]));
}

function importsOf(sources: Map<string, string>): [file: string, imported: string][] {
  return [...sources].flatMap(([file, text]) =>
    [...text.matchAll(IMPORT)].map(([, path]): [string, string] => [file, join(dirname(file), path)]),
  );
}

/** Each folder above the file, outermost first, with the part of it that holds the file. */
function placesOf(file: string): { folder: string; part: string }[] {
  const names = dirname(file).split('/');
  return names.map((_, depth) => ({ folder: names.slice(0, depth + 1).join('/'), part: names[depth + 1] ?? '.' }));
}

function rankOf(folder: string, part: string): number {
  return (RANKS[folder] ?? ['.']).findIndex((parts) => parts.split(' ').includes(part));
}

function problemsOf(sources: Map<string, string>): string[] {
  const problems = new Set<string>();
  for (const { folder, part } of [...sources.keys()].flatMap(placesOf)) {
    if (rankOf(folder, part) < 0) problems.add(`${folder}/${part} has no rank`);
  }
  for (const [file, imported] of importsOf(sources)) {
    const [own, other] = [placesOf(file), placesOf(imported)];
    const depth = own.findIndex(({ part }, index) => part !== other[index]?.part);
    // `stint bench` and `stint demo` load their scenarios from bench/, which lies above the server.
    const isAllowed = imported.startsWith('src/')
      ? depth < 0 || rankOf(own[depth].folder, other[depth].part) < rankOf(own[depth].folder, own[depth].part)
      : dirname(file) === 'src/cli' && imported.startsWith('bench/');
    if (!isAllowed) problems.add(`${file} imports ${imported}`);
  }
  return [...problems];
}

const sources = readSources();

test('every folder has a rank, and imports only from lower ones', () => {
  expect(importsOf(sources).length).toBeGreaterThan(sources.size);
  expect(problemsOf(sources)).toEqual([]);
});

test('every rank belongs to a folder that exists', () => {
  const present = new Set([...sources.keys()].flatMap(placesOf).map(({ folder, part }) => `${folder}/${part}`));
  const ranked = Object.entries(RANKS).flatMap(([folder, ranks]) =>
    ranks.flatMap((parts) => parts.split(' ')).map((part) => `${folder}/${part}`),
  );
  expect(ranked.filter((name) => !present.has(name))).toEqual([]);
});

test('the console and the node share no code', () => {
  const isConsole = (file: string): boolean => file.startsWith('src/console/');
  expect(importsOf(sources).filter(([file, imported]) => isConsole(file) !== isConsole(imported))).toEqual([]);
});

describe('a planted fault is caught', () => {
  test.each([
    ['an import', 'src/base/x.ts', "import { A } from '../storage/contract.ts';", 'src/storage/contract.ts'],
    ['a type import', 'src/storage/pages/x.ts', "import type {\n  A,\n} from '../tree/a.ts';", 'src/storage/tree/a.ts'],
    ['a dynamic import', 'src/server/http/x.ts', "await import(\n  '../node.ts'\n);", 'src/server/node.ts'],
    ['a bare import', 'src/storage/x.ts', "import './log/log.ts';", 'src/storage/log/log.ts'],
    ['a re-export', 'src/sql/types/x.ts', "export * from './json/tree.ts';", 'src/sql/types/json/tree.ts'],
    ['an import within a rank', 'src/sql/x.ts', "import { A } from '../storage/a.ts';", 'src/storage/a.ts'],
    ['an import from outside', 'src/base/x.ts', "import { A } from '../../bench/a.ts';", 'bench/a.ts'],
  ])('%s', (_, file, text, imported) => {
    expect(problemsOf(new Map([[file, text]]))).toEqual([`${file} imports ${imported}`]);
  });

  test.each(['src/new', 'src/storage/new', 'src/storage/tree/new'])('the folder %s', (folder) => {
    expect(problemsOf(new Map([[`${folder}/x.ts`, '']]))).toEqual([`${folder} has no rank`]);
  });
});
