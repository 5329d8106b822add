//! What answers, refusals and reports tell a person.

use super::warnings::warnings;
use super::{owner, progress};
use crate::decide::change::decide;
use crate::decide::scene::*;
use crate::model::WarningCode::*;
use crate::model::*;

#[test]
fn an_answer_says_what_changed() {
    let message = |state, act| Scene::at(state).send(forced(act)).unwrap().message;
    assert_eq!(message(State::Paused, PAUSE), "already PAUSED");
    assert_eq!(
        message(State::Executing, REVOKE),
        "lease revoked: EXECUTING -> UNKNOWN, token 1 -> 2; the interrupted work must be reconciled"
    );
}

#[test]
fn a_refusal_gives_the_step_that_fits_the_state() {
    let mut odd = Scene::executing();
    odd.facts.row.state = Stored::Invalid("odd".into());
    for (mut scene, act, step) in [
        (Scene::at(State::Unknown), REVOKE, "runwatch reconcile"),
        (Scene::at(State::Paused), REVOKE, "runwatch resume"),
        (Scene::at(State::Blocked), RESUME, "runwatch lease revoke"),
        (odd, OperatorAct::Extend(Span::hours(1)), "correct its state"),
    ] {
        let hint = scene.send(Command::Operator(order(), act)).unwrap_err().hint.unwrap();
        assert!(hint.contains(step), "{hint}");
    }
}

#[test]
fn a_stale_order_is_audited_by_name() {
    let mut scene = Scene::executing();
    scene.refusal(Command::Operator(Operator { expect: "0:0".parse().ok(), ..order() }, REVOKE));
    assert_eq!(scene.writes.audit.unwrap().evidence.unwrap().text_of("write").unwrap(), "revoke");
}

#[test]
fn a_process_is_reported_until_its_lease_is_given_up() {
    let mut scene = Scene::executing();
    // As after a claim in plain SQL.
    scene.facts.record.to_mut().lease = None;
    scene.work(WorkerAct::Start(process(ProcessStatus::Running)));
    assert!(owner::child(&scene.facts).is_some());
    let revoked = scene.clone().operated(REVOKE);
    assert!(owner::child(&revoked.facts).is_some());
    scene.work(release());
    assert!(owner::child(&scene.facts).is_none());
}

#[test]
fn a_boundary_names_its_kind() {
    let scene = Scene::executing().after([confirmed("1")]);
    let boundary = progress::boundary(&scene.facts).unwrap();
    assert_eq!((boundary.seq, boundary.kind.as_deref()), (Seq(1), Some("tool_outcome_confirmed")));
}

#[test]
fn a_summary_tells_apart_the_causes_of_one_verdict() {
    let begins = |scene: &Scene, start: &str| {
        assert!(scene.summary().starts_with(start), "{}", scene.summary());
    };
    begins(&Scene::at(State::Stalled), "STALLED: stored as STALLED");
    let mut scene = Scene::executing().after([confirmed("1"), step(false, Some(Span::hours(1)))]);
    scene.wait_beating(Span::minutes(10));
    begins(&scene, "OK: last moved 10m ago");
    scene.work(begin("pay"));
    scene.operate(REVOKE);
    begins(&scene, "NEEDS RECONCILE: effect pay was begun");
    let mut settled = scene.facts.effects[0].clone();
    settled.status = EffectStatus::Applied;
    scene.facts.effects.to_mut().push(settled);
    scene.facts.effects.to_mut()[0].conflict = true;
    begins(&scene, "NEEDS RECONCILE: a late result contradicts");

    let mut scene = Scene::queued();
    scene.facts.row.not_before = Stored::Valid(at(60));
    begins(&scene, "QUEUED: scheduled for");
    assert_eq!((scene.judged().waited, scene.judged().unreadable), (None, None));
    for waited in [0, 1] {
        scene.now = at(60 + waited);
        begins(&scene, &format!("QUEUED: claimable for {waited}s"));
    }
}

#[test]
fn a_stale_write_is_audited_with_its_sender_and_content() {
    for (act, field, value) in [(begin("pay"), "key", "pay"), (confirmed(r#""x""#), "detail", "x")]
    {
        let mut scene = Scene::at(State::Unknown);
        scene.refusal(Command::Worker { token: Token(1), act });
        let audit = scene.writes.audit.unwrap();
        assert_eq!(audit.worker, Some(WorkerId::new("w")));
        assert_eq!(audit.evidence.unwrap().text_of(field).unwrap(), value);
    }
}

#[test]
fn a_reused_id_starts_above_its_highest_token() {
    let Scene { facts, now, policy, .. } = Scene::queued();
    let mut blank = Facts::new(Row::blank(facts.row.id), facts.keeps);
    blank.changes.top_token = Token(4);
    let decision = decide(&blank, &CommandLookups::default(), &enqueue(), now, &policy);
    assert_eq!(decision.after.token(), Token(5));
}

#[test]
fn a_run_that_no_longer_works_needs_no_readable_sequence() {
    for state in [State::Succeeded, State::Unknown] {
        let mut scene = Scene::at(state);
        scene.facts.row.seq = Stored::Invalid("x".into());
        assert_eq!(scene.judged().unreadable, None);
    }
}

#[test]
fn damage_hides_a_workers_liveness_only_where_a_bad_beat_may_explain_it() {
    let liveness = |mut scene: Scene, invalid: Option<&str>| {
        (scene.facts.damage, scene.facts.beat_summary.to_mut().invalid) =
            (Some(Box::new(Damage::Record("torn".into()))), invalid.map(Into::into));
        scene.judged().heartbeats.liveness
    };
    assert_eq!(liveness(silent(240), None), Liveness::Down);
    assert_eq!(liveness(silent(240), Some("x")), Liveness::Unknown);
    assert_eq!(liveness(silent(0), Some("x")), Liveness::Alive);
}

#[test]
fn what_was_not_kept_of_the_past_is_not_blamed_on_the_owner() {
    let codes = |seq, unrecorded: &[&str]| {
        let mut scene = Scene::executing();
        let facts = &mut scene.facts;
        (facts.keeps.beats, facts.beat_summary, facts.record) = Default::default();
        (facts.row.seq, facts.log.to_mut().head) = (seq, Some(Seq(1)));
        let unrecorded = unrecorded.iter().map(ToString::to_string).collect();
        facts.past =
            Some(Box::new(PastMoment { head: None, at: at(0), unrecorded, is_from_engine: false }));
        let found = warnings(&scene.facts, &scene.judged(), scene.now);
        found.iter().map(|warning| warning.code).collect::<Vec<_>>()
    };
    assert_eq!(codes(Stored::Missing, &[]), [LogAheadOfRow, NoHeartbeats]);
    assert_eq!(codes(Stored::Missing, &["lost"]), [NotRecorded]);
    assert_eq!(codes(Stored::Valid(Seq(0)), &["lost"]), [LogAheadOfRow, NotRecorded]);
}

#[test]
fn a_requeued_run_with_an_open_effect_cannot_be_claimed() {
    let mut scene = Scene::at(State::Unknown);
    scene.facts.row.state = Stored::Valid(State::Queued);
    assert_eq!(scene.refusal(Command::Claim(claim(Phase::Executing))), Code::Refused);
}
