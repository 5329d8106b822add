//! Completes run ids. The line is parsed by the real definition, so no script has to know which
//! arguments are runs, and nothing on the line is ever evaluated.

use clap::{ArgMatches, FromArgMatches};

use crate::cli::context::Context;
use crate::cli::flags::global::GlobalArgs;
use crate::model::*;
use crate::ops::read::locate;

/// Marks the cursor's position while the line is parsed. No one types this private-use character.
const CURSOR: char = '\u{e000}';
/// How long to wait for each database. It is short, since a person is waiting at the prompt.
const READ_TIMEOUT: Span = Span::seconds(2);

/// The completions to offer, or `None` if the cursor is not on a run id.
pub fn complete(
    context: &Context,
    shell: Shell,
    line: &str,
    bash_word: &str,
) -> Option<Vec<String>> {
    let (mut words, quote) = ["", "'", "\""]
        .into_iter()
        .find_map(|quote| Some((shlex::split(&format!("{line}{CURSOR}{quote}"))?, quote)))?;
    let is_program = |word: &String| word.rsplit('/').next() == Some("runwatch");
    words.drain(..words.iter().position(is_program).unwrap_or(0));
    let matches = (context.definition)().ignore_errors(true).try_get_matches_from(&words).ok()?;
    let prefix = typed_prefix(&matches)?;
    let word = words.last()?.strip_suffix(CURSOR)?;
    let would_be_flag =
        |id: &str| id.starts_with('-') && word.is_empty() && !words.iter().any(|word| word == "--");

    let ids = live_ids(context, &matches).unwrap_or_default();
    let offered =
        ids.iter().map(RunId::as_str).filter(|id| !id.contains(is_unsafe) && !would_be_flag(id));
    let suffixes = offered.filter_map(|id| id.strip_prefix(&prefix));
    Some(match shell {
        Shell::Bash => suffixes.map(|rest| for_bash(bash_word, rest, quote)).collect(),
        Shell::Zsh => suffixes.map(|rest| format!("{word}{rest}")).collect(),
        Shell::Fish => suffixes.map(|rest| format!("{prefix}{rest}")).collect(),
    })
}

/// What has been typed of the run id at the cursor.
fn typed_prefix(matches: &ArgMatches) -> Option<String> {
    match matches.subcommand() {
        // `enqueue` takes a new id, so existing ones are no help.
        Some(("enqueue", _)) => None,
        // `ack` also takes names that are not runs, so its argument is a plain string.
        Some(("ack", inner)) => {
            let incident = inner.try_get_one::<String>("incident").ok()??;
            incident.strip_suffix(CURSOR).map(str::to_owned)
        }
        Some((_, inner)) => typed_prefix(inner),
        None => matches
            .ids()
            .filter_map(|id| matches.try_get_many::<RunId>(id.as_str()).ok().flatten())
            .flatten()
            .find_map(|id| id.as_str().strip_suffix(CURSOR).map(str::to_owned)),
    }
}

/// The ids of unfinished runs. Read errors are ignored here; the command itself will report them.
fn live_ids(context: &Context, matches: &ArgMatches) -> Option<Vec<RunId>> {
    let typed =
        Context::new(GlobalArgs::from_arg_matches(matches).ok()?, matches, context.definition);
    Some(locate::live_ids(&typed.sources_within(Some(READ_TIMEOUT)).ok()?))
}

/// Appends `rest` to `word`, escaped to suit the open `quote`, since bash inserts it unchanged.
fn for_bash(word: &str, rest: &str, quote: &str) -> String {
    // Where two ids differ at characters that both need escaping, bash inserts a lone backslash.
    let is_half_escape = quote != "'" && (word.len() - word.trim_end_matches('\\').len()) % 2 == 1;
    let mut text = word[..word.len() - usize::from(is_half_escape)].to_owned();
    for character in rest.chars() {
        let is_bare = character.is_alphanumeric() || "_-./:,+@".contains(character);
        match (quote, character) {
            ("'", '\'') => text += r"'\''",
            ("\"", '!') => text += r#""\!""#,
            ("\"", '"' | '$' | '`' | '\\') => text.extend(['\\', character]),
            ("", _) if !is_bare => text.extend(['\\', character]),
            _ => text.push(character),
        }
    }
    text
}

/// A shell for which runwatch can print a completion script.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}
