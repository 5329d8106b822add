//! The entries of a session's history that are read from its transcript.

use crate::decide::history::transcript;
use crate::decide::session::look_back::Extent;
use crate::model::*;
use crate::ops::read::transcript::{SessionFiles, TranscriptQuery};

/// The time of the run's first event in its session's transcript. `None` if that cannot be read on this host.
pub fn first_event_at(facts: &Facts, now: Time, policy: &Policy) -> Option<Time> {
    events(facts, now, policy).first().map(|event| event.at)
}

/// Gives `sink` the entries of a run that is a session's.
pub fn read(
    source: &SourceName,
    facts: &Facts,
    now: Time,
    policy: &Policy,
    sink: &mut dyn FnMut(TimelineEntry) -> Result<()>,
) -> Result<()> {
    for (at, entry) in transcript::entries(&events(facts, now, policy), policy) {
        let (source, run_id) = (source.clone(), facts.row.id.clone());
        sink(TimelineEntry {
            source,
            run_id,
            at: Some(at),
            seq: None,
            what: EntryBody::Transcript(Box::new(entry)),
        })?;
    }
    Ok(())
}

fn events(facts: &Facts, now: Time, policy: &Policy) -> Vec<TranscriptEvent> {
    let Some(files) = facts.record.session.as_deref().and_then(SessionFiles::of) else {
        return Vec::new();
    };
    let mut events = files.read(TranscriptQuery::new(Extent::Whole, now, policy)).events;
    events.retain(|event| transcript::is_of_run(event, facts));
    events
}
