// unaccent: a function, and a dictionary that prepares words for the next one.

import type { Oid } from '../../schema/objects.ts';
import { Types } from '../../types/registry/builtin.ts';
import { scalar } from '../routine.ts';
import { removeAccents } from '../search/accents.ts';
import { lexizerOf, searchObjectAt } from '../search/dictionaries.ts';
import type { ExtensionDefinition } from './definition.ts';

const { text, regdictionary } = Types;
const STABLE = { volatility: 'stable' } as const;

export const unaccent: ExtensionDefinition = {
  name: 'unaccent',
  versions: ['1.1'],
  comment: 'text search dictionary that removes accents',
  dictionary: { name: 'unaccent', template: 'unaccent', options: { rules: 'unaccent' } },
  functions: [
    scalar('unaccent', [text], text, (_, value: string) => removeAccents(value), STABLE),
    scalar(
      'unaccent',
      [regdictionary, text],
      text,
      (frame, oid: Oid, value: string) => {
        const dictionary = searchObjectAt(frame, 'text search dictionary', oid);
        return dictionary.template === 'unaccent' ? removeAccents(value) : lexizerOf(dictionary)(value) || value;
      },
      STABLE,
    ),
  ],
};
