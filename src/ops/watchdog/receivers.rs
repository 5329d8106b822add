//! Everything that differs between the kinds of receiver, and the sending of one request to any of them.

use crate::decide::watchdog::incidents::Alerting;
use crate::decide::watchdog::outbox::Batching;
use crate::host::config::watch::Receiver;
use crate::host::notify::{AdjustTarget, Endpoint, RequestTarget};
use crate::host::shell;
use crate::model::*;
use crate::render::receivers::{self as body, Batch};

/// How the watchdog sends notices to one kind of receiver, such as Slack: batching, rate limit, address and body.
pub struct ReceiverProfile {
    pub batching: Batching,
    /// The least time between two requests, from the service's published rate limit.
    pub min_gap: Span,
    pub alerting: Alerting,
    /// The address to use if the configuration gives none.
    default_url: Option<&'static str>,
    address: AdjustTarget,
    body: fn(&Batch) -> String,
}

pub fn profile(kind: ChannelKind) -> ReceiverProfile {
    let webhook = ReceiverProfile {
        batching: Batching::Single,
        min_gap: Span::ZERO,
        alerting: Alerting::Messages,
        default_url: None,
        address: |_| Ok(()),
        body: body::webhook,
    };
    let chat = ReceiverProfile { batching: Batching::Digest, ..webhook };
    match kind {
        ChannelKind::Command => ReceiverProfile { body: body::command, ..webhook },
        ChannelKind::Webhook => webhook,
        ChannelKind::Slack => {
            ReceiverProfile { min_gap: Span::seconds(1), body: body::slack, ..chat }
        }
        ChannelKind::Discord => ReceiverProfile {
            min_gap: Span::millis(500),
            address: discord_address,
            body: body::discord,
            ..chat
        },
        ChannelKind::Ntfy => ReceiverProfile { address: ntfy_address, body: body::ntfy, ..chat },
        ChannelKind::Pagerduty => ReceiverProfile {
            min_gap: Span::millis(500),
            alerting: Alerting::Pages,
            default_url: Some("https://events.pagerduty.com/v2/enqueue"),
            body: body::pagerduty,
            ..webhook
        },
        ChannelKind::Alertmanager => ReceiverProfile {
            batching: Batching::UpTo(200),
            alerting: Alerting::Renewed,
            address: alertmanager_address,
            body: body::alertmanager,
            ..webhook
        },
    }
}

/// Without `wait=true`, Discord answers 204 even for a message that it discards.
fn discord_address(target: &mut RequestTarget) -> Result<(), String> {
    if !target.query.iter().any(|part| part.contains("wait=")) {
        target.query.push("wait=true".to_owned());
    }
    Ok(())
}

/// ntfy accepts JSON only at its root, so the topic moves from the path to the body.
fn ntfy_address(target: &mut RequestTarget) -> Result<(), String> {
    if let Some((root, topic)) = target.path.trim_end_matches('/').rsplit_once('/')
        && target.key.as_deref().is_none_or(|configured| configured == topic)
    {
        target.key = Some(topic.to_owned());
        target.path = format!("{root}/");
    }
    target.key.as_ref().map(drop).ok_or_else(|| "has no topic: end its `url` with one".to_owned())
}

fn alertmanager_address(target: &mut RequestTarget) -> Result<(), String> {
    let path = target.path.trim_end_matches('/');
    if !path.ends_with("/alerts") {
        target.path = format!("{path}/api/v2/alerts");
    }
    Ok(())
}

/// How the watchdog delivers notices to one receiver: by running the `notify` command, or by HTTP.
pub enum Transport<'a> {
    Command(&'a str, Span),
    Http(ChannelKind, Endpoint),
}

impl<'a> Transport<'a> {
    /// An error is a phrase that follows the receiver's name.
    pub fn open(receiver: &'a Receiver, timeout: Span) -> Result<Self, String> {
        if let Some(command) = &receiver.command {
            return Ok(Self::Command(command, timeout));
        }
        let ReceiverProfile { default_url, address, .. } = profile(receiver.kind);
        Ok(Self::Http(receiver.kind, Endpoint::open(receiver, default_url, address, timeout)?))
    }

    pub fn settings_digest(&self) -> String {
        match self {
            Self::Command(..) => String::new(),
            Self::Http(_, endpoint) => endpoint.settings_digest(),
        }
    }

    /// Sends `notices` in one request, and describes the answer.
    pub fn send(&self, notices: &[&Notice], now: Time) -> Result<String, SendFailure> {
        let body = |kind, key| {
            redact_json(&(profile(kind).body)(&Batch { notices, key, now })).into_owned()
        };
        match self {
            Self::Command(command, timeout) => {
                shell::run(command, body(ChannelKind::Command, "").into_bytes(), *timeout)?;
                Ok("exited 0".to_owned())
            }
            Self::Http(kind, endpoint) => endpoint.post(&body(*kind, &endpoint.key), now),
        }
    }
}
