// Time zones. The rules come from Intl, through luxon; this module owns the caches that make them fast enough.
// 1. `namedZones` holds only zones that exist, so the time zone database bounds it.
// 2. `spans` is emptied when it is full, and no answer depends on what it holds.

import { IANAZone } from 'luxon';
import { LIMITS } from '../../../base/limits.ts';
import { spend } from '../../../base/task.ts';
import { invalidParameter, quoted } from '../errors.ts';
import { addExact } from '../int8.ts';
import { ABBREVIATIONS } from './abbreviations.ts';
import { DAYS_PER_400_YEARS, daysOf, modulo, SECONDS_PER_DAY, UNIX_EPOCH_DAY, US_PER_SECOND } from './calendar.ts';
import { formatOffset } from './output.ts';
import { checkTimestamp, dayOf, type Timestamp, timeOf, timestampInfinity } from './timestamp.ts';

/** An instant is in seconds since 2000-01-01 UTC, and an offset in seconds east of UTC. */
export interface Zone {
  readonly name: string;
  offsetAt(instant: number): number;
  abbreviationAt(instant: number): string;
}

export function fixedZone(offset: number, abbreviation = formatOffset(offset), name = abbreviation): Zone {
  return { name, offsetAt: () => offset, abbreviationAt: () => abbreviation };
}

export const UTC = fixedZone(0, 'UTC');

/** Three days, which is too short for a zone to change its offset twice. */
const SPAN_SECONDS = 3 * SECONDS_PER_DAY;
/** No zone changed before this, and after the other its rules repeat with the calendar. */
const FIRST_INSTANT = daysOf(1800, 1, 1) * SECONDS_PER_DAY;
const REPEATING_INSTANT = daysOf(2100, 1, 1) * SECONDS_PER_DAY;
const MAX_ZONES = 4096;
const LOOKUP_UNITS = 100;
const FORMATTER_UNITS = 2000;
/** Each knows the abbreviations of its own part of the world. */
const ABBREVIATING_LOCALES = ['en-US', 'en-GB', 'en-AU', 'en-IN', 'en-CA', 'en-ZA', 'en-HK', 'ja-JP', 'id-ID'];

interface Span {
  readonly before: number;
  readonly after: number;
  readonly changesAt: number;
}

const namedZones = new Map<string, Zone>([['utc', UTC]]);
const spans = new Map<number, Span>();

function unixMsOf(instant: number): number {
  return (instant - UNIX_EPOCH_DAY * SECONDS_PER_DAY) * 1000;
}

function equivalentInstant(instant: number): number {
  if (instant < REPEATING_INSTANT) return Math.max(instant, FIRST_INSTANT);
  return REPEATING_INSTANT + modulo(instant - REPEATING_INSTANT, DAYS_PER_400_YEARS * SECONDS_PER_DAY);
}

class NamedZone implements Zone {
  private readonly id = namedZones.size;
  private readonly abbreviations = new Map<number, string>();

  constructor(
    readonly name: string,
    private readonly rules: IANAZone,
  ) {}

  offsetAt(instant: number): number {
    const at = equivalentInstant(instant);
    const index = Math.floor(at / SPAN_SECONDS);
    const key = index * MAX_ZONES + this.id;
    let span = spans.get(key);
    if (!span) {
      span = this.findSpan(index * SPAN_SECONDS);
      if (spans.size >= LIMITS.cachedZoneSpans) spans.clear();
      spans.set(key, span);
    }
    return at < span.changesAt ? span.before : span.after;
  }

  abbreviationAt(instant: number): string {
    const offset = this.offsetAt(instant);
    const abbreviation = this.abbreviations.get(offset) ?? this.findAbbreviation(instant) ?? formatOffset(offset);
    this.abbreviations.set(offset, abbreviation);
    return abbreviation;
  }

  private findAbbreviation(instant: number): string | undefined {
    for (const locale of ABBREVIATING_LOCALES) {
      spend(FORMATTER_UNITS);
      const name = this.rules.offsetName(unixMsOf(equivalentInstant(instant)), { format: 'short', locale });
      if (name && /^[A-Z]+$/.test(name)) return name;
    }
    return undefined;
  }

  private findSpan(start: number): Span {
    let [low, high] = [start, start + SPAN_SECONDS];
    const [before, after] = [this.lookUp(low), this.lookUp(high)];
    while (before !== after && high - low > 1) {
      const middle = Math.floor((low + high) / 2);
      if (this.lookUp(middle) === before) low = middle;
      else high = middle;
    }
    return { before, after, changesAt: high };
  }

  private lookUp(instant: number): number {
    spend(LOOKUP_UNITS);
    return Math.round(this.rules.offset(unixMsOf(instant)) * 60);
  }
}

/** Intl also takes three-letter names of its own, such as BST for Bangladesh, which would mislead. */
const ZONE_NAME = /^(?:[a-z][\w+/-]{3,}|gmt|uct|[cemw]et|[ehm]st|prc|ro[ck]|gb|nz)$/;
/** As in POSIX, this offset counts westwards: `UTC+3` is three hours behind. */
const POSIX_ZONE = /^(?:<([^>]*)>|([a-z]*))([+-]?)(\d{1,3})(?::([0-5]?\d)(?::([0-5]?\d))?)?$/i;
const MAX_POSIX_HOURS = 167;

function namedZone(name: string): Zone | undefined {
  const key = name.toLowerCase();
  if (!namedZones.has(key) && ZONE_NAME.test(key)) {
    spend(FORMATTER_UNITS);
    if (!IANAZone.isValidZone(key)) return undefined;
    namedZones.set(key, new NamedZone(properName(key), IANAZone.create(key)));
  }
  return namedZones.get(key);
}

/** Intl answers an alias, such as Asia/Kolkata, with another name, so there we restore the capitals ourselves. */
function properName(key: string): string {
  const { timeZone } = new Intl.DateTimeFormat('en-US', { timeZone: key }).resolvedOptions();
  if (timeZone.toLowerCase() === key) return timeZone;
  return key.replace(/^(?:us|gb|nz)\b|\b(?:utc|uct|gmt)|^\w{3}(?:\d\w+)?$|(?<![a-z])[a-z]/g, (part) =>
    part.toUpperCase(),
  );
}

function posixZone(name: string): Zone | undefined {
  const match = POSIX_ZONE.exec(name);
  if (!match) return undefined;
  const [, bracketed, letters, sign, hours, minutes = 0, seconds = 0] = match;
  if (Number(hours) > MAX_POSIX_HOURS) return undefined;
  const magnitude = Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds);
  return fixedZone(sign === '-' ? magnitude : 0 - magnitude, (bracketed ?? letters).toUpperCase(), name.toUpperCase());
}

/** By a full name or in POSIX's notation. */
function findZone(name: string): Zone | undefined {
  if (name.length > LIMITS.datetimeCharacters) return undefined;
  return namedZones.get(name.toLowerCase()) ?? posixZone(name) ?? namedZone(name);
}

/** As in input and AT TIME ZONE, which take abbreviations too. */
export function findZoneOrAbbreviation(name: string): Zone | undefined {
  const offset = name.length <= 4 ? ABBREVIATIONS.get(name.toLowerCase()) : undefined;
  return offset === undefined ? findZone(name) : fixedZone(offset, name.toUpperCase());
}

export function unknownZone(name: string): Error {
  return invalidParameter(`time zone ${quoted(name)} not recognized`);
}

export function resolveZone(name: string): Zone {
  const zone = findZoneOrAbbreviation(name);
  if (!zone) throw unknownZone(name);
  return zone;
}

/** What the TimeZone setting shows for this value. A plain number is hours east of UTC. */
export function canonicalTimeZone(name: string): string | undefined {
  if (!/^[+-]?\d{1,3}(?:\.\d{1,9})?$/.test(name)) return findZone(name)?.name;
  const offset = Math.trunc(Number(name) * 3600);
  const east = formatOffset(offset);
  return findZone(`<${east}>${offset < 0 ? '+' : '-'}${east.slice(1)}`)?.name;
}

let lastSessionZone = UTC;

export function sessionZone({ timeZone }: { readonly timeZone: string }): Zone {
  if (timeZone !== lastSessionZone.name) lastSessionZone = findZone(timeZone) ?? resolveZone(timeZone);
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
  const after = zone.offsetAt(seconds + SECONDS_PER_DAY);
  return zone.offsetAt(seconds - after) === after ? after : zone.offsetAt(seconds - SECONDS_PER_DAY);
}

export function toUtc(local: Timestamp, zone: Zone): Timestamp {
  if (timestampInfinity(local) !== 0) return local;
  return checkTimestamp(zone === UTC ? local : addExact(local, -offsetOfLocal(local, zone) * US_PER_SECOND));
}
