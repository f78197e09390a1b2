// What the catalogs say of a type beyond its name.

import { isVector } from '../../sql/types/introspection.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { Type } from '../../sql/types/type.ts';

const UNDERSCORED = /^(array|enum|date|time|interval|numeric|uuid|json|record|void|pg_)/;

/** How PostgreSQL would store a value, which tools show and nothing here depends on. */
export function layoutOf(type: Type): { byValue: boolean; align: string; storage: string } {
  const { length } = type;
  const align =
    length === 8 || type === Types.interval ? 'd' : length === 2 ? 's' : length === 4 || length === -1 ? 'i' : 'c';
  const storage = length !== -1 ? 'p' : type === Types.numeric ? 'm' : 'x';
  return { byValue: length > 0 && length <= 8, align, storage };
}

export function familyOf(type: Type): string {
  if (type.category === 'E') return 'enum';
  return type.element && !isVector(type) ? 'array' : type.name;
}

/** Drivers choose a codec by these names. */
export function ioRoutines(family: string): string[] {
  return ['in', 'out', 'recv', 'send'].map((step) => family + (UNDERSCORED.test(family) ? '_' : '') + step);
}
