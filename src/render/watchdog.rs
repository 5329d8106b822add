//! What the watchdog says: log lines, what its receivers answered, and the list of incidents.

use super::notice::{place, sentence, subject};
use super::screen::{Screen, Tone, moment};
use crate::model::*;

/// A log: one line an event, never wrapped. `summary` is for a pass whose outcome is news.
pub fn lines(screen: &mut Screen, answer: &PassAnswer, with_summary: bool) {
    let dry = if answer.dry_run { "dry run: " } else { "" };
    let mut line = |at: Time, tone, text: &str| {
        let at = screen.paint(Tone::Quiet, &at.to_second());
        screen.raw_line(&format!("{at} {}", screen.paint(tone, &format!("{dry}{text}"))));
    };
    for action in &answer.actions {
        let tone = match action.action {
            _ if action.failed => Tone::Bad,
            WatchdogAction::Recover | WatchdogAction::Park | WatchdogAction::Terminate => {
                Tone::Warning
            }
            _ => Tone::Plain,
        };
        let place = place(action.run_id.as_ref(), action.source.as_ref());
        line(action.at, tone, &format!("{} {place}: {}", action.action, action.message));
    }
    for notice in &answer.notices {
        let tone = if notice.event == NoticeKind::Resolved { Tone::Good } else { Tone::Bad };
        line(notice.at, tone, &sentence(notice));
    }
    if with_summary {
        let read_status = &answer.read_status;
        let summary = match answer.has_late_problems {
            true => format!("INCOMPLETE: {}", read_status.gaps()),
            false => answer.summary.clone(),
        };
        let tone = if read_status.is_complete() { Tone::Strong } else { Tone::Blind };
        line(read_status.observed_at, tone, &format!("pass: {summary}"));
    }
}

pub fn incidents(screen: &mut Screen, answer: &IncidentsAnswer) {
    let least = if answer.read_status.is_complete() { "" } else { "at least " };
    screen.line(
        Tone::Strong,
        &format!("{least}{}", counted(answer.incidents.len(), "open incident")),
    );
    screen.caveats(&answer.read_status);
    answer
        .incidents
        .iter()
        .for_each(|report| incident(screen, report, answer.read_status.moment()));
}

pub fn incident(screen: &mut Screen, report: &IncidentReport, now: Time) {
    let IncidentReport { incident, condition, .. } = report;
    screen.heading(&format!("#{incident} {}: {}", condition.code, subject(condition)));
    screen.field("opened", Tone::Plain, &moment(report.opened_at, now));
    screen.field("last said", Tone::Plain, &report.condition.message);
    if let Some(ack) = &report.ack {
        let text = format!("until {} by {}: {}", moment(ack.until, now), ack.actor, ack.reason);
        screen.field("silenced", Tone::Warning, &text);
    }
}

pub fn receiver_tests(screen: &mut Screen, answer: &TrialAnswer) {
    for ReceiverTest { receiver, accepted, message, .. } in &answer.receivers {
        let (tone, word) = if *accepted { (Tone::Good, "OK") } else { (Tone::Bad, "FAILED") };
        screen.line(tone, &format!("{word}: {receiver} {message}"));
    }
}
