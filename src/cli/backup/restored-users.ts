// Decides whom a restore lets in.
// 1. A user on the node gets a saved user's rights only if both have the same id.
// 2. A missing user is created only for a database that keeps its name, and an administrator only on an empty node.
//    `--with-users` lifts both conditions.

import type { Description, SavedUser } from '../../catalog/description.ts';

export interface UserRequest {
  /** Each with the name that it is to have. */
  readonly databases: readonly { readonly saved: Description; readonly name: string }[];
  /** If the whole of a node's backup is restored. */
  readonly system: Description | undefined;
  readonly owner: string | undefined;
  readonly withUsers: boolean;
}

export interface NodeState {
  readonly users: readonly SavedUser[];
  readonly hasDatabases: boolean;
  /** The administrator who restores, and who owns what has no other owner. */
  readonly self: string;
}

export interface Rights {
  readonly owner: SavedUser;
  readonly grantees: readonly SavedUser[];
  readonly entrants: readonly SavedUser[];
}

export interface UserDecision {
  readonly created: readonly SavedUser[];
  /** Saved users who are on the node already. */
  readonly found: readonly SavedUser[];
  /** The reason for each, by name. */
  readonly leftOut: ReadonlyMap<string, string>;
  /** By the database's saved name. */
  readonly rights: ReadonlyMap<string, Rights>;
}

export function decideUsers(request: UserRequest, node: NodeState): UserDecision {
  const { databases, system, withUsers } = request;
  const isOntoEmptyNode = system !== undefined && !node.hasDatabases && node.users.length === 1;
  const isRenamed = databases.some(({ saved, name }) => name !== saved.name);
  const existing = new Map(node.users.map((user) => [user.name, user]));
  const [created, found] = [new Map<string, SavedUser>(), new Map<string, SavedUser>()];
  const leftOut = new Map<string, string>();

  const objectionTo = (user: SavedUser, namesake: SavedUser | undefined): string | undefined => {
    if (namesake) return namesake.id === user.id ? undefined : 'the name now belongs to another user';
    if (withUsers) return undefined;
    if (isRenamed) return 'a restore under another name creates users only with --with-users';
    return user.isAdministrator && !isOntoEmptyNode ? 'an administrator is created only with --with-users' : undefined;
  };
  const admit = (user: SavedUser): SavedUser[] => {
    const namesake = existing.get(user.name) ?? created.get(user.name);
    const objection = objectionTo(user, namesake);
    // Every node has an `admin` of its own, so do not report that the saved one differs.
    if (objection && user.name !== node.self) leftOut.set(user.name, objection);
    if (objection) return [];
    (existing.has(user.name) ? found : created).set(user.name, namesake ?? user);
    return [namesake ?? user];
  };

  system?.users.forEach(admit);
  const admitted = databases.map(({ saved }) => {
    const users = new Map(saved.users.map((user) => [user.name, user]));
    const admitNamed = (name: string): SavedUser[] => (users.has(name) ? admit(users.get(name) as SavedUser) : []);
    const isReplaced = request.owner !== undefined && (request.owner !== saved.owner || existing.has(request.owner));
    const [owner] = isReplaced ? [] : admitNamed(saved.owner);
    return {
      name: saved.name,
      owner,
      grantees: saved.grantees.flatMap(admitNamed),
      entrants: (saved.entrants ?? []).flatMap(admitNamed),
    };
  });
  const fallbackName = request.owner ?? node.self;
  const fallback = existing.get(fallbackName) ?? created.get(fallbackName);
  if (!fallback) throw new Error(`--owner names "${fallbackName}", who is not a user. Create that user first.`);
  const rights = new Map(admitted.map(({ name, owner = fallback, ...others }) => [name, { owner, ...others }]));
  return { created: [...created.values()], found: [...found.values()], leftOut, rights };
}
