//! What can be wrong with a fleet though no one run shows it.

use std::collections::BTreeMap;

use super::survey::Survey;
use crate::model::*;

/// Fewer owners than this going quiet together may be chance.
const SILENT_OWNERS: usize = 3;

/// How numbers are worded, given whether the read was whole.
pub struct Words<'a> {
    fleet: &'a Fleet,
    pub at_least: &'static str,
    at_most: &'static str,
    /// Ends every message of a partial read.
    pub gaps: Option<String>,
}

impl<'a> Words<'a> {
    pub fn new(fleet: &'a Fleet, reading: &Reading) -> Self {
        match reading.is_complete() {
            true => Self { fleet, at_least: "", at_most: "", gaps: None },
            false => Self {
                fleet,
                at_least: "at least ",
                at_most: "at most ",
                gaps: Some(reading.gaps()),
            },
        }
    }

    pub fn slots(&self) -> Option<String> {
        Some(format!(
            "{}{} of {} slots idle",
            self.at_most, self.fleet.idle_slots?, self.fleet.slots?
        ))
    }

    pub fn movement(&self, age: Option<Span>) -> String {
        age.map_or_else(
            || "no movement seen".to_owned(),
            |age| format!("last movement {}{age} ago", self.at_most),
        )
    }
}

pub fn find(surveys: &[Survey], fleet: &Fleet, reading: &Reading) -> Vec<Finding> {
    let words = Words::new(fleet, reading);
    let mut findings = backlogs(surveys, &words);
    findings.extend(mass_silence(surveys, &words));
    for survey in surveys {
        findings.extend(conflicts(survey));
        findings.extend(silent_watchdogs(survey));
    }
    for finding in &mut findings {
        finding.message.gaps = words.gaps.clone();
    }
    findings.sort_by_key(|finding| finding.code);
    findings
}

fn backlogs(surveys: &[Survey], words: &Words) -> Vec<Finding> {
    let fleet = words.fleet;
    let is_still = |age: Option<Span>, limit| age.is_none_or(|age| age >= limit);
    // Long steps that were declared explain a wait, unless a slot is known to be free for it.
    let is_excused = |surveys: &[Survey], queue: Option<&QueueReport>| {
        let has_deadline = |survey: &Survey| {
            let mut runs = survey
                .runs
                .iter()
                .filter(|run| queue.is_none_or(|queue| run.facts.row.queue == queue.queue));
            runs.any(|run| run.judgement.is_inside_deadline(survey.now))
        };
        fleet.idle_slots.unwrap_or(0) == 0 && surveys.iter().any(has_deadline)
    };
    let waiting = fleet.queues.iter().filter_map(|queue| {
        let survey = surveys.iter().find(|survey| survey.source.name == queue.source)?;
        let limit = survey.stall_after(queue.queue.as_ref());
        (queue.oldest_claimable_s >= Some(limit)).then_some((survey, queue, limit))
    });
    let waiting: Vec<_> = waiting.collect();
    let Some(limit) = waiting.iter().map(|(.., limit)| *limit).min() else { return Vec::new() };
    if is_still(fleet.last_movement_age_s, limit) {
        return if is_excused(surveys, None) {
            Vec::new()
        } else {
            vec![fleet_stalled(surveys, words, limit)]
        };
    }
    let starved = waiting.into_iter().filter(|(survey, queue, limit)| {
        is_still(queue.last_movement_age_s, *limit)
            && fleet.idle_slots != Some(0)
            && !is_excused(std::slice::from_ref(survey), Some(queue))
    });
    starved.map(|(survey, queue, limit)| queue_starved(survey, queue, words, limit)).collect()
}

struct Backlog {
    claimable: usize,
    oldest: Span,
    movement: Option<Span>,
    claims: Option<usize>,
    limit: Span,
}

impl Backlog {
    fn sentence(&self, words: &Words) -> String {
        let mut parts = vec![format!(
            "{}{} claimable (oldest {})",
            words.at_least, self.claimable, self.oldest
        )];
        parts.extend(words.slots());
        parts.push(words.movement(self.movement));
        let since = if self.movement.is_some() { " since" } else { "" };
        parts.extend(
            self.claims
                .map(|claims| format!("{}{}{since}", words.at_least, counted(claims, "claim"))),
        );
        format!("{} (limit {})", parts.join(", "), self.limit.exact())
    }

    fn numbers(&self, fleet: &Fleet, queue: Option<&QueueReport>) -> Numbers {
        Numbers::Backlog {
            queue: queue.and_then(|queue| queue.queue.clone()),
            claimable: self.claimable,
            oldest_claimable_s: self.oldest,
            slots: fleet.slots,
            idle_slots: fleet.idle_slots,
            last_movement_age_s: self.movement,
            claims_since: self.claims,
            stall_after_s: self.limit,
        }
    }
}

fn fleet_stalled(surveys: &[Survey], words: &Words, limit: Span) -> Finding {
    let fleet = words.fleet;
    let moved_at = surveys.iter().flat_map(|survey| survey.movements.values()).max();
    let since = |times: &Vec<Time>| times.iter().filter(|at| Some(*at) > moved_at).count();
    let backlog = Backlog {
        claimable: fleet.claimable.unwrap_or(0),
        oldest: fleet.oldest_claimable_s.unwrap_or_default(),
        movement: fleet.last_movement_age_s,
        claims: surveys
            .iter()
            .filter_map(|survey| survey.claims.as_ref().map(since))
            .reduce(|a, b| a + b),
        limit,
    };
    Finding {
        code: FindingCode::FleetStalled,
        message: format!("fleet stalled: {}", backlog.sentence(words)).into(),
        source: None,
        numbers: backlog.numbers(fleet, None),
        next: Vec::new(),
    }
}

fn queue_starved(survey: &Survey, queue: &QueueReport, words: &Words, limit: Span) -> Finding {
    let backlog = Backlog {
        claimable: queue.claimable,
        oldest: queue.oldest_claimable_s.unwrap_or_default(),
        movement: queue.last_movement_age_s,
        claims: None,
        limit,
    };
    let name = queue.queue.as_ref().map(|name| format!("{name} in ")).unwrap_or_default();
    let status = survey.source.aim(CommandLine::new("status"));
    Finding {
        code: FindingCode::QueueStarved,
        message: format!("queue starved: {name}{}: {}", queue.source, backlog.sentence(words))
            .into(),
        source: Some(queue.source.clone()),
        numbers: backlog.numbers(words.fleet, Some(queue)),
        next: vec![queue.queue.iter().fold(status, |status, name| status.option("--queue", name))],
    }
}

fn mass_silence(surveys: &[Survey], words: &Words) -> Option<Finding> {
    let owners = words.fleet.workers.iter().filter(|worker| !worker.holds.is_empty());
    let is_down: BTreeMap<&WorkerId, bool> =
        owners.map(|owner| (&owner.worker, owner.liveness == Liveness::Down)).collect();
    let mut down: BTreeMap<&WorkerId, (Span, Span)> = BTreeMap::new();
    for survey in surveys {
        for run in &survey.runs {
            let signal = run.judgement.signal;
            let owner = run.facts.lease_owner().filter(|owner| is_down.get(owner) == Some(&true));
            if let (Some(owner), Some(since), Some(interval)) =
                (owner, signal.since, signal.interval)
            {
                let down_for = survey
                    .now
                    .since(since + signal.down_window(&survey.policies.of(&run.facts.row)));
                let known = down.entry(owner).or_insert((down_for, interval));
                *known = (down_for, interval).min(*known);
            }
        }
    }
    let mut down: Vec<_> = down.into_iter().collect();
    down.sort_by_key(|(_, (down_for, _))| *down_for);
    let groups = down.iter().enumerate().map(|(first, (_, (down_for, interval)))| {
        let end = down.partition_point(|(_, (other, _))| {
            other.as_millis() - down_for.as_millis() <= interval.times(2).as_millis()
        });
        (&down[first..end], *down_for, interval.times(2))
    });
    let (group, down_for, within) = groups.rev().max_by_key(|(group, ..)| group.len())?;
    (group.len() >= SILENT_OWNERS && group.len() * 2 >= is_down.len()).then(|| Finding {
        code: FindingCode::MassSilence,
        message: format!(
            "mass silence: {}{} of {} owners went down within {} of each other, {down_for} ago (limit: {SILENT_OWNERS}, and half); \
             suspect what they share: a host, the network, the database",
            words.at_least, group.len(), is_down.len(), within.exact(),
        ).into(),
        source: None,
        numbers: Numbers::Silence {
            down: group.len(),
            owners: is_down.len(),
            within_s: within,
            down_for_s: down_for.whole_seconds(),
            workers: group.iter().map(|(worker, _)| WorkerId::clone(worker)).collect(),
        },
        next: Vec::new(),
    })
}

fn conflicts(survey: &Survey) -> impl Iterator<Item = Finding> {
    survey.runs.iter().flat_map(move |run| {
        let id = &run.facts.row.id;
        run.facts.effects.iter().filter(|effect| effect.conflict).map(move |effect| {
            let late = effect
                .late_results
                .last()
                .map(|late| format!(" ({} under token {})", late.outcome, late.token));
            Finding {
                code: FindingCode::EffectConflict,
                message: format!(
                    "effect conflict: in run {id}, a late result{} contradicts how {} was settled",
                    late.unwrap_or_default(),
                    effect.name(),
                )
                .into(),
                source: Some(survey.source.name.clone()),
                numbers: Numbers::Conflict { run_id: id.clone(), key: effect.key.clone() },
                next: vec![survey.place().command("reconcile", &run.facts)],
            }
        })
    })
}

fn silent_watchdogs(survey: &Survey) -> impl Iterator<Item = Finding> {
    survey.ticks.iter().filter(|tick| tick.stopped_at.is_none()).filter_map(|tick| {
        let age = survey.now.since(tick.last_tick_at);
        let limit = tick.silent_after();
        (age > limit).then(|| Finding {
            code: FindingCode::WatchdogSilent,
            message: format!(
                "watchdog silent: {} last ticked {age} ago in {} (every {}, limit {}); start it, or retire it",
                tick.name, survey.source.name, tick.interval_s.exact(), limit.exact(),
            ).into(),
            source: Some(survey.source.name.clone()),
            numbers: Numbers::Watchdog {
                watchdog: tick.name.clone(),
                last_tick_age_s: age.whole_seconds(),
                interval_s: tick.interval_s,
                silent_after_s: limit,
            },
            next: vec![survey.source.aim(CommandLine::new("watch")).option("--name", &tick.name).flag("--retire")],
        })
    })
}
