// The most roles, memberships, grants and policies, and the longest chains of them.

import { LIMITS } from '../../src/base/limits.ts';
import { BRIEFLY, type Case, ENDLESS, list } from './case.ts';

const ROLES = 3000;

/** Roles that an administrator makes inside a transaction belong to the database, and go with it. */
function each(count: number, statement: string): string {
  return `DO $$BEGIN FOR i IN 1..${count} LOOP EXECUTE format('${statement}', i, i - 1); END LOOP; END$$`;
}

const FIRST = 'BEGIN; CREATE ROLE r0; CREATE TABLE t AS SELECT 1 AS n; COMMIT';
const MANY = [FIRST, each(ROLES, 'CREATE ROLE r%s')];
const CHAIN = [FIRST, each(ROLES, 'CREATE ROLE r%s IN ROLE r%s'), 'GRANT ALL ON t TO r0'];
const HUNDRED = (from: number): string => list(LIMITS.namesPerGrant, (i) => `r${from + i}`);
const PASSED_ON = 'GRANT SELECT ON t TO r%1$s WITH GRANT OPTION; SET ROLE r%1$s';

export const RIGHTS: Record<string, Case> = {
  'roles-chain': [...CHAIN, `SET ROLE r${ROLES}`, 'TABLE t', 'RESET ROLE', `GRANT r${ROLES} TO r0`],
  'roles-chain-asked': [
    ...CHAIN,
    BRIEFLY,
    `SELECT count(*) FROM ${ENDLESS} i WHERE pg_has_role('r' || ${ROLES} - i % 200, 'r0', 'MEMBER')`,
  ],
  'roles-memberships': [
    ...MANY,
    ...Array.from({ length: 4 }, (_, i) => `GRANT ${HUNDRED(0)} TO ${HUNDRED(100 + 100 * i)}`),
  ],
  'roles-grant-chain': [...MANY, each(1000, PASSED_ON), 'RESET ROLE', 'REVOKE SELECT ON t FROM r1 CASCADE'],
  'roles-many-grants': [
    ...MANY,
    ...Array.from({ length: 19 }, (_, i) => `GRANT SELECT, UPDATE (n) ON t TO ${HUNDRED(100 * i)} WITH GRANT OPTION`),
    'SELECT count(*) FROM information_schema.column_privileges, pg_class, aclexplode(relacl) WHERE oid = 0',
    `DROP OWNED BY ${HUNDRED(0)}`,
  ],
  'roles-many-policies': [
    FIRST,
    'GRANT ALL ON t TO r0; ALTER TABLE t ENABLE ROW LEVEL SECURITY',
    each(LIMITS.policiesPerTable, 'CREATE POLICY p%1$s ON t USING (n = %1$s OR n < -%1$s)'),
    'SET ROLE r0',
    'TABLE t',
    'UPDATE t SET n = n RETURNING *',
  ],
  'roles-nested-policies': [
    'BEGIN; CREATE ROLE r0; CREATE TABLE t0 AS SELECT 1 AS n; COMMIT',
    each(
      40,
      `CREATE TABLE t%1$s AS SELECT 1 AS n; ALTER TABLE t%1$s ENABLE ROW LEVEL SECURITY;
      CREATE POLICY p ON t%1$s USING (n IN (TABLE t%2$s) OR n NOT IN (TABLE t%2$s))`,
    ),
    'GRANT SELECT ON ALL TABLES IN SCHEMA public TO r0; SET ROLE r0',
    'TABLE t40',
  ],
};
