// The statements of EXECUTE. They share the plans of clients' statements, so text that differs only in its literals is
// planned once.

import { LIMITS } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
import { lex, type Source } from '../../sql/parse/lexer.ts';
import type { Variables } from '../../sql/plan/statement.ts';
import { nestedStatement, parseNested, placeInNested } from '../running/nested.ts';
import { knownStatement, parseUnregistered, treeOf } from '../running/parsing.ts';
import { estimateBytes } from '../statements/size.ts';
import type { Statement } from '../statements/statement.ts';
import type { Activation } from './activation.ts';
import type { Prepared } from './queries.ts';

/** `slots` hold the operands of USING. The trees count as part of the text in `textSlot`, until that is set again. */
export function* dynamicStatements(
  run: Activation,
  text: string,
  slots: readonly number[],
  textSlot: number,
  isCursor: boolean,
): Task<Prepared> {
  const { session, frame } = run;
  const types = slots.map((slot) => run.types[slot]);
  const values = slots.map((slot) => run.values[slot]);
  const sources = yield* lex(text);
  run.grow(
    textSlot,
    sources.reduce((bytes, source) => bytes + estimateBytes(source) / 2, 0),
  );
  const isPlain =
    !run.hasTransitionTables &&
    !isCursor &&
    sources.length === 1 &&
    types.every((type) => frame.schema.findType(type.oid) === type && type.category !== 'P') &&
    (slots.length === 0 || !namesLaterParameter(text, slots.length));
  const shared = isPlain ? yield* sharedStatement(run, sources[0]) : undefined;
  if (shared)
    return { statements: [shared.declare(slots.length > 0 ? types.map(({ oid }) => oid) : undefined)], values };
  const variables: Variables = {
    onConflict: 'column',
    numbered: (number) => types[number - 1] && { index: number - 1, type: types[number - 1] },
    named: () => undefined,
  };
  const parsed = yield* parseNested(session, text);
  return { statements: parsed.map((statement) => nestedStatement(statement, variables)), values };
}

/** A client's statement would have the type of such a parameter inferred. */
function namesLaterParameter(text: string, count: number): boolean {
  if (text.length > LIMITS.inlineParseBytes) return true;
  for (const [, digits] of text.matchAll(/\$(\d+)/g)) if (Number(digits) > count) return true;
  return false;
}

function* sharedStatement({ session }: Activation, source: Source): Task<Statement | undefined> {
  if (source.request.length > LIMITS.inlineParseBytes) return undefined;
  try {
    const statement = knownStatement(session, source) ?? (yield* parseUnregistered(session, source));
    if (statement.template.kind !== 'query') yield* treeOf(session, statement);
    return statement;
  } catch (error) {
    throw placeInNested(error, source);
  }
}
