//! `worker serve`, and the Python client over it.

use serde_json::{Value, json};

use super::count;
use crate::support::{Ran, World, assert_has, skip, wait_until};

/// With runs `a` and `b` queued. `None` on a machine with no Python.
pub fn run(script: &str) -> Option<(World, Ran)> {
    let world = World::on_system_clock();
    if world.shell("python3 -c 'import asyncio'").code != Some(0) {
        skip("there is no python3");
        return None;
    }
    world.shell("runwatch init && runwatch enqueue a && runwatch enqueue b && runwatch worker client python > runwatch.py").exits(0);
    world.write("worker.py", script);
    let ran = world.shell("python3 worker.py");
    Some((world, ran))
}

#[test]
fn a_bad_line_is_answered_and_the_next_is_served() {
    let world = World::initialised();
    let lines = [
        "{",
        r#"{"id": 2, "command": "claim", "rn": "r"}"#,
        r#"{"command": "step", "run": "r"}"#,
        "",
        r#"{"command": "claim", "run": "r"}"#,
        r#"{"command": "unblock", "run": "r", "token": 9}"#,
    ];
    let ran = Ran::of(world.command("worker serve --worker w"), lines.join("\r\n")).exits(0);
    let answers: Vec<Value> =
        ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        answers.iter().map(|answer| answer["exit"].as_i64()).collect::<Vec<_>>(),
        [Some(2), Some(2), Some(2), None, Some(4)]
    );
    assert_eq!((&answers[1]["id"], &answers[3]["token"]), (&json!(2), &json!(1)));
}

#[test]
fn a_lost_lease_is_an_exception_and_adds_no_subrun() {
    let script = "import os, runwatch
lease = runwatch.Worker('w').claim('a')
lease.subrun('kid')
os.system('runwatch cancel a --reason drill --yes')
for write in lease.check, lease.progress, lease.subrun, lambda: lease.once('pay', exit):
    try: write()
    except runwatch.LeaseLost: continue
    exit(9)";
    let Some((world, ran)) = run(script) else { return };
    ran.exits(0);
    assert_eq!(count(&world, "agent_runs"), 3);
}

#[test]
fn a_crash_of_either_process_loses_nothing_and_ends_the_beats() {
    let script = "import os, runwatch
worker = runwatch.Worker('w', beat_every=0.05)
with worker.claim('a') as lease, lease.effect('pay') as effect:
    worker._server._child.kill()
    effect.result = 81
worker.claim('b').progress(1)
os.kill(os.getpid(), 9)";
    let Some((world, _)) = run(script) else { return };
    assert_eq!(world.status("a")["state"], "SUCCEEDED");
    wait_until("its beats have ended", || world.status("b")["verdict"] == "dead");
    assert_eq!(world.status("b")["progress_seq"], 1);
}

#[test]
fn tasks_share_a_worker_and_a_cancelled_one_is_no_success() {
    let script = "import asyncio, runwatch
async def work(lease, began):
    async with lease:
        assert await lease.once('pay', lambda: asyncio.sleep(0, 81)) == 81
        began.set()
        await asyncio.sleep(0 if lease.lease.run_id == 'a' else 600)
async def main():
    async with runwatch.AsyncWorker('w') as worker:
        began = asyncio.Event()
        a = asyncio.create_task(work(await worker.claim('a'), asyncio.Event()))
        b = asyncio.create_task(work(await worker.claim('b'), began))
        await began.wait()
        b.cancel()
        await asyncio.gather(a, b, return_exceptions=True)
asyncio.run(main())";
    let Some((world, ran)) = run(script) else { return };
    ran.exits(0);
    assert_has(
        &json!(["a", "b"].map(|run| world.status(run)["state"].take())),
        json!(["SUCCEEDED", "UNKNOWN"]),
    );
}

#[test]
fn a_missing_database_is_an_exception_that_names_it() {
    let Some((_, ran)) = run("import runwatch\nrunwatch.Worker('w', db='absent.db').claim()")
    else {
        return;
    };
    ran.exits(1).says("runwatch.Unavailable").says("absent.db");
}

#[test]
fn not_applied_speaks_of_the_innermost_effect_only() {
    let script = "import runwatch
async def mail(): pass
with runwatch.Worker('w').claim('a') as lease, lease.effect('pay'):
    lease.once('mail', mail)";
    let Some((world, ran)) = run(script) else { return };
    ran.exits(1).says("was not made");
    assert_eq!(crate::support::each(&world.status("a")["open_effects"], "key"), ["pay"]);
}

/// A server carries a run's last steps from one write to the next; a command reads them each time.
#[test]
fn a_server_counts_repeats_as_single_commands_do() {
    let pages: Vec<_> = (0..40).chain([8, 99, 9, 100]).chain([20, 21].repeat(5)).collect();
    let world = World::initialised();
    world.start("single", "w", "");
    let mut lines = vec![r#"{"command": "claim", "run": "served"}"#.to_owned()];
    for page in &pages {
        let detail = serde_json::json!({ "page": page });
        world.ok(&format!(
            "worker progress single --token 1 --kind tool_outcome_confirmed --detail '{detail}'"
        ));
        lines.push(serde_json::json!({"command": "progress", "run": "served", "token": 1, "kind": "tool_outcome_confirmed", "detail": detail}).to_string());
    }
    crate::support::Ran::of(world.command("worker serve --worker w"), lines.join("\n")).exits(0);
    let [single, served] = ["single", "served"].map(|run| world.status(run));
    assert_eq!(served["verdict"], "looping");
    assert_eq!(served["summary"], single["summary"]);
}
