// Follows the tokens of a CREATE statement, to tell whether a semicolon lies within a routine's BEGIN ATOMIC.

import { Token } from './scanner.ts';

export class AtomicBlocks {
  /** How many ENDs are needed to close the body. */
  private open = 0;
  private lastWord = '';

  get isOpen(): boolean {
    return this.open > 0;
  }

  /** For each token that is outside all brackets. */
  follow(token: Token, text: string, start: number, end: number): void {
    const word = end - start > 'atomic'.length ? '' : text.slice(start, end).toLowerCase();
    const isKeyword = token === Token.Word && this.lastWord !== '.' && this.lastWord !== 'as';
    if (isKeyword && (this.isOpen ? word === 'case' : word === 'atomic' && this.lastWord === 'begin')) this.open++;
    else if (isKeyword && word === 'end' && this.isOpen) this.open--;
    this.lastWord = word;
  }
}
