// Functions that tell whether a type would take a text, where a cast would fail the statement.

import { Types } from '../types/registry/builtin.ts';
import type { Row } from '../types/type.ts';
import { type CallFrame, type Library, scalar, setOf } from './routine.ts';

const { bool, text } = Types;
const outputs = ['message', 'detail', 'hint', 'sql_error_code'].map((name) => ({ name, type: text }));

function isValid(context: CallFrame, input: string, typeName: string): boolean {
  return context.inSession().catalog.inputError(input, typeName) === undefined;
}

function describeError(context: CallFrame, input: string, typeName: string): Row[] {
  const error = context.inSession().catalog.inputError(input, typeName);
  return [[error?.message, error?.fields.detail, error?.fields.hint, error?.code].map((field) => field ?? null)];
}

export const inputTests: Library = {
  functions: [
    scalar('pg_input_is_valid', [text, text], bool, isValid, { volatility: 'stable' }),
    { ...setOf('pg_input_error_info', [text, text], Types.record, describeError, { outputs }), volatility: 'stable' },
  ],
};
