//! A watchdog's sign of life in one database, with what it has seen there.

use super::pass::Pass;
use crate::decide::fleet::view::SourceView;
use crate::decide::fleet::watchdogs;
use crate::decide::watchdog::observe;
use crate::model::*;
use crate::store::{StatePart, Store};

impl Pass<'_> {
    /// Before any act: a database that cannot be written is one in which workers cannot beat.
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
        let since = |last: Option<(Time, Time)>| {
            let last = last.filter(|_| is_continued);
            last.map_or(now, |last| observe::watching_since(last, period, now))
        };
        let last = watch.take();
        let watch = &*watch.insert(WatchPeriod {
            since: since(last.as_ref().map(|last| (last.since, last.last_at))),
            last_at: now,
            recent_gaps: last
                .filter(|_| options.learns_interval)
                .map_or_else(Vec::new, |last| observe::recent_gaps(&last, now)),
        });
        let is_sample_new =
            observe::take_sample(view, sample.as_ref()).map(|new| *sample = Some(new)).is_some();
        let stored = observations.clone();
        observe::observe(observations, view, sample.as_ref(), watch.since);
        observe::observe_silence(observations, view, findings);
        let own = view.ticks.extract_if(.., |tick| tick.name == options.name).next();
        let tick = Tick {
            name: options.name.clone(),
            interval_s: options.interval,
            last_tick_at: now,
            watching_since: since(own.map(|tick| (tick.watching_since, tick.last_tick_at))),
            stopped_at: options.learns_interval.then_some(now),
        };
        let mut ticks = [view.ticks.as_slice(), std::slice::from_ref(&tick)].concat();
        let spent: Vec<_> =
            ticks.iter().filter(|it| watchdogs::is_spent(it, &ticks, now)).cloned().collect();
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
