//! `map` drafts a mapping for the kinds of tables that applications really have.

use super::mappings::with;
use crate::postgres::cluster::{self, Cluster};
use crate::support::{World, each};

/// Runs `map` and saves its draft. Returns the draft, and the verdicts that it gives the live runs.
fn drafted(world: &World, flags: &str) -> (String, String) {
    world.run("stalled").exits(3).says("runwatch map");
    let draft = world.run(&format!("map {flags}")).exits(0).stdout;
    world.write("draft.toml", &draft);
    let runs = world.run("status --config draft.toml -o json").json()["runs"].take();
    let verdicts = each(&runs, "run_id")
        .into_iter()
        .zip(each(&runs, "verdict"))
        .map(|(id, verdict)| format!("{id}={verdict}"));
    (draft, verdicts.collect::<Vec<_>>().join(" "))
}

#[test]
fn a_recent_updated_at_hides_no_stuck_run() {
    for columns in ["OLD created_at", "OLD started_at", "OLD createdAt, NULL startedAt"] {
        let (draft, verdicts) = drafted(
            &with(&format!(
                "CREATE TABLE tasks AS SELECT 1 id, 'running' status, NOW updated_at, {columns}"
            )),
            "",
        );
        assert_eq!(verdicts, "1=stalled", "{draft}");
        assert!(draft.contains(r#""updated_at" is not taken for progress"#), "{draft}");
    }
    let (draft, _) =
        drafted(&with("CREATE TABLE tasks AS SELECT 1 id, 'running' status, NOW updated_at"), "");
    assert!(draft.contains(r#"WARNING: "updated_at" is taken for progress"#), "{draft}");
}

#[test]
fn events_are_progress_unless_they_are_beats_and_attempts_are_not_runs() {
    let world = with("CREATE TABLE tickets_jobs (id INTEGER PRIMARY KEY, state, started_at, worker_id REFERENCES hosts); PRAGMA foreign_keys = OFF;
        CREATE TABLE hosts (name PRIMARY KEY, last_seen_at);
        CREATE TABLE job_runs (id INTEGER PRIMARY KEY, job_id, status, started_at, ended_at, error);
        CREATE TABLE job_events (job_id, run_id, type, created_at);
        INSERT INTO tickets_jobs VALUES (1, 'active', OLD, 'a'), (2, 'active', OLD, 'a'), (3, 'active', OLD, 'b'), (4, 'pending', NOW, NULL);
        INSERT INTO hosts VALUES ('a', NOW), ('b', OLD);
        INSERT INTO job_runs VALUES (7, 1, 'running', OLD, NULL, NULL);
        INSERT INTO job_events VALUES (1, 7, 'heartbeat', NOW), (2, NULL, 'page_read', NOW)");
    assert_eq!(drafted(&world, "").1, "3=dead 1=stalled 2=ok 4=queued");
    assert_eq!(drafted(&world, "--table job_runs").1, "7=stalled");
    world.run("map --table job_rnus").exits(2).says("did you mean `job_runs`");
}

#[test]
fn steps_that_are_planned_ahead_count_when_they_end() {
    let world = with("CREATE TABLE runs AS SELECT 'a' id, 'running' status, OLD created_at UNION SELECT 'b', 'running', OLD;
        CREATE TABLE steps AS SELECT 'a' run_id, 'running' status, OLD created_at, NOW updated_at UNION SELECT 'b', 'done', OLD, NOW");
    assert_eq!(drafted(&world, "").1, "a=stalled b=ok");
}

#[test]
fn with_no_state_column_the_state_comes_from_the_times() {
    let world = with("CREATE TABLE jobs (id INTEGER PRIMARY KEY, attempts, reserved_at, available_at, created_at);
        CREATE TABLE failed_jobs (id INTEGER PRIMARY KEY, exception, failed_at, created_at);
        INSERT INTO jobs VALUES (1, 1, OLD, OLD, OLD), (2, 0, 0, NOW, NOW)");
    let (draft, verdicts) = drafted(&world, "");
    assert_eq!(verdicts, "1=stalled 2=queued");
    assert!(draft.contains("deletes_finished = true"));
}

#[test]
fn a_state_that_cannot_be_guessed_is_left_to_fill_in() {
    let world = with(
        "CREATE TABLE \"odd \"\" tasks\" AS SELECT 1 id, 6 status, OLD started UNION SELECT 2, 'a\"' || char(10) || '[b]', OLD",
    );
    let (draft, verdicts) = drafted(&world, "");
    assert_eq!(verdicts, "1=unreadable 2=unreadable");
    assert!(draft.contains("# 6 = \"?\"  # FILL IN"), "{draft}");
    with("CREATE TABLE users (id, name, created_at)").run("map").exits(3).says("--table");
}

#[test]
fn quoted_names_an_enum_and_another_schema_on_a_server() {
    let Some(world) = Cluster::shared().map(Cluster::world) else { return };
    let sql = r#"CREATE SCHEMA app; CREATE TYPE app."Status" AS ENUM ('RUNNING', 'TERMINATED');
        CREATE TABLE app."AgentRun" (id uuid PRIMARY KEY, "executionStatus" app."Status", "startedAt" timestamp, "user" text);
        CREATE TABLE app."AgentStep" ("ownerRef" uuid REFERENCES app."AgentRun", "createdAt" timestamptz, payload jsonb);
        INSERT INTO app."AgentRun" VALUES (md5('a')::uuid, 'RUNNING', '2020-01-01');
        INSERT INTO app."AgentStep" VALUES (md5('a')::uuid, now(), '{"page": 1}')"#;
    cluster::client(&world.db).batch_execute(sql).unwrap();
    let (draft, verdicts) = drafted(&world, "");
    assert!(
        verdicts.ends_with("=ok") && draft.contains("TERMINATED = \"CANCELLED\"  # guess"),
        "{verdicts}\n{draft}"
    );
}

#[test]
fn steps_with_inputs_and_outputs_show_a_loop() {
    let world = with("CREATE TABLE jobs AS SELECT 1 id, 'running' status, OLD created_at;
   CREATE TABLE job_steps AS SELECT 1 job_id, 'search' tool, 'q' args, 'none' result, 'done' status, NOW - key created_at FROM json_each('[1,1,1,1,1,1,1,1,1]')");
    assert_eq!(drafted(&world, "").1, "1=looping");
}

#[test]
fn a_draft_lists_unused_columns_and_an_unknown_state_gives_its_fix() {
    let world = with(
        "CREATE TABLE tasks AS SELECT 1 id, 'crunching' stage, OLD grabbed_on, NOW last_advance",
    );
    let (draft, verdicts) = drafted(&world, "");
    assert!(draft.contains("Not used: last_advance.") && verdicts == "1=unreadable", "{draft}");
    world.run("status 1 --config draft.toml").says("`states`");
}

#[test]
fn a_table_may_be_named_by_any_word_of_sql() {
    let world = World::new();
    let table = r#"CREATE TABLE "transaction" (id INTEGER PRIMARY KEY, status TEXT, updated_at TEXT);
                   INSERT INTO "transaction" VALUES (1, 'running', '2026-08-18 03:59:00')"#;
    world.sqlite().execute_batch(table).unwrap();
    world.write("draft.toml", world.run("map --table transaction").exits(0).stdout);
    assert_eq!(world.ok("status 1 --config draft.toml")["run"]["state"], "EXECUTING");
}

#[test]
fn a_wake_time_and_the_workflow_are_drafted() {
    let world = with("CREATE TABLE workflows (id PRIMARY KEY, name); INSERT INTO workflows VALUES (5, 'billing');
        CREATE TABLE executions (id INTEGER PRIMARY KEY, status, startedAt, sleepUntil, workflowId REFERENCES workflows);
        INSERT INTO executions VALUES (1, 'waiting', OLD - 60, OLD, 5), (2, 'waiting', OLD - 90000, NOW + 900, 5)");
    let (draft, verdicts) = drafted(&world, "");
    assert_eq!(verdicts, "1=stalled 2=waiting", "{draft}");
    assert!(draft.contains(r#"FROM "workflows" d"#) && draft.contains("AS job_type"), "{draft}");
}

#[test]
fn a_priority_is_drafted_only_if_its_direction_is_known() {
    for (table, priority, expected) in [
        ("delayed_jobs", "5", r#"  -"priority" AS priority"#),
        ("jobs", "'High'", "WHEN 'high' THEN 1"),
        ("jobs", "5", r#"If a higher "priority" starts first"#),
    ] {
        let world = with(&format!(
            "CREATE TABLE {table} AS SELECT 1 id, 'running' status, NOW started_at, {priority} priority"
        ));
        let (draft, verdicts) = drafted(&world, "");
        assert!(draft.contains(expected) && verdicts == "1=ok", "{draft}");
    }
}

#[test]
fn a_task_column_is_a_job_type_if_it_repeats_names_and_not_if_it_holds_requests() {
    for (tasks, is_type) in [
        (["mail", "mail", "report"], true),
        (["Fix the build", "Fix the build", "Plan a trip"], false),
    ] {
        let world = World::new();
        let db = world.sqlite();
        db.execute_batch("CREATE TABLE jobs (id INTEGER PRIMARY KEY, task, status, started_at)")
            .unwrap();
        for task in tasks {
            db.execute(
                "INSERT INTO jobs VALUES (NULL, ?, 'running', '2026-08-18 03:59:00')",
                [task],
            )
            .unwrap();
        }
        assert_eq!(world.run("map").exits(0).stdout.contains(r#""task" AS job_type"#), is_type);
    }
}
