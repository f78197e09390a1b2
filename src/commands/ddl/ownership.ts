// The rules of ownership that hold for every kind of object, applied as a command changes the schema.

import { SqlError, SqlState } from '../../base/errors.ts';
import { isTemporary } from '../../base/temporary.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import { addGrant } from '../../sql/schema/acl.ts';
import type { Grant, Oid, Owned, SchemaObject } from '../../sql/schema/objects.ts';
import { lineageOf } from '../../sql/schema/partitions.ts';
import {
  classOf,
  defaultAcl,
  hasOwner,
  ownerOf,
  owns,
  Privilege,
  requireDatabasePrivilege,
  requireOwner,
  requirePrivilege,
  wholeOf,
} from '../../sql/schema/privileges.ts';
import { findRole, OWNER_ROLE } from '../../sql/schema/roles.ts';

export class Ownership {
  private readonly waived = new Set<Oid>();

  constructor(
    private readonly names: NameEnvironment,
    readonly creator: () => Oid,
    private readonly isStoredCode: boolean,
  ) {}

  /** Lets the command change an object that it has judged by another rule, as GRANT and CASCADE do. */
  waive({ oid }: { readonly oid: Oid }): void {
    this.waived.add(oid);
  }

  /** The owner of a table may change its partitions, whoever owns those. */
  require(object: SchemaObject): void {
    const { names, waived } = this;
    if (object.kind === 'role' || waived.has(object.oid) || owns(names, object)) return;
    const table = wholeOf(names.schema, object);
    const above = table.kind === 'table' ? lineageOf(names.schema, table) : [table];
    if (!above.some((member) => waived.has(member.oid) || owns(names, member))) requireOwner(names, table);
  }

  /** The owner of a schema may drop what is in it. */
  requireToDrop(object: SchemaObject): void {
    const namespace = 'namespace' in object ? this.names.schema.find(object.namespace) : undefined;
    if (!namespace || !owns(this.names, namespace)) this.require(object);
  }

  /** Gives the object as it is to be stored. */
  admit<Kind extends SchemaObject>(object: Kind): Kind {
    const { schema } = this.names;
    const old = schema.find(object.oid);
    if (old) this.require(old);
    if (!hasOwner(object)) {
      if (!old && object.kind === 'trigger') requirePrivilege(this.names, wholeOf(schema, object), Privilege.TRIGGER);
      else if (!old) this.require(object);
      return object;
    }
    const isRenamed = old?.name !== object.name && (object.kind !== 'table' || isTemporary(object.oid));
    if (!old || isRenamed || namespaceOf(old) !== namespaceOf(object)) this.requirePlace(object);
    this.requireTypes(object, old);
    if (old) return 'owner' in object || 'acl' in object ? object : { ...ownedPart(old), ...object };
    this.waive(object);
    const owner = this.firstOwner(object);
    return {
      ...object,
      ...ownedPart({ owner: owner === OWNER_ROLE ? undefined : owner, acl: this.firstAcl(object, owner) }),
      columnAcls: undefined,
    };
  }

  private requirePlace(object: SchemaObject): void {
    const { names } = this;
    const namespace = names.schema.find(namespaceOf(object));
    if (object.kind === 'namespace') {
      requireDatabasePrivilege(names, names.context.databaseName, Privilege.CREATE);
    } else if (namespace && isTemporary(namespace.oid)) {
      requireDatabasePrivilege(names, names.context.databaseName, Privilege.TEMPORARY);
      // It would be found before the catalog of that name by the session's own statements.
      if (this.isStoredCode && names.systemRelation('pg_catalog', object.name))
        throw new SqlError(
          SqlState.insufficientPrivilege,
          `permission denied: stored code cannot hide the catalog "${object.name}"`,
        );
    } else if (namespace) requirePrivilege(names, namespace, Privilege.CREATE);
  }

  private requireTypes(object: SchemaObject, old: SchemaObject | undefined): void {
    const { names } = this;
    if (names.actor?.ownsDatabase || names.actor?.isSuperuser) return;
    const known = new Set(old && typesOf(old));
    for (const oid of typesOf(object)) {
      const type = known.has(oid) ? undefined : names.schema.find(names.schema.findType(oid)?.element?.oid ?? oid);
      if (type?.kind === 'type') requirePrivilege(names, type, Privilege.USAGE);
    }
  }

  /** A column's sequence belongs to the owner of its table. Only CREATE SCHEMA can name an owner. */
  private firstOwner(object: SchemaObject): Oid {
    const { schema } = this.names;
    const table = object.kind === 'sequence' && object.ownedBy && schema.find(object.ownedBy.table);
    if (table) return ownerOf(schema, table);
    return (object.kind === 'namespace' ? object.owner : undefined) ?? this.creator();
  }

  private firstAcl(object: SchemaObject, owner: Oid): readonly Grant[] | undefined {
    const kind = classOf(object);
    const defaults = findRole(this.names.schema, owner)?.defaults?.filter(({ on }) => on === kind) ?? [];
    const general = defaults.find(({ namespace }) => namespace === 0);
    const added = defaults.find(({ namespace }) => namespace !== 0 && namespace === namespaceOf(object));
    if (!kind || (!general && !added)) return undefined;
    const acl = (added?.acl ?? []).reduce(addGrant, general?.acl ?? defaultAcl(kind, owner));
    return acl.toSorted((a, b) => a.grantee - b.grantee);
  }
}

function ownedPart({ owner, acl, columnAcls }: Owned): Owned {
  return { owner, acl, columnAcls };
}

function namespaceOf(object: SchemaObject): Oid {
  return 'namespace' in object ? object.namespace : 0;
}

function typesOf(object: SchemaObject): Oid[] {
  if ('base' in object) return [object.base];
  if (object.kind === 'table' && object.ofType) return [object.ofType];
  if (object.kind === 'routine') return [object.result, ...object.parameters.map(({ type }) => type)];
  return object.kind !== 'trigger' && 'columns' in object ? object.columns.map(({ type }) => type) : [];
}
