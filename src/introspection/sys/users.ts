// sys.users. It shows nothing of passwords.

import { awaited } from '../../base/task.ts';
import { type Reading, type RowStream, relation, type SystemView } from './view.ts';

export const users: SystemView = {
  ...relation('users', { name: 'text', is_superuser: 'bool', can_login: 'bool' }),
  *assemble({ backend }: Reading): RowStream {
    const summaries = yield* awaited(backend.database.executor.catalog.users(backend.login.sessionId), 'call');
    for (const { name, isAdministrator, canLogIn } of summaries) yield [name, isAdministrator, canLogIn];
  },
};
