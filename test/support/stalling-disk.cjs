// Preloaded into a node under test. While a database's folder holds a named pipe `stall-reads` or `stall-writes`, each
// such call to its store first blocks on opening that pipe, on the thread that would have waited for the disk.
const { closeSync, existsSync, openSync, promises } = require('node:fs');
const { join } = require('node:path');
const { ClassicLevel } = require('classic-level');

const level = ClassicLevel.prototype;
const pipeOf = ({ location }, name) => join(location, '..', name);

for (const [name, methods] of Object.entries({
  'stall-reads': ['_get', '_getMany'],
  'stall-writes': ['_put', '_batch'],
})) {
  for (const method of methods) {
    const call = level[method];
    level[method] = async function (...operands) {
      // The pipe may be gone by the time that it is opened.
      if (existsSync(pipeOf(this, name))) await (await promises.open(pipeOf(this, name)).catch(() => {}))?.close();
      return call.apply(this, operands);
    };
  }
}

const { _getSync } = level;
level._getSync = function (...operands) {
  if (existsSync(pipeOf(this, 'stall-reads'))) closeSync(openSync(pipeOf(this, 'stall-reads')));
  return _getSync.apply(this, operands);
};
