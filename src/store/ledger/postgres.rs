//! The default ledger of a PostgreSQL source: the schema `runwatch` in the same database.

use crate::model::*;
use crate::store::driver::Driver;
use crate::store::schema::migrations;

pub const QUALIFIER: &str = "runwatch.";
pub const PLACE: &str = "the schema runwatch in this database";

/// Opens the ledger to each role that can read every table under the view `runwatch.runs`. A role that
/// can also update one of those tables may write to the ledger. Grants go to the roles that the tables
/// themselves name, so that a member who leaves a group loses access with it.
const SHARE: &str = "DO $$
DECLARE reader record;
BEGIN
  FOR reader IN
    WITH used AS (
      SELECT DISTINCT c.oid, c.relnamespace, c.relrowsecurity, c.relowner FROM pg_rewrite w
      JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = w.oid AND d.refclassid = 'pg_class'::regclass
      JOIN pg_class c ON c.oid = d.refobjid AND c.oid <> w.ev_class WHERE w.ev_class = 'runwatch.runs'::regclass),
    named AS (
      SELECT (aclexplode(coalesce(relacl, acldefault('r', used.relowner)))).grantee FROM pg_class JOIN used USING (oid)
      UNION SELECT (aclexplode(nspacl)).grantee FROM pg_namespace n JOIN used ON used.relnamespace = n.oid),
    roles AS (SELECT CASE WHEN grantee = 0 THEN 'public' ELSE pg_get_userbyid(grantee) END AS name FROM named)
    SELECT name, bool_or(has_any_column_privilege(name, used.oid, 'UPDATE')) AS may_write FROM roles, used GROUP BY name
    HAVING bool_and(has_table_privilege(name, used.oid, 'SELECT') AND has_schema_privilege(name, used.relnamespace, 'USAGE')
      AND (NOT used.relrowsecurity OR name = pg_get_userbyid(used.relowner)))
  LOOP
    EXECUTE format('GRANT USAGE ON SCHEMA runwatch TO %I', reader.name);
    EXECUTE format('GRANT SELECT %s ON ALL TABLES IN SCHEMA runwatch TO %I',
      CASE WHEN reader.may_write THEN ', INSERT, UPDATE, DELETE' END, reader.name);
  END LOOP;
END $$";

/// The schema version of the ledger's tables; `None` if there are none.
pub fn version(driver: &dyn Driver) -> Result<Option<usize>> {
    // Access is checked first, since a statement that fails would end the read of the source as well.
    let sql = "SELECT CAST(bool_and(has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')) AS INTEGER) \
               FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
               WHERE n.nspname = 'runwatch' AND c.relname IN ('runwatch_meta', 'runwatch_audit', 'runwatch_effects', 'runwatch_engine_runs')";
    match driver.first(sql, &[], |[may_read]| may_read.int())? {
        None => Ok(None),
        Some(0) => Err(Error::new(Code::Permission, "this role may not read it")),
        Some(_) => migrations::stored_version(driver, QUALIFIER).map(Some),
    }
}

/// The schemas of the tables that a query of `runs` reads. The transaction must have read no other table.
pub fn schemas_read(driver: &dyn Driver, runs: &str) -> Result<String> {
    driver.exists(&format!("SELECT 1 FROM {runs} r LIMIT 0"), &[])?;
    let sql = "SELECT string_agg(DISTINCT n.nspname, ',' ORDER BY n.nspname) FROM pg_locks l \
               JOIN pg_class c ON c.oid = l.relation JOIN pg_namespace n ON n.oid = c.relnamespace \
               WHERE l.pid = pg_backend_pid() AND n.nspname <> 'pg_catalog'";
    Ok(driver.first(sql, &[], |[schemas]| Some(schemas.string()))?.unwrap_or_default())
}

/// Why this role cannot create the ledger, if it cannot.
pub fn obstacle(driver: &dyn Driver) -> Result<Option<&'static str>> {
    let sql = "SELECT 1 WHERE coalesce((SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = 'runwatch'), \
               has_database_privilege(current_database(), 'CREATE'))";
    Ok((!driver.exists(sql, &[])?).then_some("this role lacks CREATE on the database"))
}

/// Creates or migrates the ledger. `runs` is what follows FROM to read the source's runs.
pub fn create(driver: &dyn Driver, runs: &str) -> Result<()> {
    let enter = "SET LOCAL search_path = runwatch";
    if version(driver)?.is_some() {
        return driver.execute_all([enter]).and_then(|()| migrations::migrate(driver));
    }
    // IF NOT EXISTS would still need the right to create a schema.
    if !driver.exists("SELECT 1 FROM pg_namespace WHERE nspname = 'runwatch'", &[])? {
        driver.execute_all(["CREATE SCHEMA runwatch"])?;
    }
    // The view is there only to make the server say which tables the mapping reads.
    driver.execute_all([&format!("CREATE VIEW runwatch.runs AS SELECT 1 FROM {runs} r"), enter])?;
    migrations::create_ledger(driver)?;
    driver.execute_all([SHARE, "DROP VIEW runwatch.runs"])
}

/// Names the ledger in an error.
pub fn explain(error: Error) -> Error {
    let named = error.prefixed(format!("its ledger, {PLACE}: "));
    match named.code {
        Code::Permission => named.hint(
            "grant the role USAGE on the schema runwatch and SELECT on all tables in it; \
             to write, also INSERT, UPDATE and DELETE",
        ),
        _ => named,
    }
}
