import { expect, vi } from 'vitest';
import { PATIENTLY } from '../support/cluster.ts';
import type { TestNode } from '../support/node.ts';

export async function archiveMetric(node: TestNode, name: string): Promise<number> {
  const metrics = await (await node.http('/metrics')).text();
  return Number(new RegExp(`^stint_archive_${name} (.*)`, 'm').exec(metrics)?.[1]);
}

/** Waits until the node says that its archive has every commit so far. */
export async function untilArchived(node: TestNode): Promise<void> {
  const sinceMs = Date.now();
  const completeAtMs = async () => Date.now() - 1000 * (await archiveMetric(node, 'lag_seconds'));
  await vi.waitFor(async () => expect(await completeAtMs()).toBeGreaterThan(sinceMs), { ...PATIENTLY, interval: 200 });
}
