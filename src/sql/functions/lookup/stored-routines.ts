// A stored routine in the shapes that plans call. Each shape is made once, since plans compare routines by identity.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { finishCall, type Task } from '../../../base/task.ts';
import {
  type AggregateDefinition,
  isInput,
  isOutput,
  type RoutineReference,
  type StoredRoutine,
} from '../../schema/routines.ts';
import type { Schema } from '../../schema/schema.ts';
import { approximateBytes } from '../../types/array-size.ts';
import type { Spans } from '../../types/range/spans.ts';
import { rangeTypesOf } from '../../types/range/types.ts';
import { recordOf, Types } from '../../types/registry/builtin.ts';
import type { Field, Row, Type, Value } from '../../types/type.ts';
import { implementationOf } from '../extensions/available.ts';
import { constructMultirange, constructRange } from '../ranges.ts';
import type {
  Accumulator,
  AggregateRoutine,
  CallFrame,
  PausingRoutine,
  Resolved,
  ScalarRoutine,
  SetRoutine,
} from '../routine.ts';
import type { RoutineInstance } from '../stored.ts';
import { functionsByName, operatorsBySymbol } from './registry.ts';
import { resolveFunction } from './resolve.ts';
import { concreteType, substitutionFor } from './stored-overloads.ts';

/** A polymorphic routine can be called with any number of types, and each instance keeps its compiled body. */
const KEPT_INSTANCES = 16;
const instances = new WeakMap<StoredRoutine, readonly RoutineInstance[]>();

function isSame(a: Type, b: Type): boolean {
  if (a === b) return true;
  if (a.oid !== Types.record.oid || b.oid !== a.oid || a.fields?.length !== b.fields?.length) return false;
  const others = b.fields ?? [];
  return !!a.fields?.every(({ name, type }, i) => name === others[i].name && isSame(type, others[i].type));
}

/** `actuals` has a type for each parameter, which may be `unknown`. `fields` come from a column definition list. */
export function instanceOf(
  routine: StoredRoutine,
  actuals: readonly Type[],
  schema: Schema,
  fields?: readonly Field[],
): RoutineInstance {
  const formals = routine.parameters.map(({ type }) => schema.type(type));
  const substitution = substitutionFor(formals, actuals);
  if (!substitution) {
    throw new SqlError(SqlState.datatypeMismatch, `the polymorphic arguments of ${routine.name} are not all alike`);
  }
  const parameterTypes = formals.map((formal, at) =>
    formal === Types.record && actuals[at].fields ? actuals[at] : concreteType(formal, substitution),
  );
  const outputs = routine.parameters
    .flatMap((parameter, at) => (isOutput(parameter) ? { name: parameter.name, type: parameterTypes[at] } : []))
    .map(({ name, type }, i) => ({ name: name ?? `column${i + 1}`, type }));
  const isRow = outputs.length > (routine.form === 'procedure' ? 0 : 1);
  const declared = concreteType(schema.type(routine.result), substitution);
  const result = isRow ? recordOf(outputs) : fields ? recordOf(fields) : declared;
  const known = instances.get(routine) ?? [];
  let instance = known.find(
    (other) =>
      isSame(other.result, result) && other.parameterTypes.every((type, at) => isSame(type, parameterTypes[at])),
  );
  if (instance) return instance;
  instance = { routine, parameterTypes, result };
  instances.set(routine, [instance, ...known].slice(0, KEPT_INSTANCES));
  return instance;
}

function madeOnce<Made>(make: (instance: RoutineInstance) => Made): (instance: RoutineInstance) => Made {
  const made = new WeakMap<RoutineInstance, Made>();
  return (instance) => made.get(instance) ?? (made.set(instance, make(instance)).get(instance) as Made);
}

function signatureOf(stored: RoutineInstance): Omit<PausingRoutine, 'kind' | 'bind'> & { args: Type[]; result: Type } {
  const { name, parameters, volatility, strict } = stored.routine;
  // The optimiser knows some built-in routines by their names.
  const isTaken = functionsByName.has(name) || operatorsBySymbol.has(name) || name.startsWith('pg_');
  const args = stored.parameterTypes.filter((_, at) => isInput(parameters[at]));
  return { name: isTaken ? `"${name}"` : name, args, result: stored.result, volatility, acceptsNull: !strict, stored };
}

/** From the values of the inputs to one for each parameter. */
function spreader({ parameters }: StoredRoutine): (inputs: Value[]) => Value[] {
  if (parameters.every(isInput)) return (inputs) => inputs;
  const slots = parameters.map((parameter) => parameters.filter(isInput).indexOf(parameter));
  return (inputs) => slots.map((slot) => (slot < 0 ? null : inputs[slot]));
}

/** The constructors of a range type have no body of their own, and need no session. */
function callerOfStored(instance: RoutineInstance): (context: CallFrame, ...inputs: Value[]) => Task<Value> {
  const { routine, result } = instance;
  if (routine.partOf) {
    const isVariadic = routine.parameters[0]?.mode === 'variadic';
    const family = rangeTypesOf(result);
    // biome-ignore lint/correctness/useYield: it has nothing to wait for
    return function* (_, ...inputs) {
      if (result === family.range) return constructRange(family, ...(inputs as [Value, Value]));
      return constructMultirange(family, (isVariadic ? inputs[0] : inputs) as Spans[]);
    };
  }
  const spread = spreader(routine);
  return (context, ...inputs) => {
    const frame = context.inSession();
    return frame.routines.call(frame, instance, spread(inputs));
  };
}

export const asFunction = madeOnce((instance): Resolved<PausingRoutine> => {
  const body = callerOfStored(instance);
  const signature = signatureOf(instance);
  return { routine: { kind: 'pausing', ...signature, bind: () => body }, types: signature };
});

/** An extension's function runs as a built-in one does, with no frame of its own. */
export const asImplemented = madeOnce((instance): Resolved => {
  const { name, args, result } = signatureOf(instance);
  return { routine: { ...implementationOf(instance.routine), name }, types: { args, result } };
});

function setOf(
  instance: RoutineInstance,
  outputs: readonly Field[] | undefined,
  isPerRow = false,
): Resolved<SetRoutine> {
  const { routine } = instance;
  const spread = spreader(routine);
  const rowOf = (value: Value): Row => (outputs ? ((value as Row | null) ?? outputs.map(() => null)) : [value]);
  function* gather(context: CallFrame, inputs: Value[], emit: (row: Row) => void): Task {
    const frame = context.inSession();
    const isSkipped = routine.strict && inputs.includes(null);
    if (!routine.returnsSet) emit(rowOf(isSkipped ? null : yield* callerOfStored(instance)(frame, ...inputs)));
    else if (!isSkipped) yield* frame.routines.callSet(frame, instance, spread(inputs), (value) => emit(rowOf(value)));
  }
  const signature = signatureOf(instance);
  return { routine: { kind: 'set', ...signature, outputs, isPerRow, gather, bind: () => () => [] }, types: signature };
}

/** Each value is one column, as in a select list. */
export const asSet = madeOnce((instance) => setOf(instance, undefined, instance.routine.volatility === 'volatile'));

/** A record's fields are columns, as in FROM. A function that returns no set gives one row. */
export const asSource = madeOnce((instance) => setOf(instance, instance.result.fields));

// Aggregates.

export type SupportFunction = Resolved<ScalarRoutine | PausingRoutine>;

export function supportFunction(reference: RoutineReference, types: readonly Type[], schema: Schema): SupportFunction {
  if (typeof reference === 'string') return resolveFunction(reference, types) as SupportFunction;
  const routine = schema.get('routine', reference);
  const inputs = routine.parameters.filter(isInput);
  const actuals = routine.parameters.map((parameter) => types[inputs.indexOf(parameter)] ?? Types.unknown);
  return (routine.language === 'c' ? asImplemented : asFunction)(
    instanceOf(routine, actuals, schema),
  ) as SupportFunction;
}

function callerOf({ routine, types }: SupportFunction): (context: CallFrame, args: Value[]) => Task<Value> {
  const body = routine.bind(types);
  if (routine.kind === 'scalar')
    return (context, args) => finishCall(() => body(context, ...(args as never[])) as Value);
  return (context, args) => body(context, ...(args as never[])) as Task<Value>;
}

interface State {
  /** Undefined before the first row. */
  value: Value | undefined;
  /** The arguments of a row that is yet to be taken in. */
  noted: Value[] | undefined;
  /** Whether a strict transition has yet to be given the first state. */
  awaitsFirst: boolean;
  reservedBytes: number;
}

const aggregates = new WeakMap<RoutineInstance, { steps: readonly unknown[]; callee: Resolved<AggregateRoutine> }>();

export function asAggregate(instance: RoutineInstance, schema: Schema): Resolved<AggregateRoutine> {
  const { routine, parameterTypes } = instance;
  const { stateType, transition, final, finalTakesArguments, initial } = routine.aggregate as AggregateDefinition;
  const formals = routine.parameters.map(({ type }) => schema.type(type));
  const substitution = substitutionFor(formals, parameterTypes) ?? { element: undefined, common: undefined };
  const state = concreteType(schema.type(stateType), substitution);
  const extra = finalTakesArguments ? parameterTypes : [];
  const step = supportFunction(transition, [state, ...parameterTypes], schema);
  const last = final === undefined ? undefined : supportFunction(final, [state, ...extra], schema);
  const steps = [step.routine, last?.routine, state];
  const known = aggregates.get(instance);
  if (known?.steps.every((other, i) => other === steps[i])) return known.callee;

  const [advance, finish] = [callerOf(step), last && callerOf(last)];
  const isStrict = !step.routine.acceptsNull;
  const current = ({ value }: State, context: CallFrame): Value =>
    value === undefined ? (initial === undefined ? null : state.parse(initial, context)) : value;
  const accumulator: Accumulator<State> = {
    start: () => ({
      value: undefined,
      noted: undefined,
      awaitsFirst: isStrict && initial === undefined,
      reservedBytes: 0,
    }),
    add(own, _, ...args: Value[]) {
      own.noted = args;
      return own;
    },
    finish: current,
    inSteps: {
      *settle(own, context) {
        const args = own.noted;
        if (!args) return;
        own.noted = undefined;
        const before = current(own, context);
        if (own.awaitsFirst) own.value = args[0];
        else own.value = isStrict && before === null ? null : yield* advance(context, [before, ...args]);
        own.awaitsFirst = false;
        const bytes = approximateBytes(own.value);
        if (bytes > own.reservedBytes) context.memory.reserve(bytes - own.reservedBytes);
        own.reservedBytes = Math.max(bytes, own.reservedBytes);
      },
      *finish(own, context) {
        const args = [current(own, context), ...extra.map(() => null)];
        if (!finish) return args[0];
        return !last?.routine.acceptsNull && args.includes(null) ? null : yield* finish(context, args);
      },
    },
  };
  const types = signatureOf(instance);
  const callee: Resolved<AggregateRoutine> = {
    routine: { kind: 'aggregate', ...types, acceptsNull: !isStrict, bind: () => accumulator },
    types,
  };
  aggregates.set(instance, { steps, callee });
  return callee;
}
