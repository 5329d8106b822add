//! The rules of `policy suggest`: thresholds that the runs that succeeded would have stayed within.

use crate::decide::run::{budget, repeats};
use crate::model::*;

/// The fewest finished runs that a queue needs for a suggestion.
pub const FEWEST_RUNS: usize = 30;
/// One run in this many may exceed a suggestion, so that an outlier does not set it.
const OUTLIER_EVERY: usize = 100;
/// The margin on a measured value, in halves: 3 means 1.5 times. A budget gets more, since it bounds a whole run.
const STALL_MARGIN: u64 = 3;
const BUDGET_MARGIN: u64 = 4;
const ROUND_MINUTES: [u64; 12] = [1, 2, 3, 5, 10, 15, 20, 30, 40, 45, 60, 90];

/// The time and steps that one successful run used, as `policy suggest` measures them. Times are milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RunUsage {
    /// The longest time that the run worked without progress.
    pub quiet: Option<u64>,
    pub age: Option<u64>,
    pub steps: Option<u64>,
}

fn millis(span: Span) -> u64 {
    span.as_millis().unsigned_abs()
}

/// Measures a finished run. `steps` and `transitions` are complete, and newest first.
pub fn needs(facts: &Facts, steps: &[StepSignature], transitions: &[Transition]) -> RunUsage {
    let counted = steps.iter().zip(repeats::counting(steps)).filter(|(_, counts)| *counts);
    let progress =
        counted.filter_map(|(step, _)| Some((step.mark.seq, step.mark.at.valid()?, None)));
    let changes = transitions.iter().map(|change| (change.seq, change.at, Some(change)));
    let mut moments: Vec<_> = changes.chain(progress).collect();
    // An event comes before the transitions that followed it.
    moments.reverse();
    moments.sort_by_key(|(seq, _, change)| (*seq, change.is_some()));
    let is_working = |state: Option<State>| state.is_some_and(State::is_working);
    let began_at_work = |it: &Transition| is_working(it.before) || it.action == Action::SqlInsert;
    let mut works = transitions.last().is_none_or(began_at_work);
    let mut last = facts.row.leased_at.valid().filter(|_| transitions.is_empty());
    let (mut clock, mut quiet) = (0, None);
    for (_, at, change) in moments {
        if let Some(last) = last.replace(at).filter(|_| works) {
            clock += millis(at.since(last));
            quiet = quiet.max(Some(clock));
        }
        works = change.map_or(works, |change| is_working(change.after));
        if change.is_none_or(|change| change.action.is_claim()) {
            clock = 0;
        }
    }
    // With no steps at all, the whole of an attempt is without progress.
    let has_no_steps = !facts.keeps.log && facts.row.progress_at.is_missing();
    let start = facts.row.leased_at.valid().filter(|_| has_no_steps);
    let until_end = |start: Option<Time>| Some(millis(facts.ended_at()?.since(start?)));
    let began_at = budget::began_at(facts).or_else(|| steps.last()?.mark.at.valid());
    let age = until_end(began_at);
    if facts.keeps.log {
        return RunUsage { quiet, age, steps: Some(steps.len() as u64) };
    }
    let steps = start.is_none().then(|| facts.seq().0.max(0).unsigned_abs());
    RunUsage { quiet: until_end(start), age, steps }
}

/// Suggests thresholds for one queue. `runs` are the newest successes among its `finished` runs.
pub fn for_queue(
    queue: Option<Queue>,
    finished: usize,
    runs: &[RunUsage],
    policies: &Policies,
) -> QueueSuggestions {
    let policy = policies.get(queue.as_ref(), Some(State::Executing));
    let all = |read: fn(&RunUsage) -> Option<u64>| runs.iter().filter_map(read).collect();
    let (stall_after, max_age) = (Some(millis(policy.stall_after)), policy.max_age.map(millis));
    let suggestions = [
        suggest("stall_after", all(|run| run.quiet), stall_after, STALL_MARGIN, Unit::Time),
        suggest("max_age", all(|run| run.age), max_age, BUDGET_MARGIN, Unit::Time),
        suggest("max_steps", all(|run| run.steps), policy.max_steps, BUDGET_MARGIN, Unit::Count),
    ];
    let note = match &suggestions {
        _ if finished < FEWEST_RUNS => {
            Some(format!("a suggestion needs {FEWEST_RUNS} finished runs"))
        }
        _ if runs.is_empty() => Some("none of them succeeded".to_owned()),
        [None, ..] => Some("stall_after needs a log with two times in a run".to_owned()),
        _ if queue.is_none() => Some(
            "with no --queue these hold for every queue that has no setting of its own".to_owned(),
        ),
        _ => None,
    };
    let suggestions = suggestions.into_iter().flatten().collect();
    QueueSuggestions { queue, finished, measured: runs.len(), suggestions, note }
}

/// The commands that store the suggestions. A setting for the runs with no queue applies to all runs.
pub fn commands(
    queues: &[QueueSuggestions],
    source: &Source,
    capabilities: Capabilities,
) -> Vec<CommandLine> {
    let set = |queue: &QueueSuggestions| {
        let settings =
            queue.suggestions.iter().map(|it| format!("{}={}", it.key, it.suggested.value));
        let set =
            settings.fold(CommandLine::new("policy set"), |set, setting| set.argument(&setting));
        source.aim(set.option_if("--queue", queue.queue.as_ref()))
    };
    let sets: Vec<_> =
        queues.iter().filter(|queue| !queue.suggestions.is_empty()).map(set).collect();
    let needs_init = capabilities.needs_init() && !sets.is_empty();
    needs_init.then(|| source.aim(CommandLine::new("init"))).into_iter().chain(sets).collect()
}

/// Whether a suggested threshold is a duration or a count.
#[derive(Clone, Copy)]
enum Unit {
    Time,
    Count,
}

impl Unit {
    /// Rounds `least` up to a value that a person would choose.
    fn round_up(self, least: u64) -> u64 {
        match self {
            Self::Time => {
                let minutes = least.div_ceil(60_000);
                let round = ROUND_MINUTES.into_iter().find(|round| *round >= minutes);
                60_000 * round.unwrap_or(minutes.next_multiple_of(60))
            }
            Self::Count => least.max(1).next_multiple_of(10_u64.pow(least.max(100).ilog10() - 1)),
        }
    }

    fn text(self, value: u64) -> String {
        match self {
            Self::Time => {
                Span::millis(value.try_into().unwrap_or(i64::MAX)).whole_seconds().exact()
            }
            Self::Count => value.to_string(),
        }
    }
}

fn suggest(
    key: &'static str,
    mut needs: Vec<u64>,
    present: Option<u64>,
    margin: u64,
    unit: Unit,
) -> Option<Suggestion> {
    needs.sort_unstable();
    let largest = *needs.last()?;
    let usual = needs[needs.len() - 1 - needs.len() / OUTLIER_EVERY];
    let candidate = |limit: Option<u64>| CandidateValue {
        value: limit.map_or_else(|| "off".to_owned(), |limit| unit.text(limit)),
        flagged: needs.iter().filter(|need| limit.is_some_and(|limit| **need > limit)).count(),
    };
    let suggested = candidate(Some(unit.round_up(usual.saturating_mul(margin).div_ceil(2))));
    Some(Suggestion { key, present: candidate(present), suggested, largest: unit.text(largest) })
}
