//! The state machine of one incident. It sends a notice when it opens, escalates or is resolved, and
//! never just because a pass ran.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::*;

/// An incident that returns this soon after it was resolved is flapping. It must then stay clear for
/// this long before it is resolved again.
pub const FLAP_WINDOW: Span = Span::minutes(15);

/// The receivers to which a watchdog sends notices of incidents, each with how it treats alerts.
pub type Channels = BTreeMap<Channel, Alerting>;

/// How a receiver treats the watchdog's notices: as plain messages, as pages, or as alerts to be resent on each pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alerting {
    /// It keeps no alerts. Each notice is a message of its own.
    Messages,
    /// It pages a person for each alert, so many alerts at once are sent as one storm.
    Pages,
    /// It forgets its alerts when it restarts, so each pass sends them again.
    Renewed,
}

/// The watchdog's decision to open, change or close one incident, with the notice to send about it, if any.
pub struct IncidentUpdate {
    /// The incident as it was read, unless it is new. The update is dropped if the stored row differs from it.
    pub old: Option<Incident>,
    pub incident: Incident,
    /// Whether the incident leaves the list of open incidents. A new one is then not stored at all.
    pub is_closed: bool,
    /// The kind of notice to send, if any.
    pub event: Option<NoticeKind>,
    /// The channels that get the notice.
    pub channels: BTreeSet<Channel>,
    /// Whether the pass's output lists the notice. A storm's, or one that catches up a new channel, is not listed.
    pub is_logged: bool,
    pub resolution: Option<Resolution>,
    /// The watchdog's actions that the notice reports.
    pub actions: Vec<PendingAction>,
}

/// Why the watchdog resolves an incident: the problem cleared, the run ended, or no watchdog checks it any more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resolution {
    /// The pass checked the condition, and it does not hold.
    Cleared,
    /// The run has ended, so the condition cannot come back.
    RunEnded,
    /// No watchdog checks the condition any more.
    Unwatched,
}

/// Makes an incident that is neither stored nor announced yet.
pub fn unannounced(
    condition: &Condition,
    source: Option<&SourceDigest>,
    scope: &WatchScope,
    now: Time,
) -> Incident {
    // The key does not depend on the incident's home, so a pager merges an incident that is opened in two.
    let name = condition.source.clone().filter(|_| source.is_none());
    let key = IncidentKey { source: name, ..condition.incident_key() };
    let parts = (key, condition.boundary_seq, source.ok_or(scope));
    Incident {
        id: None,
        dedup_key: digest(serde_json::to_string(&parts).unwrap_or_default())[..16].to_owned(),
        condition: condition.clone(),
        scope: Some(scope.clone()),
        source_digest: source.cloned(),
        opened_at: now,
        clear_since: None,
        is_resolved: true,
        is_flapping: false,
        is_folded: false,
        is_new: true,
        is_loop_seen: false,
        earlier_codes: BTreeSet::new(),
        storm: None,
        ack: None,
        notified: BTreeSet::new(),
    }
}

/// An update that stores `incident` and sends no notice.
pub fn silent(incident: Incident) -> IncidentUpdate {
    IncidentUpdate {
        old: None,
        incident,
        is_closed: false,
        event: None,
        channels: BTreeSet::new(),
        is_logged: false,
        resolution: None,
        actions: Vec::new(),
    }
}

fn recipients(incident: &Incident, channels: &Channels) -> BTreeSet<Channel> {
    let receives = |(channel, kind): &(&Channel, &Alerting)| match incident.condition.code {
        ConditionCode::Storm => **kind == Alerting::Pages,
        // Notifying a channel of its own backlog would only lengthen that backlog.
        ConditionCode::Fleet(FindingCode::AlertsUndelivered) => {
            incident.condition.about.as_deref() != Some(channel.as_str())
        }
        _ => incident.storm.is_none() || **kind != Alerting::Pages,
    };
    channels.iter().filter(receives).map(|(channel, _)| channel.clone()).collect()
}

/// A channel that got one notice of an incident gets all later ones, even if another watchdog must deliver them.
fn announce(mut incident: Incident, event: NoticeKind, channels: &Channels) -> IncidentUpdate {
    incident.notified.extend(recipients(&incident, channels));
    let channels = incident.notified.clone();
    let is_logged = incident.condition.code != ConditionCode::Storm;
    IncidentUpdate { event: Some(event), channels, is_logged, ..silent(incident) }
}

/// Whether `condition` needs a new incident, because the run has made progress since `old` was resolved.
/// A loop does not, since its boundary moves without progress.
pub fn is_superseded(old: &Incident, condition: &Condition, now: Time) -> bool {
    let is_same = old.condition.boundary_seq == condition.boundary_seq
        || condition.code == ConditionCode::Run(Verdict::Looping);
    old.is_resolved
        && !is_same
        && !(old.is_acknowledged(now) && condition.code == old.condition.code)
}

/// The update, if any, for an incident whose condition this pass has seen.
pub fn on_seen(
    old: &Incident,
    condition: &Condition,
    channels: &Channels,
    now: Time,
) -> Option<IncidentUpdate> {
    let is_loop = condition.code == ConditionCode::Run(Verdict::Looping);
    if old.is_resolved && is_loop && !old.is_loop_seen {
        return Some(silent(Incident { is_loop_seen: true, ..old.clone() }));
    }
    let was = &old.condition;
    if old.is_resolved && old.is_acknowledged(now) && condition.code == was.code {
        return old.clear_since.map(|_| silent(Incident { clear_since: None, ..old.clone() }));
    }

    let mut incident = Incident {
        condition: Condition {
            source: was.source.clone(),
            is_explained: false,
            ..condition.clone()
        },
        clear_since: None,
        is_resolved: false,
        is_new: false,
        is_loop_seen: false,
        is_flapping: old.is_flapping || (old.is_resolved && !old.is_new),
        ..old.clone()
    };
    if condition.is_explained && (old.is_resolved || old.is_folded) {
        return old.is_resolved.then(|| silent(Incident { is_folded: true, ..incident }));
    }
    if old.is_folded && !old.is_acknowledged(now) {
        let unfolded = Incident { is_folded: false, ack: None, ..incident };
        return Some(announce(unfolded, NoticeKind::Opened, channels));
    }
    let has_other_code = condition.code != was.code;
    let is_new_code = has_other_code && !old.earlier_codes.contains(&condition.code);
    if old.is_resolved {
        incident.earlier_codes.clear();
        incident.storm = None;
    } else if has_other_code {
        incident.earlier_codes.insert(was.code);
        incident.condition.needs_person |= was.needs_person && !is_new_code;
    }
    let is_changed =
        old.clear_since.is_some() || has_other_code || condition.also_about != was.also_about;
    if old.is_acknowledged(now) && !old.is_resolved {
        return is_changed.then(|| silent(incident));
    }
    let has_ack_expired = incident.ack.take().is_some();
    let unnotified = &recipients(&incident, channels) - &old.notified;
    if old.is_resolved {
        Some(announce(incident, NoticeKind::Opened, channels))
    } else if has_ack_expired || is_new_code || (condition.needs_person && !was.needs_person) {
        Some(announce(incident, NoticeKind::Escalated, channels))
    } else if !unnotified.is_empty() {
        let opened = announce(incident, NoticeKind::Opened, channels);
        Some(IncidentUpdate { channels: unnotified, is_logged: false, ..opened })
    } else {
        is_changed.then(|| silent(incident))
    }
}

/// The update, if any, for an incident whose condition this pass has found absent.
pub fn on_absent(
    old: &Incident,
    reason: Resolution,
    channels: &Channels,
    now: Time,
) -> Option<IncidentUpdate> {
    let clear_since = old.clear_since.unwrap_or(now);
    let mut incident =
        Incident { clear_since: Some(clear_since), is_loop_seen: false, ..old.clone() };
    let has_lasted =
        now.since(clear_since) >= FLAP_WINDOW || old.is_new || reason == Resolution::Unwatched;
    // An acknowledged incident stays open, so that a slow run is still silenced after its next step.
    let is_closed = has_lasted && !(reason == Resolution::Cleared && old.is_acknowledged(now));
    if old.is_folded {
        let incident = Incident { is_resolved: true, is_folded: false, ..incident };
        return Some(IncidentUpdate { is_closed: true, ..silent(incident) });
    }
    if !old.is_resolved && (has_lasted || !old.is_flapping || reason == Resolution::RunEnded) {
        incident.is_resolved = true;
        let resolved = announce(incident, NoticeKind::Resolved, channels);
        return Some(IncidentUpdate { is_closed, resolution: Some(reason), ..resolved });
    }
    (is_closed || incident != *old).then(|| IncidentUpdate { is_closed, ..silent(incident) })
}

/// Makes `update` report an action, even if its incident is acknowledged, flapping or resolved.
pub fn add_action(update: &mut IncidentUpdate, action: &PendingAction, channels: &Channels) {
    update.actions.push(action.clone());
    if update.is_logged {
        return;
    }
    let incident = &update.incident;
    // A receiver that keeps alerts would open one for the action, and only an open incident would resolve it.
    let receives = |(channel, kind): &(&Channel, &Alerting)| {
        **kind == Alerting::Messages
            || (!incident.is_resolved && incident.notified.contains(channel))
    };
    update.channels.extend(channels.iter().filter(receives).map(|(channel, _)| channel.clone()));
    update.event = Some(NoticeKind::Acted);
    update.is_logged = true;
}

/// The notice that `update` sends, if any. `id` is the number under which its incident is stored.
pub fn notice(update: &IncidentUpdate, id: Option<i64>, now: Time) -> Option<Notice> {
    let mut notice = notice_of(&update.incident, update.event?, now);
    if let Some(action) = update.actions.last().filter(|_| notice.event == NoticeKind::Acted) {
        notice.condition.code = ConditionCode::Run(action.verdict);
        notice.condition.message = action.summary.clone();
    }
    Some(Notice {
        incident: id,
        did: update.actions.iter().map(|action| action.message.clone()).collect(),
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
        key: incident.dedup_key.clone(),
        opened_at: incident.opened_at,
        flapping: incident.is_flapping,
        did: Vec::new(),
        unwatched: false,
        ended: None,
        condition: incident.condition.clone(),
    }
}

/// The notice that repeats an incident's present state to `channel`, if the channel was notified of it.
pub fn renewal(incident: &Incident, channel: &Channel, now: Time) -> Option<Notice> {
    let (event, at) = if incident.is_resolved {
        (NoticeKind::Resolved, incident.clear_since.unwrap_or(now))
    } else {
        (NoticeKind::Opened, now)
    };
    (incident.notified.contains(channel) && !incident.is_folded)
        .then(|| notice_of(incident, event, at))
}

#[cfg(test)]
mod tests;
