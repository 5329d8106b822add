//! Completes run ids. The line is parsed by the real definition, so no script has to know which
//! arguments are runs, and nothing on the line is ever evaluated.

use clap::{ArgMatches, FromArgMatches};

use crate::cli::context::Context;
use crate::cli::flags::global::Global;
use crate::model::*;
use crate::ops::read::locate;

/// Stands at the cursor while the line is parsed: a private-use character, which no one types.
const CURSOR: char = '\u{e000}';
/// A person is waiting at the prompt.
const PATIENCE: Span = Span::seconds(2);

/// The words to offer, or `None` if the cursor is not on a run.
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
    let begun = begun_id(&matches)?;
    let word = words.last()?.strip_suffix(CURSOR)?;
    let would_be_flag =
        |id: &str| id.starts_with('-') && word.is_empty() && !words.iter().any(|word| word == "--");

    let ids = live_ids(context, &matches).unwrap_or_default();
    let offered =
        ids.iter().map(RunId::as_str).filter(|id| !id.contains(is_unsafe) && !would_be_flag(id));
    let rests = offered.filter_map(|id| id.strip_prefix(&begun));
    Some(match shell {
        Shell::Bash => rests.map(|rest| for_bash(bash_word, rest, quote)).collect(),
        Shell::Zsh => rests.map(|rest| format!("{word}{rest}")).collect(),
        Shell::Fish => rests.map(|rest| format!("{begun}{rest}")).collect(),
    })
}

/// What has been typed of the run id at the cursor.
fn begun_id(matches: &ArgMatches) -> Option<String> {
    match matches.subcommand() {
        // Its id is a new one.
        Some(("enqueue", _)) => None,
        // It takes other names too, so its argument is plain text.
        Some(("ack", inner)) => {
            let incident = inner.try_get_one::<String>("incident").ok()??;
            incident.strip_suffix(CURSOR).map(str::to_owned)
        }
        Some((_, inner)) => begun_id(inner),
        None => matches
            .ids()
            .filter_map(|id| matches.try_get_many::<RunId>(id.as_str()).ok().flatten())
            .flatten()
            .find_map(|id| id.as_str().strip_suffix(CURSOR).map(str::to_owned)),
    }
}

/// A database that cannot be read offers nothing; the command itself will say why.
fn live_ids(context: &Context, matches: &ArgMatches) -> Option<Vec<RunId>> {
    let typed = Context::new(Global::from_arg_matches(matches).ok()?, matches, context.definition);
    Some(locate::live_ids(&typed.sources_within(Some(PATIENCE)).ok()?))
}

/// bash inserts what it is given as it is, so `rest` is quoted to suit the `quote` that is open.
fn for_bash(word: &str, rest: &str, quote: &str) -> String {
    // Half an escape is left where two ids part at characters that both need one.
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

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}
