// A jsonpath as PostgreSQL prints it. The text is the value, so it must read back as the same tree.

import { LIMITS, overLimit } from '../../../base/limits.ts';
import { spend } from '../../../base/task.ts';
import { Decimal } from '../numeric/decimal.ts';
import { isPredicate, type JsonPath, type PathNode, type PathStep, STRENGTHS } from './path-tree.ts';
import { encodeString } from './strings.ts';

const STRONGEST = 6;

export function checkPathLength(length: number): void {
  if (length > LIMITS.jsonpathCharacters)
    throw overLimit('the length of a jsonpath', length, LIMITS.jsonpathCharacters);
}

function operand(node: PathNode, parent: PathNode): string {
  return print(node, (STRENGTHS[node.kind] ?? STRONGEST) <= (STRENGTHS[parent.kind] ?? STRONGEST));
}

function print(node: PathNode, isBracketed = false): string {
  spend(2);
  const text = spell(node);
  checkPathLength(text.length);
  return isBracketed && (node.kind in STRENGTHS || node.kind === 'like_regex') ? `(${text})` : text;
}

function spell(node: PathNode): string {
  switch (node.kind) {
    case '$':
    case '@':
    case 'last':
      return node.kind;
    case 'literal':
      return typeof node.value === 'string' ? encodeString(node.value) : String(node.value);
    case 'variable':
      return `$${encodeString(node.name)}`;
    case 'chain': {
      const { head, steps } = node;
      const isBracketed =
        head.kind in STRENGTHS || isPredicate(head) || (head.kind === 'literal' && head.value instanceof Decimal);
      return steps.reduce(
        (text, step) => appended(text, spellStep(step)),
        isBracketed ? `(${print(head)})` : print(head),
      );
    }
    case 'sign':
      return node.sign + operand(node.arg, node);
    case '!':
      return `!(${print(node.arg)})`;
    case 'is unknown':
      return `(${print(node.arg)}) is unknown`;
    case 'exists':
      return `exists (${print(node.arg)})`;
    case 'like_regex':
      return `${operand(node.arg, node)} like_regex ${encodeString(node.pattern)}${node.flags && ` flag "${node.flags}"`}`;
    default:
      return `${operand(node.left, node)} ${node.kind} ${operand(node.right, node)}`;
  }
}

/** An exponent makes a number far longer than it was written, so the length is checked as it grows. */
function appended(text: string, more: string): string {
  checkPathLength(text.length + more.length);
  return text + more;
}

function spellStep(step: PathStep): string {
  switch (step.kind) {
    case 'key':
      return `.${encodeString(step.key)}`;
    case 'members':
      return '.*';
    case 'elements':
      return '[*]';
    case 'subscripts': {
      const listed = step.ranges.reduce(
        (text, [from, to]) => appended(text, `,${print(from)}${to ? ` to ${print(to)}` : ''}`),
        '',
      );
      return `[${listed.slice(1)}]`;
    }
    case 'descendants': {
      const [from, to] = [step.from, step.to].map((level) => (Number.isFinite(level) ? String(level) : 'last'));
      if (from === '0' && to === 'last') return '.**';
      return `.**{${from === to ? from : `${from} to ${to}`}}`;
    }
    case 'filter':
      return `?(${print(step.condition)})`;
    case 'method':
      return `.${step.name}(${step.template === undefined ? step.args.join(',') : encodeString(step.template)})`;
  }
}

export function printPath({ isStrict, root }: JsonPath): string {
  return appended(isStrict ? 'strict ' : '', print(root, true));
}
