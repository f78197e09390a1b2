// The default parser, which cuts a document into words, numbers, addresses, paths and tags.
// A URL or a hyphenated word is given whole and then in its parts.

import { spend } from '../../../base/task.ts';
import type { TokenType } from '../../schema/text-search.ts';
import { isHighSurrogate } from '../../types/string.ts';

export interface Token {
  readonly type: TokenType;
  readonly text: string;
}

/** No pattern looks further than this, so a longer token is cut. A word of half the length is already not indexed. */
const REACH = 4096;
const TAG_REACH = 65_536;

const sticky = (source: string): RegExp => new RegExp(source, 'uy');

const LETTER = String.raw`(?![0-9])[\p{Alphabetic}\p{Nd}]`;
const INNER = String.raw`[\p{Alphabetic}\p{Nd}\p{Mn}\p{Me}\p{Mc}]`;
const LABELS = '[A-Za-z0-9]+(?:[._-][A-Za-z0-9]+)*';
const HOST_NAME = String.raw`${LABELS}\.[A-Za-z]{2,}(?![A-Za-z0-9])(?::\d+)?`;
const DOTS = String.raw`/(?:(?:\.\.?|~)/)*`;
const PATH_REST = String.raw`(?:\.\w[\w\-]*|${DOTS}[.~]?\w[\w\-]*)*(?:${DOTS}\.\.(?=[/\s]|$))?`;

const WORD = sticky(String.raw`[\p{Alphabetic}\p{Nd}]${INNER}*`);
const HYPHENATED = sticky(String.raw`(?:-\d*${LETTER}${INNER}*)+`);
const NAME = sticky(LABELS);
const HOST = sticky(HOST_NAME);
const AT_HOST = sticky(`@${HOST_NAME}`);
const URL_PATH = /\/[!#-;=?-[\]_a-z~]*/y;
const PATH = sticky(PATH_REST);
const PATH_START = /~\w[\w-]*|(?:~|\.\.?)(?=\/)/y;
const PARENT = /\.\.(?=[/\s]|$)/y;
const VERSION = /\d+(?:\.\d+){2,}/y;
const NUMBER = /[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?/y;
const EXPONENT = /\d+[eE][-+]?\d/y;
const ENTITY = /&(?:[A-Za-z:_][\p{Alphabetic}\d:_.-]*|#\d+|#[xX][\da-fA-F]+);/uy;
const BLANK = /.[^\p{Alphabetic}\p{Nd}<\-+&/]*/suy;
const UNTIL_TAG = /.[^<]*/sy;
const ATTRIBUTES = String.raw`(?:[\w=\-#/:.&?%~\s]|'(?:[^'\\]|\\[^])*'|"(?:[^"\\]|\\[^])*")*>`;
const TAG = sticky(
  String.raw`<(?:!--[^]*?-->|(?:![dD]|\?x)${ATTRIBUTES}|(?:/[A-Za-z]|[A-Za-z:_])[\p{Alphabetic}\d:_.\-]*(?:/?>|\s${ATTRIBUTES}))`,
);
const SCRIPT = /<(\/?)(?:script|style)[\s>]/iy;

/** Where the match ends, which is `at` if there is none. */
function endOf(pattern: RegExp, text: string, at = 0): number {
  pattern.lastIndex = at;
  return pattern.test(text) ? pattern.lastIndex : at;
}

/** 0 for ASCII letters, 1 for any letters, and 2 with digits. */
function classOf(word: string): number {
  return /^[A-Za-z-]*$/.test(word) ? 0 : /\d/.test(word) ? 2 : 1;
}

const WORDS = ['asciiword', 'word', 'numword'] as const;
const COMPOUNDS = ['asciihword', 'hword', 'numhword'] as const;
const PARTS = ['hword_asciipart', 'hword_part', 'hword_numpart'] as const;

function isAsciiLetter(code: number): boolean {
  return (code | 0x20) >= 0x61 && (code | 0x20) <= 0x7a;
}

class Parser {
  private at = 0;
  private isInScript = false;
  /** A run of labels that holds no address is searched only once. */
  private noAddressUntil = 0;

  constructor(private readonly document: string) {}

  *tokens(): Generator<Token> {
    while (this.at < this.document.length) {
      const token = this.plain() ?? this.next();
      const { type, text } = token;
      this.at += text.length;
      yield token;
      if (type === 'url') {
        const slash = text.indexOf('/');
        yield { type: 'host', text: text.slice(0, slash) };
        yield { type: 'url_path', text: text.slice(slash) };
      } else if (type === 'asciihword' || type === 'hword' || type === 'numhword') {
        for (const part of text.split(/(-)/)) yield { type: part === '-' ? 'blank' : PARTS[classOf(part)], text: part };
        // The hyphen before a number that follows is no sign.
        if (endOf(/-\d/y, this.document, this.at) > this.at) yield { type: 'blank', text: this.document[this.at++] };
      }
    }
  }

  /** Most of a document is ASCII words with one space between them. */
  private plain(): Token | undefined {
    const { document, at } = this;
    if (this.isInScript) return undefined;
    if (document[at] === ' ')
      return isAsciiLetter(document.charCodeAt(at + 1)) ? { type: 'blank', text: ' ' } : undefined;
    let end = at;
    while (end - at < REACH && isAsciiLetter(document.charCodeAt(end))) end++;
    spend((end - at) >> 4);
    return end > at && (end === document.length || document[end] === ' ')
      ? { type: 'asciiword', text: document.slice(at, end) }
      : undefined;
  }

  private ahead(length: number): string {
    const end = this.at + length;
    return this.document.slice(this.at, isHighSurrogate(this.document.charCodeAt(end - 1)) ? end + 1 : end);
  }

  private next(): Token {
    const text = this.ahead(this.document[this.at] === '<' ? TAG_REACH : REACH);
    const [type, end] = this.recognise(text) ?? ['blank', endOf(this.isInScript ? UNTIL_TAG : BLANK, text)];
    // A tag or path that came to nothing may have been followed a long way.
    spend(4 + ((type === 'blank' && '</'.includes(text[0]) ? text.length : end) >> 4));
    return { type, text: text.slice(0, end) };
  }

  private recognise(text: string): [TokenType, number] | undefined {
    const found = (type: TokenType, end: number): [TokenType, number] | undefined =>
      end > 0 ? [type, end] : undefined;
    const first = text[0];
    if (first === '<') {
      SCRIPT.lastIndex = 0;
      const script = SCRIPT.exec(text);
      if (script) this.isInScript = script[1] === '';
      return found('tag', endOf(TAG, text));
    }
    if (this.isInScript) return undefined;
    if (first === '&') return found('entity', endOf(ENTITY, text));
    if (first === '-' || first === '+') return endOf(VERSION, text, 1) > 1 ? undefined : this.number(text);
    if (first === '/') return found('file', endOf(PATH, text));
    if (first !== '.' && first !== '~') return this.word(text);
    const start = endOf(PATH_START, text);
    const end = start > 0 ? endOf(PATH, text, start) : 0;
    return found('file', end > start || /^~\w/.test(text) ? end : endOf(PARENT, text));
  }

  private number(text: string): [TokenType, number] | undefined {
    if (endOf(VERSION, text) > 0) return ['version', endOf(VERSION, text)];
    const written = text.slice(0, endOf(NUMBER, text));
    if (written === '') return undefined;
    const whole = /^\d/.test(written) ? 'uint' : 'int';
    return [/e/i.test(written) ? 'sfloat' : written.includes('.') ? 'float' : whole, written.length];
  }

  private address(text: string): [TokenType, number] | undefined {
    if (this.at < this.noAddressUntil) return undefined;
    const name = endOf(NAME, text);
    spend(name >> 3);
    if (name > 0 && endOf(AT_HOST, text, name) > name) return ['email', endOf(AT_HOST, text, name)];
    const host = endOf(HOST, text);
    const url = endOf(URL_PATH, text, host);
    if (host > 0) return url > host + 1 ? ['url', url] : ['host', host];
    this.noAddressUntil = this.at + name;
    return undefined;
  }

  private word(text: string): [TokenType, number] | undefined {
    const end = endOf(WORD, text);
    if (end === 0) return undefined;
    if (endOf(EXPONENT, text) > 0) return this.number(text);
    const address = this.address(text);
    if (address) return address;
    const word = text.slice(0, end);
    const wordClass = classOf(word);
    const isNumber = /^\d+$/.test(word);
    if (wordClass === 2 && endOf(AT_HOST, text, end) > end) return ['email', endOf(AT_HOST, text, end)];
    if (wordClass === 0 && text.startsWith('://', end)) return ['protocol', end + 3];
    const path = wordClass === 1 || (isNumber && text[end] !== '/') ? end : endOf(PATH, text, end);
    if (path > end) return ['file', path];
    if (isNumber) return this.number(text);
    const compound = endOf(HYPHENATED, text, end);
    return compound > end ? [COMPOUNDS[classOf(text.slice(0, compound))], compound] : [WORDS[wordClass], end];
  }
}

/** It spends for its own work, and the caller may pause after any token. */
export function tokensOf(document: string): Generator<Token> {
  return new Parser(document).tokens();
}
