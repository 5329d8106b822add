//! Classifies a run's events, and sums up the end of its log in a [`LogTail`].

use arcstr::ArcStr;

use super::fingerprint;
use super::last_failure::{last_failure, may_report_failure};
use super::repeats::{self, COMPARED_STEPS, FEWEST_REPEATS};
use crate::model::*;

/// The most steps that a scan collects, unless the loop window needs more.
const MOST_STEPS: usize = 512;
/// Past the boundary, a scan reads at most this many events for each step, since ignored events lie
/// between steps.
const EVENTS_PER_STEP: usize = 8;
/// Past the boundary, a scan reads at most this many bytes of detail.
const MOST_BYTES: usize = 32 << 20;

/// After this many ignored events in a row, the database is asked to skip the rest of them.
const IGNORED_BEFORE_SKIP: usize = 256;
/// The most kinds of event that one skip passes over.
const MOST_SKIPPED_KINDS: usize = 32;

/// The most claims, and the most blockers, that a scan keeps.
const KEPT: usize = 10_000;

pub fn class(kind: &Kind, policy: &Policy) -> EventClass {
    match kind {
        Kind::Other(name) if policy.ignore_kinds.matches(name) => EventClass::Ignored,
        Kind::RunFailed | Kind::BlockerSaved | Kind::ReconciliationAttempted => EventClass::Noted,
        Kind::CallFailed => EventClass::Failed,
        Kind::EffectReconciled => EventClass::Reconciled,
        _ => EventClass::Work,
    }
}

/// Whether progress of this kind is a worker's work. A run's row that names no kind counts as work.
pub fn is_work(kind: Option<&Kind>, policy: &Policy) -> bool {
    kind.is_none_or(|kind| class(kind, policy) == EventClass::Work)
}

/// A step is a boundary or a failed call.
pub fn is_step(kind: &Kind, policy: &Policy) -> bool {
    class(kind, policy) >= EventClass::Failed
}

/// The event's signature, or `None` if the event is not a step.
pub fn step(event: &Event, policy: &Policy) -> Option<StepSignature> {
    is_step(&event.kind, policy)
        .then(|| fingerprint::signature(event, class(&event.kind, policy), policy))
}

/// How a backward read of a run's progress log goes on after each event: read the one before, skip some, or stop.
#[derive(Debug, PartialEq)]
pub enum NextRead {
    /// Give the scan the next older event.
    Older,
    /// Find the newest event up to `last` whose kind is none of `kinds`, call
    /// [`ReverseScan::resume_at`], and go on from that event.
    Skip { last: Seq, kinds: Vec<ArcStr> },
    /// Stop, because older events could change nothing or lie beyond the scan's limits.
    Done,
}

/// Reads a run's progress events from newest to oldest, and builds the [`LogTail`] that its verdict needs.
///
/// It first looks for the newest boundary, however far back that is. It then collects earlier
/// steps until it can tell whether the newest ones are repeats.
pub struct ReverseScan<'a> {
    tail: LogTail,
    policy: &'a Policy,
    /// What the last write found out about repeats, unless the log or the policy has changed since.
    note: Option<&'a RepeatNote>,
    /// The failed calls that are older than every event so far, oldest first.
    failed_calls: &'a [FailedCall],
    /// A write compares its new step with the earlier ones, so the scan reads them all and keeps them.
    is_for_write: bool,
    /// The tail that this connection's last write left, to be used if the log still ends there.
    cached: Option<LogTail>,
    /// The lowest sequence number read so far.
    oldest_seq: Option<Seq>,
    /// Whether the scan has read an event that is neither ignored nor a reconciliation.
    has_met_worker: bool,
    /// How many of the newest steps are known to be repeats or failed calls.
    stale_steps: usize,
    /// How many events in a row, ending with the last one read, could have been skipped.
    ignored_in_a_row: usize,
    /// The kinds of all events so far that could have been skipped.
    ignored_kinds: Vec<ArcStr>,
    events_past_boundary: usize,
    bytes_past_boundary: usize,
}

impl<'a> ReverseScan<'a> {
    pub fn new(record: &'a Record, policy: &'a Policy, is_for_write: bool) -> Self {
        Self {
            tail: LogTail::default(),
            policy,
            note: record.repeats.as_deref().filter(|note| note.rules == fingerprint::rules(policy)),
            failed_calls: &record.failed_calls,
            is_for_write,
            cached: None,
            oldest_seq: None,
            has_met_worker: false,
            stale_steps: 0,
            ignored_in_a_row: 0,
            ignored_kinds: Vec::new(),
            events_past_boundary: 0,
            bytes_past_boundary: 0,
        }
    }

    /// Offers a tail from [`cacheable`]. If the newest event is its boundary, no older event is read.
    pub fn with_cached(self, tail: Option<LogTail>) -> Self {
        let is_usable = self.note.is_some_and(|note| note.is_fresh) && self.failed_calls.is_empty();
        Self { cached: tail.filter(|_| is_usable), ..self }
    }

    /// Takes the next older event, or `None` for a row whose sequence is not a whole number.
    pub fn push(&mut self, event: Option<Event>) -> NextRead {
        match (self.cached.take().filter(|tail| tail.boundary == event), event) {
            (Some(tail), _) => self.tail = tail,
            (None, Some(event)) => self.add(event),
            (None, None) => self.tail.has_gap = true,
        }
        if self.is_settled() {
            return NextRead::Done;
        }
        match self.oldest_seq.and_then(|seq| seq.0.checked_sub(1)) {
            Some(last) if self.ignored_in_a_row >= IGNORED_BEFORE_SKIP => {
                NextRead::Skip { last: Seq(last), kinds: self.ignored_kinds.clone() }
            }
            _ => NextRead::Older,
        }
    }

    /// Takes the event at which a skip ended, if any, and whether a skipped sequence number is missing.
    pub fn resume_at(&mut self, found: Option<Seq>, has_gap: bool) {
        self.ignored_in_a_row = 0;
        self.oldest_seq = found.and_then(Seq::next);
        self.tail.has_gap |= has_gap;
    }

    /// Counts an event before the boundary towards a skip. Claims and failures are reported even
    /// when their kind is ignored, so they must be read.
    fn count_ignored(&mut self, kind: &Kind, class: EventClass) {
        let is_skippable = class == EventClass::Ignored
            && !kind.is_claim()
            && (self.tail.last_failure.is_some() || !may_report_failure(kind));
        match kind {
            Kind::Other(name) if is_skippable => {
                self.ignored_in_a_row += 1;
                let kinds = &mut self.ignored_kinds;
                if kinds.len() < MOST_SKIPPED_KINDS && !kinds.contains(name) {
                    kinds.push(name.clone());
                }
            }
            _ => self.ignored_in_a_row = 0,
        }
    }

    /// Takes the failed calls that came after `seq`.
    fn add_failed_calls(&mut self, seq: Seq) {
        while let Some((call, older)) =
            self.failed_calls.split_last().filter(|(call, _)| call.after >= seq)
        {
            self.failed_calls = older;
            self.add_step(fingerprint::of_failed_call(call));
        }
    }

    fn add_step(&mut self, step: StepSignature) {
        let steps = &mut self.tail.steps;
        self.note.take_if(|note| steps.is_empty() && note.through != step.mark.seq);
        steps.push(step);
        while steps.len() > self.stale_steps + COMPARED_STEPS
            && !repeats::is_fresh(&steps[self.stale_steps..])
        {
            self.stale_steps += 1;
        }
    }

    fn add(&mut self, event: Event) {
        self.add_failed_calls(event.seq);
        let class = class(&event.kind, self.policy);
        if self.tail.boundary.is_none() {
            self.count_ignored(&event.kind, class);
        } else {
            self.events_past_boundary += 1;
            self.bytes_past_boundary +=
                event.detail.as_ref().map_or(0, |detail| detail.as_json().len());
        }
        let tail = &mut self.tail;
        tail.head.get_or_insert(event.seq);
        tail.has_gap |= self.oldest_seq.is_some_and(|newer| Some(newer) > event.seq.next());
        self.oldest_seq = Some(event.seq);
        if event.kind.is_claim() && tail.claims.len() < KEPT {
            tail.claims.to_mut().push(event.seq);
        }
        if event.kind == Kind::BlockerSaved && tail.blocked.len() < KEPT {
            tail.blocked.to_mut().extend(event.at.valid().map(|at| (event.seq, at)));
        }
        if class <= EventClass::Noted && tail.last_failure.is_none() {
            tail.last_failure = last_failure(&event).map(Box::new);
        }
        if class == EventClass::Ignored {
            return;
        }
        let slot = if tail.newest.is_some() { &mut tail.previous } else { &mut tail.newest };
        slot.get_or_insert_with(|| event.mark());
        // Reconciling an effect does not resolve a blocker.
        if !event.kind.is_reconciliation() && !std::mem::replace(&mut self.has_met_worker, true) {
            tail.blocker = (event.kind == Kind::BlockerSaved).then(|| Box::new(event.clone()));
        }
        // A boundary is sought through any number of failed calls, but not all of them are compared.
        if class > EventClass::Failed
            || (class == EventClass::Failed && tail.steps.len() < most_steps(self.policy))
        {
            self.add_step(fingerprint::signature(&event, class, self.policy));
        }
        if class >= EventClass::Reconciled {
            self.tail.boundary.get_or_insert(event);
        }
    }

    /// Whether the scan can stop.
    fn is_settled(&self) -> bool {
        self.tail.boundary.is_some() && (self.has_reached_limit() || self.knows_enough())
    }

    fn has_reached_limit(&self) -> bool {
        let most = most_steps(self.policy);
        self.tail.steps.len() >= most
            || self.events_past_boundary >= most * EVENTS_PER_STEP
            || self.bytes_past_boundary >= MOST_BYTES
    }

    /// Whether older steps could not change which of the newest steps are repeats.
    fn knows_enough(&self) -> bool {
        let steps = &self.tail.steps;
        let cannot_repeat = |step: &StepSignature| {
            step.class > EventClass::Failed && matches!(step.fingerprint, Fingerprint::Distinct(_))
        };
        let is_compared = steps.len() > self.stale_steps + COMPARED_STEPS;
        let is_fresh =
            steps.first().is_some_and(cannot_repeat) || self.note.is_some_and(|note| note.is_fresh);
        let is_described = self.note.is_some() && steps.len() > window_steps(self.policy);
        let suffices_for_read = is_fresh && !self.is_for_write && self.tail.previous.is_some();
        (is_compared || is_described || suffices_for_read)
            && steps.iter().any(|step| step.class == EventClass::Work)
    }

    pub fn finish(mut self) -> LogTail {
        let is_cut = self.is_settled() && !self.knows_enough();
        if !self.is_settled() {
            self.add_failed_calls(Seq(0));
        }
        let note = self.note.filter(|_| !self.tail.steps.is_empty());
        summarise(&mut self.tail, note, is_cut, self.policy);
        if !self.is_for_write {
            self.tail.steps = Vec::new();
            self.tail.last_fresh.take_if(|_| self.tail.repeats.is_none());
        }
        self.tail
    }
}

/// The tail that the run's next write would read again, if the log ends in a new step after
/// ordinary work. Reusing it saves a long-lived worker about a fifth of each write's CPU time.
pub fn cacheable(tail: &LogTail) -> Option<LogTail> {
    let steps = tail.steps.get(..=COMPARED_STEPS).filter(|steps| repeats::is_fresh(steps))?;
    let is_only_work = steps.iter().all(|step| step.class == EventClass::Work)
        && tail.head == tail.boundary.as_ref().map(|event| event.seq)
        && tail.claims.is_empty()
        && tail.blocked.is_empty()
        && tail.last_failure.is_none()
        && !tail.has_gap;
    is_only_work.then(|| LogTail {
        head: tail.head,
        newest: tail.newest.clone(),
        previous: tail.previous.clone(),
        boundary: tail.boundary.clone(),
        steps: steps.to_vec(),
        ..LogTail::default()
    })
}

/// How many steps it takes to fill the loop window and to name a cycle.
fn window_steps(policy: &Policy) -> usize {
    COMPARED_STEPS.max(policy.loop_window as usize) + COMPARED_STEPS
}

fn most_steps(policy: &Policy) -> usize {
    MOST_STEPS.max(window_steps(policy) + 1)
}

/// Updates the facts for an event that runwatch is appending. Such an event is never ignored.
pub fn append(facts: &mut Facts, event: &Event, policy: &Policy) {
    let tail = facts.log.to_mut();
    (tail.head, tail.previous) = (Some(event.seq), tail.newest.replace(event.mark()));
    if !event.kind.is_reconciliation() {
        tail.blocker = (event.kind == Kind::BlockerSaved).then(|| Box::new(event.clone()));
    }
    if let Some(at) = event.at.valid().filter(|_| event.kind == Kind::BlockerSaved) {
        tail.blocked.to_mut().insert(0, (event.seq, at));
    }
    let Some(step) = step(event, policy) else {
        tail.last_failure = last_failure(event).map(Box::new).or(tail.last_failure.take());
        return;
    };
    if step.class >= EventClass::Reconciled {
        tail.boundary = Some(event.clone());
    }
    if let Some(spent) = &mut facts.spent.to_mut().steps {
        *spent += 1;
    }
    let calls = &mut facts.record.to_mut().failed_calls;
    calls.retain(|call| event.seq.0 - call.after.0 <= window_steps(policy) as i64);
    add_newest(facts, step, policy);
}

pub fn fail_call(facts: &mut Facts, tool: &Tool, fingerprint: &str, at: Time, policy: &Policy) {
    let fingerprint = fingerprint::short(fingerprint);
    let call = FailedCall { after: facts.head(), at, tool: tool.to_string(), fingerprint };
    add_newest(facts, fingerprint::of_failed_call(&call), policy);
    let calls = &mut facts.record.to_mut().failed_calls;
    calls.push(call);
    calls.drain(..calls.len().saturating_sub(2 * COMPARED_STEPS));
}

fn add_newest(facts: &mut Facts, step: StepSignature, policy: &Policy) {
    let (tail, through) = (facts.log.to_mut(), step.mark.seq);
    tail.steps.insert(0, step);
    tail.steps.truncate(most_steps(policy));
    let is_fresh = repeats::is_fresh(&tail.steps);
    let mut note =
        RepeatNote { through, rules: fingerprint::rules(policy), count: 0, is_fresh, before: None };
    if !is_fresh {
        let earlier = tail.repeats.as_ref().map_or(0, |repeats| repeats.count);
        note.count = earlier.saturating_add(u32::from(repeats::score(&tail.steps) > 0));
        note.before = tail.last_fresh.as_deref().cloned();
    }
    // If the scan reached its limits, the count is only a lower bound, and must not be stored.
    let note = Some(note).filter(|_| is_fresh || !tail.is_cut);
    summarise(tail, note.as_ref(), tail.is_cut, policy);
    facts.record.to_mut().repeats = note.map(Box::new);
}

/// Works out the tail's repeats and last progress from its steps. `is_cut` means that the scan
/// reached its limits first.
fn summarise(tail: &mut LogTail, note: Option<&RepeatNote>, is_cut: bool, policy: &Policy) {
    let steps = &tail.steps;
    let (fresh, count) = match note {
        Some(note) if note.is_fresh => (steps.first().map(|step| step.mark.clone()), 0),
        Some(note) => (note.before.clone(), note.count),
        None => {
            let (stale, count) = repeats::stale(steps);
            (steps.get(stale).map(|step| step.mark.clone()), count)
        }
    };
    let newest_boundary = tail.boundary.as_ref().map(Event::mark);
    tail.last_new = if count < FEWEST_REPEATS { newest_boundary } else { fresh.clone() };
    tail.is_cut = is_cut && note.is_none() && count >= FEWEST_REPEATS;
    tail.repeats = repeats::describe(steps, count, fresh.as_ref(), policy).map(Box::new);
    tail.worked_at = tail.last_new.as_ref().filter(|_| !tail.is_cut).and_then(|new| {
        let earlier = steps.iter().map(|step| &step.mark).filter(|mark| mark.seq < new.seq);
        let mut marks = std::iter::once(new).chain(earlier);
        marks.find(|mark| is_work(Some(&mark.kind), policy)).map(|mark| mark.at.clone())
    });
    tail.last_fresh = fresh.map(Box::new);
}
