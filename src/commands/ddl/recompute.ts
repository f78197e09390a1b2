// Brings indexes, partitions and checks into line with expressions whose values have changed, before any statement runs.
// 1. No row is ever lost. Where the rows contradict a definition, the definition gives way, and the log says so.
// 2. Rows and index entries change in commits of their own, which can all be made again after a crash.
// 3. The schema is stored last.

import { ByteWriter, compareSpans, copyOf, spanOf } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { isPause, sliceOver, type Task } from '../../base/task.ts';
import type { WriteFrame } from '../../executor/frame.ts';
import { tableKeyParts, writeKey } from '../../executor/rows/key-codec.ts';
import { tableCodec } from '../../executor/rows/row-codec.ts';
import { type Header, SCHEMA_FORMAT, type SchemaCache } from '../../executor/schema/cache.ts';
import { topmostIndex } from '../../executor/schema/indexes.ts';
import { HEADER_OID, keyOfOid, SCHEMA_TREE, VERSION_COUNTER } from '../../executor/schema/layout.ts';
import { IndexWriter } from '../../executor/write/index-writer.ts';
import { newestRows } from '../../executor/write/newest-rows.ts';
import { rowFunctionOf } from '../../executor/write/stored-expression.ts';
import { belongsIn, descend, targetOf, type WriteTarget } from '../../executor/write/target.ts';
import { buildTerms } from '../../executor/write/term-builder.ts';
import { TermWriter } from '../../executor/write/term-writer.ts';
import type { WorkBudget } from '../../governor/memory.ts';
import { systemRelation } from '../../introspection/pg-catalog/registry.ts';
import { bindStoredExpression } from '../../sql/bind/table-expressions.ts';
import { sessionlessFrame } from '../../sql/functions/derived-frame.ts';
import { layoutOfIndex } from '../../sql/functions/lookup/operator-classes.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import { volatilityOf } from '../../sql/plan/walk.ts';
import { ICU_VERSION, localeOfDatabase } from '../../sql/schema/locales.ts';
import type { Check, Index, Storage, Table } from '../../sql/schema/objects.ts';
import { leavesOf, lineageOf, rootOf } from '../../sql/schema/partitions.ts';
import { Schema } from '../../sql/schema/schema.ts';
import type { StoredExpression } from '../../sql/schema/tree.ts';
import { sizeOfTree } from '../../sql/schema/tree-walk.ts';
import {
  dependsOnIcu,
  dependsOnZoneRules,
  hasCollatedBounds,
  keyExpressionsOf,
  readsIcu,
  readsZoneRules,
} from '../../sql/schema/zone-rules.ts';
import { ZONE_DATA_VERSION } from '../../sql/types/datetime/zones.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Store, Transaction } from '../../storage/contract.ts';
import { advance, withPages } from '../../storage/pages/miss.ts';
import type { Database } from '../../tenant/database.ts';
import { nextCount, putEntry } from './edit.ts';

/** Of the writes in one commit, counting what a transaction spends on keeping each. */
const BATCH_BYTES = 1024 * 1024;
const ENTRY_BYTES = 64;
const MOVES_PER_BATCH = 100;

/** Whether an expression or a row is at fault. Anything else, such as a full disk, is no reason to change a definition. */
function isFaultOfData(error: unknown): error is SqlError {
  return error instanceof SqlError && /^(0A|22|23|42|54)/.test(error.code);
}

export class Recomputation {
  readonly schema: Schema;
  private readonly names: NameEnvironment;
  private readonly memory: WorkBudget;
  private hasNewIcu = false;

  /** `transaction` reads the rows, and in the end writes the schema. */
  constructor(
    private readonly database: Database,
    private readonly store: Store,
    private readonly schemas: SchemaCache,
    readonly transaction: Transaction,
  ) {
    this.schema = Schema.inLocale(localeOfDatabase(database.record.options));
    this.memory = database.nodeBudget();
    const context = sessionlessFrame(database.name, this.memory);
    this.names = { schema: this.schema, searchPath: [], context, systemRelation };
  }

  /** For a schema whose keys were computed under another release of the time zone rules, or of ICU. */
  *adoptRules(): Task {
    const { header, schema } = yield* this.schemas.load(this.transaction.latest);
    for (const object of schema.objects.values()) {
      this.schema.put(object);
      if (sliceOver(20)) yield;
    }
    const hasNewZones = (header.zoneRules ?? ZONE_DATA_VERSION) !== ZONE_DATA_VERSION;
    this.hasNewIcu = (header.icu ?? ICU_VERSION) !== ICU_VERSION;
    // A node with the earlier rules may take over after a crash, and must not trust a half-filled index.
    const batch = this.begin();
    try {
      putEntry(batch, HEADER_OID, {
        ...header,
        ...(hasNewZones && { zoneRules: 'mixed' }),
        ...(this.hasNewIcu && { icu: 'mixed' }),
      });
      yield* this.commit(batch);
    } finally {
      batch.rollback();
    }
    const isOutdated = (expression: StoredExpression): boolean =>
      (hasNewZones && readsZoneRules(expression)) || (this.hasNewIcu && readsIcu(expression));
    yield* this.run(isOutdated, ({ expression }) => isOutdated(expression));
  }

  /** Stores the rows again under keys of today's form. No new key may equal the old key of another row. */
  *rekey(table: Table): Task {
    const codec = tableCodec(table, this.schema);
    const parts = tableKeyParts(table, this.schema);
    const key = new ByteWriter();
    const cursor = this.transaction.latest.scan(table.storage, undefined, undefined, false);
    let [batch, batchBytes] = [this.begin(), 0];
    try {
      for (let step = yield* advance(cursor); step !== 'end'; step = yield* advance(cursor)) {
        if (step === 'entry') {
          const [oldKey, row] = [spanOf(copyOf(cursor.key)), spanOf(copyOf(cursor.value))];
          writeKey(parts, table.key, codec.decode(row), key.reset());
          if (compareSpans(key, oldKey) !== 0) {
            yield* withPages(() => batch.delete(table.storage, oldKey));
            batch.add(table.storage, key, row);
            batchBytes += 2 * (ENTRY_BYTES + key.end) + row.end;
          }
        }
        if (sliceOver(20 + table.columns.length)) yield;
        if (batchBytes < BATCH_BYTES) continue;
        yield* this.commit(batch);
        [batch, batchBytes] = [this.begin(), 0];
      }
      yield* this.commit(batch);
    } finally {
      batch.rollback();
    }
  }

  /** `hasChanged` picks the expressions to compute again, `isDoubtful` more checks, and `isStale` more indexes. */
  *run(
    hasChanged: (key: StoredExpression) => boolean,
    isDoubtful: (check: Check) => boolean,
    isStale: (index: Index) => boolean = () => false,
  ): Task {
    const { schema } = this;
    const objects = [...schema.objects.values()];
    const hasChangedKey = (object: Index | Table): boolean =>
      keyExpressionsOf(object).some(hasChanged) ||
      (this.hasNewIcu && object.kind === 'table' && hasCollatedBounds(schema, object));
    try {
      for (const index of objects) {
        if (
          index.kind === 'index' &&
          index.storage &&
          schema.find(index.oid) &&
          (hasChangedKey(index) || isStale(index))
        ) {
          yield* this.rebuild(index, index.storage);
        }
        if (sliceOver()) yield;
      }
      for (const table of objects) {
        if (table.kind !== 'table') continue;
        for (const check of table.checks) {
          if (check.unchecked || !(isDoubtful(check) || readsZoneRules(check.expression))) continue;
          yield* this.validate(schema.get('table', table.oid), check);
        }
        if (sliceOver()) yield;
      }
      for (const { oid, kind } of objects) {
        const table = kind === 'table' && schema.get('table', oid);
        if (table && !table.partitioning && lineageOf(schema, table).some(hasChangedKey)) yield* this.reroute(table);
        if (sliceOver()) yield;
      }
      yield* this.save();
    } finally {
      this.memory.releaseAll();
    }
  }

  warn(text: string): void {
    const { database } = this;
    database.events.add({ reason: 'migration', message: text });
    database.logError(new Error(text), `migrating database ${database.record.id} changed a definition`);
  }

  private *save(): Task {
    const { transaction } = this;
    let sizeBytes = 0;
    let zoneRules: Header['zoneRules'];
    let icu: Header['icu'];
    for (const object of this.schema.objects.values()) {
      sizeBytes += putEntry(transaction, object.oid, object);
      if (dependsOnZoneRules(object)) zoneRules = ZONE_DATA_VERSION;
      if (dependsOnIcu(this.schema, object)) icu = ICU_VERSION;
      if (sliceOver(50)) yield;
    }
    const version = nextCount(transaction, VERSION_COUNTER, 1);
    putEntry(transaction, HEADER_OID, { format: SCHEMA_FORMAT, version, sizeBytes, zoneRules, icu });
    yield* this.commit(transaction);
  }

  /** The cache is replaced when the store closes, and when this copy stops being the primary. */
  private checkWanted(): void {
    if (this.database.schemas === this.schemas) return;
    throw new SqlError(SqlState.objectNotInPrerequisiteState, 'the migration of the schema was interrupted', {
      hint: 'It starts again with the next statement.',
    });
  }

  private begin(): Transaction {
    const batch = this.store.begin('read committed', this.transaction.owner);
    batch.enforcesQuotas = false;
    return batch;
  }

  private *commit(transaction: Transaction): Task {
    this.checkWanted();
    yield* transaction.commit();
    this.memory.releaseAll();
  }

  private frameIn(transaction: Transaction): WriteFrame {
    const { database, names, memory } = this;
    return {
      ...sessionlessFrame(database.name, memory),
      names,
      transaction,
      // No statement runs during a migration, so it needs no snapshot and waits for no lock.
      view: {
        get: (tree, key) => transaction.latest.get(tree, key),
        scan: (...range) => transaction.latest.scan(...range),
        stamp: (tree) => transaction.latest.stamp(tree),
        pagesUsed: 0,
        share: () => undefined,
        release: () => undefined,
      },
      lockTimeoutMs: 0,
      temp: database.temp,
      parameters: [],
      outer: [],
      kept: new Map(),
      split: () => undefined,
    };
  }

  private *rebuild(index: Index, tree: Storage): Task {
    const { schema, transaction } = this;
    try {
      if (!(yield* this.refill(index, tree))) return;
      // A unique index with duplicates could be neither dumped nor restored.
      const family = this.familyOf(index);
      if (family[0].unique) this.warn(`index "${family[0].name}" is no longer unique: some rows now have equal keys`);
      for (const member of family) schema.put({ ...member, unique: false });
    } catch (error) {
      if (!isFaultOfData(error)) throw error;
      const family = this.familyOf(index);
      this.warn(`index "${family[0].name}" was dropped, since it cannot be computed for every row: ${error.message}`);
      for (const { oid, storage } of family.reverse()) {
        if (storage) transaction.clear(storage);
        transaction.delete(SCHEMA_TREE, keyOfOid(oid));
        schema.remove(oid);
      }
    }
  }

  /** The index of the topmost partitioned table, and then all that serve it. */
  private familyOf({ oid }: Index): Index[] {
    const { schema } = this;
    const family = [topmostIndex(schema.get('index', oid), schema)];
    for (const member of family) {
      family.push(...schema.dependentsOn(member.oid).filter((other): other is Index => other.kind === 'index'));
    }
    return family;
  }

  /** Gives true if it is unique and yet has duplicates. */
  private *refill(index: Index, tree: Storage): Task<boolean> {
    const table = this.schema.get('table', index.table);
    const frame = this.frameIn(this.transaction);
    const layout = layoutOfIndex(index, table, this.schema);
    if (layout.kind === 'inverted') {
      yield* this.refillTerms(yield* TermWriter.compile(index, layout.parts, table, this.names), table);
      return false;
    }
    const writer = yield* IndexWriter.compile(index, tree, table, this.names);
    const keyParts = tableKeyParts(table, this.schema);
    const [key, entry] = [new ByteWriter(), new ByteWriter()];
    let hasDuplicates = false;
    let batch = this.begin();
    let batchBytes = 0;
    try {
      batch.clear(tree);
      for (const row of newestRows(this, table, writer.units)) {
        if (isPause(row)) {
          yield row;
          this.checkWanted();
          continue;
        }
        if (index.unique && !hasDuplicates && writer.writeValues(frame, row, entry) === 'unique') {
          hasDuplicates = (yield* withPages(() => writer.holderOf(batch.latest, entry))) !== undefined;
        }
        writeKey(keyParts, table.key, row, key.reset());
        if (!writer.writeEntry(frame, row, key, entry)) continue;
        batch.add(tree, entry, key);
        batchBytes += ENTRY_BYTES + entry.end + key.end;
        if (batchBytes < BATCH_BYTES) continue;
        yield* this.commit(batch);
        [batch, batchBytes] = [this.begin(), 0];
      }
      yield* this.commit(batch);
    } finally {
      batch.rollback();
    }
    return hasDuplicates;
  }

  private *refillTerms(writer: TermWriter, table: Table): Task {
    let batch = this.begin();
    try {
      batch.clear(writer.tree);
      yield* buildTerms(this.frameIn(this.transaction), writer, table, newestRows(this, table, 10), (key, value) => {
        batch.add(writer.tree, key, value);
        if (batch.writtenBytes < BATCH_BYTES / 4) return undefined;
        this.checkWanted();
        const full = batch;
        batch = this.begin();
        return this.commit(full);
      });
      yield* this.commit(batch);
    } finally {
      batch.rollback();
    }
  }

  /** Moves the rows whose keys now lie in other partitions, where a query would look for them. */
  private *reroute(leaf: Table): Task {
    let batch = this.begin();
    let [moves, stranded] = [0, 0];
    try {
      const source = yield* targetOf(this.names, leaf);
      const frame = this.frameIn(this.transaction);
      for (const row of newestRows(this, leaf, source.units)) {
        if (isPause(row)) {
          yield row;
          this.checkWanted();
        } else if (yield* belongsIn(frame, source, row)) continue;
        else if (!(yield* this.move(this.frameIn(batch), source, row))) stranded++;
        else if (++moves % MOVES_PER_BATCH === 0) {
          yield* this.commit(batch);
          batch = this.begin();
        }
      }
      yield* this.commit(batch);
    } catch (error) {
      if (!isFaultOfData(error)) throw error;
      this.warn(`partition "${leaf.name}" may hold rows that are outside its bounds: ${error.message}`);
    } finally {
      batch.rollback();
    }
    if (stranded > 0) this.warn(`partition "${leaf.name}" keeps ${stranded} rows that are now outside its bounds`);
  }

  /** False if no partition takes the row as it is, or if a foreign key of one of the two alone could be broken. */
  private *move(frame: WriteFrame, source: WriteTarget, row: Row): Task<boolean> {
    const root = yield* targetOf(this.names, rootOf(this.schema, source.table));
    const target = yield* descend(frame, root, row);
    const fits =
      !target.routing &&
      source.incoming.length === root.incoming.length &&
      target.outgoing.length === root.outgoing.length &&
      target.required.every((position) => row[position] !== null) &&
      target.table.checks.every((check) => this.testOf(target.table, check)?.(row) ?? true);
    if (!fits || (yield* withPages(() => target.writer.claim(frame, row)))) return false;
    yield* withPages(() => target.writer.insert(frame, row));
    yield* withPages(() => source.writer.delete(frame, row));
    for (const index of target.writer.inverted) yield* index.write(frame, ...target.writer.withKeys(undefined, row));
    for (const index of source.writer.inverted) yield* index.write(frame, ...source.writer.withKeys(row, undefined));
    return true;
  }

  /** Absent for a check that reads the clock or the session, which could only ever hold when a row was written. */
  private testOf(table: Table, check: Check): ((row: Row) => boolean) | undefined {
    const bound = bindStoredExpression(check.expression, table, this.names);
    if (volatilityOf(bound) !== 'immutable') return undefined;
    const { evaluate } = rowFunctionOf(bound, table);
    const frame = this.frameIn(this.transaction);
    return (row) => evaluate(row, frame) !== false;
  }

  private *validate(table: Table, check: Check): Task {
    try {
      if (yield* this.holds(table, check)) return;
    } catch (error) {
      if (!isFaultOfData(error)) throw error;
    }
    this.warn(`check "${check.name}" of table "${table.name}" is now NOT VALID: some row breaks it`);
    const checks = table.checks.map((other) => (other.oid === check.oid ? { ...other, unchecked: true } : other));
    this.schema.put({ ...table, checks });
  }

  private *holds(table: Table, check: Check): Task<boolean> {
    const test = this.testOf(table, check);
    if (!test) return true;
    for (const leaf of leavesOf(this.schema, table)) {
      for (const row of newestRows(this, leaf, sizeOfTree(check.expression.tree))) {
        if (!isPause(row) && !test(row)) return false;
        if (!isPause(row)) continue;
        yield row;
        this.checkWanted();
      }
    }
    return true;
  }
}
