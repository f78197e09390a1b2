// The copies of a database in a test cluster, as an administrator sees and moves them.
import { expect, vi } from 'vitest';
import { PATIENTLY } from './cluster.ts';
import type { TestNode } from './node.ts';

export class Copies {
  /** `door` must outlive the test's faults. */
  constructor(
    private readonly door: TestNode,
    readonly database: string,
  ) {}

  /** The primary's row comes first. */
  list() {
    return this.door.query(`SELECT * FROM sys.replication WHERE database = '${this.database}' ORDER BY role, node_id`);
  }

  /** Waits for that many copies, all in sync and level with the primary. */
  untilInSync(count: number, primary?: TestNode) {
    return vi.waitFor(async () => {
      const copies = await this.list();
      expect(copies.map(({ in_sync }) => in_sync)).toEqual(Array(count).fill(true));
      if (primary) expect(copies[0].node_id).toBe(primary.id);
      return copies;
    }, PATIENTLY);
  }

  async moveTo(node: TestNode): Promise<void> {
    await this.door.query(`ALTER DATABASE ${this.database} SET primary_node = '${node.id}'`);
    await vi.waitFor(async () => expect((await this.list())[0].node_id).toBe(node.id), PATIENTLY);
  }

  /** Runs the query on each node's own copy, by making that the primary. The last stays so. */
  async readEach(nodes: readonly TestNode[], sql: string) {
    const answers = [];
    for (const node of nodes) {
      await this.moveTo(node);
      answers.push(await node.query(sql, this.database));
    }
    return answers;
  }
}
