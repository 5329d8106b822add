//! Empties the outboxes, after all recoveries and with the channels side by side, so that a slow
//! receiver holds up nothing else.
//!
//! A notice is put off before it is sent, which keeps a second watchdog from sending it too. Killed
//! between the sending and the removal, it is sent again: twice is better than never.

use crate::ops::read;
use std::collections::BTreeSet;
use std::time::Instant;

use super::pass::Pass;
use super::transport::{Route, Transport, routes};
use crate::decide::watchdog::scopes::Ownership;
use crate::decide::watchdog::{incidents, outbox};
use crate::host::config::watch::Receiver;
use crate::host::notify::Endpoint;
use crate::host::threads::side_by_side;
use crate::model::*;
use crate::ops::write::pace;
use crate::store::{Intent, Store, Tx};

/// Of one ledger in one pass, for a channel that takes them one at a time.
const MOST_READ: usize = 5000;

/// With its ledger's place.
type OutboxItem = (usize, PendingNotice);

impl Pass<'_> {
    pub(super) fn deliver(&mut self, homes: &[IncidentStore]) {
        let drain = |route: Route| {
            let mut pass = Pass { commands_deadline: Default::default(), ..self.fork() };
            let is_due = homes.iter().any(|it| {
                it.has_notices || (route.kind() == ChannelKind::Alertmanager && !it.open.is_empty())
            });
            if is_due {
                // A secret that cannot be read is a failure like any other, and is kept as the cause.
                let transport = route.open(self.timeout());
                let settings = transport.as_ref().map(Transport::settings).unwrap_or_default();
                ChannelSender {
                    pass: &mut pass,
                    homes,
                    route,
                    transport,
                    settings,
                    store: None,
                    last_request: None,
                    sent: BTreeSet::new(),
                }
                .run();
            }
            pass
        };
        side_by_side(routes(&self.options.config), drain)
            .into_iter()
            .for_each(|pass| self.join(pass));
    }

    /// Silence at the ping's address must mean that nobody would be paged.
    pub(super) fn ping(&mut self, homes: &[IncidentStore], read_status: &ReadStatus) {
        let Some(address) = self.options.config.ping.as_ref().filter(|_| read_status.is_complete())
        else {
            return;
        };
        let is_behind = |home: &IncidentStore| {
            let store = Store::open(&home.source, Intent::Read, &self.sources.clock);
            let backlog = store.and_then(|it| {
                it.read(|tx| read::outbox::backlog(tx, (!home.is_source).then_some(self.watched)))
            });
            backlog.map_or(true, |backlog| backlog.iter().any(outbox::is_overdue))
        };
        if homes.iter().filter(|home| home.has_notices).any(is_behind) {
            return;
        }
        let endpoint = Endpoint::open(&Receiver::webhook(address.clone()), self.timeout());
        if let Err(failure) =
            endpoint.map_err(SendFailure::from).and_then(|it| it.get(read_status.observed_at))
        {
            self.report(WatchdogAction::Ping, None, Err(format!("the ping {}", failure.why)));
        }
    }
}

/// One channel's round.
struct ChannelSender<'a, 'p> {
    pass: &'a mut Pass<'p>,
    homes: &'a [IncidentStore],
    route: Route<'a>,
    transport: Result<Transport<'a>, String>,
    settings: String,
    /// Only one is kept open, since there may be more than the process can have files.
    store: Option<(usize, Store)>,
    last_request: Option<Instant>,
    /// The keys of the notices that it has taken.
    sent: BTreeSet<String>,
}

impl ChannelSender<'_, '_> {
    fn run(&mut self) {
        let Some((due, given_up)) = self.read() else { return };
        let mut is_open = self.send_all(&due, false);
        if !self.sent.is_empty() {
            let is_superseded = |(_, it): &OutboxItem| {
                it.notice.as_ref().is_some_and(|it| self.sent.contains(&it.key))
            };
            let (superseded, others): (Vec<_>, Vec<_>) =
                given_up.into_iter().partition(is_superseded);
            self.write(&Vec::from_iter(&superseded), |tx, pending| tx.drop_notice(pending.id));
            // The receiver works, so one that it refuses even now is the notice's own fault.
            is_open = is_open && self.send_all(&others, true);
        }
        if is_open && self.route.kind() == ChannelKind::Alertmanager {
            self.remind();
        }
    }

    fn with<T>(&mut self, place: usize, work: impl FnOnce(&Store) -> Result<T>) -> Option<T> {
        let source = &self.homes[place].source;
        let kept = self.store.take().filter(|(open, _)| *open == place).map(|(_, store)| store);
        let store =
            kept.map_or_else(|| Store::open(source, Intent::Write, &self.pass.sources.clock), Ok);
        let outcome = store.and_then(|store| work(&self.store.insert((place, store)).1));
        let report = |error| {
            self.pass.report(
                WatchdogAction::Deliver,
                Some((&source.name, None)),
                Err(format!("the outbox failed: {error}")),
            )
        };
        outcome.map_err(report).ok()
    }

    fn write(&mut self, items: &[&OutboxItem], write: impl Fn(&Tx, &PendingNotice) -> Result<()>) {
        for some in items.chunk_by(|a, b| a.0 == b.0) {
            self.with(some[0].0, |store| {
                pace::each(store, some, |tx, (_, pending)| write(tx, pending))
            });
        }
    }

    /// Those that are due and those that were given up. `None` while the receiver has asked for a rest.
    fn read(&mut self) -> Option<(Vec<OutboxItem>, Vec<OutboxItem>)> {
        let (channel, watched, mut due, mut given_up) =
            (self.route.channel(), self.pass.watched, Vec::new(), Vec::new());
        let most = if self.route.kind().is_chat() { usize::MAX } else { MOST_READ };
        for (place, home) in
            self.homes.iter().enumerate().filter(|(_, it)| it.has_notices && it.is_writable)
        {
            let mut pending = Vec::new();
            let read = |tx: &Tx| {
                let each = |notice: PendingNotice| {
                    pending.extend(notice.notice.is_some().then_some(notice));
                    pending.len() < most
                };
                read::outbox::pending(
                    tx,
                    Some(&channel),
                    (!home.is_source).then_some(watched),
                    each,
                )
                .and_then(|()| tx.now())
            };
            let Some(now) = self.with(place, |store| store.read(read)) else { continue };
            if pending.iter().any(|pending| outbox::is_held(pending, now)) {
                return None;
            }
            let queue = outbox::sort(pending, &self.settings, now, self.pass.timeout());
            due.extend(queue.due.into_iter().map(|(rank, pending)| (rank, (place, pending))));
            given_up.extend(queue.given_up.into_iter().map(|pending| (place, pending)));
        }
        due.sort_by_key(|(rank, _)| *rank);
        Some((due.into_iter().map(|(_, item)| item).collect(), given_up))
    }

    /// False once the channel has failed, or its time is up.
    fn send_all(&mut self, items: &[OutboxItem], is_last_try: bool) -> bool {
        let (mut lost, interval) = (BTreeSet::new(), self.pass.options.interval);
        for batch in items.chunks(outbox::batch(self.route.kind(), items.len())) {
            if !self.pass.may_start_call() {
                return false;
            }
            let claimed = self.claim(batch, &mut lost);
            let notices: Vec<_> =
                claimed.iter().filter_map(|(_, pending)| pending.notice.as_ref()).collect();
            let Some((place, first)) = claimed.first() else { continue };
            let Err(failure) = self.send(&notices) else {
                self.sent.extend(notices.iter().map(|notice| notice.key.clone()));
                self.write(&claimed, |tx, pending| tx.drop_notice(pending.id));
                continue;
            };
            let (settings, is_dropped) = (self.settings.clone(), is_last_try && failure.is_refusal);
            let after = |pending: &PendingNotice, now| {
                outbox::after_failure(pending, &failure, &settings, interval, now)
            };
            self.write(&claimed, |tx, pending| match after(pending, tx.now()?) {
                _ if is_dropped => tx.drop_notice(pending.id),
                (delivery, due_at) => tx.defer_notice(pending.id, delivery, due_at),
            });
            let home = &self.homes[*place];
            let sequel = match is_dropped {
                true => "it takes other notices, so this one is dropped".to_owned(),
                false => outbox::what_follows(&after(first, home.now).0),
            };
            let message = format!("the {} {}; {sequel}", self.route.channel(), failure.why);
            let run = notices[0].condition.run_id.as_ref().filter(|_| is_dropped);
            self.pass.report(WatchdogAction::Deliver, Some((&home.source.name, run)), Err(message));
            return false;
        }
        true
    }

    /// `lost` holds the keys of the incidents that another watchdog is delivering, which keeps their order.
    fn claim<'l>(
        &mut self,
        batch: &'l [OutboxItem],
        lost: &mut BTreeSet<&'l str>,
    ) -> Vec<&'l OutboxItem> {
        let (mut claimed, hold) = (Vec::new(), outbox::sending_time(self.pass.timeout()));
        let key =
            |(_, pending): &'l OutboxItem| pending.notice.as_ref().map_or("", |notice| &notice.key);
        for some in batch.chunk_by(|a, b| a.0 == b.0) {
            let claim = |tx: &Tx, items: &mut dyn Iterator<Item = &'l OutboxItem>| {
                let (until, mut won) = (tx.now()? + hold, Vec::new());
                for item in items {
                    match !lost.contains(key(item)) && tx.claim_notice(&item.1, until)? {
                        true => won.push(item),
                        false => drop(lost.insert(key(item))),
                    }
                }
                Ok(won)
            };
            if self
                .with(some[0].0, |store| pace::in_batches(store, some, claim, &mut claimed))
                .is_none()
            {
                lost.extend(some.iter().map(key));
            }
        }
        claimed
    }

    fn send(&mut self, notices: &[&Notice]) -> Result<(), SendFailure> {
        let gap = outbox::pace(self.route.kind()).as_duration();
        std::thread::sleep(
            self.last_request.map(|at| gap.saturating_sub(at.elapsed())).unwrap_or_default(),
        );
        self.last_request = Some(Instant::now());
        self.transport
            .as_ref()
            .map_err(String::clone)?
            .send(notices, (self.pass.sources.clock)())
            .map(drop)
    }

    /// Alertmanager forgets its alerts when it restarts, and expects to be told of them again and again.
    fn remind(&mut self) {
        let (channel, mut notices) = (self.route.channel(), Vec::new());
        for (place, home) in
            self.homes.iter().enumerate().filter(|(_, it)| it.is_writable && !it.open.is_empty())
        {
            let open =
                self.with(place, |store| store.read(|tx| tx.open_incidents())).unwrap_or_default();
            let ours = open
                .iter()
                .filter(|it| matches!(self.pass.watched.ownership(it, home), Ownership::Ours(_)));
            notices.extend(ours.filter_map(|incident| {
                Some((place, incidents::renewal(incident, &channel, home.now)?))
            }));
        }
        let unsent: Vec<_> =
            notices.iter().filter(|(_, notice)| !self.sent.contains(&notice.key)).collect();
        for batch in unsent.chunks(outbox::batch(self.route.kind(), unsent.len())) {
            match self
                .pass
                .may_start_call()
                .then(|| self.send(&Vec::from_iter(batch.iter().map(|(_, notice)| notice))))
            {
                Some(Ok(())) => {}
                Some(Err(failure)) => {
                    // A rest that is asked for is kept with a notice, as any other is.
                    let ((place, notice), why) = (batch[0], &failure.why);
                    if let hold_until @ Some(_) =
                        outbox::hold_until(&failure, notice.at.max(self.homes[*place].now))
                    {
                        let delivery = DeliveryState {
                            hold_until,
                            error: Some(why.clone()),
                            ..DeliveryState::of(&self.pass.options.scope)
                        };
                        self.with(*place, |store| {
                            store.write(|tx| tx.post(&channel, notice, delivery))
                        });
                    }
                    return self.pass.report(
                        WatchdogAction::Deliver,
                        None,
                        Err(format!("the {channel} {why}, when it was reminded of its alerts")),
                    );
                }
                None => return,
            }
        }
    }
}
