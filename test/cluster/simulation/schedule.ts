// One seed's run: a cluster under clients suffers faults, is healed, and must then serve and settle.
import assert from 'node:assert';
import { isAfter, ORIGIN } from '../../../src/cluster/replication/lineage.ts';
import { forcedPromotion, ledBy } from '../../../src/cluster/replication/placement.ts';
import { SimulatedCluster } from './cluster.ts';
import { DATABASE } from './etcd.ts';
import { copyOf, type Disk } from './log.ts';
import type { Node } from './node.ts';
import { World } from './world.ts';

const FAULTS = 6;
const SETTLE_MS = 90_000;

/** Starts a fault, and gives what ends it. */
type Fault = (cluster: SimulatedCluster, node: Node) => unknown;

function setFor<Target>(target: Target, name: keyof Target, value): () => void {
  target[name] = value;
  return () => Object.assign(target, { [name]: false });
}

function tailOf(disk: Disk | undefined) {
  const { epoch, position } = disk?.commits.at(-1) ?? ORIGIN;
  return { epoch, position };
}

/** Restarts the node on files that end earlier, or on none. Only one node suffers this, or damage. */
function setBack(cluster: SimulatedCluster, node: Node, old: Disk | undefined) {
  const { inSync = [], rdonly = [], lineage } = cluster.etcd.now.placement ?? {};
  const isAlone = inSync.every((id) => id === node.id || rdonly.includes(id));
  // The last moment of a sole copy's commits is known to nobody else.
  const isUnknowable = isAlone && lineage?.witnesses && !isAfter(lineage.reach, tailOf(old));
  if (cluster.hasHarmedFiles || isUnknowable || !node.disk) return undefined;
  cluster.hasHarmedFiles = node.isSetBack = true;
  const latest = node.disk;
  node.kill();
  node.shelf.push(copyOf(latest));
  node.disk = old;
  node.start();
  const oldTail = tailOf(old);
  // An administrator puts the right files back, if the database has had to wait for them.
  return () => {
    if (cluster.primary !== node || isAfter(tailOf(node.disk), oldTail)) return;
    node.kill();
    node.disk = latest;
    node.start();
  };
}

const FAULT_KINDS: Record<string, Fault> = {
  kill(_, node) {
    node.kill();
    return () => node.start();
  },
  freeze(_, { process }) {
    const threads = process ? [process.main, process.executor] : [];
    for (const thread of threads) thread.freeze();
    return () => threads.map((thread) => thread.thaw());
  },
  'stall the executor'(_, { process }) {
    const thread = process?.executor;
    thread?.freeze();
    return () => thread?.thaw();
  },
  'stall the main thread'(_, { process }) {
    process?.main.freeze();
    return () => process?.main.thaw();
  },
  'cut from etcd': (_, node) => setFor(node, 'isCutFromEtcd', true),
  'cut from peers': (_, node) => setFor(node, 'isCutFromPeers', true),
  'lose messages': (cluster) => setFor(cluster, 'lossPercent', 25),
  'stop etcd'({ etcd }) {
    etcd.isDown = true;
    return () => etcd.restart();
  },
  'kill the executor': (_, { process }) => process?.main.run(() => process.replaceExecutor()),
  'change executor': (_, { process }) => process?.executor.spawn(process.close()),
  'close when idle'(_, { process }) {
    const host = process?.openHost;
    host?.clock.run(() => host.copy.isBusy || host.statements > 0 || host.closeLog().next());
  },
  checkpoint: (_, { process }) => process?.openHost?.log?.checkpoint(),
  'stop gently'({ etcd }, node) {
    const { process } = node;
    const stop = async () => {
      const { session } = process;
      session.self = { ...session.self, state: 'draining' };
      await process.coordinator.handOver();
      await process.perform(process.close());
      if (node.process !== process) return;
      node.kill();
      if (!etcd.isDown && !node.isCutFromEtcd) etcd.setMember(node.id, undefined);
    };
    process?.main.run(() => stop().catch(() => {}));
    return () => {
      if (node.process === process) node.kill();
      node.start();
    };
  },
  'put an old folder back'(cluster, node) {
    const commits = node.disk?.commits.slice(0, -1 - cluster.world.random.below(4)) ?? [];
    return setBack(cluster, node, { commits, checkpoint: Math.min(commits.length, node.disk?.checkpoint ?? 0) });
  },
  'wipe the store': (cluster, node) => setBack(cluster, node, undefined),
  'fill the disk': (_, node) => setFor(node, 'isFull', true),
  'damage a page'(cluster, { disk }) {
    if (cluster.hasHarmedFiles || !disk) return undefined;
    cluster.hasHarmedFiles = true;
    return setFor(disk, 'isDamaged', true);
  },
  'move the primary': (cluster) => cluster.alter({ primary_node: cluster.world.random.pick(cluster.nodes).id }),
  'change replicas': (cluster) =>
    cluster.alter({ replicas: Math.max(cluster.goal.min_copies - 1, cluster.world.random.below(3)) }),
};

export interface Outcome {
  readonly acknowledgements: number;
  readonly epochs: number;
  readonly rebuilds: number;
  readonly refusalsForCopies: number;
  readonly givingsWay: number;
  readonly displacements: number;
}

export async function runSchedule(seed: number): Promise<Outcome> {
  const world = new World(seed);
  const { random } = world;
  const replication = random.chance(80) ? 'sync' : 'async';
  const replicas = random.pick([1, 2, 2]);
  const options = { replicas, replication, primary_node: '', min_copies: random.pick([-1, -1, -1, 1, 2]) };
  const goal = { databaseId: DATABASE, ...options, standbys: random.pick([1, replicas, replicas]) };
  const cluster = new SimulatedCluster(world, goal);
  try {
    world.note(JSON.stringify(goal));
    for (const role of [
      'replica',
      'replica',
      ...random.list(0, 2, () => random.pick(['replica', 'replica', 'rdonly'])),
    ]) {
      cluster.addNode(role);
    }
    for (let client = 0; client < 2; client++) cluster.startClient();
    cluster.etcd.latePercent = random.pick([2, 2, 2, 80]);
    await suffer(cluster);
    cluster.etcd.latePercent = 2;
    await recover(cluster);
    if (seed % 5 === 0) await rewind(cluster);
  } catch (error) {
    error.message = `seed ${seed}: ${error.message}\n${world.trace.join('\n')}\n${world.nowMs} failed`;
    throw error;
  }
  const count = (words: string) => world.trace.filter((line) => line.includes(words)).length;
  const { acknowledgements, refusalsForCopies, etcd } = cluster;
  const reported = { rebuilds: count('rebuilding'), givingsWay: count('gives way'), displacements: count('set aside') };
  return { acknowledgements, refusalsForCopies, epochs: etcd.now.placement.epoch, ...reported };
}

async function suffer(cluster: SimulatedCluster): Promise<void> {
  const { world, nodes } = cluster;
  const { random } = world;
  let healedAtMs = 0;
  for (let count = 0; count < FAULTS; count++) {
    await world.run(random.below(random.pick([1, 20, 2000, 5000])));
    // Most faults strike in the middle of an exchange.
    const traffic = cluster.traffic + random.below(8);
    await world.run(4000, () => cluster.traffic >= traffic);
    const node = (random.chance(50) && cluster.primary) || random.pick(nodes);
    const name = random.chance(15) ? 'kill' : random.pick(Object.keys(FAULT_KINDS));
    const durationMs = random.below(random.pick([1000, 5000, 5000, 8000, random.chance(25) ? 25_000 : 4000]));
    world.note(`FAULT ${name} ${node.id} for ${durationMs}`);
    world.after(0, () => {
      const heal = FAULT_KINDS[name](cluster, node);
      if (typeof heal === 'function') world.after(durationMs, heal);
    });
    healedAtMs = Math.max(healedAtMs, world.nowMs + durationMs);
  }
  await world.run(healedAtMs + 1 - world.nowMs);
}

async function recover(cluster: SimulatedCluster): Promise<void> {
  const { world, acknowledgements } = cluster;
  const serves = () => cluster.acknowledgements > acknowledgements + 1;
  world.note('healed');
  await world.run(SETTLE_MS, serves);
  assert(serves(), 'writes did not resume');
  cluster.hasClients = false;
  for (const untilMs = world.nowMs + SETTLE_MS; cluster.unsettled() && world.nowMs < untilMs; ) await world.run(500);
  assert.equal(cluster.unsettled(), undefined);
  cluster.checkEnd();
}

/** The placement goes back to an earlier one. If the database is then refused, an administrator promotes some copy. */
async function rewind(cluster: SimulatedCluster): Promise<void> {
  const { world, etcd, nodes } = cluster;
  world.note('FAULT etcd goes back');
  for (const node of nodes) node.kill();
  await world.run(10_000);
  cluster.isRewound = true;
  cluster.isWide = false;
  const old = world.random.pick(etcd.past);
  etcd.swap(etcd.now.placement.version, { ...ledBy(old, { id: old.primary, incarnation: 0 }), epoch: old.epoch });
  for (const node of nodes) world.after(world.random.pick([0, 0, 8000]), () => node.start());
  cluster.hasClients = true;
  cluster.startClient();
  for (
    let acknowledgements = -1, round = 0;
    round < 10 && (round < 3 || acknowledgements === cluster.acknowledgements);
    round++
  ) {
    if (round >= 3) await promoteAny(cluster);
    await world.run(10_000);
    ({ acknowledgements } = cluster);
    await world.run(5000);
  }
  await recover(cluster);
}

async function promoteAny({ world, etcd, nodes }: SimulatedCluster): Promise<void> {
  const chosen = world.random.pick(nodes.filter(({ role, disk }) => role === 'replica' && disk));
  world.note(`PROMOTE ${chosen.id}`);
  // As the statement does, it first makes sure that no primary serves.
  for (const node of nodes) node.kill();
  await world.run(10_000);
  const { placement } = etcd.now;
  etcd.swap(placement.version, forcedPromotion(placement, { id: chosen.id, incarnation: 0 }, tailOf(chosen.disk)));
  for (const node of nodes) node.start();
}
