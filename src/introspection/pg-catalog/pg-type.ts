// The types, and the labels of enums.

import { declaresType, tableOfValue, typeOidOf } from '../../sql/schema/declared-types.ts';
import type { DomainType, Oid, TypeDeclaration, UserType } from '../../sql/schema/objects.ts';
import { ownerOf } from '../../sql/schema/privileges.ts';
import { arrayOf, BUILTIN_TYPES, builtinTypeByName } from '../../sql/types/registry/builtin.ts';
import type { Type } from '../../sql/types/type.ts';
import { baseOf } from '../../sql/types/type.ts';
import { routineOid } from './builtin-routines.ts';
import { CLASS_OIDS } from './classes.ts';
import { treeOf } from './definitions.ts';
import { collationOf } from './pg-collation.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, derivedOid, type Entry, PG_CATALOG, systemOwner } from './relation.ts';
import { fixedRows, keyOn, NAMESPACE, OID, objectRows } from './rows.ts';
import { familyOf, ioRoutines, layoutOf } from './type-traits.ts';

function describeType(type: Type, namespace: Oid, array: Type | undefined): Entry {
  const { byValue, align, storage } = layoutOf(type);
  const [typinput, typoutput, typreceive, typsend] = ioRoutines(familyOf(type)).map(routineOid);
  return {
    ...{ typinput, typoutput, typreceive, typsend },
    oid: type.oid,
    typname: type.name,
    typnamespace: namespace,
    typowner: systemOwner,
    typlen: type.length,
    typbyval: byValue,
    typtype: type.ranges ? familyOf(type)[0] : type.category === 'E' ? 'e' : 'PX'.includes(type.category) ? 'p' : 'b',
    typcategory: type.category,
    typispreferred: type.preferred,
    typisdefined: true,
    typdelim: ',',
    typsubscript: type.element && routineOid('array_subscript_handler'),
    typelem: type.element?.oid,
    typarray: array?.oid,
    typalign: align,
    typstorage: storage,
    typtypmod: -1,
    typcollation: collationOf(type),
  };
}

function* builtinTypes(): Iterable<Entry> {
  for (const type of BUILTIN_TYPES) yield describeType(type, PG_CATALOG.oid, builtinTypeByName(`_${type.name}`));
}

function describeDomain(domain: DomainType, type: Type, catalog: CatalogReader): Entry {
  const { typoutput, typsend, typalign, typstorage, typbyval } = describeType(
    baseOf(type),
    domain.namespace,
    undefined,
  );
  const table = tableOfValue(domain);
  return {
    ...{ typinput: routineOid('domain_in'), typreceive: routineOid('domain_recv'), typoutput, typsend },
    ...{ typalign, typstorage, typbyval, typtype: 'd', typbasetype: domain.base, typtypmod: domain.typmod },
    typnotnull: !!domain.notNull,
    typndims: type.domain?.parent.element ? 1 : 0,
    typdefaultbin: () => domain.default && treeOf(table, [domain.default]),
    typdefault: () => domain.default && catalog.definitions().expression(domain.default, table),
  };
}

function describeUserType(declaration: TypeDeclaration, catalog: CatalogReader): Entry[] {
  if (!declaresType(declaration)) return [];
  const { namespace } = declaration;
  const type = catalog.schema.type(typeOidOf(declaration));
  const typrelid = 'classOid' in declaration ? declaration.classOid : declaration.oid;
  const collation = 'base' in declaration && { typcollation: collationOf(type, undefined, catalog.schema) };
  const typowner = ownerOf(catalog.schema, declaration);
  const own = {
    ...describeType(type, namespace, arrayOf(type)),
    ...(type.declaredBy && { typtype: 'c', typrelid }),
    ...('base' in declaration && describeDomain(declaration, type, catalog)),
    ...collation,
    typowner,
    typacl: declaration.kind === 'type' ? catalog.roles.aclCell(declaration) : undefined,
  };
  return [own, { ...describeType(arrayOf(type), namespace, undefined), ...collation, typowner }];
}

function describeLabels(type: UserType): Entry[] {
  if (type.form !== 'enum') return [];
  const areRanksDistinct = new Set(type.labels.map(({ rank }) => Math.fround(rank))).size === type.labels.length;
  return type.labels.map(({ label, rank }, i) => ({
    oid: derivedOid(type.oid, rank),
    enumtypid: type.oid,
    enumsortorder: areRanksDistinct ? Math.fround(rank) : i + 1,
    enumlabel: label,
  }));
}

export const pgType = catalogRelation(
  CLASS_OIDS.type,
  'pg_type',
  `oid oid, typname name, typnamespace oid, typowner, typlen int2, typbyval bool, typtype char, typcategory,
     typispreferred bool, typisdefined, typdelim char, typrelid oid, typsubscript regproc, typelem oid, typarray,
     typinput regproc, typoutput, typreceive, typsend, typmodin, typmodout, typanalyze, typalign char, typstorage,
     typnotnull bool, typbasetype oid, typtypmod int4, typndims, typcollation oid, typdefaultbin pg_node_tree,
     typdefault text, typacl aclitem[]`,
  fixedRows(builtinTypes, ['oid', 'typname', 'typnamespace']),
  objectRows(['type', 'table', 'view'], describeUserType, {
    oid: { find: (oid, { schema }) => [schema.declarationOf(oid as Oid)] },
    typname: keyOn(({ name }) => [name, `_${name}`]),
    typnamespace: NAMESPACE,
  }),
);

export const pgEnum = catalogRelation(
  3501,
  'pg_enum',
  'oid oid, enumtypid, enumsortorder float4, enumlabel name',
  objectRows(['type'], describeLabels, { enumtypid: OID }),
);
