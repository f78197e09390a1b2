// Preloaded into a node, this gives it a machine with 512 MB of memory.
require('node:os').totalmem = () => 512 * 2 ** 20;
require('node:module').syncBuiltinESMExports();
