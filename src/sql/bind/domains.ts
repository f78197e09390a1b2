// Holding values to the constraints of domains. The checks become part of the expression that makes the value, so they
// may call any function, and a plan follows a change to a domain as it follows any other.

import { SqlError, SqlState } from '../../base/errors.ts';
import { boundsOf } from '../functions/ranges.ts';
import { scalar } from '../functions/routine.ts';
import { connect, constant, directCall, test } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import { mapArguments } from '../plan/rewrite.ts';
import { argumentsOf } from '../plan/walk.ts';
import type { Check, DomainType } from '../schema/objects.ts';
import type { Schema } from '../schema/schema.ts';
import type { Spans } from '../types/range/spans.ts';
import { arrayOf, Types } from '../types/registry/builtin.ts';
import { baseOf, type Type, type Value } from '../types/type.ts';
import type { Binding } from './binding.ts';
import { coerceArgument } from './coercion.ts';
import { fieldsOf } from './composites.ts';
import { bindExpression } from './expressions.ts';
import { Scope } from './scope.ts';
import { storedNode } from './table-expressions.ts';

/** The column that stands for the value under test. Every test has the same, so that two alike compare as alike. */
const VALUE_ID = -1;

/** True, unless it raises an error. */
export interface DomainTest {
  readonly condition: Expression;
  readonly nodes: number;
}

export function domainViolation(schema: string, dataType: string, message: string, constraint?: string): SqlError {
  const code = constraint === undefined ? SqlState.notNullViolation : SqlState.checkViolation;
  return new SqlError(code, message, { schema, dataType, constraint });
}

/** Its last argument keeps it from being computed when planning. */
const violate = scalar(
  'violate domain',
  [Types.text, Types.text, Types.text, Types.text, 'any'],
  Types.bool,
  (_, schema: string, name: string, message: string, constraint: string | null) => {
    throw domainViolation(schema, name, message, constraint ?? undefined);
  },
  { acceptsNull: true },
);

const tested = scalar('tested value', ['any', Types.bool], 'any', (_, value: Value) => value, { acceptsNull: true });

const bounds = scalar('bounds of range', ['any'], 'any', (_, spans: Spans) => boundsOf(spans));

/** The same value under another name for its type. */
function relabel(value: Expression, type: Type): Expression {
  if (value.type === type) return value;
  return { kind: 'cast', cast: { from: value.type, to: type, context: 'implicit' }, args: [value], type };
}

export function asBase(value: Expression): Expression {
  return relabel(value, baseOf(value.type));
}

/** The domain and those that it is declared over, innermost first. */
export function domainsOf(schema: Schema, type: Type): DomainType[] {
  return type.domain ? [...domainsOf(schema, type.domain.parent), schema.declarationOf(type.oid) as DomainType] : [];
}

export function bindDomainCheck(
  { expression }: Pick<Check, 'expression'>,
  value: Expression,
  binding: Binding,
): Expression {
  const condition = bindExpression(storedNode(expression, [value]), Scope.root(binding, { name: 'check constraints' }));
  return coerceArgument(condition, Types.bool, 'CHECK', binding);
}

function ownConditions(type: Type, binding: Binding): Expression[] {
  const { schema } = binding.env;
  const domains = domainsOf(schema, type);
  const value: Expression = { kind: 'column', id: VALUE_ID, type: baseOf(type) };
  const unless = (fault: Expression, message: string, constraint: string | null): Expression => {
    const { namespace, name } = domains[domains.length - 1];
    const texts = [schema.get('namespace', namespace).name, name, message, constraint];
    const failure = directCall(violate, [...texts.map((text) => constant(text, Types.text)), value], Types.bool);
    return { kind: 'case', args: [fault, failure, constant(true, Types.bool)], type: Types.bool };
  };
  const checks = domains.flatMap(({ checks: own, base }) =>
    own
      .toSorted((a, b) => (a.name < b.name ? -1 : 1))
      .map((check) =>
        unless(
          test('isFalse', bindDomainCheck(check, relabel(value, schema.type(base)), binding)),
          `value for domain ${type.sqlName} violates check constraint "${check.name}"`,
          check.name,
        ),
      ),
  );
  if (!domains.some(({ notNull }) => notNull)) return checks;
  return [unless(test('isNull', value), `domain ${type.sqlName} does not allow null values`, null), ...checks];
}

function over(value: Expression, { condition }: DomainTest, each = false): Expression {
  return { kind: 'let', id: VALUE_ID, each, args: [value, condition], type: Types.bool };
}

function memberConditions(type: Type, binding: Binding): Expression[] {
  const value: Expression = { kind: 'column', id: VALUE_ID, type };
  const ofElements = type.element && testOf(type.element, true, binding);
  if (ofElements) return [over(value, ofElements, true)];
  const subtype = type.ranges?.subtype;
  const ofBounds = subtype && testOf(subtype, true, binding);
  if (ofBounds)
    return [over(directCall(bounds, [value], subtype.element ? subtype : arrayOf(subtype)), ofBounds, true)];
  const ofFields = type.fields?.map((field) => testOf(field.type, true, binding));
  if (!ofFields?.some(Boolean)) return [];
  const conditions = fieldsOf(value).flatMap((field, i) => (ofFields[i] ? over(field, ofFields[i]) : []));
  return [connect('or', [test('isNull', value), connect('and', conditions)])];
}

function sizeOf(expression: Expression, binding: Binding): number {
  binding.countNodes(1 / 8);
  return argumentsOf(expression).reduce((nodes, arg) => nodes + sizeOf(arg, binding), 1);
}

/** Undefined if any value will do. */
function testOf(type: Type, withMembers: boolean, binding: Binding): DomainTest | undefined {
  const base = baseOf(type);
  if (!type.domain && !base.element && !base.fields && !base.ranges) return undefined;
  const known = binding.domainTests[withMembers ? 'whole' : 'own'];
  const found = known.get(type);
  if (found === 'under way')
    throw new SqlError(
      SqlState.statementTooComplex,
      `a constraint of domain ${type.sqlName} casts a value to that domain`,
    );
  if (known.has(type)) return found;
  known.set(type, 'under way');
  const conditions = [...(withMembers ? memberConditions(base, binding) : []), ...ownConditions(type, binding)];
  const condition = connect('and', conditions);
  const made = conditions.length > 0 ? { condition, nodes: sizeOf(condition, binding) } : undefined;
  known.set(type, made);
  return made;
}

function withTest(value: Expression, type: Type, found: DomainTest | undefined, binding: Binding): Expression {
  if (!found) return relabel(value, type);
  binding.countNodes(found.nodes / 4);
  const body = directCall(tested, [{ kind: 'column', id: VALUE_ID, type: value.type }, found.condition], type);
  return { kind: 'let', id: VALUE_ID, args: [value, body], type };
}

/** From a value of the base type, whose own members have been checked. */
export function intoDomain(value: Expression, domain: Type, binding: Binding): Expression {
  return withTest(value, domain, testOf(domain, false, binding), binding);
}

/** For a value that was read from text or bytes, or cast as a whole: checks every domain in its type, at any depth. */
export function checkDomains(value: Expression, binding: Binding): Expression {
  return withTest(value, value.type, testOf(value.type, true, binding), binding);
}

/** Whether a value of the type's base could be one of the type. Undefined if any could. */
export function satisfiesDomains(
  value: Expression,
  type: Type,
  binding: Binding,
  withMembers = false,
): Expression | undefined {
  const found = testOf(type, withMembers, binding);
  const quiet = (part: Expression): Expression =>
    part.kind === 'call' && part.callee.routine === violate ? constant(false, Types.bool) : mapArguments(part, quiet);
  binding.countNodes((found?.nodes ?? 0) / 4);
  return found && over(value, { ...found, condition: quiet(found.condition) });
}
