//! Turns conditions into incidents, and says when each is worth a notice: when it opens, when it
//! escalates and when it ends, and never because a pass ran.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::*;

/// An incident that returns within this of its end is flapping, and must then stay clear as long.
pub const FLAP_WINDOW: Span = Span::minutes(15);

/// A condition, and the scope that its incident would have.
pub type Seen = (Condition, Option<String>);

/// An incident that changed.
pub struct Update {
    pub incident: Incident,
    /// It leaves the list of open incidents.
    pub is_closed: bool,
    pub turn: Option<NoticeKind>,
    /// Where the notice goes.
    pub channels: BTreeSet<Channel>,
    /// False where the notice only catches up a channel that an earlier watchdog did not have.
    pub is_news: bool,
}

/// `was_looked_at` tells whether the absence of an incident's condition means that it is over.
pub fn update(
    open: Vec<Incident>,
    seen: &[Seen],
    was_looked_at: impl Fn(&Incident) -> bool,
    channels: &BTreeSet<Channel>,
    now: Time,
) -> Vec<Update> {
    let mut fresh: BTreeMap<String, &Seen> =
        seen.iter().map(|seen| (subject(&seen.0, seen.1.as_deref()), seen)).collect();
    let (mut updates, mut gone) = (Vec::new(), Vec::new());
    for incident in open {
        match fresh.remove(&incident.subject()) {
            Some((condition, _)) => updates.extend(persist(incident, condition, channels, now)),
            None if was_looked_at(&incident) => gone.push(incident),
            None => {}
        }
    }
    for (condition, scope) in
        seen.iter().filter(|seen| fresh.remove(&subject(&seen.0, seen.1.as_deref())).is_some())
    {
        let mut incident = Incident {
            id: None,
            condition: condition.clone(),
            scope: scope.clone(),
            opened_at: now,
            clear_since: None,
            is_resolved: false,
            is_flapping: false,
            ack: None,
            told: BTreeSet::new(),
            unknown: Unknown::new(),
        };
        let mut turn = NoticeKind::Opened;
        if let Some(place) = gone.iter().position(|old| becomes(old, &incident)) {
            let old = gone.swap_remove(place);
            (incident.ack, incident.told, turn) =
                (old.ack.clone(), old.told.clone(), NoticeKind::Escalated);
            updates.push(Update { is_closed: true, ..silent(old) });
        }
        updates.push(if is_acked(&incident, now) {
            silent(incident)
        } else {
            announce(incident, turn, channels)
        });
    }
    updates.extend(gone.into_iter().filter_map(|incident| end(incident, channels, now)));
    updates
}

/// The same run is in another kind of trouble at the same boundary.
fn becomes(old: &Incident, new: &Incident) -> bool {
    let place = |incident: &Incident| {
        let Condition { code, source, run_id, boundary_seq, .. } = &incident.condition;
        matches!(code, ConditionCode::Run(_))
            .then(|| (incident.scope.as_ref().and(source.clone()), run_id.clone(), *boundary_seq))
    };
    !old.is_resolved && place(old).is_some() && place(old) == place(new)
}

fn is_acked(incident: &Incident, now: Time) -> bool {
    incident.ack.as_ref().is_some_and(|ack| now < ack.until)
}

fn silent(incident: Incident) -> Update {
    Update { incident, is_closed: false, turn: None, channels: BTreeSet::new(), is_news: false }
}

/// Whoever heard of its start hears the rest, though another watchdog must deliver it.
fn announce(mut incident: Incident, turn: NoticeKind, channels: &BTreeSet<Channel>) -> Update {
    incident.told.extend(channels);
    Update { turn: Some(turn), channels: incident.told.clone(), is_news: true, ..silent(incident) }
}

fn persist(
    old: Incident,
    condition: &Condition,
    channels: &BTreeSet<Channel>,
    now: Time,
) -> Option<Update> {
    let mut incident = Incident {
        condition: condition.clone(),
        clear_since: None,
        is_resolved: false,
        ..old.clone()
    };
    incident.is_flapping |= old.is_resolved;
    let needs_person_now = condition.needs_person && !old.condition.needs_person;
    let untold: BTreeSet<_> = channels.difference(&old.told).copied().collect();
    if is_acked(&old, now) {
        return old.clear_since.is_some().then(|| silent(incident));
    }
    // An acknowledgement that has run out is a promise that was not kept.
    if incident.ack.take().is_some() || (needs_person_now && !old.is_resolved) {
        Some(announce(incident, NoticeKind::Escalated, channels))
    } else if old.is_resolved {
        Some(announce(incident, NoticeKind::Opened, channels))
    } else if !untold.is_empty() {
        Some(Update {
            channels: untold,
            is_news: false,
            ..announce(incident, NoticeKind::Opened, channels)
        })
    } else {
        old.clear_since.is_some().then(|| silent(incident))
    }
}

fn end(mut incident: Incident, channels: &BTreeSet<Channel>, now: Time) -> Option<Update> {
    let was_clear = incident.clear_since.is_some();
    let has_lasted = now.since(*incident.clear_since.get_or_insert(now)) >= FLAP_WINDOW;
    if !incident.is_resolved && (has_lasted || !incident.is_flapping) {
        incident.is_resolved = true;
        return Some(Update {
            is_closed: has_lasted,
            ..announce(incident, NoticeKind::Resolved, channels)
        });
    }
    (has_lasted || !was_clear).then(|| Update { is_closed: has_lasted, ..silent(incident) })
}

#[cfg(test)]
mod tests;

pub fn notice(update: &Update, id: Option<i64>, now: Time) -> Option<Notice> {
    let incident = &update.incident;
    Some(Notice {
        event: update.turn?,
        at: now,
        incident: id,
        key: incident.subject()[..16].to_owned(),
        opened_at: incident.opened_at,
        flapping: incident.is_flapping,
        condition: incident.condition.clone(),
    })
}
