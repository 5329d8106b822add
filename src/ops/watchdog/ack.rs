//! Lists the open incidents, and acknowledges them.

use super::state_db;
use crate::model::*;
use crate::ops::read::sources::Sources;
use crate::ops::write::pace::Pace;
use crate::ops::write::{self, WriteStop};
use crate::store::{Intent, Store};

/// The incidents that `ack` lists, each with the database that stores it.
fn open_incidents(sources: &Sources) -> (ReadStatus, Vec<(Source, Incident)>) {
    let (read_status, found) = state_db::read_all_homes(sources, |source, tx| {
        let is_listed =
            |it: &Incident| !it.is_resolved || (it.ack.is_some() && it.clear_since.is_none());
        let open = tx.open_incidents()?.into_iter().filter(is_listed);
        Ok(open.map(|incident| (source.clone(), incident)).collect::<Vec<_>>())
    });
    (read_status, found.concat())
}

fn report(Incident { id, opened_at, condition, ack, .. }: Incident) -> IncidentReport {
    IncidentReport { incident: id.unwrap_or(0), opened_at, condition, ack }
}

pub fn list(sources: &Sources) -> IncidentsAnswer {
    let (read_status, found) = open_incidents(sources);
    let incidents = found.into_iter().map(|(_, incident)| report(incident)).collect();
    IncidentsAnswer { read_status, incidents }
}

/// Silences the incidents that `target` names: a run, a code or a source, or else an incident's number.
pub fn ack(
    sources: &Sources,
    target: &str,
    length: Span,
    actor: Actor,
    reason: Note,
) -> Result<AckAnswer> {
    let (chosen, mut pace, mut last) = (choose(sources, target)?, Pace::default(), None);
    let ack_from = |now| Ack { until: now + length, actor: actor.clone(), reason: reason.clone() };
    for some in chosen.chunk_by(|a, b| a.0.name == b.0.name) {
        let store = Store::open(&some[0].0, Intent::Write, &sources.clock)?;
        for (_, incident) in some {
            let silenced = pace.step(|| silence(&store, incident, ack_from))?;
            pace.step(|| record_in_ledger(sources, &silenced));
            last = Some(report(silenced));
        }
    }
    let incident = last.ok_or_else(|| Error::new(Code::NoSuchRun, "no incident is open"))?;
    Ok(AckAnswer { changed: true, count: chosen.len(), incident, run: () })
}

fn silence(store: &Store, chosen: &Incident, ack_from: impl Fn(Time) -> Ack) -> Result<Incident> {
    write::transact(store, |writer| {
        let tx = writer.tx;
        tx.lock_incidents()?;
        let ended = || Error::new(Code::NoSuchRun, "the incident has just ended");
        let mut incident = tx.open_incident(chosen.id)?.ok_or_else(ended)?;
        let ack = ack_from(tx.now()?);
        if let Some(id) = incident.condition.run_id.as_ref().filter(|_| incident.scope.is_none()) {
            match writer.lock(id).and_then(|mut run| run.send(&Command::Ack(ack.clone()))) {
                // If the run is gone or refuses the write, its history lacks the entry, but it is still silenced.
                Ok(_) | Err(WriteStop::Refused(_) | WriteStop::Absent(_)) => {}
                Err(failure) => return Err(failure),
            }
        }
        incident.ack = Some(ack);
        tx.put_incident(&incident, None)?;
        Ok(incident)
    })
}

/// Adds the acknowledgement to the history of a mapped source's run. The incident stays silenced if that fails.
fn record_in_ledger(sources: &Sources, Incident { condition, ack, .. }: &Incident) {
    let source = sources.list.found.iter().find(|it| Some(&it.name) == condition.source.as_ref());
    if let (Some(source), Some(id), Some(ack)) = (source, &condition.run_id, ack)
        && let Ok(store) = Store::open(source, Intent::Read, &sources.clock)
        && store.ledger().is_some()
    {
        let _ = write::change(&store, id, &Command::Ack(ack.clone()));
    }
}

fn choose(sources: &Sources, target: &str) -> Result<Vec<(Source, Incident)>> {
    let (read_status, open) = open_incidents(sources);
    let is_named = |incident: &Incident| {
        let condition = &incident.condition;
        let source = condition.source.as_ref().map(SourceName::as_str);
        let subject = condition.run_id.as_ref().map(RunId::as_str).or(source);
        subject == Some(target) || condition.code.to_string() == target
    };
    let (mut found, others): (Vec<_>, Vec<_>) =
        open.into_iter().partition(|(_, incident)| is_named(incident));
    if found.is_empty() {
        let number = target.trim_start_matches('#').parse().ok();
        found = others.into_iter().filter(|(_, incident)| incident.id == number).collect();
    }
    // A verdict stands for all the runs that have it.
    let is_verdict = |(_, it): &(Source, Incident)| match it.condition.code {
        ConditionCode::Run(verdict) => verdict.to_string() == target,
        _ => false,
    };

    let hint = |rest: &str| format!("`runwatch ack` lists them; {rest}");
    let none_fits = format!("no open incident fits `{target}`");
    match found.len() {
        0 if read_status.is_complete() => Err(Error::new(Code::NoSuchRun, none_fits)
            .hint(hint("only `runwatch watch` opens incidents"))),
        0 => {
            let message = format!("{none_fits} in what could be read: {}", read_status.gaps());
            Err(Error::new(Code::Incomplete, message))
        }
        count if count == 1 || found.iter().all(is_verdict) => Ok(found),
        count => Err(Error::usage(format!("{count} open incidents fit `{target}`"))
            .hint(hint("give a run or a number, with --db if they are in several databases"))),
    }
}
