#!/usr/bin/env node
// CommonJS, because loading an ES module starts libuv's pool, and its size is fixed from then on.
// Every database reads and writes on that pool. One holds about a dozen of its threads (docs/storage.md), so with 64
// several can stall at once and leave the others enough.
process.env.UV_THREADPOOL_SIZE ??= '64';
import('../dist/src/cli/main.bundle.js');
