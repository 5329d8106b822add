//! The terminal output for a fleet: everything for `status`, and only the problems for `stalled`.

use std::collections::HashSet;

use super::run::boundary;
use super::screen::{Cell, NONE, RUN_HEADER, Screen, Tone, moment};
use super::session;
use crate::model::*;

/// How many of a worker's runs are named.
const HOLDS: usize = 2;
/// How much of a failure's reason a table shows. `status RUN` has the rest.
const FAILURE_CHARACTERS: usize = 60;
/// How many of the findings, and of the runs, that a cause explains are shown under it.
const EXPLAINED: usize = 3;
const STEP_CHARACTERS: usize = 28;

/// Options for the terminal tables of `status`, `stalled` and `lease show`, such as a limit on their rows.
pub struct BoardOptions {
    /// The most rows to print in each list.
    pub most: usize,
    pub is_filtered: bool,
    /// A command to suggest, which shows the worst run in detail.
    pub next: Option<CommandLine>,
}

fn ago(age: Option<Span>) -> Cell {
    Cell::or_none(age.map(|age| format!("{age} ago")))
}

fn headline(screen: &mut Screen, answer: &FleetAnswer) {
    let (fleet, read_status) = (&answer.fleet, &answer.read_status);
    let needs_attention = fleet.needs_attention > Some(0) || !answer.findings.is_empty();
    let tone = match (read_status.is_complete(), needs_attention) {
        (false, _) => Tone::Incomplete,
        (true, true) => Tone::Bad,
        (true, false) => Tone::Good,
    };
    // The text leaves out what could not be read, since `caveats` prints that in full.
    screen.line(tone, &fleet.summary.text);
    let sources = match read_status.sources.as_slice() {
        [source] => source.to_string(),
        sources => counted(sources.len(), "source"),
    };
    screen.line(Tone::Quiet, &format!("{sources} at {}", read_status.moment().to_second()));
    screen.caveats(read_status);
    for (cause, effects) in by_cause(&answer.findings) {
        screen.gap();
        screen.line(Tone::Bad, &cause.message.text);
        cause.next.iter().for_each(|command| screen.command(command));
        explained(screen, answer, cause, effects);
    }
}

/// Prints the first few of the findings and listed runs that `cause` explains.
fn explained(screen: &mut Screen, answer: &FleetAnswer, cause: &Finding, effects: &[Finding]) {
    let own: HashSet<_> = cause.explained_runs.iter().map(|(source, run)| (source, run)).collect();
    let runs = answer.runs.iter().filter(|run| own.contains(&(&run.source, &run.run_id)));
    let runs = runs.map(|run| format!("{}: {}", name(screen, answer, run), run.summary));
    let findings = effects.iter().map(|effect| effect.message.text.clone());
    let lists = [("finding", Vec::from_iter(findings)), ("run", Vec::from_iter(runs))];
    if lists.iter().any(|(_, lines)| !lines.is_empty()) {
        screen.indented(Tone::Plain, "This also explains:");
    }
    for (noun, lines) in lists {
        let more = lines.len().checked_sub(EXPLAINED).filter(|more| *more > 0);
        let more = more.map(|more| {
            format!("and {}; -o json lists them all", counted(more, &format!("more {noun}")))
        });
        for line in lines.into_iter().take(EXPLAINED).chain(more) {
            screen.hanging(Cell(Tone::Quiet, "  -".to_owned()), 4, Tone::Quiet, &line);
        }
    }
}

/// What a list of problems calls a run, with its source if there are several.
fn name(screen: &Screen, answer: &FleetAnswer, run: &RunReport) -> String {
    let name = session::name(screen, run, &answer.runs).unwrap_or_else(|| run.name());
    name + &answer.read_status.in_source(&run.source)
}

pub fn status(screen: &mut Screen, answer: &FleetAnswer, options: &BoardOptions) {
    headline(screen, answer);
    queues(screen, answer, options);
    workers(screen, &answer.fleet.workers, options.most);
    if !answer.fleet.watchdogs.is_empty() {
        screen.gap();
    }
    let watchdogs = answer.fleet.watchdogs.iter().take(options.most);
    for WatchdogReport { source, tick, last_tick_age_s } in watchdogs {
        let at = moment(tick.last_tick_at, tick.last_tick_at + *last_tick_age_s);
        let stopped = if tick.stopped_at.is_some() { ", then stopped cleanly" } else { "" };
        let text = format!("{} last ticked {at}{stopped}, in {source}", tick.name);
        screen.field("watchdog", Tone::Plain, &text);
    }
    screen.left_out(answer.fleet.watchdogs.len(), options.most, "watchdog");
    for Undelivered { receiver, undelivered, oldest_age_s, .. } in &answer.fleet.undelivered {
        let notices = counted(*undelivered, "notification");
        let text = format!("{notices} for {receiver}, the oldest for {oldest_age_s}");
        screen.field("unsent", Tone::Warning, &text);
    }
    runs(screen, answer, options);
    screen.advice("Next", None, options.next.as_slice());
}

pub fn stalled(screen: &mut Screen, answer: &FleetAnswer, options: &BoardOptions) {
    headline(screen, answer);
    let mut reported = HashSet::new();
    let (mut runs, waiting): (Vec<_>, Vec<_>) =
        answer.runs.iter().partition(|run| run.verdict.needs_attention());
    runs.retain(|run| run.explained_by.is_none());
    for run in runs.iter().take(options.most) {
        screen.id_heading(&name(screen, answer, run));
        screen.indented(run.verdict.into(), &run.summary);
        if let Some(work) = &run.work {
            session::evidence(screen, run, work);
        } else if !session::is_imported(run) {
            let boundary = boundary(run.boundary.as_ref(), answer.read_status.moment());
            screen.indented(Tone::Plain, &format!("boundary {boundary}"));
        }
        // A source's lack of a log or of heartbeats is reported once, not for each run.
        let is_new = |warning: &&Warning| {
            !matches!(warning.code, WarningCode::NoHeartbeats | WarningCode::NoLog)
                || reported.insert((&run.source, warning.message.clone()))
        };
        for warning in run.warnings.iter().filter(is_new) {
            screen.indented(Tone::Quiet, &warning.to_string());
        }
    }
    screen.left_out(runs.len(), options.most, "run");
    let now = answer.read_status.moment();
    session::table(screen, answer, waiting, options.most, |run| since_progress(run, now));
    filter_note(screen, answer, options);
    screen.advice("Next", None, options.next.as_slice());
}

pub fn leases(screen: &mut Screen, answer: &FleetAnswer, options: &BoardOptions) {
    screen.count(&format!("{} held", counted(answer.runs.len(), "lease")), &answer.read_status);
    let now = answer.read_status.moment();
    let row = |run: &RunReport| {
        let lease = run.lease.as_ref();
        vec![
            Cell::or_none(run.lease_owner.as_ref()),
            Cell(run.liveness.into(), run.liveness.to_string()),
            Cell::or_none(run.fence),
            ago(lease.and_then(|lease| lease.granted_at).map(|at| now.since(at))),
            Cell::or_none(lease.and_then(|lease| lease.deadline).map(|at| moment(at, now))),
        ]
    };
    let columns = ["WORKER", "LIVENESS", "FENCE", "GRANTED", "DEADLINE"];
    run_table(screen, answer, &Vec::from_iter(&answer.runs), options.most, &columns, 3, row);
    filter_note(screen, answer, options);
}

fn queues(screen: &mut Screen, answer: &FleetAnswer, options: &BoardOptions) {
    let (mut queues, most) = (Vec::from_iter(&answer.fleet.queues), options.most);
    queues.retain(|queue| !queue.is_imported);
    if queues.len() > most {
        queues.sort_by_key(|queue| std::cmp::Reverse((queue.oldest_claimable_s, queue.working)));
    }
    // One source is named in the headline already.
    let skip = usize::from(answer.read_status.sources.len() == 1);
    let rows = queues.iter().take(most).map(|queue| {
        let oldest = queue.oldest_claimable_s.map(|age| format!(" ({age})")).unwrap_or_default();
        let cells = [
            Cell::plain(&queue.source),
            Cell::plain(queue.queue.as_ref().map_or("(none)", |queue| queue.as_str())),
            match queue.held {
                0 => Cell::plain(format!("{}{oldest}", queue.claimable)),
                held => Cell(Tone::Warning, format!("{held} on hold")),
            },
            Cell::plain(queue.scheduled),
            Cell::plain(queue.working),
            ago(queue.last_movement_age_s),
        ];
        cells.into_iter().skip(skip).collect()
    });
    let headers = &["SOURCE", "QUEUE", "CLAIMABLE", "SCHEDULED", "WORKING", "LAST MOVED"][skip..];
    screen.table(headers, headers.len(), rows.collect());
    screen.left_out(queues.len(), most, "queue");
}

fn workers(screen: &mut Screen, workers: &[WorkerReport], most: usize) {
    // A session has a row of its own, and no heartbeats.
    let workers: Vec<_> = workers.iter().filter(|worker| !worker.is_session).collect();
    let rows = workers.iter().take(most).map(|worker| {
        let holds =
            if worker.holds.is_empty() { NONE.to_owned() } else { first_few(&worker.holds, HOLDS) };
        let liveness = Cell(worker.liveness.into(), worker.liveness.to_string());
        vec![Cell::plain(&worker.worker), liveness, ago(worker.heartbeat_age_s), Cell::plain(holds)]
    });
    screen.table(&["WORKER", "LIVENESS", "LAST SEEN", "HOLDS"], 4, rows.collect());
    screen.left_out(workers.len(), most, "worker");
}

/// Prints the live runs, and then the finished ones. Sessions have tables of their own.
fn runs(screen: &mut Screen, answer: &FleetAnswer, options: &BoardOptions) {
    let now = answer.read_status.moment();
    let (sessions, others): (Vec<_>, Vec<_>) =
        answer.runs.iter().partition(|run| session::own(run).is_some());
    let (live, finished) =
        others.split_at(others.partition_point(|run| run.verdict != Verdict::Done));
    let (open, ended): (Vec<_>, Vec<_>) =
        sessions.into_iter().partition(|run| run.verdict != Verdict::Done);
    session::table(screen, answer, open, options.most, |run| since_progress(run, now));
    let row = |run: &RunReport| {
        vec![
            Cell::or_none(run.state.text()),
            ago(since_progress(run, now)),
            Cell::or_none(current_step(run)),
            Cell::or_none(run.lease_owner.as_ref()),
            Cell::or_none(run.queue.as_ref()),
            Cell::or_none(run.boundary.as_ref().map(|last| boundary(Some(last), now))),
        ]
    };
    let columns = ["STATE", "PROGRESS", "DOING", "WORKER", "QUEUE", "BOUNDARY"];
    run_table(screen, answer, live, options.most, &columns, 2, row);
    let since_end = |run: &RunReport| run.ended_at.map(|at| now.since(at));
    session::table(screen, answer, ended, options.most, since_end);
    let row = |run: &RunReport| {
        vec![
            Cell::or_none(run.state.text()),
            ago(since_end(run)),
            Cell::or_none(run.failure.as_ref().map(|why| excerpt(why, FAILURE_CHARACTERS))),
            Cell::or_none(run.queue.as_ref()),
        ]
    };
    run_table(screen, answer, finished, options.most, &["STATE", "ENDED", "WHY", "QUEUE"], 3, row);
    filter_note(screen, answer, options);
}

/// The real time since the run's last progress, or else since its lease was granted. `progress_age_s` leaves out waits.
fn since_progress(run: &RunReport, now: Time) -> Option<Span> {
    let at =
        run.last_new.as_ref().and_then(|new| new.at).or_else(|| run.lease.as_ref()?.granted_at);
    let by_clock = run.progress_age_s.filter(|_| run.lease.is_some() || run.boundary.is_some());
    let is_blocked = run.state.valid() == Some(State::Blocked);
    at.map(|at| now.since(at).whole_seconds()).max(by_clock.filter(|_| !is_blocked))
}

/// The run's current tool, or else what it waits for.
fn current_step(run: &RunReport) -> Option<String> {
    let tool = run.current_tool.as_ref().map(Tool::as_str);
    let text = tool.or_else(|| run.blocker.as_ref()?.reason.as_deref())?;
    Some(excerpt(text, STEP_CHARACTERS))
}

/// Prints each run's name, its verdict and `columns`. The first `needed` of those are never dropped for width.
fn run_table(
    screen: &mut Screen,
    answer: &FleetAnswer,
    runs: &[&RunReport],
    most: usize,
    columns: &[&str],
    needed: usize,
    row: impl Fn(&RunReport) -> Vec<Cell>,
) {
    let has_source = answer.read_status.sources.len() > 1;
    let mut headers = vec![RUN_HEADER, "VERDICT"];
    headers.extend(&columns[..needed]);
    headers.extend(has_source.then_some("SOURCE"));
    headers.extend(&columns[needed..]);
    let rows = runs.iter().take(most).map(|run| {
        let mut cells =
            vec![Cell::plain(run.name()), Cell(run.verdict.into(), run.verdict.to_string())];
        cells.extend(row(run));
        if has_source {
            cells.insert(2 + needed, Cell::plain(&run.source));
        }
        cells
    });
    screen.table(&headers, 2 + needed, rows.collect());
    screen.left_out(runs.len(), most, "run");
}

fn filter_note(screen: &mut Screen, answer: &FleetAnswer, options: &BoardOptions) {
    if options.is_filtered {
        screen.gap();
        let runs = counted(answer.runs.len(), "run");
        let text = format!("the filter matches {runs}; the other numbers are for the whole fleet");
        screen.line(Tone::Quiet, &text);
    }
}
