// A plan as text that another thread or node can turn back into one. Its types, routines and casts hold code, so
// they go by name, and its parameters go as constants.
// Every kind of node and every field has a form below, so one that is added does not compile until it has one too.

import { ByteReader, ByteWriter, spanOf } from '../base/bytes.ts';
import { LIMITS } from '../base/limits.ts';
import { spend } from '../base/task.ts';
import { findCast } from '../sql/functions/lookup/casts.ts';
import { functionsByName, operatorsBySymbol } from '../sql/functions/lookup/registry.ts';
import type { CallTypes, Cast, PausingRoutine, Resolved, Routine, ScalarRoutine } from '../sql/functions/routine.ts';
import type { Comparison, Constant, Expression, Parameter, Quantified } from '../sql/plan/expression.ts';
import type {
  AggregateCall,
  FunctionScan,
  KeyBound,
  KeyMatch,
  KeyRange,
  Plan,
  PlanColumn,
  SortKey,
  TermSearch,
} from '../sql/plan/plan.ts';
import { memberOidsOf } from '../sql/schema/declared-types.ts';
import type { Column, Index, Oid, Table, TypeDeclaration } from '../sql/schema/objects.ts';
import { Schema } from '../sql/schema/schema.ts';
import { approximateBytes } from '../sql/types/array-size.ts';
import { collated } from '../sql/types/collated.ts';
import { arrayOf, recordOf, Types } from '../sql/types/registry/builtin.ts';
import type { Field, Sorting, Type, Value } from '../sql/types/type.ts';
import { Unsuitable } from './protocol.ts';

export interface PortablePlan {
  readonly nodes: string;
  readonly userTypes: string;
}

const CHARACTERS_PER_UNIT = 4;
/** About what a number or a flag takes. */
const SCALAR_CHARACTERS = 4;

class Packer {
  readonly userTypes = new Set<TypeDeclaration>();
  private characters = 0;

  constructor(
    private readonly schema: Schema,
    readonly parameters: readonly Value[],
  ) {}

  noteType(oid: Oid): Oid {
    const declared = this.schema.declarationOf(oid);
    if (!declared || this.userTypes.has(declared)) return oid;
    this.userTypes.add(declared);
    for (const member of memberOidsOf(declared)) this.noteType(member);
    return oid;
  }

  count(characters: number): void {
    this.characters += characters;
    spend(characters / CHARACTERS_PER_UNIT);
    if (this.characters > LIMITS.partPlanCharacters) throw new Unsuitable('the plan is too large');
  }
}

/** How values of one type become JSON, and come back. */
interface Form<T> {
  pack(value: T, packer: Packer): unknown;
  unpack(data: unknown, schema: Schema): T;
}

type Forms<T> = { readonly [Name in keyof Required<T>]: Form<T[Name]> };
type OfKind<Union, Kind> = Union extends { readonly kind: infer Own } ? (Kind extends Own ? Union : never) : never;
/** `unsent` is for a kind that no part runs. */
type Kinds<Union extends { readonly kind: string }> = {
  readonly [Kind in Union['kind']]: Forms<Omit<OfKind<Union, Kind>, 'kind'>> | 'unsent';
};

/** For what is JSON already. */
function plain<T>(): Form<T> {
  return {
    pack(value, packer) {
      packer.count(JSON.stringify(value)?.length ?? 0);
      return value;
    },
    unpack: (data) => data as T,
  };
}

/** For what reading does not need. */
function leftOut<T>(standIn: T): Form<T> {
  return { pack: () => undefined, unpack: () => standIn };
}

const absent = leftOut(undefined);

function optional<T>(form: Form<T>): Form<T | undefined> {
  return {
    pack: (value, packer) => (value === undefined ? undefined : form.pack(value, packer)),
    unpack: (data, schema) => (data === undefined ? undefined : form.unpack(data, schema)),
  };
}

/** `List` is an array or a tuple. */
function list<List extends readonly unknown[]>(form: Form<List[number]>): Form<List> {
  return {
    pack: (values, packer) => values.map((value) => form.pack(value, packer)),
    unpack: (data, schema) => (data as unknown[]).map((item) => form.unpack(item, schema)) as unknown as List,
  };
}

function record<T>(forms: Forms<T>): Form<T> {
  const names = Object.keys(forms) as (keyof T & string)[];
  return {
    pack(value, packer) {
      const data: Record<string, unknown> = {};
      for (const name of names) {
        data[name] = forms[name].pack(value[name], packer);
        if (data[name] !== undefined) packer.count(name.length + SCALAR_CHARACTERS);
      }
      return data;
    },
    unpack(data, schema) {
      const value = {} as T;
      for (const name of names) {
        const field = forms[name].unpack((data as Record<string, unknown>)[name], schema);
        if (field !== undefined) value[name] = field;
      }
      return value;
    },
  };
}

/** `kinds` is a function, since nodes hold nodes. */
function union<Union extends { readonly kind: string }>(kinds: () => Kinds<Union>): Form<Union> {
  let forms: Map<string, Form<Union>> | undefined;
  function formOf(kind: string): Form<Union> {
    forms ??= new Map(
      Object.entries<object | 'unsent'>(kinds()).flatMap(([name, fields]) =>
        fields === 'unsent' ? [] : [[name, record({ kind: plain(), ...fields } as Forms<Union>)]],
      ),
    );
    return found(forms.get(kind), `${kind} nodes`);
  }
  return {
    pack: (value, packer) => formOf(value.kind).pack(value, packer),
    unpack: (data, schema) => formOf((data as Union).kind).unpack(data, schema),
  };
}

/** Sends a value as the description from which the other side can find it. */
function described<T, Description>(
  form: Form<Description>,
  describe: (value: T, packer: Packer) => Description,
  find: (description: Description, schema: Schema) => T,
): Form<T> {
  return {
    pack: (value, packer) => form.pack(describe(value, packer), packer),
    unpack: (data, schema) => find(form.unpack(data, schema), schema),
  };
}

function found<T>(value: T | undefined, what: string): T {
  if (value === undefined) throw new Unsuitable(`a part cannot have ${what}`);
  return value;
}

type TypeName =
  | { readonly kind: 'oid'; readonly oid: Oid }
  | { readonly kind: 'collated'; readonly plain: Type; readonly sorting: Sorting }
  | { readonly kind: 'array'; readonly element: Type }
  | { readonly kind: 'record'; readonly fields: readonly Field[] };

const type: Form<Type> = described<Type, TypeName>(
  union(() => ({
    oid: { oid: plain() },
    collated: { plain: type, sorting: plain() },
    array: { element: type },
    record: {
      fields: list(record<Field>({ name: plain(), type, typmod: plain(), position: plain(), collation: absent })),
    },
  })),
  (value, packer) => {
    if (value.collated) return { kind: 'collated', ...value.collated };
    if (value.fields && !value.declaredBy && value !== Types.record) return { kind: 'record', fields: value.fields };
    if (value.element?.fields && !value.element.declaredBy) return { kind: 'array', element: value.element };
    return { kind: 'oid', oid: packer.noteType(value.oid) };
  },
  (name, schema) => {
    if (name.kind === 'oid') return found(schema.findType(name.oid), `type ${name.oid}`);
    if (name.kind === 'collated') return collated(name.plain, name.sorting);
    return name.kind === 'array' ? arrayOf(name.element) : recordOf(name.fields);
  },
);

function signatureOf({ kind, args, variadic }: Routine): string {
  return `${kind} ${args.map((arg) => (typeof arg === 'string' ? arg : arg.oid))}${variadic ? '...' : ''}`;
}

function findRoutine(name: string, signature: string): Routine | undefined {
  const overloads = [...(functionsByName.get(name) ?? []), ...(operatorsBySymbol.get(name) ?? [])];
  return overloads.find((routine) => signatureOf(routine) === signature);
}

function resolved<R extends Routine>(): Form<Resolved<R>> {
  const routine = described<R, [name: string, signature: string]>(
    plain(),
    (value) => {
      const signature = signatureOf(value);
      if (findRoutine(value.name, signature) !== value) throw new Unsuitable(`${value.name} has no name to go by`);
      return [value.name, signature];
    },
    ([name, signature]) => found(findRoutine(name, signature), name) as R,
  );
  return record<Resolved<R>>({
    routine,
    types: record<CallTypes>({
      args: list(type),
      result: type,
      sorting: plain(),
      casing: plain(),
      collationName: plain(),
    }),
  });
}

const cast = described<Cast, Pick<Cast, 'from' | 'to'>>(
  record({ from: type, to: type }),
  (value) => value,
  ({ from, to }) =>
    to.collated || from === to
      ? { from, to, context: 'implicit' }
      : found(findCast(from, to, 'explicit'), `a cast from ${from.name} to ${to.name}`),
);

/** A value in its stored form, as base64. */
interface StoredConstant {
  readonly kind: 'stored';
  readonly type: Type;
  readonly stored: string | null;
}

type Operation = Exclude<Expression, Constant | Parameter>;

function store(valueType: Type, value: Value): StoredConstant {
  if (value === null) return { kind: 'stored', type: valueType, stored: null };
  if (approximateBytes(value) > LIMITS.partPlanCharacters) throw new Unsuitable('a value is too large');
  const out = new ByteWriter();
  valueType.write(value, out);
  return { kind: 'stored', type: valueType, stored: out.bytes.toString('base64', 0, out.end) };
}

function restore({ type: valueType, stored }: StoredConstant): Constant {
  const value = stored === null ? null : valueType.read(new ByteReader().open(spanOf(Buffer.from(stored, 'base64'))));
  return { kind: 'constant', type: valueType, value };
}

/** A comparison goes as its symbol. */
const quantifiedOperator: Form<Quantified['operator']> = {
  pack: (value, packer) => (typeof value === 'string' ? value : resolved().pack(value, packer)),
  unpack: (data, schema) =>
    typeof data === 'string' ? (data as Comparison) : resolved<ScalarRoutine | PausingRoutine>().unpack(data, schema),
};

const expression: Form<Expression> = described<Expression, Operation | StoredConstant>(
  union(() => {
    const many = { type, args: expressions };
    const one = { type, args: list<readonly [Expression]>(expression) };
    const two = { type, args: list<readonly [Expression, Expression]>(expression) };
    return {
      stored: { type, stored: plain() },
      column: { type, id: plain() },
      call: { ...many, callee: resolved() },
      cast: { ...one, cast, collation: absent },
      fit: { ...one, typmod: plain(), explicit: plain() },
      compare: { ...two, operator: plain() },
      quantified: { ...two, quantifier: plain(), operator: quantifiedOperator },
      let: { ...two, id: plain(), each: plain() },
      ...{ and: many, or: many, coalesce: many, array: many, row: many, greatest: many, least: many, case: many },
      ...{ not: one, isNull: one, isTrue: one, isFalse: one },
      subquery: 'unsent',
      anySubquery: 'unsent',
    };
  }),
  (value, { parameters }) => {
    if (value.kind === 'constant') return store(value.type, value.value);
    return value.kind === 'parameter' ? store(value.type, parameters[value.index]) : value;
  },
  (sent) => (sent.kind === 'stored' ? restore(sent) : sent),
);

const expressions = list<readonly Expression[]>(expression);

const column = record<Column>({
  name: plain(),
  type: described<Oid, Oid>(
    plain(),
    (oid, packer) => packer.noteType(oid),
    (oid) => oid,
  ),
  typmod: plain(),
  hidden: plain(),
  missing: plain(),
  ...{ collation: absent, isVirtual: absent, tuning: absent },
  ...{ notNull: absent, default: absent, generated: absent, identity: absent, sequence: absent, comment: absent },
});

const table = record<Table>({
  kind: plain(),
  oid: plain(),
  namespace: plain(),
  name: plain(),
  columns: list(column),
  key: plain(),
  storage: plain(),
  checks: leftOut([]),
  foreignKeys: leftOut([]),
  ...{ declaredOrder: absent, partitioning: absent, partitionOf: absent, comment: absent },
  ...{
    rowType: absent,
    arrayOid: absent,
    ofType: absent,
    materialized: absent,
    onCommit: absent,
    isUnlogged: absent,
    skipsForeignKeys: absent,
  },
  ...{ owner: absent, acl: absent, columnAcls: absent, rowSecurity: absent, forcesRowSecurity: absent },
  replicaIdentity: absent,
  options: absent,
});

/** A part orders the index's keys by their types, which for an expression may be those of no column. */
const index = described<Index, Index>(
  plain(),
  (value, packer) => {
    for (const part of value.parts) if ('type' in part) packer.noteType(part.type);
    return value;
  },
  (value) => value,
);

const bound = optional(record<KeyBound>({ value: expression, inclusive: plain() }));
const match = union<KeyMatch>(() => ({ value: { value: expression }, any: { array: expression }, null: {} }));
const ranges = list<readonly KeyRange[]>(record<KeyRange>({ equal: list(match), low: bound, high: bound }));
const sortKeys = list<readonly SortKey[]>(
  record<SortKey>({ value: expression, descending: plain(), nullsFirst: plain(), sorting: plain() }),
);

const aggregateCall = record<AggregateCall>({
  callee: resolved(),
  args: expressions,
  distinct: plain(),
  sortings: plain(),
  filter: optional(expression),
  order: sortKeys,
});

const plan: Form<Plan> = union<Plan>(() => {
  const columns = list<readonly PlanColumn[]>(record<PlanColumn>({ id: plain(), name: plain(), type }));
  const unary = { columns, input: plan };
  const join = { columns, left: plan, right: plan, condition: optional(expression) };
  const setCall = record<FunctionScan['calls'][number]>({ callee: resolved(), args: expressions });
  return {
    scan: {
      columns,
      table,
      alias: plain(),
      positions: plain(),
      index: optional(index),
      ranges: optional(ranges),
      search: optional(record<TermSearch>({ condition: plain(), args: expressions })),
      reverse: plain(),
    },
    values: { columns, rows: list(expressions) },
    functionScan: { columns, calls: list(setCall), ordinality: plain() },
    filter: { ...unary, condition: expression, isBarrier: absent },
    project: { ...unary, values: expressions },
    loopJoin: { incidental: absent, ...join, type: plain() },
    hashJoin: { ...join, type: plain(), leftKeys: expressions, rightKeys: expressions },
    aggregate: { ...unary, groups: expressions, calls: list(aggregateCall) },
    distinct: { ...unary, keys: expressions },
    sort: { ...unary, keys: sortKeys, keep: optional(expressions), incidental: absent },
    // Partitions are pruned by whoever cuts the parts.
    append: { columns, inputs: list(plan), pruning: absent, unlimited: absent },
    systemScan: 'unsent',
    join: 'unsent',
    window: 'unsent',
    limit: 'unsent',
    setOperation: 'unsent',
    with: 'unsent',
    cteScan: 'unsent',
    recursive: 'unsent',
    lockRows: 'unsent',
    insert: 'unsent',
    update: 'unsent',
    delete: 'unsent',
    merge: 'unsent',
  };
});

/** Throws Unsuitable if it cannot. */
export function packPlan(root: Plan, schema: Schema, parameters: readonly Value[]): PortablePlan {
  const packer = new Packer(schema, parameters);
  const nodes = JSON.stringify(plan.pack(root, packer));
  const userTypes = JSON.stringify([...packer.userTypes]);
  packer.count(userTypes.length);
  return { nodes, userTypes };
}

export function unpackPlan({ nodes, userTypes }: PortablePlan): { plan: Plan; schema: Schema } {
  const schema = new Schema();
  for (const definition of JSON.parse(userTypes) as TypeDeclaration[]) schema.put(definition);
  spend((nodes.length + userTypes.length) / CHARACTERS_PER_UNIT);
  return { plan: plan.unpack(JSON.parse(nodes), schema), schema };
}
