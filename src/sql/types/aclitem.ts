// One entry of an access control list, as `grantee=privileges/grantor`. A value is that text.

import { SqlError, SqlState } from '../../base/errors.ts';
import { text } from './text.ts';
import type { Type } from './type.ts';
import { quoted } from './value-errors.ts';

/** The letter of each privilege, by the place of its bit. */
const LETTERS = 'arwdDxtXUCTcsAm';
const LONGEST_ITEM = 400;
const ITEM =
  /^\s*(?:(?:group|user)\s+)?((?:"[^"]*"|[\w\x80-\uffff])*)=([a-zA-Z*]*)(?:\/((?:"[^"]*"|[\w\x80-\uffff])*))?\s*$/;

export interface AclItem {
  /** Empty for PUBLIC. */
  readonly grantee: string;
  readonly grantor: string;
  readonly privileges: number;
  readonly grantable: number;
}

function writeName(name: string): string {
  return /^\w*$/.test(name) ? name : `"${name.replaceAll('"', '""')}"`;
}

function readName(written: string): string {
  return written.replace(/"((?:[^"]|"")*)"/g, (_, inner: string) => inner.replaceAll('""', '"'));
}

export function writeAclItem({ grantee, grantor, privileges, grantable }: AclItem): string {
  const letters = [...LETTERS].map((letter, bit) =>
    privileges & (1 << bit) ? letter + (grantable & (1 << bit) ? '*' : '') : '',
  );
  return `${writeName(grantee)}=${letters.join('')}/${writeName(grantor)}`;
}

export function readAclItem(input: string): AclItem {
  const invalid = (message: string): SqlError => new SqlError(SqlState.invalidTextRepresentation, message);
  const [, grantee, letters, grantor] = (input.length <= LONGEST_ITEM && ITEM.exec(input)) || [];
  if (letters === undefined) throw invalid(`invalid input syntax for type aclitem: ${quoted(input)}`);
  let [privileges, grantable] = [0, 0];
  for (const [, letter, star] of letters.matchAll(/(\w)(\*?)/g)) {
    if (!LETTERS.includes(letter)) throw invalid(`invalid mode character: must be one of "${LETTERS}"`);
    privileges |= 1 << LETTERS.indexOf(letter);
    if (star) grantable |= 1 << LETTERS.indexOf(letter);
  }
  if (!readName(grantor ?? '')) throw invalid('a name must follow the "/" sign');
  return { grantee: readName(grantee), grantor: readName(grantor), privileges, grantable };
}

export const aclitem: Type<string> = {
  ...text,
  ...{ oid: 1033, name: 'aclitem', sqlName: 'aclitem', category: 'U', preferred: false },
  parse(input, { catalog }) {
    const item = readAclItem(input);
    for (const name of [item.grantee, item.grantor])
      if (name) catalog?.oidOf('regrole', `"${name.replaceAll('"', '""')}"`);
    return writeAclItem(item);
  },
  receive() {
    throw new SqlError(SqlState.undefinedFunction, 'no binary input function available for type aclitem');
  },
};
