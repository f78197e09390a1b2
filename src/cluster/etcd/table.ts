// One kind of key in etcd, as rows in memory.
import { type Item, keyNamed } from './image.ts';
import { type Comparison, hasVersion, type Operation, put, remove } from './transaction.ts';

export interface Stored<Value> {
  readonly value: Value;
  /** The revisions at which the key was made and last written. */
  readonly created: number;
  readonly version: number;
}

export interface RowChange<Row> {
  readonly id: string;
  readonly row: Row | undefined;
  readonly old: Row | undefined;
}

/** The keys `<name>/<id>`. */
export class Table<Value, Row> {
  readonly rows = new Map<string, Row>();
  readonly listeners: ((changes: readonly RowChange<Row>[]) => void)[] = [];

  constructor(
    readonly name: string,
    private readonly toRow: (stored: Stored<Value>) => Row,
  ) {}

  put(id: string, value: Value, lease?: string): Operation {
    return put(`${this.name}/${id}`, JSON.stringify(value), lease);
  }

  delete(id: string): Operation {
    return remove(`${this.name}/${id}`);
  }

  /** 0 for a key that does not exist. */
  hasVersion(id: string, version: number): Comparison {
    return hasVersion(`${this.name}/${id}`, version);
  }

  wasCreated(id: string, revision: number): Comparison {
    return { key: this.key(id), target: 'CREATE', result: 'EQUAL', create_revision: revision };
  }

  exists(id: string): Comparison {
    return { key: this.key(id), target: 'CREATE', result: 'GREATER', create_revision: 0 };
  }

  key(id: string): string {
    return keyNamed(`${this.name}/${id}`);
  }

  absorb(id: string, { value, created, version }: Item): RowChange<Row> {
    const old = this.rows.get(id);
    const row = value === undefined ? undefined : this.toRow({ value: JSON.parse(value), created, version });
    if (row === undefined) this.rows.delete(id);
    else this.rows.set(id, row);
    return { id, row, old };
  }
}
