//! The terminal output for one run: the verdict first, and the command to paste last.

use super::screen::{Cell, Screen, Tone, moment};
use crate::model::*;

/// How much of a detail is shown. `-o json` has the rest.
const DETAIL_CHARACTERS: usize = 200;

pub fn status(screen: &mut Screen, answer: &RunAnswer) {
    let (run, now) = (&answer.run, answer.read_status.moment());
    opening(screen, answer);
    run.parent_run_id
        .iter()
        .for_each(|parent| screen.field("parent", Tone::Plain, parent.as_str()));
    run.retry_of.iter().for_each(|first| screen.field("retry of", Tone::Plain, first.as_str()));
    screen.field("boundary", Tone::Plain, &boundary(run.boundary.as_ref(), now));
    run.boundary
        .iter()
        .filter_map(|boundary| boundary.detail.as_ref())
        .for_each(|json| screen.field("", Tone::Quiet, &detail(json)));
    let boundary_seq = run.boundary.as_ref().map(|boundary| boundary.seq);
    if let Some(LastNew { seq, kind, at }) =
        run.last_new.clone().filter(|new| Some(new.seq) != boundary_seq)
    {
        screen.field(
            "last new",
            Tone::Plain,
            &boundary(Some(&Boundary { seq, kind, at, detail: None }), now),
        );
    }
    if let Some(repeats) = &run.repeats {
        let every = repeats.every_s.map(|every| {
            format!(", about one every {}", every.whole_seconds().max(Span::seconds(1)))
        });
        let text =
            format!("{}{}: {}", repeats.count, every.unwrap_or_default(), repeats.cycle.join(", "));
        screen.field("repeats", Tone::Warning, &excerpt(&text, DETAIL_CHARACTERS));
    }
    run.failure.iter().for_each(|why| screen.field("failed", Tone::Bad, why));
    run.last_error.iter().filter(|_| run.given_back.is_none()).for_each(|why| {
        screen.field("last error", Tone::Warning, &excerpt(why, DETAIL_CHARACTERS))
    });
    run.given_back.iter().for_each(|why| screen.field("requeued", Tone::Plain, why));
    lease_fields(screen, run, now);
    if run.current_tool.is_some() || run.retry_count > Some(0) {
        let tool = run
            .current_tool
            .as_ref()
            .map_or_else(|| "no tool recorded".to_owned(), ToString::to_string);
        let retries =
            run.retry_count.filter(|count| *count > 0).map(|count| format!(", retry {count}"));
        screen.field("doing", Tone::Plain, &format!("{tool}{}", retries.unwrap_or_default()));
    }
    run.child.iter().for_each(|child| screen.field("process", Tone::Plain, &process(child)));
    run.session.iter().for_each(|it| session(screen, it, run, now));
    if let Some(blocker) = &run.blocker {
        blocker.on.iter().for_each(|on| screen.field("awaits", Tone::Plain, on.as_str()));
        blocker
            .reason
            .iter()
            .for_each(|reason| screen.field("blocked", Tone::Plain, &excerpt(reason, 1000)));
        blocker
            .next_action
            .iter()
            .for_each(|action| screen.field("needs", Tone::Strong, &excerpt(action, 1000)));
    }
    run.marked_stalled_at.iter().for_each(|at| {
        screen.field("watchdog", Tone::Warning, &format!("marked STALLED at {}", moment(*at, now)))
    });
    for effect in &run.open_effects {
        let (tone, standing) = if effect.in_flight {
            (Tone::Warning, "in flight")
        } else {
            (Tone::Bad, "outcome unknown")
        };
        let since =
            effect.began_at.map(|at| format!(" since {}", moment(at, now))).unwrap_or_default();
        let name = effect.key.as_ref().map_or_else(|| effect_name(None), ToString::to_string);
        screen.field("effect", tone, &format!("{name}: {standing}{since}"));
    }
    closing(screen, answer, &answer.family);
}

fn session(screen: &mut Screen, session: &SessionReport, run: &RunReport, now: Time) {
    for call in &session.calls {
        let by = call.subagent.as_ref().map(|id| format!(", by subagent {id}")).unwrap_or_default();
        let label = if run.lease.is_some() { "in flight" } else { "cut off" };
        screen.field(
            label,
            Tone::Plain,
            &format!("{} since {}{by}", call.tool, moment(call.began_at, now)),
        );
    }
    let folder = session.folder.as_ref().map(|folder| format!(", in {folder}")).unwrap_or_default();
    screen.field(
        "session",
        Tone::Plain,
        &format!("{} {}{folder}", session.agent.title(), session.id),
    );
    session.process.iter().for_each(|agent| screen.field("agent", Tone::Plain, &process(agent)));
    session.transcript.iter().for_each(|path| screen.field("transcript", Tone::Plain, path));
}

fn family(screen: &mut Screen, run: &RunReport, family: &[FamilyLine]) {
    let rows = family.iter().enumerate().map(|(place, line)| {
        let goes_on = |depth| {
            family[place + 1..]
                .iter()
                .find(|next| next.depth <= depth)
                .is_some_and(|next| next.depth == depth)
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
    if !family.is_empty() {
        screen.gap();
        screen.table(&["LIVE FAMILY", "VERDICT", "STILL", ""], 3, &rows.collect::<Vec<_>>());
    }
}

pub fn lease(screen: &mut Screen, answer: &RunAnswer) {
    opening(screen, answer);
    lease_fields(screen, &answer.run, answer.read_status.moment());
    closing(screen, answer, &[]);
}

fn opening(screen: &mut Screen, answer: &RunAnswer) {
    let run = &answer.run;
    let is_sure = answer.read_status.is_complete() || run.verdict.needs_attention();
    screen.line(if is_sure { run.verdict.into() } else { Tone::Blind }, &run.summary);
    screen.caveats(&answer.read_status);
    screen.gap();
    let queue = run.queue.as_ref().map(|queue| format!(", queue {queue}")).unwrap_or_default();
    let state = run.state.text_or("in an unknown state");
    let text = format!("{} is {state}{queue}, in {}", run.name(), run.source);
    screen.field("run", Tone::Plain, &text);
}

fn closing(screen: &mut Screen, answer: &RunAnswer, tree: &[FamilyLine]) {
    let run = &answer.run;
    for warning in &run.warnings {
        screen.field("warning", Tone::Warning, &warning.to_string());
    }
    family(screen, run, tree);
    advice(screen, "Next", run.caution.as_deref(), &run.next);
}

pub fn next(screen: &mut Screen, heading: &str, commands: &[CommandLine]) {
    advice(screen, heading, None, commands);
}

/// The caution comes first, so that it is read before a command is pasted.
pub fn advice(screen: &mut Screen, heading: &str, caution: Option<&str>, commands: &[CommandLine]) {
    if !commands.is_empty() || caution.is_some() {
        screen.heading(heading);
        caution.iter().for_each(|caution| screen.line(Tone::Warning, caution));
        commands.iter().for_each(|command| screen.command(command));
    }
}

fn lease_fields(screen: &mut Screen, run: &RunReport, now: Time) {
    let token =
        run.lease_token.map_or_else(|| "no token".to_owned(), |token| format!("token {token}"));
    match &run.lease {
        None => screen.field("lease", Tone::Plain, &format!("none ({token})")),
        Some(lease) => {
            let owner = run
                .lease_owner
                .as_ref()
                .map_or_else(|| "owner unknown".to_owned(), |owner| format!("held by {owner}"));
            let since = lease
                .granted_at
                .map(|at| format!(" since {}", moment(at, now)))
                .unwrap_or_default();
            let safe = if lease.retry_safe { ", retry-safe" } else { "" };
            screen.field("lease", Tone::Plain, &format!("{token}, {owner}{since}{safe}"));
            lease
                .deadline
                .iter()
                .for_each(|at| screen.field("deadline", Tone::Plain, &moment(*at, now)));
            let beat = run.heartbeat_at.map_or_else(
                || "no beat seen".to_owned(),
                |at| format!("last {}", moment(at, now)),
            );
            let every = lease
                .beat_every_s
                .map(|every| format!(", due every {}", every.exact()))
                .unwrap_or_default();
            let text = format!("{}: {beat}{every}", run.liveness);
            // An agent's hooks send no heartbeats.
            if lease.beat_every_s.is_some() || run.session.is_none() {
                screen.field("heartbeat", run.liveness.into(), &text);
            }
            let said = run.heartbeat_state.iter().filter(|state| *state != run.run_id.as_str());
            said.for_each(|state| {
                let said = excerpt(state, DETAIL_CHARACTERS);
                screen.field("", Tone::Quiet, &format!("it said: {said}"))
            });
        }
    }
    run.fence.iter().for_each(|fence| screen.field("fence", Tone::Plain, &fence.to_string()));
}

pub fn boundary(boundary: Option<&Boundary>, now: Time) -> String {
    let Some(boundary) = boundary else { return "none: no confirmed work yet".to_owned() };
    let kind = boundary.kind.as_ref().map(|kind| excerpt(kind, DETAIL_CHARACTERS));
    let kind = kind.map(|kind| format!(" {kind}")).unwrap_or_default();
    let at = boundary.at.map(|at| format!(" at {}", moment(at, now))).unwrap_or_default();
    format!("#{}{kind}{at}", boundary.seq)
}

/// A detail for display. One that is a JSON string is shown without its quotes.
pub fn detail(detail: &Detail) -> String {
    let is_text = detail.as_json().starts_with('"');
    let text = is_text.then(|| detail.value().as_str().map(str::to_owned)).flatten();
    excerpt(text.as_deref().unwrap_or(detail.as_json()), DETAIL_CHARACTERS)
}

pub fn process(process: &Process) -> String {
    let host = process.host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default();
    format!("pid {}{host}: {}", process.pid, process.status)
}

/// Prints what an operator's write did, or what a dry run would do.
pub fn written(screen: &mut Screen, answer: &WriteAnswer) {
    let run = &answer.run;
    let lead = if answer.dry_run { "dry run, nothing changed. " } else { "" };
    screen.line(Tone::Strong, &format!("{lead}{}: {}", run.name(), answer.message));
    screen.line(
        run.verdict.into(),
        &format!("{} {}", if answer.dry_run { "then" } else { "now" }, run.summary),
    );
    answer.sent.iter().for_each(|sent| sending(screen, sent, answer.dry_run));
    if !answer.dry_run && run.verdict == Verdict::NeedsReconcile {
        advice(screen, "Next", run.caution.as_deref(), &run.next);
    }
}

/// Prints the write that a person is asked to confirm.
pub fn proposal(screen: &mut Screen, before: &RunReport, answer: &WriteAnswer) {
    screen.field("run", Tone::Strong, &format!("{} in {}", before.name(), before.source));
    screen.field("now", before.verdict.into(), &before.summary);
    before.fence.iter().for_each(|fence| screen.field("fence", Tone::Plain, &fence.to_string()));
    screen.field("if yes", Tone::Strong, &answer.message);
    answer.sent.iter().for_each(|sent| sending(screen, sent, true));
}

/// Prints what is sent to an engine. Its line breaks are kept, since one may end an SQL comment.
pub fn sending(screen: &mut Screen, sent: &EngineRequest, is_ahead: bool) {
    let mut label = if is_ahead { "sends" } else { "sent" };
    for line in sent.sql.iter().chain(&sent.command).flat_map(|text| text.trim().lines()) {
        screen.field(std::mem::take(&mut label), Tone::Command, line.trim());
    }
    let is_used = |name: &str| sent.command.as_ref().is_none_or(|command| command.contains(name));
    let values = sent.values.iter().filter(|(name, _)| is_used(name));
    let values: Vec<_> = values
        .map(|(name, value)| {
            format!("{name} = {}", value.as_deref().map_or("NULL".to_owned(), shell_word))
        })
        .collect();
    if !values.is_empty() {
        screen.field("with", Tone::Plain, &values.join(", "));
    }
    if sent.command.is_some() {
        screen.field("gap", Tone::Warning, "the fence is checked just before the command, which holds no lock; the run could move in between");
    }
}
