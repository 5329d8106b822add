//! The Rust client library.

use std::time::Duration;

use runwatch::{CallError, ErrorKind, Lease, Phase, Progress, Worker};
use serde_json::json;

use super::count;
use crate::support::{World, assert_has, wait_until};

fn connected() -> (World, Worker) {
    let world = World::on_system_clock();
    runwatch::init(world.path("runs.db")).unwrap();
    let worker = Worker::connect(world.path("runs.db"), "w").unwrap();
    (world, worker)
}

fn kind<T: std::fmt::Debug>(result: Result<T, runwatch::Error>) -> ErrorKind {
    result.unwrap_err().kind()
}

#[test]
fn a_lease_beats_until_it_is_lost() {
    let (world, worker) = connected();
    let lease = worker.beat_every(Duration::from_millis(200)).claim_run("r").unwrap();
    wait_until("it has beaten twice", || count(&world, "heartbeats WHERE seq >= 2") > 0);
    world.operate(0, "cancel r");
    assert_eq!(kind(lease.progress(Progress::DiffValidated, &1)), ErrorKind::LeaseLost);
    assert_eq!(kind(lease.effect::<()>("k", || panic!("it was called"))), ErrorKind::LeaseLost);
    wait_until("the beats notice", || {
        lease.check().is_err_and(|why| why.kind() == ErrorKind::LeaseLost)
    });
}

#[test]
fn a_failed_call_stays_open_unless_it_did_nothing() {
    let (world, mut worker) = connected();
    let lease = worker.claim_run("r").unwrap();
    for _ in 0..2 {
        let refused = lease.effect::<()>("k", || Err(CallError::not_applied("refused")));
        assert_eq!(kind(refused), ErrorKind::EffectNotApplied);
    }
    assert_eq!(kind(lease.effect::<()>("k", || Err("timed out".into()))), ErrorKind::EffectUnknown);
    assert_eq!(kind(lease.effect("k", || Ok(()))), ErrorKind::Refused);
    assert_eq!(kind(lease.succeed()), ErrorKind::Refused);
    lease.release("unsure", Duration::ZERO).unwrap();
    assert_eq!(world.status("r")["verdict"], "needs_reconcile");
}

#[test]
fn a_run_goes_through_its_phases() {
    let (world, worker) = connected();
    world.ok("enqueue r --payload '[1, 2]'");
    let lease = worker.first_phase(Phase::Planning).claim().unwrap().unwrap();
    assert_eq!((lease.run_id(), lease.token(), lease.payload()), ("r", 1, Some("[1,2]")));
    assert_eq!(kind(lease.progress(Progress::DiffValidated, &1)), ErrorKind::Refused);
    assert_eq!(kind(lease.step("")), ErrorKind::InvalidInput);
    lease.progress_to(Progress::PlanCommitted, &"plan", Phase::Executing).unwrap();
    lease.block("needs approval", "approve it").unwrap();
    lease.unblock().unwrap();
    lease.step_within("build", Duration::MAX).unwrap();
    let expected =
        json!({"state": "EXECUTING", "current_tool": "build", "boundary": {"detail": "plan"}});
    assert_has(&world.status("r"), expected);
}

#[test]
fn a_dropped_lease_turns_dead_while_the_others_beat() {
    let (world, worker) = connected();
    let mut worker = worker.beat_every(Duration::from_millis(100));
    let kept = worker.claim_run("kept").unwrap();
    drop((worker.claim_run("dropped").unwrap(), worker));
    wait_until("it is dead", || world.status("dropped")["verdict"] == "dead");
    wait_until("the other is alive", || world.status("kept")["liveness"] == "alive");
    assert_eq!(world.status("kept")["child"]["pid"], std::process::id());
    kept.succeed().unwrap();
}

#[test]
fn a_missing_database_is_not_created() {
    let world = World::on_system_clock();
    assert_eq!(kind(Worker::connect(world.path("absent.db"), "w")), ErrorKind::Unavailable);
    assert!(!world.path("absent.db").exists());
}

const _: () = {
    const fn crosses_threads<T: Send + Sync>() {}
    crosses_threads::<Lease>();
    crosses_threads::<runwatch::Error>();
};
