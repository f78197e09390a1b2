// has_table_privilege and its kin, pg_has_role, and the functions on access control lists.

import { SqlError, SqlState } from '../../base/errors.ts';
import { spend, type Task } from '../../base/task.ts';
import { attributeNumbers, type Grant, type Oid, type SchemaObject } from '../schema/objects.ts';
import { isRowSecurityActive } from '../schema/policies.ts';
import {
  ALL_PRIVILEGES,
  aclOf,
  classOf,
  defaultAcl,
  explicitAclOf,
  hasColumnPrivilege,
  hasPrivilege,
  ownerOf,
  Privilege,
  type PrivilegeClass,
  privilegeNames,
  privilegesIn,
} from '../schema/privileges.ts';
import { type Actor, administers, isMember, mayBecome } from '../schema/roles.ts';
import { readAclItem } from '../types/aclitem.ts';
import { arrayOf, Types } from '../types/registry/builtin.ts';
import { truncateName } from '../types/text.ts';
import type { ObjectKind, Row, Type, Value } from '../types/type.ts';
import { quoted } from '../types/value-errors.ts';
import { inSession, pausing, type Routine, type SessionCallFrame, scalar, setOf } from './routine.ts';

/** The roles that a statement can name. */
export interface RoleAccess {
  /** Throws for a name that is nobody's. `public` is PUBLIC. */
  actorFor(role: string | Oid): Task<Actor>;
  oidFor(name: string): Task<Oid>;
  /** Of a name that a list of privileges holds. */
  oidInList(name: string): Oid;
  aclText(acl: readonly Grant[]): string[];
  /** Null if the reader sees no such database. */
  hasDatabasePrivilege(actor: Actor, database: string | Oid, wanted: Wanted): Task<boolean | null>;
}

/** Any one of them will do. */
export interface Wanted {
  readonly privileges: number;
  readonly grantable: number;
}

const { bool, char, int2, int4, oid, name, text, aclitem } = Types;
const stable = { volatility: 'stable' } as const;
const OPTION = / WITH (GRANT|ADMIN) OPTION$/;
const LONGEST_LIST = 2000;

function itemsIn(list: string): string[] {
  if (list.length > LONGEST_LIST) throw unrecognized(list);
  spend(5 + (list.length >> 2));
  return list.split(',').map((item) => item.trim().toUpperCase());
}

function unrecognized(item: string): SqlError {
  return new SqlError(SqlState.invalidParameterValue, `unrecognized privilege type: ${quoted(item)}`);
}

function wantedIn(list: string, known: number): Wanted {
  let [privileges, grantable] = [0, 0];
  for (const item of itemsIn(list)) {
    const word = item.replace(OPTION, '').replace(/^TEMP$/, 'TEMPORARY');
    const bit = Object.hasOwn(Privilege, word) ? Privilege[word as keyof typeof Privilege] & known : 0;
    if (bit === 0) throw unrecognized(item);
    if (OPTION.test(item)) grantable |= bit;
    else privileges |= bit;
  }
  return { privileges, grantable };
}

/** With a position, a privilege on that column will do too. */
function holds(
  { schema }: SessionCallFrame,
  actor: Actor,
  object: SchemaObject,
  wanted: Wanted,
  position?: number,
): boolean {
  const { privileges, grantable } = wanted;
  // What the system provides can only be used, whoever owns the database.
  if (!schema.find(object.oid))
    return actor.isSuperuser || (privileges & (Privilege.SELECT | Privilege.USAGE | Privilege.EXECUTE)) !== 0;
  const acl = aclOf(schema, object).concat(object.columnAcls?.[position ?? -1] ?? []);
  if ((privilegesIn(acl, ownerOf(schema, object), actor, 'grantable') & grantable) !== 0) return true;
  if (privileges === 0) return false;
  const rights = { schema, actor };
  return position === undefined
    ? hasPrivilege(rights, object, privileges)
    : hasColumnPrivilege(rights, object, position, privileges);
}

type Test = (frame: SessionCallFrame, actor: Actor, ...args: never[]) => boolean | null;
type PausingTest = (frame: SessionCallFrame, actor: Actor, ...args: never[]) => Task<boolean | null>;

/** The forms that name the role first, by name or by oid. It may be a user of whom only the cluster knows. */
function forRoles(routine: string, args: readonly Type[], test: PausingTest): Routine[] {
  function* body(frame: SessionCallFrame, role: string | Oid, ...rest: never[]): Task<Value> {
    return yield* test(frame, yield* frame.catalog.roles.actorFor(role), ...rest);
  }
  return [name, oid].map((type) => pausing(routine, [type, ...args], bool, inSession(body), stable));
}

function forAnyone(routine: string, args: readonly Type[], test: Test): Routine[] {
  const own = inSession((frame, ...rest) => test(frame, frame.actor, ...rest));
  // biome-ignore lint/correctness/useYield: the test takes no time
  const named = forRoles(routine, args, function* (frame, actor, ...rest) {
    return test(frame, actor, ...rest);
  });
  return [scalar(routine, args, bool, own, stable), ...named];
}

function pausingForAnyone(routine: string, args: readonly Type[], test: PausingTest): Routine[] {
  const own = inSession((frame, ...rest) => test(frame, frame.actor, ...rest));
  return [pausing(routine, args, bool, own, stable), ...forRoles(routine, args, test)];
}

function oidOf({ catalog }: SessionCallFrame, kind: ObjectKind, given: string | Oid): Oid {
  if (typeof given !== 'string') return given;
  // A schema's name is taken as it is, where the others are read as SQL.
  return catalog.oidOf(kind, kind === 'regnamespace' ? `"${truncateName(given).replaceAll('"', '""')}"` : given);
}

function objectTest(kind: ObjectKind, on: PrivilegeClass): Test {
  return (frame, actor, given: string | Oid, list: string) => {
    const id = oidOf(frame, kind, given);
    const wanted = wantedIn(list, ALL_PRIVILEGES[on]);
    const object = frame.catalog.find(id) ?? (on === 'type' ? frame.schema.declarationOf(id) : undefined);
    if (on === 'type' && object?.kind !== 'type') return frame.schema.findType(id) ? true : null;
    if (!object) return null;
    if (on === 'sequence' && object.kind !== 'sequence')
      throw new SqlError(SqlState.wrongObjectType, `"${object.name}" is not a sequence`);
    if (on !== 'column')
      return classOf(object) === on || (on === 'table' && kindIsRelation(object))
        ? holds(frame, actor, object, wanted)
        : null;
    const positions = [undefined, ...Object.keys(object.columnAcls ?? {}).map(Number)];
    return positions.some((position) => holds(frame, actor, object, wanted, position));
  };
}

function kindIsRelation({ kind }: SchemaObject): boolean {
  return kind === 'index' || kind === 'sequence';
}

function columnTest(
  frame: SessionCallFrame,
  actor: Actor,
  given: string | Oid,
  column: string | number,
  list: string,
): boolean | null {
  const relation = frame.catalog.find(oidOf(frame, 'regclass', given));
  const wanted = wantedIn(list, ALL_PRIVILEGES.column);
  if (relation?.kind !== 'table' && relation?.kind !== 'view')
    return relation ? holds(frame, actor, relation, wanted) : null;
  if (typeof column === 'number' && column < 0) return holds(frame, actor, relation, wanted);
  const position =
    typeof column === 'number'
      ? positionOf(relation, column)
      : relation.columns.findIndex((own) => own.name === column);
  const found = relation.columns[position];
  spend(relation.columns.length >> 3);
  if (found) return 'hidden' in found && found.hidden ? null : holds(frame, actor, relation, wanted, position);
  if (typeof column === 'number') return null;
  throw new SqlError(
    SqlState.undefinedColumn,
    `column ${quoted(column)} of relation "${relation.name}" does not exist`,
  );
}

function positionOf(relation: SchemaObject, attributeNumber: number): number {
  return relation.kind === 'table' ? attributeNumbers(relation).indexOf(attributeNumber) : attributeNumber - 1;
}

function* roleTest(frame: SessionCallFrame, actor: Actor, given: string | Oid, list: string): Task<boolean> {
  const { schema, catalog } = frame;
  const role = typeof given === 'string' ? yield* catalog.roles.oidFor(given) : given;
  const answers = itemsIn(list).map((item) => {
    const word = item.replace(OPTION, '');
    if (!['MEMBER', 'USAGE', 'SET'].includes(word)) throw unrecognized(item);
    if (word !== item) return administers(schema, actor, role);
    if (word === 'USAGE') return actor.isSuperuser || actor.roles.has(role);
    return (word === 'SET' ? mayBecome : isMember)(schema, actor, role);
  });
  return answers.includes(true);
}

const SUBJECTS: readonly (readonly [string, ObjectKind, PrivilegeClass])[] = [
  ['schema', 'regnamespace', 'schema'],
  ['table', 'regclass', 'table'],
  ['any_column', 'regclass', 'column'],
  ['sequence', 'regclass', 'sequence'],
  ['function', 'regprocedure', 'function'],
  ['type', 'regtype', 'type'],
];

const ACL_CLASSES: Readonly<Record<string, PrivilegeClass | undefined>> = {
  ...{ c: 'column', r: 'table', s: 'sequence', d: 'database', f: 'function', n: 'schema', T: 'type', l: 'type' },
};

/** Large objects, tablespaces, foreign data wrappers and servers, of which there are none, and settings. */
const OF_OWNER_ALONE: Readonly<Record<string, number | undefined>> = {
  ...{ L: Privilege.SELECT | Privilege.UPDATE, t: Privilege.CREATE, F: Privilege.USAGE, S: Privilege.USAGE },
  p: Privilege.SET | Privilege['ALTER SYSTEM'],
};

function aclDefault({ catalog }: SessionCallFrame, letter: string, owner: Oid): string[] {
  const [kind, privileges] = [ACL_CLASSES[letter], OF_OWNER_ALONE[letter]];
  if (kind) return catalog.roles.aclText(defaultAcl(kind, owner));
  if (privileges) return catalog.roles.aclText([{ grantee: owner, grantor: owner, privileges, grantable: 0 }]);
  throw new SqlError(SqlState.invalidParameterValue, `unrecognized object type abbreviation: ${letter}`);
}

function* aclExplode({ catalog: { roles } }: SessionCallFrame, acl: readonly (string | null)[]): Iterable<Row> {
  for (const written of acl) {
    if (written === null) throw new SqlError(SqlState.nullValueNotAllowed, 'ACL arrays must not contain null values');
    const { grantor, grantee, privileges, grantable } = readAclItem(written);
    spend(20);
    for (const [privilege, bit] of privilegeNames(privileges))
      yield [roles.oidInList(grantor), roles.oidInList(grantee), privilege, (grantable & bit) !== 0];
  }
}

function makeAclItem(
  { catalog }: SessionCallFrame,
  grantee: Oid,
  grantor: Oid,
  list: string,
  isGrantable: boolean,
): string {
  const { privileges } = wantedIn(list, ~0);
  return catalog.roles.aclText([{ grantee, grantor, privileges, grantable: isGrantable ? privileges : 0 }])[0];
}

function aclAt(
  { schema, catalog }: SessionCallFrame,
  _catalog: Oid,
  id: Oid,
  attributeNumber: number,
): string[] | null {
  const object = schema.find(id);
  const acl =
    object &&
    (attributeNumber === 0 ? explicitAclOf(object) : object.columnAcls?.[positionOf(object, attributeNumber)]);
  return acl ? catalog.roles.aclText(acl) : null;
}

function rowSecurityActive(frame: SessionCallFrame, given: string | Oid): boolean {
  const table = frame.schema.find(oidOf(frame, 'regclass', given));
  return table?.kind === 'table' && isRowSecurityActive(frame, table);
}

const EXPLODED = [
  { name: 'grantor', type: oid },
  { name: 'grantee', type: oid },
  { name: 'privilege_type', type: text },
  { name: 'is_grantable', type: bool },
];

export const privilegeFunctions: readonly Routine[] = [
  ...[text, oid].flatMap((given) => [
    ...SUBJECTS.flatMap(([subject, kind, on]) =>
      forAnyone(`has_${subject}_privilege`, [given, text], objectTest(kind, on)),
    ),
    ...[text, int2].flatMap((column) => forAnyone('has_column_privilege', [given, column, text], columnTest)),
    ...pausingForAnyone(
      'has_database_privilege',
      [given, text],
      ({ catalog }, actor, database: string | Oid, list: string) =>
        catalog.roles.hasDatabasePrivilege(actor, database, wantedIn(list, ALL_PRIVILEGES.database)),
    ),
    ...pausingForAnyone('pg_has_role', [given === text ? name : oid, text], roleTest),
    scalar('row_security_active', [given], bool, inSession(rowSecurityActive), stable),
  ]),
  scalar('acldefault', [char, oid], arrayOf(aclitem), inSession(aclDefault), stable),
  scalar('makeaclitem', [oid, oid, text, bool], aclitem, inSession(makeAclItem), stable),
  scalar('pg_get_acl', [oid, oid, int4], arrayOf(aclitem), inSession(aclAt), stable),
  { ...setOf('aclexplode', [arrayOf(aclitem)], Types.record, inSession(aclExplode), { outputs: EXPLODED }), ...stable },
];
