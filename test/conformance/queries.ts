// Random statements whose answers SQL fixes: none can fail on some rows only, or cut a tie with LIMIT.
import type { Random } from '../../bench/history/random.ts';
import { type Column, FAMILIES, type Family, literal, rowOf, type Table } from './schemas.ts';

export interface Statement {
  sql: string;
  ordered: boolean;
}

const COMPARISONS = ['=', '=', '=', '<>', '<', '<=', '>', '>='];

export class Writer {
  private aliases = 0;

  constructor(
    private readonly random: Random,
    private readonly tables: readonly Table[],
  ) {}

  statement(): Statement {
    this.aliases = 0;
    if (this.random.chance(12)) return { sql: this.write(), ordered: false };
    const families = this.random.list(1, 3, () => this.random.pick(FAMILIES));
    const ordered = this.random.chance(40);
    return { sql: `${this.query(families, [], 2)} ${ordered ? this.ordering(families) : ''}`, ordered };
  }

  private write(): string {
    const { random } = this;
    const table = random.pick(this.tables);
    const own = table.columns.map(({ sql, family }) => ({ sql: `${table.name}.${sql}`, family }));
    const { sql: name, family } = random.pick(table.columns.slice(1));
    const raw = this.value(family, own, 1);
    const bounded: Partial<Record<Family, string>> = {
      int: `(${raw}) % 12`,
      numeric: `(${raw}) % 12`,
      text: `left(${raw}, 3)`,
    };
    const set = `SET ${name} = ${bounded[family] ?? raw}`;
    return random.oneOf(
      () => `UPDATE ${table.name} ${set} WHERE ${this.condition(own, 2)} RETURNING *`,
      () => `DELETE FROM ${table.name} WHERE id % 4 = ${random.below(4)} AND ${this.condition(own, 2)} RETURNING *`,
      () => `INSERT INTO ${table.name} VALUES ${rowOf(random, table, random.below(40))} ON CONFLICT DO NOTHING`,
      () =>
        `INSERT INTO ${table.name} VALUES ${rowOf(random, table, random.below(40))} ON CONFLICT (id) DO UPDATE ${set} RETURNING *`,
    );
  }

  private ordering(families: readonly Family[]): string {
    const { random } = this;
    const keys = families.map((_, i) => `${i + 1} ${random.pick(['', '', 'DESC', 'NULLS FIRST', 'DESC NULLS LAST'])}`);
    return `ORDER BY ${keys.join(', ')} ${random.pick(['', 'LIMIT 1', 'LIMIT 5', 'LIMIT 4 OFFSET 2'])}`;
  }

  /** Its columns are named x0, x1 and so on. */
  private query(families: readonly Family[], outer: readonly Column[], depth: number): string {
    const { random } = this;
    if (depth > 0 && random.chance(10)) {
      const operator = `${random.pick(['UNION', 'UNION', 'INTERSECT', 'EXCEPT'])} ${random.pick(['', 'ALL'])}`;
      return `(${this.query(families, outer, depth - 1)}) ${operator} (${this.query(families, outer, depth - 1)})`;
    }
    const from = this.from(outer, depth);
    const visible = [...from.columns, ...from.columns, ...outer];
    const link = outer.length > 0 && random.chance(70) ? [this.link(from.columns, outer)] : [];
    const conditions = [...link, ...random.list(0, 2, () => this.condition(visible, depth))];
    const where = conditions.length > 0 ? `WHERE ${conditions.join(' AND ')}` : '';
    let output = (family: Family): string => this.value(family, visible, random.below(depth + 1));
    let grouping = '';
    if (random.chance(25)) {
      const groups = random.list(0, 2, () => random.pick(from.columns));
      const keys = groups.length > 0 ? `GROUP BY ${groups.map(({ sql }) => sql).join(', ')}` : '';
      grouping = `${keys} ${random.pick(['', '', 'HAVING count(*) > 1'])}`;
      output = (family) =>
        groups.length > 0 && random.chance(50) ? this.value(family, groups, 0) : this.aggregate(family, from.columns);
    } else if (random.chance(12)) {
      output = (family) => (random.chance(50) ? this.value(family, visible, 0) : this.window(family, from.columns));
    }
    // Equal numbers of different scales would let DISTINCT or min show either.
    const outputs = families.map(
      (family, i) => `${family === 'numeric' ? `round(${output(family)}, 2)` : output(family)} AS x${i}`,
    );
    return `SELECT ${random.chance(15) ? 'DISTINCT' : ''} ${outputs.join(', ')} FROM ${from.sql} ${where} ${grouping}`;
  }

  private from(outer: readonly Column[], depth: number): { sql: string; columns: Column[] } {
    const { random } = this;
    let { sql, columns } = this.item(outer, depth);
    for (let joins = depth > 0 ? random.pick([0, 0, 1, 1, depth]) : 0; joins > 0; joins--) {
      const type = random.pick(['JOIN', 'JOIN', 'LEFT JOIN', 'LEFT JOIN', 'RIGHT JOIN', 'FULL JOIN']);
      const isLateral = /^(LEFT )?JOIN/.test(type) && random.chance(20);
      const right = isLateral ? this.derived([...columns, ...outer], depth - 1) : this.item(outer, depth);
      // PostgreSQL has no FULL JOIN without an equality.
      const link = this.link(columns, right.columns, type === 'FULL JOIN' || random.chance(85) ? '=' : '<');
      columns = [...columns, ...right.columns];
      const extra = random.chance(35) ? `AND ${this.condition(columns, type === 'FULL JOIN' ? 0 : depth - 1)}` : '';
      sql = `${sql} ${type} ${isLateral ? 'LATERAL' : ''} ${right.sql} ON ${link} ${extra}`;
    }
    return { sql, columns };
  }

  private item(outer: readonly Column[], depth: number): { sql: string; columns: Column[] } {
    if (depth > 0 && this.random.chance(20)) return this.derived(outer, depth - 1);
    const alias = `r${this.aliases++}`;
    const { name, columns } = this.random.pick(this.tables);
    return { sql: `${name} ${alias}`, columns: columns.map(({ sql, family }) => ({ sql: `${alias}.${sql}`, family })) };
  }

  private derived(outer: readonly Column[], depth: number): { sql: string; columns: Column[] } {
    const { random } = this;
    const alias = `r${this.aliases++}`;
    const families: Family[] = ['int', ...random.list(0, 2, () => random.pick(FAMILIES))];
    const query = `${this.query(families, outer, depth)} ${random.chance(20) ? this.ordering(families) : ''}`;
    const sql = random.chance(25) ? `WITH w AS ${random.pick(['', 'MATERIALIZED'])} (${query}) SELECT * FROM w` : query;
    return { sql: `(${sql}) ${alias}`, columns: families.map((family, i) => ({ sql: `${alias}.x${i}`, family })) };
  }

  private link(left: readonly Column[], right: readonly Column[], operator = '='): string {
    const integer = (columns: readonly Column[]): string =>
      this.random.pick(columns.filter(({ family }) => family === 'int')).sql;
    return `${integer(left)} ${operator} ${integer(right)}`;
  }

  private aggregate(family: Family, columns: readonly Column[]): string {
    const { random } = this;
    const value = this.value(family, columns, 0);
    const filter = random.chance(20) ? ` FILTER (WHERE ${this.condition(columns, 0)})` : '';
    const calls: Record<Family, string[]> = {
      int: [
        'count(*)',
        `count(${value})`,
        `count(DISTINCT ${value})`,
        `min(${value})`,
        `max(${value})`,
        `sum((${value})::int)`,
      ],
      numeric: [`sum(${value})`, `avg(${value})`, `max(${value})`],
      text: [`min(${value})`, `max(${value})`, `string_agg(${value}, ',' ORDER BY ${value})`],
      bool: [`bool_and(${value})`, `bool_or(${value})`],
      date: [`min(${value})`, `max(${value})`],
    };
    return random.pick(calls[family]) + filter;
  }

  private window(family: Family, columns: readonly Column[]): string {
    const { random } = this;
    const partition = random.chance(60) ? `PARTITION BY ${random.pick(columns).sql}` : '';
    const key = random.pick(columns.filter((column) => column.family === 'int')).sql;
    const frame = random.pick([
      '',
      'RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING',
      'GROUPS BETWEEN 1 PRECEDING AND CURRENT ROW EXCLUDE GROUP',
      'RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING EXCLUDE TIES',
    ]);
    const value = this.value(family, columns, 0);
    const calls =
      family === 'int'
        ? ['rank()', 'dense_rank()', 'count(*)', `sum((${value})::int)`]
        : [`${family === 'bool' ? 'bool_or' : 'max'}(${value})`];
    return `${random.pick(calls)} OVER (${partition} ORDER BY ${key} ${random.pick(['', 'DESC'])} ${frame})`;
  }

  private condition(columns: readonly Column[], depth: number): string {
    const { random } = this;
    const { sql: column, family } = random.pick(columns);
    const constant = (): string => (random.chance(5) ? 'NULL' : literal(random, family));
    const not = (): string => random.pick(['', '', 'NOT']);
    const simple = [
      () => `${column} ${random.pick(COMPARISONS)} ${constant()}`,
      () => `${constant()} ${random.pick(COMPARISONS)} ${column}`,
      () => `${column} ${random.pick(COMPARISONS)} ${this.value(family, columns, depth)}`,
      () => `${column} ${not()} BETWEEN ${constant()} AND ${constant()}`,
      () => `${column} ${not()} IN (${random.list(1, 4, constant).join(', ')})`,
      () => `${column} IS ${not()} NULL`,
      () => `${column} IS ${not()} DISTINCT FROM ${this.value(family, columns, 0)}`,
      () =>
        `(${column}, ${this.value('int', columns, 0)}) ${random.pick(COMPARISONS)} (${constant()}, ${literal(random, 'int')})`,
      () => `${this.value('text', columns, 0)} ${not()} LIKE '${random.pick(['a%', 'ab_', '%b%', 'b', '\\%'])}'`,
      () => `${this.value('int', columns, 0)} + 1 = ${literal(random, 'int')}`,
    ];
    const outer = (): readonly Column[] =>
      random.chance(50) && columns.some((one) => one.family === 'int') ? columns : [];
    const nested = [
      () => `${this.condition(columns, depth - 1)} OR ${this.condition(columns, depth - 1)}`,
      () => `${this.condition(columns, depth - 1)} AND ${this.condition(columns, depth - 1)}`,
      () => `NOT ${this.condition(columns, depth - 1)}`,
      () => `${not()} EXISTS (${this.query(['int'], outer(), depth - 1)})`,
      () => `${column} ${not()} IN (${this.query([family], outer(), depth - 1)})`,
      () =>
        `${column} ${random.pick(COMPARISONS)} ${random.pick(['ANY', 'ALL'])} (${this.query([family], outer(), depth - 1)})`,
    ];
    return `(${random.oneOf(...(depth > 0 && random.chance(45) ? nested : simple))})`;
  }

  private value(family: Family, columns: readonly Column[], depth: number): string {
    const { random } = this;
    const own = columns.filter((column) => column.family === family);
    if (depth <= 0 || random.chance(30))
      return own.length > 0 && random.chance(90) ? random.pick(own).sql : `(${literal(random, family)})`;
    const part = (of: Family = family): string => this.value(of, columns, depth - 1);
    const particular: Record<Family, (() => string)[]> = {
      int: [
        () => `${part()} ${random.pick(['+', '-', '*'])} ${part()}`,
        () => `${part()} ${random.pick(['/', '%'])} nullif(${part()}, 0)`,
        () => `length(${part('text')})`,
      ],
      numeric: [
        () => `${part()} ${random.pick(['+', '-', '*'])} ${part(random.pick(['int', 'numeric']))}`,
        () => `abs(${part()})`,
      ],
      text: [() => `${part()} || ${part()}`, () => `upper(${part()})`, () => `${part('int')}::text`],
      bool: [() => this.condition(columns, depth - 1)],
      date: [() => `${part()} + ${part('int')} * interval '1 day'`, () => `date_trunc('month', ${part()}::timestamp)`],
    };
    const outer = columns.some((column) => column.family === 'int') ? columns : [];
    return `(${random.oneOf(
      ...particular[family],
      () => `coalesce(${part()}, ${part()})`,
      () => `${random.pick(['greatest', 'least', 'nullif'])}(${part()}, ${part()})`,
      () => `CASE WHEN ${this.condition(columns, depth - 1)} THEN ${part()} ELSE ${part()} END`,
      () => `${this.query([family], outer, depth - 1)} ORDER BY 1 LIMIT 1`,
    )})`;
  }
}
