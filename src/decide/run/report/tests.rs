use super::*;
use crate::decide::scene::*;
use crate::model::WarningCode::*;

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
    use State::{Executing, Queued, Unknown};
    let cases: [(State, Flaw, &[WarningCode]); 15] = [
        (Executing, |_| {}, &[]),
        (Executing, |it| it.keeps.log = false, &[NoLog]),
        (Executing, |it| it.row.seq = Stored::Valid(Seq(1)), &[LogBehindRow]),
        (Executing, |it| it.log.to_mut().head = Some(Seq(1)), &[LogAheadOfRow]),
        (Executing, |it| it.log.to_mut().has_gap = true, &[LogGap]),
        (Executing, |it| it.owner = None, &[NoOwner]),
        (Executing, |it| it.keeps.beats = false, &[]),
        (
            Executing,
            |it| (it.keeps.beats, it.beat_summary, it.record) = Default::default(),
            &[NoHeartbeats],
        ),
        (Executing, |it| it.beat_summary.to_mut().future = Some(Time::MAX), &[FutureBeat]),
        (Executing, |it| it.beat_summary.to_mut().invalid = Some("x".into()), &[BadBeat]),
        (Executing, |it| it.row.token = Stored::Invalid("x".into()), &[BadToken]),
        (Queued, |it| it.keeps.beats = false, &[]),
        (Queued, |it| it.row.not_before = Stored::Valid(Time::MAX), &[]),
        (Queued, |it| (it.row.created_at, it.row.updated_at) = Default::default(), &[NoTime]),
        (Unknown, |it| it.effects.to_mut()[0].conflict = true, &[EffectConflict]),
    ];
    for (index, (state, flaw, expected)) in cases.into_iter().enumerate() {
        let mut scene = Scene::at(state);
        flaw(&mut scene.facts);
        let warnings = scene.report(ADOPTED).warnings;
        let codes: Vec<_> = warnings.iter().map(|warning| warning.code).collect();
        assert_eq!(codes, expected, "case {index}");
    }
}

#[test]
fn a_write_is_suggested_only_where_it_can_be_made() {
    let scene = repeating();
    for (capabilities, expected) in [
        (ADOPTED, &["pause r"][..]),
        (PLAIN, &["init", "pause r"]),
        (MAPPED, &["history r"]),
        (SNAPSHOT, &["history r"]),
    ] {
        assert_eq!(brief(&scene.report(capabilities).next), expected);
    }
    let mut scene = Scene::at(State::Blocked);
    assert_eq!(brief(&scene.report(ADOPTED).next), ["history r"]);
    scene.work(release());
    assert_eq!(brief(&scene.report(ADOPTED).next), ["resume r"]);
}

#[test]
fn an_effect_is_offered_each_outcome_with_the_flags_that_it_needs() {
    let offered = |scene: &Scene| {
        let source = Source::at("d");
        let target = RunSource::new(&source, ADOPTED);
        let reports = effects(target, &scene.facts, scene.now, &scene.policy);
        let commands = reports.iter().flat_map(|effect| brief(&effect.next));
        commands.map(|line| line.replace("reconcile r --outcome ", "")).collect::<Vec<_>>()
    };
    let mut scene = Scene::at(State::Unknown);
    assert_eq!(offered(&scene), ["applied --then pause", "not-applied --owner-stopped"]);
    scene.operate(OperatorAct::Cancel);
    assert_eq!(offered(&scene), ["applied", "not-applied --owner-stopped"]);

    let mut scene = paying();
    assert!(offered(&scene).is_empty(), "its worker may still report it");
    scene.operate(REVOKE);
    assert_eq!(
        offered(&scene),
        ["applied --effect pay", "not-applied --effect pay --owner-stopped"]
    );
    scene.operate(OperatorAct::Reconcile(found(Conclusion::NotApplied)));
    assert!(offered(&scene).is_empty());
    scene.refusal(late(Outcome::Applied));
    assert_eq!(brief(&scene.report(ADOPTED).next), ["reconcile r"]);
    scene.claim();
    scene.operate(REVOKE);
    assert_eq!(
        offered(&scene),
        ["applied --effect pay --amend", "not-applied --effect pay --amend --owner-stopped",],
        "the unnamed effect can only be settled last"
    );
}
