// Any JSON text as jsonb prints it, in one pass. A tree between the two would cost more than both.

import type { MemoryBudget } from '../../../base/memory.ts';
import { atOnce, spend, type Task } from '../../../base/task.ts';
import { Decimal } from '../numeric/decimal.ts';
import { checkValueSize } from '../value-errors.ts';
import { ListMemory } from './budget.ts';
import type { JsonKind } from './cursor.ts';
import { type JsonListener, scanJson } from './scanner.ts';
import { decodeInSteps, decodeString, encodeInSteps, encodeString, PIECE_CHARACTERS } from './strings.ts';
import { flattened, JsonbObjectWriter, JsonWriter } from './writer.ts';

export const READING = 'to read JSON where no pause is possible';

/** Already as numeric prints it: short, without an exponent, and not a negative zero. */
const PLAIN_NUMBER = /^(?!-[0.]+$)[-\d.]{1,100}$/;

export function canonicalNumber(written: string): string {
  if (PLAIN_NUMBER.test(written)) return written;
  const text = Decimal.parse(written).toString();
  spend(written.length + text.length);
  return text;
}

/** With only the escapes that it needs. */
export function canonicalString(token: string): string {
  return token.includes('\\') ? encodeString(decodeString(token)) : token;
}

export function* canonicalLongString(token: string): Task<string> {
  return token.includes('\\') ? yield* encodeInSteps(yield* decodeInSteps(token)) : token;
}

interface Level {
  readonly out: JsonWriter | JsonbObjectWriter;
  readonly usedBefore: number;
  keyToken: string;
}

class Canonical implements JsonListener {
  result = '';
  private readonly levels: Level[] = [];
  /** Of all numbers, which an exponent can make far longer than they were written. */
  private numberCharacters = 0;

  constructor(private readonly memory: ListMemory) {}

  open(kind: JsonKind): void {
    const out = kind === 'array' ? new JsonWriter() : new JsonbObjectWriter(this.memory);
    this.levels.push({ out, usedBefore: this.memory.usedBytes, keyToken: '' });
  }

  key(token: string): void {
    this.levels[this.levels.length - 1].keyToken = token;
  }

  scalar(token: string, kind: JsonKind): Task | undefined {
    if (kind === 'string' && token.length > PIECE_CHARACTERS) return this.addLater(canonicalLongString(token));
    const text = kind === 'string' ? canonicalString(token) : kind === 'number' ? canonicalNumber(token) : token;
    if (kind === 'number') this.numberCharacters += text.length;
    checkValueSize(this.numberCharacters);
    return this.add(text);
  }

  close(): Task | undefined {
    const { out, usedBefore } = this.levels.pop() as Level;
    this.memory.usedBytes = usedBefore;
    if (out instanceof JsonWriter) return this.add(out.finish('[', ']'));
    const text = out.finishSmall();
    return text === undefined ? this.addLater(out.finish()) : this.add(text);
  }

  private *addLater(text: Task<string>): Task {
    this.add(yield* text);
  }

  private add(text: string): undefined {
    if (this.levels.length === 0) {
      this.result = text;
      return;
    }
    const { out, keyToken } = this.levels[this.levels.length - 1];
    if (out instanceof JsonWriter) out.listed(text);
    else out.set(decodeString(keyToken), canonicalString(keyToken), text);
  }
}

export function* toJsonb(text: string, budget: MemoryBudget | undefined): Task<string> {
  const memory = new ListMemory(budget);
  const canonical = new Canonical(memory);
  try {
    yield* scanJson(text, canonical);
    return flattened(canonical.result);
  } finally {
    memory.release();
  }
}

export function parseJsonb(text: string): string {
  return atOnce(toJsonb(text, undefined), READING);
}
