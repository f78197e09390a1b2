// The built-in functions in the shape of stored ones, so that the catalogs and `pg_get_function_*` treat both alike.

import { declaredCasts, functionsByName } from '../../sql/functions/lookup/registry.ts';
import type { Cast, Formal, Routine } from '../../sql/functions/routine.ts';
import type { Oid } from '../../sql/schema/objects.ts';
import type { RoutineParameter, StoredRoutine } from '../../sql/schema/routines.ts';
import { BUILTIN_TYPES, builtinTypeByName, Types } from '../../sql/types/registry/builtin.ts';
import type { Type } from '../../sql/types/type.ts';
import { derivedOid, INFORMATION_SCHEMA, PG_CATALOG } from './relation.ts';
import { familyOf, ioRoutines } from './type-traits.ts';

/** PostgreSQL's oids, for the functions that drivers tell by number. The others' come from their names. */
// biome-ignore format: a table
const KNOWN_OIDS = new Map(Object.entries({
  array_in: 750, array_out: 751, array_recv: 2400, array_send: 2401, record_in: 2290, record_out: 2291, record_recv: 2402,
  record_send: 2403, enum_in: 3506, enum_out: 3507, enum_recv: 3532, enum_send: 3533, domain_in: 2597, domain_recv: 2598,
  range_in: 3834, range_out: 3835, range_recv: 3836, range_send: 3837, boolin: 1242, int4in: 42, textin: 46, now: 1299,
  nextval: 1574, array_subscript_handler: 6179,
}));

/** Types whose input takes a type and a modifier beside the text. */
const GENERIC_FAMILIES = {
  array: 'anyarray',
  record: 'record',
  domain: 'any',
  range: 'anyrange',
  multirange: 'anymultirange',
};

/** What runs a routine, what runs a DO block, and what checks a body. */
export const PLPGSQL_HANDLERS = ['plpgsql_call_handler', 'plpgsql_inline_handler', 'plpgsql_validator'];

/** The oid of the first function of this name. */
export function routineOid(name: string): Oid {
  return KNOWN_OIDS.get(name) ?? derivedOid(name);
}

export function oidOfFormal(formal: Formal): Oid {
  return typeof formal === 'string' ? (builtinTypeByName(formal) ?? Types.record).oid : formal.oid;
}

export interface BuiltinRoutine extends StoredRoutine {
  readonly isWindow: boolean;
}

type Declared = Pick<Routine, 'kind' | 'name' | 'args' | 'result' | 'variadic'> &
  Partial<Pick<Extract<Routine, { kind: 'set' }>, 'volatility' | 'acceptsNull' | 'outputs'>>;

function asStored(routine: Declared, oid: Oid): BuiltinRoutine {
  const { kind, args, variadic, outputs = [] } = routine;
  const [name, qualifier] = routine.name.split('.').reverse();
  const parameters: RoutineParameter[] = [
    ...args.map(
      (arg, i) => ({ mode: variadic && i === args.length - 1 ? 'variadic' : 'in', type: oidOfFormal(arg) }) as const,
    ),
    ...outputs.map((output) => ({ name: output.name, mode: 'out', type: output.type.oid }) as const),
  ];
  return {
    kind: 'routine',
    oid,
    namespace: qualifier ? INFORMATION_SCHEMA.oid : PG_CATALOG.oid,
    name,
    form: kind === 'aggregate' ? 'aggregate' : 'function',
    isWindow: kind === 'window',
    parameters,
    result: oidOfFormal(routine.result),
    returnsSet: kind === 'set',
    language: 'internal',
    source: name,
    volatility: routine.volatility ?? 'immutable',
    strict: !routine.acceptsNull && kind !== 'aggregate' && kind !== 'window',
    securityDefiner: false,
    settings: [],
    leakproof: false,
    parallel: routine.volatility === 'volatile' ? 'unsafe' : 'safe',
    cost: 1,
    rows: kind === 'set' ? 1000 : 0,
  };
}

function* conversions(): Iterable<Declared> {
  const { cstring, internal, bytea, oid, int4 } = Types;
  const families = new Map<string, Formal>(BUILTIN_TYPES.map((type) => [familyOf(type), type]));
  for (const entry of Object.entries({ ...GENERIC_FAMILIES, enum: 'anyenum' }))
    families.set(...(entry as [string, Formal]));
  for (const [family, type] of families) {
    const isModified = family in GENERIC_FAMILIES || (typeof type !== 'string' && !!type.modifier);
    const extra: Type[] = family === 'enum' ? [oid] : isModified ? [oid, int4] : [];
    const [input, output, receive, send] = ioRoutines(family);
    yield { kind: 'scalar', name: input, args: [cstring, ...extra], result: type };
    yield { kind: 'scalar', name: output, args: [type], result: cstring };
    yield { kind: 'scalar', name: receive, args: [internal, ...extra], result: type };
    yield { kind: 'scalar', name: send, args: [type], result: bytea };
  }
  yield { kind: 'scalar', name: 'array_subscript_handler', args: [internal], result: internal };
  for (const name of PLPGSQL_HANDLERS) yield { kind: 'scalar', name, args: [], result: internal };
  for (const cast of declaredCasts.filter(needsFunction))
    yield { kind: 'scalar', name: cast.to.name, args: [cast.from], result: cast.to, volatility: cast.volatility };
}

export function needsFunction({ from, to, convert }: Cast): boolean {
  return !!convert || from.length !== to.length;
}

function signatureOf(name: string, args: readonly Formal[]): string {
  return `${name}(${args.map(oidOfFormal)})`;
}

function listRoutines(): Map<string, BuiltinRoutine> {
  const bySignature = new Map<string, BuiltinRoutine>();
  const names = new Set<string>();
  for (const routine of [...[...functionsByName.values()].flat(), ...conversions()]) {
    const signature = signatureOf(routine.name, routine.args);
    if (bySignature.has(signature)) continue;
    bySignature.set(
      signature,
      asStored(routine, names.has(routine.name) ? derivedOid(signature) : routineOid(routine.name)),
    );
    names.add(routine.name);
  }
  return bySignature;
}

const routines = listRoutines();

export const BUILTIN_ROUTINES: readonly BuiltinRoutine[] = [...routines.values()];

const byName = new Map<string, BuiltinRoutine[]>();
for (const routine of BUILTIN_ROUTINES) {
  const key = `${routine.namespace} ${routine.name}`;
  byName.set(key, [...(byName.get(key) ?? []), routine]);
}

export function builtinRoutinesNamed(namespace: Oid, name: string): readonly StoredRoutine[] {
  return byName.get(`${namespace} ${name}`) ?? [];
}

export function builtinRoutine(name: string, args: readonly Formal[]): StoredRoutine | undefined {
  return routines.get(signatureOf(name, args));
}
