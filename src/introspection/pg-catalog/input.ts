// Trying a text as a value of a type that is named at run time.

import { SqlError, SqlState } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';
import { rowFunctionOf } from '../../executor/write/stored-expression.ts';
import { NO_COLUMNS } from '../../sql/bind/table-expressions.ts';
import { domainCheckOf } from '../../sql/planner.ts';
import { typeWritten } from './names.ts';
import type { CatalogReader } from './reader.ts';

/** Bad data, a name that finds nothing, or too large a value. Anything else is not the text's fault. */
const OF_INPUT = /^(22|23|3F|42(?!501)|54000)/;

export function inputError(catalog: CatalogReader, text: string, typeName: string): SqlError | undefined {
  const { frame, names } = catalog;
  const { type, typmod } = typeWritten(catalog, typeName);
  const table = { ...NO_COLUMNS, columns: [{ name: 'value', type: type.oid, typmod }] };
  const check = domainCheckOf(table, 0, names);
  spend(check ? 200 : 10);
  let isRead = false;
  try {
    const parsed = type.parse(text, frame, typmod);
    const value = typmod >= 0 && type.modifier ? type.modifier.apply(parsed, typmod, false) : parsed;
    isRead = true;
    if (check) rowFunctionOf(check, table).evaluate([value], frame);
    return undefined;
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    // An error within a domain's check is not the check's answer.
    if (
      isRead
        ? error.code === SqlState.checkViolation || error.code === SqlState.notNullViolation
        : OF_INPUT.test(error.code)
    )
      return error;
    throw error;
  }
}
