// The tree of a PL/pgSQL body. Variables are numbered slots, and the SQL inside is still text. It depends on no schema.

import type { Notice } from '../../base/errors.ts';

/** What a name may mean: the variable in `slot`, which its first `length` parts name. */
export interface Meaning {
  readonly slot: number;
  readonly length: number;
}

/** A statement or expression of SQL. */
export interface Sql {
  readonly form: 'statement' | 'expression' | 'assignment';
  /** What the parser of SQL is given, and what messages show. An expression is parsed with SELECT before it. */
  readonly text: string;
  readonly shown: string;
  /** Add it to a place in `text` to get the place in `shown`, and then `start` to get the place in the body. */
  readonly shift: number;
  readonly start: number;
  /** The variables that it may use, by `nameKey`, innermost first. */
  readonly names: ReadonlyMap<string, readonly Meaning[]>;
}

export function nameKey(parts: readonly string[]): string {
  return parts.length === 1 ? parts[0] : `${parts[0]}\0${parts[1]}`;
}

export type TypeSyntax = { readonly start: number } & (
  | { readonly kind: 'name'; readonly sql: Sql }
  | { readonly kind: 'variable'; readonly slot: number; readonly isArray: boolean }
  | { readonly kind: 'column' | 'row'; readonly parts: readonly string[]; readonly isArray: boolean }
  | { readonly kind: 'cursor' }
);

export interface BoundCursor {
  readonly query: Sql;
  readonly parameters: readonly Variable[];
  readonly scroll: boolean | undefined;
}

export interface Variable {
  readonly slot: number;
  readonly name: string;
  readonly line?: number;
  /** Absent for a parameter, and for a variable that a loop, a handler or a trigger declares. */
  readonly type?: TypeSyntax;
  readonly isConstant?: boolean;
  readonly isNotNull?: boolean;
  readonly initial?: Sql;
  readonly cursor?: BoundCursor;
}

/** A variable, or a field of one. */
export interface Target {
  readonly variable: Variable;
  readonly fields: readonly string[];
}

export interface Into {
  readonly targets: readonly Target[];
  readonly isStrict: boolean;
}

/** SQL as it is written, or an expression that gives its text. */
export type Query = { readonly sql: Sql } | { readonly text: Sql; readonly using: readonly Sql[] };

export interface Handler {
  /** SQLSTATEs, or `OTHERS`. */
  readonly conditions: readonly string[];
  readonly body: Body;
}

export interface Block {
  readonly kind: 'block';
  readonly variables: readonly Variable[];
  readonly body: Body;
  readonly exceptions?: { readonly state: Variable; readonly message: Variable; readonly handlers: readonly Handler[] };
}

export interface Branch {
  readonly condition: Sql;
  readonly body: Body;
}

export type LoopHead =
  | { readonly over: 'nothing' }
  | { readonly over: 'condition'; readonly condition: Sql }
  | {
      readonly over: 'integers';
      readonly counter: Variable;
      readonly from: Sql;
      readonly to: Sql;
      readonly by?: Sql;
      readonly isReverse: boolean;
    }
  | { readonly over: 'query'; readonly targets: readonly Target[]; readonly query: Query }
  | { readonly over: 'cursor'; readonly record: Variable; readonly cursor: Variable; readonly args: readonly Sql[] }
  | { readonly over: 'array'; readonly targets: readonly Target[]; readonly slice: number; readonly array: Sql };

export interface Raise {
  readonly kind: 'raise';
  readonly level: Notice['severity'] | 'EXCEPTION';
  readonly condition?: { readonly code: string; readonly name: string };
  /** The text around the places of `args`. */
  readonly format?: readonly string[];
  readonly args: readonly Sql[];
  readonly options: readonly { readonly name: string; readonly value: Sql }[];
}

export interface Fetch {
  readonly kind: 'fetch';
  readonly cursor: Variable;
  readonly direction: 'forward' | 'backward' | 'absolute' | 'relative';
  readonly count: Sql | number;
  /** Absent for MOVE. */
  readonly targets?: readonly Target[];
}

export type Action =
  | Block
  | Raise
  | Fetch
  /** `subscripts` selects `($1)` followed by those of the target. `index` is the subscript, if there is just one. */
  | {
      readonly kind: 'assign';
      readonly target: Target;
      readonly subscripts?: Sql;
      readonly index?: Sql;
      readonly value: Sql;
    }
  | { readonly kind: 'if'; readonly branches: readonly Branch[]; readonly otherwise: Body }
  | {
      readonly kind: 'case';
      readonly subject?: { readonly variable: Variable; readonly value: Sql };
      readonly branches: readonly Branch[];
      readonly otherwise?: Body;
    }
  | { readonly kind: 'loop'; readonly head: LoopHead; readonly body: Body }
  /** `levels` counts the blocks and loops that lie between it and the one that it names. */
  | { readonly kind: 'exit' | 'continue'; readonly levels: number; readonly condition?: Sql }
  | { readonly kind: 'return' | 'returnNext'; readonly value?: Sql }
  | { readonly kind: 'returnQuery'; readonly query: Query }
  | { readonly kind: 'assert'; readonly condition: Sql; readonly message?: Sql }
  | { readonly kind: 'sql'; readonly query: Query; readonly into?: Into }
  | { readonly kind: 'perform' | 'call'; readonly sql: Sql }
  | {
      readonly kind: 'diagnostics';
      readonly isStacked: boolean;
      readonly items: readonly (readonly [Target, string])[];
    }
  | {
      readonly kind: 'open';
      readonly cursor: Variable;
      readonly query: Query;
      readonly args: readonly Sql[];
      readonly scroll: boolean | undefined;
    }
  | { readonly kind: 'close'; readonly cursor: Variable }
  | { readonly kind: 'commit' | 'rollback'; readonly chain: boolean };

export type Statement = Action & { readonly line: number };
export type Body = readonly Statement[];

/** What the parser needs to know of the routine. */
export interface Heading {
  readonly name: string;
  readonly form: 'function' | 'procedure' | 'trigger' | 'block';
  /** They take the first slots. */
  readonly parameters: readonly { readonly name?: string }[];
  /** The variables that follow them, such as FOUND. */
  readonly implicit: readonly string[];
  readonly returnsSet: boolean;
  readonly returnsVoid: boolean;
  readonly hasOutputs: boolean;
}

export interface Program {
  readonly block: Statement;
  readonly tokenCount: number;
  readonly variables: readonly Variable[];
  /** All the SQL in it. */
  readonly fragments: readonly Sql[];
  /** From the lines that start with `#`. */
  readonly options: ReadonlyMap<string, string>;
  /** The variables that hide others. */
  readonly shadowing: readonly Variable[];
}
