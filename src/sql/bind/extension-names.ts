// Finding the operators and operator classes of the extensions that a database has created.

import type { A_Expr, Node } from '@pgsql/types';
import { EXTENSIONS, extensionsWithOperator } from '../functions/extensions/available.ts';
import { resolveOperator } from '../functions/lookup/resolve.ts';
import type { OperatorClass } from '../functions/operator-class.ts';
import type { PausingRoutine, Resolved, ScalarRoutine } from '../functions/routine.ts';
import type { NameEnvironment } from '../plan/statement.ts';
import { quoteName } from '../schema/identifiers.ts';
import { CATALOG_NAMESPACE, type Extension, type Oid } from '../schema/objects.ts';
import type { Type } from '../types/type.ts';
import type { Binding } from './binding.ts';
import { builtinName, nameParts } from './names.ts';

/** A stored definition has the oid of its operator's extension, or 0 for none, which no text parses to. */
export interface OperatorNode extends Pick<A_Expr, 'name'> {
  readonly extensionOid?: Oid;
}

function isReached({ namespace }: Extension, qualifier: string | undefined, env: NameEnvironment): boolean {
  const { name } = env.schema.get('namespace', namespace);
  return qualifier === undefined
    ? namespace === CATALOG_NAMESPACE.oid || env.searchPath.includes(name)
    : qualifier === name;
}

/** Without its schema if that is pg_catalog or an extension's. With any other it names no operator. */
export function operatorSymbol(nodes: readonly Node[] | undefined, env: NameEnvironment): string {
  const [qualifier, symbol] = nameParts(nodes);
  const isExtended = (name: string): boolean => {
    const extension = env.schema.extension(name);
    return extension !== undefined && isReached(extension, qualifier, env);
  };
  return nodes?.length === 2 && [...EXTENSIONS.keys()].some(isExtended) ? symbol : builtinName(nodes);
}

export function findOperator(
  symbol: string,
  types: readonly Type[],
  node: OperatorNode,
  binding: Binding,
): Resolved<ScalarRoutine | PausingRoutine> {
  const { env } = binding;
  const owners = new Map<ScalarRoutine | PausingRoutine, Oid>();
  for (const { name, operators = [] } of extensionsWithOperator(symbol)) {
    const extension = env.schema.extension(name);
    if (!extension) continue;
    const { extensionOid } = node;
    binding.usesSearchPath ||= extensionOid === undefined;
    if (
      extensionOid === undefined
        ? !isReached(extension, nameParts(node.name).at(-2), env)
        : extensionOid !== extension.oid
    )
      continue;
    for (const operator of operators) if (operator.name === symbol) owners.set(operator, extension.oid);
  }
  const found = resolveOperator(symbol, types, [...owners.keys()]);
  const owner = owners.get(found.routine);
  if (owner) binding.trace?.operators.set(node, owner);
  return found;
}

/** `name` with its schema, unless the search path has that. */
export function memberName(extension: Oid, name: string, env: NameEnvironment): string {
  const object = env.schema.get('extension', extension);
  return isReached(object, undefined, env)
    ? name
    : `${quoteName(env.schema.get('namespace', object.namespace).name)}.${name}`;
}

export function findOperatorClass(
  parts: readonly string[],
  method: string,
  env: NameEnvironment,
): (OperatorClass & { readonly extension: Oid }) | undefined {
  for (const { name, operatorClasses = [] } of EXTENSIONS.values()) {
    const found = operatorClasses.find((each) => each.name === parts.at(-1) && each.method === method);
    const extension = found && env.schema.extension(name);
    if (extension && isReached(extension, parts.at(-2), env)) return { ...found, extension: extension.oid };
  }
  return undefined;
}
