// The commits of one migration: first the indexes whose entries came from format 1's text, and then the schema.

import { ByteWriter } from '../../../base/bytes.ts';
import { SqlError, SqlState } from '../../../base/errors.ts';
import { isPause, sliceOver, type Task } from '../../../base/task.ts';
import type { PureFrame } from '../../../executor/frame.ts';
import { tableKeyParts, writeKey } from '../../../executor/rows/key-codec.ts';
import { decodeEntry, SCHEMA_FORMAT, type SchemaCache } from '../../../executor/schema/cache.ts';
import {
  FIRST_USER_OID,
  HEADER_OID,
  keyOfOid,
  OID_COUNTER,
  SCHEMA_TREE,
  VERSION_COUNTER,
} from '../../../executor/schema/layout.ts';
import { IndexWriter } from '../../../executor/write/index-writer.ts';
import { compileStored } from '../../../executor/write/stored-expression.ts';
import type { WorkBudget } from '../../../governor/memory.ts';
import type { NameEnvironment } from '../../../sql/plan/statement.ts';
import { expressionsIn } from '../../../sql/schema/edges.ts';
import type { Check, Index, Storage, Table } from '../../../sql/schema/objects.ts';
import { leavesOf } from '../../../sql/schema/partitions.ts';
import { Schema } from '../../../sql/schema/schema.ts';
import type { Row } from '../../../sql/types/type.ts';
import type { Store, Transaction } from '../../../storage/contract.ts';
import { withPages } from '../../../storage/pages/miss.ts';
import type { Database } from '../../../tenant/database.ts';
import { nextCount, putEntry } from '../edit.ts';
import { newestRows } from '../table-rows.ts';
import { Conversion } from './convert.ts';
import type { OldObject } from './objects.ts';
import { TextReader } from './texts.ts';

/** Of index entries in one commit, counting what a transaction spends on keeping each. */
const BATCH_BYTES = 1024 * 1024;
const ENTRY_BYTES = 64;

export class Rewrite {
  private readonly schema = new Schema();
  private readonly reader: TextReader;
  private readonly memory: WorkBudget;

  /** `transaction` reads the rows, and in the end writes the schema. */
  constructor(
    private readonly database: Database,
    private readonly store: Store,
    private readonly schemas: SchemaCache,
    private readonly transaction: Transaction,
  ) {
    this.reader = new TextReader(this.schema, database.name, (message) => this.warn(message));
    this.memory = database.nodeBudget();
  }

  *run(): Task {
    const { schema, transaction } = this;
    try {
      const conversion = new Conversion(schema, this.reader, () => nextCount(transaction, OID_COUNTER, FIRST_USER_OID));
      yield* conversion.run(yield* this.readObjects());
      for (const object of [...schema.objects.values()]) {
        if (object.kind === 'index') yield* this.rebuild(object);
        for (const check of object.kind === 'table' ? object.checks : []) {
          if (conversion.doubtfulChecks.has(check.oid)) yield* this.validate(schema.get('table', object.oid), check);
        }
        if (sliceOver()) yield;
      }
      let sizeBytes = 0;
      for (const object of schema.objects.values()) {
        sizeBytes += putEntry(transaction, object.oid, object);
        if (sliceOver(50)) yield;
      }
      putEntry(transaction, HEADER_OID, {
        format: SCHEMA_FORMAT,
        version: nextCount(transaction, VERSION_COUNTER, 1),
        sizeBytes,
      });
      yield* this.commit(transaction);
    } finally {
      this.memory.releaseAll();
    }
  }

  private *readObjects(): Task<OldObject[]> {
    const objects: OldObject[] = [];
    const cursor = this.transaction.latest.scan(SCHEMA_TREE, keyOfOid(HEADER_OID + 1), undefined, false);
    for (let step = cursor.next(); step !== 'end'; step = cursor.next()) {
      if (step === 'entry') objects.push(decodeEntry(cursor.value));
      if (sliceOver()) yield;
    }
    return objects;
  }

  private warn(text: string): void {
    const { database } = this;
    database.events.add({ reason: 'migration', message: text });
    database.logError(new Error(text), `migrating database ${database.record.id} changed a definition`);
  }

  /** The cache is replaced when the store closes, and when this copy stops being the primary. */
  private checkWanted(): void {
    if (this.database.schemas === this.schemas) return;
    throw new SqlError(SqlState.objectNotInPrerequisiteState, 'the migration of the schema was interrupted', {
      hint: 'It starts again with the next statement.',
    });
  }

  private *commit(transaction: Transaction): Task {
    this.checkWanted();
    yield* transaction.commit();
  }

  /** No session stands behind it, and the expressions of a table read no other rows. */
  private frameFor({ namespace }: Table): PureFrame & { readonly names: NameEnvironment } {
    const names = this.reader.environment(namespace);
    const state = { names, memory: this.memory, parameters: [], outer: [], kept: new Map() };
    return Object.assign(names.context as PureFrame, state);
  }

  private begin(): Transaction {
    const batch = this.store.begin('read committed', this.transaction.owner);
    batch.enforcesQuotas = false;
    return batch;
  }

  /** Each writer read the text under its own settings, so an index that has any may lack entries or hold stale ones. */
  private *rebuild(index: Index): Task {
    if (!index.storage || (!index.predicate && expressionsIn(index.parts).length === 0)) return;
    try {
      if (yield* this.refill(index, index.storage)) this.allowDuplicates(index);
    } catch (error) {
      // Data exceptions are the expression's own. Anything else, such as a full disk, is no reason to lose an index.
      if (!(error instanceof SqlError) || !error.code.startsWith('22')) throw error;
      this.warn(`index "${index.name}" was dropped, since it cannot be computed for every row: ${error.message}`);
      this.transaction.clear(index.storage);
      this.transaction.delete(SCHEMA_TREE, keyOfOid(index.oid));
      this.schema.remove(index.oid);
    }
  }

  /** Gives true if it is unique and yet has duplicates. */
  private *refill(index: Index, tree: Storage): Task<boolean> {
    const table = this.schema.get('table', index.table);
    const frame = this.frameFor(table);
    const writer = yield* IndexWriter.compile(index, tree, table, frame.names);
    const keyParts = tableKeyParts(table, this.schema);
    const [key, entry] = [new ByteWriter(), new ByteWriter()];
    let hasDuplicates = false;
    let batch = this.begin();
    let batchBytes = 0;
    try {
      batch.clear(tree);
      for (const row of newestRows({ schema: this.schema, transaction: this.transaction }, table, writer.units)) {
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
        this.memory.releaseAll();
        [batch, batchBytes] = [this.begin(), 0];
      }
      yield* this.commit(batch);
    } finally {
      batch.rollback();
    }
    return hasDuplicates;
  }

  /** No row may be lost, and a unique index with duplicates could be neither dumped nor restored. */
  private allowDuplicates(index: Index): void {
    const { schema } = this;
    const rootOf = (member: Index): Index => (member.parent ? rootOf(schema.get('index', member.parent)) : member);
    const family = [rootOf(schema.get('index', index.oid))];
    this.warn(`index "${family[0].name}" is no longer unique: sessions with different settings have stored duplicates`);
    for (const member of family) {
      family.push(...schema.dependentsOn(member.oid).filter((other): other is Index => other.kind === 'index'));
      schema.put({ ...member, unique: false });
    }
  }

  private *validate(table: Table, check: Check): Task {
    const frame = this.frameFor(table);
    const { evaluate, units } = yield* compileStored(check.expression, table, frame.names);
    const holdsFor = (row: Row): boolean => {
      try {
        return evaluate(row, frame) !== false;
      } catch (error) {
        if (error instanceof SqlError) return false;
        throw error;
      }
    };
    for (const leaf of leavesOf(this.schema, table)) {
      for (const row of newestRows({ schema: this.schema, transaction: this.transaction }, leaf, units)) {
        if (isPause(row)) {
          yield row;
          this.checkWanted();
        } else if (!holdsFor(row)) {
          this.warn(
            `check "${check.name}" of table "${table.name}" is now NOT VALID: some row breaks it when it is read in UTC`,
          );
          this.schema.put({
            ...table,
            checks: table.checks.map((other) => (other.oid === check.oid ? { ...other, unchecked: true } : other)),
          });
          return;
        }
      }
    }
  }
}
