//! The operator's commands about receivers: `watch --test`, `watch --backlog`, and the check at start-up.

use super::pass::call_timeout;
use super::receivers::{Transport, profile};
use super::state_db;
use crate::decide::watchdog::incidents::{self, Alerting};
use crate::decide::watchdog::outbox;
use crate::decide::watchdog::scopes::WatchedSources;
use crate::host::config::watch::{Receiver, WatchConfig};
use crate::host::process;
use crate::host::threads::side_by_side;
use crate::model::*;
use crate::ops::read;
use crate::ops::read::sources::Sources;
use crate::ops::write::pace;
use crate::store::{Intent, Store};

/// Describes each receiver that cannot be used. If none can, that is an error, and the watchdog does not start.
pub fn check(config: &WatchConfig) -> Result<Vec<String>> {
    let fault = |receiver: &Receiver| {
        let why = Transport::open(receiver, call_timeout(config)).err()?;
        Some(format!("the {} {why}", receiver.channel()))
    };
    let faults: Vec<_> = config.receivers.iter().filter_map(fault).collect();
    match faults.first().filter(|_| faults.len() == config.receivers.len()) {
        Some(fault) => Err(Error::new(Code::Config, fault)
            .hint("correct that, then try it with `runwatch watch --test`")),
        None => Ok(faults),
    }
}

/// Sends each receiver a test notice, and resolves it where it would otherwise stay open.
pub fn test(config: &WatchConfig, now: Time) -> Result<ReceiverTestAnswer> {
    if config.receivers.is_empty() {
        let hint = "add a [[watch.receivers]] table with a `kind` and a `url`, and name the file with --config";
        return Err(Error::new(Code::Config, "no receiver is configured").hint(hint));
    }
    let host = process::host_name();
    let message =
        format!("this is a test from `runwatch watch --test` on {host}; nothing is wrong");
    let condition = Condition {
        needs_person: false,
        about: Some(now.to_string()),
        ..Condition::new(ConditionCode::Test, message)
    };
    let incident = incidents::unannounced(&condition, None, &WatchScope(String::new()), now);
    let send_test = |receiver: &Receiver| -> Result<String, SendFailure> {
        let transport = Transport::open(receiver, call_timeout(config))?;
        let send = |event| transport.send(&[&incidents::notice_of(&incident, event, now)], now);
        let (answer, profile) = (send(NoticeKind::Opened)?, profile(receiver.kind));
        if profile.alerting != Alerting::Pages {
            return Ok(answer);
        }
        std::thread::sleep(profile.min_gap.as_duration());
        send(NoticeKind::Resolved).map(|_| format!("{answer}; the alert was then resolved"))
    };
    let receivers = side_by_side(config.receivers.iter().collect(), |receiver: &Receiver| {
        let sent = send_test(receiver);
        let accepted = sent.is_ok();
        let message = sent.unwrap_or_else(|failure| failure.why);
        ReceiverTest { receiver: receiver.channel(), kind: receiver.kind, accepted, message }
    });
    Ok(ReceiverTestAnswer { receivers })
}

/// Resends or discards the undelivered notices of one channel, or of all.
pub fn backlog(
    sources: &Sources,
    action: BacklogAction,
    channel: Option<&Channel>,
) -> BacklogAnswer {
    let (mut read_status, homes) =
        state_db::read_all_homes(sources, |source, _| Ok(source.clone()));
    let (watched, mut affected) = (state_db::unscoped(sources), Vec::new());
    for source in homes {
        let is_source = sources.list.found.iter().any(|it| it.location == source.location);
        let only = (!is_source).then_some(&watched);
        let store = Store::open(&source, Intent::Write, &sources.clock);
        match store.and_then(|store| apply(&store, action, channel, only)) {
            Ok(done) => affected.extend(done),
            Err(error) => read_status.add_problem(Problem::new(&source.name, error)),
        }
    }
    BacklogAnswer { read_status, notices: affected.len(), receivers: outbox::total(affected) }
}

fn apply(
    store: &Store,
    action: BacklogAction,
    channel: Option<&Channel>,
    only: Option<&WatchedSources>,
) -> Result<Vec<Undelivered>> {
    let mut all = Vec::new();
    let now = store.read(|tx| {
        read::outbox::pending(tx, channel, only, |pending| {
            all.push(pending);
            true
        })?;
        tx.now()
    })?;
    pace::each(store, &all, |tx, pending| match action {
        _ if !tx.claim_notice(pending, now)? => Ok(()),
        BacklogAction::Discard => tx.drop_notice(pending.id),
        BacklogAction::Resend => {
            let delivery =
                DeliveryState { refusals: 0, hold_until: None, ..pending.delivery.clone() };
            tx.defer_notice(pending.id, delivery, now)
        }
    })?;
    Ok(all.iter().map(|pending| outbox::undelivered(pending, now)).collect())
}
