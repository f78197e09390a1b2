// An executor's code is a thousand modules, and Node takes longer to find and link them than to run them.
// Each executor of each start would pay for that, so they load one file instead.
export default {
  input: 'dist/src/server/worker/entry.js',
  platform: 'node',
  external: (id) => !/^[./]/.test(id),
  output: { file: 'dist/src/server/worker/entry.bundle.js', codeSplitting: false, comments: false },
};
