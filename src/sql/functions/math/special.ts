// The error and gamma functions, which JavaScript lacks.

import { spend } from '../../../base/task.ts';

const ROOT_OF_PI = Math.sqrt(Math.PI);
/** Below it the series is used, and from it the continued fraction. */
const ERF_CROSSOVER = 1;
const FRACTION_TERMS = 220;
/** Stirling's series is exact to the last digit from here on. */
const STIRLING_FROM = 12;
const STIRLING = [1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156, -3617 / 122400];
const LARGEST_FACTORIAL = 170;

function erfBySeries(x: number): number {
  let sum = 0;
  for (let n = 22; n > 0; n--) sum = ((-x * x) / n) * (1 / (2 * n + 1) + sum);
  return (2 / ROOT_OF_PI) * (x + x * sum);
}

function erfcByFraction(x: number): number {
  if (x > 28) return 0;
  spend(10);
  let tail = x;
  for (let n = FRACTION_TERMS; n > 0; n--) tail = x + n / 2 / tail;
  // The square of the leading part is exact, so its rounding error is not magnified.
  const leading = Math.fround(x);
  return (Math.exp(-leading * leading) * Math.exp((leading - x) * (leading + x))) / ROOT_OF_PI / tail;
}

export function erf(x: number): number {
  return Math.abs(x) < ERF_CROSSOVER ? erfBySeries(x) : Math.sign(x) * (1 - erfcByFraction(Math.abs(x)));
}

export function erfc(x: number): number {
  if (Math.abs(x) < ERF_CROSSOVER) return 1 - erfBySeries(x);
  return x > 0 ? erfcByFraction(x) : 2 - erfcByFraction(-x);
}

function stirlingRest(x: number): number {
  return STIRLING.reduceRight((sum, coefficient) => coefficient + sum / (x * x), 0) / x;
}

function sineOfHalfTurns(x: number): number {
  const nearest = Math.round(x);
  return Math.sin(Math.PI * (x - nearest)) * (nearest % 2 === 0 ? 1 : -1);
}

/** Infinite at its poles. */
export function gamma(x: number): number {
  spend(10);
  if (x > LARGEST_FACTORIAL + 2 || (x <= 0 && Math.floor(x) === x)) return Infinity;
  if (Number.isInteger(x)) {
    let product = 1n;
    for (let n = 2n; n < x; n++) product *= n;
    spend(x);
    return Number(product);
  }
  if (x < -STIRLING_FROM) return Math.PI / (sineOfHalfTurns(x) * -x) / gamma(-x);
  let [shifted, divisor] = [x, 1];
  for (let n = 1; shifted < STIRLING_FROM; n++) [divisor, shifted] = [divisor * shifted, x + n];
  const root = shifted ** (shifted / 2 - 0.25);
  return (Math.sqrt(2 * Math.PI) * root * Math.exp(-shifted) * Math.exp(stirlingRest(shifted)) * root) / divisor;
}

export function logGamma(x: number): number {
  if (Math.abs(x) === Infinity) return Infinity;
  if (Math.abs(x) < 1e-300) return -Math.log(Math.abs(x));
  if (!(Math.abs(x) > STIRLING_FROM)) return Math.log(Math.abs(gamma(x)));
  if (x < 0) return Math.log(Math.PI / Math.abs(x * sineOfHalfTurns(x))) - logGamma(-x);
  return (x - 0.5) * (Math.log(x) - 1) + (Math.log(2 * Math.PI) - 1) / 2 + stirlingRest(x);
}
