// The history check catches each anomaly that is planted, and a short run under real faults has none.
import { randomBytes } from 'node:crypto';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { checkHistory } from '../../bench/history/check.ts';
import { CREATE_LISTS, ListClients } from '../../bench/history/clients.ts';
import { ISOLATIONS } from '../../bench/history/transaction.ts';
import { PATIENTLY } from '../support/cluster.ts';
import { STINT, TestNode } from '../support/node.ts';
import { describeWith, runProgram } from '../support/programs.ts';

const KEYS = 'wxyz';
const numbers = (text: string) => (text ? text.split(',').map(Number) : []);

/**
 * In a transaction, `x+1` appends 1 to x, and `x=1,2` reads x. It is committed unless it starts with its outcome.
 * All overlap in time, except that one which starts with `later` begins after the others have ended.
 */
function anomaliesOf(isolation, lines: string[], final: string) {
  const transactions = lines.map((line, id) => {
    const words = line.split(' ');
    const operations = words.flatMap((word) => {
      const [, name, sign, rest] = /^(.)([+=])(.*)$/.exec(word) ?? [];
      const key = KEYS.indexOf(name);
      if (!sign) return [];
      return sign === '+' ? { kind: 'append', key, value: Number(rest) } : { kind: 'read', key, list: numbers(rest) };
    });
    const outcome = words.find((word) => word === 'aborted' || word === 'unknown') ?? 'committed';
    const startMs = words.includes('later') ? 20 : 0;
    return { id, operations, outcome, startMs, endMs: startMs + 10 };
  });
  const lists = new Map(final.split(' ').map((word) => [KEYS.indexOf(word[0]), numbers(word.slice(2))]));
  return checkHistory({ isolation, transactions, lists }).map(({ name }) => name);
}

const [, ...SNAPSHOT_LEVELS] = ISOLATIONS;

describe.each([
  ['lost append', ISOLATIONS, ['x+1', 'x+2'], 'x=1'],
  ['partial commit', ISOLATIONS, ['unknown x+1 y+2'], 'x=1 y='],
  ['aborted read', ISOLATIONS, ['aborted x+1', 'x=1'], 'x='],
  ['aborted read', ISOLATIONS, ['aborted x+1'], 'x=1'],
  ['intermediate read', ISOLATIONS, ['x+1 x+2', 'x=1'], 'x=1,2'],
  ['incompatible order', ISOLATIONS, ['x+1', 'x+2', 'x=2,1'], 'x=1,2'],
  // A failover took back a commit that had been read, by a transaction that did not commit either.
  ['incompatible order', ISOLATIONS, ['unknown x+1', 'aborted x=1', 'x+2'], 'x=2'],
  ['unwritten value', ISOLATIONS, ['y+1'], 'x=1 y=1'],
  ['unwritten value', ISOLATIONS, ['x=1 x+1'], 'x=1'],
  ['repeated value', ISOLATIONS, ['x+1'], 'x=1,1'],
  ['misordered appends', ISOLATIONS, ['x+1 x+2'], 'x=2,1'],
  ['own write unseen', ISOLATIONS, ['x+1 x='], 'x=1'],
  ['stale read', ISOLATIONS, ['x+1', 'later x='], 'x=1'],
  ['write cycle', ISOLATIONS, ['x+1 y+2', 'x+3 y+4'], 'x=1,3 y=4,2'],
  ['circular information flow', ISOLATIONS, ['x+1 y=2', 'y+2 x=1'], 'x=1 y=2'],
  ['circular information flow', ISOLATIONS, ['unknown x+1 y=2', 'y+2 x=1'], 'x=1 y=2'],
  ['unrepeatable read', SNAPSHOT_LEVELS, ['x= x=1', 'x+1'], 'x=1'],
  // Read skew, a lost update, and a long fork.
  ['snapshot cycle', SNAPSHOT_LEVELS, ['x+1 y+2', 'x= y=2'], 'x=1 y=2'],
  ['snapshot cycle', SNAPSHOT_LEVELS, ['x= x+1', 'x= x+2'], 'x=1,2'],
  ['snapshot cycle', SNAPSHOT_LEVELS, ['x+1', 'y+2', 'x=1 y=', 'x= y=2'], 'x=1 y=2'],
  ['write skew', ['serializable'], ['x= y+1', 'y= x+2'], 'x=2 y=1'],
  // It takes the third, which only reads, to close the cycle.
  ['write skew', ['serializable'], ['x= y= x+1', 'y+2', 'x= y=2'], 'x=1 y=2'],
  ['nothing', [], ['x+1 x=1 y=', 'later x=1 x+2 y+3 x=1,2'], 'x=1,2 y=3'],
  ['nothing', [], ['unknown x+1', 'unknown x+2 x=1,2', 'aborted x+3 x=1,3', 'later x=1'], 'x=1'],
  ['nothing', [], ['unknown x+1', 'later x='], 'x=1'],
  // Write skew, had the second committed.
  ['nothing', [], ['x= y+1', 'unknown y= x+2'], 'x= y=1'],
])('%s', (name, forbiddenAt: readonly string[], lines, final) => {
  it(`in ${lines.join(' | ')}`, () => {
    for (const isolation of ISOLATIONS) {
      const found = anomaliesOf(isolation, lines, final);
      if (forbiddenAt.includes(isolation)) expect(found, isolation).toContain(name);
      else expect(found, isolation).toEqual([]);
    }
  });
});

describeWith(['etcd'], 'stint bench history', () => {
  it('finds no anomaly under a kill, a freeze, a cut and the loss of a member of etcd', async () => {
    const flags = ['--seed', '10', '--seconds', '1', '--threads', '3', '--json'];
    const { exitCode, stdout, stderr } = await runProgram(process.execPath, [STINT, 'bench', 'history', ...flags]);
    expect(exitCode, stderr).toBe(0);
    const { rows, summary } = JSON.parse(stdout);
    expect(rows.map(({ isolation, committed }) => committed > 0 && isolation)).toEqual(ISOLATIONS);
    for (const kind of [/kill -9/, /freeze(,|$)/, /cut/, /leader/]) expect(summary.kinds).toMatch(kind);
  }, 180_000);
});

it('its clients meet often enough to tell each level from the next', async () => {
  const node = await TestNode.start();
  onTestFinished(() => node.stop());
  for (const [at, stricter] of SNAPSHOT_LEVELS.entries()) {
    const judged = async () => {
      const name = `lists_${randomBytes(4).toString('hex')}`;
      await (await node.createDatabase(name)).query(CREATE_LISTS);
      const clients = new ListClients(ISOLATIONS[at], [() => node.url(name)], 6, at);
      await vi.waitUntil(() => clients.transactions.length >= 500, PATIENTLY).finally(() => clients.stop());
      const history = await clients.history();
      return { own: checkHistory(history), next: checkHistory({ ...history, isolation: stricter }) };
    };
    for (let isTold = false; !isTold; ) {
      const { own, next } = await judged();
      expect(own).toEqual([]);
      isTold = next.length > 0;
    }
  }
}, 180_000);
