//! Parses one source file into the items that its modules define and the paths that they mention.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Expr, GenericArgument, Item, PathArguments, Type, UseTree, Visibility};

/// The segments of a Rust path.
pub type Path = Vec<String>;

/// Stands for a macro's variable in a path.
pub const VARIABLE: &str = "$";
const DEFINERS: [&str; 7] = ["struct", "enum", "trait", "type", "fn", "const", "static"];

/// The items that one module defines and the paths that it mentions.
#[derive(Default)]
pub struct Module {
    /// The file's path below `src`.
    pub file: String,
    pub is_inline: bool,
    pub items: Vec<Definition>,
    pub mentions: Vec<Mention>,
    /// The words in its item-level macro calls. Any of them may be an item that the call defines.
    pub macro_words: BTreeSet<String>,
    /// Variables, which may hide an item of the same name.
    pub variables: BTreeSet<String>,
}

/// An item that a module defines.
pub struct Definition {
    pub name: String,
    pub is_module: bool,
    pub is_pub: bool,
    pub is_test: bool,
}

/// A path as it is written in a module, before it is resolved.
pub struct Mention {
    pub path: Path,
    pub kind: Kind,
    /// Whether the mention is under `#[cfg(test)]` within its module.
    pub is_test: bool,
}

/// The syntax in which a path is mentioned.
#[derive(PartialEq)]
pub enum Kind {
    /// A `use` declaration. A glob import has no name.
    Use {
        name: Option<String>,
        is_pub: bool,
    },
    Inline,
    /// The whole right side of a `pub type`.
    Alias,
    /// The type of an `impl` block.
    Impl,
    Method {
        takes_closure: bool,
    },
    Attribute,
    Macro,
}

/// Adds the module at `path`, and those written inside it.
pub fn parse(file: &str, text: &str, path: Path, modules: &mut BTreeMap<Path, Module>) {
    let syntax = syn::parse_file(text).unwrap_or_else(|error| panic!("{file}: {error}"));
    ModuleParser { file, path, modules, is_test: false }.read(&syntax.items, false);
}

/// A syntax visitor that fills in the `Module` at `path`.
struct ModuleParser<'a> {
    file: &'a str,
    path: Path,
    modules: &'a mut BTreeMap<Path, Module>,
    is_test: bool,
}

impl ModuleParser<'_> {
    fn read(mut self, items: &[Item], is_inline: bool) {
        let module = Module { file: self.file.to_owned(), is_inline, ..Module::default() };
        self.modules.insert(self.path.clone(), module);
        items.iter().for_each(|item| self.visit_item(item));
    }

    fn module(&mut self) -> &mut Module {
        self.modules.get_mut(&self.path).unwrap()
    }

    fn define(&mut self, name: &syn::Ident, is_pub: bool, is_module: bool) {
        let item = Definition { name: name.to_string(), is_module, is_pub, is_test: self.is_test };
        self.module().items.push(item);
    }

    fn mention(&mut self, path: Path, kind: Kind) {
        let mention = Mention { path, kind, is_test: self.is_test };
        self.module().mentions.push(mention);
    }

    fn read_use(&mut self, tree: &UseTree, prefix: &[String], is_pub: bool) {
        let to = |name: &syn::Ident| {
            let is_prefix = name == "self" && !prefix.is_empty();
            prefix.iter().cloned().chain((!is_prefix).then(|| name.to_string())).collect::<Path>()
        };
        let (path, name) = match tree {
            UseTree::Path(step) => return self.read_use(&step.tree, &to(&step.ident), is_pub),
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.read_use(tree, prefix, is_pub));
            }
            UseTree::Name(leaf) => (to(&leaf.ident), to(&leaf.ident).pop()),
            UseTree::Rename(leaf) => (to(&leaf.ident), Some(leaf.rename.to_string())),
            UseTree::Glob(_) => (prefix.to_vec(), None),
        };
        self.mention(path, Kind::Use { name, is_pub });
    }

    /// Adds the items that a macro call spells out, as in `pub struct Policy`. Those inside an `impl` are
    /// skipped.
    fn define_spelt_out(&mut self, tokens: TokenStream) {
        let (mut previous, mut is_in_impl) = (String::new(), false);
        for token in tokens {
            match &token {
                TokenTree::Ident(word) if word == "impl" => is_in_impl = true,
                TokenTree::Ident(name) if DEFINERS.contains(&previous.as_str()) => {
                    self.define(name, true, false);
                }
                TokenTree::Group(group) if is_in_impl => {
                    is_in_impl = group.delimiter() != Delimiter::Brace;
                }
                TokenTree::Group(group) => self.define_spelt_out(group.stream()),
                _ => {}
            }
            previous = token.to_string();
        }
    }
}

/// Attributes are visited first, so a `#[cfg(test)]` holds until the end of the node that has it.
macro_rules! scopes {
    ($($visit:ident $node:ident)*) => {$(
        fn $visit(&mut self, node: &syn::$node) {
            let outside = self.is_test;
            visit::$visit(self, node);
            self.is_test = outside;
        }
    )*};
}

impl Visit<'_> for ModuleParser<'_> {
    scopes! {
        visit_stmt Stmt  visit_expr Expr  visit_arm Arm  visit_impl_item ImplItem
        visit_trait_item TraitItem  visit_field Field  visit_field_value FieldValue
        visit_field_pat FieldPat  visit_variant Variant  visit_fn_arg FnArg
    }

    fn visit_item(&mut self, item: &Item) {
        let outside = self.is_test;
        if let Item::Mod(module) = item {
            module.attrs.iter().for_each(|attribute| self.visit_attribute(attribute));
        } else {
            visit::visit_item(self, item);
        }
        match item {
            Item::Const(syn::ItemConst { ident, vis, .. })
            | Item::Enum(syn::ItemEnum { ident, vis, .. })
            | Item::Fn(syn::ItemFn { sig: syn::Signature { ident, .. }, vis, .. })
            | Item::Static(syn::ItemStatic { ident, vis, .. })
            | Item::Struct(syn::ItemStruct { ident, vis, .. })
            | Item::Trait(syn::ItemTrait { ident, vis, .. })
            | Item::Union(syn::ItemUnion { ident, vis, .. }) => {
                self.define(ident, is_pub(vis), false);
            }
            Item::Type(alias) => {
                self.define(&alias.ident, is_pub(&alias.vis), false);
                if let Some(path) = bare(alias).filter(|_| is_pub(&alias.vis)) {
                    self.mention(words(path), Kind::Alias);
                }
            }
            Item::Mod(module) => {
                self.define(&module.ident, is_pub(&module.vis), true);
                if let Some((_, items)) = &module.content {
                    let path = [self.path.clone(), vec![module.ident.to_string()]].concat();
                    ModuleParser { path, modules: self.modules, ..*self }.read(items, true);
                }
            }
            Item::Use(item) => self.read_use(&item.tree, &[], is_pub(&item.vis)),
            Item::ExternCrate(item) => {
                let name = item.rename.as_ref().map_or(&item.ident, |(_, name)| name);
                let kind = Kind::Use { name: Some(name.to_string()), is_pub: is_pub(&item.vis) };
                self.mention(vec![item.ident.to_string()], kind);
            }
            Item::Impl(block) => {
                if let Type::Path(own) = &*block.self_ty {
                    self.mention(words(&own.path), Kind::Impl);
                }
            }
            Item::Macro(call) => {
                self.define_spelt_out(call.mac.tokens.clone());
                match &call.ident {
                    Some(name) => self.define(name, false, false),
                    None => {
                        let words = call.mac.tokens.clone().into_iter();
                        self.module().macro_words.extend(words.map(|word| word.to_string()));
                    }
                }
            }
            _ => {}
        }
        self.is_test = outside;
    }

    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        self.mention(words(attribute.path()), Kind::Attribute);
        match &attribute.meta {
            syn::Meta::List(list) if list.path.is_ident("cfg") => {
                let condition = list.tokens.to_string().replace(' ', "");
                self.is_test |= condition == "test" || condition.starts_with("all(test,");
            }
            syn::Meta::List(list) => self.visit_token_stream(&list.tokens),
            _ => {}
        }
    }

    /// `pub(in path)` imports nothing.
    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.mention(words(path), Kind::Inline);
        visit::visit_path(self, path);
    }

    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        let name = pattern.ident.to_string();
        self.module().variables.extend(name.starts_with(char::is_lowercase).then_some(name));
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        visit::visit_expr_method_call(self, call);
        let takes_closure = matches!(call.args.first(), Some(Expr::Closure(_)));
        self.mention(vec![call.method.to_string()], Kind::Method { takes_closure });
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.mention(words(&call.path), Kind::Macro);
        visit::visit_macro(self, call);
    }

    /// The inside of a macro or an attribute has no fixed grammar, so paths are recognised by their tokens.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        use TokenTree::{Group, Ident, Literal, Punct};
        let tokens = Vec::from_iter(tokens.clone());
        let mut rest = &tokens[..];
        while let [first, after @ ..] = rest {
            let mut next = after;
            match (first, after) {
                (Group(group), _) => self.visit_token_stream(&group.stream()),
                (hash, [Group(inside), ..]) if is(hash, '#') => {
                    let name = inside.stream().into_iter().take(1);
                    self.mention(name.map(|name| name.to_string()).collect(), Kind::Attribute);
                }
                (Ident(word), _) if word == "use" => {
                    let item = rest.split_inclusive(|token| is(token, ';')).next().unwrap();
                    if let Ok(parsed) = syn::parse2(item.iter().cloned().collect()) {
                        self.visit_item(&parsed);
                        next = &rest[item.len()..];
                    }
                }
                (dot, [Punct(_), ..]) if is(dot, '.') => next = &after[1..],
                (dot, [Ident(name), tail @ ..]) if is(dot, '.') => {
                    if let [Group(arguments), ..] = tail {
                        let text = arguments.stream().to_string();
                        let takes_closure = text.trim_start_matches("move ").starts_with('|');
                        self.mention(vec![name.to_string()], Kind::Method { takes_closure });
                    }
                    next = tail;
                }
                (dollar, [Ident(name), tail @ ..]) if is(dollar, '$') && name != "crate" => {
                    next = tail;
                }
                // A field's name, or a key.
                (Ident(_), [Punct(mark), ..])
                    if ":=".contains(mark.as_char()) && mark.spacing() == Spacing::Alone => {}
                (Ident(name), _) => {
                    let path;
                    (path, next) = path_from(name, after);
                    let is_macro = matches!(next, [mark, Group(_), ..] if is(mark, '!'));
                    self.mention(path, if is_macro { Kind::Macro } else { Kind::Inline });
                }
                // As in `#[serde(with = "crate::model::time")]`.
                (Literal(text), _) => {
                    let path = syn::parse_str::<syn::Path>(text.to_string().trim_matches('"'));
                    if let Some(path) = path.ok().filter(|path| path.segments.len() > 1) {
                        self.mention(words(&path), Kind::Inline);
                    }
                }
                (Punct(_), _) => {}
            }
            rest = next;
        }
    }
}

/// The path that begins with `first`, and the tokens after it.
fn path_from<'a>(first: &syn::Ident, mut rest: &'a [TokenTree]) -> (Path, &'a [TokenTree]) {
    let mut path = vec![first.to_string()];
    while let [one, two, after @ ..] = rest {
        let (segment, tail) = match after {
            _ if !is(one, ':') || !is(two, ':') => break,
            [TokenTree::Ident(name), tail @ ..] => (name.to_string(), tail),
            [dollar, _, tail @ ..] if is(dollar, '$') => (VARIABLE.to_owned(), tail),
            _ => break,
        };
        path.push(segment);
        rest = tail;
    }
    (path, rest)
}

/// The type that `alias` merely renames, if it fills in none of that type's arguments.
fn bare(alias: &syn::ItemType) -> Option<&syn::Path> {
    let Type::Path(syn::TypePath { path, .. }) = &*alias.ty else { return None };
    let is_passed_on = |argument: &GenericArgument| match argument {
        GenericArgument::Type(Type::Path(given)) => {
            alias.generics.type_params().any(|own| given.path.is_ident(&own.ident))
        }
        other => matches!(other, GenericArgument::Lifetime(_)),
    };
    match &path.segments.last()?.arguments {
        PathArguments::AngleBracketed(list) => list.args.iter().all(is_passed_on).then_some(path),
        _ => Some(path),
    }
}

fn is(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

fn is_pub(visibility: &Visibility) -> bool {
    !matches!(visibility, Visibility::Inherited)
}

fn words(path: &syn::Path) -> Path {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}
