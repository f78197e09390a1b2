// Text in a language's order, which comes from Node's ICU.
// 1. Texts that ICU ranks alike are ordered by code point, so equality is that of the plain type under every collation.
// 2. ICU gives no sort keys, so a key stays the plain type's. Nothing that is stored in a tree has ICU's order.

import { LRUCache } from 'lru-cache';
import { LIMITS } from '../../base/limits.ts';
import { spend } from '../../base/task.ts';
import { type Members, membersOrder } from './array-members.ts';
import { arrayOrder } from './array-storage.ts';
import { bpchar, trimPadding } from './text.ts';
import { baseOf, type Order, type Sorting, type Type } from './type.ts';

const KEPT_LOCALES = 256;
const UNITS_PER_COLLATOR = 500;
const SENSITIVITIES: Readonly<Record<string, Intl.CollatorOptions['sensitivity']>> = {
  level1: 'base',
  level2: 'accent',
};

/** The `-u-` keywords of a language tag, such as `kn` for numbers. */
export function keywordsOf(tag: string): Map<string, string> {
  const pairs = (tag.split('-u-')[1] ?? '').matchAll(/(?:^|-)([a-z0-9]{2})(?![a-z0-9])((?:-[a-z0-9]{3,8})*)/g);
  return new Map(Array.from(pairs, ([, key, value]) => [key, value.slice(1) || 'true']));
}

function newCollator(tag: string): Intl.Collator {
  spend(UNITS_PER_COLLATOR);
  const keywords = keywordsOf(tag);
  const level = SENSITIVITIES[keywords.get('ks') ?? ''];
  const sensitivity = level && keywords.get('kc') === 'true' ? (level === 'base' ? 'case' : 'variant') : level;
  const ignorePunctuation = keywords.has('ka') ? keywords.get('ka') === 'shifted' : undefined;
  // For a language that it lacks, Intl would take the host's. English has the root order.
  const root = tag.replace(/^.*?(?=-u-|$)/, 'en');
  return new Intl.Collator([tag, root], { sensitivity, ignorePunctuation });
}

const locales = new LRUCache<string, { collator: Intl.Collator; types: WeakMap<Type, Type> }>({
  max: KEPT_LOCALES,
  memoMethod: (tag) => ({ collator: newCollator(tag), types: new WeakMap() }),
});

const SHORT_TEXT = 64;
const MANY_MARKS = /\p{M}{30}/gu;
const GRAPHEME_JOINER = '\u034f';

/** What ICU is shown of a text. It sorts a run of accents in quadratic time, so a long run is divided. */
function bounded(text: string): string {
  if (text.length <= SHORT_TEXT) return text;
  const start = text.slice(0, LIMITS.collatedCharacters);
  spend(start.length >> 3);
  return start.replace(MANY_MARKS, `$&${GRAPHEME_JOINER}`);
}

function textOrderIn(collator: Intl.Collator, type: Type): Order<string> {
  const plain = type.order as Order<string>;
  const { compare } = collator;
  // Texts that the type takes as equal must look alike to ICU.
  const shown =
    plain === bpchar.order
      ? (text: string) => bounded(trimPadding(text))
      : plain.compare('a', 'A') === 0
        ? (text: string) => bounded(text).toLowerCase()
        : bounded;
  return {
    compare(a, b) {
      spend(1);
      return compare(shown(a), shown(b)) || plain.compare(a, b);
    },
    writeKey: plain.writeKey,
    hasUnsortedKeys: true,
  };
}

/** The same values in another order. A plan has such a type only where it compares. */
export function collated(declared: Type, sorting: Sorting | undefined): Type {
  if (!sorting) return declared;
  const plain = baseOf(declared);
  const known = typeof sorting === 'string' ? locales.memo(sorting).types : undefined;
  const type = known?.get(plain) ?? { ...plain, ...reordered(plain, sorting), collated: { plain, sorting } };
  known?.set(plain, type);
  return type;
}

function reordered(plain: Type, sorting: Sorting): Pick<Type, 'order' | 'element'> {
  if (plain.element) {
    const element = collated(plain.element, sorting);
    return { element, order: { ...arrayOrder(element.order as Order), hasUnsortedKeys: true } };
  }
  if (typeof sorting === 'string') return { order: textOrderIn(locales.memo(sorting).collator, plain) };
  const orders = (plain.fields ?? []).map(({ type }, i) => collated(type, sorting[i] ?? undefined).order as Order);
  const order: Order<Members> = { ...membersOrder((index) => orders[index]), hasUnsortedKeys: true };
  return { order };
}
