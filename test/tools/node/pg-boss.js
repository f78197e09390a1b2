import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import { PgBoss } from 'pg-boss';

export default async function live(connectionString) {
  const errors = [];
  const boss = new PgBoss({ connectionString, cronMonitorIntervalSeconds: 1 });
  await boss.on('error', (error) => errors.push(error)).start();
  await boss.createQueue('dead');
  await boss.createQueue('mail', { retryLimit: 1, deadLetter: 'dead' });
  await boss.createQueue('own', { partition: true, policy: 'stately' });
  await boss.createQueue('tick');
  const events = new EventEmitter();
  const ticked = once(events, 'tick');
  await boss.schedule('tick', '* * * * * *', { n: 0 }, { tz: 'Europe/Berlin', precision: 'second' });
  await boss.work('tick', { pollingIntervalSeconds: 0.5 }, async ([job]) => void events.emit('tick', job.data));

  const id = await boss.send('mail', { n: 1 }, { priority: 2 });
  await boss.insert('mail', [{ data: { n: 2 } }, { data: { n: 3 }, startAfter: new Date(4e12) }]);
  for (const state of ['retry', 'failed']) {
    assert.equal((await boss.fetch('mail'))[0].id, id);
    await boss.fail('mail', id, { why: 'on purpose' });
    assert.equal((await boss.getJobById('mail', id)).state, state);
  }
  assert.deepEqual((await boss.fetch('dead'))[0].data, { n: 1 });
  const worked = once(events, 'mail');
  await boss.work('mail', { pollingIntervalSeconds: 0.5 }, async ([job]) => void events.emit('mail', job.data));
  assert.deepEqual(await worked, [{ n: 2 }]);

  const single = await boss.send('own', {}, { singletonKey: 'k' });
  assert.equal(await boss.send('own', {}, { singletonKey: 'k' }), null);
  await boss.cancel('own', single);
  await boss.resume('own', single);
  await boss.subscribe('news', 'own');
  await boss.publish('news', { n: 4 });
  assert.equal((await boss.fetch('own', { batchSize: 5 })).length, 2);
  assert.deepEqual(await ticked, [{ n: 0 }]);

  await boss.supervise();
  const drift = await boss.detectSchemaDrift();
  assert.equal(drift.ok, true, JSON.stringify(drift));
  await boss.getQueueStats('own');
  await boss.unschedule('tick');
  await boss.deleteQueue('own');
  const queues = (await boss.getQueues()).map(({ name, policy }) => `${name} ${policy}`).sort();
  const version = await boss.schemaVersion();
  await boss.stop();
  assert.deepEqual(errors, []);
  return { queues, version, drift };
}
