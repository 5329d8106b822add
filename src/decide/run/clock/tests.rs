use Verdict::{Dead, Ok, OverBudget, Overdue, Stalled, Waiting};

use super::*;
use crate::decide::scene::*;

fn wait_for(scene: &mut Scene, reason: &str, span: Span) {
    scene.work(block(reason));
    scene.wait_beating(span);
}

#[test]
fn the_clock_stops_for_a_wait_and_goes_on_from_where_it_stood() {
    let mut scene = Scene::executing();
    for reason in ["one", "two"] {
        scene.wait_beating(Span::minutes(4));
        wait_for(&mut scene, reason, Span::hours(1));
        assert!(scene.judged().progress_age <= Some(Span::minutes(8)));
        scene.work(WorkerAct::Unblock);
    }
    assert_eq!(scene.verdicts_around(Span::minutes(2)), [Ok, Ok, Stalled]);
    scene.work(confirmed("1"));
    assert_eq!(scene.verdicts_around(Span::minutes(10)), [Ok, Ok, Stalled]);
}

#[test]
fn waits_add_up_until_something_new_comes() {
    let mut scene = Scene::executing();
    wait_for(&mut scene, "one", Span::hours(3));
    scene.work(WorkerAct::Unblock);
    let moved = scene.clone().after([confirmed("1"), block("two")]);
    scene.work(block("two"));
    assert_eq!(scene.verdicts_around(Span::hours(1)), [Waiting, Waiting, Overdue]);
    assert_eq!(moved.verdicts_around(Span::hours(4)), [Waiting, Waiting, Overdue]);
}

#[test]
fn a_worker_is_dead_by_its_last_sign_of_life_and_not_by_the_clock() {
    let mut blocked = Scene::at(State::Blocked);
    blocked.wait(Span::minutes(4));
    assert_eq!(blocked.verdict(), Dead);
    let mut polling = Scene::executing();
    for _ in 0..8 {
        polling.wait(Span::minutes(1));
        polling.work(confirmed("1"));
    }
    assert_eq!((polling.judged().heartbeats.liveness, polling.verdict()), (Liveness::Down, Ok));
}

#[test]
fn a_touched_leased_at_is_no_new_grant() {
    let mut scene = beating(700);
    scene.facts.row.leased_at = Stored::Valid(scene.now);
    assert_eq!(scene.verdict(), Stalled);
    scene.facts.changes.token_at = Some(scene.now);
    assert_eq!(scene.verdict(), Ok);
}

#[test]
fn a_budget_replaces_only_ok_and_waiting() {
    let aged = |state, most| {
        let mut scene = Scene::at(state);
        scene.policy.max_age = Some(most);
        scene.verdicts_around(most)
    };
    assert_eq!(aged(State::Executing, Span::minutes(5)), [Ok, Ok, OverBudget]);
    assert_eq!(aged(State::Blocked, Span::hours(1)), [Waiting, Waiting, OverBudget]);
    assert_eq!(aged(State::Executing, Span::hours(1)), [Stalled; 3]);
    assert_eq!(aged(State::Queued, Span::hours(1)), [Verdict::Queued; 3]);
}
