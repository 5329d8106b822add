//! Prometheus's text format. No label holds a run id, and an unknown value has no sample.

use std::collections::BTreeMap;

use strum::IntoEnumIterator;

use crate::model::*;

/// One sample of a Prometheus gauge: the text between its braces, and its value.
type Sample = (String, f64);

pub fn report(answer: &FleetAnswer) -> String {
    let read_status = &answer.read_status;
    let mut text = heading(read_status.is_complete(), read_status.moment());
    let failed = read_status.problems().iter().map(|problem| &problem.source);
    let sources: BTreeMap<_, _> = (read_status.sources.iter().chain(failed))
        .map(|name| (labels(&[("source", name.as_str())]), f64::from(read_status.is_whole(name))))
        .collect();
    text += &gauge("source_read_complete", "1 if all of this source was read.", sources);
    text + &queues(answer) + &fleet(answer)
}

/// The metrics for a check that ran and could read nothing.
pub fn failure(now: Time) -> String {
    heading(false, now)
}

fn heading(is_complete: bool, now: Time) -> String {
    let seconds = (now.as_millis() / 1000) as f64;
    gauge("read_complete", "1 if all of every source was read.", bare(Some(is_complete.into())))
        + &gauge("read_timestamp_seconds", "When these numbers were read.", bare(Some(seconds)))
}

fn queues(answer: &FleetAnswer) -> String {
    let queues = || answer.fleet.queues.iter();
    let queue_labels =
        |queue: &QueueReport| queue_labels(Some(&queue.source), queue.queue.as_ref());
    let count = |queue: &QueueReport, labels: String, count: usize| {
        known(answer.read_status.is_whole(&queue.source), labels, count)
    };
    let counts = |read: fn(&QueueReport) -> usize| {
        queues().filter_map(move |queue| count(queue, queue_labels(queue), read(queue)))
    };
    let ages = |read: fn(&QueueReport) -> Option<Span>| {
        // Two names can be escaped alike, and ages must not add up as counts do.
        let mut longest = BTreeMap::new();
        for (queue, age) in queues().filter_map(|queue| Some((queue, read(queue)?))) {
            let known = longest.entry(queue_labels(queue)).or_insert(age);
            *known = age.max(*known);
        }
        longest.into_iter().map(|(labels, age)| (labels, age.as_seconds()))
    };
    let verdicts = queues().flat_map(|queue| {
        Verdict::iter().filter(|verdict| *verdict != Verdict::Done).filter_map(move |verdict| {
            let labels = with_verdict(queue_labels(queue), verdict);
            count(queue, labels, queue.verdicts.get(&verdict).copied().unwrap_or(0))
        })
    });
    let backing_off = counts(|queue| queue.backing_off);
    let waits = ages(|queue| queue.oldest_claimable_s);
    let movements = ages(|queue| queue.last_movement_age_s);
    [
        gauge("runs", "Runs that are not done, by verdict.", verdicts),
        gauge("claimable_runs", "Queued runs that are due.", counts(|queue| queue.claimable)),
        gauge("scheduled_runs", "Queued runs not yet due.", counts(|queue| queue.scheduled)),
        gauge("backing_off_runs", "Scheduled runs that keep being given back.", backing_off),
        gauge("working_runs", "Runs that hold a slot.", counts(|queue| queue.working)),
        gauge("oldest_claimable_age_seconds", "The longest wait of a claimable run.", waits),
        gauge("last_movement_age_seconds", "Time since the newest confirmed work.", movements),
    ]
    .concat()
}

fn fleet(answer: &FleetAnswer) -> String {
    let (fleet, is_complete) = (&answer.fleet, answer.read_status.is_complete());
    let sample = |finding: &Finding| {
        let queue = finding.numbers.queue();
        (format!("code=\"{}\",{}", finding.code, queue_labels(finding.source.as_ref(), queue)), 1.0)
    };
    let found = answer.findings.iter().map(sample);
    let explained = answer.findings.iter().filter(|it| it.explained_by.is_some()).map(sample);
    let explained_runs = answer.runs.iter().filter(|run| run.explained_by.is_some()).map(|run| {
        (with_verdict(queue_labels(Some(&run.source), run.queue.as_ref()), run.verdict), 1.0)
    });
    let unfound = FindingCode::iter()
        .filter(|code| answer.findings.iter().all(|finding| finding.code != *code))
        .filter_map(|code| {
            known(is_complete, format!("code=\"{code}\",{}", queue_labels(None, None)), 0)
        });
    let workers = Liveness::iter().filter_map(|liveness| {
        let count = fleet.workers.iter().filter(|worker| worker.liveness == liveness).count();
        known(is_complete, format!("liveness=\"{liveness}\""), count)
    });
    let backlog = |read: fn(&Undelivered) -> f64| {
        let receivers = fleet.undelivered.iter();
        receivers.map(move |it| (labels(&[("receiver", it.receiver.as_str())]), read(it)))
    };
    let undelivered = backlog(|it| it.undelivered as f64);
    let waits = backlog(|it| it.oldest_age_s.as_seconds());
    let number = |count: Option<usize>| bare(count.map(|count| count as f64));
    let idle_slots = number(fleet.idle_slots.filter(|_| is_complete));
    [
        gauge("findings", "What is wrong with the fleet as a whole.", found.chain(unfound)),
        gauge("explained_findings", "Findings that another finding explains.", explained),
        gauge("explained_runs", "Stuck runs that a finding explains.", explained_runs),
        gauge(
            "workers",
            "Workers that hold a run or sent a heartbeat lately, by liveness.",
            workers,
        ),
        gauge("undelivered_notices", "Notifications that have not been delivered.", undelivered),
        gauge("oldest_undelivered_age_seconds", "The longest wait of such a notification.", waits),
        gauge("slots", "How many runs the fleet can work on at once.", number(fleet.slots)),
        gauge("idle_slots", "Slots that no run holds.", idle_slots),
    ]
    .concat()
}

/// The sample for a count. After a partial read a zero is left out, since the count is only a lower bound.
fn known(is_whole: bool, labels: String, count: usize) -> Option<Sample> {
    (is_whole || count > 0).then_some((labels, count as f64))
}

fn bare(value: Option<f64>) -> Option<Sample> {
    value.map(|value| (String::new(), value))
}

/// The `source` and `queue` labels. To Prometheus, an empty label is the same as none.
fn queue_labels(source: Option<&SourceName>, queue: Option<&Queue>) -> String {
    let source = source.map_or("", SourceName::as_str);
    labels(&[("source", source), ("queue", queue.map_or("", Queue::as_str))])
}

fn with_verdict(labels: String, verdict: Verdict) -> String {
    format!("{labels},verdict=\"{verdict}\"")
}

fn labels(pairs: &[(&str, &str)]) -> String {
    let quoted = pairs.iter().map(|(name, value)| {
        format!("{name}=\"{}\"", escape(value).replace('\\', "\\\\").replace('"', "\\\""))
    });
    quoted.collect::<Vec<_>>().join(",")
}

/// Formats a gauge. Samples with the same labels are added up, since a collector rejects a file with a duplicate.
fn gauge(name: &str, help: &str, samples: impl IntoIterator<Item = Sample>) -> String {
    let mut series = BTreeMap::new();
    for (labels, value) in samples {
        *series.entry(labels).or_insert(0.0) += value;
    }
    if series.is_empty() {
        return String::new();
    }
    let lines = series.iter().map(|(labels, value)| match labels.as_str() {
        "" => format!("runwatch_{name} {value}\n"),
        _ => format!("runwatch_{name}{{{labels}}} {value}\n"),
    });
    let lines: String = lines.collect();
    format!("# HELP runwatch_{name} {help}\n# TYPE runwatch_{name} gauge\n{lines}")
}
