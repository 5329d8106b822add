use super::*;
use crate::decide::scene::at;
use crate::model::Verdict::{Dead, Looping, Stalled};

fn seen(verdict: Verdict, needs_person: bool) -> Condition {
    let condition = Condition::new(ConditionCode::Run(verdict), String::new());
    Condition { run_id: Some(RunId::new("r")), needs_person, ..condition }
}

/// One incident, which each call takes through one pass.
struct Fixture {
    incident: Incident,
    configured: Channels,
}

impl Fixture {
    fn new() -> Self {
        let incident = unannounced(&seen(Stalled, false), None, &WatchScope(String::new()), at(0));
        Self { incident, configured: [(Channel::new(Channel::COMMAND), Alerting::Messages)].into() }
    }

    fn stalled() -> Self {
        let mut fixture = Self::new();
        assert_eq!(fixture.see(0, Stalled, false), "OPENED");
        fixture
    }

    /// Applies the update. Returns its event, or `saved` if it has none, and whether it closes the incident.
    fn take(&mut self, update: Option<IncidentUpdate>) -> String {
        let Some(update) = update else { return String::new() };
        assert_eq!(update.event.is_some(), update.is_logged && !update.channels.is_empty());
        assert_eq!(update.incident.dedup_key, self.incident.dedup_key);
        self.incident = update.incident;
        update.event.map_or("saved".to_owned(), |event| event.to_string())
            + if update.is_closed { " closed" } else { "" }
    }

    fn see(&mut self, now: i64, verdict: Verdict, needs_person: bool) -> String {
        let boundary_seq = (verdict == Looping).then_some(Seq(now));
        let condition = Condition { boundary_seq, ..seen(verdict, needs_person) };
        self.take(on_seen(&self.incident, &condition, &self.configured, at(now)))
    }

    /// A pass that does not see the condition.
    fn miss(&mut self, now: i64) -> String {
        self.take(on_absent(&self.incident, Resolution::Cleared, &self.configured, at(now)))
    }
}

#[test]
fn an_incident_is_announced_when_it_opens_escalates_and_ends() {
    let mut fixture = Fixture::stalled();
    assert_eq!(fixture.see(1, Stalled, false), "");
    assert_eq!([2, 3].map(|now| fixture.see(now, Stalled, true)), ["ESCALATED", ""]);
    assert_eq!([100, 999, 1000].map(|now| fixture.miss(now)), ["RESOLVED", "", "saved closed"]);
}

#[test]
fn one_that_flaps_must_stay_clear_before_it_is_resolved_again() {
    let mut fixture = Fixture::stalled();
    assert_eq!([fixture.miss(1), fixture.see(2, Stalled, true)], ["RESOLVED", "OPENED"]);
    assert_eq!([fixture.miss(3), fixture.see(4, Stalled, true)], ["saved", "saved"]);
    let ended = on_absent(&fixture.incident, Resolution::RunEnded, &fixture.configured, at(5));
    assert_eq!(ended.unwrap().event, Some(NoticeKind::Resolved));
    assert_eq!([100, 999, 1000].map(|now| fixture.miss(now)), ["saved", "", "RESOLVED closed"]);
}

#[test]
fn each_verdict_escalates_only_once() {
    let mut fixture = Fixture::stalled();
    let events = [Dead, Stalled, Dead].map(|verdict| fixture.see(1, verdict, false));
    assert_eq!(events, ["ESCALATED", "saved", "saved"]);
}

#[test]
fn a_loop_is_announced_when_two_passes_in_a_row_see_it() {
    let mut fixture = Fixture::new();
    assert_eq!([fixture.see(0, Looping, true), fixture.miss(1)], ["saved", "saved closed"]);
    let mut fixture = Fixture::new();
    assert_eq!([0, 1, 2].map(|now| fixture.see(now, Looping, true)), ["saved", "OPENED", ""]);
    assert!(!fixture.incident.is_flapping);
    assert_eq!([fixture.miss(3), fixture.see(4, Looping, true)], ["RESOLVED", "saved"]);
    assert_eq!(fixture.miss(5), "saved");
    assert_eq!([6, 7].map(|now| fixture.see(now, Looping, true)), ["saved", "OPENED"]);
}

#[test]
fn an_acknowledgement_silences_until_it_runs_out() {
    let mut fixture = Fixture::stalled();
    fixture.incident.ack =
        Some(Ack { until: at(10), actor: Actor::new("oncall"), reason: Note::new("known") });
    assert_eq!(fixture.see(8, Stalled, true), "");
    assert_eq!([9, 10, 11].map(|now| fixture.see(now, Dead, false)), ["saved", "ESCALATED", ""]);
}

#[test]
fn a_new_channel_alone_is_caught_up() {
    let (fixture, slack) = (Fixture::stalled(), Channel::new("slack"));
    let channels = [(slack.clone(), Alerting::Messages)].into();
    let update = on_seen(&fixture.incident, &seen(Stalled, false), &channels, at(1)).unwrap();
    assert_eq!((update.channels, update.is_logged), ([slack].into(), false));
    assert_eq!(update.incident.notified, ["command", "slack"].map(Channel::new).into());
}
