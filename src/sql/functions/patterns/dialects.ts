// POSIX's basic and extended regular expressions, rewritten as advanced ones.

export type Dialect = 'advanced' | 'extended' | 'basic';

/** A bracket expression, an escaped character, or any other. */
const TOKEN = /\[\^?\]?(?:\[([:.=]).*?(?:\1\]|$)|[^\]])*\]?|\\.?|./gsu;

function literally(character: string): string {
  return /[\p{L}\d]/u.test(character) ? character : `\\${character}`;
}

function fromExtended(token: string, previous: string | undefined): string {
  if (token.length > 1 && token[0] === '\\') return literally(token.slice(1));
  // Neither `(?` nor a lazy quantifier exists there, so this makes them the errors that they are.
  return token === '?' && previous !== undefined && '(*+?'.includes(previous) ? '*' : token;
}

function fromBasic(token: string, at: number, tokens: readonly string[]): string {
  const opens = (i: number): boolean => i === 0 || tokens[i - 1] === '\\(';
  if (token === '\\<' || token === '\\>') return token === '\\<' ? '\\m' : '\\M';
  if (/^\\[(){}]$/.test(token)) return token[1];
  if (/^\\[1-9]$/.test(token)) return `${token}(?#)`;
  if (token.length > 1 && token[0] === '\\') return literally(token.slice(1));
  const isPlain =
    '+?|(){}'.includes(token) ||
    (token === '^' && !opens(at)) ||
    (token === '$' && at < tokens.length - 1 && tokens[at + 1] !== '\\)') ||
    (token === '*' && (opens(at) || (tokens[at - 1] === '^' && opens(at - 1))));
  return isPlain ? `\\${token}` : token;
}

export function asAdvanced(pattern: string, dialect: Exclude<Dialect, 'advanced'>): string {
  const tokens = pattern.match(TOKEN) ?? [];
  const rewritten = tokens.map((token, at) => {
    if (token[0] === '[') return token.replaceAll('\\', '\\\\');
    return dialect === 'basic' ? fromBasic(token, at, tokens) : fromExtended(token, tokens[at - 1]);
  });
  return rewritten.join('');
}
