// Changing access control lists. A list has at most one entry for each grantee and grantor, and none that is empty.

import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import type { Grant, Oid } from './objects.ts';

function isFor(grant: Grant, { grantee, grantor }: Grant): boolean {
  return grant.grantee === grantee && grant.grantor === grantor;
}

export function addGrant(acl: readonly Grant[], added: Grant): readonly Grant[] {
  spend(1 + (acl.length >> 2));
  if (added.privileges === 0) return acl;
  const at = acl.findIndex((grant) => isFor(grant, added));
  if (at < 0) return [...acl, added];
  const { privileges, grantable } = acl[at];
  return acl.with(at, { ...added, privileges: privileges | added.privileges, grantable: grantable | added.grantable });
}

/**
 * Takes `removed.privileges` away, and the option to grant `removed.grantable`. What the grantee gave to others goes too,
 * unless `stillGrantable` finds that it has the option from elsewhere.
 */
export function* removeGrant(
  acl: readonly Grant[],
  removed: Grant,
  cascade: boolean,
  stillGrantable: (acl: readonly Grant[], role: Oid) => number,
): Task<readonly Grant[]> {
  let rest = acl;
  const pending = [removed];
  for (const next of pending) {
    if (sliceOver(1 + rest.length)) yield;
    const old = rest.find((grant) => isFor(grant, next));
    if (!old) continue;
    const privileges = old.privileges & ~next.privileges;
    const grantable = old.grantable & ~next.grantable & privileges;
    rest = rest.flatMap((grant) => (grant !== old ? grant : privileges === 0 ? [] : { ...old, privileges, grantable }));
    const lost = old.grantable === grantable ? 0 : old.grantable & ~stillGrantable(rest, old.grantee);
    for (const grant of rest) {
      if (grant.grantor !== old.grantee || (grant.privileges & lost) === 0) continue;
      if (!cascade) throw dependentPrivileges();
      pending.push({ ...grant, privileges: lost, grantable: lost });
    }
  }
  return rest;
}

/** Takes away all that was granted to the roles, and whatever they passed on. */
export function* removeGrantees(
  acl: readonly Grant[],
  isRemoved: (role: Oid) => boolean,
  stillGrantable: Parameters<typeof removeGrant>[3],
): Task<readonly Grant[]> {
  let rest = acl;
  for (const grant of acl) if (isRemoved(grant.grantee)) rest = yield* removeGrant(rest, grant, true, stillGrantable);
  return rest;
}

export function dependentPrivileges(): SqlError {
  return new SqlError(SqlState.dependentObjectsStillExist, 'dependent privileges exist', {
    hint: 'Use CASCADE to revoke them too.',
  });
}

/** For a change of owner. */
export function replaceRole(acl: readonly Grant[], from: Oid, to: Oid): readonly Grant[] {
  const replace = (role: Oid): Oid => (role === from ? to : role);
  const merged = new Map<string, Grant>();
  for (const grant of acl) {
    const [grantee, grantor] = [replace(grant.grantee), replace(grant.grantor)];
    const { privileges = 0, grantable = 0 } = merged.get(`${grantee} ${grantor}`) ?? {};
    const both = { privileges: privileges | grant.privileges, grantable: grantable | grant.grantable };
    merged.set(`${grantee} ${grantor}`, { grantee, grantor, ...both });
  }
  spend(2 * acl.length);
  return [...merged.values()];
}
