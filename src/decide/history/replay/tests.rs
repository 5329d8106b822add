use super::{is_unrecorded, run_at, tick_at};
use crate::decide::history::tests::act;
use crate::decide::scene::*;
use crate::model::*;

/// A write in plain SQL.
fn change(seconds: i64, seq: i64, text: &str) -> PastWrite {
    let (at, act) = (at(seconds), act(text));
    PastWrite { at, seq: Seq(seq), act, image: None, is_same_fence: None, effect: None }
}

/// A write by runwatch, which left the run as the scene has it.
fn imaged(scene: &Scene, text: &str) -> PastWrite {
    let Facts { row, changes, record, effects, .. } = scene.facts.clone();
    let (seq, image) =
        (scene.facts.seq().0, Some(RunImage { row, changes, record: (*record).clone() }));
    PastWrite { image, effect: effects.first().cloned(), ..change(0, seq, text) }
}

fn event(seconds: i64, seq: i64) -> Option<Event> {
    let at = Stored::Valid(at(seconds));
    Some(Event::new(Seq(seq), Kind::DiffValidated, at, None))
}

/// The history of a run that was claimed at second 0, and has been at sequence 2 since second 200.
fn history(writes: &[PastWrite]) -> RunHistory {
    let today = beating(200).after([confirmed("1"), confirmed("1")]);
    RunHistory {
        id: RunId::new("r"),
        keeps: today.facts.keeps,
        today: Some(today.facts),
        is_audited: true,
        writes: writes.into(),
        ..RunHistory::default()
    }
}

fn then(history: &RunHistory) -> Facts {
    run_at(history, at(100)).unwrap()
}

fn unrecorded(facts: &Facts) -> String {
    facts.past.as_ref().unwrap().unrecorded.concat()
}

#[test]
fn a_run_is_rebuilt_only_while_it_is_known_to_have_existed() {
    assert!(run_at(&history(&[]), at(-1)).is_none());
    assert!(run_at(&history(&[]), at(0)).is_some());
    assert!(run_at(&RunHistory { last_event: event(-1, 1), ..history(&[]) }, at(-1)).is_some());
    let next_write = Some(change(101, 0, "enqueue QUEUED:0 QUEUED:0"));
    let enqueued_later = RunHistory { next_write: next_write.clone(), ..history(&[]) };
    assert!(run_at(&enqueued_later, at(100)).is_none());
    let deleted = |text| RunHistory { today: None, ..history(&[change(0, 0, text)]) };
    let working = deleted("sql_claim QUEUED:0 EXECUTING:1");
    assert!(run_at(&working, at(100)).is_none());
    assert!(run_at(&RunHistory { next_write, ..working }, at(100)).is_some());
    assert!(run_at(&deleted("sql_change EXECUTING:1 FAILED:1"), at(100)).is_some());
}

#[test]
fn the_present_row_is_used_only_if_nothing_has_touched_it_since() {
    let mut plain = RunHistory { is_audited: false, ..history(&[]) };
    let facts = run_at(&plain, at(200)).unwrap();
    assert!(!is_unrecorded(&facts) && unrecorded(&facts).contains("the row stands"));
    assert_eq!(unrecorded(&run_at(&history(&[]), at(200)).unwrap()), "");
    assert!(is_unrecorded(&run_at(&plain, at(199)).unwrap()));
    let logged = RunHistory { next_event: Some(Seq(3)), ..plain.clone() };
    assert!(is_unrecorded(&run_at(&logged, at(200)).unwrap()));
    plain.today.as_mut().unwrap().row.updated_at = Stored::Missing;
    assert!(is_unrecorded(&run_at(&plain, at(200)).unwrap()));
}

#[test]
fn a_run_starts_in_the_state_that_its_first_write_found() {
    let owner = |mut next: PastWrite| {
        next.act.worker = Some(WorkerId::new("v"));
        let facts = then(&RunHistory { next_write: Some(next), ..history(&[]) });
        assert_eq!((facts.state(), facts.token()), (Some(State::Planning), Token(7)));
        assert!(facts.row.leased_at.is_missing());
        facts.owner.is_some()
    };
    assert!(owner(imaged(&Scene::queued(), "revoke PLANNING:7 QUEUED:8")));
    assert!(!owner(imaged(&Scene::queued(), "claim PLANNING:7 PLANNING:8")));
    assert!(!owner(change(101, 0, "sql_change PLANNING:7 QUEUED:8")));
    let mut same_lease = history(&[]);
    assert_eq!(then(&same_lease).owner, Some(WorkerId::new("w")));
    assert!(unrecorded(&then(&same_lease)).starts_with("plain SQL"));
    same_lease.today.as_mut().unwrap().row.leased_at = Stored::Valid(at(101));
    assert_eq!(then(&same_lease).owner, None);
}

#[test]
fn plain_sql_is_played_on_the_last_image_as_the_triggers_saw_it() {
    let played = |seq, text| {
        let blocked = imaged(&Scene::at(State::Blocked), "block EXECUTING:1 BLOCKED:1");
        let facts = then(&history(&[blocked, change(9, seq, text)]));
        let times = [facts.changes.token_at, facts.changes.state_at, facts.changes.unblocked_at];
        (facts.fence().unwrap().to_string(), times.map(|time| time == Some(at(9))))
    };
    assert_eq!(played(1, "sql_change BLOCKED:1 PLANNING:1"), ("1:1.1".into(), [false, true, true]));
    assert_eq!(played(1, "sql_change BLOCKED:1 QUEUED:2"), ("2:1".into(), [true, true, false]));
    assert_eq!(played(2, "sql_change BLOCKED:1 BLOCKED:1"), ("1:2".into(), [false; 3]));
    assert_eq!(played(1, "sql_insert BLOCKED:1 QUEUED:2"), ("2:1".into(), [false; 3]));
}

#[test]
fn a_later_event_advances_an_image_and_ends_its_step() {
    let scene = Scene::executing().after([confirmed("1"), step(false, Some(Span::hours(1)))]);
    let with = |seq| {
        let image = imaged(&scene, "step EXECUTING:1 EXECUTING:1");
        then(&RunHistory { last_event: event(50, seq), ..history(&[image]) })
    };
    assert_eq!([with(0).row, with(1).row], [scene.facts.row.clone(), scene.facts.row.clone()]);
    let moved = with(2);
    assert_eq!(moved.fence().unwrap().to_string(), "1:2");
    assert_eq!((moved.row.current_tool, moved.row.progress_at.valid()), (None, Some(at(50))));
    let writes = [change(0, 1, "sql_change PLANNING:1 EXECUTING:1")];
    let dated = then(&RunHistory { last_event: event(50, 1), ..history(&writes) });
    assert_eq!((dated.row.progress_at.valid(), dated.changes.unblocked_at), (Some(at(50)), None));
}

#[test]
fn with_no_log_progress_is_known_only_where_it_provably_stayed() {
    let unlogged = |change| {
        let mut history = history(&[change]);
        history.keeps.log = false;
        history
    };
    let claimed = unlogged(change(0, 0, "sql_claim QUEUED:0 EXECUTING:1"));
    assert!(is_unrecorded(&then(&claimed)) && then(&claimed).row.seq.is_missing());
    assert!(!is_unrecorded(&then(&RunHistory { next_event: Some(Seq(1)), ..claimed.clone() })));
    let next_write = Some(change(201, 0, "sql_change EXECUTING:1 BLOCKED:1"));
    let changed = RunHistory { next_write, ..claimed };
    assert!(!is_unrecorded(&then(&changed)));
    assert_eq!(run_at(&changed, at(200)).unwrap().seq(), Seq(2));
    let overtaken = RunHistory { next_event: Some(Seq(1)), ..changed };
    assert_eq!(run_at(&overtaken, at(200)).unwrap().seq(), Seq(0));
    let undated = unlogged(change(0, 2, "sql_claim QUEUED:0 EXECUTING:1"));
    assert!(is_unrecorded(&then(&undated)));
    assert!(!is_unrecorded(&then(&RunHistory { last_event: event(50, 2), ..undated })));
}

#[test]
fn each_effect_is_rebuilt_from_its_last_change() {
    let mut scene = paying();
    let begun = imaged(&scene, "effect_begin EXECUTING:1 EXECUTING:1");
    scene.work(end("pay", Outcome::NotApplied));
    let ended = imaged(&scene, "effect_end EXECUTING:1 EXECUTING:1");
    assert_eq!(then(&history(&[begun.clone(), begun.clone()])).effects.len(), 1);
    assert!(then(&history(&[begun, ended])).effects.is_empty());
}

#[test]
fn a_tick_is_reported_only_if_it_came_before_the_moment() {
    let stopped = Tick { stopped_at: Some(at(2)), ..tick(at(1)) };
    assert_eq!(tick_at(&stopped, at(0)), None);
    assert_eq!(tick_at(&stopped, at(1)), Some(tick(at(1))));
    assert_eq!(tick_at(&stopped, at(2)), Some(stopped));
}

#[test]
fn an_event_that_only_dates_the_row_leaves_its_fence_alone() {
    let writes = [
        change(0, 1, "sql_change PLANNING:1 EXECUTING:1"),
        change(9, 1, "sql_change EXECUTING:1 VERIFYING:1"),
    ];
    let facts = then(&RunHistory { last_event: event(0, 1), ..history(&writes) });
    assert_eq!(facts.fence().unwrap().to_string(), "1:1.1");
}

#[test]
fn a_plain_write_revises_the_fence_unless_it_also_made_progress() {
    let fence = |is_same_fence, logged_at| {
        let write =
            PastWrite { is_same_fence, ..change(50, 1, "sql_change EXECUTING:1 VERIFYING:1") };
        let history = RunHistory { last_event: event(logged_at, 1), ..history(&[write]) };
        then(&history).fence().unwrap().to_string()
    };
    assert_eq!([fence(Some(true), 50), fence(Some(false), 49)], ["1:1.1", "1:1"]);
    assert_eq!([fence(None, 49), fence(None, 50)], ["1:1.1", "1:1"], "the triggers of version 0.1");
}
