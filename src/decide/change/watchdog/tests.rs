use crate::decide::scene::*;
use crate::model::*;

fn changes(scene: &mut Scene, act: WatchdogAct) -> Result<bool, Code> {
    scene.send(by_watchdog(scene, act)).map(|answer| answer.changed).map_err(|error| error.code)
}

fn recover() -> WatchdogAct {
    WatchdogAct::Recover(DeathProof::HeartbeatsStopped { since: at(0) })
}

#[test]
fn only_a_dead_run_is_recovered_and_each_recovery_doubles_its_delay() {
    assert_eq!(changes(&mut silent(239), recover()), Err(Code::Fenced));
    for (recoveries, delay) in [(0, 30), (2, 120), (7, 3840), (8, 3840)] {
        let mut scene = silent(240);
        scene.policy.retry_safe = true;
        scene.recovered(recoveries);
        assert_eq!(changes(&mut scene, recover()), Ok(true));
        assert_eq!(scene.facts.row.not_before.valid(), Some(at(240 + delay)));
    }
}

#[test]
fn a_mark_needs_a_working_run_that_is_stalled_or_was_seen_to_stand_still() {
    let since = |seconds| WatchdogAct::MarkStalled { still_since: at(seconds) };
    assert_eq!(changes(&mut beating(600), since(0)), Err(Code::Fenced));
    assert_eq!(changes(&mut beating(600), since(-1)), Ok(true));
    assert_eq!(changes(&mut beating(601), since(601)), Ok(true));
    assert_eq!(changes(&mut Scene::at(State::Blocked), since(-601)), Err(Code::Fenced));
    let mut excused = Scene::executing().after([step(false, Some(Span::hours(1)))]);
    assert_eq!(changes(&mut excused, since(-601)), Err(Code::Fenced));
}

#[test]
fn a_stall_is_marked_once() {
    let mut scene = beating(601);
    for is_new in [true, false, false] {
        let mark = WatchdogAct::MarkStalled { still_since: at(0) };
        assert_eq!(changes(&mut scene, mark), Ok(is_new));
        scene.wait_beating(Span::hours(1));
    }
}

#[test]
fn a_mark_is_cleared_only_after_progress_or_a_deadline() {
    let mut scene = beating(601);
    assert_eq!(changes(&mut scene, WatchdogAct::ClearStalled), Ok(false));
    mark(&mut scene);
    assert_eq!(changes(&mut scene, WatchdogAct::ClearStalled), Err(Code::Fenced));
    for act in [confirmed("1"), step(false, Some(Span::hours(1)))] {
        let mut scene = scene.clone().after([act]);
        assert_eq!(changes(&mut scene, WatchdogAct::ClearStalled), Ok(true));
        assert_eq!(scene.facts.record.stall, None);
    }
}

#[test]
fn a_proof_is_checked_again_under_the_lock_and_goes_into_the_audit_log() {
    let park = || WatchdogAct::Park(ParkProof::Retries { count: 4 });
    assert_eq!(changes(&mut beating(9000), park()), Err(Code::Fenced));
    assert_eq!(changes(&mut Scene::queued(), park()), Err(Code::Fenced));
    let mut never_beat = silent(9000);
    never_beat.facts.beat_summary.to_mut().newest = None;
    assert_eq!(never_beat.verdict(), Verdict::Dead);
    assert_eq!(changes(&mut never_beat, recover()), Err(Code::Fenced));

    let mut scene = beating(601);
    scene.policy.retry_safe = true;
    (0..4).for_each(|_| scene.work(step(true, None)));
    assert_eq!(changes(&mut scene, park()), Ok(true));
    assert_eq!(scene.verdict(), Verdict::Parked);
    let evidence = scene.writes.audit.unwrap().evidence.unwrap().value();
    assert_eq!(evidence["proof"], serde_json::json!({"retries": {"count": 4}}));
}

#[test]
fn a_watchdog_that_saw_an_older_fence_is_refused() {
    let mut scene = Scene::executing();
    let recover = by_watchdog(&scene, recover());
    scene.work(confirmed("1"));
    scene.wait(Span::seconds(240));
    assert_eq!(scene.verdict(), Verdict::Dead);
    assert_eq!(scene.refusal(recover), Code::Fenced);
}
