// RESTORE USER, with which `stint restore` creates a user under the id that a backup gives them.

import type { CreateRoleStmt, Node } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';

export type RoleCreation = CreateRoleStmt & { readonly id?: string };

const NAME_BYTES = 63;
const RESTORE_USER =
  /^restore user '([0-9a-f-]{36})' "((?:[^"]|"")+)" (no)?superuser (no)?login password (?:'([^']*)'|null)$/i;

/** `plain` has one space between tokens. */
export function parseRestoreUser(plain: string): Node {
  const [, id, quoted = '', notAdministrator, noLogin, sval] = RESTORE_USER.exec(plain) ?? [];
  const role = quoted.replaceAll('""', '"');
  if (role === '' || Buffer.byteLength(role) > NAME_BYTES) {
    const hint = 'Use the command `stint restore`.';
    throw new SqlError(SqlState.syntaxError, 'RESTORE USER needs the id, name, rights and password of a user', {
      hint,
    });
  }
  const options: Node[] = [
    { DefElem: { defname: 'superuser', arg: { Boolean: { boolval: !notAdministrator } } } },
    { DefElem: { defname: 'canlogin', arg: { Boolean: { boolval: !noLogin } } } },
    { DefElem: { defname: 'password', arg: { String: { sval } } } },
  ];
  const creation: RoleCreation = { role, id: id.toLowerCase(), options };
  return { CreateRoleStmt: creation };
}
