// A seeded series of faults, which may overlap, on the nodes of a cluster and the members of its etcd.

import { setTimeout as sleep } from 'node:timers/promises';
import { progress } from '../figures/report.ts';
import type { Etcd, EtcdMember } from '../servers/etcd.ts';
import type { Victim } from '../servers/victim.ts';
import type { Random } from './random.ts';

/** Both within and beyond the 3 s of a lease. */
const DURATIONS_MS = [800, 2500, 4500, 4500, 6000];
const GAPS_MS = [500, 1500, 3000, 4500];

type Target = Victim | EtcdMember;

type Fault =
  | { readonly name: string; readonly on: 'node'; strike(node: Victim): unknown }
  | {
      readonly name: string;
      readonly on: 'etcd';
      strike(member: EtcdMember): unknown;
      heal(member: EtcdMember): unknown;
    };

/** The kinds come round in turn, and even the shortest run meets each. */
const KINDS: readonly (readonly Fault[])[] = [
  [
    { name: 'kill -9', on: 'node', strike: (node) => node.end('SIGKILL') },
    { name: 'kill -9', on: 'node', strike: (node) => node.end('SIGKILL') },
    { name: 'SIGTERM', on: 'node', strike: (node) => node.end('SIGTERM') },
  ],
  [{ name: 'freeze', on: 'node', strike: (node) => node.freeze() }],
  [
    { name: 'cut from etcd', on: 'node', strike: (node) => node.cutFrom('etcd') },
    { name: 'cut from peers', on: 'node', strike: (node) => node.cutFrom('peers') },
  ],
  [
    { name: "kill etcd's leader", on: 'etcd', strike: (member) => member.kill(), heal: (member) => member.restart() },
    { name: "freeze etcd's leader", on: 'etcd', strike: (member) => member.freeze(), heal: (member) => member.thaw() },
  ],
];

/** Settles when the last fault has been healed, and gives the names of those that struck. */
export async function inflictFaults(
  etcd: Etcd,
  nodes: readonly Victim[],
  random: Random,
  seconds: number,
): Promise<string[]> {
  const startMs = performance.now();
  const healings = new Map<Target, Promise<unknown>>();
  const names: string[] = [];
  const isOver = (): boolean => names.length >= KINDS.length && performance.now() - startMs >= seconds * 1000;
  await sleep(GAPS_MS[0]);
  for (let turn = random.below(KINDS.length); !isOver(); turn++) {
    // Every choice is drawn whatever the timing, so a seed gives the same series.
    const fault = random.pick(KINDS[turn % KINDS.length]);
    const [index, durationMs] = [random.below(nodes.length), random.pick(DURATIONS_MS)];
    const target = fault.on === 'node' ? nodes[index] : ((await etcd.leader()) ?? etcd.members[0]);
    const suffer = async (): Promise<void> => {
      const where = fault.on === 'node' ? ` on node ${index}` : '';
      progress(`${((performance.now() - startMs) / 1000).toFixed(1)} s: ${fault.name}${where}, for ${durationMs} ms`);
      const striking = fault.on === 'node' ? fault.strike(nodes[index]) : fault.strike(target as EtcdMember);
      await Promise.all([striking, sleep(durationMs)]);
      await (fault.on === 'node' ? nodes[index].recover() : fault.heal(target as EtcdMember));
    };
    // A target suffers one fault at a time.
    await healings.get(target);
    const healing = suffer();
    healing.catch(() => {});
    healings.set(target, healing);
    names.push(fault.name);
    await sleep(random.pick(GAPS_MS));
  }
  await Promise.all(healings.values());
  return names;
}
