//! Reports a command line that could not be parsed, in the way that its caller understands.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{ColorChoice, ValueEnum};

use super::context::Context;
use super::flags::global::Format;
use super::terminal;
use crate::model::*;

pub fn report(error: &clap::Error, arguments: &[OsString]) -> ExitCode {
    let words = arguments.iter().skip(1).map(|word| word.to_string_lossy());
    let words: Vec<_> = words.take_while(|word| word != "--").collect();
    let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
    if !error.use_stderr() {
        let color =
            value(&words, "--color").and_then(|name| ColorChoice::from_str(name, true).ok());
        let (help, look) =
            (error.render(), terminal::look(std::io::stdout(), color.unwrap_or_default()));
        let _ =
            terminal::print(&if look.color { help.ansi().to_string() } else { help.to_string() });
        return Exit::Done.into();
    }
    // clap quotes what it did not expect, which may be a URL with a password in it.
    let urls = words
        .iter()
        .filter(|word| word.contains("://"))
        .flat_map(|word| [Some(*word), word.split_once('=').map(|(_, url)| url)]);
    let text = urls
        .flatten()
        .fold(error.render().to_string(), |text, url| text.replace(url, &without_password(url)));
    let code = match format(&words) {
        Format::Table | Format::Markdown => {
            let lines: Vec<_> = text.lines().map(escape).collect();
            terminal::tell(&(lines.join("\n") + "\n"));
            Context::bare(Format::Table).mark_textfile_failed();
            Exit::Usage.into()
        }
        format => {
            let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            let error = Error::usage(cause.split_whitespace().collect::<Vec<_>>().join(" "))
                .hint("see --help");
            Context::bare(format).fail(&error)
        }
    };
    // To an agent's harness, exit 2 from a hook means "block this tool call".
    let is_hook = matches!(subcommands(&words)[..], ["hook", ..] | ["worker", "hook", ..]);
    if is_hook { Exit::Attention.into() } else { code }
}

/// The output format that the line asks for, as far as that can be told.
fn format(words: &[&str]) -> Format {
    let named = words.iter().enumerate().rev().find_map(|(place, word)| {
        let name = match *word {
            "--json" => "json",
            "-o" | "--output" => words.get(place + 1)?,
            _ => word
                .strip_prefix("--output=")
                .or_else(|| word.strip_prefix("-o"))?
                .trim_start_matches('='),
        };
        Format::from_str(name, true).ok()
    });
    named.unwrap_or(Format::Table)
}

/// What the last `flag` on the line is given.
fn value<'a>(words: &[&'a str], flag: &str) -> Option<&'a str> {
    words.iter().enumerate().rev().find_map(|(place, word)| match word.split_once('=') {
        Some((name, value)) => (name == flag).then_some(value),
        None => words.get(place + 1).copied().filter(|_| *word == flag),
    })
}

/// The words that are no flag, and no value of a flag that every command takes.
fn subcommands<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let is_value = |place: usize| {
        place > 0 && ["--db", "--config", "-o", "--output", "--color"].contains(&words[place - 1])
    };
    let is_positional = |place: &usize| !words[*place].starts_with('-') && !is_value(*place);
    (0..words.len()).filter(is_positional).map(|place| words[place]).collect()
}
