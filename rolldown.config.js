// Stint is a thousand modules, and Node takes longer to find and link them than to run them. Every start of the
// command and of an executor would pay for that, so each loads a few joined files, which lie beside its entry point.
import { dirname, relative } from 'node:path';

function bundle(input, codeSplitting) {
  const dir = dirname(input);
  const keepOwnUrl = (code, id) =>
    code.replaceAll('import.meta.url', `new URL(${JSON.stringify(`./${relative(dir, id)}`)}, import.meta.url).href`);
  return {
    input,
    platform: 'node',
    external: (id) => !/^[./]/.test(id) || id.includes('/bench/'),
    plugins: [{ name: 'own-url', transform: keepOwnUrl }],
    output: {
      dir,
      entryFileNames: '[name].bundle.js',
      chunkFileNames: '[name].chunk.js',
      comments: false,
      codeSplitting,
    },
  };
}

// The command loads only what its subcommand needs, and an executor needs nearly all of its code.
export default [bundle('dist/src/cli/main.js', true), bundle('dist/src/server/worker/entry.js', false)];
