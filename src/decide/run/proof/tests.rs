use super::{death, to_park};
use crate::decide::scene::*;
use crate::model::*;

fn is_dead(scene: &Scene) -> bool {
    assert_eq!(scene.verdict(), Verdict::Dead);
    death(&scene.facts, &scene.judged(), None, scene.now, &scene.policy).is_some()
}

fn parking(scene: &Scene) -> Option<ParkProof> {
    to_park(&scene.facts, &scene.judged(), None, scene.now, &scene.policy)
}

#[test]
fn silence_proves_a_death_only_after_heartbeats_or_a_promise_of_them() {
    for (promise, works_on_unheard, is_proved) in [
        (None, false, true),
        (None, true, false),
        (Some(HeartbeatPromise::Every(Span::minutes(1))), true, true),
    ] {
        let mut scene = promising(promise);
        scene.wait(Span::seconds(if works_on_unheard { 240 } else { 239 }));
        scene.work(confirmed("1"));
        scene.wait(Span::minutes(5));
        assert_eq!(is_dead(&scene), is_proved, "{promise:?} {works_on_unheard}");
    }
}

#[test]
fn retries_prove_a_stall_only_past_the_budget_and_with_no_excuse() {
    let retried = |seconds, times| beating(seconds).after(vec![step(true, None); times]);
    assert_eq!(parking(&retried(601, 3)), None);
    assert_eq!(parking(&retried(600, 4)), None);
    assert_eq!(parking(&retried(601, 4)), Some(ParkProof::Retries { count: 4 }));
    let excused = retried(601, 4).after([step(true, Some(Span::hours(1)))]);
    assert_eq!(parking(&excused), None);
}

#[test]
fn of_a_retry_count_that_plain_sql_keeps_only_the_rise_is_evidence() {
    let mut scene = beating(601);
    scene.facts.row.retry_count = Some(40);
    assert_eq!(parking(&scene), None);
    mark(&mut scene);
    scene.facts.row.retry_count = Some(43);
    assert_eq!(parking(&scene), None);
    scene.facts.row.retry_count = Some(44);
    assert_eq!(parking(&scene), Some(ParkProof::Retries { count: 4 }));
}

#[test]
fn a_loop_is_proved_by_explicit_fingerprints_that_keep_coming() {
    let looped = |detail, times| {
        let mut scene = Scene::executing();
        scene.steps(vec![detail; times], Span::seconds(10));
        scene.wait_beating(Span::hours(1));
        assert_eq!(scene.verdict(), Verdict::Looping);
        parking(&scene)
    };
    let explicit = r#"{"fingerprint":1}"#;
    assert_eq!(looped(explicit, 61), Some(ParkProof::Loop { repeats: 60 }));
    assert_eq!(looped(explicit, 60), None, "it stopped repeating within stall_after");
    assert_eq!(looped(r#"{"status":"pending"}"#, 100), None);
}

#[test]
fn a_deadline_or_a_running_call_outweighs_a_claim_that_no_heartbeat_followed() {
    let child = Some(process(ProcessStatus::Running));
    let call = WorkerAct::BeginEffect { key: EffectKey::new("pay"), detail: None, child };
    for act in [step(false, Some(Span::hours(1))), call] {
        for has_beaten in [false, true] {
            let mut scene = Scene::executing().after([act.clone()]);
            scene.wait_beating(Span::seconds(has_beaten.into()));
            scene.wait(Span::minutes(30));
            assert_eq!(is_dead(&scene), has_beaten, "{act:?}");
        }
    }
}
