import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { Logger, makeWorkerUtils, run, runMigrations, runOnce } from 'graphile-worker';

export default async function live(connectionString) {
  const errors = [];
  const logger = new Logger(() => (level, message) => level === 'error' && errors.push(message));
  const options = { connectionString, logger, noHandleSignals: true };
  await runMigrations(options);
  await runMigrations(options);
  const utils = await makeWorkerUtils(options);
  const query = async (text) => (await utils.withPgClient((client) => client.query(text))).rows;

  await utils.addJob('note', { n: 1 }, { queueName: 'serial', priority: 1 });
  await utils.addJob('note', { n: 0 }, { jobKey: 'k', priority: 2, flags: ['slow'] });
  await utils.addJob('note', { n: 2 }, { jobKey: 'k', priority: 2 });
  await utils.addJobs([3, 4].map((n) => ({ identifier: 'note', payload: { n }, priority: n })));
  await query(`SELECT graphile_worker.add_job('note', '{"n": 5}', priority := 5)`);
  const failing = await utils.addJob('fail', {}, { maxAttempts: 2, priority: 6 });
  const done = [];
  const events = new EventEmitter();
  const taskList = {
    note: ({ n }) => void events.emit('note', done.push(n)),
    fail: () => Promise.reject(new Error('on purpose')),
    tick: ({ _cron }) => void events.emit('tick', _cron),
  };
  await runOnce({ ...options, taskList });
  assert.deepEqual(done, [1, 2, 3, 4, 5]);
  // The worker records a failure without waiting, and until then the job is locked.
  while ((await utils.rescheduleJobs([failing.id], { priority: 9 })).length === 0) await setTimeout(20);
  await utils.permanentlyFailJobs([failing.id], 'given up');
  const left = await query('SELECT task_identifier, attempts, priority, last_error FROM graphile_worker.jobs');
  assert.deepEqual(left, [{ task_identifier: 'fail', attempts: 2, priority: 9, last_error: 'given up' }]);
  await utils.forceUnlockWorkers(['nobody']);
  await utils.cleanup({ tasks: ['DELETE_PERMAFAILED_JOBS', 'GC_JOB_QUEUES', 'GC_TASK_IDENTIFIERS'] });

  // A schedule that was already known has its missed minutes made up at once.
  await query(`INSERT INTO graphile_worker._private_known_crontabs VALUES ('tick', now() - interval '1 hour')`);
  const started = Promise.all([once(events, 'tick'), once(events, 'pool:listen:success')]);
  // With so long an interval, only a notification can wake a worker.
  const settings = { taskList, events, crontab: '* * * * * tick ?fill=2m', pollInterval: 600_000, concurrency: 2 };
  const runner = await run({ ...options, ...settings });
  await started;
  await Promise.all([once(events, 'note'), utils.addJob('note', { n: 6 })]);
  await runner.stop();
  const migrations = await query('SELECT id, breaking FROM graphile_worker.migrations ORDER BY id');
  await utils.release();
  assert.deepEqual(
    errors.filter((message) => !message.includes('on purpose')),
    [],
  );
  return { done, migrations };
}
