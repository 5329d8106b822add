//! The configuration file: where it is found, what outranks it, and its error messages.

use serde_json::json;

use super::plain;
use crate::support::{CommandOutput, World, assert_has};

const FLEET: &str =
    "slots = 8\n\n[sources.api]\ndb = \"api.db\"\n\n[sources.web]\ndb = \"~/web.db\"\n";

fn world() -> World {
    let mut world = World::new();
    world.db = String::new();
    plain(&world, "etc/api.db");
    plain(&world, "web.db");
    world
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let world = world();
    let utf16 = format!("\u{feff}{FLEET}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        FLEET.to_owned(),
        format!("\u{feff}{}", FLEET.replace('\n', "\r\n")),
        FLEET.replace('\n', "\r"),
        FLEET.replace('\n', " \t\n  ").replace("\"api.db\"", "\" api.db \""),
        FLEET.replace('8', "\"8\""),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        world.write("etc/fleet.toml", bytes);
        let expected = json!({"sources": ["api", "web"], "fleet": {"slots": 8}});
        assert_has(&world.ok("status --config etc/fleet.toml"), expected);
    }
}

#[test]
fn an_error_names_the_file_the_line_and_the_key() {
    let world = world();
    for (text, said) in [
        ("\nslot = 8", "c.toml:2: unknown key `slot`; did you mean `slots`?"),
        ("[sources.a]\ndb = 'a'\nrun = 'x'", "c.toml:3: unknown key `run`; did you mean `runs`?"),
        ("[sources.a]\ndb = 'a'\nslots = 2", "c.toml:3: unknown key `slots`"),
        ("stall_after = '20m'", "runwatch policy set"),
        ("slots = -1", "c.toml:1: `slots`: expected a whole number"),
        ("timeout = 30", "c.toml:1: `timeout`: expected a duration in quotes"),
        ("\n\n[sources.a]\n", "c.toml:3: `[sources.a]`: missing field `db`"),
        ("[sources]\na = 'a.db'", "c.toml:2: `a`: expected a table such as [sources.NAME]"),
        ("[[sources]]\ndb = 'a.db'", "[sources.NAME]"),
        (
            "[sources.a]\ndb = 'a'\nprogress = 'x'",
            "c.toml:1: `[sources.a]`: a mapping needs a `runs` query",
        ),
        ("[sources.a]\ndb = 'a'\nstates.busy = 'EXECUTNG'", "did you mean `EXECUTING`?"),
        ("timeout = \u{201c}5s\u{201d}", "has the character '\u{201c}'"),
        ("slots\u{a0}= 1", r"has the character '\u{a0}'"),
        ("```toml\nslots = 1\n```", "has the character '`'"),
    ] {
        world.write("c.toml", text);
        world.run("status --config c.toml").exits(2).says(said);
    }
    world.run("status --config none.toml").exits(2).says("none.toml cannot be opened");
}

#[test]
fn an_error_never_quotes_a_password() {
    let world = world();
    for text in
        ["[sources]\na = 'postgres://u:hunter2@h/d'", "[sources.a]\ndb = postgres://u:hunter2@h/d"]
    {
        world.write("c.toml", text);
        assert!(!world.run("status --config c.toml").exits(2).stderr.contains("hunter2"));
    }
}

#[test]
fn flags_outrank_the_environment_which_outranks_the_users_file() {
    let world = world();
    world.write("etc/fleet.toml", FLEET);
    world.write(".config/runwatch/config.toml", "slots = 3\n[sources.own]\ndb = '~/web.db'");
    for (variables, flags, sources, slots) in [
        (vec![], "", json!(["own"]), json!(3)),
        (vec![], "--slots 5", json!(["own"]), json!(5)),
        (vec![("RUNWATCH_CONFIG", "etc/fleet.toml")], "", json!(["api", "web"]), json!(8)),
        (vec![("RUNWATCH_DB", "web.db")], "", json!(["web.db"]), json!(null)),
        (
            vec![("RUNWATCH_DB", "web.db")],
            "--config etc/fleet.toml",
            json!(["api", "web"]),
            json!(8),
        ),
        (
            vec![("RUNWATCH_DB", "web.db")],
            "--config etc/fleet.toml --db api",
            json!(["api"]),
            json!(null),
        ),
    ] {
        let mut command = world.command(&format!("status -o json {flags}"));
        command.envs(variables);
        let answer = CommandOutput::of(command, "").exits(0).json();
        assert_has(&answer, json!({"sources": sources, "fleet": {"slots": slots}}));
    }
}

#[test]
fn the_working_directory_is_never_searched() {
    let world = world();
    for name in ["config.toml", "runwatch.toml", ".runwatch.toml"] {
        world.write(name, "[sources.planted]\ndb = 'web.db'");
    }
    assert_eq!(world.json(3, "status")["sources"], json!(["runwatch.db"]));
}

#[test]
fn a_configured_glob_starts_at_the_file_and_counts_its_matches() {
    let world = world();
    plain(&world, "odd [1]/repos/a.db");
    world.write("odd [1]/c.toml", "min_sources = 2\n[sources.repos]\ndb = 'repos/*.db'");
    let answer = world.json(3, "status --config 'odd [1]/c.toml'");
    assert_eq!(answer["sources"], json!(["repos:odd [1]/repos/a.db"]));
    assert_eq!(answer["problems"][0]["error"], "found 1 of at least 2 expected sources");
}

#[test]
fn a_secret_on_a_broken_line_is_not_quoted() {
    let world = World::initialised();
    for line in ["routing_key \"c2VjcmV0\"", "c2VjcmV0", "token \"c2VjcmV0==\"", "c2VjcmV0=="] {
        world.write("c.toml", line);
        let ran = world.run("status --config c.toml").says("c.toml:1:");
        assert!(!ran.stderr.contains("c2VjcmV0"), "{}", ran.stderr);
    }
}

#[test]
fn an_adopted_database_has_no_other_meaning_for_a_final_state() {
    let world = World::initialised();
    world.write("c.toml", "[sources.s]\ndb = 'runs.db'\nstates.failed = 'BLOCKED'");
    world.run("stalled --config c.toml --db s").exits(3).says("FAILED is always final");
}
