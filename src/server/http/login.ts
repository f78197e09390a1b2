// Who an HTTP request is from.
import type { Socket } from 'node:net';
import type { FastifyRequest } from 'fastify';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { UserRecord } from '../../catalog/contract.ts';
import { denied } from '../../catalog/rights.ts';
import type { Authenticator } from '../login/authenticator.ts';

/** A browser adds the login that it remembers to any page's request, and says in `Origin` whose page that is. */
export function checkOrigin({ headers: { origin, host } }: FastifyRequest): void {
  if (origin === undefined || URL.parse(origin)?.host === host) return;
  throw denied(': a page from another origin cannot use this API');
}

export class BasicLogin {
  /** What each connection last proved. Repeating that is no guess, so others' failures cannot shut it out. */
  private readonly proved = new WeakMap<Socket, { header: string; user: UserRecord }>();

  constructor(private readonly authenticator: Authenticator) {}

  /** The user, if the request repeats what its connection last proved. */
  provedUserOf({ headers, socket }: FastifyRequest): UserRecord | undefined {
    const proved = this.proved.get(socket);
    if (!proved || proved.header !== headers.authorization) return undefined;
    return this.authenticator.isCurrent(proved.user) ? proved.user : undefined;
  }

  async userOf(request: FastifyRequest): Promise<UserRecord> {
    const proved = this.provedUserOf(request);
    if (proved) return proved;
    const { headers, socket, ip } = request;
    const header = headers.authorization ?? '';
    // A proxy's connection carries many clients, so any other header ends the exemption.
    this.proved.delete(socket);
    const credentials = Buffer.from(/^Basic +(\S+)$/i.exec(header)?.[1] ?? '', 'base64').toString();
    const colon = credentials.indexOf(':');
    if (colon < 0) throw new SqlError(SqlState.invalidPassword, 'this route needs a user and password, by Basic login');
    const user = await this.authenticator.checkPassword(ip, credentials.slice(0, colon), credentials.slice(colon + 1));
    if (!user.canLogIn) {
      throw new SqlError(SqlState.invalidAuthorizationSpecification, `role "${user.name}" is not permitted to log in`);
    }
    this.proved.set(socket, { header, user });
    return user;
  }
}
