//! The agents' formats are not ours, and their files may be damaged.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use serde_json::json;

use super::made_up::{Claude, world};
use crate::support::{CommandOutput, HOUR, binary};

#[test]
fn unknown_rows_and_half_a_line_are_passed_over() {
    let world = world();
    let session = Claude::working(&world, "api");
    session.append(b"\xff\xfe not a row\r\n\n");
    session.answer("Done.");
    (0..40).for_each(|_| session.row(json!({"type": "new-bookkeeping", "message": "text"})));
    session.append(r#"{"type":"user","mess"#);
    world.advance(HOUR);
    assert_eq!(session.verdict(), "waiting");
    world.run("stalled").exits(0);
}

#[test]
fn a_live_session_that_cannot_be_understood_is_never_green() {
    let renamed = json!({"type": "model-turn", "uuid": "1", "message": {"role": "assistant"}});
    let reshaped =
        json!({"type": "assistant", "timestamp": "2026-08-18T04:00:02Z", "message": {"parts": []}});
    let undated = json!({"type": "user", "message": {"content": "Go on."}});
    for rows in [
        format!("{renamed}\n"),
        format!("{reshaped}\n"),
        format!("{undated}\n"),
        "{\"v\":2}\n".repeat(3),
    ] {
        let world = world();
        let session = Claude::working(&world, "api");
        session.answer("Done.");
        session.append(&rows);
        assert_eq!(session.verdict(), "unreadable", "{rows}");
        world.run("stalled").exits(3).says(&format!("{}.jsonl", session.id));
    }
}

#[test]
fn a_transcript_that_was_emptied_or_replaced_by_a_pipe_or_a_link_is_named() {
    for change in
        [": > FILE", "rm FILE && mkfifo FILE", "mv FILE secret.json && ln -s ~/secret.json FILE"]
    {
        let world = world();
        let session = Claude::working(&world, "api");
        world.shell(&change.replace("FILE", session.transcript.to_str().unwrap())).exits(0);
        world.run("stalled").exits(3).says(&format!("{}.jsonl", session.id));
    }
}

#[test]
fn a_line_of_100_mb_is_named_and_hides_no_later_row() {
    let world = world();
    let session = Claude::working(&world, "api");
    let file = File::options().write(true).open(&session.transcript).unwrap();
    file.set_len(file.metadata().unwrap().len() + 100_000_000).unwrap();
    world.run("stalled").exits(3).says("has a line of over 16 MiB");
    session.append("\n");
    session.begin("sleep 9999");
    world.advance(HOUR);
    world.run("stalled").exits(1).says("which was passed over").says("sleep 9999");
}

#[test]
fn an_unreadable_folder_is_named_and_hides_no_other() {
    let world = world();
    let (hidden, _seen) = (Claude::working(&world, "hidden"), Claude::working(&world, "seen"));
    let folder = hidden.transcript.parent().unwrap();
    world.shell(&format!("cp {} runwatch && chmod -R a+rX .", binary().display())).exits(0);
    fs::set_permissions(folder, Permissions::from_mode(0o000)).unwrap();
    let mut command = world.program(world.path("runwatch"));
    // Permissions do not stop root.
    if nix::unistd::geteuid().is_root() {
        command.uid(65534);
    }
    command.arg("status");
    CommandOutput::of(command, "").exits(3).says("-src-hidden cannot be read").says("/src/seen");
    fs::set_permissions(folder, Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn no_file_of_keys_is_opened() {
    let world = world();
    let session = Claude::working(&world, "api");
    // To open a pipe that nobody writes to would never end.
    let keys = ".claude/.credentials.json .claude/sessions/1.abc.key .codex/auth.json .gemini/oauth_creds.json";
    world.shell(&format!("mkdir .codex .gemini && mkfifo {keys}")).exits(0);
    assert_eq!(session.verdict(), "ok");
}

#[test]
fn text_from_a_transcript_stays_text_and_keeps_no_password() {
    let world = world();
    let session = Claude::working(&world, "api");
    let text = "\u{1b}[2J\u{202e} <img src=x> | [a](b) postgres://ann:hunter2@db/app";
    session.prompt(text);
    (0..9).for_each(|_| session.call(text, Err(text)));
    let id = &session.id;
    for line in [
        "stalled".to_owned(),
        "status".to_owned(),
        format!("status {id}"),
        format!("history {id}"),
        format!("history {id} -o markdown"),
        format!("history {id} -o jsonl"),
    ] {
        let shown = world.run(&line).says("[2J").stdout;
        assert!(
            !shown.contains(['\u{1b}', '\u{202e}']) && !shown.contains("hunter2"),
            "{line}: {shown}"
        );
    }
    let report = world.run(&format!("history {id} -o markdown")).stdout;
    let outside_code = report.lines().flat_map(|line| line.split('`').step_by(2));
    assert!(!String::from_iter(outside_code).contains("<img"), "{report}");
}

#[test]
fn a_stub_that_an_agent_left_and_a_workflows_journal_are_no_damage() {
    let world = world();
    let session = Claude::working(&world, "api");
    let journal =
        format!(".claude/projects/-src-api/{}/subagents/workflows/1/journal.jsonl", session.id);
    for name in [journal.as_str(), ".claude/projects/-src-api/stub.jsonl"] {
        world.write(name, "{\"type\":\"file-history-snapshot\"}\n");
    }
    world.run("stalled").exits(0).says("1 session");
}
