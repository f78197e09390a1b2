import { expect, test } from 'vitest';
import { ForkableMap } from '../../src/base/forkable-map.ts';

test('forks never see each other’s changes', () => {
  let seed = 1;
  const below = (bound) => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed % bound;
  };
  const pairs = [[new ForkableMap(), new Map()]];
  for (let step = 0; step < 60_000; step++) {
    const [map, model] = pairs[below(2) ? pairs.length - 1 : below(pairs.length)];
    const [key, value] = [below(3000), { step }];
    if (step % 2000 === 0) pairs.push([map.fork(), new Map(model)]);
    else if (below(60_000) < step) for (const each of [map, model]) each.delete(key);
    else for (const each of [map, model]) each.set(key, value);
  }
  for (const [map, model] of pairs) {
    const expected = [...model].sort(([a], [b]) => a - b).map(([key, { step }]) => [key, step]);
    expect([...map.keys()].map((key) => [key, map.get(key).step]).join()).toBe(expected.join());
    expect(map.size).toBe(model.size);
  }
});

test('a walk sees the changes that are made during it', () => {
  const map = new ForkableMap();
  for (let key = 0; key < 1000; key++) map.set(key, { key });
  const seen = [];
  for (const { key } of map.values()) {
    seen.push(key);
    map.delete(key);
    map.delete(key + 1);
  }
  expect(seen).toEqual(Array.from({ length: 500 }, (_, i) => 2 * i));
});
