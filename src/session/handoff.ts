// What an idle session takes with it when its database moves to another executor.
// 1. Only a session with no transaction, advisory lock, temporary object, held cursor or unread notification moves.
// 2. Plans stay behind. A prepared statement keeps what its client was told, and is planned again on first use.

import { deserialize, serialize } from 'node:v8';
import { LIMITS } from '../base/limits.ts';
import type { SessionSequences } from '../executor/write/sequences.ts';
import type { ResultColumn } from '../sql/plan/statement.ts';
import { builtinTypeByOid } from '../sql/types/registry/builtin.ts';
import type { Type } from '../sql/types/type.ts';
import type { Origin } from './state/prepared.ts';
import type { SessionState } from './state/state.ts';
import { estimateBytes } from './statements/size.ts';
import { Statement } from './statements/statement.ts';
import { Template } from './statements/template.ts';

interface PackedStatement extends Pick<Statement, 'source' | 'tree' | 'declared'>, Pick<Template, 'kind' | 'form'> {
  readonly sharedTree: Template['tree'];
  readonly parameterOids: readonly number[] | undefined;
  readonly columns: readonly (Omit<ResultColumn, 'type'> & { readonly type: number })[] | undefined;
}

interface PackedSession {
  readonly settings: ReadonlyMap<string, string>;
  readonly sequences: ReturnType<SessionSequences['save']>;
  readonly lastTemporaryOid: number;
  readonly prepared: readonly (readonly [name: string, PackedStatement | undefined, Origin])[];
  readonly channels: readonly string[];
}

/** Packing cannot pause, and an enum's type belongs to the schema that this executor has read. */
export function isPortable({
  transactions,
  prepared,
  advisoryLocks,
  temporaries,
  portals,
  channels,
}: SessionState): boolean {
  if (!portals.isEmpty || channels.place) return false;
  if (transactions.current || !advisoryLocks.isEmpty || temporaries.objects) return false;
  let characters = 0;
  for (const [, statement] of prepared.entries()) {
    if (!statement) continue;
    characters += statement.source.request.length;
    if (characters > LIMITS.movedStatementCharacters || statement.takesNames) return false;
    if (statement.columns?.some(({ type }) => !builtinTypeByOid(type.oid))) return false;
  }
  return true;
}

/** As bytes, because the main thread's stack is too small to copy a deep tree. */
export function pack({ settings, sequences, prepared, temporaries, channels }: SessionState): Uint8Array {
  const packed: PackedSession = {
    settings: settings.state.current,
    sequences: sequences.save(),
    lastTemporaryOid: temporaries.lastOid,
    prepared: [...prepared.entries()].map(([name, statement, origin]) => [
      name,
      statement && packStatement(statement),
      origin,
    ]),
    channels: [...channels.listening],
  };
  return serialize(packed);
}

/** For a session that has just been opened. */
export function unpack(session: SessionState, bytes: Uint8Array): void {
  const { settings, sequences, prepared, lastTemporaryOid, channels }: PackedSession = deserialize(bytes);
  session.settings.adopt(settings);
  session.temporaries.lastOid = lastTemporaryOid;
  session.sequences.adopt(sequences);
  for (const [name, packed, origin] of prepared)
    session.prepared.add(name, packed && unpackStatement(session, packed), origin);
  session.channels.adopt(channels);
}

function packStatement({ source, template, tree, declared, parameterTypes, columns }: Statement): PackedStatement {
  return {
    source,
    tree,
    declared,
    kind: template.kind,
    form: template.form,
    sharedTree: template.tree,
    parameterOids: parameterTypes?.map(({ oid }) => oid),
    columns: columns?.map((column) => ({ ...column, type: column.type.oid })),
  };
}

function unpackStatement(session: SessionState, packed: PackedStatement): Statement {
  const typeOf = (oid: number): Type => builtinTypeByOid(oid) as Type;
  const statement = new Statement(packed.source, templateOf(session, packed), packed.tree).declare(packed.declared);
  statement.parameterTypes = packed.parameterOids?.map(typeOf);
  statement.columns = packed.columns?.map((column) => ({ ...column, type: typeOf(column.type) }));
  return statement;
}

/** The sessions of a pool prepare the same statements, and go on sharing their plans. */
function templateOf({ shared }: SessionState, { source, kind, form, sharedTree }: PackedStatement): Template {
  const key = form.mayHoldPassword ? undefined : source.key;
  const known = key === undefined ? undefined : shared.plans.get(key);
  if (known) return known;
  const template = new Template(kind, form);
  template.tree = sharedTree;
  if (key !== undefined) shared.plans.put(key, template, sharedTree ? estimateBytes(source) : 0);
  return template;
}
