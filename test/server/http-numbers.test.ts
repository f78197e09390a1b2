import { expect, onTestFinished, test } from 'vitest';
import { TestNode } from '../support/node.ts';

test('a JSON number keeps the digits that a double would lose', async () => {
  const node = await TestNode.start();
  onTestFinished(() => node.stop());
  const long = '12345678.123456789012345678';
  for (const [type, param, expected] of [
    ['numeric', long, long],
    ['numeric', `-${long}e2`, '-1234567812.3456789012345678'],
    ['numeric', '1234567890123456789012345', '1234567890123456789012345'],
    ['numeric', '1e-400', `0.${'0'.repeat(399)}1`],
    ['numeric[]', `[1.5, ${long}, null]`, `{1.5,${long},NULL}`],
    ['jsonb', `{"a": [${long}], "\\"${long}": "${long}"}`, `{"a": [${long}], "\\"${long}": "${long}"}`],
    ['jsonb[]', `[[${long}]]`, `{[${long}]}`],
    ['float8', '0.10000000000000001', '0.1'],
    ['int', '1000.0000000000000000', '1000'],
  ]) {
    const response = await node.http('/v1/sql', { body: `{"sql": "SELECT $1::${type}::text", "params": [${param}]}` });
    expect(await response.json(), param).toMatchObject({ results: [{ rows: [[expected]] }] });
  }
});
