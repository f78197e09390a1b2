// A jsonb value as a tree, for callers that cannot pause.

import { checkDepth, TokenBudget } from './budget.ts';
import { isContainerKind, JsonCursor } from './cursor.ts';
import { decodeString } from './strings.ts';

export type Json = null | boolean | string | JsonNumber | Json[] | JsonObject;
export type JsonEntry = readonly [key: string, value: Json];

export class JsonNumber {
  /** `text` is the number as numeric prints it. */
  constructor(readonly text: string) {}
}

export class JsonObject {
  /** The entries are in jsonb's order, and no key repeats. */
  constructor(readonly entries: readonly JsonEntry[]) {}
}

function readValue(cursor: JsonCursor, depth: number, budget: TokenBudget): Json {
  const kind = cursor.kind();
  const token = (): string => {
    const text = cursor.raw();
    budget.count(text.length);
    return text;
  };
  if (!isContainerKind(kind)) {
    const text = token();
    if (kind === 'string') return decodeString(text);
    return kind === 'number' ? new JsonNumber(text) : kind === 'null' ? null : text === 'true';
  }
  checkDepth(depth);
  budget.count();
  if (kind === 'array') {
    const elements: Json[] = [];
    for (let more = cursor.enter(); more; more = cursor.more()) elements.push(readValue(cursor, depth + 1, budget));
    return elements;
  }
  const entries: JsonEntry[] = [];
  for (let more = cursor.enter(); more; more = cursor.more()) {
    const key = decodeString(token());
    cursor.more();
    entries.push([key, readValue(cursor, depth + 1, budget)]);
  }
  // A list that has been pushed to keeps room for 16 more, which the collector would copy.
  return new JsonObject(entries.slice());
}

/** From a jsonb value, whose keys and numbers are canonical already. */
export function treeOf(jsonb: string): Json {
  return readValue(new JsonCursor(jsonb), 1, new TokenBudget());
}
