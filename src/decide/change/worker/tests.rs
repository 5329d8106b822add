use crate::decide::scene::*;
use crate::model::*;

#[test]
fn a_lease_records_who_claimed_it() {
    let (mut scene, incarnation) = (Scene::queued(), Some(Incarnation::new("first")));
    let claim = Claim { incarnation: incarnation.clone(), ..claim(Phase::Executing) };
    scene.send(Command::Claim(claim)).unwrap();
    let owner = &scene.facts.lease().unwrap().owner;
    assert_eq!((&owner.worker, &owner.incarnation), (&Some(WorkerId::new("w")), &incarnation));
}

#[test]
fn a_key_may_be_sent_again_only_with_the_same_progress() {
    let key = Some(ProgressKey::new("k"));
    let keyed = |kind| WorkerAct::Progress { kind, detail: None, key: key.clone(), to: None };
    let mut scene = Scene::executing().after([keyed(Kind::DiffValidated)]);
    scene.lookups.seen_digest = scene.writes.key.take().map(|(_, digest)| digest);
    assert!(!scene.send(scene.by_owner(keyed(Kind::DiffValidated))).unwrap().changed);
    assert_eq!(scene.refusal(scene.by_owner(keyed(Kind::DeliveryConfirmed))), Code::Refused);
}
