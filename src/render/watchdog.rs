//! What the watchdog says: log lines, a webhook's body, and the list of incidents.

use serde::Serialize;

use super::json;
use super::screen::{Screen, Tone, moment};
use crate::model::*;

fn place(run: Option<&impl ToString>, source: Option<&impl ToString>) -> String {
    let parts: Vec<_> =
        run.map(ToString::to_string).into_iter().chain(source.map(ToString::to_string)).collect();
    if parts.is_empty() { "the fleet".to_owned() } else { parts.join(" in ") }
}

fn subject(condition: &Condition) -> String {
    let run = condition.run_id.as_ref().map(|id| id.labelled(condition.label.as_ref()));
    place(run.as_ref(), condition.source.as_ref())
}

fn sentence(notice: &Notice) -> String {
    let condition = &notice.condition;
    let number = notice.incident.map(|id| format!(" #{id}")).unwrap_or_default();
    let what = match notice.event {
        NoticeKind::Resolved => {
            format!("no longer {}, after {}", condition.code, notice.at.since(notice.opened_at))
        }
        NoticeKind::Opened | NoticeKind::Escalated => {
            let flapping = if notice.flapping { "; flapping" } else { "" };
            let person = if condition.needs_person { "; needs a person" } else { "" };
            format!("{}{flapping}{person}", condition.message)
        }
    };
    format!("{}{number} {}: {what}", notice.event, subject(condition))
}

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
        let reading = &answer.reading;
        let summary = match answer.has_late_problems {
            true => format!("INCOMPLETE: {}", reading.gaps()),
            false => answer.summary.clone(),
        };
        let tone = if reading.is_complete() { Tone::Strong } else { Tone::Blind };
        line(reading.observed_at, tone, &format!("pass: {summary}"));
    }
}

/// The notice, and a `text` that Slack shows as it is: no mention, link or markup comes of it.
pub fn webhook_body(notice: &Notice) -> String {
    #[derive(Serialize)]
    struct Body<'a> {
        text: String,
        mrkdwn: bool,
        parse: &'a str,
        unfurl_links: bool,
        #[serde(flatten)]
        notice: &'a Notice,
    }
    let next =
        notice.condition.next.iter().filter(|_| notice.event != NoticeKind::Resolved).cloned();
    let lines = [format!("runwatch: {}", sentence(notice))].into_iter().chain(next);
    let lines: Vec<_> = lines.map(|line| escape(&line).into_owned()).collect();
    let text = lines.join("\n").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    json::object(&Body { text, mrkdwn: false, parse: "none", unfurl_links: false, notice }, false)
}

pub fn incidents(screen: &mut Screen, answer: &IncidentsAnswer) {
    let least = if answer.reading.is_complete() { "" } else { "at least " };
    screen.line(
        Tone::Strong,
        &format!("{least}{}", counted(answer.incidents.len(), "open incident")),
    );
    screen.caveats(&answer.reading);
    answer.incidents.iter().for_each(|report| incident(screen, report, answer.reading.moment()));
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
