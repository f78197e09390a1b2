// Who may do what: users, owners and grants, as requests to the catalog. Everything here is plain data.

import type { DefaultsChange, StoredSettings } from './defaults.ts';
import type { Description } from './description.ts';

export interface UserAttributes {
  readonly isAdministrator?: boolean;
  readonly canLogIn?: boolean;
  /** Null removes the password, without which nobody can log in. */
  readonly password?: string | null;
}

export type AccessChange =
  /** Only a user from a backup comes with an id. */
  | { readonly kind: 'create user'; readonly name: string; readonly id?: string; readonly attributes: UserAttributes }
  | { readonly kind: 'alter user'; readonly name: string; readonly attributes: UserAttributes }
  | { readonly kind: 'drop users'; readonly names: readonly string[]; readonly missingOk: boolean }
  | { readonly kind: 'grant' | 'revoke'; readonly databases: readonly string[]; readonly users: readonly string[] }
  | DefaultsChange
  | { readonly kind: 'change owner'; readonly database: string; readonly owner: string }
  | { readonly kind: 'rename database'; readonly database: string; readonly name: string };

export interface UserSummary {
  readonly name: string;
  readonly isAdministrator: boolean;
  readonly canLogIn: boolean;
  readonly settings?: StoredSettings;
}

export interface AccessCatalog {
  /**
   * Checks the session's right and makes the whole change, or rejects with the error for the client. By the time it
   * resolves, every session that the change shuts out has been ended. Gives the names that `missingOk` passed over.
   */
  changeAccess(sessionId: number, change: AccessChange): Promise<string[]>;
  /** All for an administrator; anyone else sees only themselves. */
  users(sessionId: number): Promise<UserSummary[]>;
  /** For an administrator's backup: it holds password verifiers. */
  describe(sessionId: number, databaseId: string): Promise<Description>;
}
