// Results in the form that @neondatabase/serverless reads.
import type { Completion } from '../../session/protocol/contract.ts';
import type { ResultColumn } from '../../sql/plan/statement.ts';
import { baseOf, type Datum, type FormatContext, type Type, type Value } from '../../sql/types/type.ts';
import type { NeonRequest } from '../threads/protocol.ts';
import type { Encoding } from './encoding.ts';

function fieldOf({ name, type, typmod, origin }: ResultColumn): object {
  return {
    name,
    tableID: origin?.table ?? 0,
    columnID: origin?.attributeNumber ?? 0,
    dataTypeID: baseOf(type).oid,
    dataTypeSize: type.length,
    dataTypeModifier: type.domain?.typmod ?? typmod,
    format: 'text',
  };
}

export class NeonEncoding implements Encoding {
  readonly streams = false;
  rowEnd = ']';
  private resultCount = 0;
  private hasColumns = false;
  private hasRows = false;
  /** What precedes each value where rows are objects. */
  private keys: string[] | undefined;
  private position = 0;

  constructor(
    private readonly request: NeonRequest,
    private readonly values: Pick<Encoding, 'value' | 'pieces'>,
  ) {}

  columns(columns: readonly ResultColumn[]): string {
    const { hasArrayRows } = this.request.queries[this.resultCount];
    this.keys = hasArrayRows ? undefined : columns.map(({ name }) => `${JSON.stringify(name)}:`);
    this.rowEnd = hasArrayRows ? ']' : '}';
    this.hasColumns = true;
    const start = this.resultCount > 0 ? ',' : this.opening;
    return `${start}{"fields":${JSON.stringify(columns.map(fieldOf))},"rowAsArray":${hasArrayRows},"rows":[`;
  }

  rowStart(): string {
    const start = `${this.hasRows ? ',' : ''}${this.keys ? '{' : '['}`;
    this.hasRows = true;
    this.position = 0;
    return start;
  }

  value(value: Value, type: Type, context: FormatContext): string {
    return this.nextKey() + this.values.value(value, type, context);
  }

  *pieces(value: Datum, type: Type, context: FormatContext): Iterable<string> {
    yield this.nextKey();
    yield* this.values.pieces(value, type, context);
  }

  /** The driver knows a command by its first word. */
  complete({ command, rowCount }: Pick<Completion, 'command' | 'rowCount'>): string {
    const start = this.hasColumns ? '' : this.columns([]);
    this.hasColumns = this.hasRows = false;
    this.resultCount++;
    return `${start}],"command":${JSON.stringify(command.split(' ')[0])},"rowCount":${rowCount ?? null}}`;
  }

  empty(): string {
    return this.complete({ command: '', rowCount: undefined });
  }

  end(): string {
    if (this.request.begin === undefined) return '';
    return `${this.resultCount === 0 ? this.opening : ''}]}`;
  }

  private get opening(): string {
    return this.request.begin === undefined ? '' : '{"results":[';
  }

  private nextKey(): string {
    return this.keys?.[this.position++] ?? '';
  }
}
