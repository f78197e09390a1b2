import { expect, test } from 'vitest';
import { without } from '../../src/base/churn.ts';

test('collections keep their entries, in order, while they are replaced by copies', () => {
  const first = new Map([[-1, 'kept']]);
  let map = first;
  let set = new Set([-1]);
  for (let key = 0; key < 10_000; key++) {
    map = without(map.set(key, 'new'), key > 0 ? key - 1 : -2);
    set = without(set.add(key), key > 0 ? key - 1 : -2);
  }
  expect([...map].flat()).toEqual([-1, 'kept', 9999, 'new']);
  expect([...set]).toEqual([-1, 9999]);
  expect(map).not.toBe(first);
});
