//! Notices as text: one line for a log, or a short message for a chat or a pager.

use super::screen::moment;
use crate::model::*;

/// How many notices a digest lists.
const LISTED: usize = 8;

pub fn describe_subject(run: Option<&impl ToString>, source: Option<&impl ToString>) -> String {
    let parts: Vec<_> =
        run.map(ToString::to_string).into_iter().chain(source.map(ToString::to_string)).collect();
    // A colon follows, and `agents:` has one of its own.
    if parts.is_empty() {
        "the fleet".to_owned()
    } else {
        parts.join(" in ").trim_end_matches(':').to_owned()
    }
}

pub fn subject(condition: &Condition) -> String {
    let run = condition.run_id.as_ref().map(|id| id.labelled(condition.label.as_ref()));
    describe_subject(run.as_ref(), condition.source.as_ref())
}

fn what(notice: &Notice) -> String {
    let (condition, lasted) = (&notice.condition, notice.at.since(notice.opened_at));
    let did = format!("the watchdog acted: {}", notice.did.join("; "));
    let state = match notice.event {
        NoticeKind::Acted => return format!("{did}; {}", condition.message),
        NoticeKind::Resolved if notice.unwatched => {
            format!("no longer watched, and may still be {}", condition.code)
        }
        NoticeKind::Resolved => match (&notice.ended, condition.code) {
            (Some(state), code) => format!("the run is over ({state}), after {lasted} {code}"),
            (None, code) => format!("no longer {code}, after {lasted}"),
        },
        NoticeKind::Opened | NoticeKind::Escalated => {
            let flapping = if notice.flapping { "; flapping" } else { "" };
            let person = if condition.needs_person { "; needs a person" } else { "" };
            format!("{}{flapping}{person}", condition.message)
        }
    };
    if notice.did.is_empty() { state } else { format!("{state}; {did}") }
}

pub fn sentence(notice: &Notice) -> String {
    let number = prefixed(" #", notice.incident);
    format!("{}{number} {}: {}", notice.event, subject(&notice.condition), what(notice))
}

/// The text of one or more watchdog alerts for a chat or a pager: title, lines and commands, escaped and shortened.
pub struct Message {
    pub title: String,
    pub lines: Vec<String>,
    pub commands: Vec<String>,
}

fn short(text: &str, most: usize) -> String {
    excerpt(&escape(text), most)
}

fn title(notice: &Notice) -> String {
    let Condition { code, label, run_id, source, .. } = &notice.condition;
    let run =
        run_id.as_ref().map(|id| RunId::new(excerpt(id.as_str(), 80)).labelled(label.as_ref()));
    let source = source.as_ref().map(|name| excerpt(name.as_str(), 80));
    if *code == ConditionCode::Test {
        return "TEST from runwatch".to_owned();
    }
    let subject = describe_subject(run.as_ref(), source.as_ref());
    short(&format!("{} {code}: {subject}", notice.event), 240)
}

pub fn message(notice: &Notice) -> Message {
    let (condition, is_over) = (&notice.condition, notice.event == NoticeKind::Resolved);
    let mut lines = vec![short(&what(notice), 600)];
    if let Some(seq) = condition.boundary_seq.filter(|_| !is_over) {
        let kind = prefixed(", ", condition.boundary_kind.as_ref().map(|kind| short(kind, 60)));
        let at = prefixed(", at ", condition.boundary_at.map(|at| moment(at, notice.at)));
        lines.push(format!("last boundary: sequence {seq}{kind}{at}"));
    }
    let most = if is_over && notice.ended.is_none() { 0 } else { 2 };
    let commands = condition.next.iter().take(most).map(|line| escape(line).into_owned());
    Message { title: title(notice), lines, commands: commands.collect() }
}

pub fn digest(notices: &[&Notice]) -> Message {
    let counts = occurrences(notices.iter().map(|it| (it.event, it.condition.code)));
    let counts: Vec<_> =
        counts.iter().map(|((event, code), count)| format!("{count} {event} {code}")).collect();
    let mut worst = notices.to_vec();
    // Unresolved notices come first. Among them the fleet's come first, since they may explain the rest.
    worst.sort_by_key(|Notice { event, condition, did, .. }| {
        let is_resolved = *event == NoticeKind::Resolved;
        (is_resolved, condition.run_id.is_some(), did.is_empty(), !condition.needs_person)
    });
    let mut lines = Vec::new();
    let changes: usize = notices.iter().map(|notice| notice.did.len()).sum();
    if changes > 0 {
        lines.push(format!("the watchdog made {}", counted(changes, "change")));
    }
    lines.extend(worst.iter().take(LISTED).map(|notice| short(&sentence(notice), 180)));
    let more = notices.len().saturating_sub(LISTED);
    lines.push(format!("and {more} more; `runwatch ack` lists those that are open"));
    let title =
        short(&format!("{}: {}", counted(notices.len(), "notification"), counts.join(", ")), 240);
    let commands = worst.first().map(|it| message(it).commands).unwrap_or_default();
    Message { title, lines, commands }
}

impl Message {
    /// The message as at most `most` bytes, after `encode` has put it in the receiver's format. A command is
    /// never cut, because part of one may name another run.
    pub fn fitted(&self, with_title: bool, most: usize, encode: impl Fn(&str) -> String) -> String {
        let mut lines: Vec<_> =
            with_title.then_some(&self.title).into_iter().chain(&self.lines).cloned().collect();
        let mut commands: Vec<_> =
            self.commands.iter().filter(|line| encode(line).len() <= most / 3).cloned().collect();
        if commands.is_empty() && !self.commands.is_empty() {
            commands.push("runwatch stalled".to_owned());
        }
        loop {
            let text = encode(&[lines.as_slice(), &commands].concat().join("\n"));
            match lines.iter_mut().max_by_key(|line| line.len()) {
                Some(longest) if text.len() > most && longest.chars().count() > 16 => {
                    *longest = excerpt(longest, longest.chars().count() * 3 / 4)
                }
                _ => return text,
            }
        }
    }
}
