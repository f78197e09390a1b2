import { unsupported } from '../../base/errors.ts';
import type { Expression } from '../plan/expression.ts';
import type { JsonForm } from '../schema/json-forms.ts';
import type { Scope } from './scope.ts';

export function bindJsonQuery(form: JsonForm, _operands: readonly Expression[], _scope: Scope): Expression {
  throw unsupported(form.name.toUpperCase());
}
