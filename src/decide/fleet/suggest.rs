//! The rules of `policy suggest`: thresholds that the runs that succeeded would have stayed within.

use std::collections::BTreeMap;

use crate::decide::run::budget;
use crate::decide::run::usual::{self, RunRecord};
use crate::model::*;

/// The fewest finished runs that a queue needs for a suggestion.
pub const FEWEST_RUNS: usize = 30;
/// A budget is this many times what runs usually need. It gets a wider margin than a step, since it bounds a whole run.
const BUDGET_MARGIN: u64 = 2;
const ROUND_MINUTES: [u64; 12] = [1, 2, 3, 5, 10, 15, 20, 30, 40, 45, 60, 90];

/// The time and steps that one successful run used, as `policy suggest` measures them. Times are milliseconds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunUsage {
    pub job_type: Option<JobType>,
    /// The longest time that the run worked without progress.
    pub quiet: Option<u64>,
    pub age: Option<u64>,
    pub steps: Option<u64>,
}

fn millis(span: Span) -> u64 {
    span.as_millis().unsigned_abs()
}

/// Measures a finished run, from its whole record.
pub fn usage(facts: &Facts, record: &RunRecord, capabilities: Capabilities) -> RunUsage {
    let began_at = budget::began_at(facts).or_else(|| record.steps.last()?.header.at.valid());
    let steps = if facts.keeps.log {
        Some(record.steps.len() as u64)
    } else {
        facts.row.progress_at.valid().map(|_| facts.seq().0.max(0).unsigned_abs())
    };
    RunUsage {
        job_type: facts.dispatch().job_type.clone(),
        quiet: usual::longest_without_progress(facts, record, capabilities).map(millis),
        age: facts.ended_at().zip(began_at).map(|(end, start)| millis(end.since(start))),
        steps,
    }
}

/// Suggests thresholds for one queue. `runs` are the newest successes among its `finished` runs.
pub fn for_queue(
    queue: Option<Queue>,
    finished: usize,
    runs: &[RunUsage],
    policies: &Policies,
) -> QueueSuggestions {
    let policy = policies.get(queue.as_ref(), Some(State::Executing));
    let suggestions = [
        stall_after(runs, &policy),
        budget("max_age", by_type(runs, |run| run.age), policy.max_age.map(millis), Unit::Time),
        budget("max_steps", by_type(runs, |run| run.steps), policy.max_steps, Unit::Count),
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

fn candidate(needs: &[u64], limit: Option<u64>, unit: Unit) -> CandidateValue {
    CandidateValue {
        value: limit.map_or_else(|| OFF.to_owned(), |limit| unit.text(limit)),
        flagged: needs.iter().filter(|need| limit.is_some_and(|limit| **need > limit)).count(),
    }
}

/// One measurement of each run, in a list for each job type.
fn by_type(runs: &[RunUsage], read: fn(&RunUsage) -> Option<u64>) -> Vec<Vec<u64>> {
    let mut lists: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for run in runs {
        lists.entry(&run.job_type).or_default().extend(read(run));
    }
    lists.into_values().collect()
}

/// A budget applies to the whole queue, so it must fit the job type that needs most.
fn budget(
    key: &'static str,
    by_type: Vec<Vec<u64>>,
    present: Option<u64>,
    unit: Unit,
) -> Option<Suggestion> {
    let needs = by_type.concat();
    let usual =
        by_type.into_iter().chain([needs.clone()]).filter_map(usual::largest_usual).max()?;
    let suggested = unit.round_up(usual.saturating_mul(BUDGET_MARGIN));
    Some(Suggestion {
        key,
        present: candidate(&needs, present, unit),
        suggested: candidate(&needs, Some(suggested), unit),
        largest: unit.text(*needs.iter().max()?),
    })
}

/// A setting replaces the limits that verdicts learn for each job type, so it must fit the queue's slowest type.
fn stall_after(runs: &[RunUsage], policy: &Policy) -> Option<Suggestion> {
    let by_type = by_type(runs, |run| run.quiet);
    let learned = |needs: &Vec<u64>| {
        let times = needs.iter().filter_map(|need| i64::try_from(*need).ok()).map(Span::millis);
        usual::with_margin(&Vec::from_iter(times)).map(millis)
    };
    let suggested = Unit::Time.round_up(by_type.iter().filter_map(learned).max()?);
    let each_type = by_type.iter().map(|needs| {
        let limit = learned(needs)
            .filter(|_| !policy.is_stall_after_set)
            .unwrap_or(0)
            .max(millis(policy.stall_after));
        (limit, candidate(needs, Some(limit), Unit::Time).flagged)
    });
    let (limits, flagged): (Vec<_>, Vec<_>) = each_type.unzip();
    let all = by_type.concat();
    Some(Suggestion {
        key: "stall_after",
        present: CandidateValue {
            value: Unit::Time.text(limits.into_iter().max()?),
            flagged: flagged.into_iter().sum(),
        },
        suggested: candidate(&all, Some(suggested), Unit::Time),
        largest: Unit::Time.text(*all.iter().max()?),
    })
}
