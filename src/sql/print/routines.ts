// Routines and triggers as SQL, spelt as PostgreSQL's pg_get_functiondef, pg_get_triggerdef and their kin spell them.

import { SqlError, SqlState } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';
import { routineName } from '../bind/routine-names.ts';
import { NO_COLUMNS } from '../bind/table-expressions.ts';
import type { RoutinePart } from '../functions/routine-information.ts';
import type { NameEnvironment } from '../plan/statement.ts';
import { quoteLiteral, quoteName } from '../schema/identifiers.ts';
import type { Table, View } from '../schema/objects.ts';
import type { RoutineParameter, StoredRoutine, Trigger } from '../schema/routines.ts';
import type { ColumnTerm, Oid, TableOidTerm, WholeRowTerm } from '../schema/tree.ts';
import { OLD_ROW } from '../schema/triggers.ts';
import { finish, Layout } from './layout.ts';
import { printBodyQuery } from './queries.ts';
import { type PrintOptions, printExpression, TermPrinter } from './terms.ts';

/** Settings whose value is a list of names, each of which is quoted by itself. */
const LIST_SETTINGS = ['search_path', 'temp_tablespaces'];

function typeName(oid: Oid, env: NameEnvironment): string {
  return env.context.inSession().catalog.formatType(oid, null);
}

function words(...parts: readonly unknown[]): string {
  return parts.filter(Boolean).join(' ');
}

export function printDefault(parameter: RoutineParameter, env: NameEnvironment): string | null {
  return parameter.default ? printExpression(parameter.default.tree, NO_COLUMNS, { env, pretty: false }) : null;
}

function printParameter(parameter: RoutineParameter, mode: string | false, env: NameEnvironment): string {
  return words(mode, parameter.name && quoteName(parameter.name), typeName(parameter.type, env));
}

function printArguments({ form, parameters }: StoredRoutine, withDefaults: boolean, env: NameEnvironment): string {
  const listed = parameters.filter(({ mode }) => mode !== 'table');
  return listed
    .map((parameter) => {
      const mode = (parameter.mode !== 'in' || form === 'procedure') && parameter.mode.toUpperCase();
      const initial = withDefaults && printDefault(parameter, env);
      return words(printParameter(parameter, mode, env), initial && `DEFAULT ${initial}`);
    })
    .join(', ');
}

function printResult({ form, parameters, result, returnsSet }: StoredRoutine, env: NameEnvironment): string | null {
  if (form === 'procedure') return null;
  const columns = parameters.filter(({ mode }) => mode === 'table');
  if (columns.length > 0) return `TABLE(${columns.map((column) => printParameter(column, false, env)).join(', ')})`;
  return words(returnsSet && 'SETOF', typeName(result, env));
}

/** Null for a body that is a string. */
export function printAtomicBody(routine: StoredRoutine, env: NameEnvironment): string | null {
  if (!routine.atomic) return null;
  const texts = routine.atomic.statements.map((statement) =>
    'text' in statement
      ? ` ${statement.text}`
      : printBodyQuery(statement.query.tree, !!statement.isReturn, { env, pretty: false, routine }),
  );
  if (routine.atomic.isReturn) return texts[0];
  return `BEGIN ATOMIC\n${texts.map((text) => `${text.startsWith(' ') ? '' : ' '}${text};\n`).join('')}END`;
}

function printSetting([name, value]: readonly [string, string], env: NameEnvironment): string {
  const items = LIST_SETTINGS.includes(name)
    ? (value.match(/"(?:[^"]|"")*"|[^,\s]+/g) ?? ['']).map((item) => item.replace(/^"|"$/g, '').replaceAll('""', '"'))
    : [value];
  return ` SET ${quoteName(env.context.inSession().routines.settingName(name))} TO ${items.map(quoteLiteral).join(', ')}\n`;
}

function printRoutine(routine: StoredRoutine, env: NameEnvironment): string {
  const { form, source, parallel, cost, rows } = routine;
  if (form === 'aggregate') throw new SqlError(SqlState.wrongObjectType, `"${routine.name}" is an aggregate function`);
  spend(source.length >> 5);
  const name = `${env.context.inSession().catalog.nameOf('regnamespace', routine.namespace)}.${quoteName(routine.name)}`;
  const traits = words(
    routine.volatility !== 'volatile' && routine.volatility.toUpperCase(),
    parallel !== 'unsafe' && `PARALLEL ${parallel.toUpperCase()}`,
    routine.strict && 'STRICT',
    routine.securityDefiner && 'SECURITY DEFINER',
    routine.leakproof && 'LEAKPROOF',
    cost !== (routine.language === 'internal' ? 1 : 100) && `COST ${cost}`,
    rows > 0 && rows !== 1000 && `ROWS ${rows}`,
  );
  let tag = `$${form}`;
  while (source.includes(tag)) tag += 'x';
  return [
    `CREATE OR REPLACE ${form.toUpperCase()} ${name}(${printArguments(routine, true, env)})\n`,
    form === 'procedure' ? '' : ` RETURNS ${printResult(routine, env)}\n`,
    ` LANGUAGE ${routine.language}\n`,
    traits && ` ${traits}\n`,
    ...routine.settings.map((setting) => printSetting(setting, env)),
    `${printAtomicBody(routine, env) ?? `AS ${tag}$${source}${tag}$`}\n`,
  ].join('');
}

export function printRoutinePart(routine: StoredRoutine, part: RoutinePart, env: NameEnvironment): string | null {
  if (part === 'def') return printRoutine(routine, env);
  if (part === '_result') return printResult(routine, env);
  return part === '_sqlbody' ? printAtomicBody(routine, env) : printArguments(routine, part === '_arguments', env);
}

class ConditionPrinter extends TermPrinter {
  constructor(
    options: PrintOptions,
    private readonly relation: Table | View,
  ) {
    super(options, new Layout(0, 0));
  }

  protected column(term: ColumnTerm): string {
    return `${this.aliasOf(term)}.${quoteName(this.relation.columns[term.position].name)}`;
  }

  protected tableOid(term: TableOidTerm): string {
    return `${this.aliasOf(term)}.tableoid`;
  }

  protected rowTypeOf(): number | undefined {
    return this.relation.rowType;
  }

  protected aliasOf({ source }: Pick<WholeRowTerm, 'source'>): string {
    return source === OLD_ROW ? 'old' : 'new';
  }

  protected output(): never {
    throw new Error('a WHEN condition has no outputs');
  }

  protected subquery(): never {
    throw new Error('a WHEN condition has no subqueries');
  }
}

export function printCondition({ when }: Trigger, relation: Table | View, options: PrintOptions): string | null {
  return when ? finish(new ConditionPrinter(options, relation).term(when.tree)) : null;
}

export function printAction({ routine, args }: Trigger, env: NameEnvironment): string {
  const name = typeof routine === 'string' ? routine : routineName(env.schema.get('routine', routine), env);
  return `EXECUTE FUNCTION ${name}(${args.map(quoteLiteral).join(', ')})`;
}

/** `relationName` is that of `relation`, which may be a partition of the trigger's own. */
export function printTrigger(
  trigger: Trigger,
  relation: Table | View,
  relationName: string,
  options: PrintOptions,
): string {
  const { constraint, columns, oldTable, newTable } = trigger;
  const { catalog } = options.env.context.inSession();
  const listed = columns
    ? ` OF ${columns.map((position) => quoteName(relation.columns[position].name)).join(', ')}`
    : '';
  const condition = printCondition(trigger, relation, options);
  return words(
    `CREATE ${constraint ? 'CONSTRAINT ' : ''}TRIGGER ${quoteName(trigger.name)} ${trigger.timing}`,
    trigger.events.map((event) => (event === 'UPDATE' ? event + listed : event)).join(' OR '),
    `ON ${relationName}`,
    constraint?.from && `FROM ${catalog.nameOf('regclass', constraint.from)}`,
    constraint?.timing === 'immediate' && 'NOT',
    constraint && `DEFERRABLE INITIALLY ${constraint.timing === 'deferred' ? 'DEFERRED' : 'IMMEDIATE'}`,
    (oldTable ?? newTable) && 'REFERENCING',
    oldTable && `OLD TABLE AS ${quoteName(oldTable)}`,
    newTable && `NEW TABLE AS ${quoteName(newTable)}`,
    `FOR EACH ${trigger.level}`,
    condition && `WHEN (${condition})`,
    printAction(trigger, options.env),
  );
}
