// The README's commands run as written, and the manual's links lead somewhere.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { clientEnv } from './support/command.ts';
import { STINT, TestNode } from './support/node.ts';
import { runProgram } from './support/programs.ts';

const ROOT = join(import.meta.dirname, '..');
const PAGES = ['README.md', 'CONTRIBUTING.md', ...readdirSync(join(ROOT, 'docs')).map((name) => `docs/${name}`)]
  .filter((name) => name.endsWith('.md'))
  .map((name) => join(ROOT, name));
const read = (path) => readFileSync(path, 'utf8');

test("the README's SQL does what it says", async () => {
  const node = await TestNode.start();
  onTestFinished(() => node.stop());
  const outputs = [];
  for (const [, rest] of read(PAGES[0]).matchAll(/^npx stint (sql .*)$/gm)) {
    const args = ['-c', `"$0" "$1" ${rest} 2>&1`, process.execPath, STINT];
    outputs.push((await runProgram('sh', args, { env: clientEnv(node) })).stdout);
  }
  expect(outputs).toEqual([
    expect.stringContaining('CREATE DATABASE'),
    expect.stringContaining('canceling statement due to statement timeout'),
    expect.stringMatching(/shop\W+(normal|slowed)\W+[1-9]\d+/),
  ]);
});

test('every link names a file and a heading that exist', () => {
  const anchorOf = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  const anchorsIn = (path) => [...read(path).matchAll(/^#+ (.*)$/gm)].map(([, heading]) => anchorOf(heading));
  const links = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([link, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page;
      return { page, link, isSound: existsSync(target) && (!anchor || anchorsIn(target).includes(anchor)) };
    }),
  );
  expect(links).not.toEqual([]);
  expect(links.filter(({ isSound }) => !isSound)).toEqual([]);
});

test('every source file and folder that the manual names exists', () => {
  const paths = ['src', 'test', 'bench'].flatMap((top) =>
    readdirSync(join(ROOT, top), { recursive: true }).map((name) => `/${top}/${name}`),
  );
  // A lone name that ends in a slash may be a part of the data folder, so a folder counts only with its parent.
  const named = PAGES.flatMap((page) => [...read(page).matchAll(/`([\w./-]+\.c?tsx?|[\w-]+(?:\/[\w-]+)+\/)`/g)]);
  const missing = named.filter(([, name]) => !paths.some((path) => path.endsWith(`/${name.replace(/\/$/, '')}`)));
  expect(named).not.toEqual([]);
  expect(missing.map(([name]) => name)).toEqual([]);
});

test("the architecture's map has every folder of src/ that holds code", () => {
  const map = read(join(ROOT, 'docs/architecture.md')).split('## The folders')[1];
  const files = readdirSync(join(ROOT, 'src'), { recursive: true }).filter((name) => /\.tsx?$/.test(name));
  expect([...new Set(files.map(dirname))].filter((folder) => !map.includes(`\`${folder}/\``))).toEqual([]);
});
