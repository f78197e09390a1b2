// Logs in to an installed node's console with Chromium. Takes the console's URL and the file of admin's password.
import { readFileSync } from 'node:fs';
import { chromium } from 'playwright-core';

const [url, passwordFile] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath: '/usr/bin/chromium' });
try {
  const page = await browser.newPage();
  page.on('response', (response) => {
    if (!response.ok()) throw new Error(`${response.url()} gave ${response.status()}`);
  });
  await page.goto(url);
  await page.getByLabel('User').fill('admin');
  await page.getByLabel('Password').fill(readFileSync(passwordFile, 'utf8').trim());
  await page.getByRole('button', { name: 'Log in' }).click();
  await page.getByRole('table', { name: 'Databases' }).getByRole('button', { name: 'shop' }).waitFor();
  process.stdout.write('The console logs in and lists the database.\n');
} finally {
  await browser.close();
}
