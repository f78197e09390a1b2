// The time zones and their abbreviations, with the offsets that they have now.

import { sliceOver } from '../../base/task.ts';
import { ABBREVIATIONS } from '../../sql/types/datetime/abbreviations.ts';
import { SECONDS_PER_DAY, US_PER_SECOND } from '../../sql/types/datetime/calendar.ts';
import { intervalOf } from '../../sql/types/datetime/interval.ts';
import { findAbbreviation, namedZone, secondsOf, type Zone, zoneNames } from '../../sql/types/datetime/zones.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, type Entries, type Entry } from './relation.ts';

const UNITS_PER_ZONE = 20;

/** The rules do not mark summer time, so it is an offset that the zone is below both before and after. */
function isSummerTime(zone: Zone, instant: number): boolean {
  const isLowerWithin = (sign: number): boolean =>
    [30, 90, 150, 210, 270].some(
      (days) => zone.offsetAt(instant + sign * days * SECONDS_PER_DAY) < zone.offsetAt(instant),
    );
  return isLowerWithin(-1) && isLowerWithin(1);
}

function offsetOf(zone: Zone, instant: number): Entry[string] {
  return intervalOf(0, 0, zone.offsetAt(instant) * US_PER_SECOND);
}

function* zones({ frame }: CatalogReader): Entries {
  const now = secondsOf(frame.transactionStartUs);
  for (const name of zoneNames()) {
    const zone = (): Zone => namedZone(name) as Zone;
    yield {
      name,
      abbrev: () => zone().abbreviationAt(now),
      utc_offset: () => offsetOf(zone(), now),
      is_dst: () => isSummerTime(zone(), now),
    };
    if (sliceOver(UNITS_PER_ZONE)) yield;
  }
}

// biome-ignore format: a table
const SUMMER_ABBREVIATIONS = new Set(`ACDT ACSST ADT AEDT AESST AKDT ALMST AWSST AZOST BDST BRST BST CADT CDT
  CEST CETDST CHADT CLST CLT EASST EAST EDT EEST EETDST EGST FJST FNST IDT
  KDT KGST LHDT MDT MEST MESZ METDST MSD MUST NDT NZDT PDT PKST PMDT PYST
  SADT ULAST UYST UZST WADT WDT WETDST WGST YEKST`.split(/\s+/));

function* abbreviations({ frame }: CatalogReader): Entries {
  const now = secondsOf(frame.transactionStartUs);
  for (const written of ABBREVIATIONS.keys()) {
    const abbrev = written.toUpperCase();
    const zone = findAbbreviation(abbrev, frame);
    if (zone) yield { abbrev, utc_offset: offsetOf(zone, now), is_dst: SUMMER_ABBREVIATIONS.has(abbrev) };
    if (sliceOver(UNITS_PER_ZONE)) yield;
  }
}

// biome-ignore format: a table
export const TIME_ZONE_VIEWS = [
  catalogRelation(12_122, 'pg_timezone_abbrevs', 'abbrev text, utc_offset interval, is_dst bool', abbreviations),
  catalogRelation(12_126, 'pg_timezone_names', 'name text, abbrev, utc_offset interval, is_dst bool', zones),
];
