// What is known of all the statements that have one key: their kind, and plans for some of them.

import { LIMITS } from '../../../base/limits.ts';
import type { Tree } from '../../../sql/parse/extensions.ts';
import type { NormalForm } from '../../../sql/parse/normal-form.ts';
import type { PlannedStatement } from '../../../sql/plan/statement.ts';
import type { Schema } from '../../../sql/schema/schema.ts';
import { isCommand } from '../../ddl/command.ts';
import type { Operator } from '../../run.ts';

/**
 * `query` has a plan. `exit` may end a failed transaction, and neither it nor `kill` is ever refused or paced.
 * `setting` needs no admission, since drivers send it before they can do anything else.
 * `inspection` reads the whole database, which an administrator does at the node's expense.
 */
type StatementKind = 'query' | 'begin' | 'exit' | 'kill' | 'setting' | 'inspection' | 'utility';

export interface CompiledPlan {
  readonly planned: PlannedStatement;
  readonly schema: Schema;
  readonly operator: Operator;
  /** It fits only statements that agree with these three. */
  readonly searchPathKey: string;
  readonly parameterKey: string | undefined;
  readonly fixedLiterals: readonly (readonly [index: number, text: string])[];
  readonly bytes: number;
  /** When its row counts were last compared with the tables'. */
  checkedAtUs: number;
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

  /** Gives the bytes of its plans for that schema. */
  add(plan: CompiledPlan): number {
    const plans = [plan, ...this.plansFor(plan.schema)].slice(0, LIMITS.planVariants);
    this.plans.set(plan.schema, plans);
    return plans.reduce((sum, { bytes }) => sum + bytes, 0);
  }

  forgetPlans(): void {
    this.plans = new WeakMap();
  }

  remove(plan: CompiledPlan): void {
    this.plans.set(
      plan.schema,
      this.plansFor(plan.schema).filter((other) => other !== plan),
    );
  }
}

function kindOf(tree: Tree): StatementKind {
  if ('KillQuery' in tree) return 'kill';
  if ('DropNode' in tree || 'PromoteNode' in tree) return 'utility';
  if ('Maintenance' in tree) return tree.Maintenance === 'RESTORE' ? 'utility' : 'inspection';
  if ('VariableSetStmt' in tree || 'VariableShowStmt' in tree) return 'setting';
  if ('TransactionStmt' in tree) {
    const { kind = '' } = tree.TransactionStmt;
    if (EXITS.includes(kind)) return 'exit';
    return kind === 'TRANS_STMT_BEGIN' || kind === 'TRANS_STMT_START' ? 'begin' : 'utility';
  }
  const isQuery = 'SelectStmt' in tree || 'InsertStmt' in tree || 'UpdateStmt' in tree || 'DeleteStmt' in tree;
  return isQuery && !isCommand(tree) ? 'query' : 'utility';
}
