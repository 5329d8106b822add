//! The subcommands, one to a file. Each parses its flags, calls `ops`, and renders the answer.

mod ack;
mod cancel;
mod completions;
mod demo;
mod doctor;
mod enqueue;
mod history;
mod init;
mod lease;
mod map;
mod pause;
mod policy;
mod prune;
mod reconcile;
mod resume;
mod retry;
mod schema;
mod snapshot;
mod stalled;
mod status;
mod watch;
mod worker;

use std::process::ExitCode;

use clap::{Args, Subcommand};

use super::context::Context;
use super::flags::global::Format;
use crate::model::*;

/// A function that adds one subcommand's flags and help text to the clap definition of the command line.
type DefineArgs = fn(clap::Command) -> clap::Command;

/// Declares the subcommands under their help headings. Each module has an `Args` and a `run`.
macro_rules! commands {
    ($($heading:literal: $($variant:ident $module:ident),*;)*) => {
        /// A top-level subcommand with its parsed arguments.
        #[derive(Subcommand)]
        pub enum Command {
            $($($variant($module::Args),)*)*
        }

        impl Command {
            pub fn run(self, context: &Context) -> Result<ExitCode> {
                match self {
                    $($(Self::$variant(args) => $module::run(context, args).map(ExitCode::from),)*)*
                }
            }
        }

        pub const COMMANDS: &[(&str, DefineArgs)] =
            &[$($((stringify!($module), $module::Args::augment_args),)*)*];

        pub const GROUPS: &[(&str, &[&str])] = &[$(($heading, &[$(stringify!($module)),*]),)*];
    };
}

commands! {
    "Commands": Status status, History history, Stalled stalled, Reconcile reconcile, Lease lease;
    "Steer runs": Pause pause, Resume resume, Cancel cancel, Retry retry;
    "Keep watch": Watch watch, Ack ack, Policy policy;
    "Do the work": Enqueue enqueue, Worker worker;
    "Look after a database": Init init, Map map, Doctor doctor, Snapshot snapshot, Prune prune;
    "Get started": Demo demo, Completions completions, Schema schema;
}

impl Command {
    /// Refuses an output format that this command does not support.
    pub fn check_format(&self, format: Format) -> Result<()> {
        let only_for = match (format, self) {
            (Format::Table | Format::Json | Format::Jsonl, _) => return Ok(()),
            // The hook ignores the format, and a usage error's exit 2 would block the agent's call.
            (_, Self::Worker(args)) if args.is_hook() => return Ok(()),
            (Format::Nagios | Format::Prometheus, Self::Stalled(_))
            | (Format::Markdown, Self::History(_)) => return Ok(()),
            (Format::Nagios | Format::Prometheus, _) => "stalled",
            (Format::Markdown, _) => "history",
        };
        Err(Error::usage(format!("-o {} is for `runwatch {only_for}` only", format))
            .hint("use table, json or jsonl"))
    }
}
