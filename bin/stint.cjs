#!/usr/bin/env node
// CommonJS, because loading an ES module starts libuv's pool, and its size is fixed from then on.
// Every database's log syncs on that pool, and its default of four lets a few slow syncs stall the rest.
process.env.UV_THREADPOOL_SIZE ??= '16';
import('../dist/src/cli/main.js');
