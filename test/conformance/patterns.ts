// Regular expressions that can match a text in many ways, to see which way is chosen.
import type { Random } from '../../bench/history/random.ts';

const CHARACTERS = ['a', 'a', 'b', 'b', '.', '[ab]', '\\w', '😀'];
const QUANTIFIERS = ['', '', '', '', '*', '*', '+', '?', '{2}', '{1,2}', '{0,2}', '{1,1}', '{2,}'];

function piece(random: Random, depth: number): string {
  if (random.chance(4)) return random.pick(['^', '$', '\\y', '\\m', '\\M']);
  if (depth > 0 && random.chance(6)) return `(?${random.pick(['=', '!', '<=', '<!'])}${pattern(random, depth - 1)})`;
  const isGroup = depth > 0 && random.chance(45);
  const atom = isGroup ? `${random.pick(['(', '(', '(?:'])}${pattern(random, depth - 1)})` : random.pick(CHARACTERS);
  const quantifier = random.pick(QUANTIFIERS);
  return atom + quantifier + (quantifier && random.chance(25) ? '?' : '');
}

function pattern(random: Random, depth: number): string {
  const branch = (): string => random.list(1, 3, () => piece(random, depth)).join('');
  return random.chance(25) ? `${branch()}|${branch()}` : branch();
}

export function matchingQuery(random: Random): string {
  const repeated = (): string => `(${pattern(random, 1)})${piece(random, 0)}\\1${random.pick(['', '', '+', '?'])}`;
  const written = random.chance(20) ? repeated() : pattern(random, 2);
  const texts = random.list(4, 4, () => random.list(0, 8, () => random.pick([...'aaabb 😀'])).join(''));
  return `SELECT ${texts.map((text) => `regexp_substr('${text}', '${written}'), regexp_match('${text}', '${written}')`).join(', ')}`;
}
