//! Turns `--db` and the configuration into a list of databases, and says what it could not list.

use std::collections::HashMap;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::config::{Config, SourceEntry};
use super::home::{absolute, expand_home};
use super::service::state_folder;
use super::threads::with_timeout;
use crate::model::*;

const WILDCARDS: [char; 3] = ['*', '?', '['];

pub const DEFAULT_FILE: &str = "runwatch.db";

/// The databases that `--db` and the configuration select, and the problems met in finding them.
#[derive(Clone, Debug, Default)]
pub struct SourceList {
    pub found: Vec<Source>,
    /// Globs and folders that could not be listed.
    pub problems: Vec<Problem>,
}

impl SourceList {
    /// `wanted` holds paths, globs, URLs or configured names. If it is empty, all configured
    /// sources are used. Listing a folder can hang on a dead mount, so each listing has `timeout`.
    pub fn resolve(wanted: &[String], config: &Config, timeout: Span) -> Self {
        let mut all = Self::find(wanted, config, timeout);
        let identity = |entry: &SourceEntry| entry.mapping.as_ref()?.identity.clone();
        let names =
            config.sources.iter().map(|(name, it)| identity(it.get_ref()).unwrap_or(name.clone()));
        let state_folder = state_folder();
        for source in &mut all.found {
            source.state_folder.clone_from(&state_folder);
            source.configured_names.extend(names.clone());
            source.ledger = source.ledger.take().or_else(|| config.ledger(None));
            source.named_config = config.file.clone().filter(|_| config.is_named);
            if is_misread(source, config) {
                source.argument.insert_str(0, "./");
            }
            // A suggested command must use the same ledger.
            if config.is_named && config.ledger.is_some() {
                source.config.clone_from(&config.file);
            }
        }
        all
    }

    fn only(source: Source) -> Self {
        Self { found: vec![source], problems: Vec::new() }
    }

    fn find(wanted: &[String], config: &Config, timeout: Span) -> Self {
        let names: Vec<_> = match (wanted, config.sources.is_empty()) {
            ([], true) => return Self::only(Source::at(DEFAULT_FILE)),
            ([], false) => config.sources.keys().collect(),
            _ => wanted.iter().map(|name| config.source_name(name).unwrap_or(name)).collect(),
        };
        let mut all = Self::list(&names, config, timeout);
        // A file that the configuration maps is read through its mapping, however it was named.
        let mappings = config.sources.iter().filter(|(_, entry)| entry.get_ref().mapping.is_some());
        let mappings: Vec<_> =
            mappings.map(|(name, _)| name).filter(|it| !names.contains(it)).collect();
        if all.found.len() <= 1 && mappings.is_empty() {
            return all;
        }
        let mut found = all.identify(timeout);
        let is_mapped = |(_, source): &&(SourceIdentity, Source)| source.mapping.is_some();
        let mut mapped: Vec<_> = found.iter().filter(is_mapped).cloned().collect();
        mapped.extend(Self::list(&mappings, config, timeout).identify(timeout));
        for (identity, source) in found.iter_mut().filter(|(_, source)| source.mapping.is_none()) {
            if let Some((_, known)) = mapped.iter().find(|(other, _)| other == identity) {
                *source = Source { globs: std::mem::take(&mut source.globs), ..known.clone() };
            }
        }
        let mut indexes = HashMap::new();
        for (identity, source) in found {
            // Two mappings of one file may well select different runs.
            let key = (identity, source.mapping.as_deref().and_then(selection));
            let index = *indexes.entry(key).or_insert(all.found.len());
            match all.found.get_mut(index) {
                Some(same) => same.globs.extend(source.globs),
                None => all.found.push(source),
            }
        }
        all
    }

    fn list(names: &[&String], config: &Config, timeout: Span) -> Self {
        let patterns = names.iter().map(|name| match config.sources.get(*name) {
            Some(entry) => (entry.get_ref().db.clone(), config.folder().to_owned()),
            None => ((*name).clone(), PathBuf::new()),
        });
        let patterns: Vec<_> = patterns.collect();
        let expand = |(text, folder): (String, PathBuf)| Self::expand(&text, &folder);
        // Only a glob touches the disk here, and so only a glob can hang.
        let listings = if patterns.iter().any(|(text, _)| text.contains(WILDCARDS)) {
            with_timeout(patterns, timeout.as_duration(), expand)
        } else {
            patterns.into_iter().map(expand).map(Ok).collect()
        };
        let mut all = Self::default();
        for (name, listing) in names.iter().zip(listings) {
            let Ok(mut listing) = listing else {
                all.problems.push(hung(&Source::at(name).name, timeout));
                continue;
            };
            if let Some(entry) = config.sources.get(*name) {
                listing.configure(name, entry.get_ref(), config);
            }
            all.found.extend(listing.found);
            all.problems.extend(listing.problems);
        }
        all
    }

    /// Drains `found`, and pairs each source with its identity. A file whose metadata cannot be
    /// read in time becomes a problem.
    fn identify(&mut self, timeout: Span) -> Vec<(SourceIdentity, Source)> {
        let locations = self.found.iter().map(|source| source.location.clone()).collect();
        let identities = with_timeout(locations, timeout.as_duration(), identity);
        let mut known = Vec::new();
        for (identity, source) in identities.into_iter().zip(self.found.drain(..)) {
            match identity {
                Ok(identity) => known.push((identity, source)),
                Err(_) => self.problems.push(hung(&source.name, timeout)),
            }
        }
        known
    }

    /// Adds a problem if fewer than `least` databases were found, since one may have left its glob.
    pub fn expect_at_least(&mut self, least: usize) {
        let count = self.found.len();
        if count < least {
            let message = format!("found {count} of at least {least} expected sources");
            let error = Error::new(Code::Missing, message)
                .hint("a database is gone, or --min-sources is too high");
            self.problems.push(Problem::new(&SourceName::new("--min-sources"), error));
        }
    }

    /// The only source, for a command that works on one database.
    pub fn single(mut self) -> Result<Source> {
        if let Some(problem) = self.problems.first() {
            return Err(problem.to_error());
        }
        let count = self.found.len();
        self.found.pop().filter(|_| count == 1).ok_or_else(|| {
            let message = format!("this command works on one database, and {count} were given");
            Error::usage(message).hint("name one with --db")
        })
    }

    fn configure(&mut self, name: &str, entry: &SourceEntry, config: &Config) {
        let mapping = &entry.mapping;
        let beats_from = entry.beats_from.as_ref().map(|text| config.locate(text));
        let is_one = !entry.db.contains(WILDCARDS);
        for source in &mut self.found {
            let is_server = !matches!(source.location, Location::File(_));
            let file = (!is_one && !is_server).then_some(&source.name);
            source.name = SourceName::new(format!("{name}{}", prefixed(":", file)));
            source.entry = Some(name.to_owned());
            source.ledger = config.ledger(entry.ledger.as_ref());
            source.mapping.clone_from(mapping);
            source.beats_from.clone_from(&beats_from);
            // Suggested commands use the configured name, because a URL may hold a password
            // and a path does not say which of two mappings is meant.
            if is_server || (is_one && mapping.as_deref().and_then(selection).is_some()) {
                source.argument = name.to_owned();
            }
            source.config =
                config.file.clone().filter(|_| config.is_named && (is_server || mapping.is_some()));
        }
    }

    /// A relative path starts from `folder`, whose own name is never taken for a pattern.
    fn expand(text: &str, folder: &Path) -> Self {
        match Location::parse(text) {
            Location::File(path) if path.as_os_str() != text => {
                // Some drivers take `sqlite:///PATH` for an absolute path.
                let (near, far) = (folder.join(&path), Path::new("/").join(&path));
                let is_absolute = !near.exists() && text.contains(":///") && far.exists();
                return Self::only(file_source(if is_absolute { far } else { near }));
            }
            Location::File(_) if !text.contains("://") => {}
            Location::Agents(Some(home)) => {
                let home = Location::Agents(Some(folder.join(expand_home(&home))));
                return Self::only(Source::at(&home.to_string()));
            }
            _ => return Self::only(Source::at(text)),
        }
        let pattern = expand_home(Path::new(text));
        let whole = folder.join(&pattern);
        if !text.contains(WILDCARDS) || whole.symlink_metadata().is_ok() {
            return Self::only(file_source(whole));
        }
        let mut sources = Self::default();
        sources.walk(folder.to_owned(), &pattern.components().collect::<Vec<_>>());
        let glob = absolute(&Location::File(whole.clone()));
        sources.found.iter_mut().for_each(|source| source.globs.push(glob.clone()));
        let is_unmatched = sources.found.is_empty() && sources.problems.is_empty();
        // `?` and `[` may be part of a file's name, but `*` always means a pattern.
        if is_unmatched && !text.contains('*') {
            sources.found.push(file_source(whole));
        } else if is_unmatched {
            let error = Error::new(Code::Missing, "the glob matches no file");
            sources
                .add_problem(&whole, error.hint("check the pattern, and that its disk is mounted"));
        }
        sources
    }

    /// The glob crate's own walk takes a folder that it may not enter for one with no match.
    fn walk(&mut self, at: PathBuf, rest: &[Component]) {
        let Some((next, after)) = rest.split_first() else {
            let mut suffixes = COMPANIONS.iter().chain(&[LEDGER_SUFFIX]);
            if !suffixes.any(|suffix| at.to_string_lossy().ends_with(suffix)) && !at.is_dir() {
                self.found.push(file_source(at));
            }
            return;
        };
        let word = next.as_os_str().to_string_lossy();
        let pattern = Pattern::new(&word).ok().filter(|_| word.contains(WILDCARDS));
        let Some(pattern) = pattern else {
            let path = at.join(next);
            return match path.symlink_metadata() {
                Ok(_) => self.walk(path, after),
                Err(error) => self.unlisted(&at, &error),
            };
        };
        let listing = fs::read_dir(if at.as_os_str().is_empty() { Path::new(".") } else { &at });
        let mut entries = match listing.and_then(Iterator::collect::<std::io::Result<Vec<_>>>) {
            Ok(entries) => entries,
            Err(error) => return self.unlisted(&at, &error),
        };
        entries.sort_by_key(fs::DirEntry::file_name);
        if word == "**" {
            self.walk(at.clone(), after);
        }
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        entries.retain(|entry| pattern.matches_with(&entry.file_name().to_string_lossy(), options));
        for entry in entries {
            let path = at.join(entry.file_name());
            // `**` follows no link, so it cannot go round in a circle.
            if word == "**" && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.walk(path, rest);
            } else if word != "**" || after.is_empty() {
                self.walk(path, after);
            }
        }
    }

    fn unlisted(&mut self, folder: &Path, error: &std::io::Error) {
        let code = match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => return,
            ErrorKind::PermissionDenied => Code::Permission,
            _ => Code::Unavailable,
        };
        let hint = "databases in it are not counted; get access, or narrow the glob";
        let error = Error::new(code, format!("the folder cannot be searched: {error}"));
        self.add_problem(folder, error.hint(hint));
    }

    fn add_problem(&mut self, path: &Path, error: Error) {
        let problem = Problem::new(&SourceName::new(path.to_string_lossy()), error);
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }
}

fn file_source(path: PathBuf) -> Source {
    Source { location: Location::File(path.clone()), ..Source::at(&path.to_string_lossy()) }
}

/// Whether `--db` would take a file's relative path for something else: a configured name, the home folder or a URL.
fn is_misread(source: &Source, config: &Config) -> bool {
    let Location::File(path) = &source.location else { return false };
    let text = &source.argument;
    let is_path = path.is_relative() && path.as_os_str() == text.as_str();
    let is_other_source = config.sources.contains_key(text) && source.entry.as_ref() != Some(text);
    is_path
        && !text.contains("://")
        && (is_other_source || text.starts_with('~') || Location::parse(text) != source.location)
}

/// The keys of a mapping that decide which runs it selects, as text to compare.
fn selection(Mapping { preset, schema, runs, .. }: &Mapping) -> Option<String> {
    (preset.is_some() || schema.is_some() || runs.is_some())
        .then(|| format!("{:?}", (preset, schema, runs)))
}

/// Identifies a database however it was named, so that it is read only once.
#[derive(Clone, PartialEq, Eq, Hash)]
enum SourceIdentity {
    File { device: u64, inode: u64 },
    Name(String),
}

fn identity(location: Location) -> SourceIdentity {
    if let Location::File(path) = &location
        && let Ok(file) = fs::metadata(path)
    {
        return SourceIdentity::File { device: file.dev(), inode: file.ino() };
    }
    SourceIdentity::Name(location.to_string())
}

fn hung(name: &SourceName, timeout: Span) -> Problem {
    let message = format!("its folder gave no answer within {}", timeout.exact());
    Problem::new(name, Error::new(Code::TimedOut, message).hint("check its disk or mount"))
}
