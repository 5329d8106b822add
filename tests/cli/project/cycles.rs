//! No file imports itself, directly or through other files.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::tree::{Kind, Target, Tree, assert_finds};

/// For each file, the files that it imports, each with the first name that it takes from there.
type Imports<'a> = BTreeMap<&'a str, BTreeMap<&'a str, String>>;

fn imports(tree: &Tree) -> Imports<'_> {
    let mut imports = Imports::new();
    for it in tree.references().into_iter().filter(|it| !it.is_test) {
        let (home, name) = match (it.kind, it.target) {
            (Kind::Use { is_pub: true, .. }, Some(target))
                if target.home().is_some_and(|home| home.starts_with(it.module)) =>
            {
                continue;
            }
            (_, Some(Target::Item(home, name))) => (home, name),
            (Kind::Use { name: None, .. }, Some(Target::Module(home))) => (home, "*".to_owned()),
            // Naming a module imports no item from it. Only the paths that go through it do.
            _ => continue,
        };
        if let Some(module) = tree.modules.get(&home).filter(|module| module.file != it.file) {
            imports.entry(it.file).or_default().entry(&module.file).or_insert(name);
        }
    }
    imports
}

fn shortest_circle<'a>(imports: &Imports<'a>, start: &'a str) -> Option<Vec<&'a str>> {
    let (mut ways, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(way) = ways.pop_front() {
        for &next in imports.get(way[way.len() - 1]).into_iter().flat_map(BTreeMap::keys) {
            if next == start {
                return Some(way);
            }
            if seen.insert(next) {
                ways.push_back([&way[..], &[next]].concat());
            }
        }
    }
    None
}

/// The shortest import cycle through each file that is in one.
fn cycles(tree: &Tree) -> BTreeSet<String> {
    let imports = imports(tree);
    let show = |mut files: Vec<&str>| {
        let first = (0..files.len()).min_by_key(|&place| files[place]).unwrap();
        files.rotate_left(first);
        files.push(files[0]);
        let step = |pair: &[&str]| format!(" -> {} ({})", pair[1], imports[pair[0]][pair[1]]);
        files[0].to_owned() + &files.windows(2).map(step).collect::<String>()
    };
    imports.keys().filter_map(|file| shortest_circle(&imports, file)).map(show).collect()
}

#[test]
fn no_files_import_each_other() {
    assert_finds(cycles(Tree::real()), &[]);
}

#[test]
fn a_cycle_is_found_through_globs_and_macros() {
    let model = "mod ids; mod run; mod time; pub use self::{ids::*, run::*, time::*};";
    let with_time = |time| {
        cycles(&Tree::of(&[
            ("lib.rs", "mod model;"),
            ("model.rs", model),
            ("model/ids.rs", "use super::Time; counters! { Token, Time; }"),
            ("model/run.rs", "use super::*; pub struct Run(Token);"),
            ("model/time.rs", time),
        ]))
    };
    assert_finds(
        with_time("pub struct Time; fn f() { assert!(crate::model::Run::is_due()); }"),
        &["model/ids.rs -> model/time.rs (Time) -> model/run.rs (Run) -> model/ids.rs (Token)"],
    );
    assert_finds(
        with_time("pub struct Time; #[cfg(test)] mod checks { use crate::model::Run; }"),
        &[],
    );
}

#[test]
fn a_parent_imports_a_child_only_by_using_it() {
    let with_parent = |parent| {
        let child = ("ops/link.rs", "use super::Shared; pub struct Link;");
        cycles(&Tree::of(&[("lib.rs", "mod ops;"), ("ops.rs", parent), child]))
    };
    assert_finds(with_parent("mod link; pub use link::Link; struct Shared;"), &[]);
    assert_finds(
        with_parent("mod link; pub use link::Link; struct Shared(Link);"),
        &["ops.rs -> ops/link.rs (Link) -> ops.rs (Shared)"],
    );
}
