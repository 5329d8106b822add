use super::fold::fold;
use super::outline::{Outline, OutlineBuilder};
use super::story::{StoryInput, leases, story};
use crate::decide::scene::*;
use crate::model::*;

/// `text` is the action, then the state and token before it and after: `claim QUEUED:0 PLANNING:1`.
pub fn act(text: &str) -> AuditRow {
    let words: Vec<_> = text.split(' ').collect();
    let standing = |word: &str| {
        let (state, token) = word.split_once(':').unwrap();
        StateAndToken { state: State::read(state).into(), token: Some(token.parse().unwrap()) }
    };
    AuditRow {
        id: 1,
        action: words[0].to_owned(),
        actor: None,
        reason: None,
        worker: None,
        before: standing(words[1]),
        after: standing(words[2]),
        evidence: words.get(3).map(|json| Detail::parse(json).unwrap()),
        effect: None,
    }
}

const CLAIM: &str = "claim QUEUED:0 EXECUTING:1";
const MARK: &str = "mark_stalled EXECUTING:1 EXECUTING:1";

fn entry(second: i64, seq: i64, what: EntryBody) -> TimelineEntry {
    let (source, run_id) = (Source::at("d").name, RunId::new("r"));
    TimelineEntry { source, run_id, at: Some(at(second)), seq: Some(Seq(seq)), what }
}

fn event(kind: &str, detail: Option<Detail>) -> EntryBody {
    EntryBody::Progress {
        kind: kind.to_owned(),
        detail,
        worker: None,
        call: None,
        fingerprint: None,
    }
}

/// A line with a space is an audit row. Any other is an event's kind, and its second is its sequence number.
fn timeline(lines: &[(i64, &str)]) -> Vec<TimelineEntry> {
    let body = |text: &str| {
        if text.contains(' ') { EntryBody::Audit(Box::new(act(text))) } else { event(text, None) }
    };
    lines.iter().map(|&(second, text)| entry(second, second, body(text))).collect()
}

fn outline(entries: &[TimelineEntry]) -> Outline {
    let policy = Policy::default();
    let mut builder = OutlineBuilder::new(&policy, None, None);
    let (acts, events): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| entry.act().is_some());
    acts.into_iter().chain(events).for_each(|entry| builder.push(entry.clone()));
    builder.finish()
}

#[test]
fn a_long_log_is_thinned_and_keeps_its_silence() {
    let page = |seq: i64| {
        let what = event("diff_validated", Some(Detail::of(&serde_json::json!({ "page": seq }))));
        entry(seq / 10 + if seq > 70_005 { 900 } else { 0 }, seq, what)
    };
    let entries: Vec<_> = (1..=100_000).map(page).collect();
    assert!(outline(&entries).entries.len() < 10_000);
    let story = story_of(&entries, None);
    let silences: Vec<_> =
        story.silences.iter().map(|silence| (silence.from, silence.to)).collect();
    assert_eq!(silences, [(at(7000), Some(at(7900)))]);
    assert_eq!(story.chart.progress.last(), Some(&at(10_900)));
}

fn story_of(entries: &[TimelineEntry], scene: Option<&Scene>) -> Story {
    let run = scene.map(|scene| scene.report(ADOPTED));
    let Outline { entries, counted } = &outline(entries);
    story(StoryInput {
        entries,
        counted,
        steps: &[],
        run: run.as_ref(),
        policy: &Policy::default(),
        now: scene.map_or(at(9999), |scene| scene.now),
        leases: leases(entries, run.as_ref()),
        beats: Some([0, 1, 601, 602].map(at).into()),
        thinned_before: Some(at(0)),
    })
}

fn second(time: Option<Time>) -> String {
    time.map(|time| ((time.as_millis() - at(0).as_millis()) / 1000).to_string()).unwrap_or_default()
}

fn spans(spans: impl Iterator<Item = (Option<Time>, Option<Time>)>) -> String {
    let texts = spans.map(|(from, to)| format!("{}..{}", second(from), second(to)));
    texts.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_lease_lasts_through_a_block_and_ends_with_its_token_or_its_work() {
    let lines = [
        (0, "work"),
        (1, "block EXECUTING:1 BLOCKED:1"),
        (2, "unblock BLOCKED:1 EXECUTING:1"),
        (3, "sql_claim EXECUTING:1 EXECUTING:2"),
        (4, "revoke EXECUTING:2 QUEUED:3"),
        (5, "claim QUEUED:3 EXECUTING:4"),
        (6, "sql_change EXECUTING:4 FAILED:4"),
    ];
    let story = story_of(&timeline(&lines), None);
    assert_eq!(spans(story.leases.iter().map(|it| (Some(it.from), it.to))), "0..3 3..4 5..6");
    assert_eq!(story.leases.iter().map(|it| it.revoked).collect::<Vec<_>>(), [false, true, false]);
    for lines in [&[][..], &[(0, CLAIM)]] {
        let leases = story_of(&timeline(lines), Some(&beating(9))).leases;
        assert_eq!(spans(leases.iter().map(|it| (Some(it.from), it.to))), "0..");
        assert_eq!(leases[0].worker, Some(WorkerId::new("w")));
    }
}

#[test]
fn a_silence_is_time_at_work_past_stall_after() {
    let silences = |lines: &[(i64, &str)], scene| {
        spans(story_of(&timeline(lines), scene).silences.iter().map(|it| (Some(it.from), it.to)))
    };
    let lines = [(0, "work"), (600, "work"), (700, "retry"), (1201, "work")];
    assert_eq!(silences(&lines, None), "600..1201");
    let block = "block EXECUTING:1 BLOCKED:1";
    assert_eq!(silences(&[(0, CLAIM), (9, MARK), (601, block), (2000, "work")], None), "0..601");
    assert_eq!(silences(&[(0, CLAIM), (601, "sql_claim EXECUTING:1 EXECUTING:2")], None), "0..601");
    assert_eq!(silences(&[(-700, "work"), (0, CLAIM)], None), "");
    let stalled = beating(601);
    assert_eq!(silences(&[(-1, CLAIM)], Some(&stalled)), "0..");
    let mut finer = stalled.clone();
    finer.wait(Span::millis(999));
    let silence = &story_of(&timeline(&[(0, CLAIM)]), Some(&finer)).silences[0];
    assert_eq!(silence.from, at(0));
    assert_eq!((silence.beats, silence.last_beat_at), (Some(2), Some(at(601))));
    assert_eq!(story_of(&timeline(&[(-1, "work"), (601, "work")]), None).silences[0].beats, None);
}

#[test]
fn an_incident_runs_from_the_last_work_through_detection_to_recovery() {
    let outages = |lines: &[(i64, &str)], scene| {
        let incidents = story_of(&timeline(lines), scene).incidents;
        let times = |it: &PastIncident| [(it.began_at, it.detected_at), (None, it.recovered_at)];
        spans(incidents.iter().flat_map(times))
    };
    let step = "step EXECUTING:1 EXECUTING:1";
    let lines = [(0, CLAIM), (1, step), (2, MARK), (3, MARK), (4, "work")];
    assert_eq!(outages(&lines, None), "0..2 ..4");
    let finish = "finish EXECUTING:1 SUCCEEDED:2";
    assert_eq!(outages(&[(1, "work"), (2, MARK), (3, finish)], None), "1..2 ..3");
    let pause = r#"pause EXECUTING:1 PAUSED:2 {"verdict":"dead","progress_age_s":4}"#;
    assert_eq!(outages(&[(9, pause)], None), "5..9 ..");
    assert_eq!(outages(&[(9, r#"pause EXECUTING:1 PAUSED:2 {"verdict":"ok"}"#)], None), "");
    assert_eq!(outages(&[(9, "release EXECUTING:1 UNKNOWN:2")], None), "..9 ..");
    assert_eq!(outages(&[(9, "probe UNKNOWN:2 UNKNOWN:2")], None), "");
    let (healthy, stalled) = (beating(600), beating(601));
    assert_eq!(outages(&[], Some(&healthy)), "");
    assert_eq!(outages(&[], Some(&stalled)), "0.. ..");
    assert_eq!(outages(&[(1, MARK)], Some(&stalled)), "..1 ..");
}

#[test]
fn effects_are_listed_once_for_each_key_and_each_interruption() {
    use EffectStatus::{Applied, Open};
    let mut entries = timeline(&[(0, MARK); 5]);
    let states = [
        (None, 0, Open),
        (None, 0, Applied),
        (Some("k"), 1, Open),
        (Some("k"), 2, Applied),
        (None, 3, Open),
    ];
    for (entry, (key, began, status)) in entries.iter_mut().zip(states) {
        let mut effect = Scene::at(State::Unknown).facts.effects.to_mut().remove(0);
        (effect.key, effect.began_at, effect.status) =
            (key.map(EffectKey::new), Some(at(began)), status);
        let EntryBody::Audit(act) = &mut entry.what else { unreachable!() };
        act.effect = Some(effect.into());
    }
    let story = story_of(&entries, None);
    let statuses: Vec<_> = story.effects.iter().map(|it| it.status).collect();
    assert_eq!(statuses, [Applied, Applied, Open]);
    let unsettled: Vec<_> = story.chart.effects.iter().map(|lane| lane.2).collect();
    assert_eq!(unsettled, [true, false, true, false, true]);
}

#[test]
fn the_progress_lane_takes_the_boundary_from_the_row_only_where_the_log_lacks_it() {
    let scene = beating(5).after([confirmed("1")]);
    let lane = |lines: &[(i64, &str)]| story_of(&timeline(lines), Some(&scene)).chart.progress;
    assert_eq!(lane(&[(1, "work"), (2, "retry")]), [at(1)]);
    assert_eq!(lane(&[]), [at(5)]);
}

#[test]
fn repeats_fold_but_not_across_a_silence_a_boundary_or_a_decision() {
    let folded = |texts: &[&str], silence_to: Option<i64>, boundary: Option<i64>| {
        let entries = timeline(&(1..).zip(texts.iter().copied()).collect::<Vec<_>>());
        let silence = |to| Silence {
            from: at(0),
            to: Some(at(to)),
            length_s: Span::ZERO,
            beats: None,
            last_beat_at: None,
        };
        let silences = Vec::from_iter(silence_to.map(silence));
        let boundary =
            boundary.map(|seq| Boundary { seq: Seq(seq), kind: None, at: None, detail: None });
        let word = |line: &TimelineLine| match line {
            TimelineLine::Entry(entry) => second(entry.at),
            TimelineLine::Repeat { lines, times, until } => {
                format!("{lines}x{times}..{}", second(*until))
            }
            TimelineLine::Silence(_) => "silence".to_owned(),
        };
        let lines = fold(&entries, &silences, boundary.as_ref(), &Policy::default());
        lines.iter().map(word).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(folded(&["a", "a", "b"], None, None), "1 2 3");
    assert_eq!(folded(&["c", "a", "b", "a", "b", "a", "b", "a"], None, None), "1 2 3 2x2..7 8");
    assert_eq!(folded(&["a"; 5], Some(2), None), "1 silence 2 1x3..5");
    assert_eq!(folded(&["a"; 4], None, Some(4)), "1 1x2..3 4");
    assert_eq!(folded(&[MARK; 3], None, None), "1 2 3");
    for act in [CLAIM, "start PLANNING:1 PLANNING:1", r#"step PLANNING:1 PLANNING:1 {"tool":"t"}"#]
    {
        assert_eq!(folded(&[act; 3], None, None), "1 1x2..3");
    }
}
