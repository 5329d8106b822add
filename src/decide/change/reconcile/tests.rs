use crate::decide::scene::*;
use crate::model::Conclusion::*;
use crate::model::*;

fn about(key: &str, conclusion: Conclusion) -> Reconciliation {
    Reconciliation { effect: EffectChoice::Key(EffectKey::new(key)), ..found(conclusion) }
}

#[test]
fn nothing_requeues_fails_or_completes_a_run_over_an_open_effect() {
    let own = |act| paying().by_owner(act);
    for (command, state) in [
        (own(release()), State::Unknown),
        (own(finish(Ending::Failed)), State::Unknown),
        (forced(OperatorAct::Revoke { retry_safe: true }), State::Unknown),
        (forced(PAUSE), State::Paused),
        (forced(OperatorAct::Cancel), State::Cancelled),
    ] {
        let mut scene = paying();
        scene.send(command).unwrap();
        assert_eq!((scene.state(), scene.verdict()), (state, Verdict::NeedsReconcile));
        assert_eq!(scene.facts.effects.len(), 1, "no unnamed effect beside a named one");
        assert_eq!(scene.refusal(Command::Claim(claim(Phase::Planning))), Code::Refused);
    }
    for act in [finish(Ending::Succeeded), begin("pay")] {
        assert_eq!(paying().refusal(own(act)), Code::Refused);
    }
    assert_eq!(paying().refusal(record(found(Applied))), Code::Refused, "it is in flight");
    assert_eq!(paying().verdict(), Verdict::Ok);
}

#[test]
fn retry_safety_from_any_of_three_places_opens_no_unnamed_effect() {
    let mut by_claim = Scene::queued();
    by_claim.send(Command::Claim(Claim { retry_safe: true, ..claim(Phase::Executing) })).unwrap();
    let mut by_policy = Scene::executing();
    by_policy.policy.retry_safe = true;
    for (mut scene, retry_safe, opened) in [
        (Scene::executing(), false, 1),
        (Scene::executing(), true, 0),
        (by_claim, false, 0),
        (by_policy, false, 0),
    ] {
        scene.operate(OperatorAct::Pause { retry_safe });
        assert_eq!(scene.facts.open_effects().count(), opened);
        scene.operate(RESUME);
        assert_eq!(scene.state(), if opened == 1 { State::Unknown } else { State::Queued });
    }
}

#[test]
fn each_conclusion_logs_its_kind_and_tells_the_next_worker() {
    for (conclusion, kind, skip) in [
        (Applied, Kind::EffectReconciled, Some(true)),
        (NotApplied, Kind::ReconciliationAttempted, Some(false)),
        (Inconclusive, Kind::ReconciliationAttempted, None),
    ] {
        let mut scene = interrupted();
        scene.send(record(found(conclusion))).unwrap();
        assert_eq!(scene.writes.event.take().unwrap().kind, kind);
        assert_eq!(scene.facts.log.boundary.is_some(), conclusion == Applied);
        assert_eq!(scene.facts.effects[0].attempts.len(), 1);
        assert_eq!(scene.state(), if skip.is_some() { State::Queued } else { State::Unknown });
        if skip.is_some() {
            assert_eq!(scene.refusal(record(about("pay", Applied))), Code::Refused);
            scene.claim();
            assert_eq!(scene.send(scene.by_owner(begin("pay"))).unwrap().skip, skip);
        }
    }
}

#[test]
fn then_says_where_the_run_goes_unless_it_is_final() {
    use State::{Cancelled, Failed, Paused, Queued, Succeeded};
    for (then, from_unknown, from_paused) in [
        (None, Queued, Paused),
        (Some(Then::Requeue), Queued, Queued),
        (Some(Then::Pause), Paused, Paused),
        (Some(Then::Cancel), Cancelled, Cancelled),
        (Some(Then::Succeed), Succeeded, Succeeded),
        (Some(Then::Fail), Failed, Failed),
    ] {
        for (act, state) in
            [(REVOKE, from_unknown), (PAUSE, from_paused), (OperatorAct::Cancel, Cancelled)]
        {
            let mut scene = paying().operated(act);
            scene.send(record(Reconciliation { then, ..found(Applied) })).unwrap();
            assert_eq!(scene.state(), state, "{then:?}");
        }
    }
}

#[test]
fn the_run_moves_only_with_its_last_effect() {
    let mut scene = paying().after([begin("mail")]).operated(REVOKE);
    assert_eq!(scene.refusal(record(found(Applied))), Code::Usage);
    assert_eq!(scene.refusal(record(about("typo", Applied))), Code::Refused);
    let early = Reconciliation { then: Some(Then::Cancel), ..about("pay", Applied) };
    let message = scene.send(record(early)).unwrap().message;
    let ending = "stays UNKNOWN with 1 to settle, so --then was not used";
    assert!(message.ends_with(ending), "{message}");
    scene.send(record(found(NotApplied))).unwrap();
    assert_eq!(scene.state(), State::Queued);
}

#[test]
fn an_applied_unnamed_effect_never_leads_to_a_requeue_that_no_one_asked_for() {
    let mut scene = Scene::at(State::Unknown);
    assert_eq!(scene.refusal(record(found(Applied))), Code::Refused);

    let mut scene = interrupted();
    scene.send(record(found(NotApplied))).unwrap();
    scene.claim();
    scene.operate(REVOKE);
    scene.refusal(late(Outcome::Applied));
    let unnamed = Reconciliation { then: Some(Then::Succeed), ..found(Applied) };
    assert_eq!(scene.refusal(record(unnamed.clone())), Code::Refused);
    scene.send(record(Reconciliation { amend: true, ..found(Applied) })).unwrap();
    scene.send(record(unnamed)).unwrap();
    assert_eq!(scene.state(), State::Succeeded);
}

#[test]
fn not_applied_needs_an_owner_that_can_no_longer_act() {
    let process = |status| Some(process(status));
    let (down, never) = (4 * 60_000, Some(HeartbeatPromise::Never));
    for (silence, child, promise, is_allowed) in [
        (down - 1, None, None, false),
        (down, None, None, true),
        (down, None, never, false),
        (0, process(ProcessStatus::Gone), never, true),
        (0, process(ProcessStatus::CannotTell), None, false),
        (down, process(ProcessStatus::CannotTell), None, true),
        (down, process(ProcessStatus::Stopped), None, false),
    ] {
        let mut scene = interrupted();
        scene.lookups.beat_summaries =
            vec![(Some(EffectKey::new("pay")), (*paying().facts.beat_summary).clone())];
        scene.caller().child = child.clone();
        scene.caller().promise = promise;
        scene.wait(Span::millis(silence));
        assert!(scene.clone().send(unvouched(Applied)).is_ok());
        let answer = scene.send(unvouched(NotApplied));
        assert_eq!(answer.is_ok(), is_allowed, "{silence} {child:?} {promise:?}");
    }
}

#[test]
fn a_worker_that_never_sent_a_heartbeat_is_not_taken_to_have_stopped() {
    let mut scene = interrupted();
    scene.wait(Span::hours(9));
    assert_eq!(scene.refusal(unvouched(NotApplied)), Code::Refused);
}

#[test]
fn a_probe_proves_not_applied_only_if_the_caller_had_gone_before_it_looked() {
    for was_caller_gone in [false, true] {
        let mut scene = interrupted();
        scene.caller().child = Some(process(ProcessStatus::Gone));
        let found_by = FoundBy::Probe { was_caller_gone };
        let probed = Reconciliation { owner_stopped: false, found_by, ..found(NotApplied) };
        assert_eq!(scene.send(record(probed)).is_ok(), was_caller_gone);
    }
}

#[test]
fn the_end_of_an_earlier_steps_process_is_not_the_end_of_the_worker() {
    for then in [Some(begin("pay")), None] {
        let (tool, child) = (Tool::new("build"), Some(process(ProcessStatus::Gone)));
        let build = WorkerAct::Step { tool, retry: false, deadline: None, child };
        let mut scene = Scene::executing().after([build, confirmed("1")]).after(then);
        scene.operate(REVOKE);
        assert_eq!(scene.refusal(unvouched(NotApplied)), Code::Refused);
    }
}

#[test]
fn a_late_result_that_contradicts_is_a_conflict_in_either_order() {
    for (conclusion, reported, conflict) in [
        (NotApplied, Outcome::Applied, true),
        (Applied, Outcome::NotApplied, true),
        (Applied, Outcome::Applied, false),
        (NotApplied, Outcome::NotApplied, false),
    ] {
        for late_comes_first in [true, false] {
            let mut scene = interrupted();
            let mut commands = [record(found(conclusion)), late(reported)];
            commands.rotate_left(late_comes_first.into());
            let answers = commands.map(|command| scene.send(command).is_ok());
            assert_eq!(answers, [!late_comes_first, late_comes_first]);
            let effect = &scene.facts.effects[0];
            assert_eq!((effect.conflict, effect.late_results.len()), (conflict, 1));
        }
    }
}

#[test]
fn only_an_amendment_settles_a_conflict_and_a_repeat_does_not_reopen_it() {
    let mut scene = interrupted();
    let amend = |conclusion| record(Reconciliation { amend: true, ..about("pay", conclusion) });
    assert_eq!(scene.refusal(amend(Applied)), Code::Refused, "nothing to amend yet");
    scene.send(record(found(NotApplied))).unwrap();
    scene.refusal(late(Outcome::Applied));
    scene.claim();
    assert_eq!(scene.refusal(scene.by_owner(begin("pay"))), Code::Refused);
    assert_eq!(scene.refusal(record(found(Applied))), Code::Refused);
    scene.send(amend(NotApplied)).unwrap();
    scene.refusal(late(Outcome::Applied));
    assert!(!scene.facts.effects[0].conflict);
    assert_eq!(scene.state(), State::Executing);

    scene.work(release());
    scene.send(amend(Inconclusive)).unwrap();
    assert_eq!(scene.state(), State::Unknown);
    assert_eq!(scene.facts.effects[0].status, EffectStatus::Open);
}

#[test]
fn the_unnamed_effect_covers_all_that_the_lease_did_after_its_boundary() {
    let mut scene = silent(60).after([confirmed("")]);
    let boundary = scene.now;
    scene.wait(Span::minutes(1));
    scene.work(block("approval"));
    scene.work(WorkerAct::Unblock);
    let mut reclaimed = scene.clone();
    scene.operate(REVOKE);
    assert_eq!(scene.facts.effects[0].began_at, Some(boundary));

    reclaimed.work(release());
    reclaimed.claim();
    reclaimed.operate(REVOKE);
    assert_eq!(reclaimed.facts.effects[0].began_at, Some(reclaimed.now));
}
