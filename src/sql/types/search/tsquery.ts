// The text and binary forms of tsquery, and its order.

import type { ByteWriter } from '../../../base/bytes.ts';
import { chargeSteps } from '../../../base/task.ts';
import { badBinary } from '../array-members.ts';
import { writeTextKey } from '../string.ts';
import type { Type } from '../type.ts';
import { quoted } from '../value-errors.ts';
import { checksumOf } from './letters.ts';
import { BinaryInput, orderByKey, packedType, tooLarge } from './packing.ts';
import {
  type Connective,
  checkDistance,
  checkNodeCount,
  connect,
  nodesOf,
  type Operand,
  operandsOf,
  packQuery,
  type Query,
  unpackQuery,
} from './query-tree.ts';
import { LEXEME_BYTES, quoteLexeme, WEIGHTS, WordReader, writeUint16 } from './tsvector.ts';

const PRECEDENCE = { '|': 1, '&': 2, '<': 3, '!': 4 };

/** By their numbers in the binary form, from 1. */
export const OPERATORS = ['!', '&', '|', '<'] as const;

/** `expand` says what each operand stands for. */
export function parseQuery(input: string, expand: (operand: Operand) => Query): Query | undefined {
  const reader = new WordReader(input, 'tsquery');
  let count = 0;

  function operand(): Query {
    checkNodeCount(++count);
    const next = reader.peek();
    if (next === undefined) throw reader.error('no operand');
    if (reader.match(/!/y)) return { kind: '!', right: operand() };
    if (reader.match(/\(/y)) {
      const inner = expression(0);
      if (!reader.match(/\)/y)) throw reader.error();
      return inner;
    }
    if (':&|)<'.includes(next)) throw reader.error();
    const lexeme = reader.word(':!&|()<');
    const flags = reader.match(/:[a-d*]*/iy)?.[0].toUpperCase() ?? '';
    const weights = [...WEIGHTS].reduce((bits, letter, at) => (flags.includes(letter) ? bits | (1 << at) : bits), 0);
    return expand({ kind: 'word', lexeme, weights, isPrefix: flags.includes('*') });
  }

  function expression(above: number): Query {
    for (let left = operand(); ; ) {
      const kind = reader.peek();
      if ((kind !== '|' && kind !== '&' && kind !== '<') || PRECEDENCE[kind] <= above) return left;
      const symbol = reader.match(/[&|]|<(?:-|(\d+))>(?!$)/y);
      if (!symbol) throw reader.error();
      const distance = symbol[1] === undefined ? undefined : checkDistance(Number(symbol[1]));
      left = connect(kind, left, expression(PRECEDENCE[kind]), distance);
    }
  }

  if (reader.peek() === undefined) return undefined;
  const query = expression(0);
  if (reader.peek() !== undefined) throw reader.error();
  return query;
}

function symbolOf({ kind, distance }: Connective): string {
  return kind !== '<' ? kind : `<${distance === 1 ? '-' : distance}>`;
}

export function formatQuery(query: Query, above = 0): string {
  if (query.kind === 'word') {
    const letters = [3, 2, 1, 0].map((weight) => (query.weights & (1 << weight) ? WEIGHTS[weight] : ''));
    const flags = (query.isPrefix ? '*' : '') + letters.join('');
    return quoteLexeme(query.lexeme) + (flags && `:${flags}`);
  }
  const own = PRECEDENCE[query.kind];
  if (query.kind === '!') return `!${formatQuery(query.right, own)}`;
  // A phrase to the right of another keeps its parentheses.
  const text = `${formatQuery(query.left, own)} ${symbolOf(query)} ${formatQuery(query.right, query.kind === '<' ? own + 1 : own)}`;
  return own < above ? `( ${text} )` : text;
}

function receive(bytes: Buffer): string {
  const input = new BinaryInput(bytes);
  let left = input.uint(4);
  checkNodeCount(left);
  chargeSteps(bytes.length);
  function read(): Query {
    if (left-- <= 0) throw badBinary('malformed tsquery: operand not found');
    const tag = input.uint(1);
    if (tag === 1) {
      const [weights, isPrefix, lexeme] = [input.uint(1), input.uint(1) !== 0, input.terminatedText()];
      if (weights > 15 || lexeme === '' || Buffer.byteLength(lexeme) > LEXEME_BYTES)
        throw badBinary('invalid tsquery: bad operand');
      return { kind: 'word', lexeme, weights, isPrefix };
    }
    const kind = tag === 2 ? OPERATORS[input.uint(1) - 1] : undefined;
    if (!kind) throw badBinary('invalid tsquery: unrecognized operator');
    const distance = kind === '<' ? checkDistance(input.uint(2)) : 0;
    const right = read();
    return kind === '!' ? { kind, right } : connect(kind, read(), right, distance);
  }
  const query = left > 0 ? read() : undefined;
  if (left > 0) throw badBinary('malformed tsquery: extra nodes');
  return input.finish(packQuery(query));
}

function send(packed: string, out: ByteWriter): void {
  const nodes = nodesOf(unpackQuery(packed));
  out.int32(nodes.length);
  for (const node of nodes) {
    if (node.kind === 'word') {
      for (const byte of [1, node.weights, Number(node.isPrefix)]) out.uint8(byte);
      writeTextKey(node.lexeme, out);
    } else {
      out.uint8(2);
      out.uint8(OPERATORS.indexOf(node.kind) + 1);
      if (node.kind === '<') writeUint16(node.distance, out);
    }
  }
}

function writeNodeKey(node: Query, out: ByteWriter): void {
  out.uint8(node.kind === 'word' ? OPERATORS.length + 1 : OPERATORS.length - OPERATORS.indexOf(node.kind));
  if (node.kind === 'word') {
    out.int32(checksumOf(node.lexeme) ^ 0x7fffffff);
    writeTextKey(node.lexeme, out);
    return;
  }
  writeNodeKey(node.right, out);
  if (node.kind !== '!') writeNodeKey(node.left, out);
  if (node.kind === '<') writeUint16(~node.distance, out);
}

/** As in PostgreSQL, weights and prefixes play no part. */
function writeKey(packed: string, out: ByteWriter): void {
  const query = unpackQuery(packed);
  const nodes = nodesOf(query);
  chargeSteps(4 * packed.length);
  out.int32(nodes.length);
  out.int32(operandsOf(query).reduce((bytes, { lexeme }) => bytes + Buffer.byteLength(lexeme) + 1, 0));
  if (query) writeNodeKey(query, out);
}

export const tsquery: Type<string> = {
  ...packedType(3615, 'tsquery'),
  order: orderByKey(writeKey),
  parse: (input) =>
    packQuery(
      parseQuery(input, (operand) => {
        if (Buffer.byteLength(operand.lexeme) <= LEXEME_BYTES) return operand;
        throw tooLarge(`word is too long in tsquery: ${quoted(input)}`);
      }),
    ),
  format(packed) {
    const query = unpackQuery(packed);
    return query ? formatQuery(query) : '';
  },
  receive,
  send,
};
