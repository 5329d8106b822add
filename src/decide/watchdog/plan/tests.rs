use std::collections::BTreeSet;

use super::{PlanInput, Task};
use crate::decide::fleet::view::SourceView;
use crate::decide::scene::*;
use crate::decide::watchdog::{conditions, observe, plan, stale_processes};
use crate::model::*;

/// A pass that has seen the run as it is for `seen_for` seconds.
struct Pass {
    view: SourceView,
    observations: Observations,
    taken: u32,
    has_commands: bool,
}

fn pass(scene: &Scene, settings: &str, seen_for: i64) -> Pass {
    let (view, mut observations) = (view(scene, settings), Observations::default());
    observe::observe(&mut observations, &view, None, at(0));
    let since = scene.now - Span::seconds(seen_for);
    observations.runs.values_mut().for_each(|seen| seen.since = since);
    Pass { view, observations, taken: 0, has_commands: true }
}

impl Pass {
    fn seen(mut self, change: impl FnOnce(&mut Observation)) -> Self {
        change(self.observations.runs.values_mut().next().unwrap());
        self
    }

    fn input(&self) -> PlanInput<'_> {
        PlanInput {
            view: &self.view,
            observations: &self.observations,
            sample: None,
            watching_since: at(0),
            acknowledged: const { &BTreeSet::new() },
            interval: Span::seconds(10),
            can_repoll: self.has_commands,
            can_probe_effects: self.has_commands,
        }
    }

    /// The name of the planned task, or of its skip reason or write.
    fn step(&self) -> String {
        let name = match plan::plan(&self.input(), &self.view.runs[0], self.taken).into_task() {
            None => String::new(),
            Some(Task::Note(skip_reason, _)) => format!("{skip_reason:?}"),
            Some(Task::Write(act)) => format!("{act:?}"),
            Some(step) => format!("{step:?}"),
        };
        name.chars().take_while(char::is_ascii_alphabetic).collect()
    }
}

fn planned(scene: &Scene, settings: &str) -> String {
    pass(scene, settings, 240).step()
}

fn looping(detail: &str) -> Scene {
    let mut scene = beating(240);
    scene.steps([detail; 21], Span::seconds(30));
    scene.wait_beating(TICK);
    scene
}

#[test]
fn a_quiet_worker_is_noted_then_probed_once_then_recovered() {
    for (seconds, step) in [(59, ""), (60, "Late"), (120, "ProbeWorker"), (240, "Recover")] {
        assert_eq!(planned(&silent(seconds), ""), step);
    }
    assert_eq!(planned(&silent(120), "watch_probe=off"), "");
    assert_eq!(pass(&silent(120), "", 0).seen(|seen| seen.is_probed = true).step(), "");
    let noted = pass(&silent(60), "", 0).seen(|seen| seen.skip_reason = Some(SkipReason::Late));
    assert_eq!(noted.step(), "");
    let mut blocked = Scene::at(State::Blocked);
    blocked.wait(Span::seconds(120));
    assert_eq!(planned(&blocked, ""), "ProbeWorker");
}

#[test]
fn a_lease_is_taken_only_when_allowed_after_the_grace_and_under_the_cap() {
    let dead = silent(900);
    assert_eq!(planned(&dead, "watch_revoke=off"), "SwitchedOff");
    for (seen_for, taken, step) in
        [(239, 0, "Grace"), (240, 9, "Recover"), (241, 0, "Recover"), (240, 10, "Capped")]
    {
        assert_eq!(Pass { taken, ..pass(&dead, "", seen_for) }.step(), step);
    }
}

#[test]
fn a_mass_silence_holds_recovery_for_silence_hold() {
    for (since, step) in [(301, "MassSilence"), (300, "Recover"), (299, "Recover")] {
        let mut pass = pass(&silent(900), "", 240);
        pass.observations.silence =
            Some(MassSilence { since: at(since), workers: BTreeSet::new() });
        assert_eq!(pass.step(), step);
    }
}

#[test]
fn a_run_is_parked_after_its_recoveries_or_for_its_own_fingerprints() {
    let mut dead = silent(240);
    dead.recovered(3);
    assert_eq!(planned(&dead, "max_recoveries=4"), "Recover");
    assert_eq!(planned(&dead, ""), "Park");
    assert_eq!(planned(&dead, "watch_park=off"), "SwitchedOff");
    assert_eq!(planned(&looping(r#"{"fingerprint":1}"#), ""), "Park");
    assert_eq!(planned(&looping("1"), ""), "MarkStalled");
    let mut quick = beating(240);
    quick.steps([r#"{"fingerprint":1}"#; 21], Span::seconds(10));
    assert_eq!((quick.verdict(), planned(&quick, "").as_str()), (Verdict::Looping, ""));
}

#[test]
fn a_quiet_run_is_marked_once_and_parked_only_by_an_operators_limit() {
    let mut scene = beating(601);
    assert_eq!(planned(&scene, "watch_mark=off"), "Repoll");
    assert_eq!(planned(&scene, ""), "MarkStalled");
    mark(&mut scene);
    scene.wait_beating(Span::hours(3));
    assert_eq!(planned(&scene, ""), "Repoll");
    assert_eq!(planned(&scene, "park_after=4h"), "Repoll");
    assert_eq!(planned(&scene, "park_after=3h"), "Park");
    for act in [confirmed("1"), step(false, Some(Span::hours(1)))] {
        let scene = scene.clone().after([act]);
        assert_eq!(planned(&scene, ""), "ClearStalled");
    }
}

#[test]
fn a_worker_that_never_sent_a_heartbeat_keeps_its_lease() {
    let mut scene = silent(300);
    scene.facts.beat_summary.to_mut().newest = None;
    assert_eq!(planned(&scene, ""), "NoHeartbeats");
    scene.wait(Span::hours(1));
    assert_eq!(planned(&scene, ""), "MarkStalled");
}

#[test]
fn repolls_back_off() {
    let mut scene = beating(601);
    mark(&mut scene);
    for (last, step) in [(562, ""), (561, "Repoll")] {
        let polled =
            |seen: &mut Observation| (seen.repolls, seen.repolled_at) = (2, Some(at(last)));
        assert_eq!(pass(&scene, "", 0).seen(polled).step(), step);
    }
    assert_eq!(planned(&scene, "watch_repoll=off"), "");
    assert_eq!(Pass { has_commands: false, ..pass(&scene, "", 0) }.step(), "");
}

#[test]
fn a_record_that_cannot_be_trusted_is_left_alone() {
    for (mut scene, step) in [(silent(240), "Disagreement"), (silent(60), "")] {
        scene.facts.log.to_mut().has_gap = true;
        assert_eq!(planned(&scene, ""), step);
    }
    let mut scene = silent(240);
    scene.facts.log.to_mut().head = Some(Seq(1));
    assert_eq!(planned(&scene, ""), "Disagreement");
    scene.facts.keeps.log = false;
    assert_eq!(planned(&scene, ""), "Recover");
    scene.facts.row.token = Stored::Invalid("x".into());
    assert_eq!(planned(&scene, ""), "");
}

#[test]
fn an_unknown_effect_is_probed_with_back_off_and_only_so_often() {
    let mut scene = Scene::at(State::Unknown);
    assert_eq!(planned(&scene, "watch_reconcile=off"), "");
    assert_eq!(Pass { has_commands: false, ..pass(&scene, "", 0) }.step(), "");
    scene.operate(OperatorAct::Reconcile(found(Conclusion::Inconclusive)));
    for delay in [30, 60, 120] {
        assert_eq!(planned(&scene, ""), "ProbeEffect");
        let probed = WatchdogAct::Reconcile(found(Conclusion::Inconclusive));
        scene.send(by_watchdog(&scene, probed)).unwrap();
        scene.wait(Span::seconds(delay - 1));
        assert_eq!(planned(&scene, ""), "");
        scene.wait(Span::seconds(1));
    }
    assert_eq!(planned(&scene, ""), "");
    assert_eq!(planned(&scene, "max_probes=2"), "");
    scene.facts.effects.to_mut()[0].token = Some(Token(9));
    assert_eq!(planned(&scene, ""), "ProbeEffect", "those probes were of another call");
    scene.facts.effects.to_mut()[0].conflict = true;
    assert_eq!(planned(&scene, ""), "");
}

#[test]
fn a_probe_that_could_requeue_waits_for_a_request_that_is_still_on_its_way() {
    let mut scene = interrupted();
    scene.caller().child = Some(process(ProcessStatus::Gone));
    scene.wait(Span::seconds(29));
    assert_eq!(planned(&scene, ""), "");
    scene.wait(Span::seconds(1));
    assert_eq!(planned(&scene, ""), "ProbeEffect");
}

#[test]
fn only_a_process_whose_lease_was_taken_is_stale() {
    type Then = fn(&mut Scene);
    let cases: [(ProcessStatus, Then, usize); 6] = [
        (ProcessStatus::Running, |_| {}, 0),
        (ProcessStatus::Running, |scene| scene.work(release()), 0),
        (ProcessStatus::Running, |scene| scene.operate(REVOKE), 1),
        (ProcessStatus::Gone, |scene| scene.operate(REVOKE), 0),
        (ProcessStatus::Stopped, |scene| scene.facts.row.token = Stored::Valid(Token(2)), 1),
        (ProcessStatus::Running, |scene| scene.facts.row = Scene::queued().facts.row, 0),
    ];
    for (index, (status, then, count)) in cases.into_iter().enumerate() {
        let mut scene = Scene::executing().after([WorkerAct::Start(process(status))]);
        then(&mut scene);
        assert_eq!(stale_processes::of_run(&scene.facts).count(), count, "case {index}");
    }
}

#[test]
fn a_person_is_needed_once_the_watchdog_has_nothing_left_to_try() {
    let needs_person = |view| {
        let pass =
            Pass { view, observations: Observations::default(), taken: 0, has_commands: true };
        conditions::of_runs(&pass.input(), &BTreeSet::new())[0].needs_person
    };
    let (dead, mut marked, mut gapped) = (silent(240), beating(601), silent(240));
    let (mut died_again, repeating) = (silent(240), looping(r#"{"fingerprint":1}"#));
    mark(&mut marked);
    gapped.facts.log.to_mut().has_gap = true;
    died_again.recovered(3);
    for (scene, recoverable, unrecoverable) in [
        (&dead, "watch_park=off", "watch_revoke=off"),
        (&died_again, "watch_revoke=off", "watch_park=off"),
        (&marked, "park_after=1h", ""),
        (&marked, "park_after=1h", "park_after=1h watch_park=off"),
        (&repeating, "", "watch_park=off"),
        (&Scene::at(State::Unknown), "", "watch_reconcile=off"),
    ] {
        assert!(!needs_person(view(scene, recoverable)), "{recoverable}");
        assert!(needs_person(view(scene, unrecoverable)), "{unrecoverable}");
    }
    assert!(needs_person(view(&gapped, "")));
    let mut unfenced = dead.clone();
    unfenced.facts.row.token = Stored::Invalid("6f1c-uuid".into());
    assert!(needs_person(view(&unfenced, "")), "the watchdog can never write to it");
    assert!(needs_person(view(&looping("1"), "")));
    assert!(needs_person(SourceView { capabilities: PLAIN, ..view(&dead, "") }));
}

#[test]
fn a_mass_silence_stands_for_the_dead_runs_of_its_workers_only() {
    let worker = WorkerId::new("w");
    let count = |scene: Scene, silent: &[&WorkerId]| {
        conditions::of_runs(&pass(&scene, "", 0).input(), &silent.iter().copied().collect()).len()
    };
    assert_eq!(count(silent(240), &[]), 1);
    assert_eq!(count(silent(240), &[&worker]), 0);
    assert_eq!(count(beating(601), &[&worker]), 1);
    assert_eq!(count(beating(600), &[]), 0);
}
