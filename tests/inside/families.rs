//! A seeded simulation of runs that delegate, work, hang and end, beside a model that knows only
//! each run's parent and when it last moved.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use fastrand::Rng;
use runwatch::inside::model::*;
use runwatch::inside::ops::read::view::{self, ReadOptions};
use runwatch::inside::ops::{init, policy, write};
use runwatch::inside::store::{InitOptions, Intent, Store};

const START: i64 = 1_000_000_000;
const STALL_AFTER: i64 = 600;

/// What the model knows of a run.
struct Run {
    parent: Option<usize>,
    moved_at: i64,
    subrun_ended_at: i64,
    is_live: bool,
}

/// The run's expected verdict. For a run that waits, also the worst verdict among the runs at the end of its
/// waits.
fn expected(runs: &[Run], index: usize, now: i64) -> (Verdict, Option<Verdict>) {
    let subruns =
        (0..runs.len()).filter(|sub| runs[*sub].is_live && runs[*sub].parent == Some(index));
    let worst =
        subruns.map(|sub| expected(runs, sub, now)).map(|(own, end)| end.unwrap_or(own)).min();
    let freed_at = if worst.is_none() { runs[index].subrun_ended_at } else { 0 };
    match (now - runs[index].moved_at.max(freed_at) > STALL_AFTER, worst) {
        (false, _) => (Verdict::Ok, None),
        (true, None) => (Verdict::Stalled, None),
        (true, worst) => (Verdict::Waiting, worst),
    }
}

/// Runs one seed, and returns how often a run was seen to wait.
fn simulate(seed: u64) -> usize {
    let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let (source, hand) = (
        Source::at(folder.path().join("runs.db").to_str().unwrap()),
        Arc::new(AtomicI64::new(START)),
    );
    let clock: Clock = Arc::new({
        let hand = Arc::clone(&hand);
        move || Time::from_millis(hand.load(Ordering::SeqCst) * 1000)
    });
    init::init(&source, InitOptions::default(), &clock).unwrap();
    let (store, mut rng) =
        (Store::open(&source, Intent::Write, &clock).unwrap(), Rng::with_seed(seed));
    // A limit that is set keeps slow successes from raising it.
    policy::change(&store, &Scope::default(), &[("stall_after", Some("10m"))], &Actor::new("test"))
        .unwrap();
    let id = |index: usize| RunId::new(index.to_string());
    let send = |index, command| write::change(&store, &id(index), &command).map(drop).unwrap();
    let act = |index, act| send(index, Command::Worker { token: Token(1), act });
    let (mut runs, mut waits) = (Vec::<Run>::new(), 0);
    for _ in 0..30 {
        let now = hand.load(Ordering::SeqCst) + rng.i64(1..250);
        hand.store(now, Ordering::SeqCst);
        let live: Vec<_> = (0..runs.len()).filter(|index| runs[*index].is_live).collect();
        match (rng.u8(..4), rng.choice(live.clone())) {
            (0, Some(index)) => {
                act(
                    index,
                    WorkerAct::Progress {
                        kind: Kind::DiffValidated,
                        detail: None,
                        key: None,
                        to: None,
                    },
                );
                runs[index].moved_at = now;
            }
            (1, Some(index)) => {
                act(index, WorkerAct::Finish { ending: Ending::Succeeded, detail: None });
                runs[index].is_live = false;
                if let Some(parent) = runs[index].parent {
                    runs[parent].subrun_ended_at = now;
                }
            }
            (_, parent) => {
                let new = NewRun {
                    inherits: None,
                    queue: None,
                    parent: parent.map(id),
                    payload: None,
                    not_before: None,
                    actor: Actor::new("test"),
                };
                let (worker, promise, first_phase) =
                    (WorkerId::new("w"), Some(HeartbeatPromise::Never), Phase::Executing);
                send(runs.len(), Command::Enqueue(new));
                send(
                    runs.len(),
                    Command::Claim(Claim {
                        client: None,
                        is_session: false,
                        for_session: None,
                        worker,
                        incarnation: None,
                        promise,
                        first_phase: Some(first_phase),
                        retry_safe: true,
                    }),
                );
                runs.push(Run { parent, moved_at: now, subrun_ended_at: 0, is_live: true });
            }
        }
        let fleet = view::whole(&store, &ReadOptions::default()).unwrap();
        for run in &fleet.runs {
            let (report, index) = (fleet.report(run), run.facts.row.id.as_str().parse().unwrap());
            let seen = (report.verdict, report.waits_on.as_ref().map(|end| end.verdict));
            assert_eq!(
                seen,
                expected(&runs, index, now),
                "run {index}; replay it with SIM_SEED={seed} SIM_COUNT=1"
            );
            // A write loads only some of the run's relatives, and must judge it alike.
            let cancel = Command::Operator(Operator::default(), OperatorAct::Cancel);
            let locked = write::preview(&store, &report.run_id, &cancel).unwrap().before;
            assert_eq!(
                (locked.verdict, &locked.waits_on),
                (report.verdict, &report.waits_on),
                "run {index}, seed {seed}"
            );
            waits += usize::from(report.waits_on.is_some());
        }
    }
    waits
}

#[test]
fn only_the_runs_that_wait_for_no_other_are_blamed() {
    let number =
        |name, default| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    let first = number("SIM_SEED", 0);
    assert!(
        (first..first + number("SIM_COUNT", 20)).map(simulate).sum::<usize>() > 0,
        "no run ever waited"
    );
}
