import type { Node } from '@pgsql/types';
import { valueFunctionName } from './expressions.ts';
import { queryNameOf } from './json-syntax.ts';
import { nameParts } from './names.ts';

/** A weak name gives way to that of a cast or CASE around it. */
interface Label {
  readonly name: string;
  readonly weak?: boolean;
}

const JSON_LABELS: Readonly<Record<string, Label | undefined>> = {
  JsonObjectConstructor: { name: 'json_object' },
  JsonArrayConstructor: { name: 'json_array' },
  JsonArrayQueryConstructor: { name: 'json_array' },
  JsonObjectAgg: { name: 'json_objectagg' },
  JsonArrayAgg: { name: 'json_arrayagg' },
  JsonParseExpr: { name: 'json' },
  JsonScalarExpr: { name: 'json_scalar' },
  JsonSerializeExpr: { name: 'json_serialize' },
};

/** The name that PostgreSQL gives an output column that has no AS. */
export function labelOf(node: Node | undefined): string {
  return findLabel(node)?.name ?? '?column?';
}

function lastName(nodes: readonly Node[] | undefined): Label | undefined {
  const name = nameParts(nodes?.filter((node) => 'String' in node)).at(-1);
  return name === undefined ? undefined : { name };
}

function findLabel(node: Node | undefined): Label | undefined {
  if (!node) return undefined;
  if ('ColumnRef' in node) return lastName(node.ColumnRef.fields);
  if ('FuncCall' in node) return lastName(node.FuncCall.funcname);
  if ('A_Indirection' in node) return lastName(node.A_Indirection.indirection) ?? findLabel(node.A_Indirection.arg);
  if ('CollateClause' in node) return findLabel(node.CollateClause.arg);
  if ('TypeCast' in node) return strongOr(node.TypeCast.arg, lastName(node.TypeCast.typeName?.names)?.name ?? '');
  if ('CaseExpr' in node) return strongOr(node.CaseExpr.defresult, 'case');
  if ('A_Expr' in node) return node.A_Expr.kind === 'AEXPR_NULLIF' ? { name: 'nullif' } : undefined;
  if ('A_ArrayExpr' in node) return { name: 'array' };
  if ('GroupingFunc' in node) return { name: 'grouping' };
  if ('MergeSupportFunc' in node) return { name: 'merge_action' };
  if ('RowExpr' in node) return { name: 'row' };
  if ('CoalesceExpr' in node) return { name: 'coalesce' };
  if ('MinMaxExpr' in node) return { name: node.MinMaxExpr.op === 'IS_GREATEST' ? 'greatest' : 'least' };
  if ('SQLValueFunction' in node) return { name: valueFunctionName(node.SQLValueFunction) };
  if ('JsonFuncExpr' in node) return { name: queryNameOf(node.JsonFuncExpr) };
  if (!('SubLink' in node)) return JSON_LABELS[Object.keys(node)[0]];
  const { subLinkType, subselect } = node.SubLink;
  if (subLinkType === 'EXISTS_SUBLINK') return { name: 'exists' };
  if (subLinkType === 'ARRAY_SUBLINK') return { name: 'array' };
  if (subLinkType !== 'EXPR_SUBLINK' || !subselect || !('SelectStmt' in subselect)) return undefined;
  let select = subselect.SelectStmt;
  while (select.larg) select = select.larg;
  const first = select.targetList?.[0];
  return first && 'ResTarget' in first ? { name: first.ResTarget.name ?? labelOf(first.ResTarget.val) } : undefined;
}

function strongOr(inner: Node | undefined, name: string): Label {
  const label = findLabel(inner);
  return label && !label.weak ? label : { name, weak: true };
}
