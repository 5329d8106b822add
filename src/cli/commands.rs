//! One file a command: parse, call an op, render.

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

type Define = fn(clap::Command) -> clap::Command;

/// Each command's module has its `Args` and its `run`. Help lists them in these groups.
macro_rules! commands {
    ($($heading:literal: $($variant:ident $module:ident),*;)*) => {
        #[derive(Subcommand)]
        pub enum Command {
            $($($variant($module::Args),)*)*
        }

        impl Command {
            pub fn run(self, context: &Context) -> Result<ExitCode> {
                match self {
                    $($(Self::$variant(args) => $module::run(context, args),)*)*
                }
            }
        }

        pub const COMMANDS: &[(&str, Define)] =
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
    pub fn check_format(&self, format: Format) -> Result<()> {
        let only_for = match (format, self) {
            (Format::Table | Format::Json | Format::Jsonl, _) => return Ok(()),
            // It prints no answer, and exit 2 would stop the agent's tool call.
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
