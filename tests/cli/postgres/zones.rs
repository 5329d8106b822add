//! `timestamp` columns, which store no zone, on servers east and west of UTC.

use super::StoreWorld;
use crate::support::{WORK, each};

const WEST: &str = "America/Bogota";
const EAST: &str = "Asia/Kolkata";
const LOCAL: &str = "localtimestamp";
const UTC: &str = "(now() AT TIME ZONE 'UTC')";

/// A database in `zone` whose times have the type `column` and are written as `now`. The run `fresh` has just moved,
/// and `stuck` has been silent for an hour.
fn fleet(zone: &str, column: &str, now: &str) -> Option<StoreWorld> {
    let world = StoreWorld::postgres()?;
    let name = world.value("SELECT CAST(current_database() AS TEXT)");
    world.sql(&format!(
        "ALTER DATABASE {name} SET timezone = '{zone}'; SET timezone = '{zone}';
         CREATE TABLE agent_runs (run_id text PRIMARY KEY, state text, progress_seq int, progress_kind text, \
           progress_at {column}, updated_at {column}, lease_token int, lease_owner text);
         CREATE TABLE run_progress (run_id text, progress_seq int, kind text, detail_json text, recorded_at {column});
         CREATE TABLE heartbeats (worker_id text, ts {column}, seq int, state text);
         INSERT INTO agent_runs SELECT id, 'EXECUTING', 1, 'step', at, at, 1, id \
           FROM (VALUES ('fresh', {now}), ('stuck', {now} - interval '1 hour')) runs (id, at);
         INSERT INTO run_progress SELECT run_id, 1, 'step', NULL, progress_at FROM agent_runs;
         INSERT INTO heartbeats SELECT run_id, progress_at, 1, run_id FROM agent_runs"
    ));
    Some(world)
}

#[track_caller]
fn assert_read_rightly(world: &StoreWorld, flags: &str) {
    let runs = world.ok(&format!("status {flags}"))["runs"].take();
    assert_eq!(each(&runs, "verdict"), ["dead", "ok"], "{runs}");
}

#[test]
fn local_time_and_utc_are_each_read_and_written_as_they_are() {
    for (zone, column, now) in [
        (WEST, "timestamp DEFAULT now()", LOCAL),
        (WEST, "timestamp(3) DEFAULT CURRENT_TIMESTAMP", UTC),
        (EAST, "timestamp", LOCAL),
        (EAST, "timestamp", UTC),
    ] {
        let Some(world) = fleet(zone, column, now) else { return };
        assert_read_rightly(&world, "");
        world.ok("snapshot copy.db");
        assert_read_rightly(&world, "--db copy.db");
        world.ok("init");
        assert_read_rightly(&world, "");
        let token = world.start("new", "w", "");
        world.ok(&format!("worker progress new --token {token} --kind {WORK}"));
        world.ok("worker beat --worker w");
        let off = world.value(
            "SELECT count(*) FROM (SELECT updated_at AS at FROM agent_runs WHERE run_id = 'new' \
             UNION ALL SELECT recorded_at FROM run_progress WHERE run_id = 'new' UNION ALL SELECT ts FROM heartbeats WHERE worker_id = 'w') written \
             WHERE abs(extract(epoch FROM at - (SELECT updated_at FROM agent_runs WHERE run_id = 'fresh'))) > 600");
        assert_eq!(off, "0", "{zone} {column} {now}");
        assert_eq!(world.status("new")["verdict"], "ok");
        assert_eq!(
            each(&world.ok("history --since 30m --run fresh --type progress")["events"], "run_id"),
            ["fresh"]
        );
        world.ok("prune --older-than 1s --yes");
    }
}

#[test]
fn a_mapping_is_read_in_the_same_way() {
    for (zone, column, now) in [
        (WEST, "timestamp DEFAULT now()", LOCAL),
        (WEST, "timestamp", UTC),
        (EAST, "timestamp", LOCAL),
    ] {
        let Some(world) = fleet(zone, column, now) else { return };
        let runs = "SELECT run_id, state, progress_at, updated_at AS heartbeat_at, lease_owner FROM agent_runs";
        let steps = "SELECT run_id, recorded_at FROM run_progress";
        let source =
            format!("[sources.app]\ndb = '{}'\nruns = '{runs}'\nprogress = '{steps}'", world.db);
        world.write("app.toml", source);
        assert_read_rightly(&world, "--config app.toml");
    }
}

#[test]
fn times_that_may_be_either_are_unreadable_until_a_write_tells() {
    let Some(world) = fleet(WEST, "timestamp", LOCAL) else { return };
    let runs = world.json(3, "stalled")["runs"].take();
    assert_eq!(each(&runs, "verdict"), ["unreadable", "dead"], "{runs}");
    world.sql(&format!(
        "INSERT INTO heartbeats VALUES ('fresh', now() AT TIME ZONE '{WEST}', 2, 'fresh')"
    ));
    assert_read_rightly(&world, "");
}

#[test]
fn prisma_writes_utc_whatever_its_defaults_say() {
    let Some(world) = fleet(EAST, "timestamp(3) DEFAULT CURRENT_TIMESTAMP", UTC) else { return };
    world.json(3, "stalled");
    world.sql("CREATE TABLE _prisma_migrations (id text)");
    assert_read_rightly(&world, "");
}
