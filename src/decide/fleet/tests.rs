use super::measure::measure;
use super::view::SourceView;
use crate::decide::scene::*;
use crate::model::*;

fn measured(view: SourceView, slots: Option<usize>) -> (Fleet, Vec<Finding>) {
    let read_status = ReadStatus::new(view.now, vec![]);
    measure(&[view], slots, &read_status)
}

fn messages(view: SourceView, slots: Option<usize>) -> Vec<String> {
    measured(view, slots).1.into_iter().map(|finding| finding.message.to_string()).collect()
}

fn queued_in(queue: &str) -> Facts {
    let mut facts = named(&Scene::queued(), queue);
    facts.row.queue = Some(Queue::new(queue));
    facts
}

/// A run whose last progress and last heartbeat came at this second.
fn moved(seconds: i64) -> Scene {
    beating(seconds).after([confirmed("1")])
}

#[test]
fn each_run_is_counted_by_its_state() {
    let (mut later, let_go) = (Scene::queued(), Scene::at(State::Blocked).after([release()]));
    later.facts.row.not_before = Stored::Valid(at(31));
    let mut damaged = Scene::queued();
    damaged.facts.damage = Some(Box::new(Damage::Record("torn".into())));
    let states = [State::Queued, State::Blocked, State::Unknown, State::Succeeded, State::Stalled];
    let scenes = states.map(Scene::at).into_iter().chain([later, let_go, damaged, moved(20)]);
    let mut runs: Vec<_> = scenes.map(|scene| scene.facts).collect();
    runs.push(queued_in("q"));
    let (fleet, _) = measured(view_of(runs, at(30), ""), Some(4));
    assert_eq!(
        fleet.summary.to_string(),
        "ATTENTION: 3 runs need attention, 3 working, 2 claimable, 1 scheduled, 1 of 4 slots idle, \
         last movement 10s ago"
    );
    assert_eq!((fleet.scheduled, fleet.oldest_claimable_s), (Some(1), Some(Span::seconds(30))));
    assert_eq!((fleet.verdicts[&Verdict::Queued], fleet.verdicts.get(&Verdict::Done)), (3, None));
}

#[test]
fn a_loop_is_no_movement_and_a_partial_read_is_never_ok() {
    let mut scene = Scene::executing();
    scene.steps(["1"; 20], Span::seconds(1));
    assert_eq!(
        measured(view(&scene, ""), None).0.summary.to_string(),
        "ATTENTION: 1 run needs attention, 1 working, 0 claimable, last movement 19s ago"
    );
    let (views, mut read_status) = ([view(&moved(0), "")], ReadStatus::new(at(0), vec![]));
    assert_eq!(
        measure(&views, None, &read_status).0.summary.to_string(),
        "OK: 1 working, 0 claimable, last movement 0s ago"
    );
    read_status.add_problem(Problem::new(&Source::at("e").name, Error::refused("locked")));
    assert_eq!(
        measure(&views, Some(2), &read_status).0.summary.to_string(),
        "INCOMPLETE: at least 1 working, at least 0 claimable, at most 1 of 2 slots idle, \
         last movement at most 0s ago; not read: e: locked"
    );
    assert_eq!(measure(&[], None, &read_status).0.summary.to_string(), "COULD NOT SEE: e: locked");
}

#[test]
fn workers_are_listed_worst_first_without_those_that_left() {
    let mut view =
        view_of(vec![named(&silent(0), "dead"), named(&beating(240), "ok")], at(240), "");
    let idle =
        |name, seconds| (WorkerId::new(name), (*beating(seconds).facts.beat_summary).clone());
    view.beat_summaries = vec![idle("idle", 240), idle("left", 0), idle("quiet", 1)];
    view.runs.extend(view_of(vec![named(&silent(0), "a")], at(0), "").runs);
    view.runs[2].judgement.heartbeats.liveness = Liveness::Unknown;
    let workers = measured(view, None).0.workers;
    let names: Vec<_> = workers.iter().map(|report| report.worker.as_str()).collect();
    assert_eq!(names, ["dead", "quiet", "ok", "idle", "a"]);
}

#[test]
fn a_fleet_stalls_when_work_has_waited_and_nothing_has_moved_for_stall_after() {
    let waiting = |now| view_of(vec![queued_in("q")], at(now), "");
    assert!(messages(waiting(599), None).is_empty());
    assert_eq!(
        messages(waiting(600), None),
        ["fleet stalled: 1 claimable (oldest 10m), no movement seen (limit 10m)"]
    );
    let claimed = |seconds: &[i64]| SourceView {
        claims: Some(seconds.iter().copied().map(at).collect()),
        ..view_of(vec![queued_in("q"), moved(60).facts], at(660), "down_after=99")
    };
    let views = [claimed(&[59, 60, 61]), claimed(&[61, 62])];
    let (fleet, findings) = measure(&views, None, &ReadStatus::new(at(660), vec![]));
    assert_eq!(
        findings[0].message.to_string(),
        "fleet stalled: 2 claimable (oldest 11m), last movement 10m ago, 3 claims since (limit 10m)"
    );
    assert!(fleet.summary.to_string().starts_with("ATTENTION: 1 fleet finding,"));
}

#[test]
fn a_queue_starves_while_others_move_unless_every_slot_is_taken() {
    let count = |mover: Facts, slots| {
        messages(view_of(vec![queued_in("q"), mover], at(600), ""), slots).len()
    };
    let view = view_of(vec![queued_in("q"), moved(599).facts], at(600), "");
    assert_eq!(
        messages(view, Some(2)),
        ["queue starved: q in d: 1 claimable (oldest 10m), 1 of 2 slots idle, no movement seen \
          (limit 10m)"]
    );
    assert_eq!(count(moved(599).facts, Some(1)), 0);
    let mut its_own = moved(599).facts;
    its_own.row.queue = Some(Queue::new("q"));
    assert_eq!(count(its_own, None), 0);
}

#[test]
fn a_declared_long_step_excuses_its_queue_unless_a_slot_is_free() {
    let mut long = beating(599).operated(OperatorAct::Extend(Span::hours(1)));
    let mut count = |queue, others_move: bool, slots| {
        long.facts.row.queue = Some(Queue::new(queue));
        let mut runs = vec![queued_in("q"), long.facts.clone()];
        runs.extend(others_move.then(|| moved(599).facts));
        messages(view_of(runs, at(600), ""), slots).len()
    };
    assert_eq!(count("q", false, None), 0);
    assert_eq!(count("q", false, Some(2)), 1);
    assert_eq!(count("other", false, None), 1);
    assert_eq!(count("q", true, None), 0);
    assert_eq!(count("other", true, None), 0);
    assert_eq!(count("other", true, Some(3)), 1);
}

#[test]
fn mass_silence_takes_three_owners_and_half_within_two_intervals() {
    let found = |last_beats: &[i64]| {
        let owners = last_beats.iter().enumerate();
        let runs = owners.map(|(index, last)| named(&beating(*last), &index.to_string()));
        let mut view = view_of(runs.collect(), at(500), "");
        view.beat_summaries =
            vec![(WorkerId::new("idle"), (*beating(500).facts.beat_summary).clone())];
        messages(view, None).concat()
    };
    assert_eq!(found(&[0, 0]), "");
    assert_eq!(found(&[0, 0, 121]), "");
    assert_eq!(found(&[0, 0, 0, 500, 500, 500, 500]), "");
    let expected = "mass silence: 3 of 6 owners went down within 2m of each other, 2m20s ago";
    assert!(found(&[0, 0, 120, 500, 500, 500]).starts_with(expected));
}

#[test]
fn a_conflict_and_a_silent_watchdog_are_findings() {
    let mut scene = Scene::at(State::Unknown);
    scene.facts.effects.to_mut()[0].conflict = true;
    let stopped = Tick { stopped_at: Some(at(-99)), ..tick(at(-99)) };
    let ticks = vec![tick(at(-30)), tick(at(-31)), stopped];
    for is_past in [false, true] {
        let view = SourceView { ticks: ticks.clone(), is_past, ..view(&scene, "") };
        let (_, findings) = measured(view, None);
        let codes: Vec<_> = findings.iter().map(|finding| finding.code.to_string()).collect();
        assert_eq!(codes, ["effect_conflict", "watchdog_silent"]);
        assert!(findings[1].message.to_string().contains("31s ago"));
        assert!(findings.iter().all(|finding| finding.next.is_empty() == is_past));
    }
}
