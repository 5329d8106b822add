//! Stores a watchdog's tick for one source, together with what it has observed there.

use super::pass::Pass;
use crate::decide::fleet::view::SourceView;
use crate::decide::fleet::watchdogs;
use crate::decide::watchdog::observe;
use crate::model::*;
use crate::store::{StatePart, Store};

impl Pass<'_> {
    /// A pass ticks before it acts. If the tick cannot be written, workers cannot write heartbeats either.
    pub(super) fn tick(
        &self,
        store: &Store,
        view: &mut SourceView,
        findings: &[Finding],
        state: &mut SourceState,
        is_continued: bool,
    ) -> Result<()> {
        let (options, now) = (self.options, view.now);
        let SourceState { watch, observations, sample } = state;
        let learned = observe::learned_interval(watch.as_ref()).filter(|_| options.learns_interval);
        let period = self.period.max(learned.unwrap_or_default());
        let unbroken_since = |since, last_at| {
            if is_continued { observe::watching_since((since, last_at), period, now) } else { now }
        };
        let last = watch.take();
        let since = last.as_ref().map_or(now, |last| unbroken_since(last.since, last.last_at));
        let gaps =
            last.filter(|_| options.learns_interval).map(|it| observe::recent_gaps(&it, now));
        *watch = Some(WatchPeriod { since, last_at: now, recent_gaps: gaps.unwrap_or_default() });
        let new_sample = observe::take_sample(view, sample.as_ref());
        let is_sample_new = new_sample.is_some();
        *sample = new_sample.or(sample.take());
        let stored = observations.clone();
        observe::observe(observations, view, sample.as_ref(), since);
        observe::observe_silence(observations, view, findings);
        let own = view.ticks.extract_if(.., |tick| tick.name == options.name).next();
        let tick = Tick {
            name: options.name.clone(),
            interval_s: options.interval,
            last_tick_at: now,
            watching_since: own
                .map_or(now, |it| unbroken_since(it.watching_since, it.last_tick_at)),
            stopped_at: options.learns_interval.then_some(now),
        };
        let mut ticks = [view.ticks.as_slice(), std::slice::from_ref(&tick)].concat();
        let spent: Vec<_> =
            ticks.iter().filter(|it| watchdogs::can_be_deleted(it, &ticks, now)).cloned().collect();
        if !options.dry_run {
            store.write_watchdog_state(|tx| {
                if is_sample_new {
                    tx.put_state_part(StatePart::ProgressSample, sample)?;
                }
                if *observations != stored {
                    tx.put_state_part(StatePart::Observations, observations)?;
                }
                spent.iter().try_for_each(|old| tx.forget_watchdog(&old.name).map(drop))?;
                tx.put_state_part(StatePart::WatchPeriod, watch)?;
                tx.put_tick(&tick)
            })?;
        }
        ticks.retain(|tick| !spent.contains(tick));
        view.ticks = ticks;
        Ok(())
    }
}
