// Who may do what: users, owners and grants, as requests to the catalog. Everything here is plain data.

import type { DefaultsChange, StoredSettings } from './defaults.ts';
import type { Description } from './description.ts';
import type { TokenChange, TokenSummary } from './tokens.ts';

export interface UserAttributes {
  readonly isAdministrator?: boolean;
  readonly canLogIn?: boolean;
  /** Null removes the password, without which nobody can log in. */
  readonly password?: string | null;
}

export type AccessChange =
  /** Only a user from a backup comes with an id. */
  | { readonly kind: 'create user'; readonly name: string; readonly id?: string; readonly attributes: UserAttributes }
  | {
      readonly kind: 'alter user';
      readonly name: string;
      readonly attributes: UserAttributes;
      readonly oldPassword?: 'retain' | 'discard';
    }
  | { readonly kind: 'drop users'; readonly names: readonly string[]; readonly missingOk: boolean }
  | {
      readonly kind: 'grant' | 'revoke';
      readonly databases: readonly string[];
      readonly users: readonly string[];
      readonly isEntryOnly?: boolean;
    }
  | DefaultsChange
  | TokenChange
  | { readonly kind: 'change owner'; readonly database: string; readonly owner: string }
  | { readonly kind: 'rename database'; readonly database: string; readonly name: string };

export interface GrantSummary {
  readonly databaseId: string;
  readonly database: string;
  readonly user: UserSummary;
  readonly privilege: 'owner' | 'all' | 'connect';
}

export interface UserSummary {
  readonly id: string;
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
  userNamed(name: string): Promise<UserSummary | undefined>;
  /** Of the databases that the session's user may use, or of one of them. */
  grants(sessionId: number, databaseId?: string): Promise<GrantSummary[]>;
  /** Those that the session's user could drop, of one database or of all. */
  tokens(sessionId: number, databaseId?: string): Promise<TokenSummary[]>;
  /** For an administrator's backup: it holds password verifiers. */
  describe(sessionId: number, databaseId: string): Promise<Description>;
}
