// Builds the text of a JSON value within the limits on its size.

import { checkValueSize } from '../value-errors.ts';
import { checkDepth, TokenBudget } from './budget.ts';
import { type Json, JsonNumber, JsonObject } from './tree.ts';

const NEEDS_ESCAPE = /[^ !#-[\]-\uffff]/g;

export class JsonWriter {
  private readonly parts: string[] = [];
  private length = 0;
  private readonly budget = new TokenBudget();

  /** Brackets, separators and spaces. */
  punctuation(text: string): this {
    this.length += text.length;
    checkValueSize(this.length);
    this.parts.push(text);
    return this;
  }

  /** Text that is JSON already. */
  raw(text: string): this {
    this.budget.count(text.length);
    return this.punctuation(text);
  }

  string(value: string): this {
    let hasEscapes = false;
    for (NEEDS_ESCAPE.lastIndex = 0; NEEDS_ESCAPE.test(value); hasEscapes = true) this.budget.count();
    return this.raw(hasEscapes ? JSON.stringify(value) : `"${value}"`);
  }

  /** As jsonb prints it, or with an `indent` as jsonb_pretty does. */
  tree(value: Json, indent = '', depth = 0): this {
    if (typeof value === 'string') return this.string(value);
    if (value instanceof JsonNumber) return this.raw(value.text);
    if (typeof value === 'boolean' || value === null) return this.raw(String(value));
    checkDepth(depth + 1);
    const isObject = value instanceof JsonObject;
    const count = isObject ? value.entries.length : value.length;
    const first = indent && `\n${indent.repeat(depth + 1)}`;
    const separator = `,${first || ' '}`;
    this.raw(isObject ? '{' : '[');
    for (let i = 0; i < count; i++) {
      this.punctuation(i === 0 ? first : separator);
      if (isObject) this.string(value.entries[i][0]).punctuation(': ');
      this.tree(isObject ? value.entries[i][1] : value[i], indent, depth + 1);
    }
    if (indent) this.punctuation(`\n${indent.repeat(depth)}`);
    return this.punctuation(isObject ? '}' : ']');
  }

  finish(): string {
    return this.parts.join('');
  }
}

export function jsonbOf(value: Json): string {
  return new JsonWriter().tree(value).finish();
}
