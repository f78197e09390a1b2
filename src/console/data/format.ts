// Figures as people read them. They arrive as text.

export const PAGE_BYTES = 8192;

type Units = readonly (readonly [name: string, size: number])[];

export const BYTE_UNITS: Units = [
  ['TB', 2 ** 40],
  ['GB', 2 ** 30],
  ['MB', 2 ** 20],
  ['kB', 2 ** 10],
  ['B', 1],
];
export const TIME_UNITS: Units = [
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
  ['ms', 1],
];

const digits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });

function rounded(value: unknown, units: Units): string {
  const amount = Number(value);
  if (amount === 0) return '0';
  const [name, size] = units.find(([, size]) => amount >= size) ?? units[units.length - 1];
  return `${digits.format(amount / size)} ${name}`;
}

/** In the largest unit that loses nothing. */
export function exactly(amount: number, units: Units): string {
  const unit = units.find(([, size]) => amount >= size && amount % size === 0);
  return unit ? `${amount / unit[1]}${unit[0]}` : String(amount);
}

export const count = (value: unknown): string => whole.format(Number(value));
export const bytes = (value: unknown): string => rounded(value, BYTE_UNITS);
export const milliseconds = (value: unknown): string => rounded(value, TIME_UNITS);
export const microseconds = (value: unknown): string => milliseconds(Number(value) / 1000);
export const cpus = (value: unknown): string => digits.format(Math.round(Number(value) * 1000) / 1000);
export const truth = (value: unknown): string => String(value === 't');
/** PostgreSQL's text form, without the fraction of a second. */
export const moment = (value: unknown): string => String(value).replace(/\.\d+/, '');
