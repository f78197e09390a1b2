// Preloaded into a node with `--require`, this makes each value that level reads take 5 ms longer. The time is spent
// asleep on the thread that would have waited for the disk: the caller's for `getSync`, and one of libuv's otherwise.
// It is CommonJS because loading an ES module would start libuv's pool before the node has set its size.

import koffi = require('koffi');
import nodeModule = require('node:module');
import util = require('node:util');

type Read = (this: unknown, keys: unknown, options: unknown) => unknown;

const DELAY_US = 5000;

const usleep = koffi.load(null).func('int usleep(unsigned int microseconds)');
const sleepOnPool = util.promisify(usleep.async) as (microseconds: number) => Promise<number>;
// The level of the build under test, which need not be this one.
const { ClassicLevel } = nodeModule.createRequire(process.env.SLOW_DISK_COMMAND as string)('classic-level');
const level: Record<'_getSync' | '_get' | '_getMany', Read> = ClassicLevel.prototype;
const { _getSync, _get, _getMany } = level;

level._getSync = function (key, options) {
  usleep(DELAY_US);
  return _getSync.call(this, key, options);
};

level._get = async function (key, options) {
  await sleepOnPool(DELAY_US);
  return _get.call(this, key, options);
};

level._getMany = async function (keys, options) {
  await sleepOnPool(DELAY_US * (keys as unknown[]).length);
  return _getMany.call(this, keys, options);
};
