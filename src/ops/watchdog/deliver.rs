//! Empties the outboxes. This comes after all recoveries, with one thread for each receiver, so that a
//! slow receiver delays nothing else.
//!
//! A watchdog claims a notice before it sends it, which keeps a second watchdog from sending it too.
//! One that is killed between sending and deleting a notice sends it again: delivery is at least once.

use std::collections::BTreeSet;
use std::time::Instant;

use super::pass::Pass;
use super::receivers::{ReceiverProfile, Transport, profile};
use crate::decide::watchdog::incidents::{self, Alerting};
use crate::decide::watchdog::outbox::{self, Batching};
use crate::decide::watchdog::scopes::Ownership;
use crate::host::config::watch::Receiver;
use crate::host::notify::Endpoint;
use crate::host::threads::side_by_side;
use crate::model::*;
use crate::ops::read;
use crate::ops::write::pace;
use crate::store::{Intent, Store, Tx};

/// The most notices that one pass reads from one outbox for a receiver that gets no digest.
const MOST_READ: usize = 5000;

/// An undelivered notice, with the index of the database whose outbox holds it.
type OutboxItem = (usize, PendingNotice);

impl Pass<'_> {
    pub(super) fn deliver(&mut self, homes: &[IncidentStore]) {
        let deliver_to = |receiver: &Receiver| {
            let mut pass = Pass { commands_deadline: Default::default(), ..self.fork() };
            let profile = profile(receiver.kind);
            let renews = profile.alerting == Alerting::Renewed;
            if homes.iter().any(|home| home.has_notices || (renews && !home.open.is_empty())) {
                let mut sender = ChannelSender {
                    pass: &mut pass,
                    homes,
                    channel: receiver.channel(),
                    profile,
                    transport: Transport::open(receiver, self.timeout()),
                    store: None,
                    last_request: None,
                    sent: BTreeSet::new(),
                };
                if sender.send_outbox() && renews {
                    sender.renew_alerts();
                }
            }
            pass
        };
        for pass in side_by_side(self.options.config.receivers.iter().collect(), deliver_to) {
            self.join(pass);
        }
    }

    /// Calls the `ping` address, but only if this pass could have paged for anything that is wrong.
    pub(super) fn ping(&mut self, homes: &[IncidentStore], read_status: &ReadStatus) {
        let Some(address) = &self.options.config.ping else { return };
        let is_behind = |home: &IncidentStore| {
            let only = (!home.is_source).then_some(self.watched);
            Store::open(&home.source, Intent::Read, &self.sources.clock)
                .and_then(|store| store.read(|tx| read::outbox::backlog(tx, only)))
                .map_or(true, |backlog| backlog.iter().any(outbox::is_overdue))
        };
        if !read_status.is_complete() || homes.iter().filter(|it| it.has_notices).any(is_behind) {
            return;
        }
        let endpoint =
            Endpoint::open(&Receiver::webhook(address.clone()), None, |_| Ok(()), self.timeout());
        if let Err(failure) =
            endpoint.map_err(SendFailure::from).and_then(|it| it.get(read_status.observed_at))
        {
            self.report(WatchdogAction::Ping, None, None, Err(format!("the ping {}", failure.why)));
        }
    }
}

/// Delivers the pending notices from every database's outbox to one receiver, during one watchdog pass.
struct ChannelSender<'a, 'p> {
    pass: &'a mut Pass<'p>,
    homes: &'a [IncidentStore],
    channel: Channel,
    profile: ReceiverProfile,
    /// An error, such as a secret that cannot be read, is recorded as the failure of each send.
    transport: Result<Transport<'a>, String>,
    /// The one home that is kept open, since there may be more homes than the limit on open files.
    store: Option<(usize, Store)>,
    last_request: Option<Instant>,
    /// The keys of the notices that the channel has accepted.
    sent: BTreeSet<String>,
}

impl ChannelSender<'_, '_> {
    /// Returns whether the channel may be sent more in this pass.
    fn send_outbox(&mut self) -> bool {
        let Some((due, given_up)) = self.read() else { return false };
        let is_working = self.send_all(&due, false);
        if self.sent.is_empty() {
            return is_working;
        }
        let (superseded, others): (Vec<_>, Vec<_>) =
            given_up.into_iter().partition(|(_, pending)| self.sent.contains(pending.key()));
        self.write(&Vec::from_iter(&superseded), |tx, pending| tx.drop_notice(pending.id));
        // The receiver accepts other notices, so one that it still refuses is itself at fault.
        is_working && self.send_all(&others, true)
    }

    fn settings_digest(&self) -> String {
        self.transport.as_ref().map(Transport::settings_digest).unwrap_or_default()
    }

    /// Runs `work` on a home. If that fails, reports it and returns `None`.
    fn with<T>(&mut self, home: usize, work: impl FnOnce(&Store) -> Result<T>) -> Option<T> {
        let source = &self.homes[home].source;
        let kept = self.store.take().filter(|(open, _)| *open == home).map(|(_, store)| store);
        let store =
            kept.map_or_else(|| Store::open(source, Intent::Write, &self.pass.sources.clock), Ok);
        let outcome = store.and_then(|store| work(&self.store.insert((home, store)).1));
        if let Err(error) = &outcome {
            let why = format!("the outbox failed: {error}");
            self.pass.report(WatchdogAction::Deliver, Some(&source.name), None, Err(why));
        }
        outcome.ok()
    }

    fn write(&mut self, items: &[&OutboxItem], write: impl Fn(&Tx, &PendingNotice) -> Result<()>) {
        for some in items.chunk_by(|a, b| a.0 == b.0) {
            self.with(some[0].0, |store| pace::each(store, some, |tx, item| write(tx, &item.1)));
        }
    }

    /// Returns the notices that are due and those that were given up, or `None` while a `Retry-After` lasts.
    fn read(&mut self) -> Option<(Vec<OutboxItem>, Vec<OutboxItem>)> {
        let (mut due, mut given_up, channel) = (Vec::new(), Vec::new(), self.channel.clone());
        let most = if self.profile.batching == Batching::Digest { usize::MAX } else { MOST_READ };
        let homes = self.homes.iter().enumerate();
        for (index, home) in homes.filter(|(_, it)| it.has_notices && it.is_writable) {
            let (mut pending, only) = (Vec::new(), (!home.is_source).then_some(self.pass.watched));
            let read = |tx: &Tx| {
                read::outbox::pending(tx, Some(&channel), only, |one| {
                    pending.extend(one.notice.is_some().then_some(one));
                    pending.len() < most
                })?;
                tx.now()
            };
            let Some(now) = self.with(index, |store| store.read(read)) else { continue };
            if pending.iter().any(|pending| outbox::is_held(pending, now)) {
                return None;
            }
            let queue = outbox::sort(pending, &self.settings_digest(), now, self.pass.timeout());
            due.extend(queue.due.into_iter().map(|(tries, pending)| (tries, (index, pending))));
            given_up.extend(queue.given_up.into_iter().map(|pending| (index, pending)));
        }
        due.sort_by_key(|(tries, _)| *tries);
        Some((due.into_iter().map(|(_, item)| item).collect(), given_up))
    }

    /// Returns false once a request has failed, or the time for requests is used up.
    fn send_all(&mut self, items: &[OutboxItem], is_last_try: bool) -> bool {
        let mut lost = BTreeSet::new();
        for batch in items.chunks(self.profile.batching.size(items.len())) {
            if !self.pass.may_start_call() {
                return false;
            }
            let claimed = self.claim(batch, &mut lost);
            if claimed.is_empty() {
                continue;
            }
            let notices: Vec<_> = claimed.iter().flat_map(|(_, pending)| &pending.notice).collect();
            if let Err(failure) = self.send(&notices) {
                self.record_failure(&claimed, &failure, is_last_try && failure.is_refusal);
                return false;
            }
            self.sent.extend(notices.iter().map(|notice| notice.key.clone()));
            self.write(&claimed, |tx, pending| tx.drop_notice(pending.id));
        }
        true
    }

    /// `items` must not be empty.
    fn record_failure(&mut self, items: &[&OutboxItem], failure: &SendFailure, is_dropped: bool) {
        let (settings, interval) = (self.settings_digest(), self.pass.options.interval);
        let after =
            |pending: &_, now| outbox::after_failure(pending, failure, &settings, interval, now);
        let (home, first) = (&self.homes[items[0].0], &items[0].1);
        let (run, sequel) = if is_dropped {
            self.write(items, |tx, pending| tx.drop_notice(pending.id));
            let run = first.notice.as_ref().and_then(|notice| notice.condition.run_id.as_ref());
            (run, "it takes other notifications, so this one is dropped".to_owned())
        } else {
            self.write(items, |tx, pending| {
                let (delivery, due_at) = after(pending, tx.now()?);
                tx.defer_notice(pending.id, delivery, due_at)
            });
            (None, outbox::what_follows(&after(first, home.now).0))
        };
        let message = format!("the {} {}; {sequel}", self.channel, failure.why);
        self.pass.report(WatchdogAction::Deliver, Some(&home.source.name), run, Err(message));
    }

    /// Returns the items of `batch` that this watchdog may send. `lost` collects the keys of the incidents
    /// that another watchdog is delivering. Their later notices are left to it, so that they arrive in order.
    fn claim<'i>(
        &mut self,
        batch: &'i [OutboxItem],
        lost: &mut BTreeSet<&'i str>,
    ) -> Vec<&'i OutboxItem> {
        let (mut claimed, duration) = (Vec::new(), outbox::claim_duration(self.pass.timeout()));
        for some in batch.chunk_by(|a, b| a.0 == b.0) {
            let claim = |tx: &Tx, items: &mut dyn Iterator<Item = &'i OutboxItem>| {
                let (until, mut won) = (tx.now()? + duration, Vec::new());
                for item @ (_, pending) in items {
                    if !lost.contains(pending.key()) && tx.claim_notice(pending, until)? {
                        won.push(item);
                    } else {
                        lost.insert(pending.key());
                    }
                }
                Ok(won)
            };
            let claim_all = |store: &Store| pace::in_batches(store, some, claim, &mut claimed);
            if self.with(some[0].0, claim_all).is_none() {
                lost.extend(some.iter().map(|(_, pending)| pending.key()));
            }
        }
        claimed
    }

    fn send(&mut self, notices: &[&Notice]) -> Result<(), SendFailure> {
        if let Some(last) = self.last_request {
            std::thread::sleep(self.profile.min_gap.as_duration().saturating_sub(last.elapsed()));
        }
        self.last_request = Some(Instant::now());
        let transport = self.transport.as_ref().map_err(String::clone)?;
        transport.send(notices, (self.pass.sources.clock)()).map(drop)
    }

    /// Sends the state of each open incident again, unless this pass has just sent a notice of it.
    fn renew_alerts(&mut self) {
        let (channel, mut renewals) = (self.channel.clone(), Vec::new());
        let homes = self.homes.iter().enumerate();
        for (index, home) in homes.filter(|(_, it)| it.is_writable && !it.open.is_empty()) {
            let open = self.with(index, |store| store.read(|tx| tx.open_incidents()));
            for incident in open.unwrap_or_default() {
                if let Ownership::Ours(_) = self.pass.watched.ownership(&incident, home)
                    && let Some(notice) = incidents::renewal(&incident, &channel, home.now)
                    && !self.sent.contains(&notice.key)
                {
                    renewals.push((index, notice));
                }
            }
        }
        for batch in renewals.chunks(self.profile.batching.size(renewals.len())) {
            if !self.pass.may_start_call() {
                return;
            }
            let notices: Vec<_> = batch.iter().map(|(_, notice)| notice).collect();
            let Err(failure) = self.send(&notices) else { continue };
            let message =
                format!("the {channel} {}, when it was reminded of its alerts", failure.why);
            // A `Retry-After` is stored only with a notice, so one of the renewals goes into the outbox.
            let (home, notice) = &batch[0];
            let hold_until = outbox::hold_until(&failure, notice.at.max(self.homes[*home].now));
            if hold_until.is_some() {
                let delivery = DeliveryState::of(&self.pass.options.scope);
                let delivery = DeliveryState { hold_until, error: Some(failure.why), ..delivery };
                self.with(*home, |store| {
                    store.write(|tx| tx.put_notice(&channel, notice, delivery))
                });
            }
            return self.pass.report(WatchdogAction::Deliver, None, None, Err(message));
        }
    }
}
