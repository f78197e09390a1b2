import { SqlError, SqlState } from '../../base/errors.ts';

const RESTRICTIONS = [
  'MANDATORY_PARTITION_CONSTRAINT',
  'DISALLOW_CROSS_JOIN',
  'LIMITED_SORT',
  'MANDATORY_WRITE_FILTER',
] as const;

export type Restriction = (typeof RESTRICTIONS)[number];

/** Reads `NONE`, or names in any letter case between semicolons or commas. Gives them in a fixed order. */
export function parseRestrictions(text: string): Restriction[] {
  const names = text
    .split(/[;,]/)
    .map((name) => name.trim().toUpperCase())
    .filter((name) => name !== '');
  if (names.length === 1 && names[0] === 'NONE') return [];
  const unknown = names.find((name) => !(RESTRICTIONS as readonly string[]).includes(name));
  if (unknown === undefined) return RESTRICTIONS.filter((restriction) => names.includes(restriction));
  throw new SqlError(
    SqlState.invalidParameterValue,
    `unknown strict-mode restriction "${unknown.slice(0, 64)}": use NONE alone, or any of ${RESTRICTIONS.join(';')}`,
  );
}
