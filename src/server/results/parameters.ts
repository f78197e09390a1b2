// The parameters of an HTTP request, as the text that their types read.
import { multidimensional } from '../../sql/types/array-literal.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { checkText } from '../../sql/types/string.ts';
import type { Type } from '../../sql/types/type.ts';
import type { HttpParameter } from '../threads/protocol.ts';

/** A JSON array also comes as the `literal` of an SQL array, in which any arrays inside it are JSON text. */
export function parameterText(param: HttpParameter, type: Type | undefined): string | null {
  if (param === null) return null;
  if (typeof param === 'string') return checkText(param);
  if (typeof param === 'number') return String(param);
  if (!type?.element || param.literal === undefined) return param.json;
  if (param.isNested && type.element !== Types.json && type.element !== Types.jsonb) throw multidimensional();
  return checkText(param.literal);
}
