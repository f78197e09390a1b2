// Names as text: quoting them, and reading the dotted form that `regclass` input has.

import { QuoteUtils } from '@pgsql/quotes';
import { SqlError, SqlState } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';
import { truncateName } from '../types/text.ts';
import type { Relation } from './objects.ts';
import type { Schema } from './schema.ts';

export function quoteName(name: string): string {
  return QuoteUtils.quoteIdentifier(name);
}

export function quoteLiteral(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

export function qualifiedName(schema: Schema, object: Pick<Relation, 'namespace' | 'name'>): string {
  return `${quoteName(schema.get('namespace', object.namespace).name)}.${quoteName(object.name)}`;
}

/** Hands out names that differ from each other, and from those that it starts with. */
export class NamePool {
  readonly taken: Set<string>;
  private readonly suffixes = new Map<string, number>();

  constructor(taken: Iterable<string> = []) {
    this.taken = new Set(taken);
    spend(this.taken.size);
  }

  /** `name`, or else `name_1`, `name_2` and so on, cut to the length of an identifier. */
  take(name: string): string {
    let chosen = name;
    while (this.taken.has(chosen)) {
      const suffix = (this.suffixes.get(name) ?? 0) + 1;
      this.suffixes.set(name, suffix);
      const stem = [...name];
      while (truncateName(`${stem.join('')}_${suffix}`) !== `${stem.join('')}_${suffix}`) stem.pop();
      chosen = `${stem.join('')}_${suffix}`;
      spend(10);
    }
    this.taken.add(chosen);
    return chosen;
  }
}

const LONGEST_TEXT = 1000;
const PART = /\s*(?:"((?:[^"]|"")+)"|([^\s."]+))\s*(\.|$)/y;

export function splitName(text: string): string[] {
  const parts: string[] = [];
  PART.lastIndex = 0;
  for (let match = text.length > LONGEST_TEXT ? null : PART.exec(text); match; match = PART.exec(text)) {
    const [, quoted, bare, separator] = match;
    parts.push(truncateName(quoted?.replaceAll('""', '"') ?? bare.replace(/[A-Z]+/g, (word) => word.toLowerCase())));
    if (separator === '') return parts;
  }
  throw new SqlError(SqlState.invalidName, 'invalid name syntax');
}
