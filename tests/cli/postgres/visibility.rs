//! Reads that cannot see everything: on a lagging standby, and under row-level security.

use super::StoreWorld;
use super::cluster::{Cluster, client};
use crate::support::{each, wait_until};

#[test]
fn a_standby_is_judged_as_of_what_it_has_replayed() {
    let Some(primary) = Cluster::own() else { return };
    let world = primary.world();
    world.ok("init");
    world.ok("policy set beat_every=4s");
    let (cut_off, standby) = (primary.standby(false), primary.standby(true));
    let [cut_off_url, url] = [&cut_off, &standby].map(|server| server.url("admin", "runs0"));
    world.run(&format!("stalled --db '{cut_off_url}'")).exits(3).says("cannot be known");

    world.start("r", "w", "--beat-every 2s");
    let look = || world.run(&format!("status --json --db '{url}'")).json();
    wait_until("it has the run", || look()["runs"][0]["state"] == "EXECUTING");
    let current = look();
    assert!(
        current["complete"] == true
            && current["as_of"].is_string()
            && current["notes"].to_string().contains("standby"),
        "{current}"
    );

    client(&url).batch_execute("SELECT pg_wal_replay_pause()").unwrap();
    world.ok("enqueue later");
    wait_until("the primary calls it dead", || world.status("r")["verdict"] == "dead");
    let behind = look();
    assert_eq!(
        (&behind["complete"], each(&behind["runs"], "verdict")),
        (&false.into(), vec!["ok".to_owned()]),
        "{behind}"
    );
    world
        .run(&format!("status later --db '{url}'"))
        .exits(3)
        .says("was not found, but it is a standby");
    let both = format!(
        "postgres://admin@/runs0?host={},{}&target_session_attrs=primary",
        standby.folder.display(),
        primary.folder.display()
    );
    world.ok(&format!("status later --db '{both}'"));
}

#[test]
fn row_security_on_any_table_that_is_read_is_reported() {
    let Some(bench) = StoreWorld::postgres() else { return };
    bench.ok("init");
    bench.start("r", "w", "");
    bench.sql("CREATE ROLE tenant LOGIN PASSWORD 'pw'; GRANT ALL ON ALL TABLES IN SCHEMA public TO tenant");
    let url = bench.server.unwrap().url("tenant:pw", &bench.value("current_database()"));
    let look = |code| bench.run(&format!("stalled --db '{url}'")).exits(code);
    for table in ["runwatch_effects", "runwatch_runs", "runwatch_policy"] {
        bench.sql(&format!("ALTER TABLE {table} ENABLE ROW LEVEL SECURITY"));
        look(3).says(table);
        bench.run(&format!("pause r --reason x --yes --dry-run --db '{url}'")).exits(3).says(table);
        bench.sql(&format!("CREATE POLICY everything ON {table} USING (true)"));
        look(0);
    }
    bench.sql("ALTER TABLE agent_runs ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON agent_runs USING (queue = current_user)");
    assert!(!look(3).says("may hide rows of agent_runs").stdout.contains("deleted"));
    bench.run(&format!("status r --db '{url}'")).exits(3).says("was not found, but row security");

    bench.run(&format!("snapshot copy.db --db '{url}'")).exits(3).says("agent_runs");
    bench.sql("ALTER TABLE runwatch_audit ENABLE ROW LEVEL SECURITY");
    bench.run(&format!("history --db '{url}'")).exits(3).says("runwatch_audit");
    bench.ok("policy set trust_row_security=true");
    look(0);
}
