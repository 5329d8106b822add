//! One incident's life, and when it is worth a notice: when it opens, when it escalates and when it
//! ends, and never because a pass ran.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::*;

/// An incident that returns within this of its end is flapping, and must then stay clear as long.
pub const FLAP_WINDOW: Span = Span::minutes(15);

/// The channels that a watchdog has.
pub type Channels = BTreeMap<Channel, ChannelKind>;

/// An incident that changed.
pub struct IncidentUpdate<'a> {
    /// As it was read. It is changed only if it still is so.
    pub old: Option<&'a Incident>,
    pub incident: Incident,
    /// It leaves the list of open incidents, or is not put on it.
    pub is_closed: bool,
    pub event: Option<NoticeKind>,
    /// Where the notice goes.
    pub channels: BTreeSet<Channel>,
    /// False where the notice is for some channels only, and not for the log.
    pub is_logged: bool,
    pub resolution: Option<Resolution>,
    pub pending_actions: Vec<&'a PendingAction>,
}

/// Why a trouble is no longer seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resolution {
    Cleared,
    /// Its run has ended, so it cannot come back.
    RunEnded,
    Unwatched,
}

/// One that is not yet stored or announced. `place` is its source's, and `scope` its watchdog's.
pub fn unannounced(
    condition: &Condition,
    place: Option<&SourceDigest>,
    scope: &WatchScope,
    is_at_home: bool,
    now: Time,
) -> Incident {
    // The same in whichever ledger, so that a pager takes a trouble that is filed twice for one.
    let parts = (
        IncidentKey {
            source: condition.source.clone().filter(|_| place.is_none()),
            ..condition.incident_key()
        },
        condition.boundary_seq,
        place.ok_or(scope),
    );
    let (id, clear_since, is_flapping, is_loop_seen, earlier_codes, storm, ack, told, unknown) =
        Default::default();
    Incident {
        key: Some(digest(serde_json::to_string(&parts).unwrap_or_default())[..16].to_owned()),
        condition: condition.clone(),
        scope: (!is_at_home).then(|| scope.clone()),
        place: place.filter(|_| !is_at_home).cloned(),
        opened_at: now,
        is_resolved: true,
        is_new: true,
        id,
        clear_since,
        is_flapping,
        is_loop_seen,
        earlier_codes,
        storm,
        ack,
        told,
        unknown,
    }
}

pub fn silent<'a>(incident: Incident) -> IncidentUpdate<'a> {
    let (old, is_closed, event, channels, is_logged, resolution, pending_actions) =
        Default::default();
    IncidentUpdate {
        old,
        incident,
        is_closed,
        event,
        channels,
        is_logged,
        resolution,
        pending_actions,
    }
}

fn recipients(incident: &Incident, configured: &Channels) -> BTreeSet<Channel> {
    let receives = |(channel, kind): &(&Channel, &ChannelKind)| match incident.condition.code {
        ConditionCode::Storm => **kind == ChannelKind::Pagerduty,
        // It would only add to what that channel has not taken.
        ConditionCode::Fleet(FindingCode::AlertsUndelivered) => {
            incident.condition.about.as_deref() != Some(channel.as_str())
        }
        _ => incident.storm.is_none() || **kind != ChannelKind::Pagerduty,
    };
    configured.iter().filter(receives).map(|(channel, _)| channel.clone()).collect()
}

/// Whoever heard of its start hears the rest, though another watchdog must deliver it.
fn announce<'a>(
    mut incident: Incident,
    event: NoticeKind,
    configured: &Channels,
) -> IncidentUpdate<'a> {
    let channels = &incident.told.channels() | &recipients(&incident, configured);
    incident.told = Told::new(channels.clone());
    let is_logged = incident.condition.code != ConditionCode::Storm;
    IncidentUpdate { event: Some(event), channels, is_logged, ..silent(incident) }
}

/// A run that has done new work since has gone wrong anew. A loop's boundary moves without any.
pub fn is_superseded(old: &Incident, condition: &Condition, now: Time) -> bool {
    let is_same = old.condition.boundary_seq == condition.boundary_seq
        || condition.code == ConditionCode::Run(Verdict::Looping);
    old.is_resolved
        && !is_same
        && !(old.is_acknowledged(now) && condition.code == old.condition.code)
}

/// Its trouble is seen, as `condition`.
pub fn on_seen<'a>(
    old: &Incident,
    condition: &Condition,
    configured: &Channels,
    now: Time,
) -> Option<IncidentUpdate<'a>> {
    if old.is_resolved
        && !old.is_loop_seen
        && condition.code == ConditionCode::Run(Verdict::Looping)
    {
        return Some(silent(Incident { is_loop_seen: true, ..old.clone() }));
    }
    let was = &old.condition;
    if old.is_resolved && old.is_acknowledged(now) && condition.code == was.code {
        return old.clear_since.map(|_| silent(Incident { clear_since: None, ..old.clone() }));
    }

    let mut incident = Incident {
        key: Some(old.key()),
        condition: Condition { source: was.source.clone(), ..condition.clone() },
        clear_since: None,
        is_resolved: false,
        is_new: false,
        is_loop_seen: false,
        is_flapping: old.is_flapping || (old.is_resolved && !old.is_new),
        ..old.clone()
    };
    let is_recoded = condition.code != was.code;
    let is_new_code = is_recoded && !old.earlier_codes.contains(&condition.code);
    if old.is_resolved {
        (incident.earlier_codes, incident.storm) = Default::default();
    } else if is_recoded {
        incident.earlier_codes.insert(was.code);
        incident.condition.needs_person |= was.needs_person && !is_new_code;
    }
    let is_changed = old.clear_since.is_some() || is_recoded;
    if old.is_acknowledged(now) && !old.is_resolved {
        return is_changed.then(|| silent(incident));
    }
    // An acknowledgement that has run out is a promise that was not kept.
    let was_acknowledged = incident.ack.take().is_some();
    let unnotified = &recipients(&incident, configured) - &old.told.channels();
    if old.is_resolved {
        Some(announce(incident, NoticeKind::Opened, configured))
    } else if was_acknowledged || is_new_code || (condition.needs_person && !was.needs_person) {
        Some(announce(incident, NoticeKind::Escalated, configured))
    } else if !unnotified.is_empty() {
        Some(IncidentUpdate {
            channels: unnotified,
            is_logged: false,
            ..announce(incident, NoticeKind::Opened, configured)
        })
    } else {
        is_changed.then(|| silent(incident))
    }
}

pub fn end<'a>(
    old: &Incident,
    resolution: Resolution,
    configured: &Channels,
    now: Time,
) -> Option<IncidentUpdate<'a>> {
    let clear_since = old.clear_since.unwrap_or(now);
    let mut incident =
        Incident { clear_since: Some(clear_since), is_loop_seen: false, ..old.clone() };

    let has_lasted =
        now.since(clear_since) >= FLAP_WINDOW || old.is_new || resolution == Resolution::Unwatched;
    // A slow run that takes a step keeps its acknowledgement for the next.
    let is_closed = has_lasted && !(resolution == Resolution::Cleared && old.is_acknowledged(now));
    if !old.is_resolved && (has_lasted || !old.is_flapping || resolution == Resolution::RunEnded) {
        incident.is_resolved = true;
        return Some(IncidentUpdate {
            is_closed,
            resolution: Some(resolution),
            ..announce(incident, NoticeKind::Resolved, configured)
        });
    }
    (is_closed || incident != *old).then(|| IncidentUpdate { is_closed, ..silent(incident) })
}

/// An act is announced though its incident is acknowledged, damped or over.
pub fn add_action<'a>(
    update: &mut IncidentUpdate<'a>,
    pending_action: &'a PendingAction,
    configured: &Channels,
) {
    update.pending_actions.push(pending_action);
    if update.is_logged {
        return;
    }
    let incident = &update.incident;
    let (told, is_open) = (incident.told.channels(), !incident.is_resolved);
    // A pager has no way to hear of an act but as an alert, which only an incident would end.
    let receives = |(channel, kind): &(&Channel, &ChannelKind)| {
        !kind.keeps_alerts() || (is_open && told.contains(channel))
    };
    update.channels.extend(configured.iter().filter(receives).map(|(channel, _)| channel.clone()));
    (update.event, update.is_logged) = (Some(NoticeKind::Acted), true);
}

pub fn notice(update: &IncidentUpdate, id: Option<i64>, now: Time) -> Option<Notice> {
    let mut notice = notice_of(&update.incident, update.event?, now);
    if let Some(pending_action) =
        update.pending_actions.last().filter(|_| notice.event == NoticeKind::Acted)
    {
        (notice.condition.code, notice.condition.message) =
            (ConditionCode::Run(pending_action.verdict), pending_action.summary.clone());
    }
    let did = update
        .pending_actions
        .iter()
        .map(|pending_action| pending_action.message.clone())
        .collect();
    Some(Notice {
        incident: id,
        did,
        unwatched: update.resolution == Some(Resolution::Unwatched),
        ended: (update.resolution == Some(Resolution::RunEnded)).then(|| "ended".to_owned()),
        ..notice
    })
}

pub fn notice_of(incident: &Incident, event: NoticeKind, at: Time) -> Notice {
    Notice {
        event,
        at,
        incident: incident.id,
        key: incident.key(),
        opened_at: incident.opened_at,
        flapping: incident.is_flapping,
        did: Vec::new(),
        unwatched: false,
        ended: None,
        condition: incident.condition.clone(),
    }
}

/// What a channel that forgets is told again of an incident that it has heard of.
pub fn reminder(incident: &Incident, channel: &Channel, now: Time) -> Option<Notice> {
    incident.told.channels().contains(channel).then(|| match incident.is_resolved {
        true => notice_of(incident, NoticeKind::Resolved, incident.clear_since.unwrap_or(now)),
        false => notice_of(incident, NoticeKind::Opened, now),
    })
}

#[cfg(test)]
mod tests;
