//! `map` checks its draft against the rows: the draft is right, or reads through it are incomplete.

use super::mappings::with;
use crate::postgres::cluster::{self, Cluster};
use crate::support::World;

/// Runs `map` and saves its draft as draft.toml. Returns what it leaves unresolved.
fn draft(world: &World) -> String {
    let answer = world.ok("map");
    world.write("draft.toml", answer["configuration"].as_str().unwrap());
    answer["unresolved"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect()
}

/// Asserts that the draft leaves no doubt, and gives each run in `expected`, such as `1=FAILED/done`, what it says.
#[track_caller]
fn assert_reads(world: &World, expected: &str) {
    assert_eq!(draft(world), "");
    let read = |entry: &str| {
        let id = entry.split('=').next().unwrap();
        let run =
            world.run(&format!("status {id} --config draft.toml -o json")).json()["run"].take();
        format!("{id}={}/{}", run["state"].as_str().unwrap(), run["verdict"].as_str().unwrap())
    };
    assert_eq!(expected.split(' ').map(read).collect::<Vec<_>>().join(" "), expected);
}

#[track_caller]
fn assert_doubts(sql: &str, words: &str) {
    let world = with(sql);
    let unresolved = draft(&world);
    assert!(unresolved.contains(words), "{sql}\n{unresolved}");
    world.run("stalled --config draft.toml").exits(3);
}

#[test]
fn reads_are_incomplete_until_each_doubt_is_deleted() {
    let world = with("CREATE TABLE jobs AS SELECT 1 id, NOW locked_at, NOW created_at");
    let printed = world.run("map").exits(0);
    assert!(printed.stderr.contains("not ready"), "{}", printed.stderr);
    world.write("draft.toml", &printed.stdout);
    world.run("snapshot copy.db --config draft.toml");
    for line in ["stalled", "status", "status 1", "status 2", "history", "doctor"] {
        world.run(&format!("{line} --config draft.toml")).exits(3);
    }
    world.run("stalled --db copy.db").exits(3).says("`unresolved`");
    let edited = printed.stdout.lines().filter(|line| !line.starts_with("unresolved"));
    world.write("draft.toml", edited.collect::<Vec<_>>().join("\n"));
    world.run("stalled --config draft.toml").exits(0);
}

#[test]
fn a_draft_that_can_never_yield_a_working_or_a_failed_run_says_so() {
    for (sql, words) in [
        ("CREATE TABLE jobs (id PRIMARY KEY, created_at, finished_at, error)", "yield EXECUTING"),
        ("CREATE TABLE jobs (id PRIMARY KEY, started_at, finished_at)", "yield FAILED"),
        (
            "CREATE TABLE jobs (id PRIMARY KEY, created_at, status CHECK (status IN ('new', 'running', 'done')))",
            "yield FAILED",
        ),
        (
            "CREATE TABLE jobs (id PRIMARY KEY, started_at, ended_at NOT NULL, success BOOL)",
            "ended_at is never NULL",
        ),
        (
            "CREATE TABLE jobs AS SELECT 1 id, 'done' status, OLD date_done",
            "only runs that have ended",
        ),
        (
            "CREATE TABLE jobs AS SELECT 1 id, 'running' status, NOW started_at; CREATE TABLE dead_jobs (id, payload)",
            "moved to dead_jobs",
        ),
        (
            "CREATE TABLE jobs AS SELECT 1 id, 'running' status, NOW started_at; CREATE TABLE job_log AS SELECT 'done' status",
            "moved to job_log",
        ),
    ] {
        assert_doubts(sql, words);
    }
    let idle = "CREATE TABLE jobs (id PRIMARY KEY, started_at, status CHECK (status IN ('running', 'done', 'failed')));
        INSERT INTO jobs VALUES (1, OLD, 'done')";
    assert_reads(&with(idle), "1=SUCCEEDED/done");
}

#[test]
fn rows_that_contradict_their_drafted_state_are_reported() {
    for (row, words) in [
        ("'done' status, OLD created_at, 'boom' error", "going by error, 1 run"),
        ("'done' status, OLD created_at, 'failed' upload", "going by upload"),
        ("'pending' status, OLD started_at", "may have begun"),
        ("'running' status, OLD started_at, NOW finished_at", "may have ended"),
        ("'queued' status, OLD created_at, 3 attempts, 3 max_attempts", "no attempt left"),
        (
            "'queued' status, OLD created_at, NOW + 9000 fire_at",
            "fire_at holds times in the future",
        ),
        ("'running' status, OLD created_at, 'noon' started_at", "`noon`"),
        ("'running' status, OLD created_at, NOW woken_at", "woken_at is not read"),
        ("OLD started_at, NULL finished_at, 'boom' error", "may have failed"),
        ("OLD locked_at, NULL failed_at, NOW sent_at", "sent_at is not read"),
    ] {
        assert_doubts(&format!("CREATE TABLE jobs AS SELECT 1 id, {row}"), words);
    }
    let retried = "CREATE TABLE jobs AS SELECT 1 id, 'done' status, OLD started_at, 'once' error
        UNION SELECT 2, 'failed', OLD, 'boom' UNION SELECT 3, 'pending', NOW, NULL UNION SELECT 4, 'running', NOW, NULL";
    assert_reads(&with(retried), "1=SUCCEEDED/done 3=QUEUED/queued");
}

#[test]
fn a_flag_an_outcome_or_an_exit_code_says_how_a_run_ended() {
    for (column, good, bad) in
        [("success", "1", "0"), ("conclusion", "'success'", "'timed_out'"), ("exit_code", "0", "2")]
    {
        for status in ["'completed' status", "0 other"] {
            let world = with(&format!(
                "CREATE TABLE jobs AS SELECT 1 id, {status}, OLD started_at, NOW ended_at, {good} {column}
                 UNION SELECT 2, {status}, OLD, NOW, {bad}"
            ));
            assert_reads(&world, "1=SUCCEEDED/done 2=FAILED/done");
        }
    }
}

#[test]
fn a_lock_shows_a_working_run_where_no_state_does() {
    let world = with(
        "CREATE TABLE jobs AS SELECT 1 id, 'pending' status, OLD created_at, OLD locked_at UNION SELECT 2, 'pending', NOW, NULL",
    );
    assert_reads(&world, "1=EXECUTING/stalled 2=QUEUED/queued");
}

#[test]
fn a_run_that_was_started_again_has_not_ended() {
    let world = with(
        "CREATE TABLE jobs AS SELECT 1 id, OLD started_at, NULL ended_at, OLD - 60 failed_at UNION SELECT 2, OLD, NULL, NOW",
    );
    assert_reads(&world, "1=EXECUTING/stalled 2=FAILED/done");
}

#[test]
fn placeholders_are_not_times_even_if_only_the_newest_rows_have_them() {
    let world = with("CREATE TABLE jobs (id INTEGER PRIMARY KEY, started_at, ended_at, run_after, error);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 250)
        INSERT INTO jobs SELECT i, datetime(OLD, 'unixepoch'), datetime(OLD, 'unixepoch'), '9999-01-01 00:00:00', '' FROM n;
        UPDATE jobs SET ended_at = '0001-01-01 00:00:00' WHERE id = 250");
    assert_reads(&world, "1=SUCCEEDED/done 250=EXECUTING/stalled");
    assert!(world.run("map").stdout.contains(r#"nullif("run_after", '9999-01-01 00:00:00')"#));
}

const SIDE_TABLES: &str = "CREATE TABLE jobs (id INTEGER PRIMARY KEY, arguments TEXT, created_at BIGINT, finished_at BIGINT);
    CREATE TABLE job_claims (job_id INTEGER, created_at BIGINT);
    CREATE TABLE failed_attempts (job_id INTEGER REFERENCES jobs, error TEXT, created_at BIGINT);
    INSERT INTO jobs VALUES (1, 'order-7', 1600000000, NULL), (2, NULL, 1600000000, NULL), (3, NULL, 1600000000, 1600000001);
    INSERT INTO job_claims VALUES (1, 1600000000);
    INSERT INTO failed_attempts VALUES (2, 'boom', 1600000001)";

#[test]
fn tables_of_claims_and_failures_decide_the_state() {
    let server = Cluster::shared().map(Cluster::world);
    server.iter().for_each(|it| cluster::client(&it.db).batch_execute(SIDE_TABLES).unwrap());
    for world in server.into_iter().chain([with(SIDE_TABLES)]) {
        assert_reads(&world, "1=EXECUTING/stalled 2=FAILED/done 3=SUCCEEDED/done");
        world.run("status 1 --config draft.toml").says("order-7");
        world.run("status 2 --config draft.toml").says("boom");
    }
    assert_doubts(
        &format!("{SIDE_TABLES}; CREATE TABLE job_outcomes (job_id, code)"),
        "job_outcomes",
    );
}

#[test]
fn runs_go_by_the_id_that_people_use() {
    let numbered = "CREATE TABLE runs (id INTEGER PRIMARY KEY, run_id TEXT UNIQUE, status, started_at);
        CREATE TABLE events (run_id INTEGER REFERENCES runs, created_at);
        INSERT INTO runs VALUES (1, 'ab', 'running', OLD), (2, 'cd', 'running', OLD); INSERT INTO events VALUES (2, NOW)";
    assert_reads(&with(numbered), "ab=EXECUTING/stalled cd=EXECUTING/ok");
    let shared = "CREATE TABLE tasks (id INTEGER PRIMARY KEY, run_id TEXT, status, started_at); INSERT INTO tasks VALUES (1, 'ab', 'running', NOW)";
    assert_reads(&with(shared), "1=EXECUTING/ok");
    let compound = "CREATE TABLE jobs (team, slot, status, started_at, PRIMARY KEY (team, slot));
        INSERT INTO jobs VALUES ('a', 1, 'running', OLD), ('b', 1, 'running', NOW)";
    assert_reads(&with(compound), "a/1=EXECUTING/stalled b/1=EXECUTING/ok");
    let bytes = "CREATE TABLE jobs AS SELECT x'01ff' id, 'running' status, NOW started_at";
    assert_reads(&with(bytes), "01ff=EXECUTING/ok");
    assert_doubts(
        "CREATE TABLE jobs AS SELECT 1 id, 'running' status, NOW started_at UNION SELECT 1, 'done', OLD",
        "does not identify",
    );
}

#[test]
fn the_table_with_live_rows_is_chosen_and_a_second_one_is_named() {
    let snapshots = r#"CREATE TABLE runs (id PRIMARY KEY, status, created_at);
        CREATE TABLE workflow_snapshots AS SELECT 'a' run_id, '{"status": "running"}' snapshot, OLD created_at"#;
    let world = with(snapshots);
    draft(&world);
    assert_eq!(
        world.run("status a --config draft.toml -o json").json()["run"]["verdict"],
        "stalled"
    );
    let schedules =
        "CREATE TABLE tasks AS SELECT 1 id, 'active' status, '0 * * * *' cron, OLD created_at;
        CREATE TABLE task_runs AS SELECT 7 id, 1 task_id, 'running' status, OLD started_at";
    assert_reads(&with(schedules), "7=EXECUTING/stalled");
    let two = "CREATE TABLE import_jobs AS SELECT 1 id, 'running' status, NOW started_at;
        CREATE TABLE export_jobs AS SELECT 1 id, 'running' status, OLD started_at";
    assert_doubts(two, "import_jobs seems to hold working runs too");
    assert_eq!(with(two).ok("map --table export_jobs")["unresolved"], serde_json::json!([]));
    assert_doubts(
        "CREATE TABLE plans AS SELECT 1 id, 'active' status, NOW created_at",
        "holds runs",
    );
}

#[test]
fn a_refusal_names_what_is_missing() {
    let refusal = |sql: &str| {
        with(sql).run("map").exits(3).stderr.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let no_time = refusal("CREATE TABLE tasks (id PRIMARY KEY, status)");
    assert!(no_time.contains("named like a time") && !no_time.contains("an id"), "{no_time}");
    let no_id = refusal("CREATE TABLE tasks (status, started_at)");
    assert!(no_id.contains("like an id") && !no_id.contains("a time"), "{no_id}");
}
