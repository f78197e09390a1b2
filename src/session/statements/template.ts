// What is known of all the statements that have one key: their kind, and plans for some of them.

import type { VariableSetStmt } from '@pgsql/types';
import { LIMITS } from '../../base/limits.ts';
import { isCommand } from '../../commands/ddl/command.ts';
import type { Operator } from '../../executor/frame.ts';
import type { Tree } from '../../sql/parse/extensions.ts';
import type { NormalForm } from '../../sql/parse/normal-form.ts';
import type { PlannedStatement } from '../../sql/planner.ts';
import type { Namespace } from '../../sql/schema/objects.ts';
import { type Schema, TEMPORARY_NAMESPACE } from '../../sql/schema/schema.ts';
import type { Kept } from '../../sql/schema/watch.ts';

/**
 * `query` has a plan. `exit` may end a failed transaction, and neither it nor `kill` is ever refused or paced.
 * `setting` needs no admission, since drivers send it before they can do anything else.
 * `inspection` reads the whole database, which an administrator does at the node's expense.
 */
type StatementKind = 'query' | 'begin' | 'exit' | 'kill' | 'setting' | 'inspection' | 'utility';

/** It holds nothing of its schema but the objects that it uses. */
export interface ReusablePlan {
  readonly planned: PlannedStatement;
  /** It fits only statements that agree with these five. */
  readonly actorKey: number;
  readonly rowSecurity: boolean;
  readonly searchPathKey: string;
  readonly parameterKey: string | undefined;
  readonly fixedLiterals: readonly (readonly [index: number, text: string])[];
  readonly bytes: number;
  /** When its row counts were last compared with the tables'. */
  checkedAtUs: number;
}

export interface CompiledPlan extends ReusablePlan {
  readonly schema: Schema;
  readonly operator: Operator;
}

const NO_PLANS: readonly CompiledPlan[] = [];
const EXITS = ['TRANS_STMT_COMMIT', 'TRANS_STMT_ROLLBACK', 'TRANS_STMT_ROLLBACK_TO'];

export class Template {
  readonly kind: StatementKind;
  /** Only a statement that names `sys` can be one that reads nothing else. */
  readonly namesSystem: boolean;
  /** Kept where it is all that running the statement needs, as for BEGIN. */
  tree: Tree | undefined = undefined;
  /** Set by each use, and cleared by the plan cache. */
  isUsed = false;
  /** Weak, so that a statement which is never run again does not keep an old schema alive. */
  private plans = new WeakMap<Schema, readonly CompiledPlan[]>();

  /** The bytes of those plans. A session with temporary objects has a schema of its own, and is listed by its namespace. */
  private readonly compiledBytes = new Map<string | undefined, number>();
  private allCompiledBytes = 0;

  /** Its newest plans, for any schema in which what they depend on is unchanged. */
  private kept: readonly { readonly plan: Kept<ReusablePlan>; readonly bytes: number }[] = [];

  constructor(
    tree: Tree | StatementKind,
    readonly form: NormalForm,
  ) {
    this.kind = typeof tree === 'string' ? tree : kindOf(tree);
    this.namesSystem = this.kind === 'query' && /\bsys"? ?\./i.test(form.text);
  }

  plansFor(schema: Schema): readonly CompiledPlan[] {
    this.isUsed = true;
    return this.plans.get(schema) ?? NO_PLANS;
  }

  reusableIn(schema: Schema): ReusablePlan[] {
    return this.kept.flatMap(({ plan }) => plan.resultIn(schema) ?? []);
  }

  /** Gives the bytes of all that it now holds. */
  add(plan: CompiledPlan, kept?: Kept<ReusablePlan>): number {
    const valid = this.kept.filter((other) => other.plan.resultIn(plan.schema));
    this.kept = [...(kept ? [{ plan: kept, bytes: plan.bytes }] : []), ...valid].slice(0, LIMITS.planVariants);
    const plans = [plan, ...this.plansFor(plan.schema)].slice(0, LIMITS.planVariants);
    this.plans.set(plan.schema, plans);
    const [compiled, reusable] = [plans, this.kept].map((some) => some.reduce((sum, { bytes }) => sum + bytes, 0));
    const holder = (plan.schema.find(TEMPORARY_NAMESPACE) as Namespace | undefined)?.name;
    this.allCompiledBytes += compiled - (this.compiledBytes.get(holder) ?? 0);
    this.compiledBytes.set(holder, compiled);
    return Math.max(this.allCompiledBytes, reusable);
  }

  forgetPlans(): void {
    this.plans = new WeakMap();
    this.kept = [];
    this.compiledBytes.clear();
    this.allCompiledBytes = 0;
  }

  remove(plan: CompiledPlan): void {
    this.kept = this.kept.filter((other) => other.plan.resultIn(plan.schema)?.planned !== plan.planned);
    this.plans.set(
      plan.schema,
      this.plansFor(plan.schema).filter((other) => other !== plan),
    );
  }
}

/** It needs the schema, which has the roles. */
export function choosesRole({ kind, name = '' }: VariableSetStmt): boolean {
  return kind === 'VAR_SET_VALUE' && ['role', 'session_authorization'].includes(name.toLowerCase());
}

function kindOf(tree: Tree): StatementKind {
  if ('KillQuery' in tree) return 'kill';
  if ('Credentials' in tree || 'Tier' in tree || 'Recovery' in tree) return 'utility';
  if ('DropNode' in tree || 'PromoteNode' in tree) return 'utility';
  if ('Maintenance' in tree) return tree.Maintenance === 'RESTORE' ? 'utility' : 'inspection';
  if ('VariableSetStmt' in tree && choosesRole(tree.VariableSetStmt)) return 'utility';
  if ('VariableSetStmt' in tree || 'VariableShowStmt' in tree) return 'setting';
  if ('TransactionStmt' in tree) {
    const { kind = '' } = tree.TransactionStmt;
    if (EXITS.includes(kind)) return 'exit';
    return kind === 'TRANS_STMT_BEGIN' || kind === 'TRANS_STMT_START' ? 'begin' : 'utility';
  }
  const isQuery = ['SelectStmt', 'InsertStmt', 'UpdateStmt', 'DeleteStmt', 'MergeStmt'].some((tag) => tag in tree);
  return isQuery && !isCommand(tree) ? 'query' : 'utility';
}
