use strum::IntoEnumIterator;

use super::worker::accepted_in;
use crate::decide::scene::*;
use crate::model::*;

/// A column for each state, in the order of `State`. A cell is the first three letters of the
/// state that follows, with `+` where the token rises; `-` is a refusal.
fn table(scene: &Scene) -> Vec<(Command, &'static str)> {
    let own = |act| scene.by_owner(act);
    let of_kind = |kind| own(progress(kind, ""));
    let safely = forced(OperatorAct::Revoke { retry_safe: true });
    let extend = forced(OperatorAct::Extend(Span::hours(1)));
    let reconcile = forced(OperatorAct::Reconcile(found(Conclusion::NotApplied)));
    let claim = Command::Claim(claim(Phase::Planning));
    let (succeed, fail) = (own(finish(Ending::Succeeded)), own(finish(Ending::Failed)));
    #[rustfmt::skip]
    let rows = vec![
        //                                        QUE  PLA  EXE  VER  STA  BLO  UNK  PAU  SUC FAI CAN
        (forced(REVOKE),                         "-    QUE+ UNK+ UNK+ UNK+ BLO+ -    -    -   -   -"),
        (safely,                                 "-    QUE+ QUE+ QUE+ QUE+ BLO+ -    -    -   -   -"),
        (extend,                                 "-    PLA  EXE  VER  STA  -    -    -    -   -   -"),
        (forced(PAUSE),                          "PAU+ PAU+ PAU+ PAU+ PAU+ PAU+ PAU+ PAU  -   -   -"),
        (forced(RESUME),                         "-    -    -    -    -    -    -    QUE+ -   -   -"),
        (forced(OperatorAct::Cancel),            "CAN+ CAN+ CAN+ CAN+ CAN+ CAN+ CAN+ CAN+ -   -   -"),
        (reconcile,                              "-    -    -    -    -    -    QUE+ -    -   -   CAN"),
        (claim,                                  "PLA+ -    -    -    -    -    -    -    -   -   -"),
        (of_kind(Kind::PlanCommitted),           "-    PLA  -    -    -    -    -    -    -   -   -"),
        (of_kind(Kind::ToolOutcomeConfirmed),    "-    -    EXE  -    EXE  -    -    -    -   -   -"),
        (of_kind(Kind::DiffValidated),           "-    -    EXE  -    EXE  -    -    -    -   -   -"),
        (of_kind(Kind::ChildResultReceived),     "-    -    EXE  -    EXE  -    -    -    -   -   -"),
        (of_kind(Kind::DeliveryConfirmed),       "-    -    EXE  -    EXE  -    -    -    -   -   -"),
        (of_kind(Kind::VerifierResultPersisted), "-    -    -    VER  -    -    -    -    -   -   -"),
        (of_kind(Kind::RunSucceeded),            "-    -    -    -    -    -    -    -    -   -   -"),
        (of_kind(Kind::EffectReconciled),        "-    -    -    -    -    -    -    -    -   -   -"),
        (of_kind(Kind::named("heartbeat")),      "-    -    -    -    -    -    -    -    -   -   -"),
        (own(step(false, None)),                 "-    PLA  EXE  VER  STA  -    -    -    -   -   -"),
        (own(begin("pay")),                      "-    PLA  EXE  VER  STA  -    -    -    -   -   -"),
        (own(end("pay", Outcome::Applied)),      "-    -    -    -    -    -    -    -    -   -   -"),
        (own(block("review")),                   "-    BLO  BLO  BLO  BLO  BLO  -    -    -   -   -"),
        (own(WorkerAct::Unblock),                "-    PLA  EXE  VER  STA  EXE  -    -    -   -   -"),
        (own(release()),                         "-    QUE+ QUE+ QUE+ QUE+ BLO+ -    -    -   -   -"),
        (succeed,                                "-    SUC+ SUC+ SUC+ SUC+ -    -    -    -   -   -"),
        (fail,                                   "-    FAI+ FAI+ FAI+ FAI+ -    -    -    -   -   -"),
    ];
    rows
}

#[test]
fn every_state_meets_every_command() {
    for (column, state) in State::iter().enumerate() {
        let before = Scene::at(state);
        for (command, row) in table(&before) {
            let mut scene = before.clone();
            let cell = match scene.send(command.clone()) {
                Ok(_) => {
                    let rose = if scene.facts.token() > before.facts.token() { "+" } else { "" };
                    format!("{}{rose}", &scene.state().to_string()[..3])
                }
                Err(error) => {
                    assert_eq!(error.code, Code::Refused, "{state} {command:?}");
                    assert!(error.hint.is_some(), "{error} names no next step");
                    assert_eq!(scene.facts, before.facts);
                    assert!(scene.writes.audit.is_none() && scene.writes.event.is_none());
                    "-".to_owned()
                }
            };
            assert_eq!(Some(&*cell), row.split_whitespace().nth(column), "{state} {command:?}");
        }
    }
}

#[test]
fn a_stale_fence_outranks_every_other_rule_and_is_audited() {
    for before in State::iter().map(Scene::at) {
        for (command, _) in table(&before) {
            let expect = Some(Fence { seq: Seq(99), ..before.facts.fence().unwrap() });
            let stale = match command {
                Command::Worker { act, .. } => Command::Worker { token: Token(99), act },
                Command::Operator(order, act) => {
                    Command::Operator(Operator { expect, ..order }, act)
                }
                _ => continue,
            };
            let mut scene = before.clone();
            assert_eq!(scene.refusal(stale), Code::Fenced);
            assert_eq!(scene.facts, before.facts);
            let action = scene.writes.audit.unwrap().action;
            assert!(matches!(action, Action::Refused | Action::LateResult));
        }
    }
}

#[test]
fn only_a_revoke_of_what_looks_healthy_needs_force() {
    let unforced = |act| Command::Operator(order(), act);
    let mut scene = Scene::executing();
    assert_eq!(scene.refusal(unforced(REVOKE)), Code::Refused);
    assert!(scene.clone().send(unforced(PAUSE)).is_ok());
    scene.wait_beating(Span::minutes(11));
    assert!(scene.clone().send(unforced(REVOKE)).is_ok());

    scene.facts.row.state = Stored::Invalid("ARCHIVED".into());
    for act in [REVOKE, PAUSE, OperatorAct::Cancel] {
        assert_eq!(scene.refusal(unforced(act.clone())), Code::Refused);
        assert!(scene.clone().send(forced(act)).is_ok());
    }
}

#[test]
fn a_revoke_needs_no_force_once_the_workers_program_has_exited() {
    use ProcessStatus::*;
    for (command, child, has_exited) in [
        (Some(Gone), None, true),
        (Some(Zombie), Some(Gone), true),
        (Some(Gone), Some(Running), false),
        (Some(CannotTell), None, false),
        (None, Some(Gone), false),
    ] {
        let mut scene = Scene::executing();
        scene.wait_beating(Span::minutes(1));
        let owner = &mut scene.facts.record.to_mut().lease.as_mut().unwrap().owner;
        (owner.command, owner.child) = (command.map(process), child.map(process));
        assert_eq!(scene.summary().contains("its process is gone"), has_exited);
        let next = scene.report(Capabilities::ADOPTED).next;
        assert_eq!(next.iter().any(|it| it.to_string().contains("lease revoke")), has_exited);
        assert_eq!(scene.clone().send(Command::Operator(order(), REVOKE)).is_ok(), has_exited);

        // The owner may have ended the run under a name of its own.
        scene.facts.row.state = Stored::Invalid("SHIPPED".into());
        assert_eq!(scene.refusal(Command::Operator(order(), REVOKE)), Code::Refused);
    }
}

#[test]
fn a_recovery_is_audited_with_its_evidence_and_is_not_progress() {
    let mut scene = Scene::executing().after([confirmed("1")]);
    scene.wait(Span::minutes(5));
    scene.operate(REVOKE);
    assert!(scene.writes.event.is_none());
    let audit = scene.writes.audit.unwrap();
    assert_eq!((audit.action, audit.seq), (Action::Revoke, Seq(1)));
    assert_eq!((audit.before.token, audit.after.token), (Some(Token(1)), Some(Token(2))));
    assert_eq!(audit.after.state.text().unwrap(), "UNKNOWN");
    assert_eq!(audit.worker.unwrap().as_str(), "w");
    let evidence = audit.evidence.unwrap().value();
    assert_eq!((&evidence["verdict"], &evidence["heartbeat_age_s"]), (&"dead".into(), &300.into()));
}

#[test]
fn the_fence_gains_a_suffix_for_what_token_and_sequence_do_not_show() {
    let mut scene = Scene::executing();
    let hour = Some(Span::hours(1));
    for (act, fence) in [
        (step(false, None), "1:0"),
        (step(false, hour), "1:0.1"),
        (step(true, hour), "1:0.1"),
        (begin("pay"), "1:0.2"),
        (end("pay", Outcome::Applied), "1:1"),
        (block("approval"), "1:2"),
        (block("approval"), "1:2"),
        (WorkerAct::Unblock, "1:2.1"),
        (block("approval"), "1:2.2"),
        (block("review"), "1:3"),
        (release(), "2:3"),
    ] {
        scene.work(act.clone());
        assert_eq!(scene.facts.fence().unwrap().to_string(), fence, "{act:?}");
    }
}

#[test]
fn a_later_claim_resumes_in_the_phase_that_was_left() {
    for interruption in [REVOKE, PAUSE] {
        let mut scene = Scene::at(State::Verifying);
        scene.policy.retry_safe = true;
        scene.operate(interruption);
        if scene.state() == State::Paused {
            scene.operate(RESUME);
        }
        scene.claim();
        assert_eq!(scene.state(), State::Verifying);
    }
}

#[test]
fn a_worker_may_go_back_but_not_skip_executing() {
    for from in [Phase::Planning, Phase::Executing, Phase::Verifying] {
        for to in [Phase::Planning, Phase::Executing, Phase::Verifying] {
            let mut scene = Scene::at(from.into());
            let kind = accepted_in(from)[0].clone();
            let act = WorkerAct::Progress { kind, detail: None, key: None, to: Some(to) };
            let skips = (from, to) == (Phase::Planning, Phase::Verifying);
            assert_eq!(scene.send(scene.by_owner(act)).is_err(), skips);
            assert_eq!(scene.state(), if skips { from } else { to }.into());
            assert_eq!(scene.writes.audit.is_some(), !skips && from != to);
        }
    }
}

#[test]
fn a_blocked_run_is_resumed_only_once_it_has_no_owner() {
    let mut scene = Scene::at(State::Blocked).operated(REVOKE);
    assert_eq!(scene.refusal(scene.by_owner(WorkerAct::Unblock)), Code::Refused);
    scene.operate(RESUME);
    assert_eq!(scene.state(), State::Queued);
}

#[test]
fn a_claim_waits_for_not_before() {
    let (reason, retry_in) = (order().reason, Some(Span::minutes(30)));
    let mut scene = Scene::executing().after([WorkerAct::Release { reason, retry_in }]);
    scene.wait(Span::millis(30 * 60_000 - 1));
    assert_eq!(scene.refusal(Command::Claim(claim(Phase::Planning))), Code::Refused);
    scene.wait(TICK);
    scene.claim();
}

#[test]
fn retries_are_counted_until_progress() {
    let mut scene = Scene::executing();
    for (act, count) in
        [(step(false, None), 0), (step(true, None), 1), (step(true, None), 2), (confirmed(""), 0)]
    {
        scene.work(act);
        assert_eq!(scene.facts.row.retry_count, Some(count));
    }
    assert_eq!(scene.facts.row.current_tool, None);
}

#[test]
fn counters_go_past_the_highest_ever_seen_and_never_wrap() {
    let mut scene = Scene::executing();
    scene.facts.log.to_mut().head = Some(Seq(7));
    scene.facts.changes.top_token = Token(40);
    scene.work(finish(Ending::Failed));
    assert_eq!((scene.facts.token(), scene.facts.seq()), (Token(41), Seq(8)));

    let mut scene = Scene::executing();
    scene.facts.row.token = Stored::Valid(Token(i64::MAX));
    scene.facts.row.seq = Stored::Valid(Seq(i64::MAX));
    assert_eq!(scene.refusal(forced(REVOKE)), Code::Refused);
    assert_eq!(scene.refusal(scene.by_owner(confirmed(""))), Code::Refused);
}

#[test]
fn what_cannot_be_fenced_or_read_is_not_written() {
    let mut scene = Scene::executing();
    scene.facts.row.token = Stored::Invalid("7f3a".into());
    assert_eq!(scene.refusal(forced(OperatorAct::Cancel)), Code::Refused);
    scene.facts.damage = Some(Box::new(Damage::Record("damaged".into())));
    assert_eq!(scene.refusal(forced(OperatorAct::Cancel)), Code::Damaged);
}

#[test]
fn an_order_for_dead_runs_spares_one_whose_owner_is_back() {
    let mut scene = Scene::executing();
    let for_dead =
        || Command::Operator(Operator { verdicts: vec![Verdict::Dead], ..order() }, REVOKE);
    scene.wait_beating(Span::hours(1));
    assert_eq!(scene.refusal(for_dead()), Code::Fenced);
    scene.wait(Span::hours(1));
    assert!(scene.send(for_dead()).is_ok());
}
