//! Where a mapped source's ledger is kept, and who sees what it holds.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use super::mappings::with;
use super::recovery::{acts, dbos, in_dbos};
use super::{EngineFixture, configure};
use crate::postgres::cluster::Cluster;
use crate::support::{HOUR, MINUTE, World, each};

const JOBS: &str = "runs = 'SELECT id AS run_id, status AS state, worker AS lease_owner, started AS leased_at FROM jobs'
[sources.app.actions]
hold = \"UPDATE jobs SET status = 'paused' WHERE id = :run_id\"
succeed = \"UPDATE jobs SET status = 'done' WHERE id = :run_id\"";

/// A mapped table with two jobs that have hung for an hour.
fn hung_jobs() -> World {
    let world = with(
        "CREATE TABLE jobs (id TEXT PRIMARY KEY, status TEXT, worker TEXT, started INTEGER);
         INSERT INTO jobs VALUES ('a', 'running', 'w1', OLD), ('b', 'running', 'w2', OLD)",
    );
    configure(&world, JOBS);
    world
}

/// The verdict on `run` for a user who has another home folder and no configuration.
fn verdict_for_a_stranger(database: &str, run: &str) -> serde_json::Value {
    World::new().status(&format!("{run} --db '{database}'"))["verdict"].take()
}

#[test]
fn a_file_beside_the_source_shows_an_unknown_effect_to_every_reader() {
    let dbos = dbos();
    let (database, ledger) = (dbos.path("runs.db"), dbos.path("runs.db.runwatch"));
    fs::set_permissions(&database, Permissions::from_mode(0o640)).unwrap();
    dbos.run("lease revoke hung --dry-run --reason drill").says("this creates the ledger");
    dbos.operate(5, "lease revoke no-such-run");
    dbos.operate(6, "resume hung");
    dbos.ok("watch --once --interval 30s");
    assert!(!ledger.exists());

    dbos.operate(0, "lease revoke hung");
    assert_eq!(fs::metadata(&ledger).unwrap().mode() & 0o777, 0o640);
    assert_eq!(verdict_for_a_stranger(database.to_str().unwrap(), "hung"), "needs_reconcile");
    let preview = dbos.operate(0, "cancel killed --dry-run");
    assert!(!preview["message"].as_str().unwrap().contains("creates"), "{preview}");
    assert_eq!(dbos.json(1, "stalled --db 'runs.db*'")["sources"].as_array().unwrap().len(), 1);

    fs::create_dir(dbos.path("moved")).unwrap();
    for name in ["runs.db", "runs.db.runwatch"] {
        fs::rename(dbos.path(name), dbos.path("moved").join(name)).unwrap();
    }
    assert_eq!(dbos.status("hung --db moved/runs.db")["verdict"], "needs_reconcile");
}

#[test]
fn a_schema_in_the_source_is_open_to_the_roles_that_can_read_the_runs() {
    let Some(dbos) = EngineFixture::of("dbos-postgres") else { return };
    dbos.sql(
        "CREATE ROLE ledger_monitor LOGIN PASSWORD 'pw'; CREATE ROLE ledger_operator LOGIN PASSWORD 'pw';
         CREATE ROLE ledger_outsider;
         GRANT USAGE ON SCHEMA dbos TO ledger_monitor, ledger_operator, ledger_outsider;
         GRANT SELECT ON ALL TABLES IN SCHEMA dbos TO ledger_monitor;
         GRANT SELECT, UPDATE ON ALL TABLES IN SCHEMA dbos TO ledger_operator",
    );
    let url = |role: &str| dbos.db.replace("admin", &format!("ledger_{role}:pw"));
    let revoke = |run: &str| {
        dbos.run(&format!(
            "lease revoke {run} --force --reason drill --yes --db '{}'",
            url("operator")
        ))
    };
    revoke("hung").exits(6).says("lacks CREATE").says("set `ledger`");
    assert_eq!(in_dbos(&dbos, "hung"), "PENDING");

    dbos.operate(0, "lease revoke hung --force");
    revoke("killed").exits(0);
    for run in ["hung", "killed"] {
        assert_eq!(verdict_for_a_stranger(&url("monitor"), run), "needs_reconcile");
    }
    let may = |role: &str, privilege: &str| {
        dbos.value(&format!(
            "SELECT CAST(has_table_privilege('ledger_{role}', 'runwatch.runwatch_effects', '{privilege}') AS TEXT)"
        ))
    };
    assert_eq!([may("monitor", "INSERT"), may("outsider", "SELECT")], ["false"; 2]);

    dbos.sql("GRANT SELECT ON ALL TABLES IN SCHEMA dbos TO ledger_outsider; ALTER ROLE ledger_outsider LOGIN PASSWORD 'pw'");
    dbos.run(&format!("stalled --db '{}'", url("outsider")))
        .exits(3)
        .says("USAGE on the schema runwatch");
}

#[test]
fn on_a_server_a_statement_commits_with_its_record_or_not_at_all() {
    let Some(dbos) = EngineFixture::of("dbos-postgres") else { return };
    dbos.operate(0, "cancel killed");
    dbos.sql("ALTER TABLE runwatch.runwatch_audit ADD CHECK (run_id <> 'hung')");
    dbos.run("lease revoke hung --force --reason drill --yes").exits(6).says("its ledger");
    assert_eq!(in_dbos(&dbos, "hung"), "PENDING");
    assert_eq!(each(&dbos.ok("reconcile")["effects"], "run_id").len(), 0);
}

#[test]
fn a_named_ledger_that_has_gone_missing_is_not_made_again() {
    let dbos = dbos();
    configure(&dbos, "ledger = '~/team.db'");
    dbos.run("stalled").exits(1).says("has not been created");
    dbos.operate(0, "lease revoke hung");
    fs::remove_file(dbos.path("team.db")).unwrap();
    // Someone else who uses the same configuration has no state folder of their own yet.
    fs::remove_dir_all(dbos.path(".local")).unwrap();

    dbos.run("stalled").exits(3).says("gone missing");
    dbos.run("cancel killed --reason drill --yes").exits(3).says("runwatch init");
    dbos.run("watch --once --interval 30s").exits(3);
    assert_eq!(in_dbos(&dbos, "killed"), "PENDING");
    assert!(!dbos.path("team.db").exists());

    dbos.ok("init --db team.db");
    dbos.operate(0, "cancel killed");
}

#[test]
fn naming_a_ledger_later_loses_nothing_and_reopens_nothing() {
    let dbos = dbos();
    dbos.operate(0, "lease revoke hung");
    configure(&dbos, "ledger = '~/team.db'");
    assert_eq!(dbos.status("hung")["verdict"], "needs_reconcile");
    dbos.operate(0, "reconcile hung --outcome not-applied --owner-stopped");
    dbos.operate(0, "cancel killed");
    assert_eq!(dbos.status("hung")["verdict"], "queued");
    assert_eq!(acts(&dbos, "hung"), ["intent", "revoke", "intent", "reconcile"]);
    let stranger = World::new().run(&format!("stalled --db '{}'", dbos.path("runs.db").display()));
    stranger.exits(3).says("have moved to");
}

#[test]
fn a_mapping_under_another_name_is_incomplete_until_it_has_the_identity() {
    let world = hung_jobs();
    world.operate(0, "lease revoke a");
    let rename = |keys: &str| {
        let mapping = JOBS.replace("sources.app", "sources.renamed");
        let entry = format!("[sources.renamed]\ndb = '~/runs.db'\n{keys}\n{mapping}");
        world.write(".config/runwatch/config.toml", entry);
    };
    rename("");
    world.run("stalled").exits(3).says("a source called `app`");
    rename("identity = 'app'");
    assert_eq!(world.status("a")["verdict"], "needs_reconcile");
}

#[test]
fn tenants_with_one_mapping_and_different_search_paths_keep_their_records_apart() {
    let Some(mut world) = Cluster::shared().map(Cluster::world) else { return };
    let server = world.db.clone();
    for tenant in ["t1", "t2"] {
        world.database().execute(&format!(
            "CREATE SCHEMA {tenant}; CREATE TABLE {tenant}.jobs AS
             SELECT 'a' AS id, 'running' AS status, 'w' AS worker, now() - interval '1 hour' AS started"
        ));
    }
    world.db = format!("{server}&options=-csearch_path%3Dt1");
    configure(&world, JOBS);
    world.operate(0, "lease revoke a");
    world.db = format!("{server}&options=-csearch_path%3Dt2");
    configure(&world, JOBS);
    assert_eq!(world.status("a")["verdict"], "stalled");
}

#[test]
fn a_writer_that_does_not_own_a_named_ledger_can_use_it() {
    let Some(ledger) = Cluster::shared().map(Cluster::world) else { return };
    ledger.ok("init");
    ledger.database().execute(
        "CREATE ROLE ledger_writer LOGIN PASSWORD 'pw';
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO ledger_writer",
    );
    let world = hung_jobs();
    let url = ledger.db.replace("admin", "ledger_writer:pw");
    configure(&world, &format!("ledger = '{url}'\n{JOBS}"));
    assert_eq!(world.operate(0, "lease revoke a")["run"]["verdict"], "needs_reconcile");
}

#[test]
fn an_acknowledgement_creates_no_ledger_and_moves_into_it_later() {
    let dbos = dbos();
    dbos.ok("watch --once --interval 30s");
    dbos.ok("ack hung --for 1h --reason drill");
    assert!(!dbos.path("runs.db.runwatch").exists());
    dbos.run("status hung").says("only you can see");
    assert_eq!(acts(&dbos, "hung"), ["ack"]);
    dbos.operate(0, "cancel killed");
    fs::remove_dir_all(dbos.path(".local")).unwrap();
    assert_eq!(acts(&dbos, "hung"), ["ack"]);
}

#[test]
fn a_database_that_is_also_a_ledger_keeps_runs_of_one_id_apart() {
    let world = hung_jobs();
    configure(&world, &format!("ledger = '~/own.db'\n{JOBS}"));
    for line in ["init", "enqueue a", "worker claim --worker w9 --phase executing"] {
        world.ok(&format!("{line} --db own.db"));
    }
    world.operate(0, "lease revoke a --force --db own.db");
    world.operate(0, "lease revoke a");
    world.operate(0, "reconcile a --outcome applied --then succeed");
    assert_eq!(world.status("a --db own.db")["verdict"], "needs_reconcile");
    assert_eq!(acts(&world, "a --db own.db"), ["enqueue", "claim", "revoke"]);

    world.operate(0, "reconcile a --outcome applied --then succeed --db own.db");
    world.advance(HOUR);
    assert_eq!(world.ok("prune --older-than 1m --yes --db own.db")["removed"]["runs"], 1);
    assert_eq!(acts(&world, "a"), ["intent", "revoke", "intent", "reconcile"]);
}

#[test]
fn a_past_moment_has_the_effect_that_was_unknown_then() {
    let world = hung_jobs();
    let mut moments = Vec::new();
    for line in ["lease revoke a", "reconcile a --outcome applied --then succeed"] {
        moments.push(world.now());
        world.advance(MINUTE);
        world.operate(0, line);
        world.advance(MINUTE);
    }
    moments.push(world.now());
    let verdict_at = |at: &i64| world.status(&format!("a --at {}", at / 1000))["verdict"].take();
    let verdicts: Vec<_> = moments.iter().map(verdict_at).collect();
    assert_eq!(verdicts, ["stalled", "needs_reconcile", "done"]);
    let then = world.json(1, &format!("stalled --at {}", moments[1] / 1000));
    assert_eq!(each(&then["runs"], "verdict"), ["needs_reconcile", "stalled"]);
}

#[test]
fn pruning_removes_only_settled_records_and_says_so_of_the_past() {
    let world = hung_jobs();
    world.operate(0, "lease revoke a");
    world.operate(0, "lease revoke b");
    world.advance(MINUTE);
    let while_unknown = world.now() / 1000;
    world.advance(MINUTE);
    world.operate(0, "reconcile a --outcome applied --then succeed");
    world.database().execute("UPDATE jobs SET status = 'failed' WHERE id = 'b'");
    world.advance(HOUR);

    let pruned = world.ok("prune --older-than 10m --archive old.jsonl --yes");
    assert_eq!([&pruned["removed"]["runs"], &pruned["kept_unsettled"]], [1, 1]);
    assert!(world.read("old.jsonl").contains("reconcile"));
    assert_eq!(acts(&world, "a"), [""; 0]);
    assert_eq!(world.database().value("SELECT count(*) FROM jobs"), "2");
    assert_eq!(world.status("b")["verdict"], "needs_reconcile");
    world.run(&format!("stalled --at {while_unknown}")).exits(3).says("may have been pruned");
}
