//! A module's name says which file it is, and tests have files of their own.

use std::collections::BTreeSet;

use super::tree::{Kind, Tree, assert_finds, is_tests_file};

fn misplaced(tree: &Tree) -> BTreeSet<String> {
    let mut found = tree.check(|it| {
        let may_test = is_tests_file(it.file);
        let fault = match (it.kind, it.path.last()?.as_str()) {
            (Kind::Attribute, "path") => "has #[path]",
            (Kind::Macro, "include") => "has include!",
            (Kind::Attribute, "test") if !may_test => "has a #[test]",
            _ => return None,
        };
        Some(fault.to_owned())
    });
    for (path, module) in &tree.modules {
        if module.file.ends_with("/mod.rs") {
            found.insert(format!("{}: belongs beside its folder", module.file));
        }
        if module.is_inline && path.last().is_some_and(|name| name == "tests") {
            found.insert(format!("{}: has its tests inline", module.file));
        }
    }
    found
}

#[test]
fn every_module_and_test_is_in_its_place() {
    assert_finds(misplaced(Tree::real()), &[]);
}

#[test]
fn each_kind_of_misplacement_is_found() {
    let tree = Tree::of(&[
        ("cli/mod.rs", r#"#[path = "../x.rs"] mod x; include!("y.rs");"#),
        ("host.rs", "mod tests { #[test] fn f() {} }"),
        ("model.rs", "proptest! { #[test] fn f(n in 0..9) {} }"),
        ("ops/tests.rs", "#[test] fn f() {}"),
    ]);
    let expected = [
        "cli/mod.rs: belongs beside its folder",
        "cli/mod.rs: has #[path]",
        "cli/mod.rs: has include!",
        "host.rs: has a #[test]",
        "host.rs: has its tests inline",
        "model.rs: has a #[test]",
    ];
    assert_finds(misplaced(&tree), &expected);
}
