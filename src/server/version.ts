import { createRequire } from 'node:module';

/** The path is from `dist/src/server`, where this runs. */
export const VERSION: string = createRequire(import.meta.url)('../../../package.json').version;
