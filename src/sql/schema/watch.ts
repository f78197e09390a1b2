// Keeping what was worked out from one schema for use with later ones, for as long as all that it depends on is the same.

import type { MapReader } from '../../base/forkable-map.ts';
import { spend } from '../../base/task.ts';
import type { Oid, SchemaObject } from './objects.ts';
import { Schema, type SchemaMaps } from './schema.ts';

/** A result that depends on more than this is worked out again, which then costs little more than checking it. */
const MOST_QUESTIONS = 256;
const ABSENT = {};

interface Question {
  readonly map: keyof SchemaMaps;
  readonly key: unknown;
}

function answerIn(schema: Schema, { map, key }: Question): object {
  return (schema.maps[map] as MapReader<unknown, object>).get(key) ?? ABSENT;
}

/** Answers as the schema does, and notes each lookup, including those that find nothing. */
export class WatchedSchema extends Schema {
  private readonly asked = new Map<object, Set<unknown>>();
  private isListed = false;

  constructor(schema: Schema) {
    super(schema.maps);
    this.revision = schema.revision;
  }

  override get objects(): MapReader<Oid, SchemaObject> {
    this.isListed = true;
    return super.objects;
  }

  /** Undefined if the result depends on too much. */
  keep<Result extends object>(result: Result): Kept<Result> | undefined {
    const questions = (Object.keys(this.maps) as (keyof SchemaMaps)[]).flatMap((map) =>
      Array.from(this.asked.get(this.maps[map]) ?? [], (key) => ({ map, key })),
    );
    return this.isListed || questions.length > MOST_QUESTIONS ? undefined : new Kept(questions, this, result);
  }

  protected override look<Key, Answer>(map: MapReader<Key, Answer>, key: Key): Answer | undefined {
    this.asked.set(map, (this.asked.get(map) ?? new Set()).add(key));
    return map.get(key);
  }
}

/**
 * The result lies at the end of a chain of weak maps, each keyed by one answer. So finding it checks every answer, and
 * it is freed with the first object that it depends on, and never keeps an old definition alive.
 */
export class Kept<Result extends object> {
  private readonly chain: object;

  constructor(
    private readonly questions: readonly Question[],
    schema: Schema,
    result: Result,
  ) {
    spend(3 * questions.length);
    this.chain = questions.reduceRight<object>(
      (rest, question) => new WeakMap([[answerIn(schema, question), rest]]),
      result,
    );
  }

  get sizeBytes(): number {
    return 300 * this.questions.length;
  }

  resultIn(schema: Schema): Result | undefined {
    spend(this.questions.length);
    let link: object | undefined = this.chain;
    for (const question of this.questions)
      link = (link as WeakMap<object, object> | undefined)?.get(answerIn(schema, question));
    return link as Result | undefined;
  }
}
