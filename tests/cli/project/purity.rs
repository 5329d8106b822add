//! The rules do no input or output, and each kind of input or output is confined to one module.

use super::tree::{Kind, Reference, Target, Tree, assert_finds, layer};

/// With these methods a `Path` reads the file system without naming `std::fs`.
const FILE_METHODS: [&str; 7] =
    ["canonicalize", "exists", "is_dir", "is_file", "metadata", "read_dir", "read_link"];

fn impurity(it: &Reference) -> Option<String> {
    let (own, target) = (layer(it.module), it.target.as_ref()?);
    let last = it.path.last()?.as_str();
    let is_pure = matches!(own, "decide" | "model");
    let may_apply = matches!(own, "store" | "model") || it.file == "ops/write/locked.rs";
    match (it.kind, target) {
        (Kind::Method { takes_closure: true }, _)
            if matches!(last, "read" | "write") && matches!(own, "cli" | "client") =>
        {
            Some("opens a transaction".to_owned())
        }
        (Kind::Method { .. }, _) if is_pure && FILE_METHODS.contains(&last) => {
            Some(format!("calls {last}"))
        }
        (Kind::Method { .. }, _) => {
            (last == "apply" && !may_apply).then(|| "calls apply".to_owned())
        }
        // The same call, written as `Tx::apply(tx)`.
        (_, Target::Item(_, name)) if last == "apply" && name.starts_with(char::is_uppercase) => {
            (!may_apply).then(|| "calls apply".to_owned())
        }
        (Kind::Impl, Target::Item(home, _)) if own == "decide" && layer(home) == "model" => {
            Some(format!("has an impl for {target}"))
        }
        (_, Target::Outside(path)) => {
            let path: Vec<_> = path.iter().map(String::as_str).collect();
            let is_use = matches!(it.kind, Kind::Use { .. });
            let banned = match path[..] {
                ["std", "fs" | "env" | "process" | "io" | "thread", ..] if is_pure => &path[..2],
                ["std", "time", "SystemTime" | "Instant" | "UNIX_EPOCH", ..] if is_pure => {
                    &path[..3]
                }
                // A glob import of either module would hide the names above.
                ["std"] | ["std", "time"]
                    if is_pure && matches!(it.kind, Kind::Use { name: None, .. }) =>
                {
                    &path
                }
                // A path of one word does not name a crate.
                [_] if !is_use => return None,
                ["clap", ..] if is_pure => &path[..1],
                ["rusqlite", ..] if own != "store" => &path[..1],
                ["chrono", ..] if !it.file.starts_with("model/time") => &path[..1],
                _ => return None,
            };
            Some(format!("uses {}", banned.join("::")))
        }
        _ => None,
    }
}

#[test]
fn decisions_are_pure_and_writes_have_one_path() {
    assert_finds(Tree::real().check(impurity), &[]);
}

#[test]
fn each_kind_of_impurity_is_found() {
    let decide =
        "use std::{fs, time as t}; use crate::model::Run; impl Run { fn f(_: t::Instant) {} }";
    let tree = Tree::of(&[
        ("lib.rs", "mod model; mod store;"),
        ("cli.rs", "fn f() { dbg!(store.read(move |tx| tx.now())); file.write(bytes); }"),
        ("client.rs", "fn f() { store.write(|tx| tx.apply(change)); }"),
        ("decide.rs", decide),
        ("host.rs", "use std::fs; fn f(_: rusqlite::Connection, _: chrono::Utc) {}"),
        ("model.rs", "#[derive(clap::ValueEnum)] pub enum Run {}"),
        ("model/time.rs", "use chrono::Utc; fn f() { path.exists(); }"),
        ("ops/claim.rs", "fn f() { crate::store::Tx::apply(tx, change); }"),
        ("ops/write/locked.rs", "fn f() { store.write(|tx| tx.apply(change)); }"),
        ("store.rs", "pub struct Tx(rusqlite::Connection);"),
    ]);
    let expected = [
        "cli.rs: opens a transaction",
        "client.rs: calls apply",
        "client.rs: opens a transaction",
        "decide.rs: has an impl for model::Run",
        "decide.rs: uses std::fs",
        "decide.rs: uses std::time::Instant",
        "host.rs: uses chrono",
        "host.rs: uses rusqlite",
        "model.rs: uses clap",
        "model/time.rs: calls exists",
        "ops/claim.rs: calls apply",
    ];
    assert_finds(tree.check(impurity), &expected);
}
