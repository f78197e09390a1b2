// A `sys` view under a filter, which asks only the nodes that the filter can accept.

import { SqlError } from '../../base/errors.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import type { SystemScan } from '../../sql/plan/plan.ts';
import { canPause, idsOf, isVolatile, usesAny } from '../../sql/plan/walk.ts';
import { compileExpression } from '../expressions/compile.ts';
import { layoutOf } from '../expressions/evaluator.ts';
import type { Operator, PureFrame } from '../frame.ts';

/** The filter must still be applied to the rows. */
export function compileSystemScan(scan: SystemScan, condition: Expression): Operator {
  const { relation, columns } = scan;
  const column = columns[relation.fields.findIndex(({ name }) => name === 'node_id')];
  const others = new Set([...idsOf(scan)].filter((id) => id !== column?.id));
  const tests = (condition.kind === 'and' ? condition.args : [condition])
    .filter((term) => column && !usesAny(term, others) && !isVolatile(term) && !canPause(term))
    .map((term) => compileExpression(term, layoutOf([column])));
  const wants = (nodeId: string, frame: PureFrame): boolean => {
    try {
      return tests.every((test) => test([nodeId], frame) === true);
    } catch (error) {
      // Ask the node anyway. The filter raises the same error if one of its rows reaches this condition.
      if (error instanceof SqlError) return true;
      throw error;
    }
  };
  return (frame) =>
    frame.inSession().systemRows(relation, tests.length > 0 ? (nodeId) => wants(nodeId, frame) : undefined);
}
