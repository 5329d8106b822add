//! A watchdog's options, and the context that the stages of one pass share.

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

use crate::ops::read::sources::Sources;
use crate::store::Intent;

const DEFAULT_CALL_TIMEOUT: Span = Span::seconds(10);
/// Stands for the default database in a scope, though it is not that file's name. Scopes are stored with incidents and
/// are part of a watchdog's default name, so this must stay as it was released.
const DEFAULT_SOURCE_IN_SCOPE: &str = "runwatch-demo.db";

/// A watchdog's settings, from the flags of `watch` and the configuration.
pub struct WatchdogOptions {
    pub name: String,
    pub scope: WatchScope,
    pub interval: Span,
    pub slots: Option<usize>,
    /// Set for `--once` without `--interval`. The interval is then learned from earlier passes, and a next
    /// pass that never comes is not reported, since the command may have been run by hand.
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

/// The scope of a watchdog that was given the sources `wanted`.
pub fn scope(wanted: &[String], config: &Config) -> WatchScope {
    let file = config.file.as_ref().filter(|_| !config.sources.is_empty());
    let usual = file.map_or(DEFAULT_SOURCE_IN_SCOPE.into(), |file| file.display().to_string());
    // The scope must not depend on the working directory, or on where a password is kept.
    let location = |text: &String| match Location::parse(text) {
        named if config.sources.contains_key(text) => named.to_string(),
        other => absolute(&other),
    };
    let locations: BTreeSet<_> = if wanted.is_empty() {
        [location(&usual)].into()
    } else {
        wanted.iter().map(location).collect()
    };
    WatchScope(digest(Vec::from_iter(locations).join("\0"))[..6].to_owned())
}

pub fn default_name(scope: &WatchScope) -> String {
    format!("{}-{}", process::host_name(), scope.0)
}

/// The context of one watchdog pass, which also collects the pass's log.
pub(super) struct Pass<'a> {
    pub options: &'a WatchdogOptions,
    pub sources: &'a Sources,
    /// No command or request starts after this, so that slow ones cannot delay the next tick into a gap.
    pub commands_deadline: Arc<OnceLock<Instant>>,
    /// The expected time from one tick to the next.
    pub period: Span,
    pub leases_taken: &'a AtomicU32,
    pub activity: &'a LastActivity,
    pub watched: &'a WatchedSources,
    pub acknowledged: &'a BTreeMap<SourceName, BTreeSet<RunId>>,
    /// This pass's actions on engines' runs, which no database stores as pending.
    pub engine_actions: Vec<(SourceName, PendingAction)>,
    pub actions: Vec<ActionReport>,
}

impl<'p> Pass<'p> {
    /// Makes a context with an empty log for another thread. [`Pass::join`] merges it back.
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

    pub fn plan_input<'a>(&self, view: &'a SourceView, state: &'a SourceState) -> PlanInput<'a>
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

    /// Whether there is time for another command or request. The first call starts the clock, so it always
    /// succeeds.
    pub fn may_start_call(&self) -> bool {
        self.activity.note();
        let allowed = self.options.interval.max(Span::seconds(3)).as_duration() / 3;
        Instant::now() <= *self.commands_deadline.get_or_init(|| Instant::now() + allowed)
    }
}
