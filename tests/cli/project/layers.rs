//! A layer imports only the layers below it, and no re-export gets round that.

use std::collections::BTreeSet;

use super::tree::{Kind, Target, Tree, assert_finds, layer};

/// Each layer, with the others that it may import, and the items that it may take from `store`.
const LAYERS: [(&str, &[&str], &[&str]); 9] = [
    ("cli", &["ops", "render", "host", "model"], &["Store", "Intent", "InitOptions"]),
    ("client", &["ops", "host", "model"], &["InitOptions"]),
    ("ops", &["decide", "store", "host", "render", "model"], &[]),
    ("decide", &["model"], &[]),
    ("store", &["http", "model"], &[]),
    ("host", &["http", "model"], &[]),
    ("http", &[], &[]),
    ("render", &["model"], &[]),
    ("model", &[], &[]),
];

fn wrong_imports(tree: &Tree) -> BTreeSet<String> {
    tree.check(|it| {
        let Some(target) = &it.target else {
            return Some(format!("cannot tell where {} is defined", it.path.join("::")));
        };
        let (from, to) = (layer(it.module), layer(target.home()?));
        let is_allowed = match (from, LAYERS.iter().find(|(name, ..)| *name == from)) {
            ("lib" | "main" | "inside", _) => true,
            (_, None) => return Some("is in no layer".to_owned()),
            (_, Some((_, below, of_store))) => {
                let is_excepted =
                    matches!(target, Target::Item(_, name) if of_store.contains(&name.as_str()));
                to == from || below.contains(&to) || to == "store" && is_excepted
            }
        };
        (!is_allowed).then(|| format!("imports {target}"))
    })
}

fn forwarded(tree: &Tree) -> BTreeSet<String> {
    tree.check(|it| {
        let target = it.target.as_ref()?;
        match it.kind {
            Kind::Use { is_pub: true, .. } => {
                let is_own = target.home().is_some_and(|home| home.starts_with(it.module));
                (!is_own).then(|| format!("re-exports {target}"))
            }
            Kind::Alias => {
                (layer(target.home()?) != layer(it.module)).then(|| format!("renames {target}"))
            }
            _ => None,
        }
    })
}

#[test]
fn a_layer_imports_only_those_below_it() {
    assert_finds(wrong_imports(Tree::real()), &[]);
}

#[test]
fn a_module_re_exports_only_its_descendants() {
    assert_finds(forwarded(Tree::real()), &[]);
}

/// A made-up crate with a `store` module and the files in `more`.
fn with_store(more: &[(&str, &str)]) -> Tree {
    let base = [
        ("lib.rs", "mod cli; mod model; mod ops; mod store;"),
        ("store.rs", "mod driver; pub use self::driver::*;"),
        ("store/driver.rs", "pub struct Store; pub struct Tx<'a>(&'a ()); pub fn open() {}"),
    ];
    Tree::of(&[&base, more].concat())
}

#[test]
fn a_forwarded_item_is_traced_to_its_definition() {
    let tree = with_store(&[
        (
            "ops.rs",
            "pub(crate) use crate::store::{Store, Tx as Work}; pub type Same<'a> = Work<'a>;",
        ),
        ("cli.rs", "use super::ops::{self as uses, Store}; fn f(_: uses::Work) {}"),
    ]);
    assert_finds(wrong_imports(&tree), &["cli.rs: imports store::driver::Tx"]);
    let expected = [
        "ops.rs: re-exports store::driver::Store",
        "ops.rs: re-exports store::driver::Tx",
        "ops.rs: renames store::driver::Tx",
    ];
    assert_finds(forwarded(&tree), &expected);
}

#[test]
fn a_path_is_seen_wherever_it_is_written() {
    for text in [
        r#"fn f() { println!("{:?}", vec![crate::store::open()]); }"#,
        "macro_rules! m { () => { $crate::store::open() }; }",
        "macro_rules! m { () => { use crate::{store::open}; }; }",
        "macro_rules! m { ($name:ident) => { crate::store::$name(); }; } m! { open }",
        r#"struct S { #[serde(default = "crate::store::open")] field: () }"#,
        "mod inner { fn f() { use super::super::store::open as _; } }",
    ] {
        let tree = with_store(&[("model.rs", text)]);
        assert_finds(wrong_imports(&tree), &["model.rs: imports store::driver::open"]);
    }
}

#[test]
fn a_path_that_leads_nowhere_is_reported() {
    let found = wrong_imports(&with_store(&[("ops.rs", "fn f() { crate::store::absent(); }")]));
    assert_eq!(
        Vec::from_iter(found),
        ["ops.rs: cannot tell where crate::store::absent is defined"]
    );
}
