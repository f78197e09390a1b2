// Zones in POSIX's notation, such as `UTC+3` and `CET-1CEST,M3.5.0,M10.5.0/3`. Its offsets count westwards.

import { spend } from '../../../base/task.ts';
import { civilOf, daysInMonth, daysOf, modulo, SECONDS_PER_DAY, weekdayOf } from './calendar.ts';

const CLOCK = String.raw`[+-]?\d{1,3}(?::[0-5]?\d){0,2}`;
const CHANGE = String.raw`,(J?\d{1,3}|M(?:1[0-2]|0?[1-9])\.[1-5]\.[0-6])(?:/(${CLOCK}))?`;
const ZONE = new RegExp(`^(<[^>]*>|[A-Z]*)(${CLOCK})(?:(<[^>]+>|[A-Z]+)(${CLOCK})?(?:${CHANGE}${CHANGE})?)?$`);
const MAX_SECONDS = 168 * 3600 - 1;

export interface Season {
  readonly abbreviation: string;
  /** In seconds east of UTC. */
  readonly offset: number;
}

export interface PosixRules {
  /** Standard time, and then daylight saving time if the zone has it. */
  readonly seasons: readonly Season[];
  seasonAt(instant: number): Season;
}

function secondsIn(clock: string): number {
  const [hours, minutes = 0, seconds = 0] = clock.split(':').map((part) => Math.abs(Number(part)));
  return (clock[0] === '-' ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
}

/** `Jn` never counts 29 February, `n` counts from 0, and `Mm.w.d` is a weekday in a week of a month, where 5 is the last. */
function dayOfChange(rule: string, year: number): number {
  const [first, week, weekday] = rule.replace(/^[JM]/, '').split('.').map(Number);
  if (rule[0] === 'J') return first < 60 ? daysOf(year, 1, first) : daysOf(year, 3, first - 59);
  if (rule[0] !== 'M') return daysOf(year, 1, first + 1);
  const day = 1 + modulo(weekday - weekdayOf(daysOf(year, first, 1)), 7) + 7 * (week - 1);
  return daysOf(year, first, day > daysInMonth(year, first) ? day - 7 : day);
}

/** `name` is in capitals. Without rules, daylight saving time follows those of the United States. */
export function parsePosixZone(name: string): PosixRules | undefined {
  const match = ZONE.exec(name);
  if (!match) return undefined;
  const [
    ,
    standardName,
    west,
    summerName,
    summerWest,
    start = 'M3.2.0',
    startTime = '2',
    end = 'M11.1.0',
    endTime = '2',
  ] = match;
  if ([west, summerWest ?? '0', startTime, endTime].some((clock) => Math.abs(secondsIn(clock)) > MAX_SECONDS))
    return undefined;
  if ([start, end].some((rule) => rule === 'J0' || Number(rule.replace('J', '')) > 365)) return undefined;
  const seasonOf = (written: string, offset: number): Season => ({
    abbreviation: written.replace(/^<|>$/g, ''),
    offset,
  });
  const standard = seasonOf(standardName, 0 - secondsIn(west));
  if (!summerName) return { seasons: [standard], seasonAt: () => standard };
  const summer = seasonOf(summerName, summerWest ? 0 - secondsIn(summerWest) : standard.offset + 3600);
  const seasonAt = (instant: number): Season => {
    spend(20);
    const { year } = civilOf(Math.floor((instant + standard.offset) / SECONDS_PER_DAY));
    const from = dayOfChange(start, year) * SECONDS_PER_DAY + secondsIn(startTime) - standard.offset;
    const until = dayOfChange(end, year) * SECONDS_PER_DAY + secondsIn(endTime) - summer.offset;
    const isSummer = from < until ? instant >= from && instant < until : instant >= from || instant < until;
    return isSummer ? summer : standard;
  };
  return { seasons: [standard, summer], seasonAt };
}
