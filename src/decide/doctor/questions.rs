//! `doctor`'s questions about whether a fleet can be trusted. A lack of evidence never yields a reassuring answer.

use std::cmp::Reverse;

use super::cases::{runs_judged, runs_where, watchdogs};
use crate::decide::fleet::view::SourceView;
use crate::decide::run::log;
use crate::decide::run::repeats::FEWEST_REPEATS;
use crate::model::QuestionAnswer::{CannotTell, Described, No, Yes};
use crate::model::*;

const NO_EVENT: &str = "No event has been logged yet.";

const KINDS_NAMED: usize = 12;

/// The short answer to one of `doctor`'s questions, and the evidence for it.
type ReplyWithEvidence = (QuestionAnswer, String);

pub fn questions(
    storage: &Storage,
    evidence: &DoctorFacts,
    view: &SourceView,
) -> Vec<AnsweredQuestion> {
    let answers = [
        (Question::ProgressKinds, progress_kinds(evidence, view)),
        (Question::Durable, durable(storage, evidence, view)),
        (Question::Fenced, fenced(evidence, view)),
        (Question::RetryLoop, retry_loop(evidence, view)),
        (Question::StallResponse, stall_response(view)),
        (Question::NeedsReconcile, needs_reconcile(view)),
        (Question::RestartSafe, restart_safe(evidence, view)),
        (Question::Boundaries, boundaries(evidence)),
    ];
    let answered = |(question, (answer, evidence)): (Question, ReplyWithEvidence)| {
        AnsweredQuestion { question, text: question.to_string(), answer, evidence }
    };
    answers.into_iter().map(answered).collect()
}

fn progress_kinds(evidence: &DoctorFacts, view: &SourceView) -> ReplyWithEvidence {
    let DoctorFacts { schema, sample, .. } = evidence;
    if !schema.keeps.log {
        return (CannotTell, "There is no log, so any change of progress_at counts.".into());
    }
    if sample.events == 0 {
        return (CannotTell, NO_EVENT.into());
    }
    let mut kinds: Vec<_> = sample.kinds.iter().collect();
    kinds.sort_by_key(|(_, count)| Reverse(**count));
    let groups: [(&str, &[EventClass]); 3] = [
        ("Confirmed work", &[EventClass::Work, EventClass::Reconciled]),
        ("No progress", &[EventClass::Noted, EventClass::Failed]),
        ("Ignored", &[EventClass::Ignored]),
    ];
    let mut text = format!("Read from the newest {}.", counted(sample.events, "event"));
    for (label, classes) in groups {
        let fits =
            |kind: &str| classes.contains(&log::class(&Kind::named(kind), view.policies.base()));
        let named = kinds.iter().filter(|(kind, _)| fits(kind));
        let mut named: Vec<_> = named.map(|(kind, count)| format!("{kind} ({count})")).collect();
        if named.len() > KINDS_NAMED {
            let more = named.split_off(KINDS_NAMED).len();
            named.push(format!("{more} more"));
        }
        if !named.is_empty() {
            text += &format!(" {label}: {}.", named.join(", "));
        }
    }
    (Described, text)
}

fn durable(storage: &Storage, evidence: &DoctorFacts, view: &SourceView) -> ReplyWithEvidence {
    let DoctorFacts { counts, tokens, .. } = evidence;
    if counts.log_behind.any() {
        return (No, format!("Progress was claimed and never logged: {}.", counts.log_behind));
    }
    let is_all_through_runwatch =
        view.capabilities.has_audit_log && tokens.claims > 0 && tokens.plain_claims == 0;
    match storage {
        _ if view.capabilities.is_snapshot() => {
            (CannotTell, "A snapshot does not show how its source is stored.".into())
        }
        Storage::Server(server) if server.volatile.any() => (No, format!("On the server, {}.", server.volatile)),
        Storage::Hosted => (CannotTell, "Its host does not say how it is kept.".into()),
        Storage::Server(_) => (Yes, "The server syncs each commit, unless a session turns that off.".into()),
        Storage::File(file) => match file.medium {
            FileSystemKind::Memory => (No, "The file is on a file system in memory, which a restart empties.".into()),
            FileSystemKind::Network | FileSystemKind::Unknown => {
                (CannotTell, "The file is not known to be on a local disk.".into())
            }
            FileSystemKind::Disk if is_all_through_runwatch => {
                (Yes, "Every claim on record went through runwatch, which syncs each commit to disk.".into())
            }
            FileSystemKind::Disk => (
                CannotTell,
                "runwatch syncs each commit. Whether other writers set synchronous = FULL leaves no trace.".into(),
            ),
        },
    }
}

fn fenced(evidence: &DoctorFacts, view: &SourceView) -> ReplyWithEvidence {
    let DoctorFacts { counts, tokens, .. } = evidence;
    let faults = [
        (&tokens.went_back, "Tokens went back"),
        (&tokens.claims_with_old_token, "Claims kept the old token"),
        (&counts.bad_tokens, "Tokens are not whole numbers"),
        (&counts.no_token, "Working runs have no token"),
    ];
    match faults.into_iter().find(|(cases, _)| cases.any()) {
        _ if view.capabilities.is_run_by_engine => {
            (CannotTell, "A mapping does not show how its source is written.".into())
        }
        Some((cases, what)) => (No, format!("{what}: {cases}.")),
        None if !view.capabilities.has_audit_log => {
            (CannotTell, "A plain database keeps no history of its tokens.".into())
        }
        None if tokens.plain_claims > 0 => (
            CannotTell,
            format!(
                "Plain SQL made {} and raised the token each time, but whether its updates match on the token leaves no trace.",
                counted(tokens.plain_claims, "claim")
            ),
        ),
        None if tokens.claims == 0 => (CannotTell, "No claim is on record yet.".into()),
        None => {
            let (claims, refusals) =
                (counted(tokens.claims, "claim"), counted(tokens.refusals, "stale write"));
            (Yes, format!("runwatch made {claims}, each with a new token, and refused {refusals}."))
        }
    }
}

fn retry_loop(evidence: &DoctorFacts, view: &SourceView) -> ReplyWithEvidence {
    let DoctorFacts { schema, sample, .. } = evidence;
    let looping = runs_judged(view, Verdict::Looping);
    let now = if looping.any() { format!(" Looping now: {looping}.") } else { String::new() };
    if !schema.keeps.log {
        (Yes, "With no log, a loop that touches progress_at looks like work.".into())
    } else if sample.events == 0 {
        (CannotTell, NO_EVENT.into())
    } else if sample.events_without_detail > 0 {
        let of = counted(sample.events, "event");
        let bare = sample.events_without_detail;
        let text = format!(
            "Of the newest {of}, {bare} counted with no detail by which to tell a repeat. Give each a detail.fingerprint.{now}"
        );
        (Yes, text)
    } else if sample.hidden_repeats.any() {
        let text = format!(
            "Steps that differ only in a count of tries pass for new ones: {}. Add that member to ignore_keys, or give each step a detail.fingerprint.{now}",
            sample.hidden_repeats
        );
        (Yes, text)
    } else {
        let text = format!(
            "Each sampled step has a detail that tells a repeat under any lease, and {FEWEST_REPEATS} repeats in a row are no progress. A detail that changes on each try needs a detail.fingerprint.{now}"
        );
        (No, text)
    }
}

fn stall_response(view: &SourceView) -> ReplyWithEvidence {
    let policy = view.policies.base();
    let limit = policy.stall_after.exact();
    let mut text = format!("After {limit} the run is judged stalled, whatever its heartbeats say.");
    let (ticking, _) = watchdogs(view);
    text += &match (ticking.any(), policy.park_after.filter(|_| policy.watch_park)) {
        (false, _) => {
            " No watchdog is seen to run. Without one, nothing acts on that until someone looks."
                .to_owned()
        }
        (true, None) => " The watchdog reports it, and leaves it its lease.".to_owned(),
        (true, Some(limit)) => {
            format!(" The watchdog reports it, and parks it after {}.", limit.exact())
        }
    };
    let beating = runs_where(view, |run| {
        run.judgement.verdict == Verdict::Stalled
            && matches!(run.judgement.heartbeats.liveness, Liveness::Alive | Liveness::Late)
    });
    if beating.any() {
        text += &format!(" In that state now: {beating}.");
    }
    (Described, text)
}

fn needs_reconcile(view: &SourceView) -> ReplyWithEvidence {
    let runs = runs_judged(view, Verdict::NeedsReconcile);
    if runs.any() {
        (Described, format!("{}: {runs}.", counted(runs.count, "run")))
    } else if view.fault.is_some() {
        (CannotTell, "Part of what is kept about this source could not be read.".into())
    } else {
        (Described, "None: no run is UNKNOWN, and no ended lease left an effect open.".into())
    }
}

fn restart_safe(evidence: &DoctorFacts, view: &SourceView) -> ReplyWithEvidence {
    let DoctorFacts { schema, tokens, .. } = evidence;
    if view.capabilities.is_run_by_engine {
        (CannotTell, "runwatch's own recoveries are fenced and kept in its ledger. The engine's own retries are neither.".into())
    } else if !view.capabilities.has_audit_log {
        let text = "runwatch does not recover runs here, and other recoveries leave no record.";
        (CannotTell, text.into())
    } else if tokens.went_back.any() || tokens.claims_with_old_token.any() {
        (No, "A token has been used twice, so a worker that was fenced out may write again.".into())
    } else if schema.dropped.any() {
        (CannotTell, format!("Changes may go unrecorded without {}.", schema.dropped))
    } else {
        let unrecorded = if view.policies.base().retry_safe {
            "The policy's retry_safe retries work that recorded no effect."
        } else {
            "Interrupted work is reconciled first, unless it was declared retry-safe."
        };
        let text = format!(
            "Each recovery is one fenced transaction, and no token on record was used twice. {unrecorded}"
        );
        (Yes, text)
    }
}

fn boundaries(DoctorFacts { schema, counts, .. }: &DoctorFacts) -> ReplyWithEvidence {
    if !schema.keeps.log {
        (No, "There is no log, so only each row's own claim remains.".into())
    } else if counts.log_behind.any() {
        (No, format!("The log stops short of the row: {}.", counts.log_behind))
    } else if counts.gaps.any() {
        (No, format!("Logs have gaps: {}.", counts.gaps))
    } else if counts.events == 0 {
        (CannotTell, NO_EVENT.into())
    } else {
        let (runs, events) = (counted(counts.runs, "run"), counted(counts.events, "event"));
        (Yes, format!("The log is whole: {events} of {runs}."))
    }
}
