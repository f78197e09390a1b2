// Takes one tool through its life on each of the given databases, and writes what it saw on each to a file.
import { mkdir, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';

process.chdir(import.meta.dirname);
const [tool, ...urls] = process.argv.slice(2);
const { default: live } = await import(`./${tool}.js`);
const outcomes = [];
for (const [i, url] of urls.entries()) {
  const folder = resolve(`${tool}-${i}`);
  await mkdir(folder);
  outcomes.push(await live(url, folder));
}
const toJson = (_, value) => (typeof value === 'bigint' ? `${value}n` : value);
await writeFile(`${tool}-outcomes.json`, JSON.stringify(outcomes, toJson, 1));
// Some tools keep timers after they are closed.
process.exit();
