//! How a watchdog was started, and one of its passes in the making.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crate::decide::fleet::view::SourceView;
use crate::decide::watchdog::plan::PlanInput;
use crate::decide::watchdog::scopes::WatchedSources;
use crate::host::config::Config;
use crate::host::config::watch::WatchConfig;
use crate::host::home::absolute;
use crate::host::process;
use crate::host::service::LastActivity;
use crate::model::*;
use crate::ops::demo::DEFAULT_FILE;
use crate::ops::read::sources::Sources;
use crate::store::Intent;

const DEFAULT_CALL_TIMEOUT: Span = Span::seconds(10);

pub struct WatchdogOptions {
    pub name: String,
    /// See [`scope`].
    pub scope: WatchScope,
    pub interval: Span,
    pub slots: Option<usize>,
    /// `--once` with no `--interval`. Its interval is learned from earlier passes. It may have been
    /// run by hand, so a next pass that does not come is no fault.
    pub learns_interval: bool,
    pub dry_run: bool,
    /// Sources that were removed on purpose.
    pub forget: Vec<SourceName>,
    pub config: WatchConfig,
}

pub fn call_timeout(config: &WatchConfig) -> Span {
    config.timeout.unwrap_or(DEFAULT_CALL_TIMEOUT)
}

impl WatchdogOptions {
    pub fn intent(&self) -> Intent {
        if self.dry_run { Intent::Read } else { Intent::Write }
    }
}

/// A short name for a set of sources as it was asked for. Watchdogs that share it judge the same
/// fleet, so one may resolve what the other opened.
pub fn scope(wanted: &[String], config: &Config) -> WatchScope {
    let file = config.file.as_ref().filter(|_| !config.sources.is_empty());
    let usual = file.map_or(DEFAULT_FILE.into(), |file| file.display().to_string());
    // The same from any directory, and wherever the password is kept.
    let place = |text: &String| match Location::parse(text) {
        named if config.sources.contains_key(text) => named.to_string(),
        other => absolute(&other),
    };
    let places: BTreeSet<_> =
        if wanted.is_empty() { [place(&usual)].into() } else { wanted.iter().map(place).collect() };
    WatchScope(digest(Vec::from_iter(places).join("\0"))[..6].to_owned())
}

pub fn default_name(scope: &WatchScope) -> String {
    format!("{}-{}", process::host_name(), scope.0)
}

/// One pass in the making.
pub(super) struct Pass<'a> {
    pub options: &'a WatchdogOptions,
    pub sources: &'a Sources,
    /// After this no more commands are started, so that slow ones cannot stretch a pass into a gap.
    pub commands_deadline: Arc<OnceLock<Instant>>,
    /// The time from one tick to the next, if all goes well.
    pub period: Span,
    pub leases_taken: &'a AtomicU32,
    pub activity: &'a LastActivity,
    pub watched: &'a WatchedSources,
    pub acknowledged: &'a BTreeMap<SourceName, BTreeSet<RunId>>,
    /// On engines' runs.
    pub engine_actions: Vec<(SourceName, PendingAction)>,
    pub actions: Vec<ActionReport>,
}

impl<'p> Pass<'p> {
    /// For another thread. What it does comes back through `join`.
    pub fn fork(&self) -> Self {
        Self {
            commands_deadline: Arc::clone(&self.commands_deadline),
            engine_actions: Vec::new(),
            actions: Vec::new(),
            ..*self
        }
    }

    pub fn join(&mut self, other: Self) {
        self.actions.extend(other.actions);
        self.engine_actions.extend(other.engine_actions);
    }

    pub fn report(
        &mut self,
        action: WatchdogAction,
        source: Option<&SourceName>,
        run: Option<&RunId>,
        outcome: Result<String, String>,
    ) {
        self.actions.push(ActionReport {
            at: (self.sources.clock)(),
            action,
            source: source.cloned(),
            run_id: run.cloned(),
            failed: outcome.is_err(),
            message: outcome.unwrap_or_else(|why| why),
        });
    }

    pub fn input<'a>(&self, view: &'a SourceView, state: &'a SourceState) -> PlanInput<'a>
    where
        'p: 'a,
    {
        static NONE: BTreeSet<RunId> = BTreeSet::new();
        PlanInput {
            acknowledged: self.acknowledged.get(&view.source.name).unwrap_or(&NONE),
            view,
            observations: &state.observations,
            sample: state.sample.as_ref(),
            watching_since: state.watch.as_ref().map_or(view.now, |watch| watch.since),
            interval: self.options.interval,
            can_repoll: self.options.config.repoll.is_some(),
            can_probe_effects: self.options.config.probe_effect.is_some(),
        }
    }

    pub fn timeout(&self) -> Span {
        call_timeout(&self.options.config)
    }

    /// The first command of a stage always may.
    pub fn may_start_call(&self) -> bool {
        self.activity.note();
        let allowed = self.options.interval.max(Span::seconds(3)).as_duration() / 3;
        Instant::now() <= *self.commands_deadline.get_or_init(|| Instant::now() + allowed)
    }
}
