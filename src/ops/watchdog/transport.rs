//! One channel, ready to take notices.

use crate::host::config::watch::{Receiver, WatchConfig};
use crate::host::notify::Endpoint;
use crate::host::shell;
use crate::model::*;
use crate::render::receivers;

/// A channel as it is configured.
#[derive(Clone, Copy)]
pub enum Route<'a> {
    Command(&'a str),
    Receiver(&'a Receiver),
}

pub fn routes(config: &WatchConfig) -> Vec<Route<'_>> {
    config
        .notify
        .as_deref()
        .map(Route::Command)
        .into_iter()
        .chain(config.receivers.iter().map(Route::Receiver))
        .collect()
}

impl<'a> Route<'a> {
    pub fn channel(self) -> Channel {
        match self {
            Self::Command(_) => Channel::new(Channel::COMMAND),
            Self::Receiver(receiver) => receiver.channel(),
        }
    }

    pub fn kind(self) -> ChannelKind {
        match self {
            Self::Command(_) => ChannelKind::Command,
            Self::Receiver(receiver) => receiver.kind,
        }
    }

    /// Reads its secrets.
    pub fn open(self, timeout: Span) -> Result<Transport<'a>, String> {
        match self {
            Self::Command(command) => Ok(Transport::Command(command, timeout)),
            Self::Receiver(receiver) => {
                Endpoint::open(receiver, timeout).map(|it| Transport::Http(receiver.kind, it))
            }
        }
    }
}

pub enum Transport<'a> {
    Command(&'a str, Span),
    Http(ChannelKind, Endpoint),
}

impl Transport<'_> {
    pub fn settings(&self) -> String {
        match self {
            Self::Command(..) => String::new(),
            Self::Http(_, endpoint) => endpoint.settings(),
        }
    }

    /// In one request. Gives what came back.
    pub fn send(&self, notices: &[&Notice], now: Time) -> Result<String, SendFailure> {
        match self {
            Self::Command(command, timeout) => {
                let line = |notice| serde_json::to_string(notice).unwrap_or_default() + "\n";
                let lines: String = notices.iter().map(line).collect();
                shell::run(command, redact_json(&lines).as_bytes().to_vec(), *timeout)?;
                Ok("exited 0".to_owned())
            }
            Self::Http(kind, endpoint) => endpoint
                .post(&redact_json(&receivers::body(*kind, &endpoint.key, notices, now)), now),
        }
    }
}
