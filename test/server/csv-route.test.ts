import { afterAll, beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import { ADMIN_PASSWORD, basicLogin, TestNode } from '../support/node.ts';
import { testWith } from '../support/programs.ts';

const TABLE = 'CREATE TABLE people (id int PRIMARY KEY, full_name text, city text)';
const ROWS = [
  { id: 1, full_name: 'Müller, A', city: 'Bern' },
  { id: 2, full_name: 'Li', city: null },
];
let node: TestNode;

beforeAll(async () => {
  node = await TestNode.start();
  await (await node.createDatabase('shop')).query(TABLE);
});
beforeEach(() => node.query('TRUNCATE people', 'shop'));
afterAll(() => node.stop());

async function load(body: RequestInit['body'], parameters = '', through = node, signal?: AbortSignal) {
  const url = `http://127.0.0.1:${through.httpPort}/v1/copy?database=shop&table=people${parameters}`;
  const headers = { authorization: basicLogin('admin', ADMIN_PASSWORD) };
  return (await fetch(url, { method: 'POST', headers, body, duplex: 'half', signal } as RequestInit)).json();
}

function manyLines(count: number): string {
  return Array.from({ length: count }, (_, id) => `${id},${'x'.repeat(200)},y\n`).join('');
}

test.each([
  ['a header', 'id,full_name,city\n1,"Müller, A",Bern\n2,Li,\n'],
  ['no header', '1,"Müller, A",Bern\n2,Li,'],
  ['no header, and tabs', '\n1\tMüller, A\tBern\n2\tLi\t\n'],
  [
    'a title, semicolons and empty rows',
    '\ufeffPeople;;\r\n\r\nID;Full Name;City\r\n1;Müller, A;Bern\r\n;;\r\n \r\n2;Li;\r\n',
  ],
  ['another order', '"city","id","full_name"\nBern,1,"Müller, A"\n,2,Li\n'],
  ['a header of other names', 'a,b,c\nBern,1,"Müller, A"\n,2,Li\n', '&header=true&columns=city,ID,"full_name"'],
  ['options', Buffer.from("1|Müller, A|Bern\nx|y|z\n2|Li|'\n", 'latin1'), "&encoding=WIN1252&null='&on_error=ignore"],
])('a file with %s is loaded', async (_, body, parameters = '') => {
  expect(await load(body, parameters)).toMatchObject({ results: [{ command: 'COPY', rowCount: 2 }] });
  expect(await node.query('SELECT * FROM people', 'shop')).toEqual(ROWS);
});

test.each([
  ['id,full_name,town\n1,a,b\n', '', { code: '42703', message: expect.stringContaining('"town"') }],
  ['id, full_name, city\n1, a, b\n', '', { message: 'the file has a space after each separator' }],
  ['id,full_name,city,\n1,a,b,\n', '', { message: 'the header ends with a separator' }],
  ['Title\nid,city\n1,a\nx,b\n', '', { code: '22P02', where: 'COPY people, line 4, column id: "x"' }],
  ['1,a,b\n', '&nul=x', { message: 'unknown parameter "nul"' }],
  ['1,a,b\n', '&columns=id) FROM STDIN; --', { code: '42602' }],
])('%j%s is refused, and nothing is stored', async (body, parameters, error) => {
  expect(await load(body, parameters)).toMatchObject({ error });
  expect(await node.query('SELECT * FROM people', 'shop')).toEqual([]);
});

test('a body may be longer than any other request, and an error early in it still arrives', async () => {
  const lines = manyLines(100_000);
  expect(await load(`x,y,z\n${lines}`)).toMatchObject({ error: { code: '22P02' } });
  expect(await load(lines)).toMatchObject({ results: [{ rowCount: 100_000 }] });
});

test('a client that leaves in the middle stores nothing', async () => {
  const leaving = new AbortController();
  const body = new ReadableStream({ start: (stream) => stream.enqueue(Buffer.from(manyLines(2000))) });
  const loading = load(body, '', node, leaving.signal).catch(() => {});
  const copies = () => node.query("SELECT 1 FROM sys.queries WHERE sql LIKE 'COPY%'");
  await vi.waitFor(async () => expect(await copies()).toHaveLength(1), PATIENTLY);
  leaving.abort();
  await loading;
  await vi.waitFor(async () => expect(await copies()).toEqual([]), PATIENTLY);
  expect(await node.query('SELECT * FROM people', 'shop')).toEqual([]);
});

testWith(['etcd'], 'a body is relayed to the primary', async () => {
  const cluster = await TestCluster.start(2);
  try {
    await (await cluster.nodes[0].createDatabase('shop')).query(TABLE);
    const primary = await cluster.primaryOf('shop');
    const other = cluster.nodes.find((each) => each !== primary);
    expect(await load(manyLines(5000), '', other)).toMatchObject({ results: [{ rowCount: 5000 }] });
    expect(await load(manyLines(5000), '', other)).toMatchObject({ error: { code: '23505' } });
  } finally {
    await cluster.stop();
  }
});
