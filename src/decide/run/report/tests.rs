use super::*;
use crate::decide::scene::*;
use crate::model::WarningCode::*;

fn report(scene: &Scene, access: Access) -> RunReport {
    run(RunSource::new(&Source::at("d"), access), &scene.facts, scene.now, &scene.policy)
}

/// Each command up to its fence, without `runwatch` and the database.
fn brief(commands: &[CommandLine]) -> Vec<String> {
    let shorten = |line: String| {
        line.split(" --expect").next().unwrap().replace("runwatch ", "").replace(" --db d", "")
    };
    commands.iter().map(|command| shorten(command.to_string())).collect()
}

#[test]
fn each_flaw_of_the_record_has_its_warning() {
    type Flaw = fn(&mut Facts);
    let cases: [(State, Flaw, &[WarningCode]); 15] = [
        (State::Executing, |_| {}, &[]),
        (State::Executing, |facts| facts.keeps.log = false, &[NoLog]),
        (State::Executing, |facts| facts.row.seq = Stored::Valid(Seq(1)), &[LogBehindRow]),
        (State::Executing, |facts| facts.log.to_mut().head = Some(Seq(1)), &[LogAheadOfRow]),
        (State::Executing, |facts| facts.log.to_mut().has_gap = true, &[LogGap]),
        (State::Executing, |facts| facts.owner = None, &[NoOwner]),
        (State::Executing, |facts| facts.keeps.beats = false, &[]),
        (
            State::Executing,
            |facts| (facts.keeps.beats, facts.beat_summary, facts.record) = Default::default(),
            &[NoHeartbeats],
        ),
        (
            State::Executing,
            |facts| facts.beat_summary.to_mut().future = Some(Time::MAX),
            &[FutureBeat],
        ),
        (
            State::Executing,
            |facts| facts.beat_summary.to_mut().invalid = Some("x".into()),
            &[BadBeat],
        ),
        (State::Executing, |facts| facts.row.token = Stored::Invalid("x".into()), &[BadToken]),
        (State::Queued, |facts| facts.keeps.beats = false, &[]),
        (State::Queued, |facts| facts.row.not_before = Stored::Valid(Time::MAX), &[]),
        (
            State::Queued,
            |facts| (facts.row.created_at, facts.row.updated_at) = Default::default(),
            &[NoTime],
        ),
        (State::Unknown, |facts| facts.effects.to_mut()[0].conflict = true, &[EffectConflict]),
    ];
    for (place, (state, flaw, expected)) in cases.into_iter().enumerate() {
        let mut scene = Scene::at(state);
        flaw(&mut scene.facts);
        let warnings = report(&scene, ADOPTED).warnings;
        let codes: Vec<_> = warnings.iter().map(|warning| warning.code).collect();
        assert_eq!(codes, expected, "case {place}");
    }
}

#[test]
fn a_write_is_suggested_only_where_it_can_be_made() {
    let mut scene = Scene::executing();
    (0..20).for_each(|_| scene.work(confirmed("1")));
    for (access, expected) in [
        (ADOPTED, &["pause r"][..]),
        (PLAIN, &["init", "pause r"]),
        (MAPPED, &["history r"]),
        (SNAPSHOT, &["history r"]),
    ] {
        assert_eq!(brief(&report(&scene, access).next), expected);
    }
    let mut scene = Scene::at(State::Blocked);
    assert_eq!(brief(&report(&scene, ADOPTED).next), ["history r"]);
    scene.work(release());
    assert_eq!(brief(&report(&scene, ADOPTED).next), ["resume r"]);
}

#[test]
fn an_effect_is_offered_each_outcome_with_the_flags_that_it_needs() {
    let offered = |scene: &Scene| {
        let source = Source::at("d");
        let place = RunSource::new(&source, ADOPTED);
        let commands = effects(place, &scene.facts, scene.now, &scene.policy)
            .into_iter()
            .flat_map(|effect| brief(&effect.next));
        commands.map(|line| line.replace("reconcile r --outcome ", "")).collect::<Vec<_>>()
    };
    let mut scene = Scene::at(State::Unknown);
    assert_eq!(offered(&scene), ["applied --then pause", "not-applied --owner-stopped"]);
    scene.operate(OperatorAct::Cancel);
    assert_eq!(offered(&scene), ["applied", "not-applied --owner-stopped"]);

    let mut scene = Scene::executing();
    scene.work(begin("pay"));
    assert!(offered(&scene).is_empty(), "its worker may still report it");
    scene.operate(REVOKE);
    assert_eq!(
        offered(&scene),
        ["applied --effect pay", "not-applied --effect pay --owner-stopped"]
    );
    scene.operate(OperatorAct::Reconcile(found(Conclusion::NotApplied)));
    assert!(offered(&scene).is_empty());
    scene.refusal(Command::Worker { token: Token(1), act: end("pay", Outcome::Applied) });
    assert_eq!(brief(&report(&scene, ADOPTED).next), ["reconcile r"]);
    scene.claim();
    scene.operate(REVOKE);
    assert_eq!(
        offered(&scene),
        ["applied --effect pay --amend", "not-applied --effect pay --amend --owner-stopped",],
        "the unnamed effect can only be settled last"
    );
}
