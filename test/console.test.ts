import { type Browser, chromium, type Page } from 'playwright-core';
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
    await press(page, 'Save');
    await page.getByText('of 64 MB').waitFor();
    await page.getByLabel('disk_quota').fill('');
    await press(page, 'Save');
    await page.getByText('of 64 MB').waitFor({ state: 'detached' });
    const stored = await node.query("SELECT cpu_rate, disk_quota FROM sys.databases WHERE name LIKE '<%'");
    expect(stored).toEqual([{ cpu_rate: '20000', disk_quota: '0' }]);

    await press(page, 'Queries');
    await rowOf(page, 'Running queries', sql).getByRole('button', { name: 'Kill' }).click();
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
    expect(await cells.allTextContents()).toEqual([MARKUP, 'NULL', '{"a":[1]}']);

    await box.fill(`SELECT '😀', missing FROM generate_series(1, 2)`);
    await press(page, 'Run');
    expect(await page.getByRole('alert').textContent()).toContain('column "missing" does not exist');
    expect(
      await box.evaluate((area: HTMLTextAreaElement) => area.value.slice(area.selectionStart, area.selectionEnd)),
    ).toBe('missing');

    const sleepers = async () => (await node.query("SELECT 1 FROM sys.queries WHERE waiting_for = 'sleep'")).length;
    await box.fill('SELECT pg_sleep(600)');
    await press(page, 'Run');
    await expect.poll(sleepers, { timeout: 60_000 }).toBe(1);
    await press(page, 'Cancel');
    await expect.poll(sleepers, { timeout: 60_000 }).toBe(0);
  }),
);
