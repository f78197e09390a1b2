import { unsupported } from '../../base/errors.ts';
import { text } from './text.ts';
import type { Type } from './type.ts';

function refuseBinary(): never {
  throw unsupported('the binary form of regclass');
}

/** A relation's name as it was written. Whoever takes one looks it up, so it has no equality of its own. */
export const regclass: Type<string> = {
  ...text,
  oid: 2205,
  name: 'regclass',
  sqlName: 'regclass',
  category: 'N',
  preferred: false,
  length: 4,
  order: undefined,
  receive: refuseBinary,
  send: refuseBinary,
};
