// The writes of a BEGIN ATOMIC body. Each is kept as text, in which every object of the database has its schema, and
// which is rewritten when one of those is renamed or moved.

import type { FuncCall, Node, RangeVar, TypeName } from '@pgsql/types';
import { unsupported } from '../../base/errors.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import { lookUpType } from '../../sql/bind/command-names.ts';
import { bodiesOf, rangeOf } from '../../sql/bind/command-syntax.ts';
import { findRelation, nameParts } from '../../sql/bind/names.ts';
import { routinesOnPath } from '../../sql/bind/routine-names.ts';
import { functionsByName } from '../../sql/functions/lookup/registry.ts';
import { parseQuery } from '../../sql/parse/parser.ts';
import { Scanner, Token } from '../../sql/parse/scanner.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import { quoteName } from '../../sql/schema/identifiers.ts';
import type { Named, SchemaObject } from '../../sql/schema/objects.ts';
import type { AtomicStatement, StoredRoutine } from '../../sql/schema/routines.ts';
import type { SchemaEdit } from './edit.ts';

/** One name in a statement. */
interface Mention {
  /** A function's name stands for all its overloads. */
  readonly objects: readonly Named[];
  /** In bytes. */
  readonly location: number;
  readonly partCount: number;
  /** A bare name that a built-in function has too, and so must stay bare. */
  readonly isShared?: boolean;
  /** A relation without an alias, whose name the statement may use before its columns. */
  readonly isOwnAlias?: boolean;
}

/** Every object in the tree, with the name of the field that holds it. */
export function partsOf(node: object, into: [string, object][] = []): [string, object][] {
  for (const [key, value] of Object.entries(node)) {
    if (typeof value !== 'object' || value === null) continue;
    spend(2);
    into.push([key, value]);
    partsOf(value, into);
  }
  return into;
}

/** In the order of the text. */
function mentionsIn(text: string, names: NameEnvironment): Mention[] {
  const parts = partsOf(parseQuery(text));
  const common = new Set(parts.flatMap(([, part]) => ('ctename' in part ? part.ctename : [])));
  const locked = new Set(
    parts.flatMap(([key, part]) => (key === 'lockedRels' ? bodiesOf(part as Node[], 'RangeVar') : [])),
  );
  const bytes = Buffer.from(text);
  const mentions = parts.flatMap(([key, part]): Mention | [] => {
    const { location = 0 } = part as RangeVar;
    if ('relname' in part) {
      const range = part as RangeVar;
      const isCommon = key === 'RangeVar' && !range.schemaname && common.has(range.relname);
      const relation = isCommon || locked.has(range) ? undefined : findRelation(range, names);
      const partCount = [range.catalogname, range.schemaname, range.relname].filter(Boolean).length;
      const isOwnAlias =
        !range.alias && !/\btable\s+$/i.test(bytes.toString('utf8', Math.max(0, location - 32), location));
      return relation ? { objects: [relation], location, partCount, isOwnAlias } : [];
    }
    if (key === 'FuncCall') {
      const written = nameParts((part as FuncCall).funcname);
      const ranks = routinesOnPath(written, names);
      const isShared = written.length === 1 && functionsByName.has(written[0]);
      return ranks.length === 1 ? { objects: ranks[0], location, partCount: written.length, isShared } : [];
    }
    if (key !== 'typeName') return [];
    const written = nameParts((part as TypeName).names);
    const type = lookUpType(names, rangeOf(written));
    return type ? { objects: [type], location, partCount: written.length } : [];
  });
  return mentions.sort((a, b) => a.location - b.location);
}

/** Puts what `spell` gives, if anything, in place of each name. */
function respell(text: string, mentions: readonly Mention[], spell: (mention: Mention) => string | undefined): string {
  const bytes = Buffer.from(text);
  let result = '';
  let from = 0;
  for (const [i, mention] of mentions.entries()) {
    const spelling = spell(mention);
    if (spelling === undefined) continue;
    const rest = bytes.toString('utf8', mention.location, mentions[i + 1]?.location);
    const scanner = new Scanner(rest);
    for (let left = 2 * mention.partCount - 1; left > 0; ) {
      const token = scanner.next();
      if (token !== Token.Again && token !== Token.Comment) left--;
    }
    result += bytes.toString('utf8', from, mention.location) + spelling;
    from = mention.location + Buffer.byteLength(rest.slice(0, scanner.end));
  }
  return result + bytes.toString('utf8', from);
}

export function qualifiedWrite(text: string, names: NameEnvironment): AtomicStatement {
  const mentions = mentionsIn(text, names);
  const spell = ({ objects: [{ namespace, name }], partCount, isShared }: Mention): string | undefined =>
    partCount > 1 || isShared
      ? undefined
      : `${quoteName(names.schema.get('namespace', namespace).name)}.${quoteName(name)}`;
  const used = new Set(mentions.flatMap(({ objects }) => objects.map(({ oid }) => oid)));
  return { text: respell(text, mentions, spell), uses: [...used].map((object) => ({ object })) };
}

function hasWrites(object: SchemaObject): object is StoredRoutine {
  return object.kind === 'routine' && !!object.atomic?.statements.some((statement) => 'text' in statement);
}

/** Call it before the object, which may be a schema, gets its new name. */
export function* followRename(edit: SchemaEdit, moved: SchemaObject, schemaName: string, name?: string): Task {
  const { schema, names } = edit;
  const isMoved = ({ oid, namespace }: Named): boolean => oid === moved.oid || namespace === moved.oid;
  const spell = ({ objects, isShared, isOwnAlias }: Mention): string | undefined => {
    if (isShared || !objects.some(isMoved)) return undefined;
    if (!objects.every(isMoved))
      throw unsupported('renaming or moving an overload that a write in BEGIN ATOMIC may call');
    const [{ name: old }] = objects;
    const alias = isOwnAlias && name !== undefined && name !== old ? ` AS ${quoteName(old)}` : '';
    return `${quoteName(schemaName)}.${quoteName(name ?? old)}${alias}`;
  };
  const users = moved.kind === 'namespace' ? [...schema.objects.values()] : schema.dependentsOn(moved.oid);
  for (const routine of users) {
    if (sliceOver(hasWrites(routine) ? 200 : 1)) yield;
    if (!hasWrites(routine) || !routine.atomic) continue;
    const { atomic } = routine;
    const statements = atomic.statements.map((statement) => {
      if (!('text' in statement)) return statement;
      const text = respell(statement.text, mentionsIn(statement.text, { ...names, actor: undefined }), spell);
      return text === statement.text ? statement : { ...statement, text };
    });
    if (statements.every((statement, i) => statement === atomic.statements[i])) continue;
    edit.ownership.waive(routine);
    edit.put({ ...routine, atomic: { ...atomic, statements } });
  }
}

/** The text does not say which of its words are the relation's columns. */
export function refuseIfColumnIsWritten({ schema }: SchemaEdit, relation: SchemaObject, column: string): void {
  for (const routine of schema.dependentsOn(relation.oid).filter(hasWrites)) {
    for (const statement of routine.atomic?.statements ?? []) {
      if (!('text' in statement) || !statement.uses.some(({ object }) => object === relation.oid)) continue;
      const isNamed = partsOf(parseQuery(statement.text)).some(
        ([key, part]) =>
          (key === 'String' || key === 'ResTarget' || key === 'IndexElem') && Object.values(part).includes(column),
      );
      if (isNamed) throw unsupported(`renaming a column that a write in the BEGIN ATOMIC of ${routine.name} names`);
    }
  }
}
