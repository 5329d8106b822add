//! The watchdog's own evidence: how long it has watched without a gap, and which runs have not moved
//! meanwhile.

use crate::decide::fleet::view::{JudgedRun, SourceView};
use crate::decide::run::{clock, usual, verdict};
use crate::model::*;

/// How late cron or a loaded host may start a pass without anything being wrong.
const SLACK: Span = Span::seconds(2);
const SAMPLES_PER_STALL: i64 = 4;

/// Enough to hold a whole cycle of an uneven schedule, such as minutes 0 and 5 of each hour.
const REMEMBERED_GAPS: usize = 8;

/// When the current watch began: `since`, or `now` if there was a gap after the tick at `last_at`. During a
/// gap, workers may have been unable to write too.
pub fn watching_since((since, last_at): (Time, Time), interval: Span, now: Time) -> Time {
    let is_unbroken =
        now + SLACK >= last_at && now <= last_at + interval.times(2) + SLACK && since <= now;
    if is_unbroken { since } else { now }
}

/// The interval of a schedule that gives none: the longest gap between its recent passes.
pub fn learned_interval(last: Option<&WatchPeriod>) -> Option<Span> {
    last?.recent_gaps.iter().copied().max()
}

/// The gaps to remember after a pass at `now` that was given no interval.
pub fn recent_gaps(last: &WatchPeriod, now: Time) -> Vec<Span> {
    let kept = last.recent_gaps.len().saturating_sub(REMEMBERED_GAPS - 1);
    last.recent_gaps[kept..].iter().copied().chain([now.since(last.last_at)]).collect()
}

/// Whether the wall clock disagrees with the time that `passed`, because it was set or the host slept.
pub fn has_jumped(before: Time, after: Time, passed: Span) -> bool {
    (after.as_millis() - before.as_millis()).abs_diff(passed.as_millis())
        > SLACK.as_millis().unsigned_abs()
}

/// Updates the observations from `view`. Only an unhealthy run with a lease has one.
pub fn observe(
    observations: &mut Observations,
    view: &SourceView,
    sample: Option<&ProgressSample>,
    watching_since: Time,
) {
    let mut known = std::mem::take(&mut observations.runs);
    let is_suspect = |run: &&JudgedRun| {
        run.facts.is_leased()
            && (!matches!(run.judgement.heartbeats.liveness, Liveness::Alive | Liveness::Unknown)
                || run.judgement.verdict.needs_attention()
                || stalled_since(run, view, sample).is_some())
    };
    for run in view.runs.iter().filter(is_suspect) {
        let (token, seq) = (run.facts.token(), run.facts.head());
        let beat = run.facts.beat_summary.newest.as_ref().map(|beat| (beat.at, beat.seq));
        let (beat_change, is_dead) =
            (Some(run.facts.beat_summary.change), run.judgement.verdict == Verdict::Dead);
        let fresh = Observation {
            token,
            seq,
            beat,
            beat_change,
            has_clock_skew: false,
            since: view.now,
            skip_reason: None,
            is_probed: false,
            is_refused: false,
            repolls: 0,
            repolled_at: None,
        };
        let observation = match known.remove(&run.facts.row.id).filter(|old| old.token == token) {
            Some(old) if (old.seq, old.beat, old.beat_change) == (seq, beat, beat_change) => {
                Observation { since: old.since.clamp(watching_since, view.now), ..old }
            }
            Some(old) => Observation {
                has_clock_skew: is_dead
                    && old.beat_change.is_some()
                    && old.beat_change != beat_change
                    && matches!(
                        old.skip_reason,
                        Some(SkipReason::Grace | SkipReason::ClockSkew | SkipReason::NoHeartbeats)
                    ),
                skip_reason: old.skip_reason,
                is_refused: old.is_refused,
                repolls: old.repolls,
                repolled_at: old.repolled_at,
                ..fresh
            },
            None => fresh,
        };
        observations.runs.insert(run.facts.row.id.clone(), observation);
    }
}

/// Remembers a mass silence for as long as any of its workers still holds a dead run.
pub fn observe_silence(observations: &mut Observations, view: &SourceView, findings: &[Finding]) {
    for finding in findings {
        if let FindingNumbers::Silence { workers, .. } = &finding.numbers {
            let begun = MassSilence { since: view.now, workers: Default::default() };
            let silence = observations.silence.get_or_insert(begun);
            silence.since = silence.since.min(view.now);
            silence.workers.extend(workers.iter().cloned());
            return;
        }
    }
    let dead = view.runs.iter().filter(|run| run.judgement.verdict == Verdict::Dead);
    let mut owners = dead.filter_map(|run| run.facts.lease_owner());
    observations.silence.take_if(|silence| !owners.any(|owner| silence.workers.contains(owner)));
}

/// Since when samples have shown the run at its present token and sequence, with no unblock in between.
fn sampled_since(run: &JudgedRun, sample: Option<&ProgressSample>) -> Option<Time> {
    let (token, seq, since) = sample?.runs.get(&run.facts.row.id)?;
    let since =
        Time::from_millis(*since).max(clock::last_wait_end(&run.facts).unwrap_or(Time::MIN));
    ((*token, *seq) == (run.facts.token(), run.judgement.new_seq)).then_some(since)
}

/// When the run stalled, if it has: the earlier of what its timestamps and the samples say.
pub fn stalled_since(
    run: &JudgedRun,
    view: &SourceView,
    sample: Option<&ProgressSample>,
) -> Option<Time> {
    let by_clock = run.judgement.progress_age.map(|age| view.now - age);
    let since = by_clock.into_iter().chain(sampled_since(run, sample)).min()?;
    let is_past =
        view.now.since(since) > usual::limit(&run.facts, &view.policies.of(&run.facts.row));
    let is_excused = verdict::may_stand_still(&run.facts, &run.judgement, view.now);
    (is_past && run.facts.is_working() && !is_excused).then_some(since)
}

/// Takes a new progress sample, if one is due.
pub fn take_sample(view: &SourceView, last: Option<&ProgressSample>) -> Option<ProgressSample> {
    let working = || view.runs.iter().filter(|run| run.facts.is_working());
    let shortest = working().map(|run| view.policies.of(&run.facts.row).stall_after).min();
    let stall_after = shortest.unwrap_or(view.policies.base().stall_after);
    let period = stall_after.divided_by(SAMPLES_PER_STALL);
    // A sample from the future was taken before the clock was set back, so its times are useless.
    let last = last.filter(|last| last.taken_at <= view.now);
    if last.is_some_and(|last| view.now.since(last.taken_at) < period) {
        return None;
    }
    let entry = |run: &JudgedRun| {
        let since = sampled_since(run, last).unwrap_or(view.now);
        (run.facts.row.id.clone(), (run.facts.token(), run.judgement.new_seq, since.as_millis()))
    };
    Some(ProgressSample { taken_at: view.now, runs: working().map(entry).collect() })
}

#[cfg(test)]
mod tests;
