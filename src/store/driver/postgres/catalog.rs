//! Queries of PostgreSQL's catalog: standby lag, row security, constraints, and stale triggers.

use super::connection::Connection;
use crate::model::*;
use crate::store::driver::{Driver, FilteredTable, SchemaObject};
use crate::store::schema::table::TableRules;

/// Selects the server's clock, and the time up to which a standby is current. An idle primary has
/// no recent commit, so its last message also counts once all that it announced is replayed.
const CURRENT_AT: &str = "SELECT concat(clock_timestamp(), '|', greatest(pg_last_xact_replay_timestamp(), \
    (SELECT last_msg_send_time FROM pg_stat_wal_receiver WHERE status = 'streaming' AND pg_last_wal_replay_lsn() >= latest_end_lsn)))";

/// An SQL condition: row security on the table `c` may hide a row from this role.
const IS_FILTERED: &str = "c.relrowsecurity AND NOT c.relispartition AND row_security_active(c.oid) AND NOT coalesce( \
    (SELECT bool_or(p.polpermissive AND shows_all) AND bool_and(p.polpermissive OR shows_all) \
     FROM pg_policy p, unnest(p.polroles) AS granted (id), LATERAL (SELECT pg_get_expr(p.polqual, p.polrelid) = 'true') AS test (shows_all) \
     WHERE p.polrelid = c.oid AND p.polcmd IN ('r', '*') AND CASE WHEN id = 0 THEN true ELSE pg_has_role(id, 'USAGE') END), false)";

/// An SQL condition: the view `v` reads the table `c` as its owner `o`, whom row security exempts.
const IS_OPEN_VIEW: &str = "(o.rolsuper OR o.rolbypassrls OR (pg_has_role(o.oid, c.relowner, 'USAGE') AND NOT c.relforcerowsecurity)) \
    AND NOT EXISTS (SELECT 1 FROM pg_options_to_table(v.reloptions) \
                    WHERE CASE option_name WHEN 'security_invoker' THEN CAST(option_value AS boolean) END)";

pub fn standby(connection: &mut Connection) -> Result<Standby, postgres::Error> {
    let times = connection.value(CURRENT_AT)?.unwrap_or_default();
    let (clock, current_at) = times.split_once('|').unwrap_or_default();
    let clock = Time::parse_stored(clock).unwrap_or(Time::MAX);
    Ok(Standby { current_at: Time::parse_stored(current_at), clock })
}

/// The tables read in this transaction whose rows may have been hidden by row security. They are
/// found by the transaction's locks, which also cover reads through a view or a mapping's query.
pub fn filtered_tables(driver: &dyn Driver) -> Result<Vec<FilteredTable>> {
    let read =
        "(SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND relation IS NOT NULL)";
    let sql = format!(
        "SELECT c.oid, c.relname FROM pg_class c WHERE CASE WHEN {IS_FILTERED} THEN c.oid IN {read} END ORDER BY 2"
    );
    let tables = driver.all(&sql, &[], |[oid, name]| (oid.string(), name.string()))?;
    let views = format!(
        "SELECT 1 FROM pg_class c JOIN pg_depend d ON d.refobjid = c.oid AND d.classid = to_regclass('pg_rewrite') \
         JOIN pg_rewrite w ON w.oid = d.objid JOIN pg_class v ON v.oid = w.ev_class JOIN pg_roles o ON o.oid = v.relowner \
         WHERE c.oid = CAST(CAST(?1 AS TEXT) AS oid) AND v.oid IN {read} HAVING bool_and(v.relkind = 'v' AND {IS_OPEN_VIEW})"
    );
    let described = |(oid, name): (String, String)| {
        Ok(FilteredTable {
            name,
            is_behind_open_views: driver.exists(&views, &[oid.as_str().into()])?,
        })
    };
    tables.into_iter().map(described).collect()
}

pub fn can_read_all(driver: &dyn Driver, schema: Option<&str>, table: &str) -> Result<bool> {
    let sql = format!(
        "SELECT 1 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relname = ?2 \
         AND CASE CAST(?1 AS TEXT) WHEN '' THEN pg_table_is_visible(c.oid) ELSE n.nspname = CAST(?1 AS TEXT) END \
         AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') AND NOT ({IS_FILTERED})"
    );
    driver.exists(&sql, &[schema.unwrap_or_default().into(), table.into()])
}

/// How the `timestamp` columns of the tables read in this transaction seem to be filled. Prisma and Rails write UTC,
/// and are known by their own tables. Prisma does so even where it declares a default of `CURRENT_TIMESTAMP`.
pub fn declared_zone(driver: &dyn Driver) -> Result<Option<ZoneReading>> {
    let sql = "SELECT CASE WHEN fill ~* 'utc|gmt' OR (atttypmod = 3 AND '_prisma_migrations' = ANY (beside)) THEN 'utc' \
            WHEN fill ~* 'now[(]|current_timestamp|localtimestamp|_timestamp[(]' THEN 'local' \
            WHEN 'ar_internal_metadata' = ANY (beside) THEN 'utc' END \
        FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum), \
        LATERAL (SELECT pg_get_expr(d.adbin, d.adrelid) AS fill, ARRAY(SELECT CAST(relname AS TEXT) FROM pg_class \
            WHERE relnamespace = c.relnamespace AND relname IN ('_prisma_migrations', 'ar_internal_metadata')) AS beside) signs \
        WHERE a.atttypid = to_regtype('timestamp') AND NOT a.attisdropped AND c.relkind IN ('r', 'p') \
        AND a.attrelid = ANY (ARRAY(SELECT relation FROM pg_locks WHERE pid = pg_backend_pid()))";
    let signs = driver.all(sql, &[], |[sign]| sign.string())?;
    let readings = [("local", ZoneReading::Local), ("utc", ZoneReading::Utc)];
    Ok(readings.into_iter().find(|(name, _)| signs.iter().any(|sign| sign == name)).map(|it| it.1))
}

/// Selects the next run id from a sequence: the column's own, or one that its default names.
/// A dry run only looks at it.
pub const NEXT_RUN_NUMBER: &str = "SELECT CASE current_setting('transaction_read_only') WHEN 'on' THEN pg_sequence_last_value(c.oid) + 1 ELSE nextval(c.oid) END \
    FROM pg_class c WHERE c.relkind = 'S' AND c.oid = coalesce(to_regclass(pg_get_serial_sequence('agent_runs', 'run_id')), \
    (SELECT max(d.refobjid) FROM pg_attribute a JOIN pg_attrdef f ON (f.adrelid, f.adnum) = (a.attrelid, a.attnum) \
     JOIN pg_depend d ON d.classid = to_regclass('pg_attrdef') AND d.objid = f.oid AND d.refclassid = to_regclass('pg_class') AND d.refobjid <> a.attrelid \
     WHERE a.attrelid = to_regclass('agent_runs') AND a.attname = 'run_id'))";

pub fn rules_of(driver: &dyn Driver, table: &str) -> Result<TableRules> {
    let sql = "SELECT (SELECT CASE WHEN t.typname = 'citext' THEN 'CAST(run_id AS ' || format_type(t.oid, NULL) || ')' \
                 WHEN NOT l.collisdeterministic THEN 'run_id COLLATE ' || CAST(CAST(l.oid AS regcollation) AS TEXT) END \
               FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_collation l ON l.oid = a.attcollation \
               WHERE a.attrelid = to_regclass(?1) AND a.attname = 'run_id'), \
        (SELECT 1 FROM pg_attribute WHERE attrelid = to_regclass(?1) AND attname = 'queue' AND atthasdef), \
        (SELECT string_agg(pg_get_constraintdef(oid), ' ') FROM pg_constraint WHERE contype = 'c' AND (conrelid = to_regclass(?1) \
         OR contypid = (SELECT atttypid FROM pg_attribute WHERE attrelid = to_regclass(?1) AND attname = 'state')))";
    let rules = driver.first(sql, &[table.into()], |[id_key, default, checks]| {
        Some(TableRules {
            id_key: id_key.name(String::from),
            has_default_queue: default.int().is_some(),
            checks: checks.string(),
        })
    })?;
    Ok(rules.unwrap_or_default())
}

/// Selects runwatch's indexes and triggers on tables that were since renamed, with their DROP
/// statements.
const MISPLACED: &str = "SELECT c.relname AS name, 'DROP INDEX ' || CAST(CAST(c.oid AS regclass) AS TEXT) AS undo \
      FROM pg_class c JOIN pg_index i ON i.indexrelid = c.oid JOIN pg_class t ON t.oid = i.indrelid \
      WHERE c.relname ~ '^runwatch_' AND pg_table_is_visible(c.oid) AND NOT t.relispartition AND t.relname !~ '^(runwatch_|(agent_runs|run_progress|heartbeats)$)' \
    UNION ALL SELECT g.tgname, 'DROP TRIGGER ' || quote_ident(g.tgname) || ' ON ' || CAST(CAST(t.oid AS regclass) AS TEXT) \
      FROM pg_trigger g JOIN pg_class t ON t.oid = g.tgrelid \
      WHERE g.tgname ~ '^runwatch_' AND pg_table_is_visible(t.oid) AND NOT t.relispartition AND t.relname <> 'agent_runs'";

pub fn outdated(driver: &dyn Driver, wanted: &[SchemaObject]) -> Result<Vec<(String, String)>> {
    let mut found = driver.all(MISPLACED, &[], |[name, undo]| (name.string(), undo.string()))?;
    let sql = "SELECT g.tgname, p.prosrc FROM pg_trigger g JOIN pg_proc p ON p.oid = g.tgfoid \
               WHERE g.tgrelid = to_regclass('agent_runs') AND g.tgname = 'runwatch_on_change'";
    for (name, body) in driver.all(sql, &[], |[name, body]| (name.string(), body.string()))? {
        if !wanted.iter().flat_map(|it| &it.statements).any(|sql| sql.contains(&body)) {
            found.push((name.clone(), format!("DROP TRIGGER {name} ON agent_runs")));
        }
    }
    Ok(found)
}
