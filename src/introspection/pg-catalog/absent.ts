// The catalogs of what Stint cannot create. They are always empty, but tools join them all the same.

import { catalogRelation } from './relation.ts';

// biome-ignore format: a table
const RELATIONS: readonly (readonly [number, string, string])[] = [
  [1261, 'pg_auth_members', 'oid oid, roleid, member, grantor, admin_option bool, inherit_option, set_option'],
  [2396, 'pg_shdescription', 'objoid oid, classoid, description text'],
  [2618, 'pg_rewrite', `oid oid, rulename name, ev_class oid, ev_type char, ev_enabled, is_instead bool,
    ev_qual pg_node_tree, ev_action`],
  [2620, 'pg_trigger', `oid oid, tgrelid, tgparentid, tgname name, tgfoid oid, tgtype int2, tgenabled char,
    tgisinternal bool, tgconstrrelid oid, tgconstrindid, tgconstraint, tgdeferrable bool, tginitdeferred, tgnargs int2,
    tgattr int2vector, tgargs bytea, tgqual pg_node_tree, tgoldtable name, tgnewtable`],
  [2964, 'pg_db_role_setting', 'setdatabase oid, setrole, setconfig text[]'],
  [3079, 'pg_extension', `oid oid, extname name, extowner oid, extnamespace, extrelocatable bool, extversion text,
    extconfig oid[], extcondition text[]`],
  [3118, 'pg_foreign_table', 'ftrelid oid, ftserver, ftoptions text[]'],
  [3256, 'pg_policy', `oid oid, polname name, polrelid oid, polcmd char, polpermissive bool, polroles oid[],
    polqual pg_node_tree, polwithcheck`],
  [3381, 'pg_statistic_ext', `oid oid, stxrelid, stxname name, stxnamespace oid, stxowner, stxkeys int2vector,
    stxstattarget int2, stxkind char[], stxexprs pg_node_tree`],
  [3541, 'pg_range', 'rngtypid oid, rngsubtype, rngmultitypid, rngcollation, rngsubopc, rngcanonical regproc, rngsubdiff'],
  [6104, 'pg_publication', `oid oid, pubname name, pubowner oid, puballtables bool, pubinsert, pubupdate, pubdelete,
    pubtruncate, pubviaroot, pubgencols char`],
  [6106, 'pg_publication_rel', 'oid oid, prpubid, prrelid, prqual pg_node_tree, prattrs int2vector'],
  [6237, 'pg_publication_namespace', 'oid oid, pnpubid, pnnspid'],
  [12_018, 'pg_policies', 'schemaname name, tablename, policyname, permissive text, roles name[], cmd text, qual, with_check'],
  [12_038, 'pg_matviews', `schemaname name, matviewname, matviewowner, tablespace, hasindexes bool, ispopulated,
    definition text`],
  [13_560, 'triggers', `trigger_catalog name, trigger_schema, trigger_name, event_manipulation varchar,
    event_object_catalog name, event_object_schema, event_object_table, action_order int4, action_condition varchar,
    action_statement, action_orientation, action_timing, action_reference_old_table name, action_reference_new_table,
    action_reference_old_row, action_reference_new_row, created timestamptz`],
];

export const ABSENT_FEATURES = RELATIONS.map((relation) => catalogRelation(...relation));
