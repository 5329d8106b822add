//! Passes over long stretches of ignored events, such as streamed tokens, on the way back to a boundary.

use arcstr::ArcStr;

use crate::model::*;

/// After so many in a row, the database is asked where they began.
const READ_EVENTS: usize = 256;
const MOST_KINDS: usize = 32;

/// Where to go on reading.
pub enum Leap {
    To(Seq),
    /// At the newest event up to `last` that is of none of the `kinds`, but not below `floor`.
    Search {
        last: Seq,
        floor: Option<Seq>,
        kinds: Vec<ArcStr>,
    },
}

#[derive(Default)]
pub struct Skipper<'a> {
    rules: u32,
    /// What a writer found.
    known: Option<&'a IgnoredStretch>,
    /// The newest event of the stretch in hand.
    top: Option<EventHeader>,
    /// Read since that one, or since the last leap.
    count: usize,
    has_met_known: bool,
    has_leapt: bool,
    kinds: Vec<ArcStr>,
    longest: Option<Box<IgnoredStretch>>,
}

impl<'a> Skipper<'a> {
    pub fn new(record: &'a Record, rules: u32) -> Self {
        let known = record.ignored.as_deref().filter(|known| known.rules == rules);
        Self { rules, known, ..Self::default() }
    }

    /// Takes the next older event. One that `tells_nothing` may be passed over with its like.
    pub fn see(&mut self, event: &Event, tells_nothing: bool) {
        let (Kind::Other(name), true) = (&event.kind, tells_nothing) else {
            return self.end_at(event.seq);
        };
        self.top.get_or_insert_with(|| event.mark());
        self.count += 1;
        // By its time too, since the log may have been deleted and begun again.
        self.has_met_known |= self.known.is_some_and(|known| known.top == event.mark());
        if self.kinds.len() < MOST_KINDS && !self.kinds.contains(name) {
            self.kinds.push(name.clone());
        }
    }

    pub fn would_leap(&self) -> bool {
        self.has_met_known || self.count >= READ_EVENTS
    }

    /// `next` is the sequence below the last one seen.
    pub fn leap(&mut self, next: Seq) -> Option<Leap> {
        let met = self.known.take_if(|_| self.has_met_known);
        (self.count, self.has_met_known, self.has_leapt) = (0, false, true);
        if let Some(known) = met {
            return Some(Leap::To(known.after.min(next)));
        }
        let known = self.known.map(|known| known.top.seq).filter(|top| *top <= next);
        Some(Leap::Search { last: next, floor: known, kinds: self.kinds.clone() })
    }

    fn end_at(&mut self, after: Seq) {
        let top = self.top.take().filter(|_| self.has_leapt);
        (self.count, self.has_met_known, self.has_leapt) = (0, false, false);
        let found = top.map(|top| Box::new(IgnoredStretch { after, top, rules: self.rules }));
        let both = self.longest.take().into_iter().chain(found);
        self.longest = both.max_by_key(|it| it.top.seq.0.saturating_sub(it.after.0));
    }

    /// The longest stretch that it passed over.
    pub fn finish(&mut self) -> Option<Box<IgnoredStretch>> {
        self.end_at(Seq(0));
        self.longest.take()
    }
}
