// One statement of a request, and what the client has been told of it.

import type { Node } from '@pgsql/types';
import type { Tree } from '../../sql/parse/extensions.ts';
import type { Source } from '../../sql/parse/lexer.ts';
import type { ResultColumn, Variables } from '../../sql/plan/statement.ts';
import type { PlannedStatement } from '../../sql/planner.ts';
import { isObjectId } from '../../sql/types/introspection.ts';
import { builtinTypeByOid } from '../../sql/types/registry/builtin.ts';
import type { Type } from '../../sql/types/type.ts';
import { checkResultShape } from '../protocol/result.ts';
import { detach } from './plan-cache.ts';
import { Template } from './template.ts';

export class Statement {
  /** By oid, with 0 for one to be inferred. Absent where parameters are not allowed. */
  declared: readonly number[] | undefined = undefined;
  parameterKey: string | undefined = undefined;
  /** What the client has been told, which later plans must agree with. Only for a prepared statement. */
  parameterTypes: readonly Type[] | undefined = undefined;
  columns: readonly ResultColumn[] | undefined = undefined;
  /** If so, reading its parameters depends on the schema. */
  takesNames = false;
  /** Whether it is a cursor's query, which also gives the keys of its rows. */
  tracksRows = false;
  runs = 0;
  /** Only for a statement of a routine. */
  variables: Variables | undefined = undefined;

  constructor(
    readonly source: Source,
    readonly template: Template,
    public tree: Tree | undefined,
  ) {}

  declare(oids: readonly number[] | undefined): this {
    this.declared = oids;
    this.parameterKey = oids?.join();
    return this;
  }

  /** Throws if the client has already been told of a different result. */
  describeAs({ parameterTypes, columns }: PlannedStatement): void {
    if (this.parameterTypes === parameterTypes && this.columns === columns) return;
    if (this.parameterTypes) checkResultShape(this.columns, columns);
    this.parameterTypes = parameterTypes;
    this.columns = columns;
    this.takesNames = parameterTypes.some((type) => !builtinTypeByOid(type.oid) || isObjectId(type.element ?? type));
  }

  /** The query inside EXPLAIN, PREPARE or DECLARE, as a statement of its own that shares no plans. */
  inner(tree: Node): Statement {
    const { tokenCount, request, text: slice } = this.source;
    const text = request.length > 2 * slice.length ? detach(slice) : slice;
    const source = { text, request: text, offset: 0, tokenCount, key: undefined, literals: [], literalStarts: [] };
    const inner = new Statement(source, new Template(tree, this.template.form), tree).declare(this.declared);
    inner.variables = this.variables;
    return inner;
  }
}
