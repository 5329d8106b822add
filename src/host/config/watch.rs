//! The configuration's `[watch]` table. The watchdog takes commands and addresses from nowhere else.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Deserializer, de};
use strum::IntoEnumIterator;

use super::secret::{Address, Secret};
use super::values::duration;
use crate::model::*;

/// The `[watch]` table of the configuration file: the watchdog's settings, such as its probe commands and receivers.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WatchConfig {
    pub probe_worker: Option<String>,
    pub repoll: Option<String>,
    pub probe_effect: Option<String>,
    /// Loading moves `notify` and `webhook` to the front of `receivers`.
    notify: Option<String>,
    webhook: Option<Address>,
    pub receivers: Vec<Receiver>,
    pub ping: Option<Address>,
    #[serde(deserialize_with = "duration")]
    pub timeout: Option<Span>,
    #[serde(deserialize_with = "duration")]
    pub thin_beats_after: Option<Span>,
}

/// A configured destination for notices, such as a Slack webhook or a PagerDuty service.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receiver {
    #[serde(deserialize_with = "kind")]
    pub kind: ChannelKind,
    name: Option<String>,
    pub url: Option<Address>,
    pub token: Option<Secret>,
    pub routing_key: Option<Secret>,
    pub topic: Option<Secret>,
    /// The `notify` command, if this receiver stands for it.
    #[serde(skip)]
    pub command: Option<String>,
}

fn kind<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ChannelKind, D::Error> {
    let is_receiver = |kind: &ChannelKind| *kind != ChannelKind::Command;
    String::deserialize(deserializer)?.trim().parse().ok().filter(is_receiver).ok_or_else(|| {
        let kinds: Vec<_> =
            ChannelKind::iter().filter(is_receiver).map(|it| it.to_string()).collect();
        de::Error::custom(format!("expected one of {}", kinds.join(", ")))
    })
}

impl Receiver {
    fn new(kind: ChannelKind, url: Option<Address>, command: Option<String>) -> Self {
        Self { kind, url, command, name: None, token: None, routing_key: None, topic: None }
    }

    pub fn webhook(url: Address) -> Self {
        Self::new(ChannelKind::Webhook, Some(url), None)
    }

    pub fn channel(&self) -> Channel {
        Channel::new(self.name.clone().unwrap_or_else(|| self.kind.to_string()))
    }

    fn check(&self) -> Result<(), &'static str> {
        let is_pager = self.kind == ChannelKind::Pagerduty;
        // A name is printed, so it must not be a pasted URL.
        let is_name = |name: &String| {
            !name.trim().is_empty() && !name.contains(|it| it == ':' || is_unsafe(it))
        };
        match self {
            Self { name: Some(name), .. } if !is_name(name) => {
                Err("`name` cannot be blank, or hold a colon or a control character")
            }
            Self { url: None, .. } if !is_pager => Err("it needs a `url`"),
            Self { routing_key: None, .. } if is_pager => {
                Err("it needs a `routing_key`, the integration key of a service")
            }
            Self { routing_key: Some(_), .. } if !is_pager => {
                Err("only pagerduty takes a `routing_key`")
            }
            Self { topic: Some(_), .. } if self.kind != ChannelKind::Ntfy => {
                Err("only ntfy takes a `topic`")
            }
            _ => Ok(()),
        }
    }
}

impl WatchConfig {
    /// Checks the receivers, and gives each a name of its own. `folder` is the configuration's.
    pub(super) fn resolve(&mut self, folder: &Path) -> Result<(), String> {
        self.receivers.splice(..0, self.webhook.take().map(Receiver::webhook));
        if let Some(ping) = &mut self.ping {
            ping.0.anchor(folder);
        }
        let mut taken = BTreeSet::from([Channel::new(Channel::COMMAND)]);
        for receiver in &mut self.receivers {
            let name = receiver.channel();
            receiver.check().map_err(|why| format!("the receiver {name}: {why}"))?;
            if receiver.name.is_none() && taken.contains(&name) {
                let mut names = (2..).map(|number| format!("{}-{number}", receiver.kind));
                receiver.name = names.find(|name| !taken.contains(&Channel::new(name)));
            }
            let name = receiver.channel();
            if !taken.insert(name.clone()) {
                return Err(format!("the name {name} is taken; give the receiver another"));
            }
            let Receiver { url, token, routing_key, topic, .. } = receiver;
            let url = url.iter_mut().map(|url| &mut url.0);
            for secret in url.chain(token).chain(routing_key).chain(topic) {
                secret.anchor(folder);
            }
        }
        if let Some(command) = self.notify.take() {
            self.receivers.insert(0, Receiver::new(ChannelKind::Command, None, Some(command)));
        }
        Ok(())
    }
}
