// Commits until it is killed, printing each round once it is acknowledged. A client's round rewrites its whole tree.
import { writeSync } from 'node:fs';
import { spanOf } from '../../dist/src/base/bytes.js';
import { complete } from '../../dist/src/base/task.js';
import { openStore, PageCache } from '../../dist/src/storage/store.js';

const [directory, ...rowCounts] = process.argv.slice(2);
const host = { checkPages() {}, checkTransactionBytes() {}, chargeWrite() {}, runInBackground: complete };
const store = await openStore(directory, new PageCache(2 ** 20), host);
const bytes = (text) => spanOf(Buffer.from(text));

process.stdin.on('end', () => process.exit()).resume();
rowCounts.forEach(async (rows, client) => {
  const tree = { id: client + 1, residence: client % 2 ? 'memory' : 'disk' };
  for (let round = store.begin('read committed', 0).readCounter(client) ?? 0; ; round++) {
    const transaction = store.begin('read committed', client);
    if (round % 7 === 0) transaction.clear(tree);
    for (let row = 0; row < Number(rows); row++) transaction.put(tree, bytes(`${row}`), bytes(`${round}`.padEnd(1000)));
    transaction.writeCounter(client, round + 1);
    await complete(transaction.commit());
    writeSync(1, `${client} ${round}\n`);
  }
});
