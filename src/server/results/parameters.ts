// The parameters of an HTTP request, as the text that their types read.
import { SqlError, SqlState } from '../../base/errors.ts';
import { Types } from '../../sql/types/catalog.ts';
import type { Type } from '../../sql/types/type.ts';
import type { HttpParameter } from '../threads/protocol.ts';

/** JSON can spell two things that SQL text cannot hold: a zero, and half of a surrogate pair. */
export function checkText(text: string): string {
  if (!/[\0\p{Surrogate}]/u.test(text)) return text;
  throw new SqlError(SqlState.characterNotInRepertoire, 'text must not hold \\u0000 or an unpaired surrogate');
}

function elementLiteral(item: unknown, element: Type): string {
  if (item === null) return 'NULL';
  const isJson = element === Types.json || element === Types.jsonb;
  if (Array.isArray(item) && !isJson) return arrayLiteral(item, element);
  const text = typeof item === 'string' ? item : JSON.stringify(item);
  return `"${text.replace(/["\\]/g, '\\$&')}"`;
}

function arrayLiteral(items: readonly unknown[], element: Type): string {
  return `{${items.map((item) => elementLiteral(item, element)).join(',')}}`;
}

export function parameterText(param: HttpParameter, type: Type | undefined): string | null {
  if (param === null) return null;
  if (typeof param === 'string') return checkText(param);
  if (!type?.element || !param.json.startsWith('[')) return param.json;
  return checkText(arrayLiteral(JSON.parse(param.json), type.element));
}
