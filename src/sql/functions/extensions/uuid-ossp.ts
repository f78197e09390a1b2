// uuid-ossp. A UUID of version 1 has a random node, and never the machine's address.

import { randomBytes, randomUUID } from 'node:crypto';
import { NIL, v1, v3, v5 } from 'uuid';
import { chargeSteps, spend } from '../../../base/task.ts';
import { Types } from '../../types/registry/builtin.ts';
import { scalar } from '../routine.ts';
import { type ExtensionDefinition, type ExtensionFunction, versionsUpTo } from './definition.ts';

const { uuid, text } = Types;
const VOLATILE = { volatility: 'volatile' } as const;
const STEPS_PER_CHARACTER = 2;

/** RFC 9562's namespaces differ only in their eighth digit. */
const NAMESPACES = { dns: 0, url: 1, oid: 2, x500: 4 };

function named(name: string, make: (name: Uint8Array, namespace: Uint8Array) => string): ExtensionFunction {
  const routine = scalar(name, [uuid, text], uuid, (_, namespace: string, value: string) => {
    chargeSteps(500 + STEPS_PER_CHARACTER * value.length);
    return make(Buffer.from(value), Buffer.from(namespace.replaceAll('-', ''), 'hex'));
  });
  return { ...routine, argumentNames: ['namespace', 'name'] };
}

/** The library's own sequence is the thread's, and would tell one database how many the others have made. */
function timed(): string {
  spend(30);
  const random = randomBytes(18);
  return v1({ random: random.subarray(0, 16), msecs: Date.now(), nsecs: random.readUInt16BE(16) % 10_000 });
}

export const uuidOssp: ExtensionDefinition = {
  name: 'uuid-ossp',
  versions: versionsUpTo(1),
  comment: 'generate universally unique identifiers (UUIDs)',
  functions: [
    scalar('uuid_nil', [], uuid, () => NIL),
    ...Object.entries(NAMESPACES).map(([name, digit]) =>
      scalar(`uuid_ns_${name}`, [], uuid, () => `6ba7b81${digit}-9dad-11d1-80b4-00c04fd430c8`),
    ),
    scalar('uuid_generate_v1', [], uuid, timed, VOLATILE),
    scalar('uuid_generate_v1mc', [], uuid, timed, VOLATILE),
    named('uuid_generate_v3', v3),
    scalar('uuid_generate_v4', [], uuid, () => randomUUID(), VOLATILE),
    named('uuid_generate_v5', v5),
  ],
};
