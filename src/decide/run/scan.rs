//! Reads a run's log from its newest event back, and sums up its end in a [`LogTail`].

use arcstr::ArcStr;

use super::last_failure::{last_failure, may_report_failure};
use super::log::{class, most_steps, summarise, window_steps};
use super::repeats::{self, COMPARED_STEPS};
use super::{fingerprint, long_cycle};
use crate::model::*;

/// Past the boundary, a scan reads at most this many events for each step, since ignored events lie
/// between steps.
const EVENTS_PER_STEP: usize = 8;
/// Past the boundary, a scan reads at most this many bytes of detail.
const MOST_BYTES: usize = 32 << 20;
/// The same limit for a scan of large details, until it has found a loop.
const MOST_LARGE_BYTES: usize = 1 << 30;
/// Two large details may be equal but for noise if their sizes differ by no more than this.
const NOISE_BYTES: usize = 256;

/// After this many ignored events in a row, the database is asked to skip the rest of them.
const IGNORED_BEFORE_SKIP: usize = 256;
/// The most kinds of event that one skip passes over.
const MOST_SKIPPED_KINDS: usize = 32;

/// The most claims, and the most blockers, that a scan keeps.
const KEPT: usize = 10_000;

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
    /// The run's record says that it may be in a long cycle.
    may_be_in_long_cycle: bool,
    /// The events come with their details however large, and the scan reads more bytes.
    compares_large_details: bool,
    /// Whether a step came without its detail, because that is too large.
    has_omitted_step: bool,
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
            may_be_in_long_cycle: long_cycle::is_suspected(record),
            compares_large_details: false,
            has_omitted_step: false,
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
        let is_usable =
            self.is_noted_fresh() && self.failed_calls.is_empty() && !self.may_be_in_long_cycle;
        Self { cached: tail.filter(|_| is_usable), ..self }
    }

    /// Makes this a second scan, for a log in which [`may_hide_repeats`]. It must be given details
    /// of up to `COMPARED_DETAIL_BYTES`.
    pub fn with_large_details(self) -> Self {
        Self { compares_large_details: true, ..self }
    }

    /// If large details kept the scan from comparing all that it should have, the number of newest
    /// events whose sizes [`may_hide_repeats`] needs.
    pub fn events_to_measure(&self) -> Option<usize> {
        let is_cut = self.bytes_past_boundary >= MOST_BYTES && !self.knows_enough();
        let steps =
            if self.seeks_long_cycle() { long_cycle::LONGEST_CYCLE } else { COMPARED_STEPS };
        let is_known_new = self.is_noted_fresh() && !self.is_for_write;
        ((self.has_omitted_step || is_cut) && !is_known_new && !self.fills_window())
            .then_some(steps * EVENTS_PER_STEP)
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
        self.note.take_if(|note| steps.is_empty() && note.through != step.header.seq);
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
        let most = most_steps(self.may_be_in_long_cycle, self.policy);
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
        slot.get_or_insert_with(|| event.header());
        // Reconciling an effect does not resolve a blocker.
        if !event.kind.is_reconciliation() && !std::mem::replace(&mut self.has_met_worker, true) {
            tail.blocker = (event.kind == Kind::BlockerSaved).then(|| Box::new(event.clone()));
        }
        // A boundary is sought through any number of failed calls, but not all of them are compared.
        if class > EventClass::Failed || (class == EventClass::Failed && tail.steps.len() < most) {
            self.has_omitted_step |= event.detail.as_ref().is_some_and(Detail::is_omitted);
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
        let most = most_steps(self.may_be_in_long_cycle, self.policy);
        let reads_on = || {
            self.compares_large_details
                && self.bytes_past_boundary < MOST_LARGE_BYTES
                && !self.fills_window()
        };
        self.tail.steps.len() >= most
            || self.events_past_boundary >= most * EVENTS_PER_STEP
            || (self.bytes_past_boundary >= MOST_BYTES && !reads_on())
    }

    /// Whether the steps so far hold enough repeats for a loop.
    fn fills_window(&self) -> bool {
        repeats::filling_window(&self.tail.steps, self.policy).is_some()
    }

    fn is_noted_fresh(&self) -> bool {
        self.note.is_some_and(|note| note.is_fresh)
    }

    /// Whether three rounds of a long cycle have to be read. A read trusts a write that found none.
    fn seeks_long_cycle(&self) -> bool {
        self.may_be_in_long_cycle && (self.is_for_write || !self.is_noted_fresh())
    }

    /// Whether older steps could not change which of the newest steps are repeats.
    fn knows_enough(&self) -> bool {
        let steps = &self.tail.steps;
        let cannot_repeat = |step: &StepSignature| {
            step.class > EventClass::Failed && !step.is_comparable && step.lists.is_none()
        };
        let is_compared = steps.len() > self.stale_steps + COMPARED_STEPS;
        let is_fresh = steps.first().is_some_and(cannot_repeat) || self.is_noted_fresh();
        let is_described = self.note.is_some() && steps.len() > window_steps(self.policy);
        let suffices_for_read = is_fresh && !self.is_for_write && self.tail.previous.is_some();
        (is_compared || is_described || suffices_for_read)
            && !self.seeks_long_cycle()
            && steps.iter().any(|step| step.class == EventClass::Work)
    }

    pub fn finish(mut self) -> LogTail {
        let is_cut = self.is_settled() && !self.knows_enough();
        if !self.is_settled() {
            self.add_failed_calls(Seq(0));
        }
        if self.seeks_long_cycle() {
            repeats::mark_long_cycle(&mut self.tail.steps);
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

/// Whether large details are worth reading in full: the newest has about the size of an earlier one.
/// `sizes` are those of a log's newest details in bytes, newest first.
pub fn may_hide_repeats(sizes: &[usize]) -> bool {
    let is_large = |size: &&usize| {
        (MOST_BYTES / long_cycle::CYCLE_STEPS..=COMPARED_DETAIL_BYTES).contains(*size)
    };
    let mut large = sizes.iter().filter(is_large);
    large.next().is_some_and(|newest| large.any(|size| size.abs_diff(*newest) <= NOISE_BYTES))
}

/// Whether the run's `newest` step is too large to read, and has about the size of an earlier one, which it may
/// repeat. `sizes` are as for [`may_hide_repeats`].
pub fn cannot_compare(newest: &Event, sizes: &[usize]) -> bool {
    let bytes = newest.detail.as_ref().and_then(Detail::omitted_bytes).unwrap_or(0);
    let alike = sizes.iter().filter(|size| size.abs_diff(bytes) <= NOISE_BYTES);
    bytes > COMPARED_DETAIL_BYTES && alike.count() > 1
}

/// The tail that the run's next write would read again, if the log ends in a new step after
/// ordinary work. Reusing it saves a long-lived worker about a fifth of each write's CPU time.
pub fn cacheable(tail: &LogTail) -> Option<LogTail> {
    let steps = tail.steps.get(..=COMPARED_STEPS).filter(|steps| repeats::is_fresh(steps))?;
    let is_only_work = steps.iter().all(|step| step.class == EventClass::Work)
        && tail.head == tail.boundary_seq()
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
