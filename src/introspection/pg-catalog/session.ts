// What the reader's own session has open: pg_cursors and pg_prepared_statements.

import { catalogRelation, type Entry } from './relation.ts';

export interface SessionEntries {
  describeCursors(): Entry[];
  describePrepared(): Entry[];
}

// biome-ignore format: a table
export const SESSION_VIEWS = [
  catalogRelation(12_077, 'pg_cursors', `name text, statement, is_holdable bool, is_binary, is_scrollable,
    creation_time timestamptz`, ({ frame }) => frame.describeCursors()),
  catalogRelation(12_095, 'pg_prepared_statements', `name text, statement, prepare_time timestamptz,
    parameter_types regtype[], result_types, from_sql bool, generic_plans int8, custom_plans`,
    ({ frame }) => frame.describePrepared()),
];
