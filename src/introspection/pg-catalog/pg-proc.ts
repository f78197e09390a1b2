// The functions, both stored and built in, and their languages.

import { NO_COLUMNS } from '../../sql/bind/table-expressions.ts';
import type { Oid } from '../../sql/schema/objects.ts';
import { ownerOf } from '../../sql/schema/privileges.ts';
import { inputTypesOf, isInput, type RoutineReference, type StoredRoutine } from '../../sql/schema/routines.ts';
import { PLPGSQL_HANDLERS, routineOid } from './builtin-routines.ts';
import { CLASS_OIDS } from './classes.ts';
import { treeOf } from './definitions.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, type Entry, systemOwner } from './relation.ts';
import { fixedRows, NAME, NAMESPACE, OID, objectRows } from './rows.ts';

export const LANGUAGES = { internal: 12, c: 13, sql: 14, plpgsql: 13_647 };
const [lanplcallfoid, laninline, lanvalidator] = PLPGSQL_HANDLERS.map(routineOid);
const MODES = { in: 'i', out: 'o', inout: 'b', variadic: 'v', table: 't' };

function describeParameters({ parameters }: StoredRoutine, { schema }: CatalogReader): Entry {
  const variadic = parameters.find(({ mode }) => mode === 'variadic');
  const hasModes = parameters.some(({ mode }) => mode !== 'in');
  return {
    provariadic: variadic && (schema.type(variadic.type).element?.oid ?? variadic.type),
    pronargs: parameters.filter(isInput).length,
    pronargdefaults: parameters.filter((parameter) => parameter.default).length,
    proargtypes: () => inputTypesOf({ parameters }),
    proallargtypes: () => (hasModes ? parameters.map(({ type }) => type) : null),
    proargmodes: () => (hasModes ? parameters.map(({ mode }) => MODES[mode]) : null),
    proargnames: () => (parameters.some(({ name }) => name) ? parameters.map(({ name }) => name ?? '') : null),
  };
}

function describeRoutine(routine: StoredRoutine, catalog: CatalogReader): Entry[] {
  const { settings } = routine;
  return [
    {
      oid: routine.oid,
      proname: routine.name,
      pronamespace: routine.namespace,
      proowner: ownerOf(catalog.schema, routine),
      proacl: catalog.roles.aclCell(routine),
      prolang: LANGUAGES[routine.form === 'aggregate' ? 'internal' : routine.language],
      procost: routine.cost,
      prorows: routine.rows,
      prokind: 'isWindow' in routine && routine.isWindow ? 'w' : routine.form[0],
      prosecdef: routine.securityDefiner,
      proleakproof: routine.leakproof,
      proisstrict: routine.strict,
      proretset: routine.returnsSet,
      provolatile: routine.volatility[0],
      proparallel: routine.parallel[0],
      prorettype: routine.result,
      prosrc: routine.form === 'aggregate' ? 'aggregate_dummy' : routine.source,
      proconfig: settings.length > 0 ? settings.map(([name, value]) => `${name}=${value}`) : null,
      prosqlbody: routine.atomic && '{}',
      proargdefaults: routine.parameters.some((parameter) => parameter.default)
        ? () =>
            treeOf(
              NO_COLUMNS,
              routine.parameters.flatMap((parameter) => parameter.default ?? []),
            )
        : null,
      ...describeParameters(routine, catalog),
    },
  ];
}

function oidOfReference(reference: RoutineReference | undefined): Oid | undefined {
  return typeof reference === 'string' ? routineOid(reference) : reference;
}

/** A built-in aggregate is not made of functions that SQL can name. */
function describeAggregate({ oid, form, aggregate, result }: StoredRoutine): Entry[] {
  if (form !== 'aggregate') return [];
  return [
    {
      ...{ aggfnoid: oid, aggkind: 'n', aggfinalmodify: 'r', aggmfinalmodify: 'r' },
      aggtransfn: oidOfReference(aggregate?.transition),
      aggfinalfn: oidOfReference(aggregate?.final),
      aggcombinefn: oidOfReference(aggregate?.combine),
      aggfinalextra: aggregate?.finalTakesArguments,
      aggtranstype: aggregate?.stateType ?? result,
      agginitval: aggregate?.initial,
    },
  ];
}

export const pgProc = catalogRelation(
  CLASS_OIDS.routine,
  'pg_proc',
  `oid oid, proname name, pronamespace oid, proowner, prolang, procost float4, prorows, provariadic oid, prosupport regproc,
     prokind char, prosecdef bool, proleakproof, proisstrict, proretset, provolatile char, proparallel, pronargs int2,
     pronargdefaults, prorettype oid, proargtypes oidvector, proallargtypes oid[], proargmodes char[], proargnames text[],
     proargdefaults pg_node_tree, protrftypes oid[], prosrc text, probin, prosqlbody pg_node_tree, proconfig text[],
     proacl aclitem[]`,
  objectRows(['routine'], describeRoutine, { oid: OID, proname: NAME, pronamespace: NAMESPACE }),
);

export const pgAggregate = catalogRelation(
  2600,
  'pg_aggregate',
  `aggfnoid regproc, aggkind char, aggnumdirectargs int2, aggtransfn regproc, aggfinalfn, aggcombinefn, aggserialfn,
   aggdeserialfn, aggmtransfn, aggminvtransfn, aggmfinalfn, aggfinalextra bool, aggmfinalextra, aggfinalmodify char,
   aggmfinalmodify, aggsortop oid, aggtranstype, aggtransspace int4, aggmtranstype oid, aggmtransspace int4,
   agginitval text, aggminitval`,
  objectRows(['routine'], describeAggregate, { aggfnoid: OID }),
);

export const pgLanguage = catalogRelation(
  2612,
  'pg_language',
  'oid oid, lanname name, lanowner oid, lanispl bool, lanpltrusted, lanplcallfoid oid, laninline, lanvalidator, lanacl aclitem[]',
  fixedRows(() =>
    Object.entries(LANGUAGES).map(([lanname, oid]) => ({
      ...{ oid, lanname, lanowner: systemOwner, lanispl: lanname === 'plpgsql' },
      ...(lanname === 'plpgsql' && { lanplcallfoid, laninline, lanvalidator }),
      lanpltrusted: lanname === 'sql' || lanname === 'plpgsql',
    })),
  ),
);
