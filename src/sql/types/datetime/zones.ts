// Time zones. The rules are IANA's, from the moment-timezone package, so that updating it updates them.
// 1. `namedZones` holds only zones that exist, so that data bounds it.

import moment from 'moment-timezone';
import { LIMITS } from '../../../base/limits.ts';
import { spend } from '../../../base/task.ts';
import { addExact } from '../int8.ts';
import type { FormatContext } from '../type.ts';
import { invalidParameter, quoted } from '../value-errors.ts';
import { ABBREVIATIONS } from './abbreviations.ts';
import { DAYS_PER_400_YEARS, daysOf, modulo, SECONDS_PER_DAY, UNIX_EPOCH_DAY, US_PER_SECOND } from './calendar.ts';
import { formatOffset } from './output.ts';
import { parsePosixZone } from './posix-zones.ts';
import { checkTimestamp, dayOf, type Timestamp, timeOf, timestampInfinity } from './timestamp.ts';

/** An instant is in seconds since 2000-01-01 UTC, and an offset in seconds east of UTC. */
export interface Zone {
  readonly name: string;
  offsetAt(instant: number): number;
  abbreviationAt(instant: number): string;
  /** What an abbreviation, in capitals, stands for, if this zone has ever used it. */
  meaningOf(abbreviation: string): Zone | undefined;
  /** For an abbreviation with a history: the zone whose history that is. */
  readonly region?: Zone;
  /** Whether it is known to have one offset for all time. */
  readonly isFixed?: boolean;
}

export function fixedZone(offset: number, abbreviation = formatOffset(offset), name = abbreviation): Zone {
  const meaningOf = (written: string): Zone | undefined => (written === abbreviation ? zone : undefined);
  const zone: Zone = { name, offsetAt: () => offset, abbreviationAt: () => abbreviation, meaningOf, isFixed: true };
  return zone;
}

export const UTC = fixedZone(0, 'UTC');

/** IANA's name for the release of the rules, such as `2026f`. */
export const ZONE_DATA_VERSION = moment.tz.dataVersion;

/** The data lists changes up to the year 2499, and from this year on the rules repeat with the calendar. */
const REPEATING_INSTANT = daysOf(2099, 1, 1) * SECONDS_PER_DAY;
const UNITS_PER_PERIOD = 4;

const ZONE_NAMES = new Map(moment.tz.names().map((name) => [name.toLowerCase(), name]));
const namedZones = new Map<string, Zone>([['utc', UTC]]);

function unixMsOf(instant: number): number {
  const cycle = DAYS_PER_400_YEARS * SECONDS_PER_DAY;
  const listed = instant < REPEATING_INSTANT ? instant : REPEATING_INSTANT + modulo(instant - REPEATING_INSTANT, cycle);
  return (listed - UNIX_EPOCH_DAY * SECONDS_PER_DAY) * 1000;
}

/** The first index whose entry is above the value, in a list that is in order. */
function firstAbove(list: readonly number[], value: number): number {
  let low = 0;
  for (let high = list.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (list[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Its history is a list of periods, each with an end, an offset and an abbreviation. */
class NamedZone implements Zone {
  private readonly periodsByAbbreviation = new Map<string, number[]>();
  /** The abbreviations that have stood for more than one offset. */
  private readonly changeable = new Set<string>();
  private readonly history: moment.MomentZone;

  constructor(readonly name: string) {
    this.history = moment.tz.zone(name) as moment.MomentZone;
    for (const [period, written] of this.history.abbrs.entries()) {
      const abbreviation = written.toUpperCase();
      const periods = this.periodsByAbbreviation.get(abbreviation) ?? [];
      this.periodsByAbbreviation.set(abbreviation, periods);
      periods.push(period);
      if (this.offsetIn(period) !== this.offsetIn(periods[0])) this.changeable.add(abbreviation);
    }
    spend(this.history.abbrs.length * UNITS_PER_PERIOD);
  }

  offsetAt(instant: number): number {
    return this.offsetIn(this.periodAt(instant));
  }

  abbreviationAt(instant: number): string {
    return this.history.abbrs[this.periodAt(instant)];
  }

  meaningOf(abbreviation: string): Zone | undefined {
    const periods = this.periodsByAbbreviation.get(abbreviation);
    if (!periods) return undefined;
    if (!this.changeable.has(abbreviation)) return fixedZone(this.offsetIn(periods[0]), abbreviation);
    // An abbreviation means what it last did here, or before its first use what it meant then.
    const offsetAt = (instant: number): number =>
      this.offsetIn(periods[Math.max(firstAbove(periods, this.periodAt(instant)) - 1, 0)]);
    return {
      name: abbreviation,
      region: this,
      offsetAt,
      abbreviationAt: () => abbreviation,
      meaningOf: () => undefined,
    };
  }

  private periodAt(instant: number): number {
    return firstAbove(this.history.untils, unixMsOf(instant));
  }

  /** The zone data gives offsets in minutes west of UTC. */
  private offsetIn(period: number): number {
    return 0 - Math.round(this.history.offsets[period] * 60);
  }
}

export function zoneNames(): Iterable<string> {
  return ZONE_NAMES.values();
}

export function namedZone(written: string): Zone | undefined {
  const key = written.toLowerCase();
  const name = ZONE_NAMES.get(key);
  if (name !== undefined && !namedZones.has(key)) namedZones.set(key, new NamedZone(name));
  return namedZones.get(key);
}

function posixZone(written: string): Zone | undefined {
  const name = written.toUpperCase();
  const rules = parsePosixZone(name);
  if (!rules) return undefined;
  const { seasons, seasonAt } = rules;
  if (seasons.length === 1) return fixedZone(seasons[0].offset, seasons[0].abbreviation, name);
  return {
    name,
    offsetAt: (instant) => seasonAt(instant).offset,
    abbreviationAt: (instant) => seasonAt(instant).abbreviation,
    meaningOf(wanted) {
      const season = seasons.find(({ abbreviation }) => abbreviation === wanted);
      return season && fixedZone(season.offset, wanted);
    },
  };
}

/** By a full name or in POSIX's notation. */
function findZone(name: string): Zone | undefined {
  if (name.length > LIMITS.datetimeCharacters) return undefined;
  return namedZone(name) ?? posixZone(name);
}

type Session = Pick<FormatContext, 'timeZone'>;

const ABBREVIATION = /^[a-z]{2,6}$/i;

/** Those of the session's own zone come first. */
export function findAbbreviation(written: string, session: Session): Zone | undefined {
  const name = written.toUpperCase();
  // No zone calls itself Z, so the most common suffix of all does not make a literal depend on the session.
  if (name === 'Z') return UTC;
  if (!ABBREVIATION.test(written)) return undefined;
  const own = sessionZone(session).meaningOf(name);
  const meaning = ABBREVIATIONS.get(name);
  if (own || meaning === undefined) return own;
  if (typeof meaning === 'number') return meaning === 0 ? UTC : fixedZone(meaning, name);
  const zone = namedZone(meaning);
  return zone?.meaningOf(name) ?? zone;
}

/** As in input and AT TIME ZONE. */
export function findZoneOrAbbreviation(name: string, session: Session): Zone | undefined {
  return findAbbreviation(name, session) ?? findZone(name);
}

export function unknownZone(name: string): Error {
  return invalidParameter(`time zone ${quoted(name)} not recognized`);
}

function throwUnknown(name: string): never {
  throw unknownZone(name);
}

export function resolveZone(name: string, session: Session): Zone {
  return findZoneOrAbbreviation(name, session) ?? throwUnknown(name);
}

/** For counting days and months, where an abbreviation whose offset has changed stands for its whole zone. */
export function resolveCalendarZone(name: string, session: Session): Zone {
  const zone = resolveZone(name, session);
  return zone.region ?? zone;
}

/** What the TimeZone setting shows for this value. A plain number is hours east of UTC. */
export function canonicalTimeZone(name: string): string | undefined {
  if (!/^[+-]?\d{1,3}(?:\.\d{1,9})?$/.test(name)) return findZone(name)?.name;
  const offset = Math.trunc(Number(name) * 3600);
  const east = formatOffset(offset);
  return findZone(`<${east}>${offset < 0 ? '+' : '-'}${east.slice(1)}`)?.name;
}

let lastSessionZone = UTC;

export function sessionZone({ timeZone }: Session): Zone {
  if (timeZone !== lastSessionZone.name) lastSessionZone = findZone(timeZone) ?? throwUnknown(timeZone);
  return lastSessionZone;
}

export function secondsOf(value: Timestamp): number {
  return dayOf(value) * SECONDS_PER_DAY + Math.floor(timeOf(value) / US_PER_SECOND);
}

/** What the zone's clocks show at a timestamptz. It may lie a little outside the range of timestamps. */
export function toLocal(value: Timestamp, zone: Zone): Timestamp {
  if (zone === UTC || timestampInfinity(value) !== 0) return value;
  return addExact(value, zone.offsetAt(secondsOf(value)) * US_PER_SECOND);
}

/** A time that the clocks skipped takes the offset from before the change, and one they repeated that from after. */
export function offsetOfLocal(local: Timestamp, zone: Zone): number {
  const seconds = secondsOf(local);
  if (zone.region) return zone.offsetAt(seconds - offsetOfLocal(local, zone.region));
  const after = zone.offsetAt(seconds + SECONDS_PER_DAY);
  return zone.offsetAt(seconds - after) === after ? after : zone.offsetAt(seconds - SECONDS_PER_DAY);
}

export function toUtc(local: Timestamp, zone: Zone): Timestamp {
  if (timestampInfinity(local) !== 0) return local;
  return checkTimestamp(zone === UTC ? local : addExact(local, -offsetOfLocal(local, zone) * US_PER_SECOND));
}
