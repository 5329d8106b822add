//! Usual times: how long the successes of a job type went without progress, and the limit that follows from that.

use super::repeats;
use crate::model::*;

/// How many of a job type's newest successes are measured.
pub const MEASURED: usize = 50;
/// With fewer successes, an outlier cannot be told from what is usual.
const FEWEST_RUNS: usize = 3;
/// The longest of every so many runs is taken for an outlier, and at least one is.
const OUTLIER_EVERY: usize = 100;
/// No real step takes longer. A start that was stored as zero, or in the wrong unit, gives such a time.
const ABSURD: Span = Span::hours(7 * 24);

/// The longest time without progress that is still usual for the run, before `limit` adds its margin. `None` unless
/// that raises the limit.
pub fn raising(facts: &Facts, policy: &Policy) -> Option<UsualReport> {
    let usual = facts.usual.as_ref().filter(|_| limit(facts, policy) > policy.stall_after)?;
    Some(UsualReport { longest_s: usual.longest?.whole_seconds(), runs: usual.runs })
}

/// How long the run may go without progress.
pub fn limit(facts: &Facts, policy: &Policy) -> Span {
    let usual = facts.usual.as_ref().filter(|_| !policy.is_stall_after_set);
    usual.and_then(|usual| usual.limit).unwrap_or_default().max(policy.stall_after)
}

/// The limit for a job type whose successes needed `times`: twice the usual time, or one and a half times if the type
/// is steady. Where times vary, the next run often exceeds the usual time by half. `None` if there are too few.
pub fn with_margin(times: &[Span]) -> Option<Span> {
    let usual = largest_usual(times.to_vec())?.whole_seconds();
    let longest = times.iter().filter(|time| **time <= usual.times(2)).max();
    // The longest, outliers aside, is within a quarter of the shortest.
    let is_steady =
        longest.map(|time| time.times(4)) <= times.iter().min().map(|time| time.times(5));
    Some(if is_steady { usual.times(3).divided_by(2) } else { usual.times(2) })
}

/// The longest usual time that leaves `stall_after` as it is. Shorter runs need not be measured for a verdict.
pub fn negligible(policy: &Policy) -> Span {
    policy.stall_after.divided_by(2)
}

/// Where the run's limit comes from, for its summary.
pub fn origin(facts: &Facts, policy: &Policy) -> String {
    match raising(facts, policy) {
        Some(UsualReport { longest_s, runs }) => {
            format!("usually at most {longest_s}, in {runs} runs")
        }
        None => stall_after_origin(policy),
    }
}

/// `stall_after`, and whether it is the default.
pub fn stall_after_origin(policy: &Policy) -> String {
    let whose = if policy.is_stall_after_set { "configured" } else { "default" };
    format!("{whose} limit {}", policy.stall_after.exact())
}

/// Whether earlier runs can say what is usual for this one. They cannot if an engine gives no type, queue or start: a
/// conversation, for one, lies idle between a person's turns, and that looks like a slow step. Nor can the few
/// that an importer happened to load.
pub fn can_be_learned(facts: &Facts, capabilities: Capabilities, policy: &Policy) -> bool {
    let is_anonymous = facts.alike().name().is_none() && facts.row.leased_at.is_missing();
    let may_lie_idle = capabilities.is_run_by_engine && facts.keeps.log && is_anonymous;
    !policy.is_stall_after_set && !may_lie_idle && !capabilities.is_imported()
}

/// The largest of `values` that is not an outlier. `None` if there are too few.
pub fn largest_usual<T: Ord + Copy>(mut values: Vec<T>) -> Option<T> {
    values.sort_unstable();
    let count = Some(values.len()).filter(|count| *count >= FEWEST_RUNS)?;
    Some(values[count - 1 - (count / OUTLIER_EVERY).max(1)])
}

/// Works out a job type's usual time from its newest `successes`. `measure` reads one run's log, so it is called only
/// for runs that took long enough to matter. A usual time of `floor` or less may be overstated.
pub fn learn(
    successes: &[FinishedRun],
    floor: Span,
    now: Time,
    mut measure: impl FnMut(&RunId) -> Result<Option<Span>>,
) -> Result<UsualTime> {
    let is_absurd = |run: &&FinishedRun| {
        run.at.is_some_and(|end| {
            end.is_future(now) || run.started_at.is_some_and(|start| start.is_future(end))
        })
    };
    let (absurd, mut runs): (Vec<_>, Vec<_>) = successes.iter().partition(is_absurd);
    let mut absurd: Vec<_> = absurd.into_iter().map(|run| run.id.clone()).collect();
    // No run was without progress for longer than it took.
    let took = |run: &FinishedRun| Some(run.at?.since(run.started_at.or(run.due_at)?));
    runs.sort_by_key(|run| std::cmp::Reverse((took(run).is_none(), took(run))));
    let mut times: Vec<Span> = Vec::new();
    for run in runs {
        let cannot_matter = |took: &Span| {
            *took <= floor || times.iter().filter(|time| *time >= took).count() >= FEWEST_RUNS
        };
        let time = match took(run).filter(cannot_matter) {
            None => measure(&run.id)?,
            took => took,
        };
        match time {
            Some(time) if time > ABSURD => absurd.push(run.id.clone()),
            time => times.extend(time),
        }
    }
    Ok(UsualTime {
        runs: times.len(),
        limit: with_margin(&times),
        longest: largest_usual(times),
        absurd,
    })
}

/// What the log and the audit log hold of one finished run, newest first, from which its times are measured.
#[derive(Default)]
pub struct RunRecord {
    pub steps: Vec<StepSignature>,
    /// The events with which the run began to sleep, or to wait for someone.
    pub waits: Vec<EventHeader>,
    pub transitions: Vec<Transition>,
    /// The log has older events than these.
    pub is_cut: bool,
}

/// Whether an event of this kind begins a wait, which is not time at work.
pub fn begins_wait(kind: &Kind) -> bool {
    match kind {
        Kind::Other(name) => name.eq_ignore_ascii_case("waiting"),
        kind => *kind == Kind::BlockerSaved,
    }
}

/// Something that happened to a run, as far as it bears on the time without progress.
#[derive(Clone, Copy)]
enum Moment<'a> {
    Progress,
    WaitBegan,
    Change(&'a Transition),
}

/// The longest time that a finished run worked without progress. `None` if its times do not tell.
pub fn longest_without_progress(
    facts: &Facts,
    record: &RunRecord,
    capabilities: Capabilities,
) -> Option<Span> {
    let is_working = |state: Option<State>| state.is_some_and(State::is_working);
    let is_audited =
        record.transitions.iter().any(|it| is_working(it.before) || is_working(it.after));
    let (row, ended_at) = (&facts.row, facts.ended_at());
    // The time of creation includes a wait in the queue, so it is used only where nothing else gives a start.
    let start = row.leased_at.valid().or(facts.due_at().filter(|_| record.steps.len() <= 1));
    if let Some(last) = row.progress_at.valid().filter(|_| !facts.keeps.log) {
        // Only the last step is dated. Some step took at least the average, if the sequence counts steps.
        let steps =
            Some(facts.seq().0).filter(|steps| *steps > 0 && !capabilities.is_run_by_engine);
        let average = start.zip(steps).map(|(start, steps)| last.since(start).divided_by(steps));
        return average.max(ended_at.map(|end| end.since(last)));
    }
    let counted = record.steps.iter().zip(repeats::counting(&record.steps));
    let progress =
        counted.filter(|(_, counts)| *counts).map(|(step, _)| (&step.header, Moment::Progress));
    let waits = record.waits.iter().filter(|_| !is_audited).map(|event| (event, Moment::WaitBegan));
    let events = progress
        .chain(waits)
        .filter_map(|(event, what)| Some((event.seq, event.at.valid()?, what)));
    let changes = record
        .transitions
        .iter()
        .filter(|_| is_audited)
        .map(|it| (it.seq, it.at, Moment::Change(it)));
    let mut moments: Vec<_> = changes.chain(events).collect();
    // An event comes before the transitions that followed it.
    moments.reverse();
    moments.sort_by_key(|(seq, _, what)| (*seq, matches!(what, Moment::Change(_))));
    if record.is_cut {
        let first = record.steps.last()?.header.seq;
        moments.retain(|(seq, ..)| *seq >= first);
    }
    let (mut works, mut last) = (true, None);
    if !is_audited {
        // Only the last attempt is measured, since nothing says what the run did between attempts.
        moments.retain(|(_, at, _)| start.is_none_or(|start| !start.is_future(*at)));
        last = start.filter(|_| !record.is_cut);
        let logs_its_end =
            record.steps.first().is_some_and(|step| step.header.kind == Kind::RunSucceeded);
        moments.extend(
            ended_at.filter(|_| !logs_its_end).map(|at| (facts.seq(), at, Moment::Progress)),
        );
    } else if let Some(first) = record.transitions.last().filter(|_| !record.is_cut) {
        works = is_working(first.before) || first.action == Action::SqlInsert;
    }
    let (mut clock, mut longest) = (0, None);
    for (_, at, what) in moments {
        if let Some(last) = last.replace(at).filter(|_| works) {
            clock += at.since(last).as_millis();
            longest = longest.max(Some(Span::millis(clock)));
        }
        (works, clock) = match what {
            Moment::Progress => (works || !is_audited, 0),
            Moment::WaitBegan => (false, clock),
            Moment::Change(change) => {
                (is_working(change.after), if change.action.is_claim() { 0 } else { clock })
            }
        };
    }
    longest
}
