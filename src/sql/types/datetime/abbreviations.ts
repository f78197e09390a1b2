// Common abbreviations of time zones, with the meanings that PostgreSQL gives them by default.

// biome-ignore format: a table
const HOURS_EAST: Readonly<Record<string, number>> = {
  z: 0, zulu: 0, ut: 0, utc: 0, uct: 0, gmt: 0,
  hst: -10, akst: -9, akdt: -8, pst: -8, pdt: -7, mst: -7, mdt: -6, cst: -6, cdt: -5, est: -5, edt: -4,
  ast: -4, adt: -3, nst: -3.5, ndt: -2.5, cot: -5, pet: -5, bot: -4, art: -3, brt: -3, brst: -2, uyt: -3,
  wet: 0, bst: 1, cet: 1, cest: 2, met: 1, mest: 2, mez: 1, mesz: 2, eet: 2, eest: 3, msk: 3, msd: 4,
  wat: 1, sast: 2, eat: 3, ist: 2, idt: 3, aft: 4.5, pkt: 5, npt: 5.75, bdt: 6, mmt: 6.5, ict: 7,
  hkt: 8, myt: 8, pht: 8, sgt: 8, jst: 9, kst: 9,
  awst: 8, acst: 9.5, acdt: 10.5, aest: 10, aedt: 11, nzst: 12, nzdt: 13,
};

/** Seconds east of UTC, by the abbreviation in lower case. */
export const ABBREVIATIONS: ReadonlyMap<string, number> = new Map(
  Object.entries(HOURS_EAST).map(([name, hours]) => [name, hours * 3600]),
);
