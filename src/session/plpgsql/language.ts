// PL/pgSQL as a language of stored routines, and of DO.

import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { TriggerData } from '../../executor/routines.ts';
import { nullRow } from '../../executor/rows/row-codec.ts';
import type { RoutineInstance } from '../../sql/functions/stored.ts';
import { describedAs } from '../../sql/parse/normal-form.ts';
import { parseProgram } from '../../sql/plpgsql/parse.ts';
import type { Heading } from '../../sql/plpgsql/syntax.ts';
import { quoteName } from '../../sql/schema/identifiers.ts';
import { inputTypesOf, isOutput, type StoredRoutine } from '../../sql/schema/routines.ts';
import { shaped } from '../../sql/types/array-shape.ts';
import { isPolymorphic } from '../../sql/types/pseudo.ts';
import { arrayOf, Types } from '../../sql/types/registry/builtin.ts';
import type { Row, Type, Value } from '../../sql/types/type.ts';
import type { CompiledRoutine, Language } from '../running/language.ts';
import type { StatementFrame } from '../running/statement-frame.ts';
import { estimateBytes } from '../statements/size.ts';
import { Template } from '../statements/template.ts';
import { Activation, ANY_RECORD, type Declared } from './activation.ts';
import { Assembler, type Code } from './assembler.ts';
import { compileRoutine } from './compile.ts';
import { adoptShape } from './conversions.ts';
import { resolveType } from './declarations.ts';
import { extraCheck } from './extra-checks.ts';
import { Fragment } from './fragment.ts';
import { execute } from './interpreter.ts';

/** After FOUND, NEW and OLD. */
const TRIGGER_VARIABLES: Record<string, Type> = {
  tg_name: Types.name,
  tg_when: Types.text,
  tg_level: Types.text,
  tg_op: Types.text,
  tg_relid: Types.oid,
  tg_relname: Types.name,
  tg_table_name: Types.name,
  tg_table_schema: Types.name,
  tg_nargs: Types.int4,
  tg_argv: arrayOf(Types.text),
};
const CONFLICTS: Record<string, Code['onConflict'] | undefined> = { use_variable: 'variable', use_column: 'column' };

/** What DO runs. */
const BLOCK = { oid: 0, name: 'inline_code_block', form: 'function', parameters: [], result: Types.void.oid } as const;
type Routine = Pick<StoredRoutine, keyof typeof BLOCK | 'source'> & Partial<StoredRoutine>;

function headingOf({ oid, name, form, parameters, result, returnsSet = false }: Routine): Heading {
  const isTrigger = result === Types.trigger.oid;
  const hasOutputs = parameters.some(isOutput);
  const own = isTrigger
    ? ['new', 'old', ...Object.keys(TRIGGER_VARIABLES)]
    : isPolymorphic(result) && !hasOutputs
      ? ['$0']
      : [];
  return {
    name,
    form: isTrigger ? 'trigger' : oid === 0 ? 'block' : form === 'procedure' ? form : 'function',
    parameters,
    implicit: ['found', ...own],
    returnsSet,
    returnsVoid: result === Types.void.oid,
    hasOutputs,
  };
}

function* compileCode(frame: StatementFrame, routine: Routine): Task<Code> {
  const { session, schema } = frame;
  const { source: body, parameters, oid } = routine;
  const heading = headingOf(routine);
  const memory = session.database.memory.budget();
  try {
    const program = yield* parseProgram(body, heading, memory);
    const unkeptBytes = estimateBytes({ tokenCount: program.tokenCount, text: body });
    memory.reserve(unkeptBytes);
    const asm = new Assembler(heading, program.variables.length);
    yield* compileRoutine(program.block, asm);
    const option = (name: string): string => program.options.get(name) ?? session.getSetting(`plpgsql.${name}`) ?? '';
    const inputs = inputTypesOf(routine).map((type) => schema.type(type).sqlName);
    const nulls = nullRow(asm.slotCount);
    return {
      signature: oid === 0 ? routine.name : `${quoteName(routine.name)}(${inputs.join(',')})`,
      body,
      heading,
      program,
      steps: asm.steps,
      landings: asm.landings(),
      places: asm.places,
      foundSlot: parameters.length,
      outputSlots: parameters.flatMap((parameter, slot) => (isOutput(parameter) ? slot : [])),
      routineOid: oid,
      isReadOnly: (routine.volatility ?? 'volatile') !== 'volatile',
      onConflict: CONFLICTS[option('variable_conflict')] ?? 'error',
      printsStrictParameters: /^(on|true|yes|1)$/i.test(option('print_strict_params')),
      nulls,
      zeros: nulls.map(() => 0),
      unkeptBytes,
    };
  } catch (error) {
    if (!(error instanceof SqlError) || error.fields.position === undefined) throw error;
    throw placeInBody(error, error.fields.position, body, frame);
  } finally {
    memory.releaseAll();
  }
}

/** Points at the client's own text if that holds the body as it is. */
function placeInBody(error: SqlError, place: number, body: string, { session, depth }: StatementFrame): SqlError {
  const { position, internalPosition, internalQuery, ...fields } = error.fields;
  const text = session.activity.source?.text ?? '';
  if (Math.max(body.length, text.length) > LIMITS.longTextCharacters)
    return new SqlError(error.code, error.message, fields);
  const start = depth === 0 ? text.indexOf(body) : -1;
  const placed = start >= 0 ? { position: start + place } : { internalQuery: body, internalPosition: place };
  return new SqlError(error.code, error.message, { ...fields, ...placed });
}

/** The types with which a call starts, by slot. */
interface Layout {
  readonly result: Declared;
  readonly declared: readonly Declared[];
  readonly types: readonly Type[];
}

function layoutOf(code: Code, { parameters }: Routine, parameterTypes: readonly Type[], result: Type): Layout {
  const own = code.heading.form === 'trigger' ? [result, result, ...Object.values(TRIGGER_VARIABLES)] : [result];
  const first = [...parameterTypes, Types.bool, ...own].slice(0, parameters.length + code.heading.implicit.length);
  const types = code.nulls.map((_, slot) => first[slot] ?? Types.text);
  const isRecord = (slot: number): boolean =>
    code.heading.form === 'trigger'
      ? slot === 1 || slot === 2
      : parameters[slot]?.type === Types.record.oid && !isOutput(parameters[slot]);
  const plain = { type: Types.text };
  const declared = types.map((type, slot) => (slot >= first.length ? plain : isRecord(slot) ? ANY_RECORD : { type }));
  return { result: { type: result }, declared, types };
}

function activate(code: Code, frame: StatementFrame, { result, declared, types }: Layout): Activation {
  return new Activation(code, frame, result, declared, types);
}

/** Finds what would fail whenever it was reached: wrong syntax, and declarations of types that do not exist. */
function* check(code: Code, frame: StatementFrame, layout: Layout): Task {
  const run = activate(code, frame, layout);
  const { body, program } = code;
  let start = 0;
  try {
    for (const sql of program.fragments) {
      start = sql.start;
      yield* new Fragment(sql, 0).parse(frame.session);
      if (sliceOver(10)) yield;
    }
    start = 0;
    for (const variable of program.variables) {
      if (variable.type) run.declare(variable.slot, yield* resolveType(variable, run), null);
      if (sliceOver(10)) yield;
    }
    for (const { name } of program.shadowing)
      extraCheck(
        run,
        'shadowed_variables',
        SqlState.duplicateAlias,
        `variable "${name}" shadows a previously defined variable`,
      );
  } catch (error) {
    if (!(error instanceof SqlError) || error.fields.internalPosition === undefined) throw error;
    throw placeInBody(error, start + error.fields.internalPosition, body, frame);
  } finally {
    run.end();
  }
}

/** A routine's code, in the database's plan cache. So it outlives changes to the schema, and its size is bounded. */
class KeptCode extends Template {
  instance: RoutineInstance | undefined = undefined;
  code: Code | undefined = undefined;

  serves({ routine, result }: RoutineInstance, owner: number): boolean {
    return this.instance?.routine === routine && (owner === 0 || this.instance.result === result);
  }

  override forgetPlans(): void {
    this.instance = this.code = undefined;
  }
}

class Compiled implements CompiledRoutine {
  private kept: KeptCode | undefined = undefined;
  private readonly layouts = new WeakMap<Code, Layout>();
  private triggerValues: Row | undefined = undefined;

  constructor(private readonly instance: RoutineInstance) {}

  call(frame: StatementFrame, args: readonly Value[], mayCommit: boolean): Task<Value> {
    const { securityDefiner, settings } = this.instance.routine;
    return this.start(frame, 0, (run) => {
      takeArguments(run, args);
      // Ending the transaction would undo what the call has set.
      run.mayCommit = mayCommit && !securityDefiner && settings.length === 0;
    });
  }

  *callSet(frame: StatementFrame, args: readonly Value[], emit: (value: Value) => void): Task {
    yield* this.start(frame, 0, (run) => {
      takeArguments(run, args);
      run.emit = emit;
    });
  }

  fire(frame: StatementFrame, data: TriggerData): Task<Row | null> {
    const { trigger, relation, transitionTables: tables } = data;
    this.triggerValues ??= triggerValuesOf(data, frame.schema.get('namespace', relation.namespace).name);
    const fixed = this.triggerValues;
    return this.start(frame, tables.length > 0 ? trigger.oid : 0, (run) => {
      const { values } = run;
      for (let i = 0; i < fixed.length; i++) values[FIRST_TRIGGER_SLOT + i] = fixed[i];
      values[OPERATION_SLOT] = data.event;
      run.set(1, data.newRow);
      run.set(2, data.oldRow);
      run.hasTransitionTables = tables.length > 0;
      run.usesResult = trigger.level === 'ROW';
    }) as Task<Row | null>;
  }

  /** Plans that read transition tables serve only their own trigger, whose oid is `owner`. */
  private start(frame: StatementFrame, owner: number, prepare: (run: Activation) => void): Task<Value> {
    const { kept } = this;
    if (!kept?.code || !kept.serves(this.instance, owner)) return this.compileAndRun(frame, owner, prepare);
    kept.isUsed = true;
    return this.run(kept.code, frame, prepare);
  }

  private run(code: Code, frame: StatementFrame, prepare: (run: Activation) => void): Task<Value> {
    const { routine, parameterTypes, result } = this.instance;
    let layout = this.layouts.get(code);
    if (!layout) {
      layout = layoutOf(code, routine, parameterTypes, result);
      this.layouts.set(code, layout);
    }
    const run = activate(code, frame, layout);
    return execute(run, prepare);
  }

  private *compileAndRun(frame: StatementFrame, owner: number, prepare: (run: Activation) => void): Task<Value> {
    const { routine, parameterTypes, result } = this.instance;
    const { plans } = frame.session.shared;
    // No statement's key starts with this character.
    const key = `\0${routine.oid} ${result.oid} ${parameterTypes.map(({ oid }) => oid)} ${owner}`;
    const find = (): KeptCode => (plans.get(key) as KeptCode | undefined) ?? new KeptCode('utility', describedAs(''));
    this.kept = find();
    if (this.kept.code && this.kept.serves(this.instance, owner))
      return yield* this.run(this.kept.code, frame, prepare);
    const code = yield* compileCode(frame, routine);
    const kept = Object.assign(find(), { instance: this.instance, code });
    if (plans.put(key, kept, code.unkeptBytes)) code.unkeptBytes = 0;
    else kept.forgetPlans();
    this.kept = kept;
    return yield* this.run(code, frame, prepare);
  }
}

function takeArguments(run: Activation, args: readonly Value[]): void {
  for (let slot = 0; slot < args.length; slot++)
    run.setTyped(slot, args[slot], adoptShape(args[slot], run.types[slot]));
}

const FIRST_TRIGGER_SLOT = 3;
const OPERATION_SLOT = FIRST_TRIGGER_SLOT + Object.keys(TRIGGER_VARIABLES).indexOf('tg_op');

function triggerValuesOf(
  { trigger: { name, timing, level, args }, event, relation }: TriggerData,
  namespace: string,
): Row {
  const list = args.length > 0 ? shaped([...args], [{ lower: 0, length: args.length }]) : null;
  return [name, timing, level, event, relation.oid, relation.name, relation.name, namespace, args.length, list];
}

export const plpgsql: Language = {
  *validate(frame, routine) {
    const { schema } = frame;
    if (routine.result === Types.trigger.oid && routine.parameters.length > 0) {
      throw new SqlError(SqlState.invalidFunctionDefinition, 'trigger functions cannot have declared arguments', {
        hint: 'The arguments of the trigger can be accessed through TG_NARGS and TG_ARGV instead.',
      });
    }
    const code = yield* compileCode(frame, routine);
    const types = routine.parameters.map(({ type }) => schema.type(type));
    const result = routine.result === Types.trigger.oid ? Types.record : schema.type(routine.result);
    yield* check(code, frame, layoutOf(code, routine, types, result));
  },
  // biome-ignore lint/correctness/useYield: the body is compiled by the first call, and again if the cache drops it
  *compile(_frame, instance) {
    return new Compiled(instance);
  },
};

export function* runInlineBlock(frame: StatementFrame, source: string, mayCommit: boolean): Task {
  const routine = { ...BLOCK, source };
  const code = yield* compileCode(frame, routine);
  const layout = layoutOf(code, routine, [], Types.void);
  yield* check(code, frame, layout);
  yield* execute(activate(code, frame, layout), (run) => {
    run.mayCommit = mayCommit;
  });
}
