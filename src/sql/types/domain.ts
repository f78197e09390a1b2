// Domains. A value is one of the base type. Its constraints are expressions, which the binder adds wherever one is made.

import { baseOf, type Datum, sqlNameOf, type Type } from './type.ts';

export function domainType(oid: number, name: string, parent: Type, ownTypmod: number): Type {
  const base = baseOf(parent);
  const typmod = parent.domain?.typmod ?? ownTypmod;
  const { modifier } = base;
  const fitted = (value: Datum): Datum => (modifier && typmod >= 0 ? modifier.apply(value, typmod, false) : value);
  return {
    oid,
    name,
    sqlName: sqlNameOf(name),
    category: base.category,
    preferred: false,
    length: base.length,
    domain: { parent, base, typmod },
    order: base.order,
    parse: (text, context) => fitted(base.parse(text, context, typmod)),
    format: (value, context) => base.format(value, context),
    receive: (bytes) => fitted(base.receive(bytes)),
    send: (value, out) => base.send(value, out),
    write: (value, out) => base.write(value, out),
    read: (reader) => base.read(reader),
    skip: (reader) => base.skip(reader),
  };
}
