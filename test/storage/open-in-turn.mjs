// Runs under faulty-disk.c. Opens copies of a folder while each call to the system fails in turn, and prints what
// every opening gave: first under the fault, and then twice on a sound disk, with a change in between.
import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { LocalCatalog } from '../../dist/src/catalog/local-catalog.js';
import { Disk } from '../../dist/src/storage/disk/disk.js';
import { pageKey, sealed } from '../../dist/src/storage/disk/entries.js';

const [kind, original, scratch, errno, lasts] = process.argv.slice(2);
const copy = join(scratch, 'copy');

const OPENERS = {
  async store(changes) {
    const disk = await Disk.open(copy, () => {});
    process.env.FAULT = '';
    const read = async (id) => `${id}:${(await disk.read(pageKey(id), 'a page'))[0]}`;
    const found = await Promise.all((await disk.pageIds(0, 1000, 1000)).map(read));
    if (changes) await disk.put(pageKey(1), sealed(pageKey(1), Buffer.alloc(10, 99)));
    await disk.close();
    return found.join();
  },
  async catalog(changes) {
    const catalog = await LocalCatalog.open(copy, () => Promise.reject(new Error('taken for new')));
    process.env.FAULT = '';
    const found = ['old', 'new', 'dropped', 'later'].filter((name) => catalog.database(name));
    if (changes) await catalog.createDatabase('later', 'admin', {}, () => {});
    await catalog.close();
    return found.join();
  },
};
const open = (changes) => OPENERS[kind](changes).catch((error) => `error ${error.code ?? error.message}`);

for (let step = 1; ; step++) {
  for (const path of [copy, process.env.FAULT_TRACE]) rmSync(path, { recursive: true, force: true });
  cpSync(original, copy, { recursive: true });
  process.env.FAULT = `${errno} ${step} ${step + Number(lasts) - 1} ${copy}`;
  const underFault = await open(false);
  process.env.FAULT = '';
  if (!existsSync(process.env.FAULT_TRACE)) break;
  const [call] = readFileSync(process.env.FAULT_TRACE, 'utf8').replace(copy, '').split('\n');
  const [next, last] = [await open(true), await open(false)];
  const kept = readdirSync(copy, { recursive: true }).filter((name) => name.endsWith('.kept'));
  process.stdout.write(`${JSON.stringify({ call, underFault, next, last, kept })}\n`);
}
