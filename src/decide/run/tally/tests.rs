use super::*;
use crate::decide::scene::*;

#[test]
fn claims_are_counted_back_to_the_boundary_or_a_resume() {
    let mut scene = Scene::executing();
    (0..2).for_each(|_| scene.work(confirmed("1")));
    assert_eq!(since(&scene.facts), None, "no claim can have followed the boundary");
    scene.work(release());
    assert_eq!((since(&scene.facts), since(&Scene::queued().facts)), (Some(Seq(2)), None));
    let tally = |newest_first: &[Action]| {
        let mut tally = Tally::default();
        newest_first.iter().all(|action| count(&mut tally, *action));
        tally
    };
    let actions =
        [Action::SqlClaim, Action::Recover, Action::Claim, Action::Enqueue, Action::Claim];
    assert_eq!(tally(&actions), Tally { claims: 2, recoveries: 1 });
    assert_eq!(tally(&[Action::Resume, Action::Claim]), Tally::default());
}
