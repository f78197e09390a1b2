import { type Browser, chromium, type Page, type Route } from 'playwright-core';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ADMIN_PASSWORD, TestNode } from './support/node.ts';
import { findProgram, testWith } from './support/programs.ts';

const MARKUP = '<img src=x onerror=document.title=1>';
const ODD_NAME = `${MARKUP}"'`;

let node: TestNode;
let browser: Promise<Browser> | undefined;

beforeAll(async () => {
  node = await TestNode.start();
  const admin = await node.connect();
  await admin.query(`CREATE USER tenant PASSWORD 'pässword'`);
  await admin.query(`CREATE DATABASE shop OWNER tenant cpu_rate = 100000 disk_quota = '1GB'`);
  await admin.query(`CREATE DATABASE ${admin.escapeIdentifier(ODD_NAME)} cpu_rate = 50000`);
  for (let n = 10; n < 40; n++) await admin.query(`CREATE DATABASE idle_${n}`);
});

afterAll(async () => {
  await (await browser)?.close();
  await node.stop();
});

/** Runs `use` on the console's page, which must raise no error and ask no other host for anything. */
async function visit(user: string, password: string, use: (page: Page) => Promise<void>): Promise<void> {
  browser ??= chromium.launch({ executablePath: findProgram('chromium') });
  const page = await (await browser).newPage();
  const origin = `http://127.0.0.1:${node.httpPort}/`;
  const faults: string[] = [];
  page.setDefaultTimeout(60_000);
  page.on('pageerror', ({ message }) => faults.push(message));
  page.on('console', (line) => line.text().includes('Content Security Policy') && faults.push(line.text()));
  page.on('request', (request) => request.url().startsWith(origin) || faults.push(request.url()));
  await page.goto(origin);
  await page.getByLabel('User').fill(user);
  await page.getByLabel('Password').fill(password);
  await page.getByRole('button', { name: 'Log in' }).click();
  await use(page);
  expect(await page.locator('img').count()).toBe(0);
  expect(await page.title()).toBe('Stint');
  expect(faults).toEqual([]);
  await page.close();
}

const press = (page: Page, name: string) => page.getByRole('button', { name, exact: true }).click();
const rowOf = (page: Page, table: string, hasText: string | RegExp) =>
  page.getByRole('table', { name: table }).locator('tbody tr').filter({ hasText }).first();

const eventually = <Value>(read: () => Promise<Value>) => expect.poll(read, { timeout: 60_000 });
const sleepers = async () => (await node.query("SELECT 1 FROM sys.queries WHERE waiting_for = 'sleep'")).length;

async function runSql(page: Page, sql: string): Promise<void> {
  await page.getByRole('textbox', { name: 'SQL' }).fill(sql);
  await press(page, 'Run');
}

async function choose(page: Page, database: string): Promise<void> {
  await page.getByLabel('Search').fill(database);
  await press(page, database);
  await page.getByRole('heading', { name: `Quotas of ${database}` }).waitFor();
}

/** Takes charge of the requests whose SQL has this text. */
const intercept = (page: Page, text: string, handle: (route: Route) => Promise<void>) =>
  page.route('**/v1/sql', (route) => (route.request().postData()?.includes(text) ? handle(route) : route.fallback()));

test('the files need no login, and no other file is served', async () => {
  const get = (path: string) => fetch(`http://127.0.0.1:${node.httpPort}${path}`);
  expect((await get('/')).headers.get('content-security-policy')).toContain("default-src 'self'");
  expect((await get('/console/views/login.js')).status).toBe(200);
  expect((await get('/console/..%2Fsrc%2Fcli%2Fmain.js')).status).toBe(404);
  expect((await get('/v1/me')).status).toBe(401);
});

testWith(['chromium'], 'a wrong password is named', () =>
  visit('admin', 'wrong', async (page) => {
    expect(await page.getByRole('alert').textContent()).toContain('28P01');
  }),
);

testWith(['chromium'], 'an administrator finds the busiest database, caps it and kills its query', () =>
  visit('admin', ADMIN_PASSWORD, async (page) => {
    const client = await node.connect(ODD_NAME);
    const sql = `SELECT count(*) AS "${MARKUP}" FROM generate_series(1, 1000000000000)`;
    const ending = client.query(sql).catch((error) => error.code);
    const ranked = page.getByRole('table', { name: 'Databases' }).getByRole('button');
    const tenants = async () => (await ranked.allTextContents()).filter((name) => name !== 'system');
    await expect.poll(async () => (await tenants())[0], { timeout: 60_000 }).toBe(ODD_NAME);
    expect(await ranked.count()).toBe(20);
    await press(page, 'Next');
    await page.getByText('Page 2 of 2, 33 databases').waitFor();
    await page.getByLabel('Search').fill('ONERROR');
    await press(page, ODD_NAME);
    await page.getByText('of 0.05').waitFor();
    expect(await page.locator('figure canvas').count()).toBe(4);

    await page.getByLabel('disk_quota').fill('lots');
    await press(page, 'Save');
    expect(await page.getByRole('alert').textContent()).toContain('invalid value for option "disk_quota": "lots"');
    await page.getByLabel('disk_quota').fill(' 64 mb');
    await page.getByLabel('cpu_rate').fill('20000');
    await page.getByLabel('cpu_borrow').fill('on');
    await page.getByLabel('io_rate').fill('2MB');
    await press(page, 'Save');
    await page.getByText('of 64 MB').waitFor();
    await page.getByLabel('disk_quota').fill('');
    await press(page, 'Save');
    await page.getByText('of 64 MB').waitFor({ state: 'detached' });
    const stored = await node.query(
      "SELECT cpu_rate, cpu_borrow, io_rate, disk_quota FROM sys.databases WHERE name LIKE '<%'",
    );
    expect(stored).toEqual([{ cpu_rate: '20000', cpu_borrow: true, io_rate: '2097152', disk_quota: '0' }]);

    await press(page, 'Queries');
    await rowOf(page, 'Running queries', sql).getByRole('button', { name: 'Kill' }).click();
    await press(page, 'Kill it');
    expect(await ending).toBe('57014');
    await press(page, 'Statements');
    await rowOf(page, 'Heaviest statements', `"${MARKUP}" from generate_series`).waitFor();
    await press(page, 'Events');
    expect(await rowOf(page, 'Events', /killed/).textContent()).toContain(ODD_NAME);
    await press(page, 'Nodes');
    await rowOf(page, 'Nodes', 'serving').waitFor();
  }),
);

testWith(['chromium'], 'a tenant sees their own share, and runs SQL', () =>
  visit('tenant', 'pässword', async (page) => {
    await page.getByText('An administrator sets these.').waitFor();
    expect(await page.getByRole('table', { name: 'Databases' }).getByRole('button').allTextContents()).toEqual([
      'shop',
    ]);
    expect(await page.getByLabel('disk_quota').inputValue()).toBe('1GB');

    await press(page, 'SQL');
    const box = page.getByRole('textbox', { name: 'SQL' });
    await box.fill(`SELECT '${MARKUP}' AS "${MARKUP}", NULL AS nothing, '{"a": [1]}'::jsonb`);
    await box.press('Control+Enter');
    const cells = rowOf(page, 'Result', MARKUP).getByRole('cell');
    await cells.first().waitFor();
    expect(await cells.allTextContents()).toEqual([MARKUP, 'NULL', '{"a": [1]}']);

    await box.fill(`SELECT '😀', missing FROM generate_series(1, 2)`);
    await press(page, 'Run');
    expect(await page.getByRole('alert').textContent()).toContain('column "missing" does not exist');
    expect(
      await box.evaluate((area: HTMLTextAreaElement) => area.value.slice(area.selectionStart, area.selectionEnd)),
    ).toBe('missing');

    await box.fill('SELECT pg_sleep(600)');
    await press(page, 'Run');
    await eventually(sleepers).toBe(1);
    await press(page, 'Cancel');
    await page.getByText('Cancelled.').waitFor();
    expect(await sleepers()).toBe(0);
  }),
);

testWith(['chromium'], 'a quota is saved for the chosen database, and nothing typed is lost', () =>
  visit('admin', ADMIN_PASSWORD, async (page) => {
    await choose(page, 'idle_33');
    await press(page, 'Events');
    await press(page, 'Databases');
    await page.getByRole('heading', { name: 'Quotas of idle_33' }).waitFor();
    await node.query('ALTER DATABASE idle_33 RENAME TO renamed');
    await node.query('ALTER DATABASE idle_34 RENAME TO idle_33');
    await page.getByRole('heading', { name: 'Quotas of renamed' }).waitFor();

    await intercept(page, 'ALTER DATABASE', async (route) => {
      await page.getByLabel('cpu_weight').fill('7');
      await route.continue();
    });
    await page.getByLabel('max_connections').fill('41');
    await press(page, 'Save');
    await page.getByText('Saved max_connections of renamed.').waitFor();
    expect(await node.query('SELECT name, cpu_weight FROM sys.databases WHERE max_connections = 41')).toEqual([
      { name: 'renamed', cpu_weight: '100' },
    ]);
    expect(await page.getByLabel('unsaved').inputValue()).toBe('7');

    await node.query('DROP DATABASE renamed');
    await page.getByText('This database has been dropped').waitFor();
    expect(await page.getByRole('button', { name: 'Save' }).count()).toBe(0);
  }),
);

testWith(['chromium'], 'no label hides a query, and a double click kills one, which is named first', () =>
  visit('admin', ADMIN_PASSWORD, async (page) => {
    const refresh = await page.waitForRequest((request) => !!request.postData()?.includes('console refresh'));
    const endings = [];
    for (const [i, label] of ['console refresh', refresh.postDataJSON().label, ''].entries()) {
      const client = await node.connect('shop', { user: 'tenant', password: 'pässword' });
      await client.query(`SET label = '${label}'`);
      endings.push(client.query(`SELECT pg_sleep(60${i})`).catch((error) => error.code));
    }
    await press(page, 'Queries');
    const listed = page.getByRole('table', { name: 'Running queries' }).locator('tr', { hasText: 'pg_sleep' });
    await eventually(() => listed.count()).toBe(3);
    await listed.filter({ hasText: '601' }).getByRole('button').dblclick();
    expect(await page.getByRole('dialog').textContent()).toContain('tenant is running it in shop.SELECT pg_sleep(601)');
    expect(await sleepers()).toBe(3);
    await page.getByRole('button', { name: 'Kill it' }).dblclick();
    expect(await endings[1]).toBe('57014');
    await eventually(() => listed.count()).toBe(2);
    expect(await page.getByRole('dialog').count()).toBe(0);
    await node.query("SELECT pg_cancel_backend(session_id) FROM sys.queries WHERE waiting_for = 'sleep'");
    await Promise.all(endings);
  }),
);

testWith(['chromium'], 'SQL runs once, shows exact values, and says what a failure left behind', () =>
  visit('tenant', 'pässword', async (page) => {
    await node.query('CREATE TABLE log (n int)', 'shop');
    const logged = async () => (await node.query<{ n: number }>('TABLE log', 'shop')).map(({ n }) => n);
    await press(page, 'SQL');
    await page.getByRole('textbox', { name: 'SQL' }).fill('INSERT INTO log VALUES (1)');
    await page.getByLabel('Database').press('Enter');
    // The second click of a double click comes after a quick statement has ended.
    await page.getByRole('button', { name: 'Run' }).hover();
    for (const clickCount of [1, 2]) {
      await page.mouse.down({ clickCount });
      await page.mouse.up({ clickCount });
      await page.getByText('INSERT 1').waitFor();
    }

    await runSql(page, `SELECT '{"n": 9007199254740993, "p": 0.10}'::jsonb, 'null'::json, NULL::json, '"7"'::jsonb`);
    const cells = rowOf(page, 'Result', 'null').getByRole('cell');
    await cells.first().waitFor();
    expect(await cells.allTextContents()).toEqual(['{"n": 9007199254740993, "p": 0.10}', 'null', 'NULL', '"7"']);

    await runSql(page, 'INSERT INTO log VALUES (2); SELECT 1 / 0');
    await page.getByText('Nothing was committed.').waitFor();
    await runSql(page, 'INSERT INTO log VALUES (3); COMMIT; INSERT INTO log VALUES (4); SELECT 1 / 0');
    await page.getByText(/COMMIT that is statement 2 was committed.* Nothing after it was/).waitFor();
    await intercept(page, 'VALUES (5)', async (route) => {
      await route.fetch();
      await route.fulfill({ status: 502, body: '<h1>Bad Gateway</h1>' });
    });
    await runSql(page, 'INSERT INTO log VALUES (5)');
    await page.getByText('may have been committed').waitFor();
    expect(await page.getByRole('alert').textContent()).toContain('HTTP 502');

    await runSql(page, 'INSERT INTO log VALUES (6); SELECT pg_sleep(600)');
    await eventually(sleepers).toBe(1);
    await press(page, 'Log out');
    await eventually(sleepers).toBe(0);
    expect(await logged()).toEqual([1, 3, 5]);
  }),
);

testWith(['chromium'], 'a changed password leads to the login form, and the new one works', async () => {
  await node.query(`CREATE USER forgetful PASSWORD 'first'`);
  await node.query('ALTER DATABASE idle_20 OWNER TO forgetful');
  await visit('forgetful', 'first', async (page) => {
    await page.getByRole('heading', { name: 'Quotas of idle_20' }).waitFor();
    await node.query(`ALTER USER forgetful PASSWORD 'second'`);
    await page.getByText('Its password may have been changed.').waitFor();
    await page.getByLabel('User').fill('forgetful');
    await page.getByLabel('Password').fill('second');
    await press(page, 'Log in');
    await page.getByRole('heading', { name: 'Quotas of idle_20' }).waitFor();
  });
});

testWith(['chromium'], 'figures are marked while the node does not answer', () =>
  visit('tenant', 'pässword', async (page) => {
    await page.getByRole('heading', { name: 'Quotas of shop' }).waitFor();
    const warning = page.getByText(/The node is not answering. What is shown is from \d+:\d+:\d+/).first();
    node.freeze();
    await warning.waitFor().finally(() => node.thaw());
    await warning.waitFor({ state: 'detached' });
  }),
);

testWith(['chromium'], 'a DROP DATABASE that is cancelled while it waits drops nothing later', () =>
  visit('admin', ADMIN_PASSWORD, async (page) => {
    const user = await node.connect('idle_21');
    await press(page, 'SQL');
    await runSql(page, 'DROP DATABASE idle_21');
    await eventually(() => node.query("SELECT 1 FROM sys.queries WHERE sql LIKE 'DROP %'")).toHaveLength(1);
    await press(page, 'Cancel');
    await page.getByText('Cancelled.').waitFor();
    await page.getByText('Nothing was committed.').waitFor();
    await user.end();
    expect(await node.query('SELECT 1 AS alive', 'idle_21')).toEqual([{ alive: 1 }]);
  }),
);

testWith(['chromium'], 'every refusal is counted', async () => {
  const client = await node.createDatabase('tight', `max_connections = 1 disk_quota = '1MB'`);
  await expect(node.connect('tight')).rejects.toMatchObject({ code: '53300' });
  const filling = client.query(`CREATE TABLE t AS SELECT repeat('x', 1000) FROM generate_series(1, 3000)`);
  await expect(filling).rejects.toMatchObject({ code: '53100' });
  await visit('admin', ADMIN_PASSWORD, async (page) => {
    await page.getByLabel('Search').fill('tight');
    const titles = await page.getByRole('table', { name: 'Databases' }).locator('th').allTextContents();
    expect(await rowOf(page, 'Databases', 'tight').getByRole('cell').nth(titles.indexOf('Refused')).textContent()).toBe(
      '2',
    );
  });
});
