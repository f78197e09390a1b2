// The extensions that a database can create, and finding what they bring.

import { SqlError, SqlState } from '../../../base/errors.ts';
import type { StoredRoutine } from '../../schema/routines.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Row } from '../../types/type.ts';
import type { Routine } from '../routine.ts';
import { type Library, setOf } from '../routine.ts';
import { btreeGin, btreeGist } from './btree-classes.ts';
import { citext } from './citext.ts';
import type { ExtensionDefinition } from './definition.ts';
import { fuzzystrmatch } from './fuzzystrmatch.ts';
import { hstore } from './hstore.ts';
import { ltree } from './ltree.ts';
import { pgStatStatements } from './pg-stat-statements.ts';
import { pgTrgm } from './pg-trgm.ts';
import { pgcrypto } from './pgcrypto.ts';
import { unaccent } from './unaccent.ts';
import { uuidOssp } from './uuid-ossp.ts';

const DEFINITIONS: readonly ExtensionDefinition[] = [
  btreeGin,
  btreeGist,
  citext,
  fuzzystrmatch,
  hstore,
  ltree,
  pgStatStatements,
  pgTrgm,
  pgcrypto,
  unaccent,
  uuidOssp,
];

export const EXTENSIONS: ReadonlyMap<string, ExtensionDefinition> = new Map(
  DEFINITIONS.map((each) => [each.name, each]),
);

/** Every database has it from the start, and it has no object. */
export const PLPGSQL: ExtensionDefinition = {
  name: 'plpgsql',
  versions: ['1.0'],
  comment: 'PL/pgSQL procedural language',
};

/** pg_dump leaves out an extension whose oid is below the users'. */
export const PLPGSQL_OID = 13_646;

/** The `source` of a function's object. It is stored, so a function's name and arguments must never change. */
export function sourceOf(extension: ExtensionDefinition, { name, args }: Routine): string {
  return `${extension.name}:${name}(${args.map((arg) => (typeof arg === 'string' ? arg : arg.name)).join()})`;
}

const bySource = new Map(
  DEFINITIONS.flatMap((each) => (each.functions ?? []).map((routine) => [sourceOf(each, routine), routine])),
);

export function implementationOf({ source }: StoredRoutine): Routine {
  const routine = bySource.get(source);
  if (routine) return routine;
  throw new SqlError(SqlState.undefinedFunction, `this version of Stint does not have the function ${source}`);
}

const bySymbol = new Map<string, Set<ExtensionDefinition>>();
for (const each of DEFINITIONS) {
  for (const { name } of each.operators ?? []) bySymbol.set(name, (bySymbol.get(name) ?? new Set()).add(each));
}

export function extensionsWithOperator(symbol: string): Iterable<ExtensionDefinition> {
  return bySymbol.get(symbol) ?? [];
}

function listAvailable(): Row[] {
  return [PLPGSQL, ...DEFINITIONS].map(({ name, versions, comment }) => [name, versions.at(-1) ?? null, comment]);
}

export const extensionFunctions: Library = {
  functions: [
    setOf('pg_available_extensions', [], Types.record, listAvailable, {
      outputs: [
        { name: 'name', type: Types.name },
        { name: 'default_version', type: Types.text },
        { name: 'comment', type: Types.text },
      ],
    }),
  ],
};
