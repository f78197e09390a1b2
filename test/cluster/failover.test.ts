// Real faults under load. Each strikes a node that is the primary of one bank and a replica of another.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Bank } from '../../bench/load/bank.ts';
import { BankClients } from '../../bench/load/bank-clients.ts';
import { TestCluster } from '../support/cluster.ts';
import { Copies } from '../support/copies.ts';
import type { TestNode } from '../support/node.ts';
import { describeWith } from '../support/programs.ts';

const DIGESTS = `
  SELECT md5(string_agg(concat_ws(' ', id, opening, balance), ',' ORDER BY id)) FROM accounts UNION ALL
  SELECT md5(string_agg(concat_ws(' ', id, entry, payer, payee, amount), ',' ORDER BY id)) FROM transfers UNION ALL
  SELECT md5(string_agg(concat_ws(' ', id, edition, md5(body)), ',' ORDER BY id)) FROM documents UNION ALL
  SELECT concat_ws(' ', count(*), sum(edition)) FROM extract`;

describeWith(['etcd'], 'a cluster under faults', () => {
  let cluster: TestCluster;
  let victim: TestNode;
  let books: { bank: Bank; copies: Copies; home: TestNode }[];

  beforeAll(async () => {
    cluster = await TestCluster.start([{}, {}, { flags: ['--drain-timeout', '60s'] }]);
    const [door] = cluster.nodes;
    victim = cluster.nodes[2];
    books = [victim, door].map((home, at) => ({ bank: new Bank(), copies: new Copies(door, `bank${at}`), home }));
    for (const { bank, copies, home } of books) {
      await bank.create(await door.createDatabase(copies.database, `replicas = 2 primary_node = '${home.id}'`));
    }
  });
  afterAll(() => cluster?.stop());

  const startLoads = () =>
    books.map(({ bank, copies: { database } }) => {
      const doors = cluster.nodes.map((node) => () => node.url(database));
      return new BankClients(bank, doors);
    });

  /** Writes must resume between `strike` and `heal`. Gives the SQLSTATEs that clients saw. */
  async function survive(strike: () => unknown, heal: () => unknown): Promise<string[]> {
    const loads = startLoads();
    const served = () => Promise.all(loads.map((load) => load.untilServed()));
    try {
      for (let round = 0; round < 3; round++) await served();
      try {
        await strike();
        await served();
      } finally {
        await heal();
      }
      await cluster.untilServing(3, cluster.nodes[0]);
      for (const { copies, home } of books) await copies.untilInSync(3, home);
      await served();
    } finally {
      await Promise.all(loads.map((load) => load.stop()));
    }
    await Promise.all(books.map(audit));
    const codes = loads.flatMap(({ errors }) => Object.keys(errors));
    expect(['57P03', '08007', '57P01', '40001']).toEqual(expect.arrayContaining(codes));
    return codes;
  }

  async function audit({ bank, copies, home }: (typeof books)[number]): Promise<void> {
    const [first, ...rest] = await copies.readEach([...cluster.nodes.filter((node) => node !== home), home], DIGESTS);
    expect(rest).toEqual([first, first]);
    expect(await bank.audit(await home.connect(copies.database))).toEqual([]);
  }

  const untilReplaced = () =>
    expect.poll(async () => (await books[0].copies.list())[0].node_id, { timeout: 60_000 }).not.toBe(victim.id);

  test('kill -9, after which idle databases serve on first use', async () => {
    const idle = ['idle0', 'idle1', 'idle2', 'idle3'];
    for (const name of idle) {
      const client = await victim.createDatabase(name, `primary_node = '${victim.id}'`);
      await client.query(`CREATE TABLE t AS SELECT '${name}' AS name`);
    }
    const strike = async () => {
      await victim.kill();
      await untilReplaced();
      for (const name of idle) expect(await cluster.nodes[1].query('TABLE t', name)).toEqual([{ name }]);
    };
    await survive(strike, () => victim.restart());
  });

  test('a freeze that outlasts the lease', async () => {
    await survive(
      () => victim.freeze(),
      () => victim.thaw(),
    );
  });

  test('a cut from etcd, while clients and replicas still reach the primary', async () => {
    const strike = async () => {
      cluster.cut(victim, 'etcd');
      await untilReplaced();
    };
    expect(await survive(strike, () => cluster.mend(victim))).toContain('57P03');
  });

  test('a cut from the other nodes, which go on without it', async () => {
    const heal = async () => {
      const copies = await cluster.nodes[0].query(
        "SELECT node_id FROM sys.replication WHERE database = 'bank0' AND in_sync",
      );
      cluster.mend(victim);
      expect(copies.map(({ node_id }) => node_id).sort()).toEqual([cluster.nodes[0].id, cluster.nodes[1].id].sort());
    };
    await survive(() => cluster.cut(victim, 'peers'), heal);
  });

  test('a restart of etcd that outlasts the leases', async () => {
    const strike = async () => {
      const idle = await victim.connect('bank0');
      const ended = new Promise((resolve) => idle.once('error', resolve));
      await cluster.etcd.kill();
      expect(await ended).toMatchObject({ code: '57P03', detail: expect.stringContaining('reason=no_primary') });
      await cluster.etcd.restart();
    };
    await survive(strike, () => {});
  });

  test('SIGTERM, which hands the primaries over, and lets a relayed transaction finish', async () => {
    const strike = async () => {
      const relayed = await victim.connect('bank1');
      await relayed.query('CREATE TABLE parting (id int)');
      await relayed.query('BEGIN; INSERT INTO parting VALUES (1)');
      const exit = victim.kill('SIGTERM');
      // The node keeps its lease until that transaction is over, so this is no failover.
      await untilReplaced();
      expect(await relayed.query('COMMIT')).toMatchObject({ command: 'COMMIT' });
      expect(await exit).toBe(0);
    };
    await survive(strike, () => victim.restart());
  });

  test('a drop while commits wait for a replica, and then SIGTERM to every node at once', async () => {
    const loads = startLoads();
    try {
      await loads[1].untilServed();
      victim.freeze();
      const drop = cluster.nodes[0].query('DROP DATABASE bank1 WITH (FORCE)');
      await drop.finally(() => victim.thaw());
      await books[0].copies.untilInSync(3, victim);
      await loads[0].untilServed();
      expect(await Promise.all(cluster.nodes.map((node) => node.kill('SIGTERM')))).toEqual([0, 0, 0]);
    } finally {
      await Promise.all(loads.map((load) => load.stop()));
    }
    await Promise.all(cluster.nodes.map((node) => node.restart()));
    await books[0].copies.untilInSync(3, victim);
    await audit(books[0]);
  });
});
