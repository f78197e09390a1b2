// Functions that write a whole JSON value out again: indented, or without its nulls.

import type { Task } from '../../../base/task.ts';
import { canonicalLongString, canonicalString } from '../../types/json/canonical.ts';
import type { JsonKind } from '../../types/json/cursor.ts';
import { type JsonListener, scanJson } from '../../types/json/scanner.ts';
import { PIECE_CHARACTERS } from '../../types/json/strings.ts';
import { JsonWriter } from '../../types/json/writer.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Library } from '../routine.ts';
import { stepwise } from '../stepwise.ts';

const { bool, text, json, jsonb } = Types;

interface Style {
  /** After a colon, and after a comma unless a new line follows. */
  readonly space: string;
  readonly indent?: string;
  readonly dropsNulls?: 'in objects' | 'everywhere';
}

class Rewriter implements JsonListener {
  readonly out = new JsonWriter();
  private depth = 0;
  private isFirst = true;
  private keyToken: string | undefined;

  constructor(private readonly style: Style) {}

  open(kind: JsonKind): void {
    this.startMember().raw(kind === 'array' ? '[' : '{');
    this.depth++;
    this.isFirst = true;
  }

  key(token: string): void {
    this.keyToken = token;
  }

  scalar(token: string, kind: JsonKind): Task | undefined {
    const { dropsNulls } = this.style;
    const isDropped = kind === 'null' && this.depth > 0 && (this.keyToken ? dropsNulls : dropsNulls === 'everywhere');
    if (isDropped) this.keyToken = undefined;
    else if (kind === 'string' && token.length > PIECE_CHARACTERS) return this.longString(token);
    else this.startMember().raw(kind === 'string' ? canonicalString(token) : token);
    return undefined;
  }

  close(kind: JsonKind): undefined {
    this.depth--;
    this.isFirst = false;
    this.out.raw(this.lineBreak).raw(kind === 'array' ? ']' : '}');
  }

  private *longString(token: string): Task {
    this.startMember().raw(yield* canonicalLongString(token));
  }

  private get lineBreak(): string {
    const { indent } = this.style;
    return indent ? `\n${indent.repeat(this.depth)}` : '';
  }

  private startMember(): JsonWriter {
    const { out, style, keyToken, lineBreak } = this;
    if (this.depth > 0) out.raw(this.isFirst ? lineBreak : `,${lineBreak || style.space}`);
    this.isFirst = false;
    this.keyToken = undefined;
    return keyToken ? out.raw(`${canonicalString(keyToken)}:${style.space}`) : out;
  }
}

function* rewrite(value: string, style: Style): Task<string> {
  const rewriter = new Rewriter(style);
  yield* scanJson(value, rewriter);
  return rewriter.out.finish();
}

export const jsonRewrites: Library = {
  functions: [
    stepwise('jsonb_pretty', [jsonb], text, (_, value: string) => rewrite(value, { space: ' ', indent: '    ' })),
    ...[json, jsonb].flatMap((type) =>
      [[], [bool]].map((flag) =>
        stepwise(`${type.name}_strip_nulls`, [type, ...flag], type, (_, value: string, inArrays?: boolean) =>
          rewrite(value, { space: type === jsonb ? ' ' : '', dropsNulls: inArrays ? 'everywhere' : 'in objects' }),
        ),
      ),
    ),
  ],
};
