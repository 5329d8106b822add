//! What a migration needs on PostgreSQL, beyond its steps.

pub const BEFORE: &[&str] = &[
    // Every runwatch transaction reads this table first, so none can deadlock with the migration.
    "LOCK TABLE runwatch_meta IN ACCESS EXCLUSIVE MODE",
    // New tables belong beside the old ones, whichever schema comes first for this role.
    "DO $$ BEGIN PERFORM set_config('search_path', relnamespace::regnamespace || ',' || current_setting('search_path'), true) \
     FROM pg_class WHERE oid = 'runwatch_meta'::regclass; END $$",
];

pub const AFTER: &[&str] = &[
    COPY_GRANTS,
    // Without statistics the planner takes `source = ''` to be rare. A small sample is enough to correct that.
    "SET LOCAL default_statistics_target = 10",
    "ANALYZE runwatch_audit (source), runwatch_effects (source)",
];

/// Gives each new table the owner and the grants of `runwatch_audit`, so that every role keeps its access.
const COPY_GRANTS: &str = "DO $$
DECLARE audit record; new_table regclass; privilege record;
BEGIN
  SELECT relnamespace, relowner, relacl INTO audit FROM pg_class WHERE oid = 'runwatch_audit'::regclass;
  FOR new_table IN SELECT c.oid FROM pg_class c JOIN pg_type t ON t.oid = c.reltype
    WHERE c.relnamespace = audit.relnamespace AND c.relkind = 'r' AND c.relname ~ '^runwatch_'
    AND t.xmin = pg_current_xact_id()::xid
  LOOP
    FOR privilege IN SELECT * FROM aclexplode(audit.relacl) LOOP
      EXECUTE format('GRANT %s ON %s TO %s', privilege.privilege_type, new_table,
        CASE WHEN privilege.grantee = 0 THEN 'PUBLIC' ELSE privilege.grantee::regrole::text END);
    END LOOP;
    EXECUTE format('ALTER TABLE %s OWNER TO %s', new_table, audit.relowner::regrole);
  END LOOP;
END $$";
