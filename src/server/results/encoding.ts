// The forms of an HTTP result. An encoding turns each event of a request into text.

import type { Notice } from '../../base/errors.ts';
import type { Completion } from '../../session/protocol/contract.ts';
import type { ResultColumn } from '../../sql/plan/statement.ts';
import { type ArrayValue, listsStartingAt } from '../../sql/types/array-shape.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { isHighSurrogate } from '../../sql/types/string.ts';
import type { Datum, FormatContext, Type, Value } from '../../sql/types/type.ts';
import type { SqlRequest } from '../threads/protocol.ts';
import { NeonEncoding } from './neon.ts';

export interface Encoding {
  /** Whether text may leave before the request is known to have succeeded. */
  readonly streams: boolean;
  columns(columns: readonly ResultColumn[]): string;
  rowStart(): string;
  value(value: Value, type: Type, context: FormatContext): string;
  /** The same for a long value, whose escaping must be able to pause. */
  pieces(value: Datum, type: Type, context: FormatContext): Iterable<string>;
  readonly rowEnd: string;
  complete(completion: Completion): string;
  /** For a text that held no statement. */
  empty?(): string;
  end(notices: readonly Notice[]): string;
}

function jsonValue(value: Value, type: Type, context: FormatContext): string {
  if (value === null) return 'null';
  if (type.domain) return jsonValue(value, type.domain.base, context);
  const { element } = type;
  if (element && (value as ArrayValue).dimensions) return [...jsonPieces(value, type, context)].join('');
  if (element) return `[${(value as Value[]).map((item) => jsonValue(item, element, context)).join(',')}]`;
  switch (type) {
    case Types.bool:
    case Types.int2:
    case Types.int4:
    case Types.oid:
      return String(value);
    case Types.float4:
    case Types.float8:
      return Number.isFinite(value) ? type.format(value, context) : `"${type.format(value, context)}"`;
    case Types.json:
      return onOneLine(type.format(value, context));
    case Types.jsonb:
      return type.format(value, context);
    default:
      return JSON.stringify(type.format(value, context));
  }
}

const PIECE_CHARACTERS = 16 * 1024;

function* escapeInPieces(text: string, quote: string, escapePiece: (piece: string) => string): Generator<string> {
  yield quote;
  for (let start = 0, end = 0; start < text.length; start = end) {
    end = start + PIECE_CHARACTERS;
    if (isHighSurrogate(text.charCodeAt(end - 1))) end++;
    yield escapePiece(text.slice(start, end));
  }
  yield quote;
}

function* jsonPieces(value: Value, type: Type, context: FormatContext): Generator<string> {
  if (type.domain) {
    yield* jsonPieces(value, type.domain.base, context);
  } else if (value !== null && type.element) {
    const array = value as Value[];
    const isNested = listsStartingAt(array, 0) > 0;
    yield '[';
    for (const [i, item] of array.entries()) {
      if (i > 0) yield ',';
      if (isNested) yield '['.repeat(listsStartingAt(array, i));
      yield* jsonPieces(item, type.element, context);
      if (isNested) yield ']'.repeat(listsStartingAt(array, i + 1));
    }
    yield ']';
  } else if (value === null || type.length > 0) {
    yield jsonValue(value, type, context);
  } else if (type === Types.json || type === Types.jsonb) {
    yield* escapeInPieces(type.format(value, context), '', onOneLine);
  } else {
    yield* textPieces(value, type, context);
  }
}

function textPieces(value: Datum, type: Type, context: FormatContext): Generator<string> {
  return escapeInPieces(type.format(value, context), '"', (piece) => JSON.stringify(piece).slice(1, -1));
}

/** Whatever its type, so that no reader of the JSON can round a number or take JSON's null for SQL's. */
function textValue(value: Value, type: Type, context: FormatContext): string {
  return value === null ? 'null' : JSON.stringify(type.format(value, context));
}

/** In JSON text a raw line break can only be white space, and it would cut an NDJSON line. */
function onOneLine(json: string): string {
  return json.replace(/[\r\n]/g, ' ');
}

/** Longer text would be a plan's memory that nobody has reserved. */
const KEPT_CHARACTERS = 1024;
/** A cached plan gives the same list for each of its results. */
const columnTexts = new WeakMap<readonly ResultColumn[], string>();

function jsonColumns(columns: readonly ResultColumn[]): string {
  const known = columnTexts.get(columns);
  if (known !== undefined) return known;
  const text = JSON.stringify(columns.map(({ name, type }) => ({ name, type: type.name })));
  if (text.length <= KEPT_CHARACTERS) columnTexts.set(columns, text);
  return text;
}

function summary(nodeId: string, { command, rowCount, queryNumber, statistics }: Completion): string {
  return JSON.stringify({ queryId: `${nodeId}_${queryNumber}`, command, rowCount: rowCount ?? null, statistics });
}

const NO_COLUMNS: readonly ResultColumn[] = [];

class JsonEncoding implements Encoding {
  readonly streams = false;
  readonly rowEnd = ']';
  private resultCount = 0;
  private place: 'between results' | 'before rows' | 'among rows' = 'between results';

  constructor(
    private readonly nodeId: string,
    readonly value: Encoding['value'],
    readonly pieces: Encoding['pieces'],
  ) {}

  columns(columns: readonly ResultColumn[]): string {
    this.place = 'before rows';
    return `${this.resultCount++ === 0 ? '{"results":[' : ','}{"columns":${jsonColumns(columns)},"rows":[`;
  }

  rowStart(): string {
    const isFirst = this.place === 'before rows';
    this.place = 'among rows';
    return isFirst ? '[' : ',[';
  }

  complete(completion: Completion): string {
    const start = this.place === 'between results' ? this.columns(NO_COLUMNS) : '';
    this.place = 'between results';
    return `${start}],${summary(this.nodeId, completion).slice(1)}`;
  }

  end(notices: readonly Notice[]): string {
    return `${this.resultCount === 0 ? '{"results":[' : ''}],"notices":${notices.length === 0 ? '[]' : JSON.stringify(notices)}}`;
  }
}

class NdjsonEncoding implements Encoding {
  readonly streams = true;
  readonly value = jsonValue;
  readonly pieces = jsonPieces;
  readonly rowEnd = ']\n';

  constructor(private readonly nodeId: string) {}

  columns(columns: readonly ResultColumn[]): string {
    return `{"columns":${jsonColumns(columns)}}\n`;
  }

  rowStart(): string {
    return '[';
  }

  complete(completion: Completion): string {
    return `${summary(this.nodeId, completion)}\n`;
  }

  end(notices: readonly Notice[]): string {
    return notices.map((notice) => `${JSON.stringify({ notice })}\n`).join('');
  }
}

/** As COPY's CSV: NULL is an empty field, so an empty string is quoted. */
function csvField(text: string): string {
  return text === '' || /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

const CSV: Encoding = {
  streams: true,
  columns: (columns) => `${columns.map(({ name }) => csvField(name)).join(',')}\n`,
  rowStart: () => '',
  value: (value, type, context) => (value === null ? '' : csvField(type.format(value, context))),
  pieces: (value, type, context) =>
    escapeInPieces(type.format(value, context), '"', (piece) => piece.replaceAll('"', '""')),
  rowEnd: '\n',
  complete: () => '',
  end: () => '',
};

export function createEncoding({ format, variant }: SqlRequest, nodeId: string): Encoding {
  if (format === 'csv') return CSV;
  if (format === 'ndjson') return new NdjsonEncoding(nodeId);
  const [value, pieces] = format === 'json' ? [jsonValue, jsonPieces] : [textValue, textPieces];
  return variant?.kind === 'neon'
    ? new NeonEncoding(variant, { value, pieces })
    : new JsonEncoding(nodeId, value, pieces);
}
