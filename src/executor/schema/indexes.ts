// Facts about indexes that both commands and the catalogs need.

import type { ForeignKey, Index, KeySource, Table } from '../../sql/schema/objects.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { Term } from '../../sql/schema/tree.ts';
import { builtinTypeByOid } from '../../sql/types/registry/builtin.ts';

/** Whether the catalogs call it unique, which includes the keys that are checked as exclusion constraints are. */
export function isKey({ unique, constraint }: Index): boolean {
  return unique || constraint === 'primary' || constraint === 'unique';
}

/** The index of the topmost partitioned table that this one serves, or else itself. */
export function topmostIndex(index: Index, schema: Schema): Index {
  return index.parent ? topmostIndex(schema.get('index', index.parent), schema) : index;
}

/** Whether a foreign key to these columns can rely on the index. */
export function identifies({ unique, predicate, parts }: Index, columns: readonly number[]): boolean {
  if (!unique || predicate !== undefined || parts.length !== columns.length) return false;
  return parts.every((part) => 'column' in part && columns.includes(part.column));
}

/** A foreign key relies on the oldest index that suits it, which therefore never changes. */
export function referencedIndex({ parent, parentColumns }: ForeignKey, schema: Schema): Index | undefined {
  return schema.indexesOf(schema.get('table', parent)).find((index) => identifies(index, parentColumns));
}

/** What PostgreSQL calls a column of an index. */
export function nameOfSource(source: KeySource, table: Table): string {
  const wordFor = (term: Term): string | undefined => {
    if (term.kind === 'column') return table.columns[term.position].name;
    if (term.kind === 'call') return term.name;
    if (term.kind === 'cast') return wordFor(term.args[0]) ?? builtinTypeByOid(term.type)?.name;
    if (term.kind === 'subscript' || term.kind === 'collate') return wordFor(term.args[0]);
    return ['case', 'coalesce', 'nullif', 'greatest', 'least', 'array'].includes(term.kind) ? term.kind : undefined;
  };
  return 'column' in source ? table.columns[source.column].name : (wordFor(source.expression.tree) ?? 'expr');
}
