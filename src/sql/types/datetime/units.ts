// The units of intervals, `extract` and `date_trunc`, in each of their spellings.

const SPELLINGS = {
  microsecond: 'us usec usecs usecond useconds microseconds',
  millisecond: 'ms msec msecs msecond mseconds milliseconds',
  second: 's sec secs seconds',
  minute: 'm min mins minutes',
  hour: 'h hr hrs hours',
  day: 'd days',
  week: 'w weeks',
  month: 'mon mons months',
  quarter: 'qtr',
  year: 'y yr yrs years',
  decade: 'dec decs decades',
  century: 'c cent centuries',
  millennium: 'mil mils millennia millenniums',
} as const;

export type Unit = keyof typeof SPELLINGS;

/** By a spelling in lower case. */
export const UNITS: ReadonlyMap<string, Unit> = new Map(
  (Object.keys(SPELLINGS) as Unit[]).flatMap((unit) =>
    [unit, ...SPELLINGS[unit].split(' ')].map((spelling) => [spelling, unit] as const),
  ),
);
