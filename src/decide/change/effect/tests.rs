use super::push_note;
use crate::decide::run::effects::would_repeat;
use crate::decide::scene::*;
use crate::model::*;

fn amend(conclusion: Conclusion) -> Command {
    record(Reconciliation { amend: true, ..found(conclusion) })
}

fn standing(scene: &Scene) -> (EffectStatus, bool) {
    (scene.facts.effects[0].status, scene.facts.effects[0].conflict)
}

#[test]
fn only_the_lease_that_began_an_effect_may_correct_it_and_only_to_applied() {
    let mut scene = paying().after([end("pay", Outcome::NotApplied)]);
    let mut next = scene.clone();
    scene.work(end("pay", Outcome::Applied));
    assert_eq!(standing(&scene), (EffectStatus::Applied, false));
    assert_eq!(scene.refusal(scene.by_owner(end("pay", Outcome::NotApplied))), Code::Refused);
    next.work(release());
    next.claim();
    assert_eq!(next.refusal(next.by_owner(end("pay", Outcome::Applied))), Code::Refused);
}

#[test]
fn a_late_result_for_an_earlier_call_conflicts_only_if_it_was_applied() {
    let mut scene = interrupted();
    scene.send(record(found(Conclusion::NotApplied))).unwrap();
    scene.claim();
    scene.work(begin("pay"));
    scene.refusal(late(Outcome::NotApplied));
    assert_eq!(standing(&scene), (EffectStatus::Open, false));
    scene.refusal(late(Outcome::Applied));
    assert_eq!(standing(&scene), (EffectStatus::Open, true));
    for (conclusion, status) in
        [(Conclusion::NotApplied, EffectStatus::Open), (Conclusion::Applied, EffectStatus::Applied)]
    {
        let mut scene = scene.clone();
        let operator = Operator { expect: scene.facts.fence(), ..order() };
        let given = Reconciliation { amend: true, ..found(conclusion) };
        scene.send(Command::Operator(operator, OperatorAct::Reconcile(given))).unwrap();
        assert_eq!(standing(&scene), (status, false));
    }
}

#[test]
fn an_amendment_replaces_a_settled_answer_or_takes_it_back() {
    let mut scene = interrupted();
    scene.send(record(found(Conclusion::Applied))).unwrap();
    scene.send(amend(Conclusion::NotApplied)).unwrap();
    assert_eq!(standing(&scene), (EffectStatus::NotApplied, false));
    scene.refusal(late(Outcome::Applied));
    let refusal = scene.send(record(found(Conclusion::Applied))).unwrap_err();
    assert_eq!(refusal.message, "effect pay is in conflict with a late result");
    scene.send(amend(Conclusion::Inconclusive)).unwrap();
    assert_eq!((scene.state(), standing(&scene)), (State::Unknown, (EffectStatus::Open, true)));
    scene.send(amend(Conclusion::NotApplied)).unwrap();
    assert_eq!(standing(&scene), (EffectStatus::NotApplied, false));
}

#[test]
fn a_paused_run_stays_paused_while_its_effect_is_unknown() {
    let mut scene = paying().operated(PAUSE);
    scene.send(record(found(Conclusion::Inconclusive))).unwrap();
    assert_eq!(scene.state(), State::Paused);
}

#[test]
fn an_answer_says_when_then_was_not_used() {
    let cancelled = interrupted().operated(OperatorAct::Cancel);
    for (mut scene, conclusion, then, is_unused) in [
        (interrupted(), Conclusion::Applied, Some(Then::Fail), false),
        (interrupted(), Conclusion::Inconclusive, None, false),
        (interrupted(), Conclusion::Inconclusive, Some(Then::Fail), true),
        (cancelled, Conclusion::Applied, Some(Then::Fail), true),
    ] {
        let answer = scene.send(record(Reconciliation { then, ..found(conclusion) })).unwrap();
        assert_eq!(answer.message.ends_with("--then was not used"), is_unused, "{answer:?}");
    }
}

#[test]
fn an_old_owners_beats_must_show_that_it_stopped() {
    let sign = |beat_summary: HeartbeatSummary, promise| {
        let mut scene = interrupted();
        scene.wait(Span::seconds(240));
        scene.caller().promise = promise;
        scene.lookups.beat_summaries = vec![(Some(EffectKey::new("pay")), beat_summary)];
        let refusal = scene.send(unvouched(Conclusion::NotApplied)).err();
        refusal.map(|error| error.message).unwrap_or_default()
    };
    let beat_at = |second| (*beating(second).facts.beat_summary).clone();
    assert_eq!(sign(beat_at(0), None), "");
    assert!(sign(beat_at(1), None).ends_with("it sent a heartbeat 3m59s ago"));
    let future = HeartbeatSummary { future: Some(Time::MAX), ..HeartbeatSummary::default() };
    assert!(sign(future, None).ends_with("have invalid times"));
    let invalid = HeartbeatSummary { invalid: Some("x".into()), ..HeartbeatSummary::default() };
    assert!(sign(invalid, None).ends_with("have invalid times"));
    assert!(
        sign(beat_at(0), Some(HeartbeatPromise::Never)).ends_with("nothing shows that it stopped")
    );
}

#[test]
fn a_resume_would_repeat_only_an_applied_effect_with_no_key() {
    for (mut scene, then, repeats) in [
        (Scene::at(State::Unknown), Then::Pause, true),
        (Scene::at(State::Unknown), Then::Requeue, false),
        (interrupted(), Then::Pause, false),
    ] {
        let given = Reconciliation { then: Some(then), ..found(Conclusion::Applied) };
        scene.send(record(given)).unwrap();
        assert_eq!(would_repeat(&scene.facts), repeats);
    }
}

#[test]
fn the_unnamed_effect_is_stored_when_its_run_leaves_unknown() {
    for act in [OperatorAct::Cancel, PAUSE] {
        let scene = Scene::at(State::Unknown).operated(act);
        assert!(scene.writes.audit.unwrap().effect.is_some());
    }
}

#[test]
fn an_effect_of_a_run_in_an_unknown_state_is_reconciled_without_force() {
    let mut scene = interrupted();
    scene.facts.row.state = Stored::Invalid("odd".into());
    scene.send(record(found(Conclusion::Applied))).unwrap();
    assert_eq!(standing(&scene), (EffectStatus::Applied, false));
}

#[test]
fn the_oldest_note_makes_room_for_a_new_one() {
    let mut notes = Vec::new();
    (0..=EFFECT_NOTES).for_each(|note| push_note(&mut notes, note));
    assert_eq!((notes[0], notes.len()), (1, EFFECT_NOTES));
}
