// Parses PostgreSQL's regular expressions.

import { SqlError, SqlState, unsupported } from '../../../base/errors.ts';
import { LIMITS, overLimit } from '../../../base/limits.ts';
import { Work } from '../../../base/task.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { classNamed, otherCases, UNICODE_MARK } from './classes.ts';
import { asAdvanced, type Dialect } from './dialects.ts';
import { type Anchor, complement, LAST_CODE_POINT, type Lookaround, type Pattern, type Range, WORD } from './tree.ts';

interface Options {
  ignoresCase: boolean;
  dotStopsAtNewline: boolean;
  anchorsAtNewline: boolean;
  isExpanded: boolean;
  isLiteral: boolean;
  dialect: Dialect;
}

export interface Parsed {
  readonly pattern: Pattern;
  readonly groupCount: number;
  /** Atoms, counting each as often as it may be repeated. */
  readonly size: number;
  /** Each after those within it. */
  readonly lookarounds: readonly Lookaround[];
  readonly characterSets: readonly (readonly Range[])[];
  /** The characters of a word, for the anchors that look for one. */
  readonly word: readonly Range[];
}

const NEWLINE_SENSITIVE = { dotStopsAtNewline: true, anchorsAtNewline: true };
const FLAGS: Record<string, Partial<Options>> = {
  b: { dialect: 'basic', isLiteral: false },
  c: { ignoresCase: false },
  e: { dialect: 'extended', isLiteral: false },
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

const STEPS_PER_RANGE = 64;
const MOST_CASED_LETTERS = 3000;
const CLASS_ESCAPES: Record<string, string> = { d: 'digit', s: 'space', w: 'word' };
const CHARACTER_ESCAPES: Record<string, number> = { a: 7, b: 8, B: 0x5c, e: 0x1b, f: 12, n: 10, r: 13, t: 9, v: 11 };
const ANCHOR_ESCAPES: Record<string, Anchor> = {
  A: 'start',
  Z: 'end',
  y: 'boundary',
  Y: 'no boundary',
  m: 'word start',
  M: 'word end',
};
/** Most of a long pattern is letters and digits that no quantifier follows, which need none of the other tests. */
const PLAIN_CHARACTER = /\w(?=[\w|)])/y;
const NEWLINE: Range = [10, 10];
const MAX_REPETITIONS = 255;

export function invalidRegex(problem: string): SqlError {
  return new SqlError(SqlState.invalidRegularExpression, `invalid regular expression: ${problem}`);
}

export function checkPatternSize(size: number): void {
  if (size > LIMITS.regexSize) throw overLimit('the size of a regular expression', size, LIMITS.regexSize);
}

class Parser {
  private at = 0;
  private readonly options: Partial<Options> = {};
  size = 0;
  groupCount = 0;
  readonly lookarounds: Lookaround[] = [];
  readonly characterSets: (readonly Range[])[] = [];
  /** By number, once each has been closed. */
  private readonly groups: { readonly body: Pattern; readonly size: number; readonly depth: number }[] = [];
  private readonly literals = new Map<number, Pattern>();
  private readonly classes = new Map<readonly Range[], Pattern>();
  private openLookarounds = 0;
  private readonly isUnicode: boolean;
  private readonly work = new Work();
  word = WORD;
  /** Of the groups in the one being read, counting those that a back reference repeats. */
  private deepest = 0;

  constructor(
    private pattern: string,
    flags: string,
  ) {
    this.isUnicode = pattern.startsWith(UNICODE_MARK);
    if (this.isUnicode) this.pattern = pattern.slice(UNICODE_MARK.length);
    this.applyFlags(flags, (flag) => invalidParameter(`invalid regular expression option: "${flag}"`));
    if (this.options.isLiteral) return;
    if (this.take(/\*\*\*=/y)) this.options.isLiteral = true;
    else if (!this.options.dialect) {
      const embedded = this.take(/(?:\*\*\*:)?(?:\(\?([a-z]+)\))?/y)?.[1] ?? '';
      this.applyFlags(embedded, () => invalidRegex('invalid embedded option'));
    }
    const { dialect = 'advanced', isLiteral } = this.options;
    if (dialect !== 'advanced' && !isLiteral)
      [this.pattern, this.at] = [asAdvanced(this.pattern.slice(this.at), dialect), 0];
  }

  parse(): Pattern {
    if (this.options.isLiteral) {
      const characters = [...this.pattern.slice(this.at)];
      return {
        kind: 'sequence',
        parts: characters.map((character) => this.literal(character.codePointAt(0) as number)),
      };
    }
    const whole = this.alternatives(0);
    if (this.at < this.pattern.length) throw invalidRegex('parentheses () not balanced');
    return whole;
  }

  private applyFlags(flags: string, refusal: (flag: string) => SqlError): void {
    for (const flag of flags) {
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

  private alternatives(depth: number): Pattern {
    this.descend(depth);
    const branches: Pattern[] = [];
    do {
      const parts: Pattern[] = [];
      for (this.skipComments(); !this.take(/(?=[)|]|$)/y); this.skipComments()) {
        const plain = this.take(PLAIN_CHARACTER);
        if (plain) {
          this.size++;
          parts.push(this.literal(plain[0].charCodeAt(0)));
          continue;
        }
        const anchor = this.anchor();
        if (anchor) this.size++;
        if (anchor && /word|boundary/.test(anchor)) this.word = classNamed('word', this.isUnicode) ?? WORD;
        parts.push(anchor ? { kind: 'anchor', anchor } : (this.lookaround(depth) ?? this.repetition(depth)));
      }
      if (parts.length === 0) this.size++;
      branches.push({ kind: 'sequence', parts });
    } while (this.take(/\|/y));
    return branches.length > 1 ? { kind: 'choice', parts: branches } : branches[0];
  }

  private anchor(): Anchor | undefined {
    const { anchorsAtNewline } = this.options;
    if (this.take(/\^/y)) return anchorsAtNewline ? 'line start' : 'start';
    if (this.take(/\$/y)) return anchorsAtNewline ? 'line end' : 'end';
    const side = this.take(/\[\[:([<>]):\]\]/y)?.[1];
    if (side) return side === '<' ? 'word start' : 'word end';
    const letter = this.take(/\\([AZyYmM])/y)?.[1];
    return letter === undefined ? undefined : ANCHOR_ESCAPES[letter];
  }

  private descend(depth: number): void {
    if (depth > LIMITS.regexDepth) throw overLimit('the nesting of a regular expression', depth, LIMITS.regexDepth);
    this.deepest = Math.max(this.deepest, depth);
  }

  private enclosed(depth: number): Pattern {
    const body = this.alternatives(depth + 1);
    if (!this.take(/\)/y)) throw invalidRegex('parentheses () not balanced');
    return body;
  }

  private lookaround(depth: number): Lookaround | undefined {
    const opening = this.take(/\(\?(<?)([=!])/y);
    if (!opening) return undefined;
    this.openLookarounds++;
    const body = this.enclosed(depth);
    this.openLookarounds--;
    const look: Lookaround = { kind: 'lookaround', body, isBehind: opening[1] === '<', isNegated: opening[2] === '!' };
    const count = this.lookarounds.push(look);
    if (count <= LIMITS.regexLookarounds) return look;
    throw overLimit('the number of lookarounds in a regular expression', count, LIMITS.regexLookarounds);
  }

  private group(captures: boolean, depth: number): Pattern {
    const number = captures && this.openLookarounds === 0 ? ++this.groupCount : undefined;
    const { size, deepest } = this;
    this.deepest = depth;
    const body = this.enclosed(depth);
    if (number) this.groups[number] = { body, size: this.size - size, depth: this.deepest - depth };
    this.descend(deepest);
    return { kind: 'group', number, body };
  }

  /** Several digits are a character in octal, unless there are that many groups. */
  private reference(depth: number): Pattern | undefined {
    const { at } = this;
    const number = Number(this.take(/\\([1-9]\d*)/y)?.[1] ?? 0);
    if (number === 0 || (number > 9 && number > this.groupCount)) {
      this.at = at;
      return undefined;
    }
    const group = this.openLookarounds === 0 && this.groups[number];
    if (!group) throw invalidRegex('invalid backreference number');
    this.size += group.size;
    checkPatternSize(this.size);
    this.descend(depth + group.depth);
    return {
      kind: 'reference',
      number,
      body: group.body,
      ignoresCase: this.options.ignoresCase ?? false,
      isUnicode: this.isUnicode,
    };
  }

  private repetition(depth: number): Pattern {
    const { size } = this;
    const atom = this.atom(depth);
    this.skipComments();
    const quantifier = this.take(/(?:[*+?]|\{(\d+)(,\d*)?\})(\?)?/y);
    if (!quantifier) {
      if (this.take(/\{\d/y)) throw invalidRegex('invalid repetition count(s)');
      return atom;
    }
    const [token, least, range, lazy] = quantifier;
    const min = Number(least ?? (token[0] === '+' ? 1 : 0));
    const isOpen = least ? range === ',' : token[0] !== '?';
    const counted = least ? Number(range?.slice(1) || min) : 1;
    if (min > counted || counted > MAX_REPETITIONS) throw invalidRegex('invalid repetition count(s)');
    this.size = size + (this.size - size) * Math.max(counted, 1);
    checkPatternSize(this.size);
    const prefers = least && !range ? undefined : lazy ? 'shortest' : 'longest';
    return { kind: 'repetition', body: atom, min, max: isOpen ? Infinity : counted, prefers };
  }

  private atom(depth: number): Pattern {
    this.size++;
    if (this.take(/[*+?]|\{\d/y)) throw invalidRegex('quantifier operand invalid');
    const opening = this.take(/\((?:\?:)?/y)?.[0];
    if (opening) return this.group(opening === '(', depth);
    if (this.take(/\./y)) return this.anyBut([]);
    if (this.take(/\[/y)) return this.brackets();
    const reference = this.reference(depth);
    if (reference) return reference;
    const item = this.item();
    return typeof item === 'number' ? this.literal(item) : this.anyOf(item);
  }

  /** A character's code, or a class. */
  private item(): number | readonly Range[] {
    if (!this.take(/\\/y)) return this.takeCharacter();
    const numbered = this.take(/x([\da-fA-F]+)|u([\da-fA-F]{4})|U([\da-fA-F]{8})|([0-3][0-7]{2}|[0-7]{2}|0)|c(.)/sy);
    if (numbered) {
      const [, hex, short, long, octal, control] = numbered;
      const code = control
        ? control.charCodeAt(0) & 0x1f
        : Number.parseInt(octal ?? hex ?? short ?? long, octal ? 8 : 16);
      if (code <= LAST_CODE_POINT) return code;
    } else {
      const letter = this.take(/[a-zA-Z\d]|$/y)?.[0];
      if (letter === undefined) return this.takeCharacter();
      const ranges = this.classOf(CLASS_ESCAPES[letter.toLowerCase()]);
      if (ranges) return letter in CLASS_ESCAPES ? ranges : complement(ranges);
      if (letter in CHARACTER_ESCAPES) return CHARACTER_ESCAPES[letter];
    }
    throw invalidRegex('invalid escape \\ sequence');
  }

  private brackets(): Pattern {
    const isNegated = this.take(/\^/y) !== null;
    const ranges: Range[] = [];
    do {
      if (this.at === this.pattern.length) throw invalidRegex('brackets [] not balanced');
      const first = this.bracketItem();
      const isRange = this.take(/-(?=[^\]])/y) !== null;
      const last = isRange ? this.bracketItem() : first;
      if (typeof first !== 'number' && !isRange) ranges.push(...first);
      else if (typeof first === 'number' && typeof last === 'number' && first <= last)
        ranges.push(...this.range(first, last));
      else throw invalidRegex('invalid character range');
    } while (!this.take(/\]/y));
    return isNegated ? this.anyBut(ranges) : this.anyOf(ranges);
  }

  private anyBut(ranges: readonly Range[]): Pattern {
    return this.anyOf(complement(this.options.dotStopsAtNewline ? [...ranges, NEWLINE] : ranges));
  }

  private anyOf(written: readonly Range[]): Pattern {
    const known = this.classes.get(written);
    if (known) return known;
    this.work.add(STEPS_PER_RANGE * written.length);
    const ranges = written.length > 1 ? complement(complement(written)) : written;
    const pattern: Pattern = { kind: 'character', ranges };
    this.characterSets.push(ranges);
    this.classes.set(written, pattern);
    return pattern;
  }

  private bracketItem(): number | readonly Range[] {
    const [, kind, name, end] = this.take(/\[([:.=])(.*?)(\1\]|$)/sy) ?? [];
    if (!kind) return this.item();
    if (!end) throw invalidRegex('brackets [] not balanced');
    if (kind !== ':') {
      if ([...name].length === 1) return name.codePointAt(0) as number;
      throw name
        ? unsupported('the names of collating elements in regular expressions')
        : invalidRegex('invalid collating element');
    }
    const ranges = this.classOf(this.options.ignoresCase && (name === 'lower' || name === 'upper') ? 'alpha' : name);
    if (!ranges) throw invalidRegex('invalid character class');
    return ranges;
  }

  private classOf(name: string): readonly Range[] | undefined {
    const ranges = classNamed(name, this.isUnicode);
    this.work.add(4 * (ranges?.length ?? 0));
    return ranges;
  }

  private range(first: number, last: number): Range[] {
    if (this.isUnicode && this.options.ignoresCase) {
      this.work.add(STEPS_PER_RANGE * Math.min(last - first, MOST_CASED_LETTERS));
      return [[first, last], ...otherCases(first, last)];
    }
    const inOtherCase = (from: number, to: number, shift: number): Range[] =>
      this.options.ignoresCase && first <= to && last >= from
        ? [[Math.max(first, from) + shift, Math.min(last, to) + shift]]
        : [];
    return [[first, last], ...inOtherCase(0x41, 0x5a, 0x20), ...inOtherCase(0x61, 0x7a, -0x20)];
  }

  private literal(code: number): Pattern {
    const pattern = this.literals.get(code) ?? this.anyOf(this.range(code, code));
    this.literals.set(code, pattern);
    return pattern;
  }
}

export function parseWhole(written: string, flags: string): Parsed {
  const parser = new Parser(written, flags);
  const pattern = parser.parse();
  const { groupCount, size, lookarounds, characterSets, word } = parser;
  return { pattern, groupCount, size, lookarounds, characterSets, word };
}

export function parseRegex(pattern: string, flags: string): Pattern {
  return new Parser(pattern, flags).parse();
}
