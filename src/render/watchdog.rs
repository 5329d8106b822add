//! The output of `watch` and `ack` for a terminal.

use super::notice::{describe_subject, sentence, subject};
use super::screen::{Screen, Tone, moment};
use crate::model::*;

/// Prints a pass as a log, with one unwrapped line for each event.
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
        let subject = describe_subject(action.run_id.as_ref(), action.source.as_ref());
        line(action.at, tone, &format!("{} {subject}: {}", action.action, action.message));
    }
    for notice in &answer.notices {
        let tone = if notice.event == NoticeKind::Resolved { Tone::Good } else { Tone::Bad };
        line(notice.at, tone, &sentence(notice));
    }
    if with_summary {
        let read_status = &answer.read_status;
        let summary = if answer.has_late_problems {
            format!("INCOMPLETE: {}", read_status.gaps())
        } else {
            answer.summary.clone()
        };
        let tone = if read_status.is_complete() { Tone::Strong } else { Tone::Incomplete };
        line(read_status.observed_at, tone, &format!("pass: {summary}"));
    }
}

pub fn incidents(screen: &mut Screen, answer: &IncidentsAnswer) {
    screen.count(&counted(answer.incidents.len(), "open incident"), &answer.read_status);
    for report in &answer.incidents {
        incident(screen, report, answer.read_status.moment());
    }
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

pub fn receiver_tests(screen: &mut Screen, answer: &ReceiverTestAnswer) {
    for ReceiverTest { receiver, accepted, message, .. } in &answer.receivers {
        let (tone, word) = if *accepted { (Tone::Good, "OK") } else { (Tone::Bad, "FAILED") };
        screen.line(tone, &format!("{word}: {receiver} {message}"));
    }
}

pub fn backlog(screen: &mut Screen, answer: &BacklogAnswer, action: BacklogAction) {
    let outcome = match action {
        BacklogAction::Resend => "will be tried again by the next pass",
        BacklogAction::Discard => "discarded",
    };
    screen.line(Tone::Plain, &format!("{} {outcome}", counted(answer.notices, "notification")));
    for Undelivered { receiver, undelivered, .. } in &answer.receivers {
        screen.field(receiver.as_str(), Tone::Plain, &counted(*undelivered, "notification"));
    }
    screen.caveats(&answer.read_status);
}
