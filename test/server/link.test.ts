import { MessageChannel } from 'node:worker_threads';
import { expect, onTestFinished, test, vi } from 'vitest';
import { SqlError, SqlState } from '../../src/base/errors.ts';
import { Link } from '../../src/server/threads/link.ts';

const CLOSED = new SqlError(SqlState.adminShutdown, 'closed');

class Service {
  readonly heard: unknown[][] = [];

  echo(...values: unknown[]): unknown[] {
    this.heard.push(values);
    return values;
  }

  refuse(): void {
    throw new SqlError(SqlState.objectInUse, 'refused');
  }

  hang(): Promise<void> {
    return new Promise(() => {});
  }
}

function connect(): { link: Link<Omit<Service, 'heard'>>; service: Service } {
  const { port1, port2 } = new MessageChannel();
  const service = new Service();
  new Link(port2, service, vi.fn());
  const link = new Link<Omit<Service, 'heard'>>(port1, {}, vi.fn());
  onTestFinished(() => link.close(CLOSED));
  return { link, service };
}

test('messages keep their order and arguments across batches', async () => {
  const { link, service } = connect();
  const lists = Array.from({ length: 100 }, (_, i) => [i, undefined, [i]].slice(0, i % 4));
  const answers = lists.map((values) => {
    link.tell('echo', 'told');
    return link.call('echo', ...values);
  });
  expect(await Promise.all(answers)).toEqual(lists);
  expect(service.heard).toEqual(lists.flatMap((values) => [['told'], values]));
});

test('a call that waits takes no answer of a later one, and fails when the link closes', async () => {
  const { link } = connect();
  const waiting = link.call('hang');
  await expect(link.call('refuse')).rejects.toMatchObject({ code: SqlState.objectInUse });
  expect(await Promise.all([link.call('echo', 1), link.call('echo', 2)])).toEqual([[1], [2]]);
  link.close(CLOSED);
  await expect(waiting).rejects.toBe(CLOSED);
});
