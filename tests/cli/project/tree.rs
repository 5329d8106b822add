//! A crate's sources, with each path followed to the module that defines what it names.

mod parse;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

pub use self::parse::Kind;
use self::parse::{Mention, Module, Path, VARIABLE};
use super::{files, root};

/// Names that need no import, and that a macro call may therefore hold without defining them.
const PRELUDE: [&str; 11] =
    ["Box", "Default", "Err", "None", "Ok", "Option", "Result", "Self", "Some", "String", "Vec"];

/// The parsed modules of a crate.
pub struct Tree {
    pub modules: BTreeMap<Path, Module>,
}

/// What a path resolves to.
#[derive(Clone, PartialEq)]
pub enum Target {
    Module(Path),
    Item(Path, String),
    /// An item of another crate, or one that is local to a function.
    Outside(Path),
}

/// A path in the source code, with one item or module that it resolves to.
pub struct Reference<'a> {
    pub module: &'a [String],
    pub file: &'a str,
    pub kind: &'a Kind,
    /// The path as it is written.
    pub path: &'a [String],
    pub is_test: bool,
    /// `None` if the path leads into the crate, and to nothing there.
    pub target: Option<Target>,
}

/// The name lookups in progress. They are tracked because glob imports may form a cycle.
type LookupsInProgress = Vec<(Path, String)>;

impl Tree {
    pub fn real() -> &'static Self {
        static REAL: OnceLock<Tree> = OnceLock::new();
        REAL.get_or_init(Self::read)
    }

    fn read() -> Self {
        let src = root().join("src");
        let rust = files(&src).into_iter().filter(|path| path.extension() == Some("rs".as_ref()));
        let read = |path: std::path::PathBuf| {
            let name = path.strip_prefix(&src).unwrap().display().to_string();
            (name, std::fs::read_to_string(path).unwrap())
        };
        let sources: Vec<_> = rust.map(read).collect();
        assert!(!sources.is_empty(), "there are no sources in {}", src.display());
        Self::of(&sources)
    }

    /// Builds a tree from each file's path below `src` and its text.
    pub fn of(sources: &[(impl AsRef<str>, impl AsRef<str>)]) -> Self {
        let mut modules = BTreeMap::new();
        for (file, text) in sources {
            let name = file.as_ref().trim_end_matches(".rs").trim_end_matches("/mod");
            let path = name.split('/').filter(|_| name != "lib").map(str::to_owned).collect();
            parse::parse(file.as_ref(), text.as_ref(), path, &mut modules);
        }
        Self { modules }
    }

    /// Whether `module`, or a module that contains it, is declared under `#[cfg(test)]`.
    pub fn is_test_only(&self, module: &[String]) -> bool {
        module.iter().enumerate().any(|(depth, name)| {
            let mut declared =
                self.modules.get(&module[..depth]).into_iter().flat_map(|it| &it.items);
            declared.any(|item| item.is_module && item.is_test && item.name == *name)
        })
    }

    /// The objections of `rule` to all references, each prefixed with the name of its file.
    pub fn check(&self, rule: impl Fn(&Reference) -> Option<String>) -> BTreeSet<String> {
        let objection = |it: &Reference| Some(format!("{}: {}", it.file, rule(it)?));
        self.references().iter().filter_map(objection).collect()
    }

    pub fn references(&self) -> Vec<Reference<'_>> {
        let mut all = Vec::new();
        for (at, module) in &self.modules {
            let is_test = self.is_test_only(at) || is_tests_file(&module.file);
            for mention in &module.mentions {
                let (file, Mention { path, kind, .. }) = (&module.file, mention);
                let is_test = is_test || mention.is_test;
                let reference =
                    |target| Reference { module: at, file, kind, path, is_test, target };
                all.extend(self.targets(at, mention).into_iter().map(reference));
            }
        }
        all
    }

    fn targets(&self, at: &Path, Mention { path, kind, .. }: &Mention) -> Vec<Option<Target>> {
        let module = &self.modules[at];
        let is_word = *kind == Kind::Inline && path.len() == 1;
        let is_variable = is_word && (path[0] == "self" || module.variables.contains(&path[0]));
        if is_variable || matches!(kind, Kind::Method { .. } | Kind::Attribute) {
            return vec![Some(Target::Outside(path.clone()))];
        }
        if path.iter().any(|segment| segment == VARIABLE) {
            let with = |word: &String| -> Path {
                path.iter().map(|it| if it == VARIABLE { word } else { it }).cloned().collect()
            };
            let paths = module.macro_words.iter().map(with);
            return paths
                .flat_map(|it| self.resolve(at, &it, &mut LookupsInProgress::new()))
                .map(Some)
                .collect();
        }
        let found = self.resolve(at, path, &mut LookupsInProgress::new());
        if found.is_empty() {
            return vec![None];
        }
        // A lone word never means a module, as the `crate` of `pub(crate)` in a macro shows.
        found.into_iter().filter(|it| !(is_word && it.is_module())).map(Some).collect()
    }

    /// What `path` names in the module `at`. There are several targets where a module and a function share a
    /// name.
    fn resolve(&self, at: &[String], path: &[String], open: &mut LookupsInProgress) -> Vec<Target> {
        let mut found = vec![Target::Module(at.to_vec())];
        for (place, name) in path.iter().enumerate() {
            let Some(scope) = found.iter().find(|it| it.is_module()).or(found.first()) else {
                break;
            };
            let is_last = place + 1 == path.len();
            found = match (scope, name.as_str()) {
                (Target::Item(..), _) => break,
                (Target::Outside(start), _) => {
                    return vec![Target::Outside([start, &path[place..]].concat())];
                }
                (_, "crate") => vec![Target::Module(Path::new())],
                (_, "self") => continue,
                (Target::Module(scope), "super") => {
                    vec![Target::Module(scope[..scope.len().saturating_sub(1)].to_vec())]
                }
                (Target::Module(scope), _) => {
                    let mut find = |guess| self.find(scope, name, at, (is_last, guess), open);
                    let mut found = find(false);
                    let may_be_own =
                        name.starts_with(char::is_uppercase) && !PRELUDE.contains(&name.as_str());
                    if found.is_empty() && (place > 0 || may_be_own) {
                        found = find(true);
                    }
                    if found.is_empty() && place == 0 {
                        return vec![Target::Outside(path.to_vec())];
                    }
                    found
                }
            };
        }
        found
    }

    /// What `name` means in `scope`, as far as the module `from` may see. With `guess`, a word in a
    /// macro call counts as a definition.
    fn find(
        &self,
        scope: &[String],
        name: &str,
        from: &[String],
        (is_last, guess): (bool, bool),
        open: &mut LookupsInProgress,
    ) -> Vec<Target> {
        let lookup = (scope.to_vec(), name.to_owned());
        let Some(module) = self.modules.get(scope) else { return Vec::new() };
        let sees = |is_pub| is_pub || from.starts_with(scope);
        let item = || Target::Item(scope.to_vec(), name.to_owned());
        let mut found = Vec::new();
        for own in module.items.iter().filter(|own| own.name == name && sees(own.is_pub)) {
            let child = || Target::Module([scope, &[name.to_owned()]].concat());
            found.push(if own.is_module { child() } else { item() });
        }
        if open.contains(&lookup) {
            return found;
        }
        open.push(lookup);
        let uses = |wanted: Option<&str>| -> Vec<_> {
            let all = module.mentions.iter().filter_map(|it| match &it.kind {
                Kind::Use { name, is_pub } if name.as_deref() == wanted => {
                    Some((&it.path, *is_pub))
                }
                _ => None,
            });
            all.collect()
        };
        let named = uses(Some(name));
        for (path, _) in named.iter().filter(|(_, is_pub)| sees(*is_pub)) {
            found.extend(self.resolve(scope, path, open));
        }
        if guess && named.is_empty() && module.macro_words.contains(name) {
            found.push(item());
        }
        // A module does not hide a function of its name that a glob brings.
        if found.is_empty() || is_last && found.iter().all(Target::is_module) {
            for (path, _) in uses(None).into_iter().filter(|(_, is_pub)| sees(*is_pub)) {
                if let Some(source) = self.globbed(scope, path, open) {
                    found.extend(self.find(&source, name, scope, (is_last, guess), open));
                }
            }
        }
        open.pop();
        found
    }

    /// The module that `path::*` imports from, if it belongs to this crate.
    fn globbed(
        &self,
        at: &[String],
        path: &[String],
        open: &mut LookupsInProgress,
    ) -> Option<Path> {
        let inside = [path, &["self".to_owned()]].concat();
        self.resolve(at, &inside, open).into_iter().find_map(|target| match target {
            Target::Module(module) => Some(module),
            _ => None,
        })
    }
}

impl Target {
    pub fn is_module(&self) -> bool {
        matches!(self, Self::Module(_))
    }

    /// The module that the target is, or is defined in.
    pub fn home(&self) -> Option<&[String]> {
        match self {
            Self::Module(module) | Self::Item(module, _) => Some(module),
            Self::Outside(_) => None,
        }
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Module(path) | Self::Outside(path) => write!(out, "{}", path.join("::")),
            Self::Item(module, name) => write!(out, "{}::{name}", module.join("::")),
        }
    }
}

/// The layer that `module` belongs to, which is its first folder below `src`.
pub fn layer(module: &[String]) -> &str {
    module.first().map_or("lib", String::as_str)
}

pub fn is_tests_file(file: &str) -> bool {
    file.rsplit('/').next() == Some("tests.rs")
}

#[track_caller]
pub fn assert_finds(found: BTreeSet<String>, expected: &[&str]) {
    assert!(found.iter().eq(expected), "found:\n{}", Vec::from_iter(found).join("\n"));
}
