// What the catalogs say of a type beyond its name.

import { isVector } from '../../sql/types/introspection.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { Type } from '../../sql/types/type.ts';

const UNDERSCORED =
  /^(array|domain|enum|date|time|interval|numeric|uuid|json|record|void|pg_|bit|varbit|inet|cidr|macaddr|range|multirange|any)/;

function alignmentOf(type: Type): string {
  if (type.domain) return alignmentOf(type.domain.base);
  const member = type.element ?? type.ranges?.subtype;
  if (member) return alignmentOf(member) === 'd' ? 'd' : 'i';
  if (type === Types.macaddr || type === Types.macaddr8) return 'i';
  const { length } = type;
  if (length === 8 || type === Types.interval || type === Types.timetz || type.fields) return 'd';
  return length === 2 || type === Types.tid ? 's' : length === 4 || length === -1 ? 'i' : 'c';
}

/** How PostgreSQL would store a value, which tools show and nothing here depends on. */
export function layoutOf(type: Type): { byValue: boolean; align: string; storage: string } {
  if (type.domain) return layoutOf(type.domain.base);
  const { length } = type;
  const storage = length !== -1 ? 'p' : type === Types.numeric || type.category === 'I' ? 'm' : 'x';
  return { byValue: [1, 2, 4, 8].includes(length) && type !== Types.macaddr8, align: alignmentOf(type), storage };
}

export function familyOf(type: Type): string {
  if (type.domain) return familyOf(type.domain.base);
  if (type.fields) return 'record';
  if (type.category === 'E') return 'enum';
  if (type.ranges) return type === type.ranges.range ? 'range' : 'multirange';
  return type.element && !isVector(type) ? 'array' : type.name;
}

/** Drivers choose a codec by these names. */
export function ioRoutines(family: string): string[] {
  return ['in', 'out', 'recv', 'send'].map((step) => family + (UNDERSCORED.test(family) ? '_' : '') + step);
}
