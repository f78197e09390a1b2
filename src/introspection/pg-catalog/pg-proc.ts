// The functions.

import { functionsByName } from '../../sql/functions/lookup/registry.ts';
import type { Oid } from '../../sql/schema/objects.ts';
import { BUILTIN_TYPES } from '../../sql/types/registry/builtin.ts';
import { catalogRelation, derivedOid, type Entry, PG_CATALOG, systemOwner } from './relation.ts';
import { fixedRows } from './rows.ts';
import { familyOf, ioRoutines } from './type-traits.ts';

/** Overloads share one oid. */
export const ROUTINE_NAMES: ReadonlyMap<Oid, string> = new Map(
  [...functionsByName.keys(), ...['enum', ...BUILTIN_TYPES.map(familyOf)].flatMap(ioRoutines)].map((name) => [
    derivedOid(name),
    name,
  ]),
);

function* builtinRoutines(): Iterable<Entry> {
  for (const [oid, proname] of ROUTINE_NAMES) {
    const kind = functionsByName.get(proname)?.[0].kind;
    const prokind = kind === 'aggregate' || kind === 'window' ? kind[0] : 'f';
    yield { oid, proname, pronamespace: PG_CATALOG.oid, proowner: systemOwner, prokind, proretset: kind === 'set' };
  }
}

export const pgProc = catalogRelation(
  1255,
  'pg_proc',
  `oid oid, proname name, pronamespace oid, proowner, prolang, procost float4, prorows, provariadic oid, prosupport regproc,
     prokind char, prosecdef bool, proleakproof, proisstrict, proretset, provolatile char, proparallel, pronargs int2,
     pronargdefaults, prorettype oid, proargtypes oidvector, proallargtypes oid[], proargmodes char[], proargnames text[],
     proargdefaults pg_node_tree, protrftypes oid[], prosrc text, probin, prosqlbody pg_node_tree, proconfig text[],
     proacl aclitem[]`,
  fixedRows(builtinRoutines, ['oid', 'proname', 'pronamespace']),
);
