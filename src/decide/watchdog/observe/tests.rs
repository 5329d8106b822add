use crate::decide::fleet::measure::measure;
use crate::decide::scene::*;
use crate::decide::watchdog::observe::*;

#[test]
fn a_watch_breaks_after_two_intervals_or_when_the_clock_goes_back() {
    for (now, since) in [(97, 97), (98, 0), (122, 0), (123, 123)] {
        assert_eq!(watching_since((at(0), at(100)), Span::seconds(10), at(now)), at(since));
    }
    assert_eq!(watching_since((at(0), at(0)), Span::seconds(10), at(-1)), at(-1));
    for (after, jumped) in [(7, true), (8, false), (12, false), (13, true)] {
        assert_eq!(has_jumped(at(0), at(after), Span::seconds(10)), jumped);
    }
}

fn observed(
    observations: &mut Observations,
    scene: &Scene,
    watching_since: i64,
) -> Option<Observation> {
    observe(observations, &view(scene, ""), None, at(watching_since));
    observations.runs.values().next().cloned()
}

#[test]
fn only_a_leased_run_that_is_unhealthy_is_observed() {
    for (scene, is_observed) in [
        (silent(59), false),
        (silent(60), true),
        (repeating(), true),
        (Scene::at(State::Unknown), false),
    ] {
        assert_eq!(observed(&mut Observations::default(), &scene, 0).is_some(), is_observed);
    }
}

#[test]
fn an_observation_starts_again_with_a_beat_and_is_forgotten_with_the_lease() {
    let (mut scene, observations) = (silent(700), &mut Observations::default());
    let first = observed(observations, &scene, 0).unwrap();
    let (skip_reason, repolled_at) = (Some(SkipReason::Grace), Some(at(1)));
    let aged = Observation {
        skip_reason,
        is_probed: true,
        is_refused: true,
        repolls: 2,
        repolled_at,
        ..first
    };
    observations.runs.insert(RunId::new("r"), aged.clone());
    scene.wait(Span::seconds(10));
    assert_eq!(observed(observations, &scene, 0), Some(Observation { since: at(700), ..aged }));
    assert_eq!(observed(observations, &scene, 705), Some(Observation { since: at(705), ..aged }));
    scene.wait_beating(Span::ZERO);
    let again =
        Observation { since: at(710), is_probed: false, beat: Some((at(710), None)), ..aged };
    assert_eq!(observed(observations, &scene, 0), Some(again));
    scene.work(release());
    scene.claim();
    scene.wait(Span::seconds(60));
    assert_eq!(observed(observations, &scene, 0).unwrap().repolls, 0);
}

#[test]
fn a_mass_silence_is_remembered_while_one_of_its_workers_holds_a_dead_run() {
    let mut observations = Observations::default();
    let mut since = |names: &[&str], now| {
        let runs = names.iter().map(|name| named(&Scene::executing(), name)).collect();
        let views = [view_of(runs, at(now), "")];
        let (_, findings) = measure(&views, None, &ReadStatus::new(at(now), vec![]));
        observe_silence(&mut observations, &views[0], &findings);
        observations.silence.as_ref().map(|silence| silence.since)
    };
    assert_eq!(since(&["a", "b", "c"], 300), Some(at(300)));
    assert_eq!(since(&["a", "b", "c"], 310), Some(at(300)));
    assert_eq!(since(&["a"], 320), Some(at(300)));
    assert_eq!(since(&["d"], 330), None);
}

fn sample(taken_at: i64, token: i64, since: i64) -> ProgressSample {
    let entry = (Token(token), Seq(0), at(since).as_millis());
    ProgressSample { taken_at: at(taken_at), runs: [(RunId::new("r"), entry)].into() }
}

#[test]
fn the_sample_shows_a_stall_that_the_clock_hides() {
    let since = |scene: &Scene, sample| {
        let view = view(scene, "");
        stalled_since(&view.runs[0], &view, Some(&sample))
    };
    let mut scene = Scene::executing();
    assert_eq!(since(&scene, sample(0, 1, -600)), None);
    assert_eq!(since(&scene, sample(0, 1, -601)), Some(at(-601)));
    assert_eq!(since(&scene, sample(0, 0, -601)), None);
    scene.work(step(false, Some(Span::hours(1))));
    assert_eq!(since(&scene, sample(0, 1, -601)), None);
    let mut blocked = Scene::at(State::Blocked);
    blocked.wait_beating(Span::hours(1));
    assert_eq!(since(&blocked, sample(0, 1, 0)), None);
}

#[test]
fn a_sample_is_taken_four_times_in_a_stall_and_keeps_what_stood_still() {
    let take = |now, last| take_sample(&view(&beating(now), ""), Some(&last));
    assert_eq!(take(149, sample(0, 1, 0)), None);
    assert_eq!(take(150, sample(0, 1, 0)), Some(sample(150, 1, 0)));
    assert_eq!(take(151, sample(0, 0, 0)), Some(sample(151, 1, 151)));
    assert_eq!(take(9, sample(10, 1, 0)), Some(sample(9, 1, 9)));
}

#[test]
fn the_learned_interval_is_the_longest_of_the_last_eight_gaps() {
    let mut watch = WatchPeriod { since: at(0), last_at: at(0), recent_gaps: Vec::new() };
    assert_eq!(learned_interval(Some(&watch)), None);
    for (pass, gap) in [3300, 300, 300, 300, 300, 300, 300, 300, 300].into_iter().enumerate() {
        let now = watch.last_at + Span::seconds(gap);
        watch = WatchPeriod { recent_gaps: recent_gaps(&watch, now), last_at: now, ..watch };
        let longest = if pass < 8 { 3300 } else { 300 };
        assert_eq!(learned_interval(Some(&watch)), Some(Span::seconds(longest)));
    }
}
