//! Prints help, or a usage error in the output format that the command line asked for.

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
        let style = terminal::style(std::io::stdout(), color.unwrap_or_default());
        let help = error.render();
        let help = if style.color { help.ansi().to_string() } else { help.to_string() };
        let _ = terminal::print(&help);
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
            terminal::print_stderr(&(lines.join("\n") + "\n"));
            Context::for_errors(Format::Table).mark_textfile_failed();
            Exit::Usage.into()
        }
        format => {
            let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            let error = Error::usage(one_line(cause)).hint("see --help");
            Context::for_errors(format).fail(&error)
        }
    };
    // To an agent's harness, exit 2 from a hook means "block this tool call".
    let is_hook = matches!(subcommands(&words)[..], ["hook", ..] | ["worker", "hook", ..]);
    if is_hook { Exit::Attention.into() } else { code }
}

/// The output format that an unparsed command line asks for.
fn format(words: &[&str]) -> Format {
    let named = words.iter().enumerate().rev().find_map(|(index, word)| {
        let name = match *word {
            "--json" => "json",
            "-o" | "--output" => words.get(index + 1)?,
            _ => word
                .strip_prefix("--output=")
                .or_else(|| word.strip_prefix("-o"))?
                .trim_start_matches('='),
        };
        Format::from_str(name, true).ok()
    });
    named.unwrap_or(Format::Table)
}

/// The value of the last `flag` on an unparsed command line.
fn value<'a>(words: &[&'a str], flag: &str) -> Option<&'a str> {
    words.iter().enumerate().rev().find_map(|(index, word)| match word.split_once('=') {
        Some((name, value)) => (name == flag).then_some(value),
        None => words.get(index + 1).copied().filter(|_| *word == flag),
    })
}

/// The words of an unparsed command line that are neither flags nor values of global flags.
fn subcommands<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let is_value = |index: usize| {
        index > 0 && ["--db", "--config", "-o", "--output", "--color"].contains(&words[index - 1])
    };
    let is_positional = |index: &usize| !words[*index].starts_with('-') && !is_value(*index);
    (0..words.len()).filter(is_positional).map(|index| words[index]).collect()
}
