// The catalogs of text search.

import { ownerOf } from '../../sql/schema/privileges.ts';
import {
  BUILTIN_SEARCH_OBJECTS,
  PARSER_OID,
  type SearchConfiguration,
  type SearchDictionary,
  type SearchObject,
  TEMPLATE_OIDS,
  TOKEN_NAMES,
} from '../../sql/schema/text-search.ts';
import { CLASS_OIDS } from './classes.ts';
import { catalogRelation, type Entry, PG_CATALOG, systemOwner } from './relation.ts';
import { fixedRows, keyOn, OID, objectRows } from './rows.ts';

type Owner = number | typeof systemOwner;

function sourcesOf<Found extends SearchObject>(
  kind: Found['kind'],
  describe: (object: Found, owner: Owner) => Entry[],
) {
  return [
    fixedRows(() =>
      BUILTIN_SEARCH_OBJECTS.flatMap((object) => (object.kind === kind ? describe(object as Found, systemOwner) : [])),
    ),
    objectRows([kind as SearchObject['kind']], (object, { schema }) =>
      describe(object as Found, ownerOf(schema, object)),
    ),
  ];
}

function describeDictionary({ oid, name, namespace, template, options }: SearchDictionary, owner: Owner): Entry[] {
  const written = Object.entries(options).map(([option, value]) => `${option} = '${value}'`);
  return [
    {
      oid,
      dictname: name,
      dictnamespace: namespace,
      dictowner: owner,
      dicttemplate: TEMPLATE_OIDS[template],
      dictinitoption: written.join(', ') || null,
    },
  ];
}

function describeConfiguration({ oid, name, namespace }: SearchConfiguration, owner: Owner): Entry[] {
  return [{ oid, cfgname: name, cfgnamespace: namespace, cfgowner: owner, cfgparser: PARSER_OID }];
}

function describeMappings({ oid, mappings }: SearchConfiguration): Entry[] {
  return TOKEN_NAMES.flatMap((type, number) =>
    (mappings[type] ?? []).map((mapdict, at) => ({ mapcfg: oid, maptokentype: number + 1, mapseqno: at + 1, mapdict })),
  );
}

export const SEARCH_RELATIONS = [
  catalogRelation(
    CLASS_OIDS['text search dictionary'],
    'pg_ts_dict',
    'oid oid, dictname name, dictnamespace oid, dictowner, dicttemplate, dictinitoption text',
    ...sourcesOf('text search dictionary', describeDictionary),
  ),
  catalogRelation(
    CLASS_OIDS['text search configuration'],
    'pg_ts_config',
    'oid oid, cfgname name, cfgnamespace oid, cfgowner, cfgparser',
    ...sourcesOf('text search configuration', describeConfiguration),
  ),
  catalogRelation(
    3603,
    'pg_ts_config_map',
    'mapcfg oid, maptokentype int4, mapseqno, mapdict oid',
    ...sourcesOf('text search configuration', describeMappings),
  ),
  catalogRelation(
    3601,
    'pg_ts_parser',
    'oid oid, prsname name, prsnamespace oid, prsstart regproc, prstoken, prsend, prsheadline, prslextype',
    fixedRows(() => [{ oid: PARSER_OID, prsname: 'default', prsnamespace: PG_CATALOG.oid }]),
  ),
  catalogRelation(
    3764,
    'pg_ts_template',
    'oid oid, tmplname name, tmplnamespace oid, tmplinit regproc, tmpllexize',
    ({ schema }) =>
      Object.entries(TEMPLATE_OIDS).flatMap(([tmplname, oid]) => {
        const tmplnamespace = tmplname === 'unaccent' ? schema.extension(tmplname)?.namespace : PG_CATALOG.oid;
        return tmplnamespace ? [{ oid, tmplname, tmplnamespace }] : [];
      }),
  ),
];

/** Without this row pg_dump would take the template for a user's. */
export const templateMemberships = objectRows(
  ['extension'],
  ({ oid, name }) =>
    name === 'unaccent'
      ? [
          {
            classid: 3764,
            objid: TEMPLATE_OIDS.unaccent,
            objsubid: 0,
            refclassid: CLASS_OIDS.extension,
            refobjid: oid,
            refobjsubid: 0,
            deptype: 'e',
          },
        ]
      : [],
  { objid: keyOn(({ name }) => (name === 'unaccent' ? TEMPLATE_OIDS.unaccent : undefined)), refobjid: OID },
);
