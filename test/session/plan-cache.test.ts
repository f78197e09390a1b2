import { expect, test } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import { PlanCache } from '../../src/session/statements/plan-cache.ts';
import { type CompiledPlan, Template } from '../../src/session/statements/template.ts';
import { describedAs } from '../../src/sql/parse/normal-form.ts';
import { Schema, TEMPORARY_NAMESPACE } from '../../src/sql/schema/schema.ts';

const newTemplate = (): Template => new Template({ SelectStmt: {} }, describedAs('SELECT'));
const schema = new Schema();
const TENTH_BYTES = LIMITS.planCacheBytes / 10;

test('a database keeps what it uses, within its limit', () => {
  const cache = new PlanCache();
  const keys = Array.from({ length: 100 }, (_, i) => `key ${i}`);
  for (const key of keys) {
    cache.put(key, newTemplate(), TENTH_BYTES);
    expect(cache.get(keys[0])).toBeDefined();
  }
  expect(keys.filter((key) => cache.get(key))).toHaveLength(9);
});

test('a template that is held elsewhere loses its plans when it is evicted', () => {
  const cache = new PlanCache();
  const held = newTemplate();
  cache.put(undefined, held, held.add({ schema, bytes: TENTH_BYTES } as CompiledPlan));
  for (let i = 0; i < 30; i++) cache.put(`key ${i}`, newTemplate(), TENTH_BYTES);
  expect(held.plansFor(schema)).toEqual([]);
});

test('the databases of an executor have a limit together', () => {
  const room = Math.floor(LIMITS.executorPlanCacheBytes / TENTH_BYTES);
  const caches = Array.from({ length: 3 * room }, () => new PlanCache());
  for (const cache of caches) cache.put('key', newTemplate(), TENTH_BYTES);
  expect(caches.filter((cache) => cache.get('key')).length).toBeLessThanOrEqual(room);
  expect(caches.at(-1)?.get('key')).toBeDefined();
});

test('a template keeps its newest few plans for a schema', () => {
  const template = newTemplate();
  const plans = Array.from({ length: LIMITS.planVariants + 1 }, (_, bytes) => ({ schema, bytes }) as CompiledPlan);
  for (const plan of plans) template.add(plan);
  expect(template.plansFor(schema)).toEqual(plans.slice(1).reverse());
  expect(template.plansFor(new Schema())).toEqual([]);
});

test('the plans of each session that has temporary objects are counted', () => {
  const template = newTemplate();
  const sizes = ['pg_temp_1', 'pg_temp_2', 'pg_temp_1'].map((name) => {
    const own = schema.fork();
    own.put({ kind: 'namespace', oid: TEMPORARY_NAMESPACE, name });
    return template.add({ schema: own, bytes: 100 } as CompiledPlan);
  });
  expect(sizes).toEqual([100, 200, 200]);
});
