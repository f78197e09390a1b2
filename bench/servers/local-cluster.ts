// `npm run cluster`: etcd and three nodes to try things on, until Ctrl-C.

import { startCluster } from './cluster.ts';

const CELLS = ['a', 'b', 'c'];
const FIRST_PG_PORT = 7432;
const FIRST_HTTP_PORT = 7480;

function flagsOf(cell: string, index: number): string[] {
  return ['--cell', cell, '--pg-port', `${FIRST_PG_PORT + index}`, '--http-port', `${FIRST_HTTP_PORT + index}`];
}

// Exiting, unlike dying of the signal, ends the processes and removes their data.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit());
try {
  const { etcd, nodes } = await startCluster(CELLS.map(flagsOf));
  const lines = nodes.map(
    ({ pid, url, httpUrl }, index) => `  cell ${CELLS[index]}, process ${pid}: psql ${url}  ${httpUrl}/`,
  );
  process.stdout.write(`Three nodes are ready, with etcd at ${etcd.url}.\n${lines.join('\n')}\n`);
  process.stdout.write('Ctrl-C stops them and deletes their data.\n');
} catch (error) {
  process.stderr.write(`${(error as Error).message}\n`);
  process.exitCode = 1;
}
