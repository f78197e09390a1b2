// A random history of one small schema. It knows only the names and types, so many of its statements are rightly refused.
import { Random } from '../../bench/history/random.ts';
import type { Twins } from './twins.ts';

type Kind = 'int' | 'text' | 'timestamptz' | 'date' | 'state';

interface Relation {
  name: string;
  readonly isView: boolean;
  columns: { name: string; kind: Kind }[];
}

const KINDS: readonly Kind[] = ['int', 'int', 'text', 'timestamptz', 'date', 'state'];
/** So few that renames and new columns make them collide. */
const COLUMN_NAMES = ['a', 'b', 'c', 'd', 'e', '"Odd one"', '"user"'];
const RELATION_NAMES = ['p', 'q', 'r', 's', 't', 'u', 'v', 'w', 'x', 'y', '"Big"'];
const SESSIONS = {
  utc: "SET TimeZone = 'UTC'",
  west: "SET TimeZone = 'America/Denver'; SET extra_float_digits = 0",
  east: "SET TimeZone = 'Asia/Tokyo'",
};

export class History {
  succeeded = 0;
  private readonly random: Random;
  private relations: Relation[] = [];
  private readonly labels = ['new', 'open', 'done'];
  private typeName = 'state';
  private serial = 0;

  constructor(
    private readonly seed: number,
    private readonly twins: Twins,
  ) {
    this.random = new Random(seed);
  }

  async play(steps: number) {
    const { random, seed, twins } = this;
    await twins.run(`CREATE SCHEMA h${seed}`);
    for (const [name, settings] of Object.entries(SESSIONS))
      await twins.run(`${settings}; SET search_path = h${seed}`, name);
    await this.try("CREATE TYPE state AS ENUM ('new', 'open', 'done')");
    while (this.relations.length < 2) await this.createTable();
    for (let step = 0; step < steps; step++) {
      const table = random.pick(this.relations.filter(({ isView }) => !isView));
      const any = random.pick(this.relations);
      await random.oneOf<Promise<unknown>>(
        () => this.createView(),
        () => this.createView(),
        () => this.insert(table),
        () => this.insert(table),
        () => this.constrain(table),
        () => this.alter(table),
        () => this.rename(any),
        () => this.try(`SELECT * FROM ${any.name} WHERE ${this.condition(any, '', 1)}`),
      );
    }
  }

  private async try(sql: string) {
    const [first] = await this.twins.run(sql, this.random.pick(Object.keys(SESSIONS)));
    const hasSucceeded = !first?.startsWith('ERROR');
    if (hasSucceeded) this.succeeded++;
    return hasSucceeded;
  }

  /** Times are near midnight, where zones disagree. */
  private literal(kind: Kind): string {
    const { random } = this;
    if (kind === 'int') return String(random.below(5) - 1);
    if (kind === 'text') return random.pick(["'a'", "'B'", "'it''s'", "'2024-01-02'"]);
    if (kind === 'state') return `'${random.pick(this.labels)}'`;
    return `'2024-01-0${1 + random.below(3)}${kind === 'date' ? '' : random.pick(['', ' 03:00', ' 20:00Z'])}'`;
  }

  private sqlType(kind: Kind) {
    return kind === 'state' ? this.typeName : kind === 'text' ? this.random.pick(['text', 'varchar(20)']) : kind;
  }

  private value(column: string, kind: Kind): string {
    const literal = this.literal(kind);
    return this.random.oneOf(
      () => column,
      () => column,
      () => `COALESCE(${column}, ${literal})`,
      () => `CASE WHEN ${column} > ${literal} THEN ${column} END`,
      () => (kind === 'int' ? `(${column} + ${literal}) * 2` : kind === 'text' ? `lower(${column})` : column),
    );
  }

  private condition(relation: Relation, prefix: string, depth: number): string {
    const { random } = this;
    const inner = () => this.condition(relation, prefix, depth - 1);
    if (depth > 0 && random.chance(50))
      return random.chance(20) ? `NOT (${inner()})` : `(${inner()} ${random.pick(['AND', 'OR'])} ${inner()})`;
    const { name, kind } = random.pick(relation.columns);
    const value = this.value(prefix + name, kind);
    const literal = () => this.literal(kind);
    return random.oneOf(
      () => `${value} ${random.pick(['>=', '<', '<>'])} ${literal()}`,
      () => `${value} ${random.pick(['IN', 'NOT IN'])} (${literal()}, ${literal()})`,
      () => `${value} NOT BETWEEN ${literal()} AND ${literal()}`,
      () => `${value} IS DISTINCT FROM ${literal()}`,
      () => `${value} IS NOT NULL`,
    );
  }

  private async createTable() {
    const columns = COLUMN_NAMES.slice(0, 4).map((name, i) => ({
      name,
      kind: i === 0 ? 'int' : this.random.pick(KINDS),
    }));
    const table: Relation = { name: this.random.pick(RELATION_NAMES), isView: false, columns };
    const list = columns.map(({ name, kind }) => `${name} ${this.sqlType(kind)} DEFAULT ${this.literal(kind)}`);
    if (await this.try(`CREATE TABLE ${table.name} (${list.join(', ')})`)) this.relations.push(table);
  }

  private async createView() {
    const { random } = this;
    const [left, right] = [random.pick(this.relations), random.pick(this.relations)];
    const renames = random.chance(25);
    const seen = {
      ...left,
      columns: left.columns.map((column, i) => (renames && i === 0 ? { ...column, name: 'first' } : column)),
    };
    const isAliased = renames || left === right || random.chance(50);
    const own = isAliased ? 'q' : left.name;
    const source = `${left.name}${isAliased ? ` q${renames ? ' (first)' : ''}` : ''}`;
    const picked = seen.columns.filter((_, i) => i === 0 || random.chance(50));
    const outputs = picked.map(({ name, kind }) => `${this.value(`${own}.${name}`, kind)} AS ${name}`).join(', ');
    const where = `WHERE ${this.condition(seen, `${own}.`, 2)}`;
    const [key] = seen.columns;
    const shared = seen.columns.find((column) =>
      right.columns.some(({ name, kind }) => name === column.name && kind === column.kind),
    );
    const join = `${random.pick(['', 'LEFT ', 'RIGHT ', 'FULL '])}JOIN ${right.name} z`;
    const [query, columns] = random.oneOf<[string, Relation['columns']]>(
      () => [`SELECT * FROM ${source} ${where}`, seen.columns],
      () => [`SELECT DISTINCT ${outputs} FROM ${source} ${where} ORDER BY 1 DESC`, picked],
      () => [`SELECT ${outputs} FROM ${source} ${where} UNION SELECT ${outputs} FROM ${source}`, picked],
      () => [
        `SELECT ${outputs} FROM ${source} WHERE EXISTS (SELECT FROM ${right.name} z WHERE ${this.condition(right, 'z.', 1)} AND ${own}.${key.name} IS NOT NULL)`,
        picked,
      ],
      () => [
        `WITH w AS (SELECT ${outputs} FROM ${source}) SELECT w.* FROM w LEFT JOIN ${right.name} z ON ${this.condition(right, 'z.', 0)}`,
        picked,
      ],
      () => [
        `SELECT ${own}.${key.name}, count(*)::int AS n FROM ${source} ${where} GROUP BY 1`,
        [key, { name: 'n', kind: 'int' }],
      ],
      () =>
        shared
          ? [`SELECT ${shared.name} FROM ${source} ${join} USING (${shared.name}) ${where}`, [shared]]
          : [`SELECT ${outputs} FROM ${source}`, picked],
    );
    const name = random.pick(RELATION_NAMES);
    if (await this.try(`CREATE VIEW ${name} AS ${query}`)) {
      this.relations.push({ name, isView: true, columns: columns.map((column) => ({ ...column })) });
    }
  }

  private insert({ name, columns }: Relation) {
    const values = columns.map(({ kind }) =>
      this.random.pick(['DEFAULT', 'NULL', this.literal(kind), this.literal(kind)]),
    );
    return this.try(`INSERT INTO ${name} VALUES (${values.join(', ')})`);
  }

  private async constrain(table: Relation) {
    const { name, kind } = this.random.pick(table.columns);
    const condition = this.condition(table, '', 1);
    const label = `k${++this.serial}`;
    if (this.random.chance(40))
      return this.try(`ALTER TABLE ${table.name} ADD CONSTRAINT ${label} CHECK (${condition})`);
    const part = this.value(name, kind);
    await this.try(`CREATE INDEX ${label} ON ${table.name} ((${part})) WHERE ${condition}`);
    return this.try(`SELECT * FROM ${table.name} WHERE ${condition} AND ${part} >= ${this.literal(kind)}`);
  }

  private async alter(table: Relation) {
    const { random } = this;
    const column = random.pick(table.columns);
    const start = `ALTER TABLE ${table.name}`;
    const added = { name: random.pick(COLUMN_NAMES), kind: random.pick(KINDS) };
    const choice = random.below(4);
    if (choice === 0) await this.try(`${start} ALTER ${column.name} SET DEFAULT ${this.literal(column.kind)}`);
    else if (choice === 1) {
      await this.try(
        `${start} ALTER ${column.name} TYPE ${column.kind === 'int' ? 'bigint' : this.sqlType(column.kind)}`,
      );
    } else if (choice === 2 && table.columns.length > 2) {
      if (await this.try(`${start} DROP ${column.name}`))
        table.columns = table.columns.filter((other) => other !== column);
    } else if (
      await this.try(`${start} ADD ${added.name} ${this.sqlType(added.kind)} DEFAULT ${this.literal(added.kind)}`)
    ) {
      table.columns.push(added);
    }
  }

  private async rename(relation: Relation) {
    const { random, labels } = this;
    const [name, columnName, fresh] = [random.pick(RELATION_NAMES), random.pick(COLUMN_NAMES), `n${++this.serial}`];
    const column = random.pick(relation.columns);
    const choice = random.below(8);
    if (choice < 3) {
      if (await this.try(`ALTER TABLE ${relation.name} RENAME ${column.name} TO ${columnName}`))
        column.name = columnName;
    } else if (choice < 5) {
      if (await this.try(`ALTER TABLE ${relation.name} RENAME TO ${name}`)) relation.name = name;
    } else if (choice === 5) {
      if (await this.try(`ALTER TYPE ${this.typeName} RENAME TO ${fresh}`)) this.typeName = fresh;
    } else if (choice === 6) {
      const at = random.below(labels.length);
      if (await this.try(`ALTER TYPE ${this.typeName} RENAME VALUE '${labels[at]}' TO '${fresh}'`)) labels[at] = fresh;
    } else if (relation.isView && (await this.try(`DROP VIEW ${relation.name}`))) {
      this.relations = this.relations.filter((other) => other !== relation);
    }
  }
}
