use super::{acts, is_fresh_start, waits_for_person};
use crate::decide::change::worker;
use crate::decide::scene::*;
use crate::model::HookKind::*;
use crate::model::*;

/// `word` is both the tool and the cause.
fn event(kind: HookKind, word: &str) -> HookEvent {
    let word = Some(word.to_owned()).filter(|word| !word.is_empty());
    let (session, content) = ("s".to_owned(), CallContent::Digest("f".to_owned()));
    HookEvent { kind, session, tool: word.clone(), call: None, cause: word, content }
}

/// Makes the writes, and names them.
fn hear_as(scene: &mut Scene, event: HookEvent, owns_lease: bool, is_named: bool) -> String {
    let mut names = Vec::new();
    for act in acts(&event, "f", &scene.facts, owns_lease, is_named) {
        names.push(match &act {
            WorkerAct::Step { retry: true, .. } | WorkerAct::FailCall { .. } => "retry".to_owned(),
            WorkerAct::Finish { ending, .. } => format!("{ending:?}"),
            act => worker::name(act).to_owned(),
        });
        scene.work(act);
    }
    names.join(" ")
}

/// Each script is heard by a run in `state`, and its last event must make the given writes.
#[track_caller]
fn check(state: State, scripts: &[(&[(HookKind, &str)], &str)]) {
    for (script, expected) in scripts {
        let mut scene = Scene::at(state);
        let mut last = String::new();
        for (kind, word) in *script {
            last = hear_as(&mut scene, event(*kind, word), true, true);
        }
        assert_eq!(last, *expected, "{script:?}");
    }
}

#[test]
fn only_a_tools_result_is_progress() {
    check(
        State::Executing,
        &[
            (&[(SessionStart, "startup")], "step"),
            (&[(SessionStart, "compact")], ""),
            (&[(PreToolUse, "Bash"), (PreToolUse, "Bash")], "step"),
            (&[(PostToolUse, "Bash")], "progress"),
            (&[(PostToolUseFailure, "Bash")], "retry"),
            (&[(PostToolUseFailure, "Bash"), (PreToolUse, "Bash")], ""),
            (&[(PostToolUseFailure, "Bash"), (PreToolUse, "Read")], "step"),
        ],
    );
    check(State::Planning, &[(&[(PostToolUse, "Bash")], "step")]);
}

#[test]
fn a_question_blocks_the_run_until_it_is_answered() {
    let asked = (PermissionRequest, "Bash");
    check(
        State::Executing,
        &[
            (&[(PreToolUse, "AskUserQuestion")], "step block"),
            (&[(Notification, "auth_success")], ""),
            (&[(Notification, "idle_prompt")], "block"),
            (&[(Notification, "idle_prompt"), (PostToolUse, "Read")], "unblock progress"),
            (&[asked, (Notification, "idle_prompt")], ""),
            (&[asked, (SessionStart, "startup")], ""),
            (&[asked, (UserPromptSubmit, "")], "unblock step"),
            (&[asked, (PostToolUse, "Bash")], "unblock progress"),
            (&[asked, (PostToolUse, "Read")], "unblock progress block"),
        ],
    );
    let mut scene = Scene::executing();
    hear_as(&mut scene, event(PermissionRequest, "Bash"), true, true);
    assert!(waits_for_person(&scene.facts));
}

#[test]
fn the_agents_own_blocker_outlasts_every_event() {
    check(
        State::Blocked,
        &[
            (&[(UserPromptSubmit, "")], ""),
            (&[(PostToolUse, "Bash")], "unblock progress block"),
            (&[(SessionEnd, "")], "release"),
        ],
    );
    let mut scene = Scene::at(State::Blocked);
    assert!(!waits_for_person(&scene.facts));
    assert_eq!(hear_as(&mut scene, event(SessionEnd, ""), false, true), "");
}

#[test]
fn a_sessions_end_finishes_only_a_run_that_is_its_own_and_is_over() {
    check(
        State::Executing,
        &[
            (&[(SessionEnd, "logout")], "Succeeded"),
            (&[(StopFailure, "rate_limit"), (SessionEnd, "logout")], "Failed"),
            (&[(SessionEnd, "clear")], "release"),
        ],
    );
    let mut scene = Scene::executing();
    assert_eq!(hear_as(&mut scene, event(SessionEnd, ""), false, true), "");
    assert_eq!(hear_as(&mut scene.clone(), event(SessionEnd, "clear"), true, false), "Succeeded");
    scene.work(begin("pay"));
    assert_eq!(hear_as(&mut scene, event(SessionEnd, ""), true, false), "release");
}

#[test]
fn only_a_person_makes_a_fresh_start() {
    assert!(is_fresh_start(&event(UserPromptSubmit, "user")));
    assert!(!is_fresh_start(&event(UserPromptSubmit, "system")));
    assert!(!is_fresh_start(&event(Stop, "")));
}
