//! A filter on a queue or a worker that does not exist.

use crate::support::{HOUR, MINUTE, Plain, Run, World};

#[test]
fn a_near_miss_is_refused_with_the_real_name() {
    let world = World::initialised();
    world.ok("enqueue job --queue invoices");
    world.claim("job", "builder-1", "--queue invoices");
    for command in [
        "stalled --queue invoice",
        "status --queue invoices --queue Invoices",
        "cancel --queue invocies --reason drill --yes",
        "policy set hold=true --queue invoice",
        "policy show --queue invoice",
        "policy suggest --queue invoice",
    ] {
        world.run(command).exits(2).says("did you mean `invoices`");
    }
    for command in ["stalled", "lease show", "history"] {
        world.run(&format!("{command} --worker bulder-1")).exits(2).says("`builder-1`");
    }
    world.run("stalled --queue invoice -o nagios").exits(3).says("invoices");
    for flags in
        ["--queue 'invoice*'", "--queue 'invoic?'", "--queue exports", "--worker builder-2"]
    {
        world.ok(&format!("stalled {flags}"));
    }
    world.ok("policy set hold=true --queue exports");
}

#[test]
fn a_queue_that_is_only_empty_is_known_however_long_ago_it_was_used() {
    let world = World::new();
    let db = Plain::new(&world);
    let old = Run::executing("old", 900 * HOUR).in_state("SUCCEEDED");
    db.add(Run { queue: Some("report"), ..old });
    db.execute(&format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500) \
         INSERT INTO agent_runs (run_id, state, progress_seq, updated_at, queue) SELECT i, 'SUCCEEDED', 0, '{}', 'reports' FROM n",
        db.ago(MINUTE)
    ));
    world.ok("stalled --queue report");
    world.run("stalled --queue reprots").exits(2).says("`reports`");
    world.ok("init");
    world.ok("prune --older-than 800h --yes");
    assert_eq!(db.execute("DELETE FROM agent_runs WHERE run_id = 'old'"), 0);
    world.ok("stalled --queue report");
}

#[test]
fn where_finished_runs_are_deleted_a_near_miss_is_only_noted() {
    let world = World::new();
    Plain::new(&world).add(Run { queue: Some("reports"), ..Run::executing("job", MINUTE) });
    world.write("app.toml", "[sources.app]\ndb = 'runs.db'\ndeletes_finished = true");
    world.run("stalled --config app.toml --queue report").exits(0).says("did you mean `reports`");
}
