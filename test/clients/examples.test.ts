// The JavaScript in docs/clients.md, run as it is written. A comment after `console.log` is what it must print.
import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { TestNode } from '../support/node.ts';
import { runProgram } from '../support/programs.ts';

test('each example prints what the page says', async () => {
  const page = readFileSync(new URL('../../docs/clients.md', import.meta.url), 'utf8');
  const examples = page.match(/(?<=```js\n).*?(?=```)/gs) ?? [];
  const node = await TestNode.start();
  onTestFinished(() => node.stop());
  const client = await node.createDatabase('shop');
  await client.query(`${/CREATE TABLE [^']+/.exec(page)}; INSERT INTO items (name) VALUES ('tea'), ('rice')`);
  expect(examples).toHaveLength(5);
  for (const input of examples) {
    const env = { DATABASE_URL: node.url('shop'), FORCE_COLOR: '0', NO_COLOR: '' };
    const outcome = await runProgram(process.execPath, ['--input-type=module'], { input, env });
    expect(outcome).toEqual({ exitCode: 0, stdout: /(?<=; \/\/ ).*\n/.exec(input)?.[0], stderr: '' });
  }
});
