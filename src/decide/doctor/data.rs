//! `doctor`'s checks of a database's schema and contents.

use super::cases::{runs_judged, runs_where, watchdogs};
use crate::decide::fleet::view::{JudgedRun, SourceView};
use crate::decide::fleet::watchdogs::{describe, test_receivers};
use crate::decide::watchdog::outbox;
use crate::model::CheckSubject::{Clocks, Effects, Gaps, Log, Rows, Schema, Tokens, Watchdog};
use crate::model::*;

const ONE_TRANSACTION: &str = "have the worker update the row and insert the event in one transaction, \
    and only if its fenced UPDATE matched; until then the log stands";
const RAISE: &str = "every claim and every end of a lease must set lease_token to one above the \
    highest that the run has had; check those runs for work done twice";
const SET_CLOCK: &str = "set the writer's clock, and have it write UTC or give its offset";
const WRITE_TIMES: &str = "write times as RFC 3339; a number must give a year from 2000 to 2199, and a zone needs its offset";

pub fn schema_check(schema: &SchemaFacts, source: &Source, capabilities: Capabilities) -> Check {
    let init = source.aim(CommandLine::new("init"));
    if schema.dropped.any() {
        let message = format!("some of what init added is gone: {}", schema.dropped);
        let fix = "init restores public tables, their indexes and triggers; restore anything else from a backup";
        return Schema.problem(message, fix).then(init);
    }
    if schema.unknown_columns.any() {
        return Schema
            .problem(schema.unknown_columns.to_string(), "rename each with AS, or leave it out");
    }
    let tables = [(schema.keeps.log, "run_progress"), (schema.keeps.beats, "heartbeats")];
    let mut lacks: Vec<_> =
        tables.into_iter().filter(|(kept, _)| !kept).map(|(_, name)| name).collect();
    lacks.extend(schema.lacking_columns.iter().filter(|_| !capabilities.has_audit_log));
    let lacking = prefixed("; its owner keeps no ", (!lacks.is_empty()).then(|| lacks.join(", ")));
    match capabilities.writes {
        WriteAccess::Never => Schema.ok(format!("a snapshot, which is never written{lacking}")),
        WriteAccess::Imported => Schema.ok("imported, and never written"),
        WriteAccess::AfterInit => Schema
            .note(format!("a plain database, which runwatch can read but not write{lacking}"))
            .fixed_by("adopt it, to recover runs and to keep an audit log")
            .then(init),
        WriteAccess::ThroughEngine => Schema
            .note(format!("read through a mapping, and written only through its actions{lacking}")),
        WriteAccess::Direct if lacks.is_empty() => {
            Schema.ok("every table, index and trigger is there")
        }
        WriteAccess::Direct => Schema.note(format!("adopted{lacking}")),
    }
}

pub fn data_checks(evidence: &DoctorFacts, view: &SourceView) -> Vec<Check> {
    let mut checks = rows(evidence, view);
    checks.extend(log(evidence));
    checks.extend(tokens(evidence, view));
    checks.extend(clocks(evidence));
    checks.extend([effects(view), watchdog(view)]);
    checks.extend(view.undelivered.iter().map(|backlog| undelivered(backlog, &view.source)));
    checks
}

fn rows(DoctorFacts { counts, .. }: &DoctorFacts, view: &SourceView) -> Vec<Check> {
    let damage =
        |run: &JudgedRun| Some(format!("{} ({})", run.facts.row.id, run.facts.damage.as_ref()?));
    let damaged: FaultCases = view.runs.iter().filter_map(damage).collect();
    let has_broken_link = |family: &Family| {
        family.is_awaited_missing
            || family.parent_fault.is_some_and(|fault| !matches!(fault, ParentFault::Ended(_)))
    };
    let unlinked = runs_where(view, |run| run.facts.family.as_deref().is_some_and(has_broken_link));
    let correct_link = "`runwatch status RUN` says why; correct what enqueued or blocked them";
    let correct_row = "correct each row, and the worker that wrote it";
    let keep_one = "keep one row of each, and make run_id unique";
    let faults = [
        (&unlinked, "runs whose parent or awaited run cannot be followed", correct_link),
        (&counts.unreadable, "rows that cannot be understood", correct_row),
        (&counts.duplicate_ids, "ids with more than one row", keep_one),
        (&damaged, "damaged records", "restore those rows from a snapshot"),
    ];
    Rows.unless(&faults, Rows.ok(format!("{}, all readable", counted(counts.runs, "run"))))
}

fn log(DoctorFacts { schema, counts, .. }: &DoctorFacts) -> Vec<Check> {
    if !schema.keeps.log {
        let note =
            Log.note("there is no log to check the rows against, so progress_at is taken on trust");
        return vec![note.fixed_by("have workers add a row to run_progress with each step")];
    }
    let faults = [
        (&counts.log_behind, "the log is behind the row", ONE_TRANSACTION),
        (&counts.log_ahead, "the log is ahead of the row", ONE_TRANSACTION),
    ];
    let mut checks = Log.unless(&faults, Log.ok("every row agrees with its log"));
    checks.extend(Gaps.unless(
        &[
            (&counts.gaps, "logs with gaps", "log every step that raises progress_seq, and remove history only with `runwatch prune`"),
            (&counts.repeats, "logs that repeat a sequence", "make (run_id, progress_seq) the key of run_progress"),
        ],
        Gaps.ok(format!("{}, none missing", counted(counts.events, "event"))),
    ));
    checks
}

fn tokens(DoctorFacts { counts, tokens, .. }: &DoctorFacts, view: &SourceView) -> Vec<Check> {
    // A mapped source's tokens are made up by its mapping, so they prove nothing.
    if view.capabilities.is_run_by_engine {
        return vec![Tokens.note("the system that owns this source does its own fencing")];
    }
    let store_integer = "store lease_token as an integer that counts up";
    let set_token = "set lease_token in each claim, since NULL matches no fenced UPDATE";
    let faults = [
        (&tokens.went_back, "tokens that went back", RAISE),
        (&tokens.claims_with_old_token, "claims that kept the old token", RAISE),
        (&counts.bad_tokens, "tokens that are not whole numbers", store_integer),
        (&counts.no_token, "working runs with no token", set_token),
    ];
    let otherwise = if view.capabilities.has_audit_log {
        Tokens.ok("none went back, and every recorded claim raised one")
    } else {
        Tokens.note("with no audit log, a token that went back leaves no trace")
    };
    Tokens.unless(&faults, otherwise)
}

fn clocks(DoctorFacts { counts, sample, .. }: &DoctorFacts) -> Vec<Check> {
    let faults = [
        (&counts.future_times, "rows dated in the future", SET_CLOCK),
        (&sample.future_times, "dated in the future", SET_CLOCK),
        (&sample.backward_times, "dated before the event that they follow", SET_CLOCK),
        (&counts.bad_times, "rows with a time that cannot be read", WRITE_TIMES),
        (&sample.bad_times, "times that cannot be read", WRITE_TIMES),
    ];
    let (events, beats) = (counted(sample.events, "event"), counted(sample.beats, "heartbeat"));
    let message = format!("no time is amiss in any row, or in the newest {events} and {beats}");
    Clocks.unless(&faults, Clocks.ok(message))
}

fn effects(view: &SourceView) -> Check {
    let conflicts = runs_where(view, |run| run.facts.has_conflict());
    let unknown = runs_judged(view, Verdict::NeedsReconcile);
    let check = if conflicts.any() {
        let message = format!("a late result contradicts how an effect was settled: {conflicts}");
        Effects.problem(message, "find out which is true, and record it with `reconcile --amend`")
    } else if unknown.any() {
        let message = format!("runs with an effect whose outcome is unknown: {unknown}");
        Effects.problem(message, "find out whether each was applied, and record it")
    } else if view.fault.is_some() {
        return Effects
            .note("cannot tell, since part of what is kept about this source could not be read");
    } else {
        return Effects.ok("none is unknown or in conflict");
    };
    check.then(view.source.aim(CommandLine::new("reconcile")))
}

fn undelivered(backlog: &Undelivered, source: &Source) -> Check {
    if !outbox::is_overdue(backlog) {
        Watchdog.note(describe(backlog))
    } else if backlog.last_error.is_none() {
        let fix = "start a watchdog with that receiver; if it was removed, `runwatch stalled` prints the command that discards them";
        Watchdog.problem(describe(backlog), fix)
    } else {
        let fix =
            "see what the receiver answers; once it is mended, `runwatch watch --backlog resend`";
        Watchdog.problem(describe(backlog), fix).then(test_receivers(source))
    }
}

fn watchdog(view: &SourceView) -> Check {
    let (ticking, silent) = watchdogs(view);
    let check = if silent.any() {
        let message = format!("silent, without having stopped cleanly: {silent}");
        Watchdog.problem(message, "start it again, or retire it")
    } else if ticking.any() {
        return Watchdog.ok(format!("running: {ticking}"));
    } else {
        Watchdog.note("none is on record as running, so a stall is noticed only when someone looks")
    };
    if view.capabilities.can_write() {
        check.then(view.source.aim_with_receivers(CommandLine::new("watch")))
    } else {
        check
    }
}
