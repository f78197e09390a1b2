// Who an HTTP request is from.
import type { Socket } from 'node:net';
import type { FastifyRequest } from 'fastify';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { UserRecord } from '../../catalog/contract.ts';
import { SYSTEM_DATABASE } from '../../catalog/databases.ts';
import { looksLikeToken } from '../../catalog/tokens.ts';
import type { Authenticator } from '../login/authenticator.ts';

/** A bearer token comes without a name. */
function credentialsOf({ headers }: FastifyRequest): { userName?: string; password: string } | undefined {
  const [, scheme, text = ''] = /^(Basic|Bearer) +(\S+)$/i.exec(headers.authorization ?? '') ?? [];
  if (scheme?.toLowerCase() === 'bearer') return { password: text };
  const pair = Buffer.from(text, 'base64').toString();
  const colon = pair.indexOf(':');
  return colon < 0 ? undefined : { userName: pair.slice(0, colon), password: pair.slice(colon + 1) };
}

/** As a bearer token, or in a connection string of Neon's. A browser may remember one that was typed as a password. */
export function offersToken(request: FastifyRequest): boolean {
  const credentials = credentialsOf(request);
  if (!credentials || !looksLikeToken(credentials.password)) return false;
  return credentials.userName === undefined || request.routeOptions.config.isNeon === true;
}

/** For a request that names none. */
export function defaultDatabaseOf({ token }: UserRecord): string {
  return token?.databaseName ?? SYSTEM_DATABASE;
}

export class HttpLogin {
  /** What each connection last proved. Repeating that is no guess, so others' failures cannot shut it out. */
  private readonly proved = new WeakMap<Socket, { header: string | undefined; user: UserRecord }>();

  constructor(private readonly authenticator: Authenticator) {}

  /** The user, if the request repeats what its connection last proved. */
  provedUserOf({ headers, socket }: FastifyRequest): UserRecord | undefined {
    const proved = this.proved.get(socket);
    if (!proved || proved.header !== headers.authorization) return undefined;
    const user = this.authenticator.renew(proved.user);
    return user?.canLogIn ? user : undefined;
  }

  async userOf(request: FastifyRequest): Promise<UserRecord> {
    const proved = this.provedUserOf(request);
    if (proved) return proved;
    const { headers, socket, ip } = request;
    // A proxy's connection carries many clients, so any other header ends the exemption.
    this.proved.delete(socket);
    const credentials = credentialsOf(request);
    if (!credentials)
      throw new SqlError(
        SqlState.invalidPassword,
        'this route needs a user and password, by Basic login, or a Bearer token',
      );
    const user = await this.authenticator.checkPassword(ip, credentials.userName, credentials.password);
    if (!user.canLogIn) {
      throw new SqlError(SqlState.invalidAuthorizationSpecification, `role "${user.name}" is not permitted to log in`);
    }
    this.proved.set(socket, { header: headers.authorization, user });
    return user;
  }
}
