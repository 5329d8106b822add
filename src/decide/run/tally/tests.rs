use super::*;
use crate::decide::scene::*;

fn give_back(scene: &mut Scene, retry_in: Span) {
    scene.work(WorkerAct::Release { reason: Note::new("429"), retry_in: Some(retry_in) });
}

#[test]
fn transitions_are_read_only_where_one_may_follow_the_last_progress() {
    let since = |scene: &Scene| {
        since(&Facts { adopted_at: Some(at(0)), ..scene.facts.clone() }, &scene.policy)
    };
    let mut scene = Scene::executing();
    scene.steps(["1", "2"], TICK);
    assert_eq!((since(&scene), since(&Scene::queued())), (None, None));
    let waited = scene.clone().after([block("approval"), WorkerAct::Unblock]);
    scene.work(release());
    assert_eq!((since(&scene), since(&waited)), (Some(Seq(2)), Some(Seq(2))));
}

#[test]
fn a_step_that_is_redone_on_each_claim_resets_no_count() {
    let attempts = |detail: fn(usize) -> String| {
        let mut scene = Scene::executing();
        let attempt = |n| {
            scene.work(confirmed(&detail(n)));
            give_back(&mut scene, Span::ZERO);
            scene.wait(Span::minutes(1));
            scene.claim();
            (scene.judged().tally.claims, scene.verdict())
        };
        ((0..6).map(attempt).collect::<Vec<_>>(), scene.summary())
    };
    let (same, summary) = attempts(|_| "1".to_owned());
    let (ok, churning) = (Verdict::Ok, Verdict::Churning);
    assert_eq!(same, [(1, ok), (1, ok), (1, ok), (4, ok), (5, churning), (6, churning)]);
    assert!(summary.ends_with("last given back: 429"), "{summary}");
    assert_eq!(attempts(|n| n.to_string()).0, [(1, ok); 6]);
}

#[test]
fn a_second_back_off_with_nothing_new_is_a_wait_until_a_revoke() {
    let (mut scene, delay) = (Scene::executing(), Span::minutes(5));
    let round = |scene: &mut Scene| {
        give_back(scene, delay);
        let waited = scene.judged().waited;
        scene.wait(delay);
        scene.claim();
        waited
    };
    assert_eq!([(); 3].map(|()| round(&mut scene)), [None, Some(delay), Some(delay.times(2))]);
    let mut moved = scene.clone().after([confirmed("1")]);
    assert_eq!(round(&mut moved), None);
    scene.operate(OperatorAct::Revoke { retry_safe: true });
    assert_eq!(scene.judged().waited, Some(Span::ZERO));
    scene.claim();
    assert_eq!([(); 2].map(|()| round(&mut scene)), [None, Some(delay)]);
}
