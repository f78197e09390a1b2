// Metaphone, in the variant whose codes PostgreSQL gives. The libraries' codes differ, and applications store them.

/** What is matched at a place, and its sound. The first rule that matches applies, and passes over what it matched. */
type Rule = readonly [pattern: RegExp, sound: string];

const FIRST: readonly Rule[] = [
  [/AE/y, 'E'],
  [/[GKP]N/y, 'N'],
  [/WR/y, 'R'],
  [/WH/y, 'H'],
  [/W[AEIOU]/y, 'W'],
  [/X/y, 'S'],
  ...Array.from('AEIOU', (vowel): Rule => [new RegExp(vowel, 'y'), vowel]),
];

const LATER: readonly Rule[] = [
  [/(?<=M)B/y, ''],
  [/CI(?=A)/y, 'X'],
  [/(?<=S)C[EIY]/y, ''],
  [/C[EIY]/y, 'S'],
  [/CH(?=R)|(?<=S)CH/y, 'K'],
  [/CH/y, 'X'],
  [/DG(?=[EIY])/y, 'J'],
  [/(?<=[BDH]..|H...)G(?=H)/y, ''],
  [/GH/y, 'F'],
  [/G(?=N(?![A-Z])|NED)/y, ''],
  [/G(?=[EIY])/y, 'J'],
  [/(?<![CGPST])H(?=[AEIOU])/y, 'H'],
  [/(?<=C)K/y, ''],
  [/P(?=H)/y, 'F'],
  [/[ST](?=I[OA])|SH|SCH(?=W)/y, 'X'],
  [/TH/y, '0'],
  [/[HWY](?![AEIOU])|H/y, ''],
];

const PLAIN: Readonly<Record<string, string>> = { C: 'K', D: 'T', G: 'K', Q: 'K', V: 'F', X: 'KS', Z: 'S' };

function apply(rules: readonly Rule[], word: string, at: number): [sound: string, end: number] | undefined {
  for (const [pattern, sound] of rules) {
    pattern.lastIndex = at;
    if (pattern.test(word)) return [sound, pattern.lastIndex];
  }
  return undefined;
}

/** `word` is in upper case. */
export function metaphone(word: string, length: number): string {
  const start = word.search(/[A-Z]/);
  if (start < 0) return '';
  let [code, at] = apply(FIRST, word, start) ?? ['', start];
  while (at < word.length && code.length < length) {
    const letter = word[at];
    const isSilent = !/[B-DF-HJ-NP-TV-Z]/.test(letter) || (letter === word[at - 1] && letter !== 'C');
    const [sound, end] = isSilent ? ['', at + 1] : (apply(LATER, word, at) ?? [PLAIN[letter] ?? letter, at + 1]);
    code += sound;
    at = end;
  }
  return code.slice(0, length);
}
