// A plan as text that another thread or node can turn back into one. Its types, routines and casts hold code, so
// they go by name, and its parameters go as constants.

import { ByteReader, ByteWriter, spanOf } from '../base/bytes.ts';
import { LIMITS } from '../base/limits.ts';
import { spend } from '../base/task.ts';
import { findCast } from '../sql/functions/lookup/casts.ts';
import { functionsByName, operatorsBySymbol } from '../sql/functions/lookup/registry.ts';
import type { Cast, Routine } from '../sql/functions/routine.ts';
import type { Constant, Parameter } from '../sql/plan/expression.ts';
import type { Plan } from '../sql/plan/plan.ts';
import type { Oid, UserType } from '../sql/schema/objects.ts';
import { Schema } from '../sql/schema/schema.ts';
import { approximateBytes } from '../sql/types/array-size.ts';
import { arrayOf, recordOf, Types } from '../sql/types/registry/builtin.ts';
import type { Field, Type, Value } from '../sql/types/type.ts';
import { Unsuitable } from './protocol.ts';
import { tablesOf } from './shape.ts';

export interface PortablePlan {
  readonly nodes: string;
  readonly userTypes: string;
}

type Reference =
  | { $: 'type'; oid: Oid }
  | { $: 'array'; element: Type }
  | { $: 'record'; fields: readonly Field[] }
  | { $: 'routine'; name: string; signature: string }
  | { $: 'cast'; from: Type; to: Type }
  | { $: 'constant'; type: Type; stored: string | null };

/** What reading does not need. Partitions are pruned by whoever cuts the parts. */
const LEFT_OUT = new Set([
  'checks',
  'foreignKeys',
  'partitionOf',
  'comment',
  'default',
  'tree',
  'uses',
  'pruning',
  'unlimited',
]);
const CHARACTERS_PER_UNIT = 4;

function signatureOf({ kind, args, variadic }: Routine): string {
  return `${kind} ${args.map((arg) => (typeof arg === 'string' ? arg : arg.oid))}${variadic ? '...' : ''}`;
}

function findRoutine(name: string, signature: string): Routine | undefined {
  const overloads = [...(functionsByName.get(name) ?? []), ...(operatorsBySymbol.get(name) ?? [])];
  return overloads.find((routine) => signatureOf(routine) === signature);
}

class Packer {
  readonly userTypes = new Set<UserType>();
  private characters = 0;

  constructor(
    private readonly schema: Schema,
    private readonly parameters: readonly Value[],
  ) {}

  stringify(value: unknown): string {
    return JSON.stringify(value, (key, item: unknown) => {
      if (LEFT_OUT.has(key)) return undefined;
      this.count(key.length + (typeof item === 'string' ? item.length : 4));
      return typeof item === 'object' && item !== null ? (this.referenceTo(item) ?? item) : item;
    });
  }

  noteType(oid: Oid): void {
    const declared = this.schema.declarationOf(oid);
    if (declared) this.userTypes.add(declared);
  }

  private count(characters: number): void {
    this.characters += characters;
    spend(characters / CHARACTERS_PER_UNIT);
    if (this.characters > LIMITS.partPlanCharacters) throw new Unsuitable('the plan is too large');
  }

  private referenceTo(item: object): Reference | undefined {
    if ('sqlName' in item) return this.typeReference(item as Type);
    if ('result' in item && 'name' in item) return routineReference(item as Routine);
    if ('from' in item && 'context' in item) return { $: 'cast', from: (item as Cast).from, to: (item as Cast).to };
    const node = item as Constant | Parameter | { kind: undefined };
    if (node.kind === 'constant') return this.constant(node.type, node.value);
    return node.kind === 'parameter' ? this.constant(node.type, this.parameters[node.index]) : undefined;
  }

  private typeReference(type: Type): Reference {
    if (type.fields && type !== Types.record) return { $: 'record', fields: type.fields };
    if (type.element?.fields) return { $: 'array', element: type.element };
    this.noteType(type.oid);
    return { $: 'type', oid: type.oid };
  }

  private constant(type: Type, value: Value): Reference {
    if (value === null) return { $: 'constant', type, stored: null };
    if (approximateBytes(value) > LIMITS.partPlanCharacters) throw new Unsuitable('a value is too large');
    const out = new ByteWriter();
    type.write(value, out);
    return { $: 'constant', type, stored: out.bytes.toString('base64', 0, out.end) };
  }
}

function routineReference(routine: Routine): Reference {
  const signature = signatureOf(routine);
  if (findRoutine(routine.name, signature) !== routine) throw new Unsuitable(`${routine.name} has no name to go by`);
  return { $: 'routine', name: routine.name, signature };
}

/** Throws Unsuitable if it cannot. */
export function packPlan(plan: Plan, schema: Schema, parameters: readonly Value[]): PortablePlan {
  const packer = new Packer(schema, parameters);
  const nodes = packer.stringify(plan);
  for (const table of tablesOf(plan)) for (const column of table.columns) packer.noteType(column.type);
  return { nodes, userTypes: packer.stringify([...packer.userTypes]) };
}

export function unpackPlan({ nodes, userTypes }: PortablePlan): { plan: Plan; schema: Schema } {
  const schema = new Schema();
  for (const definition of JSON.parse(userTypes) as UserType[]) schema.put(definition);
  spend((nodes.length + userTypes.length) / CHARACTERS_PER_UNIT);
  const plan = JSON.parse(nodes, (_, item: Reference | null) => {
    if (!item?.$) return item;
    const found = resolve(item, schema);
    if (!found) throw new Unsuitable(`this version of Stint lacks a ${item.$} of the plan`);
    return found;
  }) as Plan;
  return { plan, schema };
}

function resolve(reference: Reference, schema: Schema): object | undefined {
  switch (reference.$) {
    case 'type':
      return schema.findType(reference.oid);
    case 'array':
      return arrayOf(reference.element);
    case 'record':
      return recordOf(reference.fields);
    case 'routine':
      return findRoutine(reference.name, reference.signature);
    case 'cast':
      return findCast(reference.from, reference.to, 'explicit');
    case 'constant': {
      const { type, stored } = reference;
      const value = stored === null ? null : type.read(new ByteReader().open(spanOf(Buffer.from(stored, 'base64'))));
      return { kind: 'constant', type, value } satisfies Constant;
    }
  }
}
