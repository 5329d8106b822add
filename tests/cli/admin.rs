//! `snapshot`, `init --from`, `prune`, `policy`, `doctor` and `schema`, and the secrets that a database holds.

mod doctor;
mod policy;
mod prune;
mod restore;
mod schema;
mod secrets;
mod snapshot;

use crate::support::{WORK, World};

/// Makes a run that applied the effect `mail`, made one step and succeeded. Returns its last token.
fn finish(world: &World, run: &str) -> i64 {
    world.ok(&format!("enqueue {run} --payload '{{\"to\": \"private\"}}'"));
    let token = world.claim(run, "w1", "");
    for verb in [
        "effect begin --key mail --detail '{\"to\": \"private\"}'",
        "effect end --key mail --outcome applied",
        &format!("progress --kind {WORK} --key once --detail '{{\"step\": 1}}'"),
        "finish --outcome succeeded",
    ] {
        world.ok(&format!("worker {verb} {run} --token {token}"));
    }
    world.status(run)["lease_token"].as_i64().unwrap()
}

/// The first column of a query, as text.
fn column(world: &World, query: &str) -> Vec<String> {
    let sql = world.sqlite();
    let mut statement =
        sql.prepare(&format!("WITH q(a) AS ({query}) SELECT CAST(a AS TEXT) FROM q")).unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}
