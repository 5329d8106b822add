//! Six failures, injected into real processes on the system's clock. Each takes a world with an
//! initialised database, so that the same ones run on PostgreSQL.
//!
//! A late process only makes them slower: a worker that promises `QUICK` beats is one that is meant
//! to die, every other promises an hour or nothing, and a watch that is broken begins again.

use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::{audited, configure};
use crate::support::{Running, WORK, World, assert_has, wait_until};

const QUICK: &str = "--beat-every 200ms";

fn watchdog(world: &World) -> Running {
    world.ok("policy set recovery_backoff=1ms");
    world.spawn("dog", "watch --interval 100ms --name dog")
}

/// A worker in shell, which beats for as long as its own process runs.
fn worker(world: &World, name: &str, token: i64, script: &str) -> Running {
    let prelude = format!(
        "export RUNWATCH_RUN=r RUNWATCH_TOKEN={token}
         beat() {{ runwatch worker beat --worker {name} --state \"$1\" > /dev/null; }}"
    );
    let mut command = world.program("sh");
    command
        .args(["-c", &format!("{prelude}\n{script}")])
        .stdout(std::process::Stdio::null())
        .stderr(std::process::Stdio::null());
    Running(command.spawn().unwrap())
}

fn await_stop(worker: &Running) {
    let status = waitpid(Pid::from_raw(worker.0.id() as i32), Some(WaitPidFlag::WUNTRACED));
    assert!(matches!(status, Ok(WaitStatus::Stopped(..))), "{status:?}");
}

#[track_caller]
fn await_audit(world: &World, action: &str) -> Value {
    wait_until(action, || !audited(world, "r", action).is_empty());
    audited(world, "r", action).remove(0)
}

fn finish(world: &World, token: i64) {
    world.ok(&format!("worker finish r --token {token} --outcome succeeded"));
    assert_has(&world.status("r"), json!({"state": "SUCCEEDED", "verdict": "done"}));
}

fn reclaim(world: &World) -> i64 {
    wait_until("its back-off is over", || world.ok("status")["fleet"]["claimable"] == 1);
    world.claim("r", "w2", "--beat-every never")
}

pub fn beats_go_on_while_the_loop_repeats(world: &World) {
    let token = world.start("r", "w1", "--beat-every 1h");
    world.ok(&format!("worker progress r --token {token} --kind {WORK}"));
    let script =
        "until [ -e stop ]; do beat retrying; runwatch worker step --tool fetch --retry; done";
    let mut looper = worker(world, "w1", token, script);
    wait_until("it has retried", || world.status("r")["retry_count"].as_i64() >= Some(2));
    world.ok("policy set stall_after=500ms retry_budget=1000");
    let _watchdog = watchdog(world);

    let standing = json!({"state": "EXECUTING", "token": token});
    let evidence = json!({
        "verdict": "stalled", "liveness": "alive", "heartbeat_state": "retrying", "progress_seq": 1,
        "progress_kind": WORK, "lease_token": token, "current_tool": "fetch",
    });
    assert_has(
        &await_audit(world, "mark_stalled"),
        json!({"actor": "watchdog@dog", "before": standing, "after": standing, "evidence": evidence}),
    );
    let run = world.status("r");
    assert_has(&run, json!({"verdict": "stalled", "liveness": "alive", "lease_token": token}));
    assert!(run["marked_stalled_at"].is_string());
    world.write("stop", "");
    assert_eq!(looper.wait(), Some(0));
    finish(world, token);
}

pub fn a_worker_is_paused_between_dispatch_and_outcome(world: &World) {
    let token = world.start("r", "w1", QUICK);
    let script = "runwatch worker effect begin --key pay && beat paying && echo charge >> ledger && kill -STOP $$
                  runwatch worker effect end --key pay --outcome applied";
    let mut payer = worker(world, "w1", token, script);
    await_stop(&payer);
    let _watchdog = watchdog(world);

    let evidence = json!({"verdict": "dead", "heartbeat_state": "paying", "progress_seq": 0, "lease_token": token});
    assert_has(
        &await_audit(world, "recover"),
        json!({"after": {"state": "UNKNOWN", "token": token + 1}, "evidence": evidence}),
    );
    world.json(5, "worker claim --worker w2");
    payer.signal(Signal::SIGCONT);
    assert_eq!(payer.wait(), Some(4));
    assert_eq!(world.ok("reconcile r")["effects"][0]["late_results"][0]["outcome"], "applied");

    world.operate(0, "reconcile r --probe 'grep -q charge ledger && echo applied'");
    assert_has(
        &audited(world, "r", "reconcile")[0],
        json!({"before": {"state": "UNKNOWN"}, "after": {"state": "QUEUED"}}),
    );
    let next = reclaim(world);
    assert_eq!(world.ok(&format!("worker effect begin r --token {next} --key pay"))["skip"], true);
    finish(world, next);
    assert_eq!(world.read("ledger"), "charge\n");
}

pub fn the_old_worker_resumes_after_replacement(world: &World) {
    let token = world.start("r", "w1", &format!("{QUICK} --retry-safe"));
    world.ok(&format!("worker progress r --token {token} --kind {WORK}"));
    let script = format!("beat working; kill -STOP $$; runwatch worker progress --kind {WORK}");
    let mut old = worker(world, "w1", token, &script);
    await_stop(&old);
    let _watchdog = watchdog(world);

    let evidence = json!({"heartbeat_state": "working", "progress_seq": 1, "lease_token": token});
    assert_has(
        &await_audit(world, "recover"),
        json!({"after": {"state": "QUEUED"}, "evidence": evidence}),
    );
    let next = reclaim(world);
    let fence = world.status("r")["fence"].take();
    old.signal(Signal::SIGCONT);
    assert_eq!(old.wait(), Some(4));
    assert_has(
        &world.status("r"),
        json!({"fence": fence, "progress_seq": 1, "lease_owner": "w2", "lease_token": token + 2}),
    );
    assert_has(
        &audited(world, "r", "refused")[0],
        json!({"actor": "w1", "evidence": {"token": token}, "after": {"token": next}}),
    );
    finish(world, next);
}

pub fn a_progress_event_is_sent_twice(world: &World) {
    let token = world.start("r", "w1", "--beat-every 1h");
    let _watchdog = watchdog(world);
    let line = format!("worker progress r --token {token} --kind {WORK} --key call-1 --json");
    let senders = ["one", "two"].map(|name| world.spawn(name, &line));
    assert_eq!(senders.map(|mut sender| sender.wait()), [Some(0); 2]);
    let changed = ["one.out", "two.out"].map(|name| world.read(name).contains(r#""changed":true"#));
    assert_ne!(changed[0], changed[1]);

    let events = world.ok("history r")["events"].take();
    assert_eq!(
        events.as_array().unwrap().iter().filter(|event| event["type"] == "progress").count(),
        1
    );
    assert_has(
        &world.status("r"),
        json!({"verdict": "ok", "liveness": "alive", "progress_seq": 1, "lease_token": token}),
    );
    assert!(audited(world, "r", "recover").is_empty());
    finish(world, token);
}

/// `outage` makes the store unavailable while it runs what it is given.
pub fn the_store_is_unavailable(world: &World, outage: impl FnOnce(&mut dyn FnMut())) {
    let token = world.start("r", "w1", &format!("{QUICK} --retry-safe"));
    world.ok(&format!("worker progress r --token {token} --kind {WORK}"));
    world.ok("worker beat --worker w1 --state working");
    world.ok("policy set recovery_backoff=1ms");
    let mut service = None;
    outage(&mut || {
        let script = format!(
            "runwatch worker progress --kind {WORK} --json > answer || exit; echo step 2 >> advanced"
        );
        assert_eq!(worker(world, "w1", token, &script).wait(), Some(3));
        service = Some(world.spawn("dog", "watch --interval 100ms --name dog"));
        wait_until("the watchdog says so", || world.read("dog.out").contains("COULD NOT SEE"));
    });
    assert!(!world.path("advanced").exists() && !world.read("answer").contains("changed"));

    let evidence = json!({"heartbeat_state": "working", "progress_seq": 1, "lease_token": token});
    assert_has(
        &await_audit(world, "recover"),
        json!({"after": {"state": "QUEUED", "token": token + 1}, "evidence": evidence}),
    );
    wait_until("the outage is resolved", || {
        world.read("dog.out").contains("no longer source_unreadable")
    });
    finish(world, reclaim(world));
}

pub fn the_watchdog_is_killed_in_mid_recovery(world: &World) {
    let token = world.start("r", "w1", &format!("{QUICK} --retry-safe"));
    world.ok("worker beat --worker w1 --state working");
    // First once it has the evidence, then once it has revoked the lease but notified no one. If its
    // first pass is late enough to do that, it has opened no incident, and reports only that it acted.
    for (moment, hook) in [
        ("probed", "probe_worker = 'touch probed; kill -9 $PPID'"),
        (
            "revoked",
            "notify = 'grep -qw -e resolved -e acted && touch revoked && kill -9 $PPID; true'\ntimeout = '1s'",
        ),
    ] {
        configure(world, hook);
        // Wide enough that no load can hurry the owner past `suspect` to `down`.
        world.ok(&format!("policy set down_after={}", if moment == "probed" { 10_000 } else { 4 }));
        assert_eq!(watchdog(world).wait(), None);
        assert!(world.path(moment).exists());
        assert_eq!(audited(world, "r", "recover").len(), usize::from(moment == "revoked"));
    }
    configure(world, "notify = 'cat >> notices'\ntimeout = '1s'");
    let _watchdog = watchdog(world);
    wait_until("the kept notice is delivered", || {
        ["\"resolved\"", "\"acted\""].iter().any(|event| world.read("notices").contains(event))
    });

    let recoveries = audited(world, "r", "recover");
    assert_eq!(recoveries.len(), 1);
    let evidence = json!({"verdict": "dead", "heartbeat_state": "working", "progress_seq": 0, "lease_token": token});
    assert_has(
        &recoveries[0],
        json!({"before": {"token": token}, "after": {"state": "QUEUED", "token": token + 1}, "evidence": evidence}),
    );
    finish(world, reclaim(world));
}

/// The tests that need nothing but a world. `$world` is `None` where they must be skipped.
macro_rules! on_each_store {
    ($world:expr) => {
        $crate::watchdog::injections::on_each_store!(
            $world,
            beats_go_on_while_the_loop_repeats,
            a_worker_is_paused_between_dispatch_and_outcome,
            the_old_worker_resumes_after_replacement,
            a_progress_event_is_sent_twice,
            the_watchdog_is_killed_in_mid_recovery
        );
    };
    ($world:expr, $($name:ident),*) => {$(
        #[test]
        fn $name() {
            let Some(world) = $world else { return };
            $crate::watchdog::injections::$name(&world);
        }
    )*};
}
pub(crate) use on_each_store;

mod on_sqlite {
    use crate::support::World;

    fn world() -> World {
        let world = World::on_system_clock();
        world.ok("init");
        world
    }

    super::on_each_store!(Some(world()));

    #[test]
    fn the_store_is_unavailable() {
        let world = world();
        super::the_store_is_unavailable(&world, |meanwhile| {
            world.shell("mkdir away && mv runs.db* away").exits(0);
            meanwhile();
            world.shell("mv away/runs.db-* .; mv away/runs.db .").exits(0);
        });
    }
}
