//! What a person does about the channels: tries them, and deals with what they have not taken.

use super::pass::hook_timeout;
use super::state_db;
use super::transport::{Route, routes};
use crate::decide::watchdog::scopes::WatchedSources;
use crate::decide::watchdog::{incidents, outbox};
use crate::host::config::watch::WatchConfig;
use crate::host::process;
use crate::host::threads::side_by_side;
use crate::model::*;
use crate::ops::read;
use crate::ops::read::sources::Sources;
use crate::ops::write::pace;
use crate::store::{Intent, Store};

/// A watchdog that could reach nobody should not start. Gives what is wrong with the channels that it must do without.
pub fn check(config: &WatchConfig) -> Result<Vec<String>> {
    let (routes, fault) = (routes(config), |route: &Route| {
        Some(format!("the {} {}", route.channel(), route.open(hook_timeout(config)).err()?))
    });
    let faults: Vec<_> = routes.iter().filter_map(fault).collect();
    match faults.first().filter(|_| faults.len() == routes.len()) {
        Some(fault) => Err(Error::new(Code::Config, fault)
            .hint("correct that, then try it with `runwatch watch --test`")),
        None => Ok(faults),
    }
}

/// Sends each channel a notice, and ends it where it would stay open.
pub fn test(config: &WatchConfig, now: Time) -> Result<TrialAnswer> {
    if routes(config).is_empty() {
        let hint = "add a [[watch.receivers]] table with a `kind` and a `url`, and name the file with --config";
        return Err(Error::new(Code::Config, "no receiver is configured").hint(hint));
    }
    let message = format!(
        "this is a test from `runwatch watch --test` on {}; nothing is wrong",
        process::host_name()
    );
    let condition = Condition {
        needs_person: false,
        about: Some(now.to_string()),
        ..Condition::new(ConditionCode::Test, message)
    };
    let incident = incidents::unannounced(&condition, None, &WatchScope(String::new()), now);
    let trial = |route: Route| {
        let sent =
            route.open(hook_timeout(config)).map_err(SendFailure::from).and_then(|transport| {
                let send =
                    |event| transport.send(&[&incidents::notice_of(&incident, event, now)], now);
                let answer = send(NoticeKind::Opened)?;
                if route.kind() != ChannelKind::Pagerduty {
                    return Ok(answer);
                }
                std::thread::sleep(outbox::pace(route.kind()).as_duration());
                send(NoticeKind::Resolved).map(|_| format!("{answer}; the alert was then resolved"))
            });
        ReceiverTest {
            receiver: route.channel(),
            kind: route.kind(),
            accepted: sent.is_ok(),
            message: sent.unwrap_or_else(|failure| failure.why),
        }
    };
    Ok(TrialAnswer { receivers: side_by_side(routes(config), trial) })
}

pub fn backlog(sources: &Sources, order: BacklogOrder, channel: Option<&Channel>) -> BacklogAnswer {
    let (mut read_status, homes) =
        state_db::read_all_homes(sources, |source, _| Ok(source.clone()));
    let (watched, mut notices) = (state_db::unscoped(sources), Vec::new());
    for source in homes {
        let is_source = sources.list.found.iter().any(|it| it.location == source.location);
        let only = (!is_source).then_some(&watched);
        match Store::open(&source, Intent::Write, &sources.clock)
            .and_then(|store| run_task(&store, channel, only, order))
        {
            Ok(done) => done.into_iter().for_each(|one| outbox::add(&mut notices, one)),
            Err(error) => read_status.miss(Problem::new(&source.name, error)),
        }
    }
    BacklogAnswer {
        read_status,
        notices: notices.iter().map(|it| it.undelivered).sum(),
        receivers: notices,
    }
}

fn run_task(
    store: &Store,
    channel: Option<&Channel>,
    only: Option<&WatchedSources>,
    order: BacklogOrder,
) -> Result<Vec<Undelivered>> {
    let mut all = Vec::new();
    store.read(|tx| {
        read::outbox::pending(tx, channel, only, |pending| {
            all.push(pending);
            true
        })
    })?;
    pace::each(store, &all, |tx, pending| match order {
        _ if !tx.claim_notice(pending, pending.due_at.unwrap_or(tx.now()?))? => Ok(()),
        BacklogOrder::Discard => tx.drop_notice(pending.id),
        BacklogOrder::Resend => tx.defer_notice(
            pending.id,
            DeliveryState { refusals: 0, hold_until: None, ..pending.delivery.clone() },
            tx.now()?,
        ),
    })?;
    store
        .read(|tx| tx.now())
        .map(|now| all.iter().map(|pending| outbox::undelivered(pending, now)).collect())
}
