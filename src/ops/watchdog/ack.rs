//! Lists the open incidents, and acknowledges them.

use super::state_db;
use crate::model::*;
use crate::ops::read::sources::Sources;
use crate::ops::write::pace::Pace;
use crate::ops::write::{self, Stop};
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

fn report(incident: Incident) -> IncidentReport {
    IncidentReport {
        incident: incident.id.unwrap_or(0),
        opened_at: incident.opened_at,
        condition: incident.condition,
        ack: incident.ack,
    }
}

pub fn list(sources: &Sources) -> IncidentsAnswer {
    let (read_status, found) = open_incidents(sources);
    IncidentsAnswer {
        read_status,
        incidents: found.into_iter().map(|(_, incident)| report(incident)).collect(),
    }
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
                Ok(_) | Err(Stop::Refused(_) | Stop::Absent(_)) => {}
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
    let is_verdict = |(_, it): &(Source, Incident)| matches!(it.condition.code, ConditionCode::Run(verdict) if verdict.to_string() == target);
    if !found.is_empty() && found.iter().all(is_verdict) {
        return Ok(found);
    }
    let (code, message, hint) = match (found.pop(), found.len()) {
        (Some(one), 0) => return Ok(vec![one]),
        (Some(_), more) => (
            Code::Usage,
            format!("{} open incidents fit `{target}`", more + 1),
            "give a run or a number, with --db if they are in several databases",
        ),
        (None, _) if read_status.is_complete() => (
            Code::NoSuchRun,
            format!("no open incident fits `{target}`"),
            "only `runwatch watch` opens incidents",
        ),
        (None, _) => {
            let gaps = read_status.gaps();
            let message = format!("no open incident fits `{target}` in what could be read: {gaps}");
            return Err(Error::new(Code::Incomplete, message));
        }
    };
    Err(Error::new(code, message).hint(format!("`runwatch ack` lists them; {hint}")))
}
