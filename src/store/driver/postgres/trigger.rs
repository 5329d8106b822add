//! Records the changes that plain SQL makes to a run, as SQLite's triggers do.
//!
//! The function runs with its maker's rights, so the owner's workers need no new grant, and it
//! turns any failure of its own into a warning. The triggers name no column, which would stop the
//! owner from changing that column's type.

use crate::store::driver::{Dialect, SchemaObject};
use crate::store::schema::trigger::{TriggerTerms, record};

const FUNCTION: &str = r#"CREATE OR REPLACE FUNCTION runwatch_record() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
  known record; this text; moment text; new_state text; new_token bigint; new_seq bigint;
  is_new_token boolean;
BEGIN
  IF TG_OP = 'TRUNCATE' THEN
    INSERT INTO runwatch_runs (run_id, token, state, top_token)
    SELECT r.run_id::text, {r.lease_token}, r.state::text, coalesce({r.lease_token}, 0)
    FROM agent_runs r WHERE r.run_id IS NOT NULL ON CONFLICT DO NOTHING;
    RETURN NULL;
  END IF;
  IF TG_OP = 'UPDATE' AND OLD.state IS NOT DISTINCT FROM NEW.state AND OLD.lease_token IS NOT DISTINCT FROM NEW.lease_token THEN
    RETURN NULL;
  END IF;
  this := coalesce(NEW.run_id, OLD.run_id)::text;
  IF this IS NULL THEN RETURN NULL; END IF;
  new_state := NEW.state::text; new_token := {NEW.lease_token}; new_seq := coalesce({NEW.progress_seq}, 0);
  INSERT INTO runwatch_runs (run_id, token, state, top_token)
  SELECT this, token, OLD.state::text, coalesce(token, 0)
  FROM (SELECT CASE WHEN TG_OP = 'INSERT' THEN new_token ELSE {OLD.lease_token} END AS token) earlier ON CONFLICT DO NOTHING;
  IF TG_OP = 'DELETE' THEN RETURN NULL; END IF;
  SELECT token, state INTO known FROM runwatch_runs WHERE run_id = this;
  is_new_token := known.token IS DISTINCT FROM new_token
    OR (TG_OP = 'UPDATE' AND new_token IS NULL AND OLD.lease_token IS DISTINCT FROM NEW.lease_token);
  IF NOT is_new_token AND known.state IS NOT DISTINCT FROM new_state THEN RETURN NULL; END IF;
  moment := to_char(clock_timestamp() AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"');
  {record}
  RETURN NULL;
EXCEPTION WHEN OTHERS THEN
  RAISE WARNING 'runwatch did not record this change: %', SQLERRM;
  RETURN NULL;
END $$"#;

/// Fixes the function's search path, so that a caller's schema or temporary table cannot replace runwatch's.
const PIN_SCHEMA: &str = "DO $$ BEGIN EXECUTE format('ALTER FUNCTION runwatch_record() SET search_path = pg_catalog, %I, %s, pg_temp', \
    current_schema(), (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = 'agent_runs'::regclass)); END $$";

pub fn additions(dialect: &dyn Dialect) -> [SchemaObject; 2] {
    let terms = TriggerTerms {
        id: "this",
        now: "moment",
        // `lease_owner` is optional, and the owner may add or drop it.
        owner: "(to_jsonb(NEW) ->> 'lease_owner')",
        state: "new_state",
        token: "new_token",
        integer_token: "coalesce(new_token, 0)",
        seq: "new_seq",
        is_new_token: "is_new_token",
        is_same_seq: "TG_OP = 'UPDATE' AND OLD.progress_seq IS NOT DISTINCT FROM NEW.progress_seq",
    };
    let mut function = FUNCTION.replace("{record}", &record(dialect, terms));
    for cell in ["r.lease_token", "OLD.lease_token", "NEW.lease_token", "NEW.progress_seq"] {
        let integer =
            format!("substring({cell}::text FROM '^ *(-?[0-9]{{1,18}})(?:[.]0*)? *$')::bigint");
        function = function.replace(&format!("{{{cell}}}"), &integer);
    }
    let trigger = |name: &str, when: &str, each: &str| {
        format!(
            "CREATE TRIGGER {name} {when} ON agent_runs FOR EACH {each} EXECUTE FUNCTION runwatch_record()"
        )
    };
    let on_change = vec![
        function,
        PIN_SCHEMA.to_owned(),
        "REVOKE ALL ON FUNCTION runwatch_record() FROM PUBLIC".to_owned(),
        trigger("runwatch_on_change", "AFTER INSERT OR UPDATE OR DELETE", "ROW"),
    ];
    let on_truncate = vec![trigger("runwatch_on_truncate", "BEFORE TRUNCATE", "STATEMENT")];
    [("runwatch_on_change", on_change), ("runwatch_on_truncate", on_truncate)]
        .map(|(name, statements)| SchemaObject::new(name, statements))
}
