//! A man page for each command.

use std::path::Path;
use std::{fs, io};

use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use crate::model::*;

/// The release date. Without a date, the other fields of the title line shift out of place.
const DATE: &str = "2026-12-31";

/// Writes the pages into `folder`, and returns their file names.
pub fn write(definition: clap::Command, folder: &Path) -> Result<Vec<String>> {
    let mut root = definition.disable_help_subcommand(true);
    root.build();
    let mut names = Vec::new();
    let written = fs::create_dir_all(folder).and_then(|()| write_pages(&root, folder, &mut names));
    written.map_err(|error| {
        let message = format!("the pages cannot be written to {}: {error}", folder.display());
        Error::new(Code::Unavailable, message).hint("give --man a folder that you may write to")
    })?;
    Ok(names)
}

fn write_pages(command: &clap::Command, folder: &Path, names: &mut Vec<String>) -> io::Result<()> {
    // clap_mangen would run the lines of the examples together, under the heading EXTRA.
    let man = Man::new(command.clone().after_help(None).after_long_help(None))
        .source(concat!("runwatch ", env!("CARGO_PKG_VERSION")))
        .date(DATE)
        .manual("runwatch manual");
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    // clap_mangen's synopsis leaves out the flags' values.
    let usage = command.clone().render_usage().to_string();
    let usage = usage.trim_start_matches("Usage:").trim();
    page.extend(Roff::new().control("SH", ["SYNOPSIS"]).text([roman(usage)]).to_roff().bytes());
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    if command.has_subcommands() {
        man.render_subcommands_section(&mut page)?;
    }
    let after_help = command.get_after_long_help().or(command.get_after_help());
    page.extend(sections(&after_help.map(ToString::to_string).unwrap_or_default()).bytes());
    fs::write(folder.join(man.get_filename()), page)?;
    names.push(man.get_filename());
    let mut shown = command.get_subcommands().filter(|inner| !inner.is_hide_set());
    shown.try_for_each(|inner| write_pages(inner, folder, names))
}

/// Converts a command's after-help text to roff. Each `Heading:` starts a preformatted section.
fn sections(text: &str) -> String {
    let mut roff = Roff::new();
    for line in text.lines() {
        match line.strip_suffix(':').filter(|_| !line.starts_with(' ')) {
            Some(heading) => roff.control("SH", [&*heading.to_uppercase()]).control("nf", []),
            None => roff.text([roman(line.strip_prefix("  ").unwrap_or(line))]),
        };
    }
    roff.control("fi", []).to_roff()
}
