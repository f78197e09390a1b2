// The types and first values of a block's variables.

import { isDeepStrictEqual } from 'node:util';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { resolveCollation } from '../../sql/bind/collation-names.ts';
import { findRelation, findSystemRelation, nameParts, resolveRelation, resolveTypeName } from '../../sql/bind/names.ts';
import type { TypeSyntax, Variable } from '../../sql/plpgsql/syntax.ts';
import { rulesOf } from '../../sql/schema/collations.ts';
import { declaresType, typeOidOf } from '../../sql/schema/declared-types.ts';
import { arrayOf, recordOf, Types } from '../../sql/types/registry/builtin.ts';
import type { Type } from '../../sql/types/type.ts';
import { type Activation, ANY_RECORD, type Declared } from './activation.ts';
import type { Assembler } from './assembler.ts';
import { Destination } from './assignments.ts';
import { Fragment } from './fragment.ts';

export function compileDeclaration(variable: Variable, asm: Assembler, isCursorParameter: boolean): void {
  const { slot, initial } = variable;
  const syntax = variable.type as TypeSyntax;
  const destination = new Destination({ variable, fields: [] }, asm);
  let known: { revision: object; searchPathKey: string; actorKey: unknown; declared: Declared } | undefined;

  function declare(run: Activation, declared: Declared): Task | undefined {
    run.declare(slot, declared, null);
    // NULL too must meet a domain's constraints.
    return declared.type.domain && !initial && !isCursorParameter
      ? destination.assign(run, null, declared.type.domain.base)
      : undefined;
  }
  function* resolve(run: Activation): Task {
    const { searchPathKey } = run.session.settings.effective;
    const declared = yield* resolveType(variable, run);
    if (syntax.kind !== 'variable')
      known = { revision: run.frame.schema.revision, searchPathKey, actorKey: run.actorKey, declared };
    const rest = declare(run, declared);
    if (rest) yield* rest;
  }
  asm.add((run) =>
    known?.revision === run.frame.schema.revision &&
    known.actorKey === run.actorKey &&
    known.searchPathKey === run.session.settings.effective.searchPathKey
      ? declare(run, known.declared)
      : resolve(run),
  );
  if (initial) asm.compute(initial, destination.declared, destination.store);
}

export function* resolveType({ name, type: written }: Variable, run: Activation): Task<Declared> {
  const syntax = written as TypeSyntax;
  const { type: element, typmod } = yield* resolveElement(syntax, run);
  const isArray = 'isArray' in syntax && syntax.isArray && !element.element;
  const type = isArray ? arrayOf(element) : element;
  if (type === Types.record) return ANY_RECORD;
  if ((type.element ?? type).category !== 'P') return { type, typmod };
  // A parameter's type is polymorphic only while the routine is validated.
  if (syntax.kind === 'variable' && element !== Types.record) return { type: element };
  throw new SqlError(SqlState.featureNotSupported, `variable "${name}" has pseudo-type ${type.sqlName}`);
}

function* resolveElement(syntax: TypeSyntax, run: Activation): Task<Declared> {
  if (syntax.kind === 'cursor') return { type: Types.refcursor };
  if (syntax.kind === 'variable') return run.declared[syntax.slot];
  const { names } = run.frame;
  try {
    if (syntax.kind === 'name') {
      const { tree } = yield* new Fragment(syntax.sql, 0).parse(run.session);
      const [first] = ('SelectStmt' in tree && tree.SelectStmt.targetList) || [];
      const value =
        first && 'ResTarget' in first && first.ResTarget.name === undefined ? first.ResTarget.val : undefined;
      if (value && 'CollateClause' in value) {
        const rules = rulesOf(names.schema, resolveCollation(names, nameParts(value.CollateClause.collname)));
        if (!isDeepStrictEqual(rules, rulesOf(names.schema, 'default')))
          throw unsupported("a variable whose collation differs from the database's");
      }
      const cast = value && 'CollateClause' in value ? value.CollateClause.arg : value;
      if (cast && 'TypeCast' in cast) return resolveTypeName(cast.TypeCast.typeName ?? {}, names);
      throw new SqlError(SqlState.syntaxError, `invalid type name "${syntax.sql.shown.replace('NULL::', '')}"`);
    }
    const [relname, schemaname, catalogname] = (
      syntax.kind === 'row' ? syntax.parts : syntax.parts.slice(0, -1)
    ).toReversed();
    const type = rowTypeNamed(relname, schemaname, catalogname, run);
    if (syntax.kind === 'row') return { type };
    const column = syntax.parts.at(-1);
    const field = type.fields?.find(({ name }) => name === column);
    if (field) return field;
    throw new SqlError(SqlState.undefinedColumn, `column "${column}" of relation "${relname}" does not exist`);
  } catch (error) {
    if (!(error instanceof SqlError) || run.session.backend.isInterrupted) throw error;
    const place = { internalQuery: run.code.body, internalPosition: syntax.start + 1 };
    throw new SqlError(error.code, error.message, { ...error.fields, location: undefined, ...place });
  }
}

function rowTypeNamed(
  relname: string,
  schemaname: string | undefined,
  catalogname: string | undefined,
  run: Activation,
): Type {
  const { names } = run.frame;
  const range = { relname, schemaname, catalogname };
  const system = findSystemRelation(range, names);
  if (system) return recordOf(system.fields);
  for (const name of schemaname ? [schemaname] : names.searchPath) {
    const namespace = names.schema.namespace(name);
    const found = namespace && !findRelation(range, names) && names.schema.typeNamed(namespace.oid, relname);
    if (found && 'columns' in found) return names.schema.type(found.oid);
  }
  const relation = resolveRelation(range, names);
  if (declaresType(relation)) return names.schema.type(typeOidOf(relation));
  throw new SqlError(SqlState.wrongObjectType, `relation "${relname}" does not have a composite type`);
}
