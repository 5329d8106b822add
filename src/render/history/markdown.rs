//! One run's incident report, to paste in a ticket.

use super::page::{Page, code, or_none, time};
use super::words;
use crate::model::*;
use crate::render::session;

pub fn report(
    id: &str,
    answer: &HistoryAnswer,
    story: &Story,
    lines: &[TimelineLine],
    is_filtered: bool,
) -> String {
    let summary = &answer.summary;
    let mut page = Page::titled(&format!("run {}", code(id)), &summary.read_status);
    page.block("## Summary");
    let mut facts = vec![format!("As of: {}", summary.read_status.moment().to_second())];
    if let Some(run) = &summary.run {
        facts.push(format!("Verdict: {}", code(&run.summary)));
        facts.push(format!("Database: {}", code(&run.source)));
        if let Some(SessionReport { agent, folder, .. }) = session::own(run) {
            facts.push(format!(
                "Session: {}{}",
                agent.title(),
                prefixed(", in ", folder.as_ref().map(code))
            ));
        }
        facts.extend(run.queue.iter().map(|queue| format!("Queue: {}", code(queue))));
        facts.extend(run.warnings.iter().map(|it| format!("Warning: {}", code(&it.message))));
    }
    let is_imported = summary.run.as_ref().is_some_and(session::is_imported);
    facts.extend(story.leases.iter().filter(|_| !is_imported).map(|lease| {
        let end = lease.to.map_or_else(|| "on".to_owned(), |to| format!("to {}", to.to_second()));
        let how = if lease.revoked { ", revoked" } else { "" };
        let worker = lease.worker.as_ref().map_or_else(|| "an unknown worker".to_owned(), code);
        format!("Held by {worker} from {} {end}{how}", lease.from.to_second())
    }));
    facts.extend(summary.read_status.notes.iter().map(|note| format!("Note: {}", code(note))));
    page.list(facts);

    page.block("## Last confirmed boundary");
    page.block(match &summary.boundary {
        Some(it) => {
            let detail = prefixed(": ", it.detail.as_ref().map(|detail| code(detail.as_json())));
            let (kind, at) = (or_none(it.kind.as_ref()), time(it.at));
            format!("Sequence {}, {kind}, at {at}{detail}", it.seq)
        }
        None => "None: no confirmed work is on record.".to_owned(),
    });

    page.block("## Detection and recovery");
    page.table(
        ["Last progress", "Detected", "By", "Time to detect", "Recovered", "Time to recover"],
        story.incidents.iter().map(incident).collect(),
    );

    page.block("## Timeline");
    if let Some(window) = words::window(summary.window) {
        page.block(format!("Window: {window}."));
    }
    if is_filtered {
        page.block("Filtered: the timeline and the decisions hold only some of the events.");
    }
    let rows = lines.iter().map(|line| timeline_row(line, answer));
    page.table(["Time", "Seq", "Event", "Details"], rows.collect());

    page.block("## Effects");
    if story.effects.is_empty() {
        page.block("None on record.");
    }
    story.effects.iter().for_each(|it| effect(&mut page, it));

    page.block("## Decisions");
    page.table(["Time", "Decision", "Actor", "Reason", "Change"], decisions(answer));

    page.block("## Final disposition");
    page.block(summary.run.as_ref().map_or_else(|| "The run has no row.".to_owned(), disposition));
    page.finish()
}

fn incident(incident: &PastIncident) -> [String; 6] {
    let or = |text: Option<String>, other: &str| text.unwrap_or_else(|| other.to_owned());
    [
        time(incident.began_at),
        or(incident.detected_at.map(Time::to_second), "no act on record"),
        or_none(incident.detected_by.as_ref()),
        or(incident.time_to_detect_s.map(|span| span.exact()), "-"),
        or(incident.recovered_at.map(Time::to_second), "no work since"),
        or(incident.time_to_recover_s.map(|span| span.exact()), "-"),
    ]
}

fn timeline_row(line: &TimelineLine, answer: &HistoryAnswer) -> [String; 4] {
    let remark = |text: String| [String::new(), String::new(), String::new(), format!("*{text}*")];
    match *line {
        TimelineLine::Silence(silence) => remark(words::silence(silence)),
        TimelineLine::Repeat { lines, times, until } => remark(words::repeat(lines, times, until)),
        TimelineLine::Entry(entry) => {
            let seq = entry.seq.filter(|_| entry.is_progress()).map(|seq| seq.to_string());
            let is_boundary = entry.is_boundary(answer.summary.boundary.as_ref());
            let mark = if is_boundary { " **(boundary)**" } else { "" };
            let event = code(entry.name()) + mark;
            [time(entry.at), seq.unwrap_or_default(), event, code(words::details(entry))]
        }
    }
}

fn effect(page: &mut Page, effect: &EffectState) {
    let name = effect.key.as_ref().map_or_else(|| "The interrupted work".to_owned(), code);
    let conflict = if effect.conflict { ", in conflict" } else { "" };
    page.block(format!("### {name}: {}{conflict}", effect.status));
    let json =
        |detail: &Option<Detail>| prefixed(": ", detail.as_ref().map(|it| code(it.as_json())));
    let by = prefixed(" by ", effect.worker.as_ref().map(code));
    let mut notes = vec![(effect.began_at, format!("begun{by}{}", json(&effect.detail)))];
    for LateResult { at, outcome, token, detail, .. } in &effect.late_results {
        let note = format!("late result {outcome} under token {token}{}", json(detail));
        notes.push((Some(*at), note));
    }
    for ReconcileAttempt { at, actor, outcome, evidence, .. } in &effect.attempts {
        let evidence = prefixed(": ", evidence.as_ref().map(code));
        notes.push((Some(*at), format!("{} found it {outcome}{evidence}", code(actor))));
    }
    notes.sort_by_key(|(at, _)| *at);
    page.list(notes.into_iter().map(|(at, note)| format!("{}: {note}", time(at))));
}

fn decisions(answer: &HistoryAnswer) -> Vec<[String; 5]> {
    let acts = answer.events.iter().filter_map(|entry| Some((entry.at, entry.act()?)));
    let decided = acts.filter(|(_, act)| act.is_decision());
    let rows = decided.map(|(at, act)| {
        let (actor, reason) = (or_none(act.actor.as_ref()), or_none(act.reason.as_ref()));
        [
            time(at),
            code(&act.action),
            actor,
            reason,
            code(words::change(&act.before, &act.after).join(", ")),
        ]
    });
    rows.collect()
}

fn disposition(run: &RunReport) -> String {
    let open = match run.open_effects.len() {
        0 if run.warnings.iter().any(|warning| warning.code == WarningCode::EffectConflict) => {
            "An effect is still in conflict with a late result.".to_owned()
        }
        0 => "No effect is open.".to_owned(),
        count => format!("Effects still open: {count}."),
    };
    let state = run.state.text().map_or_else(|| "unknown".to_owned(), code);
    format!("The state is {state}, and the verdict {}. {open}", code(run.verdict))
}
