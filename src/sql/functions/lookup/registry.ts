// Every built-in function, operator and cast, gathered from the files that declare them.

import { advisoryFunctions } from '../advisory.ts';
import { generalAggregates } from '../aggregates/general.ts';
import { orderedSetAggregates } from '../aggregates/ordered-sets.ts';
import { statisticalAggregates } from '../aggregates/statistics.ts';
import { sumAggregates } from '../aggregates/sums.ts';
import { arraySearches } from '../arrays/search.ts';
import { arrayFunctions } from '../arrays/shape.ts';
import { arraySubscripts } from '../arrays/subscripts.ts';
import { arrayTexts } from '../arrays/text.ts';
import { catalogDetails } from '../catalog-details.ts';
import { datetimeLibrary } from '../datetime/library.ts';
import { shiftedUuids } from '../datetime/shifted-uuid.ts';
import { timetzLibrary } from '../datetime/timetz.ts';
import { enumFunctions } from '../enums.ts';
import { extensionFunctions } from '../extensions/available.ts';
import { inputTests } from '../input-tests.ts';
import { inspectionFunctions } from '../inspection.ts';
import { jsonAggregates } from '../json/aggregates.ts';
import { jsonBuilders } from '../json/build.ts';
import { jsonCasts } from '../json/casts.ts';
import { jsonChanges } from '../json/change.ts';
import { jsonContainment } from '../json/containment.ts';
import { jsonAccess } from '../json/extract.ts';
import { jsonPaths } from '../json/path-functions.ts';
import { jsonRecords } from '../json/records.ts';
import { jsonRewrites } from '../json/rewrite.ts';
import { conversions } from '../math/conversions.ts';
import { floatMath } from '../math/float.ts';
import { integerMath } from '../math/integer.ts';
import { numericMath } from '../math/numeric.ts';
import { positionFunctions } from '../math/positions.ts';
import { randomValues } from '../math/random.ts';
import { series } from '../math/series.ts';
import { monitoringFunctions } from '../monitoring.ts';
import { networkFunctions } from '../network.ts';
import { notificationFunctions } from '../notifications.ts';
import { catalogFunctions } from '../object-information.ts';
import { regexPatterns } from '../patterns/functions.ts';
import { likePatterns } from '../patterns/like.ts';
import { rangeFunctions } from '../ranges.ts';
import { recordImages } from '../record-images.ts';
import type { Library, Routine } from '../routine.ts';
import { routineFunctions } from '../routine-information.ts';
import { searchFunctions } from '../search/library.ts';
import { searchQueries } from '../search/nested-queries.ts';
import { searchValues } from '../search/values.ts';
import { sessionFunctions } from '../session.ts';
import { binaryFunctions } from '../strings/binary.ts';
import { bitFunctions } from '../strings/bits.ts';
import { encodingFunctions } from '../strings/encodings.ts';
import { formatFunctions } from '../strings/format.ts';
import { identifierFunctions } from '../strings/identifiers.ts';
import { numberFormats } from '../strings/number-format.ts';
import { textFunctions } from '../strings/text.ts';
import { unicodeFunctions } from '../strings/unicode.ts';

import { transactionIdFunctions } from '../transaction-ids.ts';

import { typeSupport } from '../type-support.ts';

import { windowFunctions } from '../windows.ts';
import { functionsOfOperators } from './operator-names.ts';

const libraries: readonly Library[] = [
  conversions,
  integerMath,
  floatMath,
  numericMath,
  randomValues,
  shiftedUuids,
  series,
  textFunctions,
  binaryFunctions,
  encodingFunctions,
  formatFunctions,
  numberFormats,
  unicodeFunctions,
  identifierFunctions,
  typeSupport,
  likePatterns,
  regexPatterns,
  inspectionFunctions,
  generalAggregates,
  sumAggregates,
  statisticalAggregates,
  orderedSetAggregates,
  windowFunctions,
  sessionFunctions,
  transactionIdFunctions,
  advisoryFunctions,
  notificationFunctions,
  monitoringFunctions,
  extensionFunctions,
  catalogFunctions,
  routineFunctions,
  catalogDetails,
  datetimeLibrary,
  arrayFunctions,
  arraySearches,
  arraySubscripts,
  bitFunctions,
  networkFunctions,
  positionFunctions,
  rangeFunctions,
  inputTests,
  timetzLibrary,
  arrayTexts,
  enumFunctions,
  jsonRecords,
  recordImages,
  jsonAccess,
  jsonAggregates,
  jsonBuilders,
  jsonCasts,
  jsonChanges,
  jsonContainment,
  jsonPaths,
  jsonRewrites,
  searchFunctions,
  searchQueries,
  searchValues,
];

function byName<R extends Routine>(routines: readonly R[]): ReadonlyMap<string, readonly R[]> {
  const overloads = new Map<string, R[]>();
  for (const routine of routines) overloads.set(routine.name, [...(overloads.get(routine.name) ?? []), routine]);
  return overloads;
}

export const functionsByName = byName(
  libraries.flatMap(({ functions = [], operators = [] }) => [...functions, ...functionsOfOperators(operators)]),
);
export const operatorsBySymbol = byName(libraries.flatMap((library) => library.operators ?? []));
export const declaredCasts = libraries.flatMap((library) => library.casts ?? []);
