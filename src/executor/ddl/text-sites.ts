// The places in definitions that hold SQL text, for finding and changing what they name.

import { sliceOver, type Task } from '../../base/task.ts';
import { parseExpression, parseQuery } from '../../sql/parse/parser.ts';
import { qualifiedName } from '../../sql/schema/identifiers.ts';
import type { EnumType, KeySource, SchemaObject, Sequence } from '../../sql/schema/objects.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { SchemaEdit } from './edit.ts';
import { type Rewriter, rewriteText, rewriteTree } from './stored-text.ts';

export type Site =
  | { readonly kind: 'default' | 'generated'; readonly position: number }
  | { readonly kind: 'check'; readonly name: string }
  /** A view's query, or a part of an index or of a partition key. */
  | { readonly kind: 'whole' };

const WHOLE: Site = { kind: 'whole' };

function mapTexts(object: SchemaObject, change: (text: string, site: Site) => string): SchemaObject {
  const optional = (text: string | undefined, site: Site): string | undefined => text && change(text, site);
  const mapSources = <Source extends KeySource>(sources: readonly Source[]): Source[] =>
    sources.map((source) =>
      'expression' in source ? { ...source, expression: change(source.expression, WHOLE) } : source,
    );
  if (object.kind === 'view') return { ...object, query: change(object.query, WHOLE) };
  if (object.kind === 'index')
    return { ...object, parts: mapSources(object.parts), predicate: optional(object.predicate, WHOLE) };
  if (object.kind !== 'table') return object;
  return {
    ...object,
    columns: object.columns.map((column, position) => ({
      ...column,
      default: optional(column.default, { kind: 'default', position }),
      generated: optional(column.generated, { kind: 'generated', position }),
    })),
    checks: object.checks.map((check) => ({
      ...check,
      expression: change(check.expression, { kind: 'check', name: check.name }),
    })),
    partitioning: object.partitioning && { ...object.partitioning, key: mapSources(object.partitioning.key) },
  };
}

/** The object's texts that could hold the word, however it is quoted. */
export function textsWith(object: SchemaObject, word: string): { text: string; site: Site }[] {
  const fragment = word.split(/["'\\]/)[0];
  const found: { text: string; site: Site }[] = [];
  mapTexts(object, (text, site) => {
    if (text.includes(fragment)) found.push({ text, site });
    return text;
  });
  return found;
}

export function unitsToSearch(object: SchemaObject): number {
  return object.kind === 'table' ? 5 + 2 * object.columns.length : 5;
}

/** Rewrites those texts of the objects that could hold the word. */
export function* rewriteDefinitions(
  edit: SchemaEdit,
  objects: Iterable<SchemaObject>,
  word: string,
  rewriter: Rewriter,
): Task {
  for (const object of [...objects]) {
    const rewritten = new Map<string, string>();
    for (const { text } of textsWith(object, word)) {
      const changed = rewriteText(text, object.kind === 'view', rewriter);
      if (changed !== text) rewritten.set(text, changed);
      if (sliceOver()) yield;
    }
    if (rewritten.size > 0) edit.put(mapTexts(object, (text) => rewritten.get(text) ?? text));
    if (sliceOver(unitsToSearch(object))) yield;
  }
}

/** Whether a text of `holder` names the type or sequence. */
export function namesObject(schema: Schema, holder: SchemaObject, text: string, object: EnumType | Sequence): boolean {
  const namespace = schema.get('namespace', object.namespace).name;
  let found = false;
  rewriteTree(holder.kind === 'view' ? parseQuery(text) : parseExpression(text), {
    type(parts) {
      found ||= object.kind === 'enum' && parts[0] === namespace && parts[1] === object.name;
      return parts;
    },
    sequence(name) {
      found ||= object.kind === 'sequence' && name === qualifiedName(schema, object);
      return name;
    },
  });
  return found;
}
