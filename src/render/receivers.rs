//! The request body for each kind of receiver. Stored text cannot become a mention, link or markup in any of
//! them.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::json;
use super::notice::{self, Message, sentence};
use crate::model::*;

/// The limits are in bytes, which is safe where a service counts characters.
const SLACK_TEXT: usize = 3000;
const DISCORD_CONTENT: usize = 2000;
/// Keeps the whole JSON body, with its title, under ntfy's 4,096 bytes.
const NTFY_MESSAGE: usize = 2800;
const PAGERDUTY_SUMMARY: usize = 1024;
const DISCORD_NO_EMBEDS: u32 = 1 << 2;
/// How long an alert lasts unless a pass renews it. It is long, so that a dead watchdog resolves nothing
/// soon.
const ALERT_LIFE: Span = Span::hours(24);
const TEST_ALERT_LIFE: Span = Span::minutes(2);

/// The watchdog's alerts that go to a receiver, such as Slack, in one request, from which its body is built.
pub struct Batch<'a> {
    pub notices: &'a [&'a Notice],
    /// PagerDuty's routing key, or ntfy's topic.
    pub key: &'a str,
    pub now: Time,
}

impl Batch<'_> {
    fn message(&self) -> Message {
        match self.notices {
            [only] => notice::message(only),
            many => notice::digest(many),
        }
    }
}

pub fn command(batch: &Batch) -> String {
    batch.notices.iter().map(|it| serde_json::to_string(it).unwrap_or_default() + "\n").collect()
}

pub fn webhook(batch: &Batch) -> String {
    batch.notices.iter().map(|notice| webhook_body(notice)).collect()
}

pub fn slack(batch: &Batch) -> String {
    let text = batch.message().fitted(true, SLACK_TEXT, for_slack);
    json!({ "text": text, "mrkdwn": false, "parse": "none", "unfurl_links": false, "unfurl_media": false }).to_string()
}

pub fn discord(batch: &Batch) -> String {
    // Nothing in a code block is markup, and a zero-width joiner keeps the text from ending the block.
    let block = |text: &str| format!("```\n{}\n```", text.replace("``", "`\u{200d}`\u{200d}"));
    let content = batch.message().fitted(true, DISCORD_CONTENT, block);
    json!({ "content": content, "allowed_mentions": { "parse": [] }, "flags": DISCORD_NO_EMBEDS })
        .to_string()
}

pub fn pagerduty(batch: &Batch) -> String {
    batch.notices.iter().map(|notice| pagerduty_event(batch.key, notice).to_string()).collect()
}

pub fn alertmanager(batch: &Batch) -> String {
    // Only the latest notice of each incident is sent.
    let latest: BTreeMap<_, _> = batch.notices.iter().map(|it| (alert_key(it), it)).collect();
    Value::from_iter(latest.values().map(|notice| alert(notice, batch.now))).to_string()
}

fn for_slack(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// The notice's members, and a `text` with the options that make Slack show it as plain text.
fn webhook_body(notice: &Notice) -> String {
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
    let text = for_slack(&lines.join("\n"));
    json::object(&Body { text, mrkdwn: false, parse: "none", unfurl_links: false, notice }, false)
}

pub fn ntfy(batch: &Batch) -> String {
    let message = batch.message();
    let priority = |notice: &&Notice| match notice.event {
        NoticeKind::Resolved => 2,
        NoticeKind::Opened | NoticeKind::Escalated if notice.condition.needs_person => 5,
        NoticeKind::Opened | NoticeKind::Escalated => 4,
        NoticeKind::Acted => 3,
    };
    let quoted = message.fitted(false, NTFY_MESSAGE, |text| Value::from(text).to_string());
    json!({
        "topic": batch.key,
        "title": message.title,
        "message": serde_json::from_str::<Value>(&quoted).unwrap_or_default(),
        "priority": batch.notices.iter().map(priority).max(),
    })
    .to_string()
}

/// Adds a digest of the source to the incident's key, since keys from schema version 1 may repeat across
/// databases.
fn alert_key(notice: &Notice) -> String {
    let source = notice.condition.source.as_ref().map_or("", SourceName::as_str);
    format!("{}-{}", notice.key, &digest(source)[..6])
}

fn pagerduty_event(routing_key: &str, notice: &Notice) -> Value {
    let (condition, message) = (&notice.condition, notice::message(notice));
    let mut event = json!({ "routing_key": routing_key, "dedup_key": alert_key(notice), "event_action": "resolve" });
    if notice.event != NoticeKind::Resolved {
        (event["event_action"], event["client"]) = ("trigger".into(), "runwatch".into());
        event["payload"] = json!({
            "summary": message.fitted(true, PAGERDUTY_SUMMARY, |text| text.replace('\n', " | ")),
            "source": condition.source.as_ref().map_or("runwatch".to_owned(), |name| excerpt(&escape(name.as_str()), 200)),
            "severity": if condition.needs_person { "critical" } else { "error" },
            "timestamp": notice.opened_at,
            "class": condition.code,
            "custom_details": { "incident": notice.incident, "details": message.lines, "next": message.commands },
        });
    }
    event
}

/// Alertmanager identifies an alert by its labels, so anything that changes, such as the verdict, is an
/// annotation.
fn alert(notice: &Notice, now: Time) -> Value {
    let (condition, message) = (&notice.condition, notice::message(notice));
    let key = condition.incident_key();
    let name = key.code.map_or("runwatch_run".to_owned(), |code| format!("runwatch_{code}"));
    let mut labels = BTreeMap::from([("alertname", name), ("key", alert_key(notice))]);
    labels.extend(key.source.map(|it| ("source", excerpt(&escape(it.as_str()), 200))));
    labels.extend(key.run_id.map(|it| ("run_id", excerpt(&escape(it.as_str()), 200))));
    let ends_at = match (notice.event, condition.code) {
        (NoticeKind::Resolved, _) => notice.at.min(now),
        (_, ConditionCode::Test) => now + TEST_ALERT_LIFE,
        _ => now + ALERT_LIFE,
    };
    json!({
        "labels": labels,
        "annotations": {
            "code": condition.code,
            "summary": message.title,
            "description": message.fitted(false, SLACK_TEXT, str::to_owned),
            "needs_person": condition.needs_person.to_string(),
        },
        "startsAt": notice.opened_at.min(ends_at),
        "endsAt": ends_at,
    })
}
