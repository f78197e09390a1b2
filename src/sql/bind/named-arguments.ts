// Arguments given by name, for the functions that applications call so.

import type { Node } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { constant } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import { Types } from '../types/registry/builtin.ts';
import { bindExpression } from './expressions.ts';
import type { Scope } from './scope.ts';

const PARAMETERS = new Map([
  ['make_interval', ['years', 'months', 'weeks', 'days', 'hours', 'mins', 'secs']],
  ['make_date', ['year', 'month', 'day']],
  ['jsonb_set', ['jsonb_in', 'path', 'replacement', 'create_if_missing']],
  ['jsonb_insert', ['jsonb_in', 'path', 'replacement', 'insert_after']],
]);

/** In the order of the function's parameters. */
export function bindArguments(name: string, nodes: readonly Node[], scope: Scope): Expression[] {
  if (!nodes.some((node) => 'NamedArgExpr' in node)) return nodes.map((node) => bindExpression(node, scope));
  const parameters = PARAMETERS.get(name);
  if (!parameters) throw unsupported(`named arguments of ${name}`);
  const mismatch = (): SqlError =>
    new SqlError(SqlState.undefinedFunction, `function ${name} takes the arguments ${parameters.join(', ')}`);
  const args: Expression[] = [];
  const named = new Set<string>();
  for (const [position, node] of nodes.entries()) {
    if (!('NamedArgExpr' in node)) {
      if (named.size > 0) throw new SqlError(SqlState.syntaxError, 'positional argument cannot follow named argument');
      args[position] = bindExpression(node, scope);
      continue;
    }
    const { name: label = '', arg } = node.NamedArgExpr;
    if (named.has(label)) throw new SqlError(SqlState.syntaxError, `argument name "${label}" used more than once`);
    named.add(label);
    const at = parameters.indexOf(label);
    if (at < 0 || args[at]) throw mismatch();
    args[at] = bindExpression(arg, scope);
  }
  // Only make_interval has defaults before its last parameter.
  if (name !== 'make_interval' && args.length > nodes.length) throw mismatch();
  return Array.from(args, (arg) => arg ?? constant(0, Types.int4));
}
