//! The terminal output for one run: the verdict first, and the command to paste last.

use super::screen::{Cell, Screen, Tone, moment};
use super::{session, value, work};
use crate::model::*;

/// How much of a detail is shown. `-o json` has the rest.
const DETAIL_CHARACTERS: usize = 200;
/// How much is shown of the run's input, its question, and the arguments of its call in flight.
const VALUE_CHARACTERS: usize = 400;

/// The heading of a command that cannot be pasted as it is.
pub const FILL_IN: &str = "To carry on after a step that did happen, fill in the words in capitals";

pub fn status(screen: &mut Screen, answer: &RunAnswer) {
    let (run, now) = (&answer.run, answer.read_status.moment());
    opening(screen, answer);
    let shown = [run.queue.as_ref().map(Queue::as_str), run.label.as_ref().map(Label::as_str)];
    let job_type = run.job_type.as_ref().filter(|it| !shown.contains(&Some(it.as_str())));
    screen.field_if("job type", Tone::Plain, job_type);
    if run.verdict == Verdict::Queued {
        screen.field_if("lock", Tone::Plain, run.lock_key.as_ref());
        screen.field_if("partition", Tone::Plain, run.partition_key.as_ref());
        screen.field_if("version", Tone::Plain, run.app_version.as_ref());
    }
    screen.field_if("parent", Tone::Plain, run.parent_run_id.as_ref());
    screen.field_if("retry of", Tone::Plain, run.retry_of.as_ref());
    let (unread, last) = (WorkReport::default(), run.boundary.as_ref());
    let doing = run.work.as_deref().unwrap_or(&unread);
    work::input(screen, doing, VALUE_CHARACTERS);
    if !session::is_imported(run) {
        progress_fields(screen, run, doing, now);
    }
    if doing.is_from_transcript {
        let calls = doing.earlier_calls.iter().rev().map(|call| ("earlier", call));
        for (label, call) in calls.chain(doing.last_call.iter().map(|call| ("last call", call))) {
            screen.data(label, Tone::Plain, Some(session::call(call, VALUE_CHARACTERS)));
        }
    }
    if let Some(RepeatsReport { count, cycle, every_s }) =
        run.repeats.as_ref().filter(|_| !doing.is_from_transcript)
    {
        let every = every_s.map(|every| every.whole_seconds().max(Span::seconds(1)));
        let text =
            format!("{count}{}: {}", prefixed(", about one every ", every), cycle.join(", "));
        screen.field("repeats", Tone::Warning, &excerpt(&text, DETAIL_CHARACTERS));
    }
    let limit = run.usual.map(|_| {
        format!("{} without progress, which is the usual time with a margin", run.stall_after_s)
    });
    screen.field_if("limit", Tone::Plain, limit);
    screen.field_if("wakes", Tone::Plain, run.wakes_at.map(|at| moment(at, now)));
    screen.data("failed", Tone::Bad, run.failure.as_ref());
    if let Some(why) = &run.given_back {
        screen.field("requeued", Tone::Plain, why);
    } else if let Some(why) = &run.last_error {
        screen.data("last error", Tone::Warning, Some(excerpt(why, VALUE_CHARACTERS)));
    }
    let agent_error = doing.agent_error.as_ref().map(|it| excerpt(it, VALUE_CHARACTERS));
    screen.data("error", Tone::Warning, agent_error);
    if !session::is_imported(run) {
        lease_fields(screen, run, now);
    }
    unfinished_call(screen, run, doing);
    screen.field_if("process", Tone::Plain, run.child.as_ref().map(process));
    if let Some(report) = &run.session {
        session_fields(screen, report, run, now);
    }
    if let Some(since) = run.session.as_ref().and_then(|session| session.waiting_since) {
        screen.field("waiting", Tone::Plain, &format!("since {}", moment(since, now)));
    } else if let Some(blocker) = &run.blocker {
        let shortened = |text: &Option<String>| text.as_ref().map(|text| excerpt(text, 1000));
        screen.field_if("awaits", Tone::Plain, blocker.on.as_ref());
        screen.field_if("blocked", Tone::Plain, shortened(&blocker.reason));
        screen.field_if("needs", Tone::Strong, shortened(&blocker.next_action));
    } else {
        work::question(screen, doing, VALUE_CHARACTERS);
    }
    if let Some(at) = run.marked_stalled_at {
        screen.field(
            "watchdog",
            Tone::Warning,
            &format!("noted its lack of progress at {}", moment(at, now)),
        );
    }
    for effect in &run.open_effects {
        let tone = if effect.in_flight { Tone::Warning } else { Tone::Bad };
        let status = if effect.in_flight { "in flight" } else { "outcome unknown" };
        let since = prefixed(" since ", effect.began_at.map(|at| moment(at, now)));
        let name =
            effect.key.as_ref().map_or_else(|| work::unrecorded("it", last), ToString::to_string);
        screen.field("effect", tone, &format!("{name}: {status}{since}"));
        let detail = effect.detail.as_ref().map(|it| value::standalone(it, VALUE_CHARACTERS));
        screen.data("", Tone::Quiet, detail);
    }
    closing(screen, answer, &answer.family);
    run.session.iter().for_each(|report| session::reach(screen, run, report));
}

/// Prints the run's boundary with the call that it records, and its last new progress if that is older.
fn progress_fields(screen: &mut Screen, run: &RunReport, work: &WorkReport, now: Time) {
    let last = run.boundary.as_ref();
    match work.engine.as_ref().filter(|_| last.is_none() && !work.has_log) {
        Some(engine) => {
            screen.field("boundary", Tone::Plain, &format!("none: {engine} records no steps"))
        }
        None => screen.field("boundary", Tone::Plain, &boundary(last, now)),
    }
    if !work.is_from_transcript {
        work::ended_calls(screen, work, last, DETAIL_CHARACTERS);
    }
    if let Some(LastNew { seq, kind, at }) = run.last_new.clone()
        && last.is_none_or(|last| last.seq != seq)
    {
        let new = Boundary { seq, kind, at, detail: None };
        screen.field("last new", Tone::Plain, &boundary(Some(&new), now));
    }
}

/// Prints the call in flight, unless it is an effect, which has lines of its own.
fn unfinished_call(screen: &mut Screen, run: &RunReport, work: &WorkReport) {
    let is_effect =
        run.current_tool.is_none() && run.open_effects.iter().any(|it| it.key.is_some());
    let call =
        work.call.as_ref().filter(|_| !is_effect).map(|call| value::call(call, VALUE_CHARACTERS));
    // A transcript shows what was called, and what failed, better than the hook's step and its count of retries.
    let tool = run.current_tool.as_ref().filter(|_| !work.is_from_transcript);
    let call = call.or_else(|| tool.map(Tool::to_string));
    let retries = run.retry_count.filter(|count| *count > 0 && !work.is_from_transcript);
    let has_died = work.is_from_transcript && run.verdict == Verdict::Dead;
    let label = if run.lease.is_some() && !has_died { "doing" } else { "was doing" };
    match (call, retries) {
        (Some(call), _) => {
            screen.data(label, Tone::Plain, Some(call + &prefixed(", retry ", retries)))
        }
        (None, _) => screen.field_if("retries", Tone::Plain, retries),
    }
}

fn session_fields(screen: &mut Screen, session: &SessionReport, run: &RunReport, now: Time) {
    let label =
        if run.lease.is_some() && run.verdict != Verdict::Dead { "in flight" } else { "cut off" };
    for CallInFlight { tool, subagent, began_at } in &session.calls {
        let by = prefixed(", by subagent ", subagent.as_ref());
        screen.field(label, Tone::Plain, &format!("{tool} since {}{by}", moment(*began_at, now)));
    }
    let (agent, folder) = (session.agent.title(), prefixed(", in ", session.folder.as_ref()));
    let id = prefixed(" ", Some(&session.id).filter(|_| session::own(run).is_none()));
    screen.field("session", Tone::Plain, &format!("{agent}{id}{folder}"));
    screen.field_if("tokens", Tone::Plain, session.tokens);
    // A process that is there is named at the end, with its terminal.
    let absent = session.process.as_ref().filter(|it| !it.status.is_present());
    screen.field_if("agent", Tone::Plain, absent.map(process));
    screen.field_if("transcript", Tone::Plain, session.transcript.as_ref());
}

fn family(screen: &mut Screen, run: &RunReport, family: &[FamilyLine]) {
    let rows = family.iter().enumerate().map(|(index, line)| {
        let goes_on = |depth| {
            let next = family[index + 1..].iter().find(|next| next.depth <= depth);
            next.is_some_and(|next| next.depth == depth)
        };
        let branch = |depth| match (depth == line.depth, goes_on(depth)) {
            (true, true) => "|- ",
            (true, false) => "`- ",
            (false, true) => "|  ",
            (false, false) => "   ",
        };
        let gap = if line.skipped > 0 { "... " } else { "" };
        let name =
            format!("{}{gap}{}", (1..=line.depth).map(branch).collect::<String>(), line.run_id);
        let notes = [
            (line.run_id == run.run_id).then(|| "here".to_owned()),
            (line.folded > 0).then(|| format!("+{}", line.folded)),
            line.label.as_ref().map(|label| excerpt(label.as_str(), LABEL_CHARACTERS)),
        ];
        vec![
            Cell::plain(name),
            Cell(line.verdict.into(), line.verdict.to_string()),
            Cell::or_none(line.age_s),
            Cell(Tone::Quiet, notes.into_iter().flatten().collect::<Vec<_>>().join(" ")),
        ]
    });
    screen.table(&["LIVE FAMILY", "VERDICT", "QUIET", ""], 3, rows.collect());
}

pub fn lease(screen: &mut Screen, answer: &RunAnswer) {
    opening(screen, answer);
    lease_fields(screen, &answer.run, answer.read_status.moment());
    closing(screen, answer, &[]);
}

fn opening(screen: &mut Screen, answer: &RunAnswer) {
    let run = &answer.run;
    let is_sure = answer.read_status.is_complete() || run.verdict.needs_attention();
    screen.line(if is_sure { run.verdict.into() } else { Tone::Incomplete }, &run.summary);
    screen.caveats(&answer.read_status);
    screen.gap();
    screen.field("run", Tone::Plain, &state_line(run, run.queue.as_ref()));
}

/// A run's name, state and source: `r1 is QUEUED, queue mail, in runs.db`.
pub fn state_line(run: &RunReport, queue: Option<&Queue>) -> String {
    let (state, queue) = (run.state.text_or("in an unknown state"), prefixed(", queue ", queue));
    // A session's label is its folder, which has a line of its own.
    let name = if session::own(run).is_some() { run.run_id.to_string() } else { run.name() };
    // An imported session's state is only runwatch's own bookkeeping until it has ended.
    if session::is_imported(run) && run.ended_at.is_none() {
        return format!("{name}, in {}", run.source);
    }
    format!("{name} is {state}{queue}, in {}", run.source)
}

pub fn warnings(screen: &mut Screen, run: &RunReport) {
    for warning in &run.warnings {
        screen.field("warning", Tone::Warning, &warning.to_string());
    }
}

fn closing(screen: &mut Screen, answer: &RunAnswer, tree: &[FamilyLine]) {
    let run = &answer.run;
    warnings(screen, run);
    family(screen, run, tree);
    screen.advice("Next", run.caution.as_deref(), &run.next);
    screen.advice(FILL_IN, None, run.to_fill_in.as_slice());
    screen.advice("Or, if the step is only slow", None, run.if_only_slow.as_slice());
}

fn lease_fields(screen: &mut Screen, run: &RunReport, now: Time) {
    if let Some(lease) = &run.lease {
        let token = run.lease_token.map(|token| format!("token {token}, ")).unwrap_or_default();
        let owner = run.lease_owner.as_ref();
        let owner = owner.map_or("owner unknown".to_owned(), |owner| format!("held by {owner}"));
        let since = prefixed(" since ", lease.granted_at.map(|at| moment(at, now)));
        let safe = if lease.retry_safe { ", retry-safe" } else { "" };
        screen.field("lease", Tone::Plain, &format!("{token}{owner}{since}{safe}"));
        let deadline = lease.deadline.filter(|at| Some(*at) != run.wakes_at);
        screen.field_if("deadline", Tone::Plain, deadline.map(|at| moment(at, now)));
        // An agent's hooks send no heartbeats.
        if lease.beat_every_s.is_some() || run.session.is_none() {
            screen.field("heartbeat", run.liveness.into(), &heartbeat(run, lease, now));
        }
        let state = run.heartbeat_state.as_ref().filter(|it| *it != run.run_id.as_str());
        let said = state.map(|state| format!("it said: {}", excerpt(state, DETAIL_CHARACTERS)));
        screen.field_if("", Tone::Quiet, said);
    } else {
        let token = run.lease_token.map(|token| format!(" (token {token})")).unwrap_or_default();
        screen.field("lease", Tone::Plain, &format!("none{token}"));
    }
    screen.field_if("fence", Tone::Plain, run.fence);
}

fn heartbeat(run: &RunReport, lease: &LeaseReport, now: Time) -> String {
    let every = prefixed(", due every ", lease.beat_every_s.map(Span::exact));
    let are_none_kept =
        run.warnings.iter().any(|warning| warning.code == WarningCode::NoHeartbeats);
    match run.heartbeat_at {
        Some(at) => format!("{}: last {}{every}", run.liveness, moment(at, now)),
        None if are_none_kept => {
            let engine = run.work.as_ref().and_then(|work| work.engine.as_deref());
            format!("{} records none for this run", engine.unwrap_or("the database"))
        }
        // Nothing is known to be due.
        None if run.liveness == Liveness::Unknown => "unknown: none seen".to_owned(),
        None => format!("{}: none seen{every}", run.liveness),
    }
}

pub fn boundary(boundary: Option<&Boundary>, now: Time) -> String {
    let Some(boundary) = boundary else { return "none: no confirmed work yet".to_owned() };
    let kind = prefixed(" ", boundary.kind.as_ref().map(|kind| excerpt(kind, DETAIL_CHARACTERS)));
    let at = prefixed(" at ", boundary.at.map(|at| moment(at, now)));
    format!("#{}{kind}{at}", boundary.seq)
}

/// A detail for display. One that is a JSON string is shown without its quotes.
pub fn detail(detail: &Detail) -> String {
    let is_text = detail.as_json().starts_with('"');
    let text = is_text.then(|| detail.value().as_str().map(str::to_owned)).flatten();
    excerpt(text.as_deref().unwrap_or(detail.as_json()), DETAIL_CHARACTERS)
}

pub fn process(process: &Process) -> String {
    format!("pid {}{}: {}", process.pid, prefixed(" on ", process.host.as_ref()), process.status)
}

/// Prints what an operator's write did, or what a dry run would do.
pub fn written(screen: &mut Screen, answer: &WriteAnswer) {
    let run = &answer.run;
    let lead = if answer.dry_run { "dry run, nothing changed. " } else { "" };
    screen.line(Tone::Strong, &format!("{lead}{}: {}", run.name(), answer.message));
    let when = if answer.dry_run { "then" } else { "now" };
    screen.line(run.verdict.into(), &format!("{when} {}", run.summary));
    if let Some(consequence) = &answer.consequence {
        screen.line(Tone::Warning, consequence);
    }
    if let Some(sent) = answer.sent.as_ref().filter(|_| answer.dry_run) {
        engine_request(screen, sent);
    }
    if !answer.dry_run && matches!(run.verdict, Verdict::NeedsReconcile | Verdict::Queued) {
        screen.advice("Next", run.caution.as_deref(), &run.next);
    }
}

/// Prints the write that a person is asked to confirm.
pub fn proposal(screen: &mut Screen, before: &RunReport, answer: &WriteAnswer) {
    screen.field("run", Tone::Strong, &format!("{} in {}", before.name(), before.source));
    screen.field("now", before.verdict.into(), &before.summary);
    screen.field_if("fence", Tone::Plain, before.fence);
    screen.field("if yes", Tone::Strong, &answer.message);
    screen.field_if("", Tone::Warning, answer.consequence.as_ref());
}

/// Prints what a dry run would send to an engine. Its line breaks are kept, since one may end an SQL comment.
pub fn engine_request(screen: &mut Screen, sent: &EngineRequest) {
    let mut label = "sends";
    let statements = sent.before.iter().chain(&sent.sql).chain(&sent.command);
    for line in statements.flat_map(|text| text.trim().lines()) {
        screen.field(std::mem::take(&mut label), Tone::Command, line.trim());
    }
    let is_used = |name: &str| sent.command.as_ref().is_none_or(|command| command.contains(name));
    let quoted = |value: &Option<String>| value.as_deref().map_or("NULL".to_owned(), shell_word);
    let values = sent.values.iter().filter(|(name, _)| is_used(name));
    let values: Vec<_> =
        values.map(|(name, value)| format!("{name} = {}", quoted(value))).collect();
    if !values.is_empty() {
        screen.field("with", Tone::Plain, &values.join(", "));
    }
}
