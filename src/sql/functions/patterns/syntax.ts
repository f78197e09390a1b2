// Translates PostgreSQL's regular expressions into RE2's. Every character is spelt out, so RE2's own syntax and its
// Unicode case folding never apply.

import { SqlError, SqlState, unsupported } from '../../../base/errors.ts';
import { LIMITS, overLimit } from '../../../base/limits.ts';
import { invalidParameter } from '../../types/errors.ts';

interface Options {
  ignoresCase: boolean;
  dotStopsAtNewline: boolean;
  anchorsAtNewline: boolean;
  isExpanded: boolean;
  isLiteral: boolean;
}

const NEWLINE_SENSITIVE = { dotStopsAtNewline: true, anchorsAtNewline: true };
const FLAGS: Record<string, Partial<Options>> = {
  c: { ignoresCase: false },
  i: { ignoresCase: true },
  m: NEWLINE_SENSITIVE,
  n: NEWLINE_SENSITIVE,
  p: { dotStopsAtNewline: true, anchorsAtNewline: false },
  w: { dotStopsAtNewline: false, anchorsAtNewline: true },
  s: { dotStopsAtNewline: false, anchorsAtNewline: false },
  q: { isLiteral: true },
  t: { isExpanded: false },
  x: { isExpanded: true },
  g: {},
};

const CLASS_ESCAPES: Record<string, string> = {
  d: 'digit',
  s: 'space',
  w: 'word',
  D: '^digit',
  S: '^space',
  W: '^word',
};
const CHARACTER_ESCAPES: Record<string, number> = { a: 7, b: 8, B: 0x5c, e: 0x1b, f: 12, n: 10, r: 13, t: 9, v: 11 };
const CONSTRAINT_ESCAPES: Record<string, string> = { A: '\\A', Z: '\\z', y: '\\b', Y: '\\B' };
const CLASS_NAMES = /^(?:alnum|alpha|ascii|blank|cntrl|digit|graph|lower|print|punct|space|upper|word|xdigit)$/;
const MAX_REPETITIONS = 255;

interface Translation {
  readonly source: string;
  /** Where PostgreSQL would prefer the shortest match: the same, with every quantifier lazy. */
  readonly shortestSource?: string;
}

export function invalidRegex(problem: string): SqlError {
  return new SqlError(SqlState.invalidRegularExpression, `invalid regular expression: ${problem}`);
}

export function checkPatternSize(size: number): void {
  if (size > LIMITS.regexSize) throw overLimit('the size of a regular expression', size, LIMITS.regexSize);
}

function spell(code: number): string {
  return `\\x{${code.toString(16)}}`;
}

class Translator {
  private at = 0;
  private readonly options: Partial<Options> = {};
  /** Atoms, counting each as often as it may be repeated. */
  private size = 0;
  private prefers: 'longest' | 'shortest' | undefined;

  constructor(
    private readonly pattern: string,
    flags: string,
  ) {
    this.applyFlags(flags, (flag) => invalidParameter(`invalid regular expression option: "${flag}"`));
    if (this.options.isLiteral) return;
    if (this.take(/\*\*\*=/y)) this.options.isLiteral = true;
    else {
      const embedded = this.take(/(?:\*\*\*:)?(?:\(\?([a-z]+)\))?/y)?.[1] ?? '';
      this.applyFlags(embedded, () => invalidRegex('invalid embedded option'));
    }
  }

  translate(): Translation {
    if (this.options.isLiteral) {
      const characters = [...this.pattern.slice(this.at)];
      return { source: characters.map((character) => this.literal(character.codePointAt(0) as number)).join('') };
    }
    const marked = this.alternatives(0);
    if (this.at < this.pattern.length) throw invalidRegex('parentheses () not balanced');
    // A greedy quantifier is followed by a space, which nothing else in the translation is.
    const source = marked.replaceAll(' ', '');
    return this.prefers === 'shortest' ? { source, shortestSource: marked.replaceAll(' ', '?') } : { source };
  }

  private applyFlags(flags: string, refusal: (flag: string) => SqlError): void {
    for (const flag of flags) {
      if (flag === 'b' || flag === 'e') throw unsupported('the basic and extended syntaxes of regular expressions');
      if (!FLAGS[flag]) throw refusal(flag);
      Object.assign(this.options, FLAGS[flag]);
    }
  }

  private take(token: RegExp): RegExpExecArray | null {
    token.lastIndex = this.at;
    const match = token.exec(this.pattern);
    if (match) this.at = token.lastIndex;
    return match;
  }

  private takeCharacter(): number {
    return this.take(/./suy)?.[0].codePointAt(0) ?? -1;
  }

  private skipComments(): void {
    this.take(this.options.isExpanded ? /(?:[ \t-\r]|#.*|\(\?#[^)]*\))*/y : /(?:\(\?#[^)]*\))*/y);
  }

  /** The first quantifier decides between longest and shortest, unless it is one of several alternatives. */
  private alternatives(depth: number): string {
    if (depth > LIMITS.regexDepth) throw overLimit('the nesting of a regular expression', depth, LIMITS.regexDepth);
    const before = this.prefers;
    let result = '';
    for (this.skipComments(); !this.take(/(?=\)|$)/y); this.skipComments()) {
      if (this.take(/\|/y)) {
        result += '|';
        this.prefers = before ?? 'longest';
      } else result += this.constraint() ?? this.repetition(depth);
    }
    return result;
  }

  private constraint(): string | undefined {
    const anchor = this.take(/[$^]/y)?.[0];
    if (anchor) return this.options.anchorsAtNewline ? `(?m:${anchor})` : anchor;
    // The start or end of a word is just a boundary where the pattern itself demands a word character beside it.
    if (this.take(/\\m(?=(?:\w|\\[wd])(?![*?{]))|(?<=(?:(?<!\\)\w|\\[wd])\+?)\\M/y)) return '\\b';
    if (this.take(/\\[mM]|\[\[:[<>]:\]\]/y))
      throw unsupported('this use of \\m or \\M in a regular expression (try \\y)');
    if (this.take(/\(\?<?[=!]/y)) throw unsupported('lookahead and lookbehind in regular expressions');
    const letter = this.take(/\\([AZyY])/y)?.[1];
    return letter && CONSTRAINT_ESCAPES[letter];
  }

  private repetition(depth: number): string {
    const { size, prefers } = this;
    const atom = this.atom(depth);
    this.skipComments();
    const quantifier = this.take(/(?:[*+?]|\{(\d+)(,\d*)?\})(\?)?/y);
    if (!quantifier) {
      if (this.take(/\{\d/y)) throw invalidRegex('invalid repetition count(s)');
      return atom;
    }
    const [token, least, range, lazy] = quantifier;
    const min = Number(least ?? 1);
    const max = Number(range?.slice(1) || min);
    if (min > max || max > MAX_REPETITIONS) throw invalidRegex('invalid repetition count(s)');
    this.size = size + (this.size - size) * Math.max(max, 1);
    checkPatternSize(this.size);
    if (!least || range) this.prefers = prefers ?? (lazy ? 'shortest' : 'longest');
    // A lazy `{1,1}?` has no choice of its own, and makes what it holds as short as it can be.
    const body = lazy && range && min === max ? atom.replaceAll(' ', '?') : atom;
    return body + token.replace(/\d+/g, (count) => String(Number(count))) + (lazy ? '' : ' ');
  }

  private atom(depth: number): string {
    this.size++;
    if (this.take(/[*+?]|\{\d/y)) throw invalidRegex('quantifier operand invalid');
    const opening = this.take(/\((?:\?:)?/y)?.[0];
    if (opening) {
      const inner = this.alternatives(depth + 1);
      if (!this.take(/\)/y)) throw invalidRegex('parentheses () not balanced');
      return `${opening}${inner})`;
    }
    if (this.take(/\./y)) return this.options.dotStopsAtNewline ? '.' : '(?s:.)';
    if (this.take(/\[/y)) return this.brackets();
    if (this.take(/\\[1-9](?![0-7]{2})/y)) throw unsupported('back references in regular expressions');
    const item = this.item();
    return typeof item === 'string' ? `[${item}]` : this.literal(item);
  }

  /** A character's code, or a class. */
  private item(): number | string {
    if (!this.take(/\\/y)) return this.takeCharacter();
    const numbered = this.take(/x([\da-fA-F]+)|u([\da-fA-F]{4})|U([\da-fA-F]{8})|(0[0-7]{0,2}|[1-3][0-7]{2})|c(.)/sy);
    if (numbered) {
      const [, hex, short, long, octal, control] = numbered;
      const code = control
        ? control.charCodeAt(0) & 0x1f
        : Number.parseInt(octal ?? hex ?? short ?? long, octal ? 8 : 16);
      if (code <= 0x10ffff) return code;
    } else {
      const letter = this.take(/[a-zA-Z\d]|$/y)?.[0];
      if (letter === undefined) return this.takeCharacter();
      if (letter in CLASS_ESCAPES) return `[:${CLASS_ESCAPES[letter]}:]`;
      if (letter in CHARACTER_ESCAPES) return CHARACTER_ESCAPES[letter];
    }
    throw invalidRegex('invalid escape \\ sequence');
  }

  private brackets(): string {
    const isNegated = this.take(/\^/y) !== null;
    let members = '';
    do {
      if (this.at === this.pattern.length) throw invalidRegex('brackets [] not balanced');
      const first = this.bracketItem();
      const isRange = this.take(/-(?=[^\]])/y) !== null;
      const last = isRange ? this.bracketItem() : first;
      if (typeof first === 'string' && !isRange) members += first;
      else if (typeof first === 'number' && typeof last === 'number' && first <= last)
        members += this.range(first, last);
      else throw invalidRegex('invalid character range');
    } while (!this.take(/\]/y));
    return isNegated ? `[^${members}${this.options.dotStopsAtNewline ? '\\n' : ''}]` : `[${members}]`;
  }

  private bracketItem(): number | string {
    if (this.take(/\[[.=]/y)) throw unsupported('collating elements and equivalence classes in regular expressions');
    const name = this.take(/\[:(.*?):\]/y)?.[1];
    if (name === undefined) return this.item();
    if (!CLASS_NAMES.test(name)) throw invalidRegex('invalid character class');
    return this.options.ignoresCase && (name === 'lower' || name === 'upper') ? '[:alpha:]' : `[:${name}:]`;
  }

  private range(first: number, last: number): string {
    const span = (from: number, to: number, shift = 0): string =>
      from <= to ? `${spell(from + shift)}-${spell(to + shift)}` : '';
    if (!this.options.ignoresCase) return span(first, last);
    const asLower = span(Math.max(first, 0x41), Math.min(last, 0x5a), 0x20);
    const asUpper = span(Math.max(first, 0x61), Math.min(last, 0x7a), -0x20);
    return span(first, last) + asLower + asUpper;
  }

  private literal(code: number): string {
    return this.options.ignoresCase ? `[${this.range(code, code)}]` : spell(code);
  }
}

export function translate(pattern: string, flags: string): Translation {
  return new Translator(pattern, flags).translate();
}
