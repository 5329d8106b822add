//! Summarises one run's timeline as a `Story`: its leases, silences, incidents and effects.

use std::collections::HashSet;

use crate::decide::run::log;
use crate::model::*;

fn audit_rows(entries: &[TimelineEntry]) -> impl Iterator<Item = (Time, &AuditRow)> {
    entries.iter().filter_map(|entry| entry.at.zip(entry.act()))
}

/// The run's leases, from the audit log. A current lease that the log lacks is taken from the run's row.
pub fn leases(entries: &[TimelineEntry], run: Option<&RunReport>) -> Vec<LeasePeriod> {
    let first_event = entries.iter().find_map(|entry| entry.at);
    let mut leases: Vec<LeasePeriod> = Vec::new();
    let granted = |worker, from| LeasePeriod { worker, from, to: None, revoked: false };
    for (index, (at, act)) in audit_rows(entries).enumerate() {
        // This lease was granted before the database was adopted.
        if index == 0 && act.before.state.is_working() {
            leases.push(granted(act.worker.clone(), first_event.unwrap_or(at).min(at)));
        }
        let is_new_token = act.before.token != act.after.token;
        let holds = act.after.state.is_working() || act.after.state.valid() == Some(State::Blocked);
        let mut is_held = false;
        if let Some(open) = leases.last_mut().filter(|lease| lease.to.is_none()) {
            is_held = holds && !is_new_token;
            open.to = (!is_held).then_some(at);
            open.revoked = !is_held && takes_lease(act);
        }
        if !is_held && act.after.state.is_working() {
            leases.push(granted(act.worker.clone(), at));
        }
    }
    let current =
        run.filter(|run| !run.state.is_missing()).and_then(|run| Some((run, run.lease.as_ref()?)));
    if let Some((run, lease)) = current {
        match leases.last_mut().filter(|lease| lease.to.is_none()) {
            Some(open) => open.worker = open.worker.take().or(run.lease_owner.clone()),
            None => {
                let boundary_at = run.boundary.as_ref().and_then(|boundary| boundary.at);
                let from = lease.granted_at.or(first_event).or(boundary_at);
                leases.extend(from.map(|from| granted(run.lease_owner.clone(), from)));
            }
        }
    }
    leases
}

fn takes_lease(act: &AuditRow) -> bool {
    use Action::{Cancel, Park, Pause, Recover, Revoke};
    matches!(act.known(), Some(Revoke | Recover | Park | Pause | Cancel))
}

/// The timeline, heartbeats and present status from which `history RUN` builds its summary of the run (a `Story`).
pub struct StoryInput<'a> {
    /// The entries of the run's `Outline`.
    pub entries: &'a [TimelineEntry],
    pub counted: &'a HashSet<Seq>,
    pub run: Option<&'a RunReport>,
    pub policy: &'a Policy,
    pub now: Time,
    pub leases: Vec<LeasePeriod>,
    /// The times of each owner's heartbeats while it held the run, oldest first.
    pub beats: Option<Vec<Time>>,
    pub thinned_before: Option<Time>,
    /// The steps of a mapped source's run, of which some began a sleep or a timed wait.
    pub steps: &'a [StepTime],
}

fn is_progress(entry: &TimelineEntry, counted: &HashSet<Seq>) -> bool {
    entry.act().is_none() && entry.seq.is_some_and(|seq| counted.contains(&seq))
}

pub fn story(input: StoryInput) -> Story {
    let mut story = Story {
        silences: silences(&input),
        incidents: incidents(&input),
        leases: input.leases.clone(),
        ..Story::default()
    };
    for (at, act) in audit_rows(input.entries) {
        let Some(effect) = &act.effect else { continue };
        match story.effects.iter_mut().rev().find(|other| other.key == effect.key) {
            // Each interruption opens an unnamed effect of its own.
            Some(other) if other.key.is_some() || other.began_at == effect.began_at => {
                *other = effect.clone()
            }
            _ => story.effects.push(effect.clone()),
        }
        let is_unsettled = |it: &EffectState| it.conflict || it.status == EffectStatus::Open;
        story.chart.effects.push((at, effect.status, story.effects.iter().any(is_unsettled)));
    }
    let progress = input.entries.iter().filter(|entry| is_progress(entry, input.counted));
    story.chart.progress =
        progress.filter_map(|entry| entry.at).chain(input.row_progress()).collect();
    story.chart.beats = input.beats;
    story.chart.thinned_before = input.thinned_before;
    story
}

impl StoryInput<'_> {
    fn class(&self, entry: &TimelineEntry) -> EventClass {
        entry.kind().map_or(EventClass::Ignored, |kind| log::class(&kind, self.policy))
    }

    /// The time of a boundary that the timeline lacks. With no log, it is the only progress on record.
    fn row_progress(&self) -> Option<Time> {
        let boundary = self.run?.boundary.as_ref();
        boundary?.at.filter(|_| !self.entries.iter().any(|entry| entry.is_boundary(boundary)))
    }

    /// When the progress clock last started, if it is running.
    fn clock_start(&self) -> Option<Time> {
        Some(self.now - self.run?.progress_age_s?)
    }

    fn silence(&self, from: Time, to: Option<Time>) -> Option<Silence> {
        let end = to.unwrap_or(self.now);
        // A run is not expected to make progress while it sleeps.
        let last_step = self.steps[..self.steps.partition_point(|step| step.at < end)].last();
        let from = last_step
            .and_then(|step| step.wakes_at)
            .map_or(from, |at| at.clamp(from.min(end), end));
        let length = Some(end.since(from)).filter(|length| *length > self.policy.stall_after)?;
        let beats = self.beats.as_ref().map(|beats| {
            &beats[beats.partition_point(|at| *at <= from)..beats.partition_point(|at| *at <= end)]
        });
        Some(Silence {
            from,
            to,
            length_s: length.whole_seconds(),
            beats: beats.filter(|_| Some(from) >= self.thinned_before).map(<[_]>::len),
            last_beat_at: beats.and_then(|beats| beats.last().copied()),
        })
    }
}

fn silences(input: &StoryInput) -> Vec<Silence> {
    let mut silences = Vec::new();
    let first_act = audit_rows(input.entries).next();
    // With no audit log to say otherwise, the time between two events was time at work.
    let mut works = first_act.is_none_or(|(_, act)| act.before.state.is_working());
    let mut since = None;
    for entry in input.entries {
        let Some(at) = entry.at else { continue };
        let restarts = match entry.act() {
            Some(act) => {
                let worked = std::mem::replace(&mut works, act.after.state.is_working());
                worked != works || act.before.token != act.after.token
            }
            None => input.class(entry) > EventClass::Ignored,
        };
        if restarts {
            silences.extend(since.and_then(|since| input.silence(since, Some(at))));
            since = works.then(|| since.map_or(at, |since: Time| since.max(at)));
        }
    }
    if input.run.is_some_and(|run| run.state.is_working()) {
        // Repeats leave the progress clock running, but they are not silence.
        let has_repeats = input.run.is_some_and(|run| run.repeats.is_some());
        let start = input.clock_start().filter(|_| !has_repeats);
        // The age is in whole seconds, so the event's own time is the more precise of the two.
        let exact =
            since.filter(|since| start.is_none_or(|start| start.since(*since).as_millis() < 1000));
        silences.extend(exact.or(start).and_then(|since| input.silence(since, None)));
    }
    silences
}

/// Whether an audit row shows that a person or the watchdog had noticed a problem with the run.
pub fn reacts_to_problem(act: &AuditRow) -> bool {
    let verdict =
        || serde_json::from_value(act.evidence.as_ref()?.value().get("verdict")?.clone()).ok();
    let is_unknown = |side: &StateAndToken| side.state.valid() == Some(State::Unknown);
    match act.known() {
        Some(Action::MarkStalled | Action::Recover | Action::Park | Action::Revoke) => true,
        Some(Action::Pause | Action::Cancel | Action::Extend) => {
            verdict().is_some_and(Verdict::needs_attention)
        }
        _ => is_unknown(&act.after) && !is_unknown(&act.before),
    }
}

fn incidents(input: &StoryInput) -> Vec<PastIncident> {
    let mut incidents: Vec<PastIncident> = Vec::new();
    let mut last_healthy_at = None;
    let between = |from: Option<Time>, to: Option<Time>| Some(to?.since(from?).whole_seconds());
    let opened = |began_at, detected_at, detected_by| PastIncident {
        began_at,
        detected_at,
        detected_by,
        recovered_at: None,
        time_to_detect_s: between(began_at, detected_at),
        time_to_recover_s: None,
    };
    for entry in input.entries {
        let Some(at) = entry.at else { continue };
        let open = incidents.last_mut().filter(|incident| incident.recovered_at.is_none());
        let is_work = (input.class(entry) == EventClass::Work && is_progress(entry, input.counted))
            || entry.act().is_some_and(|act| act.after.state.valid() == Some(State::Succeeded));
        match (open, entry.act()) {
            (Some(open), _) if is_work => {
                open.recovered_at = Some(at);
                open.time_to_recover_s = between(open.detected_at, Some(at));
            }
            (None, Some(act)) if reacts_to_problem(act) => {
                let by_evidence = || Some(at - act.age_in_evidence("progress_age_s")?);
                let began_at = last_healthy_at.or_else(by_evidence);
                incidents.push(opened(began_at, Some(at), act.actor.clone()));
            }
            _ => {}
        }
        let starts_work =
            |act: &AuditRow| act.after.state.is_working() && !act.before.state.is_working();
        if is_work || entry.act().is_some_and(starts_work) {
            last_healthy_at = Some(at);
        }
    }
    let is_unanswered = incidents.last().is_none_or(|incident| incident.recovered_at.is_some());
    let needs_attention =
        |run: &RunReport| !run.state.is_missing() && run.verdict.needs_attention();
    if is_unanswered && input.run.is_some_and(needs_attention) {
        incidents.push(opened(last_healthy_at.or(input.clock_start()), None, None));
    }
    incidents
}
