// The sizes of the databases that a user may know of, which are those of `sys.database_usage`.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { SystemRelation } from '../../sql/plan/plan.ts';
import type { Oid } from '../../sql/schema/objects.ts';
import { PAGE_BYTES } from '../../storage/contract.ts';
import { visibleDatabases } from '../sys/gather.ts';
import { systemRelation } from '../sys/views.ts';
import type { CatalogFrame } from './reader.ts';
import { derivedOid } from './relation.ts';

/** By name and by oid. A statement asks the nodes once. */
function* sizesFor(frame: CatalogFrame): Task<Map<Oid | string, number>> {
  const known = frame.kept.get(sizesFor) as Map<Oid | string, number> | undefined;
  if (known) return known;
  const view = systemRelation('sys', 'database_usage') as SystemRelation;
  const positions = ['database', 'disk_pages'].map((column) => view.fields.findIndex(({ name }) => name === column));
  const sizes = new Map<Oid | string, number>();
  for (const batch of frame.systemRows(view, { positions })) {
    if (!Array.isArray(batch)) yield batch;
    else
      for (const [name, pages] of batch as [string, number][])
        sizes.set(name, Math.max(sizes.get(name) ?? 0, pages * PAGE_BYTES));
  }
  for (const { id, name } of yield* visibleDatabases(frame))
    sizes.set(name, sizes.get(name) ?? 0).set(derivedOid(id), sizes.get(name) ?? 0);
  frame.kept.set(sizesFor, sizes);
  return sizes;
}

export function* databaseBytes(frame: CatalogFrame, database?: Oid | string): Task<number> {
  const sizes = yield* sizesFor(frame);
  if (database === undefined)
    return [...sizes].reduce((sum, [key, bytes]) => sum + (typeof key === 'string' ? bytes : 0), 0);
  const bytes = sizes.get(database);
  if (bytes !== undefined) return bytes;
  const written = typeof database === 'string' ? `"${database}"` : `with OID ${database}`;
  throw new SqlError(
    typeof database === 'string' ? SqlState.invalidCatalogName : SqlState.undefinedObject,
    `database ${written} does not exist`,
  );
}
