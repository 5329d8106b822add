//! Findings about the watchdogs themselves: one that is silent, or notifications that reach nobody.

use super::view::SourceView;
use crate::decide::watchdog::outbox;
use crate::model::*;

/// How long the last tick of a watchdog that stopped cleanly is kept.
const KEPT: Span = Span::hours(7 * 24);

fn is_late(tick: &Tick, now: Time) -> bool {
    now.since(tick.last_tick_at) > tick.silent_after()
}

/// Whether another watchdog replaced this one. It must have started after the last tick, and either before that tick
/// was late (a scheduler may name each run anew) or on the same host (a default name depends on the sources).
fn has_successor(tick: &Tick, ticks: &[Tick]) -> bool {
    fn host(name: &str) -> Option<&str> {
        let (host, scope) = name.rsplit_once('-')?;
        (scope.len() == 6 && scope.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(host)
    }
    ticks.iter().filter(|other| other.watching_since > tick.last_tick_at).any(|other| {
        !is_late(tick, other.watching_since)
            || host(&tick.name).is_some_and(|own| Some(own) == host(&other.name))
    })
}

pub fn is_silent(tick: &Tick, view: &SourceView) -> bool {
    tick.stopped_at.is_none() && is_late(tick, view.now) && !has_successor(tick, &view.ticks)
}

pub fn is_running(tick: &Tick, now: Time) -> bool {
    tick.stopped_at.is_none() && !is_late(tick, now)
}

/// Whether a tick can be deleted, because its watchdog was replaced or stopped cleanly long ago.
pub fn can_be_deleted(tick: &Tick, ticks: &[Tick], now: Time) -> bool {
    is_late(tick, now)
        && (has_successor(tick, ticks) || tick.stopped_at.is_some_and(|at| now.since(at) > KEPT))
}

pub fn silent(view: &SourceView) -> impl Iterator<Item = Finding> {
    view.ticks.iter().filter(|tick| is_silent(tick, view)).map(|tick| {
        let age = view.now.since(tick.last_tick_at);
        let limit = tick.silent_after();
        let retire = view.source.aim(CommandLine::new("watch")).option("--name", &tick.name);
        let message = format!(
                "watchdog silent: {} last ticked {age} ago in {} (every {}, limit {}); start it, or retire it",
                tick.name, view.source.name, tick.interval_s.exact(), limit.exact(),
            );
        let numbers = FindingNumbers::Watchdog {
                watchdog: tick.name.clone(),
                last_tick_age_s: age.whole_seconds(),
                interval_s: tick.interval_s,
                silent_after_s: limit,
            };
        Finding::new(FindingCode::WatchdogSilent, message, numbers).in_source(&view.source.name, vec![retire.flag("--retire")])
    })
}

pub fn backlog(views: &[SourceView]) -> Vec<Undelivered> {
    outbox::total(views.iter().flat_map(|view| &view.undelivered).cloned())
}

pub fn describe(backlog: &Undelivered) -> String {
    let Undelivered { receiver, undelivered, oldest_age_s, last_error, .. } = backlog;
    let why = last_error.as_ref().map_or_else(
        || "no watchdog with that receiver has tried it".to_owned(),
        |why| format!("it {why}"),
    );
    let (notices, limit) =
        (counted(*undelivered, "notification"), outbox::UNDELIVERED_AFTER.exact());
    format!(
        "{notices} for {receiver} not delivered, the oldest for {oldest_age_s} (limit {limit}); {why}"
    )
}

pub fn test_receivers(source: &Source) -> CommandLine {
    source.aim_with_receivers(CommandLine::new("watch").flag("--test"))
}

pub fn undelivered(views: &[SourceView], fleet: &Fleet) -> Vec<Finding> {
    let finding = |backlog: &Undelivered| {
        let holds =
            |view: &&SourceView| view.undelivered.iter().any(|it| it.receiver == backlog.receiver);
        // If no watchdog has tried to deliver it, its receiver was removed from the configuration.
        let was_tried = backlog.last_error.is_some();
        let action = if was_tried { BacklogAction::Resend } else { BacklogAction::Discard };
        let command = CommandLine::new("watch").option("--backlog", action);
        let command = command.option("--receiver", &backlog.receiver);
        let resend =
            views.iter().filter(holds).take(3).map(|view| view.source.aim(command.clone()));
        // `watch --test` tries only configured receivers, and refuses to run with none.
        let test = views.first().filter(|_| was_tried).map(|view| test_receivers(&view.source));
        let message = format!("alerts undelivered: {}", describe(backlog));
        let numbers = FindingNumbers::Undelivered(backlog.clone());
        let next = test.into_iter().chain(resend).collect();
        Finding { next, ..Finding::new(FindingCode::AlertsUndelivered, message, numbers) }
    };
    fleet.undelivered.iter().filter(|backlog| outbox::is_overdue(backlog)).map(finding).collect()
}
