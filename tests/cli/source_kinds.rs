//! Every operator's command, on every kind of source, on SQLite and on PostgreSQL.
#![cfg(feature = "postgres")]

mod commands;
mod source;

use std::panic::{AssertUnwindSafe, catch_unwind};

use self::source::{Kind, Source};
use crate::common::database::changed_tables;
use crate::support::{Store, World};

/// What each command does on each kind of source. Both stores behave alike.
///
/// `works` is checked by the command's effect. Any other cell is a refusal, which must change
/// nothing, and names the next step that the refusal gives:
///
/// - `init`: adopt the database. The command then works.
/// - `live`: use the live database instead of its snapshot. The command works there.
/// - `config`: put the setting into the configuration, where it then counts.
/// - `owner`: use the tools of the system that owns the tables.
/// - `read`: the source needs nothing; read it.
const TABLE: &str = "
    command              | own   | adopted | plain | mapped | engine | snapshot
    status               | works | works   | works | works  | works  | works
    status RUN           | works | works   | works | works  | works  | works
    status --at          | works | works   | works | works  | works  | works
    stalled              | works | works   | works | works  | works  | works
    stalled --at         | works | works   | works | works  | works  | works
    history              | works | works   | works | works  | works  | works
    history RUN          | works | works   | works | works  | works  | works
    lease show           | works | works   | works | works  | works  | works
    reconcile            | works | works   | works | works  | works  | works
    policy show          | works | works   | works | works  | works  | works
    policy suggest       | works | works   | works | works  | works  | works
    map                  | works | works   | works | works  | works  | works
    doctor               | works | works   | works | works  | works  | works
    snapshot             | works | works   | works | works  | works  | works
    watch --once         | works | works   | works | works  | works  | works
    ack                  | works | works   | works | works  | works  | works
    lease extend         | works | works   | init  | works  | works  | live
    lease revoke         | works | works   | init  | works  | works  | live
    reconcile --outcome  | works | works   | init  | works  | works  | live
    reconcile --probe    | works | works   | init  | works  | works  | live
    pause                | works | works   | init  | works  | works  | live
    resume               | works | works   | init  | works  | works  | live
    cancel               | works | works   | init  | works  | works  | live
    retry                | works | works   | init  | works  | works  | live
    enqueue              | works | works   | init  | owner  | owner  | live
    policy set           | works | works   | init  | config | config | live
    policy unset         | works | works   | init  | config | config | live
    prune                | works | works   | init  | works  | works  | live
    init                 | works | works   | works | read   | read   | live
";

/// The commands of `--help` that are not an operator's, or that read no source.
const NOT_IN_TABLE: [&str; 4] = ["worker", "demo", "completions", "schema"];

fn rows() -> impl Iterator<Item = Vec<&'static str>> {
    TABLE.trim().lines().map(|line| line.split('|').map(str::trim).collect())
}

/// Checks one column of the table, and reports all of its cells that fail.
fn check_column(store: Store, kind: Kind) {
    if !store.is_installed() {
        return;
    }
    let heading = format!("{kind:?}").to_lowercase();
    let column = rows().next().unwrap().iter().position(|it| *it == heading).unwrap();
    let mut source = Source::new(store, kind);
    let mut failed = Vec::new();
    for row in rows().skip(1) {
        let (name, cell) = (row[0], row[column]);
        if catch_unwind(AssertUnwindSafe(|| check_cell(&source, name, cell))).is_err() {
            failed.push(name);
        }
        if cell == "init" {
            // Its next step has adopted the database.
            source = Source::new(store, kind);
        }
    }
    assert_eq!(failed, [""; 0]);
}

fn check_cell(source: &Source, name: &str, cell: &str) {
    let command = commands::named(name);
    if cell == "works" {
        return command.assert_works(source);
    }
    let before = source.contents();
    let error = source.json(6, command.line)["error"].take();
    assert_eq!(changed_tables(&before, &source.contents()), [""; 0]);

    let hint = error["hint"].as_str().unwrap_or_else(|| panic!("no next step: {error}"));
    let mentions = |words: &str| assert!(hint.contains(words), "no {words:?} in {error}");
    for step in hint.split('`').filter(|text| text.starts_with("runwatch ")) {
        let ran = source.shell(step);
        assert!(matches!(ran.code, Some(0 | 1)), "{step}: {ran:?}");
    }
    match cell {
        "init" => {
            mentions("`runwatch init");
            command.assert_works(source);
        }
        "live" => {
            mentions("live database");
            command.assert_works(source.live());
        }
        "config" => {
            mentions(".policy]");
            source.configure("policy.max_claims = 77");
            assert_eq!(source.ok("policy show")["policy"]["max_claims"], "77");
            source.configure("");
        }
        "owner" => mentions("tools"),
        "read" => mentions("`runwatch stalled"),
        _ => panic!("{cell} is no kind of cell"),
    }
}

macro_rules! columns {
    ($($module:ident: $kind:ident),*) => {$(
        mod $module {
            use super::{Kind, Store, check_column};

            #[test]
            fn on_sqlite() {
                check_column(Store::Sqlite, Kind::$kind);
            }

            #[test]
            fn on_postgres() {
                check_column(Store::Postgres, Kind::$kind);
            }
        }
    )*};
}

columns!(own: Own, adopted: Adopted, plain: Plain, mapped: Mapped, engine: Engine, snapshot: Snapshot);

#[test]
fn the_table_has_every_command() {
    let world = World::new();
    for group in ["", "lease ", "policy "] {
        let help = world.run(&format!("{group}-h")).stdout;
        let listing = help.split_once("Commands:").unwrap().1.split_once("Options:").unwrap().0;
        let entries = listing.lines().filter_map(|line| line.strip_prefix("  "));
        for word in entries.filter_map(|entry| entry.split(' ').next()) {
            let command = format!("{group}{word}");
            let is_exempt = ["", "help"].contains(&word) || NOT_IN_TABLE.contains(&word);
            assert!(is_exempt || rows().any(|row| row[0].starts_with(&command)), "{command}");
        }
    }
}
