// SQL/JSON's syntax without its operands. Statements and stored definitions are bound from the same forms, which are
// part of the stored format.

/** FORMAT JSON, with the encoding if one was written. */
export type JsonFormat = 'json' | 'utf8' | 'utf16' | 'utf32';

export type JsonBehaviour =
  'null' | 'error' | 'true' | 'false' | 'unknown' | 'empty array' | 'empty object' | 'default';

export type JsonQueryName = 'json_exists' | 'json_query' | 'json_value';

export interface JsonReturning {
  readonly type: number;
  readonly typmod: number;
}

/** A query function's operands are its document, its path, what it is passed, and its defaults for empty and error. */
export interface JsonForm {
  readonly name:
    | 'json_object'
    | 'json_array'
    | 'json_objectagg'
    | 'json_arrayagg'
    | 'json'
    | 'json_scalar'
    | 'json_serialize'
    | 'is json'
    | JsonQueryName;
  /** By operand. */
  readonly formats: readonly (JsonFormat | null)[];
  readonly returning?: JsonReturning;
  readonly absentOnNull?: boolean;
  readonly uniqueKeys?: boolean;
  readonly shape?: 'object' | 'array' | 'scalar';
  readonly passing?: readonly string[];
  readonly wrapper?: 'conditional' | 'unconditional';
  readonly omitsQuotes?: boolean;
  readonly onEmpty?: JsonBehaviour;
  readonly onError?: JsonBehaviour;
}

/** Without a `form` it is FOR ORDINALITY. */
export interface JsonTableColumn {
  readonly name: string;
  readonly form?: JsonForm;
  readonly path?: string;
}

/** The rows that one path gives. Its own columns come before those of its nested paths. */
export interface JsonTableRows {
  readonly path: string;
  readonly name: string;
  readonly columns: readonly JsonTableColumn[];
  readonly nested: readonly JsonTableRows[];
}

/** Its operands are its document, what it is passed, and then its columns' defaults. */
export interface JsonTableForm {
  readonly formats: readonly (JsonFormat | null)[];
  readonly passing: readonly string[];
  readonly rows: JsonTableRows;
  readonly failsOnError: boolean;
}

export function isQueryName(name: string): name is JsonQueryName {
  return name === 'json_exists' || name === 'json_query' || name === 'json_value';
}

export function columnsOfRows({ columns, nested }: JsonTableRows): JsonTableColumn[] {
  return [...columns, ...nested.flatMap(columnsOfRows)];
}

export function countDefaults({ onEmpty, onError }: JsonForm): number {
  return Number(onEmpty === 'default') + Number(onError === 'default');
}
