// jsonb_path_query and its kin, and the operators `@?` and `@@`.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { type Pause, sliceOver, type Task } from '../../../base/task.ts';
import { ListMemory } from '../../types/json/budget.ts';
import { checkNesting, kindOf } from '../../types/json/cursor.ts';
import { parsePath } from '../../types/json/path-parser.ts';
import { JsonWriter } from '../../types/json/writer.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Row, Type, Value } from '../../types/type.ts';
import { type CallFrame, type Library, type Routine, setOf } from '../routine.ts';
import { stepwise } from '../stepwise.ts';
import { bytesOfItem, IDS_PER_DOCUMENT, memberOf, PathEvaluator, type PathInput } from './path-evaluator.ts';
import { Container, type Item, itemOf, jsonbOfItem, PathError } from './path-items.ts';

const { bool, jsonb, jsonpath } = Types;

/** What a function makes of a path's items. It throws a PathError only if it is not `silent`. */
type Answer = (evaluator: PathEvaluator, memory: ListMemory, isSilent: boolean) => Task<Value>;

/** If `isSilent`, an error ends the list. Only the first `most` are kept, though the path is followed to its end. */
export function* collect(
  evaluator: PathEvaluator,
  memory: ListMemory,
  isSilent: boolean,
  most = Number.POSITIVE_INFINITY,
): Task<Item[]> {
  const items: Item[] = [];
  try {
    yield* evaluator.run((item) => {
      if (items.length >= most) return false;
      memory.add(bytesOfItem(item));
      items.push(item);
      return false;
    });
  } catch (error) {
    if (!isSilent || !(error instanceof PathError)) throw error;
  }
  return items;
}

export function* arrayOfItems(items: readonly Item[]): Task<string> {
  const out = new JsonWriter();
  for (const item of items) {
    if (item instanceof Container) yield* checkNesting(item.text, 1);
    out.listed(yield* jsonbOfItem(item));
    if (sliceOver()) yield;
  }
  return out.finish('[', ']');
}

const exists: Answer = function* (evaluator, _, isSilent) {
  try {
    return yield* evaluator.exists();
  } catch (error) {
    if (isSilent && error instanceof PathError) return null;
    throw error;
  }
};

const match: Answer = function* (evaluator, memory, isSilent) {
  const items = yield* collect(evaluator, memory, isSilent, 2);
  if (items.length === 1 && (items[0] === null || typeof items[0] === 'boolean')) return items[0];
  if (isSilent) return null;
  throw new SqlError(SqlState.singletonSqlJsonItemRequired, 'single boolean result is expected');
};

const all: Answer = function* (evaluator, memory, isSilent) {
  return yield* arrayOfItems(yield* collect(evaluator, memory, isSilent));
};

const first: Answer = function* (evaluator, memory, isSilent) {
  const items = yield* collect(evaluator, memory, isSilent, 1);
  return items.length === 0 ? null : yield* jsonbOfItem(items[0]);
};

function inputOf(context: CallFrame, variables: string, usesZone: boolean): PathInput {
  if (kindOf(variables) !== 'object') {
    const detail = 'Jsonpath parameters should be encoded as key-value pairs of "vars" object.';
    throw new SqlError(SqlState.invalidParameterValue, '"vars" argument is not an object', { detail });
  }
  const variable = (name: string): Task<Item | undefined> => memberOf(new Container(variables, IDS_PER_DOCUMENT), name);
  return { context, usesZone, memory: new ListMemory(context.memory), variable };
}

function answering(answer: Answer, usesZone: boolean, isOperator = false) {
  return function* (
    context: CallFrame,
    target: string,
    path: string,
    variables = '{}',
    isSilent = isOperator,
  ): Task<Value> {
    const input = inputOf(context, variables, usesZone);
    try {
      return yield* answer(new PathEvaluator(parsePath(path), yield* itemOf(target, 0), input), input.memory, isSilent);
    } finally {
      input.memory.release();
    }
  };
}

function querying(usesZone: boolean) {
  return function* (
    context: CallFrame,
    target: string,
    path: string,
    variables = '{}',
    isSilent = false,
  ): Iterable<Row | Pause> {
    const input = inputOf(context, variables, usesZone);
    try {
      const evaluator = new PathEvaluator(parsePath(path), yield* itemOf(target, 0), input);
      for (const item of yield* collect(evaluator, input.memory, isSilent)) yield [yield* jsonbOfItem(item)];
    } finally {
      input.memory.release();
    }
  };
}

function family(usesZone: boolean, optional: readonly Type[]): Routine[] {
  const args = [jsonb, jsonpath, ...optional];
  const traits = { volatility: usesZone ? 'stable' : 'immutable' } as const;
  const named = (word: string): string => `jsonb_path_${word}${usesZone ? '_tz' : ''}`;
  return [
    stepwise(named('exists'), args, bool, answering(exists, usesZone), traits),
    stepwise(named('match'), args, bool, answering(match, usesZone), traits),
    stepwise(named('query_array'), args, jsonb, answering(all, usesZone), traits),
    stepwise(named('query_first'), args, jsonb, answering(first, usesZone), traits),
    { ...setOf(named('query'), args, jsonb, querying(usesZone)), ...traits },
  ];
}

const bySymbol = {
  '@?': stepwise('jsonb_path_exists_opr', [jsonb, jsonpath], bool, answering(exists, false, true)),
  '@@': stepwise('jsonb_path_match_opr', [jsonb, jsonpath], bool, answering(match, false, true)),
};

export const jsonPaths: Library = {
  functions: [
    ...Object.values(bySymbol),
    ...[false, true].flatMap((usesZone) =>
      [[], [jsonb], [jsonb, bool]].flatMap((optional) => family(usesZone, optional)),
    ),
  ],
  operators: Object.entries(bySymbol).map(([name, routine]) => ({ ...routine, name })),
};
