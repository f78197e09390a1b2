// Where copies go as a cluster changes, and what that makes of the default min_copies.
import { expect, test } from 'vitest';
import { freshLineage } from '../../src/cluster/replication/lineage.ts';
import { changed, firstPlacement, nextRepair, widthOf } from '../../src/cluster/replication/placement.ts';
import { minCopiesOf } from '../../src/tenant/replication.ts';

const DEFAULTS = { databaseId: 'shop', replicas: 2, standbys: 2, replication: 'sync', primary_node: 'a' };

/** A letter for each node. `r` is rdonly, and a capital is down. */
function topologyOf(nodes: string) {
  const roleOf = (id: string) => (id === 'r' ? 'rdonly' : 'replica');
  const up = [...nodes].filter((id) => id === id.toLowerCase());
  const members = up.map((id) => ({ id, role: roleOf(id), cell: id, state: 'serving', incarnation: 1 }));
  const isDropped = (id: string) => !nodes.toLowerCase().includes(id);
  return {
    member: (id: string) => members.find((member) => member.id === id),
    members: () => members,
    loadOf: () => ({ primaries: 0, copies: 0 }),
    leaders: () => [...nodes.toLowerCase()].filter((id) => roleOf(id) === 'replica').length,
    isDropped,
    isLost: isDropped,
  };
}

/** Repairs it to the end. Gives its copies, and the min_copies that it had when a copy was being made and afterwards. */
function settle(first, nodes: string, goal = DEFAULTS) {
  const minCopies = (placement) => minCopiesOf({ ...goal, min_copies: -1 }, widthOf(placement));
  let [placement, meanwhile] = [first, undefined];
  for (let steps = 0; steps < 20; steps++) {
    const repair = nextRepair(placement, goal, topologyOf(nodes));
    if (!repair) return { copies: placement.copies.toSorted().join(''), meanwhile, afterwards: minCopies(placement) };
    if (repair.kind === 'swap') placement = repair.next;
    else {
      meanwhile = minCopies(placement);
      const inSync = placement.copies.filter((id) => nodes.includes(id));
      placement = changed(placement, { inSync, lineage: freshLineage('a') });
    }
  }
  throw new Error('the repairs do not end');
}

test.each([
  ['a', 'a', { copies: 'a', afterwards: 1 }],
  ['ab', 'ab', { copies: 'ab', afterwards: 1 }],
  ['abr', 'abr', { copies: 'abr', afterwards: 1 }],
  ['abcr', 'abcr', { copies: 'abc', afterwards: 2 }],
  // Writes go on while the first copies are made.
  ['a', 'abc', { copies: 'abc', meanwhile: 1, afterwards: 2 }],
  ['abr', 'abcr', { copies: 'abc', meanwhile: 1, afterwards: 2 }],
  ['abC', 'abC', { copies: 'ab', afterwards: 2 }],
  ['abC', 'ab', { copies: 'ab', afterwards: 1 }],
  ['abc', 'aBC', { copies: 'abc', afterwards: 2 }],
  ['abc', 'ab', { copies: 'ab', afterwards: 1 }],
  ['abc', 'abd', { copies: 'abd', meanwhile: 2, afterwards: 2 }],
])('a database made on the nodes %s, which become %s', (before, after, expected) => {
  expect(settle(firstPlacement(DEFAULTS, topologyOf(before)), after)).toEqual(expected);
});

test.each([
  [0, 1],
  [1, 1],
  [2, 2],
  [3, 3],
  [4, 3],
])('with replicas = %i on enough nodes, min_copies is %i', (replicas, afterwards) => {
  const goal = { ...DEFAULTS, replicas, standbys: Math.min(replicas, 1) };
  expect(settle(firstPlacement(DEFAULTS, topologyOf('abcde')), 'abcde', goal)).toMatchObject({ afterwards });
});

test('a placement of format 1 gets its third copy without refusing writes, even if its replica was out of sync', () => {
  const placement = { primary: 'a', incarnation: 1, epoch: 1, copies: ['a', 'b'], rdonly: [], retired: [] };
  expect(settle({ ...placement, inSync: ['a'] }, 'abc')).toEqual({ copies: 'abc', meanwhile: 1, afterwards: 2 });
  const three = { ...placement, copies: ['a', 'b', 'c'], inSync: ['a', 'b'] };
  expect(settle(three, 'abC')).toMatchObject({ afterwards: 2 });
});

test('no copy is removed before the primary has proven its files', () => {
  const placement = firstPlacement(DEFAULTS, topologyOf('abc'));
  const used = { ...placement, epoch: 2, lineage: { ...freshLineage('a', { epoch: 1, position: 9 }), epoch: 1 } };
  expect(nextRepair(used, { ...DEFAULTS, replicas: 0, standbys: 0 }, topologyOf('abc'))).toEqual({ kind: 'mend' });
});
