// The extensions that a database has, and those that it could create.

import { EXTENSIONS, PLPGSQL, PLPGSQL_OID } from '../../sql/functions/extensions/available.ts';
import type { ExtensionDefinition } from '../../sql/functions/extensions/definition.ts';
import type { Extension } from '../../sql/schema/objects.ts';
import { ownerOf } from '../../sql/schema/privileges.ts';
import { CLASS_OIDS } from './classes.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, type Entry, PG_CATALOG, systemOwner } from './relation.ts';
import { fixedRows, objectRows } from './rows.ts';

const AVAILABLE = [PLPGSQL, ...EXTENSIONS.values()];

export const plpgsqlComment = fixedRows(
  () => [{ objoid: PLPGSQL_OID, classoid: CLASS_OIDS.extension, description: PLPGSQL.comment }],
  ['objoid'],
);

function describe(extension: Extension, { schema }: CatalogReader): Entry[] {
  const { oid, name, namespace, version } = extension;
  return [
    {
      oid,
      extname: name,
      extowner: ownerOf(schema, extension),
      extnamespace: namespace,
      extrelocatable: true,
      extversion: version,
    },
  ];
}

function installedVersion({ name, versions }: ExtensionDefinition, { schema }: CatalogReader): string | undefined {
  return name === PLPGSQL.name ? versions[0] : schema.extension(name)?.version;
}

function describeAvailable(definition: ExtensionDefinition, catalog: CatalogReader): Entry {
  const { name, versions, comment } = definition;
  return { name, default_version: versions.at(-1), installed_version: installedVersion(definition, catalog), comment };
}

function describeVersions(definition: ExtensionDefinition, catalog: CatalogReader): Entry[] {
  const { name, versions, requires, comment } = definition;
  const isFixed = definition === PLPGSQL;
  return versions.map((version) => ({
    ...{ name, version, installed: version === installedVersion(definition, catalog), superuser: true, trusted: true },
    ...{ relocatable: !isFixed, schema: isFixed ? PG_CATALOG.name : null, requires, comment },
  }));
}

export const EXTENSION_RELATIONS = [
  catalogRelation(
    CLASS_OIDS.extension,
    'pg_extension',
    'oid oid, extname name, extowner oid, extnamespace, extrelocatable bool, extversion text, extconfig oid[], extcondition text[]',
    fixedRows(() => [
      {
        oid: PLPGSQL_OID,
        extname: PLPGSQL.name,
        extowner: systemOwner,
        extnamespace: PG_CATALOG.oid,
        extversion: PLPGSQL.versions[0],
      },
    ]),
    objectRows(['extension'], describe),
  ),
  catalogRelation(
    12_081,
    'pg_available_extensions',
    'name name, default_version text, installed_version, comment',
    (catalog) => AVAILABLE.map((definition) => describeAvailable(definition, catalog)),
  ),
  catalogRelation(
    12_085,
    'pg_available_extension_versions',
    'name name, version text, installed bool, superuser, trusted, relocatable, schema name, requires name[], comment text',
    (catalog) => AVAILABLE.flatMap((definition) => describeVersions(definition, catalog)),
  ),
];
