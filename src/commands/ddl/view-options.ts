// A view's options, and the defaults of its columns.

import type { AlterTableCmd, Node } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { findColumn, missingColumn } from '../../sql/bind/command-names.ts';
import { bodiesOf, optionText, wordsOf } from '../../sql/bind/command-syntax.ts';
import { listItems } from '../../sql/bind/names.ts';
import { asSimpleView, hasUpdatableColumn, NO_UPDATABLE_COLUMN } from '../../sql/bind/updatable.ts';
import { tableOfValue } from '../../sql/schema/declared-types.ts';
import type { View } from '../../sql/schema/objects.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { NEUTRAL_FORMAT } from '../../sql/types/type.ts';
import { invalidParameter } from '../../sql/types/value-errors.ts';
import { defaultFrom } from './columns.ts';
import type { SchemaEdit } from './edit.ts';

type ViewOptions = Pick<View, 'checkOption' | 'securityBarrier' | 'securityInvoker'>;

export const NO_OPTIONS: ViewOptions = {
  checkOption: undefined,
  securityBarrier: undefined,
  securityInvoker: undefined,
};

const FIELDS = new Map<string, keyof ViewOptions>([
  ['check_option', 'checkOption'],
  ['security_barrier', 'securityBarrier'],
  ['security_invoker', 'securityInvoker'],
]);

function readValue(name: string, text: string): boolean | string {
  if (name === 'check_option') {
    if (/^(local|cascaded)$/i.test(text)) return text.toLowerCase();
    throw new SqlError(SqlState.invalidParameterValue, `invalid value for enum option "${name}": ${text}`, {
      detail: 'Valid values are "local" and "cascaded".',
    });
  }
  try {
    return Types.bool.parse(text, NEUTRAL_FORMAT) as boolean;
  } catch {
    throw invalidParameter(`invalid value for boolean option "${name}": ${text}`);
  }
}

export function readViewOptions(nodes: readonly Node[], resets = false): ViewOptions {
  const options: Record<string, boolean | string | undefined> = {};
  for (const option of bodiesOf(nodes, 'DefElem')) {
    const name = option.defname ?? '';
    const field = FIELDS.get(name);
    if (!field && resets) continue;
    if (!field) throw invalidParameter(`unrecognized parameter "${name}"`);
    if (field in options && !resets) throw invalidParameter(`parameter "${name}" specified more than once`);
    options[field] = resets ? undefined : readValue(name, option.arg ? String(optionText(option)) : 'true');
  }
  return options;
}

export function putView(edit: SchemaEdit, view: View): View {
  const simple = view.checkOption && asSimpleView(view, edit.names);
  if (!simple || (typeof simple !== 'string' && hasUpdatableColumn(simple))) return edit.put(view);
  throw new SqlError(
    SqlState.featureNotSupported,
    'WITH CHECK OPTION is supported only on automatically updatable views',
    {
      hint: typeof simple === 'string' ? simple : NO_UPDATABLE_COLUMN,
    },
  );
}

export function setViewDefault(edit: SchemaEdit, { oid }: View, position: number, node: Node | undefined): void {
  const view = edit.schema.get('view', oid);
  const column = view.columns[position];
  const stored = defaultFrom(
    edit,
    tableOfValue({ ...view, base: column.type, typmod: column.typmod }, column.name),
    0,
    node,
  );
  edit.put({ ...view, columns: view.columns.with(position, { ...column, default: stored }) });
}

export function alterView(edit: SchemaEdit, { oid }: View, { subtype, name, def }: AlterTableCmd): void {
  const view = edit.schema.get('view', oid);
  if (subtype === 'AT_SetRelOptions' || subtype === 'AT_ResetRelOptions') {
    putView(edit, { ...view, ...readViewOptions(listItems(def), subtype === 'AT_ResetRelOptions') });
  } else if (subtype === 'AT_ColumnDefault') {
    if (findColumn(view, name) < 0) throw missingColumn(view, name);
    setViewDefault(edit, view, findColumn(view, name), def);
  } else {
    const message = `ALTER action ${wordsOf(subtype)} cannot be performed on relation "${view.name}"`;
    throw new SqlError(SqlState.wrongObjectType, message, { detail: 'This operation is not supported for views.' });
  }
}
