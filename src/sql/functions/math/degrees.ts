// Trigonometry in degrees. Each is scaled by its own result at a known angle, so that sind(30) is exactly a half.

const RADIANS_PER_DEGREE = Math.PI / 180;

const sine = (degrees: number): number => Math.sin(degrees * RADIANS_PER_DEGREE);
const versine = (degrees: number): number => 1 - Math.cos(degrees * RADIANS_PER_DEGREE);
const sineUpTo30 = (degrees: number): number => sine(degrees) / sine(30) / 2;
const cosineUpTo60 = (degrees: number): number => 1 - versine(degrees) / versine(60) / 2;
const acuteSine = (degrees: number): number => (degrees <= 30 ? sineUpTo30(degrees) : cosineUpTo60(90 - degrees));
const acuteCosine = (degrees: number): number => (degrees <= 60 ? cosineUpTo60(degrees) : sineUpTo30(90 - degrees));

/** The angle of the first quadrant with the same sine and cosine, but for their signs. */
function reduce(degrees: number): { acute: number; sineSign: number; cosineSign: number } {
  const turn = Math.abs(degrees % 360);
  const half = turn > 180 ? 360 - turn : turn;
  const sineSign = degrees % 360 < 0 !== turn > 180 ? -1 : 1;
  return { acute: half > 90 ? 180 - half : half, sineSign, cosineSign: half > 90 ? -1 : 1 };
}

function ratio(above: (acute: number) => number, below: (acute: number) => number): (degrees: number) => number {
  return (degrees) => {
    const { acute, sineSign, cosineSign } = reduce(degrees);
    // Adding zero turns a negative zero into a plain one.
    return sineSign * cosineSign * (above(acute) / below(acute) / (above(45) / below(45))) + 0;
  };
}

const arcsineUpToHalf = (value: number): number => (Math.asin(value) / Math.asin(0.5)) * 30;
const arccosineFromHalf = (value: number): number => (Math.acos(value) / Math.acos(0.5)) * 60;
const arcsine = (value: number): number => (value <= 0.5 ? arcsineUpToHalf(value) : 90 - arccosineFromHalf(value));

export function toDegrees(radians: number): number {
  return (radians / Math.atan(1)) * 45;
}

/** Each gives NaN outside its domain. */
export const IN_DEGREES: Readonly<Record<string, (value: number) => number>> = {
  sind(degrees) {
    const { acute, sineSign } = reduce(degrees);
    return sineSign * acuteSine(acute);
  },
  cosd(degrees) {
    const { acute, cosineSign } = reduce(degrees);
    return cosineSign * acuteCosine(acute);
  },
  tand: ratio(acuteSine, acuteCosine),
  cotd: ratio(acuteCosine, acuteSine),
  asind: (value) => (value >= 0 ? arcsine(value) : -arcsine(-value)),
  acosd: (value) => (value < 0 ? 90 + arcsine(-value) : value <= 0.5 ? 90 - arcsine(value) : arccosineFromHalf(value)),
  atand: (value) => toDegrees(Math.atan(value)),
};
