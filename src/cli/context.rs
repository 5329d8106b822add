//! What every command shares: finding its databases, and printing answers and errors.

use std::cell::OnceCell;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::{ArgMatches, ColorChoice};
use serde::Serialize;

use super::flags::global::{self, Format, GlobalArgs};
use super::{terminal, textfile};
use crate::host::clock;
use crate::host::config::{Config, refuse_keywords};
use crate::host::sources::SourceList;
use crate::model::*;
use crate::ops::read::locate;
use crate::ops::read::sources::{DEFAULT_TIMEOUT, Sources};
use crate::render::json::{self, Failure};
use crate::render::jsonl;
use crate::render::monitor::{nagios, prometheus};
use crate::render::screen::{Screen, Tone};
use crate::store::{Intent, Store};

/// The global flags, configuration and clock of one invocation, passed to every command.
pub struct Context {
    pub format: Format,
    pub clock: Clock,
    /// Builds the clap definition of the whole command line, for completions and the demo.
    pub definition: fn() -> clap::Command,
    global: GlobalArgs,
    databases: Vec<String>,
    config: OnceCell<Config>,
}

impl Context {
    pub fn new(
        global: GlobalArgs,
        matches: &ArgMatches,
        definition: fn() -> clap::Command,
    ) -> Self {
        let format = if global.json { Format::Json } else { global.output };
        let (clock, databases) = (clock::clock(), global::databases(matches));
        Self { format, clock, definition, global, databases, config: OnceCell::new() }
    }

    /// A context with default flags, for reporting a command line that could not be parsed.
    pub fn for_errors(format: Format) -> Self {
        let global =
            GlobalArgs { config: None, output: format, json: false, color: ColorChoice::Auto };
        Self::new(global, &ArgMatches::default(), clap::Command::default)
    }

    /// The configuration file, loaded on first use.
    pub fn config(&self) -> Result<&Config> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let from_variable = || terminal::env_var("RUNWATCH_CONFIG").map(Into::into);
        let named = self.global.config.clone().or_else(from_variable);
        let config = Config::load(named.as_deref())?;
        Ok(self.config.get_or_init(|| config))
    }

    /// The values of the `--db` flags, ignoring the environment and the configuration.
    pub fn db_flags(&self) -> &[String] {
        &self.databases
    }

    /// The databases named by `--db`, or else by `RUNWATCH_DB`. The variable is ignored if
    /// `--config` names a file that lists sources.
    pub fn wanted(&self) -> Result<Vec<String>> {
        let from_env = terminal::env_var("RUNWATCH_DB");
        // A suggested command has the variable's URL without its password, so put that back.
        let with_password = |typed: &String| {
            let is_same =
                |url: &&String| Source::at(url).argument == *typed && typed.contains("://");
            from_env.iter().find(is_same).unwrap_or(typed).clone()
        };
        let mut databases: Vec<_> = self.databases.iter().map(with_password).collect();
        if databases.is_empty()
            && (self.global.config.is_none() || self.config()?.sources.is_empty())
        {
            databases.extend(from_env);
        }
        databases.iter().try_for_each(|text| refuse_keywords(text)).map_err(Error::usage)?;
        Ok(databases)
    }

    /// The databases to read. Globs are expanded again on each call.
    pub fn sources(&self) -> Result<Sources> {
        self.sources_within(None)
    }

    /// Like [`Self::sources`], with a timeout that overrides the configured one.
    pub fn sources_within(&self, timeout: Option<Span>) -> Result<Sources> {
        let config = self.config()?;
        let timeout = timeout.or(config.timeout).unwrap_or(DEFAULT_TIMEOUT);
        let list = SourceList::resolve(&self.wanted()?, config, timeout);
        Ok(Sources { list, clock: self.clock.clone(), timeout })
    }

    /// The database of a command that works on exactly one. Several are an error.
    pub fn source(&self) -> Result<Source> {
        self.sources()?.list.single()
    }

    pub fn store(&self, intent: Intent) -> Result<Store> {
        Store::open(&self.source()?, intent, &self.clock)
    }

    /// Expands a prefix of a run id or a session's folder, for a person at a terminal. A script must give the whole id,
    /// since its prefix could match another run tomorrow.
    pub fn expand_id(&self, typed: &RunId) -> Result<RunId> {
        if terminal::is_interactive() && io::stdout().is_terminal() && !self.is_json() {
            locate::expand(&self.sources()?, typed)
        } else {
            Ok(typed.clone())
        }
    }

    /// The database that holds the run `id`.
    pub fn source_of(&self, id: &RunId) -> Result<Source> {
        locate::source_of(&self.sources()?, id)
    }

    /// Opens the database that holds the run `id`.
    pub fn store_of(&self, id: &RunId, intent: Intent) -> Result<Store> {
        Store::open(&self.source_of(id)?, intent, &self.clock)
    }

    /// Warns if a parent or awaited run does not exist. It is probably a typo, but it is no error,
    /// since the run may be enqueued later.
    pub fn warn_if_missing(&self, store: &Store, related: Option<&RunId>) {
        if let Some(id) = related.filter(|id| !locate::exists(store, id).unwrap_or(true)) {
            self.warn(&format!("warning: there is no run {id} here"));
        }
    }

    pub fn is_json(&self) -> bool {
        matches!(self.format, Format::Json | Format::Jsonl)
    }

    /// An empty screen with the width and colours of standard output.
    pub fn screen(&self) -> Screen {
        Screen::new(terminal::style(io::stdout(), self.global.color))
    }

    /// Prints an answer as JSON, or as `draw` shows it to a person.
    pub fn answer(&self, answer: &impl Serialize, draw: impl FnOnce(&mut Screen)) -> Result<()> {
        terminal::print(&self.format_answer(answer, draw)).map(drop)
    }

    /// Like [`Self::answer`], for a command that has succeeded. Returns its exit code.
    pub fn done(&self, answer: &impl Serialize, draw: impl FnOnce(&mut Screen)) -> Result<Exit> {
        self.answer(answer, draw).map(|()| Exit::Done)
    }

    /// Like [`Self::done`], where a person is shown one line of text.
    pub fn done_line(&self, answer: &impl Serialize, line: &str) -> Result<Exit> {
        self.done(answer, |screen| screen.line(Tone::Plain, line))
    }

    /// The text that [`Self::answer`] would print.
    pub fn format_answer(&self, answer: &impl Serialize, draw: impl FnOnce(&mut Screen)) -> String {
        if self.is_json() {
            json::object(answer, self.format == Format::Json && io::stdout().is_terminal())
        } else {
            let mut screen = self.screen();
            draw(&mut screen);
            screen.finish()
        }
    }

    /// Like [`Self::format_answer`], for a list. `lines` formats the list for `-o jsonl`.
    pub fn format_list<T: Serialize>(
        &self,
        answer: &T,
        read_status: &ReadStatus,
        lines: fn(&T) -> String,
        draw: impl FnOnce(&mut Screen),
    ) -> String {
        match self.format {
            Format::Jsonl => lines(answer),
            _ => self.format_answer(&json::Read::new(answer, read_status), draw),
        }
    }

    /// Prints the runs of a fleet in the chosen format.
    pub fn answer_fleet(&self, fleet: &FleetAnswer, draw: impl FnOnce(&mut Screen)) -> Result<()> {
        terminal::print(&self.format_list(fleet, &fleet.read_status, jsonl::fleet, draw)).map(drop)
    }

    /// Prints on standard error, so that the answer on standard output stays clean.
    pub fn print_stderr(&self, draw: impl FnOnce(&mut Screen)) {
        let mut screen = Screen::new(terminal::style(io::stderr(), self.global.color));
        draw(&mut screen);
        terminal::print_stderr(&screen.finish());
    }

    pub fn warn(&self, line: &str) {
        self.print_stderr(|screen| screen.line(Tone::Warning, line));
    }

    /// The one place that prints an error and picks its exit code.
    pub fn fail(&self, error: &Error) -> ExitCode {
        let (has_textfile, exit) = (self.mark_textfile_failed(), error.code.exit().into());
        let is_shown = match self.format {
            Format::Nagios => terminal::print(&nagios::failure(error)).is_ok(),
            // Metrics cannot hold the message, so it goes to standard error as well.
            Format::Prometheus if !has_textfile => {
                let _ = terminal::print(&prometheus::failure((self.clock)()));
                false
            }
            Format::Json | Format::Jsonl => {
                let complete = error.code.is_fault().then_some(false);
                self.answer(&Failure { error: error.clone(), complete }, |_| {}).is_ok()
            }
            Format::Prometheus | Format::Table | Format::Markdown => false,
        };
        if !is_shown {
            self.print_stderr(|screen| screen.error(error));
        }
        if self.format == Format::Nagios { ExitCode::from(Severity::Unknown as u8) } else { exit }
    }

    /// Replaces the `--textfile` metrics with a failure, so that old healthy values do not hide it.
    /// Returns false if the command line has no `--textfile`.
    pub fn mark_textfile_failed(&self) -> bool {
        let Some(file) = textfile::from_arguments() else { return false };
        let metrics = prometheus::failure((self.clock)());
        if let Err(error) = textfile::write_or_discard(&file, &metrics) {
            self.print_stderr(|screen| screen.error(&error));
        }
        true
    }
}
