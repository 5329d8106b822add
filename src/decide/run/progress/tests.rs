use super::*;
use crate::decide::run::clock;
use crate::decide::run::scan::ReverseScan;
use crate::decide::run::verdict::stall_mark;
use crate::decide::scene::*;

/// A plain run at sequence `row_seq`, whose row says that it moved just now. Its log holds `kinds`
/// from sequence 1, the newest an hour old; `None` where the owner keeps no log.
fn plain(row_seq: i64, kinds: Option<&[&str]>) -> Scene {
    let mut scene = Scene::executing();
    let facts = &mut scene.facts;
    (facts.changes, facts.transitions, facts.row.leased_at) = Default::default();
    (facts.row.seq, facts.keeps.log) = (Stored::Valid(Seq(row_seq)), kinds.is_some());
    facts.row.progress_at = Stored::Valid(scene.now);
    let mut scan = ReverseScan::new(&facts.record, &scene.policy, true);
    for (index, kind) in kinds.unwrap_or_default().iter().enumerate().rev() {
        let at = Stored::Valid(scene.now - Span::hours(1));
        scan.push(Some(Event::new(Seq(index as i64 + 1), Kind::named(kind), at, None)));
    }
    facts.log = scan.finish().into();
    scene
}

#[test]
fn the_row_counts_only_where_the_log_has_not_reached_it() {
    let (fresh, old) = (Some(Span::ZERO), Some(Span::hours(1)));
    for (row_seq, kinds, clock, boundary_seq, counted, moved) in [
        (1, Some(&["work", "work"][..]), old, Some(2), 2, old),
        (2, Some(&["work", "work"]), old, Some(2), 2, old),
        (3, Some(&["work", "work"]), fresh, Some(2), 3, fresh),
        (2, Some(&["work", "tool_retry"]), old, Some(1), 1, old),
        (1, Some(&["blocker_saved"]), old, None, 1, None),
        (1, Some(&["effect_reconciled"]), old, Some(1), 1, None),
        (1, Some(&[]), fresh, None, 1, fresh),
        (0, Some(&[]), fresh, None, 0, None),
        (5, None, fresh, Some(5), 5, fresh),
        (0, None, fresh, None, 0, None),
    ] {
        let Scene { facts, now, policy, .. } = plain(row_seq, kinds);
        let age = |at: Option<Time>| at.map(|at| now.since(at));
        let seen = (
            age(clock::active_since(&facts, now).unwrap()),
            boundary(&facts).map(|boundary| boundary.seq.0),
            active_seq(&facts).0,
            age(moved_at(&facts, now, &policy)),
        );
        assert_eq!(seen, (clock, boundary_seq, counted, moved), "{row_seq} {kinds:?}");
    }
}

#[test]
fn a_row_with_an_ignored_kind_or_a_future_time_proves_no_movement() {
    let Scene { mut facts, now, policy, .. } = plain(5, None);
    assert_eq!(moved_at(&facts, now - Span::minutes(2), &policy), None);
    facts.row.kind = Some(Kind::named("heartbeat"));
    assert_eq!(moved_at(&facts, now, &policy), None);
}

#[test]
fn a_boundary_that_only_the_row_held_outlives_a_write_over_it() {
    let scene = plain(5, None).after([block("approval")]);
    assert_eq!(scene.facts.seq(), Seq(6));
    assert_eq!(boundary(&scene.facts).unwrap().seq, Seq(5));
}

#[test]
fn logged_claims_count_from_the_boundary_until_a_resume() {
    let mut scene = plain(4, Some(&["claimed", "work", "claimed", "CLAIMED"]));
    assert_eq!(scene.judged().tally.claims, 2);
    scene.operate(OperatorAct::Pause { retry_safe: true });
    scene.operate(RESUME);
    assert_eq!(scene.judged().tally.claims, 0);
}

#[test]
fn with_no_recorded_claim_a_loop_is_counted_from_leased_at() {
    let mut scene = repeating();
    scene.facts.changes = Default::default();
    for (granted, loops) in [(None, true), (Some(scene.now), true), (Some(scene.now + TICK), false)]
    {
        scene.facts.row.leased_at = granted.into();
        assert_eq!(is_repeating(&scene.facts, scene.facts.log.repeats.as_ref().unwrap()), loops);
    }
}

#[test]
fn the_watchdogs_mark_outranks_a_refreshed_time_until_the_run_moves() {
    let mut marked = plain(5, None);
    let (at, still_since) = (marked.now, marked.now - Span::hours(1));
    let token = marked.facts.token();
    marked.facts.record.to_mut().stall =
        Some(StallMark { token, seq: Seq(5), at, still_since, retry_count: None });
    assert_eq!(marked.judged().progress_age, Some(Span::hours(1)));
    marked.wait(TICK);
    let mut moved = [marked.clone(), marked.clone(), marked];
    moved[0].work(confirmed(""));
    moved[1].facts.row.token = Stored::Valid(token.next().unwrap());
    moved[2].facts.changes.unblocked_at = Some(at + TICK);
    assert!(moved.iter().all(|scene| stall_mark(&scene.facts, &scene.policy).is_none()));
}

#[test]
fn a_row_with_an_ignored_kind_restarts_no_clock() {
    let age = |kind, kinds| {
        let mut scene = plain(5, kinds);
        (scene.facts.row.kind, scene.facts.row.created_at) =
            (Some(Kind::named(kind)), Stored::Valid(at(-7200)));
        scene.judged().progress_age.unwrap()
    };
    assert_eq!(age("page_done", Some(&["work"][..])), Span::ZERO);
    assert_eq!(age("heartbeat", Some(&["work"])), Span::hours(1));
    assert_eq!(age("heartbeat", None), Span::hours(2));
    assert_eq!(age("claimed", None), Span::ZERO);
}

#[test]
fn a_sessions_wait_is_read_from_its_member_or_from_the_words_of_version_0_1() {
    let wait_of = |json: &str| {
        let mut facts = Facts::default();
        facts.row.state = Stored::Valid(State::Blocked);
        let detail = Some(Detail::from_stored(json));
        let blocker_saved = Event::new(Seq(1), Kind::BlockerSaved, Stored::Missing, detail);
        facts.log = LogTail { blocker: Some(blocker_saved.into()), ..LogTail::default() }.into();
        blocker(&facts).unwrap().wait
    };
    let bash = |kind| Some(Wait::Question(Tool::new("Bash"), kind));
    assert_eq!(wait_of(r#"{"reason":"any words","wait":"prompt"}"#), Some(Wait::Prompt));
    assert_eq!(wait_of(r#"{"wait":{"question":["Bash","answer"]}}"#), bash(QuestionKind::Answer));
    for (reason, next_action, wait) in [
        ("the agent waits for a person", "answer in the Codex session", Some(Wait::Prompt)),
        ("Bash waits for a person", "answer in the Gemini CLI session", bash(QuestionKind::Answer)),
        (
            "Bash: asked, or running",
            "answer in the Claude Code session",
            bash(QuestionKind::Permission),
        ),
        ("the refund waits for a person", "approve it", None),
    ] {
        let stored = serde_json::json!({ "reason": reason, "next_action": next_action });
        assert_eq!(wait_of(&stored.to_string()), wait, "{reason}");
    }
}
