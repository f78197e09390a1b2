// Any JSON text as jsonb prints it, in one pass. A tree between the two would cost more than both.

import { checkValueSize } from '../value-errors.ts';
import { checkDepth } from './budget.ts';
import { decodeString, JsonScanner } from './scanner.ts';
import { inKeyOrder, readNumber } from './tree.ts';

function stringText(token: string): string {
  return token.includes('\\') ? JSON.stringify(decodeString(token)) : token;
}

function valueText(scanner: JsonScanner, depth: number): string {
  const kind = scanner.kind();
  if (kind === 'string') return stringText(scanner.raw());
  if (kind === 'number') return readNumber(scanner);
  if (kind !== 'array' && kind !== 'object') return scanner.raw();
  checkDepth(depth);
  return kind === 'array' ? arrayText(scanner, depth) : objectText(scanner, depth);
}

// Adding strings only links them, whereas `join` would copy a nested value again at each level.

function arrayText(scanner: JsonScanner, depth: number): string {
  let text = '';
  for (let more = scanner.enter(); more; more = scanner.more('array')) {
    text += text === '' ? valueText(scanner, depth + 1) : `, ${valueText(scanner, depth + 1)}`;
  }
  return `[${text}]`;
}

function objectText(scanner: JsonScanner, depth: number): string {
  const members: [key: string, text: string][] = [];
  for (let more = scanner.enter(); more; more = scanner.more('object')) {
    const token = scanner.rawKey();
    members.push([decodeString(token), `${stringText(token)}: ${valueText(scanner, depth + 1)}`]);
  }
  let text = '';
  for (const member of inKeyOrder(members, scanner.budget)) text += text === '' ? member[1] : `, ${member[1]}`;
  return `{${text}}`;
}

export function parseJsonb(text: string): string {
  const scanner = new JsonScanner(text);
  const canonical = valueText(scanner, 1);
  scanner.expectEnd();
  checkValueSize(canonical.length);
  // Reading a character makes V8 copy the linked pieces into one string, so that they can be collected.
  canonical.charCodeAt(0);
  return canonical;
}
