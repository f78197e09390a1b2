// The three forms of an HTTP result. An encoding turns each event of a request into text.
import type { Notice } from '../../base/errors.ts';
import type { Completion } from '../../executor/session/contract.ts';
import type { ResultColumn } from '../../sql/plan/statement.ts';
import { Types } from '../../sql/types/catalog.ts';
import type { FormatContext, Type, Value } from '../../sql/types/type.ts';
import type { ResultFormat } from '../threads/protocol.ts';

export interface Encoding {
  /** Whether text may leave before the request is known to have succeeded. */
  readonly streams: boolean;
  columns(columns: readonly ResultColumn[]): string;
  rowStart(): string;
  value(value: Value, type: Type, context: FormatContext): string;
  readonly rowEnd: string;
  complete(completion: Completion): string;
  end(notices: readonly Notice[]): string;
}

function jsonValue(value: Value, type: Type, context: FormatContext): string {
  if (value === null) return 'null';
  const { element } = type;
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
      // In JSON text a raw line break can only be white space, and it would cut an NDJSON line.
      return type.format(value, context).replace(/[\r\n]/g, ' ');
    case Types.jsonb:
      return type.format(value, context);
    default:
      return JSON.stringify(type.format(value, context));
  }
}

function jsonColumns(columns: readonly ResultColumn[]): string {
  return JSON.stringify(columns.map(({ name, type }) => ({ name, type: type.name })));
}

function summary(nodeId: string, { command, rowCount, queryNumber, statistics }: Completion): string {
  return JSON.stringify({ queryId: `${nodeId}_${queryNumber}`, command, rowCount: rowCount ?? null, statistics });
}

class JsonEncoding implements Encoding {
  readonly streams = false;
  readonly value = jsonValue;
  readonly rowEnd = ']';
  private resultCount = 0;
  private place: 'between results' | 'before rows' | 'among rows' = 'between results';

  constructor(private readonly nodeId: string) {}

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
    const start = this.place === 'between results' ? this.columns([]) : '';
    this.place = 'between results';
    return `${start}],${summary(this.nodeId, completion).slice(1)}`;
  }

  end(notices: readonly Notice[]): string {
    return `${this.resultCount === 0 ? '{"results":[' : ''}],"notices":${JSON.stringify(notices)}}`;
  }
}

class NdjsonEncoding implements Encoding {
  readonly streams = true;
  readonly value = jsonValue;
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
  rowEnd: '\n',
  complete: () => '',
  end: () => '',
};

export function createEncoding(format: ResultFormat, nodeId: string): Encoding {
  if (format === 'csv') return CSV;
  return format === 'json' ? new JsonEncoding(nodeId) : new NdjsonEncoding(nodeId);
}
