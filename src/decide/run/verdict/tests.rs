use crate::decide::scene::*;
use crate::model::Verdict::*;
use crate::model::*;

fn silent(scene: &Scene, span: Span) -> [Verdict; 3] {
    scene.around(span, Scene::wait, Scene::verdict)
}

#[test]
fn every_working_state_stalls_just_past_stall_after() {
    for state in [State::Planning, State::Executing, State::Verifying] {
        assert_eq!(Scene::at(state).verdicts_around(Span::minutes(10)), [Ok, Ok, Stalled]);
    }
    assert_eq!(Scene::at(State::Stalled).verdict(), Stalled);
}

#[test]
fn only_progress_or_a_grant_restarts_the_clock() {
    let restarts = |acts: &[WorkerAct]| {
        let mut scene = Scene::at(State::Blocked).after([WorkerAct::Unblock]);
        scene.wait_beating(Span::minutes(9));
        acts.iter().for_each(|act| scene.work(act.clone()));
        if scene.state() == State::Queued {
            scene.claim();
        }
        scene.judged().progress_age == Some(Span::ZERO)
    };
    assert!(restarts(&[confirmed("")]));
    assert!(restarts(&[begin("pay"), end("pay", Outcome::Applied)]));
    assert!(!restarts(&[block("review"), WorkerAct::Unblock]));
    assert!(restarts(&[release()]));
    assert!(!restarts(&[step(true, Some(Span::hours(1)))]));
    assert!(!restarts(&[begin("pay"), end("pay", Outcome::NotApplied)]));
    assert!(!restarts(&[WorkerAct::Unblock]));
}

#[test]
fn liveness_counts_whole_intervals() {
    use Liveness::{Alive, Down, Late, Suspect};
    let declared = promising(Some(HeartbeatPromise::Every(Span::seconds(5))));
    for (scene, interval) in [(Scene::executing(), Span::seconds(60)), (declared, Span::seconds(5))]
    {
        for (missed, before, after) in
            [(1, Alive, Late), (2, Late, Suspect), (3, Suspect, Suspect), (4, Suspect, Down)]
        {
            let look = |scene: &Scene| scene.judged().heartbeats.liveness;
            let seen = scene.around(interval.times(missed), Scene::wait, look);
            assert_eq!(seen, [before, after, after]);
        }
    }
}

#[test]
fn dead_takes_both_silence_and_no_progress() {
    let (mut scene, window) = (Scene::executing(), Span::minutes(4));
    assert_eq!(silent(&scene, window), [Ok, Dead, Dead]);
    assert_eq!(silent(&Scene::at(State::Blocked), window), [Waiting, Dead, Dead]);
    assert_eq!(silent(&Scene::at(State::Paused), window), [Waiting; 3]);
    assert_eq!(silent(&Scene::queued(), window), [Queued; 3]);
    assert_eq!(silent(&promising(Some(HeartbeatPromise::Never)), window), [Ok; 3]);
    scene.wait(Span::minutes(30));
    scene.work(confirmed(""));
    scene.work(step(false, Some(Span::hours(1))));
    assert_eq!(silent(&scene, window), [Ok, Dead, Dead], "a deadline does not excuse silence");
}

#[test]
fn an_owner_with_no_beat_counts_from_the_grant_only_where_beats_are_kept() {
    let mut scene = Scene::executing();
    scene.facts.beat_summary.to_mut().newest = None;
    assert_eq!(silent(&scene, Span::minutes(4)), [Ok, Dead, Dead]);
    scene.facts.keeps.beats = false;
    assert_eq!(scene.judged().heartbeats.liveness, Liveness::Unknown);
    assert_eq!(silent(&scene, Span::minutes(10)), [Ok, Ok, Stalled]);
}

#[test]
fn a_wait_is_overdue_just_past_wait_after() {
    for state in [State::Blocked, State::Paused] {
        assert_eq!(Scene::at(state).verdicts_around(Span::hours(4)), [Waiting, Waiting, Overdue]);
    }
    let mut scene = Scene::at(State::Blocked);
    scene.wait_beating(Span::hours(3));
    scene.work(block("still waiting"));
    assert_eq!(scene.verdicts_around(Span::hours(1)), [Waiting, Waiting, Overdue]);
}

#[test]
fn a_deadline_holds_to_its_end_or_the_next_progress() {
    let mut scene = Scene::executing().after([step(false, Some(Span::minutes(25)))]);
    assert_eq!(scene.verdicts_around(Span::minutes(25)), [Ok, Ok, Stalled]);
    scene.work(confirmed(""));
    assert_eq!(scene.verdicts_around(Span::minutes(10)), [Ok, Ok, Stalled]);
}

#[test]
fn a_workers_deadlines_are_clamped_and_an_operators_are_not() {
    let mut scene = beating(5 * 3600).after([step(true, Some(Span::hours(5)))]);
    assert_eq!(scene.verdicts_around(Span::hours(1)), [Ok, Ok, Stalled]);
    scene.policy.max_deadline = Span::minutes(330);
    assert_eq!(scene.verdicts_around(Span::minutes(30)), [Ok, Ok, Stalled]);
    scene.operate(OperatorAct::Extend(Span::hours(9)));
    assert_eq!(scene.verdicts_around(Span::hours(9)), [Ok, Ok, Stalled]);
    scene.work(release());
    scene.claim();
    let verdicts = scene.verdicts_around(Span::minutes(10));
    assert_eq!(verdicts, [Ok, Ok, Stalled], "it ends with the lease");
}

#[test]
fn churning_starts_at_max_claims_and_ends_with_a_boundary_or_a_resume() {
    let mut scene = Scene::queued();
    for (held, released) in [(Ok, Queued); 4].into_iter().chain([(Churning, Churning); 2]) {
        scene.claim();
        assert_eq!(scene.verdict(), held);
        scene.work(release());
        assert_eq!(scene.verdict(), released);
    }
    let mut resumed = scene.clone().operated(PAUSE);
    assert_eq!(resumed.verdict(), Waiting);
    resumed.operate(RESUME);
    assert_eq!(resumed.verdict(), Queued);
    scene.claim();
    scene.work(block("approval"));
    scene.work(WorkerAct::Unblock);
    assert_eq!(scene.verdict(), Churning, "a blocker is no boundary");
    scene.work(confirmed(""));
    assert_eq!(scene.verdict(), Ok);
}

#[test]
fn a_time_may_lie_sixty_seconds_ahead() {
    let scene = Scene::executing().after([confirmed("")]);
    let go_back = |scene: &mut Scene, span| scene.now = scene.now - span;
    assert_eq!(scene.around(Span::seconds(60), go_back, Scene::verdict), [Ok, Ok, Unreadable]);
}

#[test]
fn only_what_a_verdict_needs_makes_it_unreadable() {
    type Spoil = fn(&mut Scene);
    fn junk<T>() -> Stored<T> {
        Stored::Invalid("junk".into())
    }
    let damage: Spoil = |scene| scene.facts.damage = Some(Box::new(Damage::Record("junk".into())));
    let cases: [(State, Spoil, Verdict); 9] = [
        (State::Executing, |scene| scene.facts.row.state = junk(), Unreadable),
        (State::Executing, |scene| scene.facts.row.state = Stored::Missing, Unreadable),
        (State::Executing, |scene| scene.facts.row.seq = junk(), Unreadable),
        (State::Executing, |scene| scene.facts.row.leased_at = junk(), Unreadable),
        (State::Executing, |scene| scene.facts.row.updated_at = junk(), Ok),
        (State::Queued, |scene| scene.facts.row.not_before = junk(), Unreadable),
        (State::Succeeded, |scene| scene.facts.row.seq = junk(), Done),
        (State::Succeeded, damage, Unreadable),
        (State::Unknown, |scene| scene.facts.row.seq = junk(), NeedsReconcile),
    ];
    for (index, (state, spoil, verdict)) in cases.into_iter().enumerate() {
        let mut scene = Scene::at(state);
        spoil(&mut scene);
        assert_eq!(scene.verdict(), verdict, "case {index}");
    }
}

#[test]
fn a_beat_that_cannot_be_read_is_not_taken_for_death() {
    let mut scene = Scene::executing();
    scene.facts.beat_summary.to_mut().invalid = Some("junk".into());
    assert_eq!(silent(&scene, Span::minutes(4)), [Ok, Unreadable, Unreadable]);
    scene.wait(Span::minutes(4));
    assert_eq!(scene.judged().heartbeats.liveness, Liveness::Unknown);
}

#[test]
fn the_boundary_passes_over_blockers_and_failures() {
    let mut scene = Scene::executing();
    assert_eq!(scene.report(ADOPTED).boundary, None);
    for act in [confirmed("1"), block("approval"), WorkerAct::Unblock, finish(Ending::Failed)] {
        scene.work(act);
        assert_eq!(scene.report(ADOPTED).boundary.unwrap().seq, Seq(1));
    }
}

#[test]
fn each_verdict_gives_its_numbers_and_the_command_that_fits() {
    let later = |state, wait: fn(&mut Scene, Span), minutes| {
        let mut scene = Scene::at(state);
        wait(&mut scene, Span::minutes(minutes));
        scene
    };
    let mut parked = later(State::Paused, Scene::wait, 5);
    parked.facts.record.to_mut().pause.as_mut().unwrap().by_watchdog = true;
    let mut slow = later(State::Executing, Scene::wait_beating, 20);
    slow.work(step(false, Some(Span::hours(1))));
    for (scene, summary, next) in [
        (
            later(State::Executing, Scene::wait_beating, 47),
            "STALLED: no progress for 47m (default limit 10m); worker w last seen 0s ago",
            "runwatch lease revoke r --db d --expect 1:0 --reason 'stalled: no progress for 47m'",
        ),
        (
            later(State::Executing, Scene::wait, 5),
            "DEAD: worker w last seen 5m ago (down after 4m); no progress for 5m",
            "runwatch lease revoke r --db d --expect 1:0 --reason 'dead: owner down, no progress for 5m'",
        ),
        (
            later(State::Blocked, Scene::wait_beating, 300),
            "OVERDUE: BLOCKED for 5h (limit 4h): approval",
            "runwatch history r --db d",
        ),
        (
            parked,
            "PARKED: paused by the watchdog 5m ago: drill",
            "runwatch resume r --db d --expect 2:0 --reason 'parked: cleared after 5m'",
        ),
        (
            Scene::at(State::Unknown),
            "NEEDS RECONCILE: it was interrupted, and may have acted without recording it",
            "runwatch reconcile r --db d",
        ),
        (slow, "OK: no progress for 20m, inside a deadline 1h away; worker w last seen 0s ago", ""),
        (
            Scene::executing(),
            "OK: started 0s ago, no progress yet (default limit 10m); worker w last seen 0s ago",
            "",
        ),
        (later(State::Queued, Scene::wait, 3), "QUEUED: claimable for 3m", ""),
        (later(State::Failed, Scene::wait, 3), "DONE: FAILED 3m ago", ""),
    ] {
        let report = scene.report(ADOPTED);
        assert_eq!(report.summary, summary);
        assert_eq!(report.next.iter().map(ToString::to_string).collect::<String>(), next);
    }
}
