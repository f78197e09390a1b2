// One seed's run: a cluster under clients suffers faults, is healed, and must then serve and settle.
import assert from 'node:assert';
import { SimulatedCluster } from './cluster.ts';
import { DATABASE } from './etcd.ts';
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
  'move the primary': (cluster) => cluster.alter({ primary_node: cluster.world.random.pick(cluster.nodes).id }),
  'change replicas': (cluster) => cluster.alter({ replicas: cluster.world.random.below(3) }),
};

export interface Outcome {
  readonly acknowledgements: number;
  readonly epochs: number;
  readonly rebuilds: number;
}

export async function runSchedule(seed: number): Promise<Outcome> {
  const world = new World(seed);
  const { random } = world;
  const replication = random.chance(80) ? 'sync' : 'async';
  const wishes = { databaseId: DATABASE, replicas: 1 + random.below(2), replication, primary_node: '' };
  const cluster = new SimulatedCluster(world, wishes);
  try {
    world.note(JSON.stringify(wishes));
    for (const role of ['replica', 'replica', ...random.list(0, 2, () => random.pick(['replica', 'rdonly']))]) {
      cluster.addNode(role);
    }
    for (let client = 0; client < 2; client++) cluster.startClient();
    cluster.etcd.latePercent = random.pick([2, 2, 2, 80]);
    await suffer(cluster);
    cluster.etcd.latePercent = 2;
    await recover(cluster);
  } catch (error) {
    error.message = `seed ${seed}: ${error.message}\n${world.trace.join('\n')}\n${world.nowMs} failed`;
    throw error;
  }
  const rebuilds = world.trace.filter((line) => line.includes('rebuilding')).length;
  return { acknowledgements: cluster.acknowledgements, epochs: cluster.etcd.now.placement.epoch, rebuilds };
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
