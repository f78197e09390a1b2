// A real cluster for tests: etcd and nodes as child processes on loopback. Each node reaches etcd, and is reached by
// the others, through a proxy of its own, so that a test can cut it off.
import { expect, vi } from 'vitest';
import { Etcd, type EtcdMember, type EtcdOptions } from '../../bench/servers/etcd.ts';
import { freePort } from '../../bench/servers/ports.ts';
import { CuttableProxy } from '../../bench/servers/proxy.ts';
import { type NodeOptions, TestNode } from './node.ts';

export const CLUSTER_SECRET = 'test-secret';

/** For `expect.poll` and `vi.waitFor`. */
export const PATIENTLY = { timeout: 60_000, interval: 50 };

export class TestCluster {
  readonly nodes: TestNode[] = [];
  private readonly proxies = new Map<TestNode, { toEtcd: CuttableProxy[]; fromPeers: CuttableProxy }>();
  private readonly cuts = { etcd: new Set<TestNode>(), peers: new Set<TestNode>(), callers: new Set<TestNode>() };
  private readonly options = new Map<TestNode, NodeOptions>();
  private readonly memberCuts = new Map<TestNode, readonly EtcdMember[]>();

  private constructor(readonly etcd: Etcd) {}

  /** Takes a number of nodes, or the options of each. They start together. */
  static async start(nodes: number | readonly NodeOptions[], etcd?: EtcdOptions): Promise<TestCluster> {
    const cluster = new TestCluster(await Etcd.start(etcd));
    const options = typeof nodes === 'number' ? Array.from({ length: nodes }, () => ({})) : nodes;
    const starts = options.map((each) => cluster.launch(each));
    cluster.nodes.push(...(await Promise.allSettled(starts)).flatMap((start) => ('value' in start ? start.value : [])));
    try {
      for (const node of await Promise.all(starts)) await cluster.untilServing(options.length, node);
      return cluster;
    } catch (error) {
      await cluster.stop();
      throw error;
    }
  }

  /** Starts another node, or restarts a lone one as a member. */
  async add(options: NodeOptions = {}, lone?: TestNode): Promise<TestNode> {
    const node = await this.launch(options, lone);
    this.nodes.push(node);
    return node;
  }

  /** Restarts the node with further flags, which its later restarts by this method do not have. */
  restart(node: TestNode, ...flags: string[]): Promise<void> {
    const options = this.options.get(node) as NodeOptions;
    return node.restart('SIGKILL', { ...options, flags: [...(options.flags ?? []), ...flags] });
  }

  node(id: string): TestNode {
    return this.nodes.find((node) => node.id === id) as TestNode;
  }

  /** Waits until `observer` sees that many nodes serving. */
  async untilServing(count: number, observer: TestNode): Promise<void> {
    const serving = async () => (await observer.query("SELECT 1 FROM sys.nodes WHERE state = 'serving'")).length;
    await vi.waitFor(async () => expect(await serving()).toBe(count), PATIENTLY);
  }

  /** The node on which the database's sessions run. */
  async primaryOf(database: string, through = this.nodes[0]): Promise<TestNode> {
    const sql = 'SELECT node_id FROM sys.sessions WHERE session_id = pg_backend_pid()';
    return this.node((await through.query<{ node_id: string }>(sql, database))[0].node_id);
  }

  /** Packets are dropped, and no connection is refused or closed. With `callers`, or TLS, only calls to it are cut. */
  cut(node: TestNode, from: 'etcd' | 'peers' | 'callers'): void {
    this.cuts[from].add(node);
  }

  /** Like a cut from etcd, but from these members only. */
  cutFrom(node: TestNode, members: readonly EtcdMember[]): void {
    this.memberCuts.set(node, members);
  }

  /** Ends every cut of the node. */
  mend(node: TestNode): void {
    this.memberCuts.delete(node);
    for (const cut of Object.values(this.cuts)) cut.delete(node);
    for (const proxy of this.allProxies()) proxy.mend();
  }

  async stop(): Promise<void> {
    await Promise.all(this.nodes.map((node) => node.stop()));
    for (const proxy of this.allProxies()) proxy.stop();
    await this.etcd.stop();
  }

  private allProxies(): CuttableProxy[] {
    return [...this.proxies.values()].flatMap(({ toEtcd, fromPeers }) => [...toEtcd, fromPeers]);
  }

  private async launch({ flags = [], env, launcher }: NodeOptions, lone?: TestNode): Promise<TestNode> {
    const port = await freePort();
    const toEtcd = await Promise.all(this.etcd.members.map((member) => CuttableProxy.start(member.port)));
    const fromPeers = await CuttableProxy.start(port);
    const ports = ['--cluster-port', String(port), '--advertise-port', String(fromPeers.port)];
    const options = {
      flags: ['--etcd', toEtcd.map((proxy) => `http://127.0.0.1:${proxy.port}`).join(), ...ports, ...flags],
      env: { STINT_CLUSTER_SECRET: CLUSTER_SECRET, ...env },
      launcher,
    };
    try {
      await lone?.restart('SIGTERM', options);
      const node = lone ?? (await TestNode.start(options));
      for (const [index, proxy] of toEtcd.entries()) {
        proxy.isCut = () =>
          this.cuts.etcd.has(node) || this.memberCuts.get(node)?.includes(this.etcd.members[index]) === true;
      }
      fromPeers.isCut = (opening) =>
        this.cuts.callers.has(node) || [...this.cuts.peers].some((cut) => cut === node || opening.includes(cut.id));
      this.options.set(node, options);
      this.proxies.set(node, { toEtcd, fromPeers });
      return node;
    } catch (error) {
      for (const proxy of [...toEtcd, fromPeers]) proxy.stop();
      throw error;
    }
  }
}
