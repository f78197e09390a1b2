// Storing values in variables, in their fields and in their elements.

import type { Node } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { nullRow } from '../../executor/rows/row-codec.ts';
import { bindIndirection } from '../../sql/bind/composites.ts';
import { bindExpression } from '../../sql/bind/expressions.ts';
import { resolvedNode } from '../../sql/bind/stored-terms.ts';
import { assignPart } from '../../sql/bind/subscripts.ts';
import { noSuchField } from '../../sql/bind/variables.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import type { Action, Sql, Target, Variable } from '../../sql/plpgsql/syntax.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { baseOf, type Field, type Row, type Type, type Value } from '../../sql/types/type.ts';
import type { Activation, Declared } from './activation.ts';
import type { Assembler } from './assembler.ts';
import { adoptShape, convertForVariable } from './conversions.ts';
import { compileAppend, compileElement } from './elements.ts';
import { extraCheck } from './extra-checks.ts';
import { Fragment, notAssigned, type Rewrite } from './fragment.ts';

/** Converts values whose type is known only when the routine runs. */
export class Converter {
  private fragment: Fragment | undefined = undefined;

  constructor(private readonly scratch: number) {}

  /** Undefined if it takes planning or pauses. */
  atOnce(run: Activation, value: Value, type: Type, target: Declared): Value | undefined {
    run.lastType = type;
    if (type === target.type ? (target.typmod ?? -1) < 0 : target.type === Types.record && type.fields) return value;
    run.setTyped(this.scratch, value, type);
    this.fragment ??= Fragment.converting(this.scratch);
    return this.fragment.valueAtOnce(run, target);
  }

  *convert(run: Activation, value: Value, type: Type, target: Declared): Task<Value> {
    const converted = this.atOnce(run, value, adoptShape(value, type), target);
    return converted === undefined ? yield* (this.fragment as Fragment).value(run, target) : converted;
  }
}

/** A variable or a field that is assigned to. */
export class Destination {
  readonly slot: number;
  readonly variable: Variable;
  private readonly path: readonly string[];
  private readonly converter: Converter;

  constructor({ variable, fields }: Target, asm: Assembler) {
    this.slot = variable.slot;
    this.variable = variable;
    this.path = fields;
    this.converter = new Converter(asm.scratch);
  }

  readonly declared = (run: Activation): Declared => {
    if (this.path.length === 0) return run.declared[this.slot];
    let field: Declared = { type: run.types[this.slot] };
    for (let i = 0; i < this.path.length; i++) field = this.fieldsOf(field.type, i)[this.indexIn(field.type, i)];
    return field;
  };

  /** Whether a whole row goes into it. */
  takesRows(run: Activation): boolean {
    return this.path.length === 0 && !!baseOf(run.declared[this.slot].type).fields;
  }

  /** For a value that has been converted, and is of `run.lastType`. */
  readonly store = (run: Activation, value: Value): Task | undefined => {
    if (this.path.length === 0) return void this.storeWhole(run, value);
    const type = run.types[this.slot];
    if (this.path.length > 1 || type.domain) return this.storeField(run, value);
    run.set(this.slot, this.withField(run.values[this.slot], type, 0, value));
    return undefined;
  };

  /** Gives a task only if it has to pause. */
  assign(run: Activation, value: Value, type: Type): Task | undefined {
    const converted = type === Types.record ? undefined : this.converter.atOnce(run, value, type, this.declared(run));
    return converted === undefined ? this.assignWithPauses(run, value, type) : this.store(run, converted);
  }

  /** Its present value, which is of the type `declared`. */
  read(run: Activation): Value {
    let value = run.values[this.slot];
    let type = run.types[this.slot];
    for (let i = 0; i < this.path.length; i++) {
      const index = this.indexIn(type, i);
      value = value === null ? null : (value as Row)[index];
      type = this.fieldsOf(type, i)[index].type;
    }
    return value;
  }

  private *assignWithPauses(run: Activation, value: Value, type: Type): Task {
    const rest = this.store(run, yield* this.converter.convert(run, value, type, this.declared(run)));
    if (rest) yield* rest;
  }

  private storeWhole(run: Activation, value: Value): void {
    const { slot, variable } = this;
    if (value === null && variable.isNotNull) {
      const message = `null value cannot be assigned to variable "${variable.name}" declared NOT NULL`;
      throw new SqlError(SqlState.nullValueNotAllowed, message);
    }
    run.set(slot, value);
    if (run.declared[slot].type === Types.record) run.setType(slot, baseOf(run.lastType));
  }

  private *storeField(run: Activation, value: Value): Task {
    const change = function* (this: Destination, row: Value, type: Type, depth: number): Task<Value> {
      if (depth === this.path.length) return value;
      const index = this.indexIn(type, depth);
      const old = row === null ? null : (row as Row)[index];
      const field = yield* change.call(this, old, this.fieldsOf(type, depth)[index].type, depth + 1);
      const changed = this.withField(row, type, depth, field);
      return type.domain ? yield* this.converter.convert(run, changed, baseOf(type), { type }) : changed;
    };
    run.set(this.slot, yield* change.call(this, run.values[this.slot], run.types[this.slot], 0));
  }

  private withField(row: Value, type: Type, depth: number, value: Value): Row {
    const changed = row === null ? nullRow(this.fieldsOf(type, depth).length) : (row as Row).slice();
    changed[this.indexIn(type, depth)] = value;
    return changed;
  }

  private fieldsOf(type: Type, depth: number): readonly Field[] {
    const { fields } = baseOf(type);
    const { name } = this.variable;
    if (type === Types.record) throw notAssigned(name);
    if (fields) return fields;
    if (depth === 0) throw new SqlError(SqlState.syntaxError, `"${name}.${this.path[0]}" is not a known variable`);
    const message = `cannot assign to field "${this.path[depth]}" of column "${this.path[depth - 1]}" because its type ${type.sqlName} is not a composite type`;
    throw new SqlError(SqlState.datatypeMismatch, message);
  }

  private indexIn(type: Type, depth: number): number {
    const fields = this.fieldsOf(type, depth);
    const name = this.path[depth];
    for (let i = 0; i < fields.length; i++) if (fields[i].name === name) return i;
    if (depth === 0) throw noSuchField(this.variable.name, name);
    const message = `cannot assign to field "${name}" of column "${this.path[depth - 1]}" because there is no such column in data type ${type.sqlName}`;
    throw new SqlError(SqlState.undefinedColumn, message);
  }
}

const WRONG_WIDTH = 'number of source and target fields in assignment does not match';

/** What follows INTO or FOR: one variable for the whole row, or one for each column. */
export class RowDestination {
  private readonly destinations: readonly Destination[];

  constructor(targets: readonly Target[], asm: Assembler) {
    this.destinations = targets.map((target) => new Destination(target, asm));
  }

  /** Without a row, every column is NULL. Gives a task only if it has to pause. */
  assign(run: Activation, row: Row | undefined, type: Type): Task | undefined {
    const { destinations } = this;
    const fields = type.fields ?? [];
    if (row && fields.length !== this.widthIn(run, fields.length))
      extraCheck(run, 'strict_multi_assignment', SqlState.datatypeMismatch, WRONG_WIDTH);
    if (destinations[0].takesRows(run)) {
      if (destinations.length > 1)
        throw new SqlError(SqlState.syntaxError, 'record variable cannot be part of multiple-item INTO list');
      const whole = row?.length === fields.length ? row : (row?.slice(0, fields.length) ?? nullRow(fields.length));
      return destinations[0].assign(run, whole, type);
    }
    for (let i = 0; i < destinations.length; i++) {
      const rest = this.assignColumn(run, row, fields, i);
      if (rest) return this.assignFrom(run, row, fields, i + 1, rest);
    }
    return undefined;
  }

  private widthIn(run: Activation, given: number): number {
    const { destinations } = this;
    if (!destinations[0].takesRows(run)) return destinations.length;
    const { type } = destinations[0].declared(run);
    return type === Types.record ? given : (baseOf(type).fields?.length ?? given);
  }

  private assignColumn(run: Activation, row: Row | undefined, fields: readonly Field[], i: number): Task | undefined {
    if (this.destinations[i].takesRows(run))
      throw new SqlError(SqlState.syntaxError, `"${this.destinations[i].variable.name}" is not a scalar variable`);
    const isGiven = i < fields.length;
    return this.destinations[i].assign(run, row && isGiven ? row[i] : null, isGiven ? fields[i].type : Types.text);
  }

  private *assignFrom(
    run: Activation,
    row: Row | undefined,
    fields: readonly Field[],
    from: number,
    first: Task,
  ): Task {
    yield* first;
    for (let i = from; i < this.destinations.length; i++) {
      const rest = this.assignColumn(run, row, fields, i);
      if (rest) yield* rest;
      if (sliceOver()) yield;
    }
  }
}

export function compileAssignment(action: Action & { kind: 'assign' }, asm: Assembler): void {
  const { target, subscripts, index, value } = action;
  const destination = new Destination(target, asm);
  const isWhole = target.fields.length === 0;
  const end = { at: 0 };
  const assignTo = (path: Sql, part: Sql): void => compilePartAssignment(destination, target, path, part, asm);
  if (index && isWhole) compileElement(destination.slot, index, value, end, asm, assignTo);
  if (subscripts) assignTo(subscripts, value);
  else {
    const fragment = new Fragment(value, asm.scratch);
    if (isWhole && value.names.has(target.variable.name) && /array_append|\|\|/i.test(value.text))
      compileAppend(destination.slot, fragment, end, asm);
    asm.compute(fragment, destination.declared, destination.store);
  }
  asm.mark(end);
}

/** The old value goes in a slot of its own, from which the binder makes the new one, as it does for UPDATE. */
function compilePartAssignment(
  destination: Destination,
  target: Target,
  subscripts: Sql,
  value: Sql,
  asm: Assembler,
): void {
  const whole = target.fields.length === 0 ? destination.slot : asm.newSlot();
  const names = new Map([...subscripts.names, ...value.names, ['', [{ slot: whole, length: 1 }]]]);
  const path = new Fragment(subscripts, asm.scratch);
  let steps: Node[] | undefined;
  const rewrite: Rewrite = (node, declared, scope) => {
    const old: Expression = { kind: 'parameter', index: whole, type: baseOf(declared.type) };
    const part = bindIndirection({ arg: resolvedNode({ bind: () => old }), indirection: steps }, scope);
    const given = convertForVariable(bindExpression(node, scope), { type: part.type }, scope.binding);
    const name = target.fields.at(-1) ?? target.variable.name;
    return convertForVariable(assignPart(name, old, steps ?? [], given, scope), declared, scope.binding);
  };
  function* parseSteps(run: Activation): Task {
    const { tree } = yield* path.parse(run.session);
    const [first] = ('SelectStmt' in tree && tree.SelectStmt.targetList) || [];
    const node = first && 'ResTarget' in first ? first.ResTarget.val : undefined;
    if (!node || !('A_Indirection' in node)) throw new SqlError(SqlState.syntaxError, 'syntax error in subscripts');
    steps = node.A_Indirection.indirection;
  }
  asm.add((run) => {
    if (whole !== destination.slot) run.setTyped(whole, destination.read(run), destination.declared(run).type);
    return steps ? undefined : parseSteps(run);
  });
  // A source such as `x FROM t` is no lone expression until it is a subquery.
  const text = /\bfrom\b/i.test(value.text) ? `SELECT (${value.text}\n)` : value.text;
  asm.compute(new Fragment({ ...value, text, names }, asm.scratch, rewrite), destination.declared, destination.store);
}
