// What one file says of an extension. CREATE EXTENSION puts an object in the schema for each of its types and functions,
// so they are found, depended on, granted and listed as a tenant's own are. Operators and operator classes have no
// objects: they are found through the extension's, and whatever uses one depends on that.

import type { SearchDictionary } from '../../schema/text-search.ts';
import type { Type } from '../../types/type.ts';
import type { OperatorClass } from '../operator-class.ts';
import type { Library, Routine } from '../routine.ts';

export type ExtensionFunction = Routine & { readonly argumentNames?: readonly string[] };

/** A cast needs no hiding, so each must be from or to one of `types`. Comparisons come from a type's `order`. */
export interface ExtensionDefinition extends Library {
  readonly name: string;
  /** PostgreSQL's for each that it can stand in for, oldest first. They all give the same objects. */
  readonly versions: readonly string[];
  readonly comment: string;
  readonly requires?: readonly string[];
  /** Each made by `extensionType`. */
  readonly types?: readonly Type[];
  readonly functions?: readonly ExtensionFunction[];
  readonly dictionary?: Pick<SearchDictionary, 'name' | 'template' | 'options'>;
  readonly operatorClasses?: readonly OperatorClass[];
}

/** `1.0` to `1.<newest>`. */
export function versionsUpTo(newest: number): string[] {
  return Array.from({ length: newest + 1 }, (_, minor) => `1.${minor}`);
}
