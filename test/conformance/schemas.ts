// Random tables, indexes and rows. Values come from small sets, so that joins match and groups repeat.
import type { Random } from '../../bench/history/random.ts';

export type Family = 'int' | 'numeric' | 'text' | 'bool' | 'date';
export const FAMILIES: readonly Family[] = ['int', 'int', 'int', 'numeric', 'text', 'text', 'bool', 'date'];

export interface Column {
  sql: string;
  family: Family;
}

export interface Table {
  name: string;
  columns: Column[];
}

const TYPES: Record<Family, string[]> = {
  int: ['int', 'int', 'smallint', 'bigint'],
  numeric: ['numeric(12,2)'],
  text: ['text', 'varchar(40)'],
  bool: ['boolean'],
  date: ['date', 'timestamp'],
};

export function literal(random: Random, family: Family): string {
  switch (family) {
    case 'int':
      return String(random.below(14) - 3);
    case 'numeric':
      return ((random.below(40) - 10) / 4).toFixed(2);
    case 'text':
      return `'${random.pick(['', 'a', 'A', 'ab', 'abc', 'b', 'b ', 'ba', 'é', 'z', '%', '😀', 'ｚ'])}'::text`;
    case 'bool':
      return random.pick(['true', 'false']);
    case 'date':
      return `date '2024-0${1 + random.below(3)}-2${7 + random.below(3)}'`;
  }
}

export function rowOf(random: Random, table: Table, id: number): string {
  const values = table.columns.slice(1).map(({ family }) => (random.chance(15) ? 'NULL' : literal(random, family)));
  return `(${[id, ...values].join(', ')})`;
}

export function makeTable(random: Random, name: string): { table: Table; statements: string[] } {
  const others = random.list(
    3,
    5,
    (i) => ({ sql: `c${i}`, family: i === 0 ? 'int' : random.pick(FAMILIES) }) as Column,
  );
  const table: Table = { name, columns: [{ sql: 'id', family: 'int' }, ...others] };
  const definitions = others.map(({ sql, family }) => `${sql} ${random.pick(TYPES[family])}`);
  const id = `id ${random.pick(['int', 'bigint'])} ${random.pick(['PRIMARY KEY', 'PRIMARY KEY', 'UNIQUE NOT NULL'])}`;
  const [strategy, ...bounds] = random.pick([
    [],
    [],
    [],
    ['RANGE', 'FOR VALUES FROM (MINVALUE) TO (3)', 'FOR VALUES FROM (3) TO (9)', 'DEFAULT'],
    ['LIST', 'FOR VALUES IN (1, 2, 5)', 'FOR VALUES IN (3, 8)', 'DEFAULT'],
    ['HASH', 'FOR VALUES WITH (MODULUS 2, REMAINDER 0)', 'FOR VALUES WITH (MODULUS 2, REMAINDER 1)'],
  ]);
  const part = (): string =>
    `${random.pick(others).sql} ${random.pick(['', '', 'DESC', 'NULLS FIRST', 'DESC NULLS LAST'])}`;
  const index = (): string => {
    const parts = random.chance(15) ? ['(c0 + 1)'] : random.list(1, 2, part);
    return `CREATE INDEX ON ${name} (${parts.join(', ')}) ${random.pick(['', '', '', 'WHERE c0 IS NOT NULL', 'WHERE c0 > 2'])}`;
  };
  const rows = random.list(0, random.pick([4, 25, 25, 60]), (i) => rowOf(random, table, i));
  const statements = [
    `CREATE TABLE ${name} (${[id, ...definitions].join(', ')}) ${strategy ? `PARTITION BY ${strategy} (id)` : ''}`,
    ...bounds.map((bound, i) => `CREATE TABLE ${name}_${i} PARTITION OF ${name} ${bound}`),
    ...random.list(0, 2, index),
    ...(rows.length > 0 ? [`INSERT INTO ${name} VALUES ${rows.join(', ')}`] : []),
    ...random.list(0, 2, index),
  ];
  return { table, statements };
}
