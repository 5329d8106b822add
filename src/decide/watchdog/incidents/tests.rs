use super::*;
use crate::decide::scene::at;
use crate::model::Verdict::{Dead, Looping, Stalled};

fn seen(verdict: Verdict, needs_person: bool) -> Condition {
    Condition {
        run_id: Some(RunId::new("r")),
        needs_person,
        ..Condition::new(ConditionCode::Run(verdict), String::new())
    }
}

struct Desk {
    incident: Incident,
    audience: Audience,
}

impl Desk {
    fn new() -> Self {
        let incident = blank(&seen(Stalled, false), None, &WatchScope(String::new()), true, at(0));
        Self { incident, audience: [(Channel::new(Channel::COMMAND), ChannelKind::Command)].into() }
    }

    fn stalled() -> Self {
        let mut desk = Self::new();
        assert_eq!(desk.see(0, Stalled, false), "OPENED");
        desk
    }

    /// The update as its turn, or else as `saved`, and whether it closes.
    fn take(&mut self, update: Option<Update>) -> String {
        let Some(update) = update else { return String::new() };
        assert_eq!(update.turn.is_some(), update.is_news && !update.channels.is_empty());
        assert_eq!(update.incident.key(), self.incident.key());
        self.incident = update.incident;
        update.turn.map_or("saved".to_owned(), |turn| turn.to_string())
            + if update.is_closed { " closed" } else { "" }
    }

    fn see(&mut self, now: i64, verdict: Verdict, needs_person: bool) -> String {
        let condition = Condition {
            boundary_seq: (verdict == Looping).then_some(Seq(now)),
            ..seen(verdict, needs_person)
        };
        self.take(persist(&self.incident, &condition, &self.audience, at(now)))
    }

    fn miss(&mut self, now: i64) -> String {
        self.take(end(&self.incident, Ending::Well, &self.audience, at(now)))
    }
}

#[test]
fn an_incident_is_told_when_it_opens_escalates_and_ends() {
    let mut desk = Desk::stalled();
    assert_eq!(
        [desk.see(1, Stalled, false), desk.see(2, Stalled, true), desk.see(3, Stalled, true)],
        ["", "ESCALATED", ""]
    );
    assert_eq!([100, 999, 1000].map(|now| desk.miss(now)), ["RESOLVED", "", "saved closed"]);
}

#[test]
fn one_that_flaps_must_stay_clear_before_it_is_resolved_again() {
    let mut desk = Desk::stalled();
    let turns =
        [desk.miss(1), desk.see(2, Stalled, true), desk.miss(3), desk.see(4, Stalled, true)];
    assert_eq!(turns, ["RESOLVED", "OPENED", "saved", "saved"]);
    assert_eq!(
        end(&desk.incident, Ending::Final, &desk.audience, at(5)).unwrap().turn,
        Some(NoticeKind::Resolved)
    );
    assert_eq!([100, 999, 1000].map(|now| desk.miss(now)), ["saved", "", "RESOLVED closed"]);
}

#[test]
fn each_verdict_escalates_only_once() {
    let mut desk = Desk::stalled();
    assert_eq!(
        [Dead, Stalled, Dead].map(|verdict| desk.see(1, verdict, false)),
        ["ESCALATED", "saved", "saved"]
    );
}

#[test]
fn a_loop_is_told_when_two_passes_in_a_row_see_it() {
    let mut desk = Desk::new();
    assert_eq!([desk.see(0, Looping, true), desk.miss(1)], ["saved", "saved closed"]);
    let mut desk = Desk::new();
    assert_eq!([0, 1, 2].map(|now| desk.see(now, Looping, true)), ["saved", "OPENED", ""]);
    assert!(!desk.incident.is_flapping);
    let turns = [
        desk.miss(3),
        desk.see(4, Looping, true),
        desk.miss(5),
        desk.see(6, Looping, true),
        desk.see(7, Looping, true),
    ];
    assert_eq!(turns, ["RESOLVED", "saved", "saved", "saved", "OPENED"]);
}

#[test]
fn an_acknowledgement_silences_until_it_runs_out() {
    let mut desk = Desk::stalled();
    desk.incident.ack =
        Some(Ack { until: at(10), actor: Actor::new("oncall"), reason: Note::new("known") });
    let turns = [
        desk.see(8, Stalled, true),
        desk.see(9, Dead, false),
        desk.see(10, Dead, false),
        desk.see(11, Dead, false),
    ];
    assert_eq!(turns, ["", "saved", "ESCALATED", ""]);
}

#[test]
fn a_new_channel_alone_is_caught_up() {
    let (desk, slack) = (Desk::stalled(), Channel::new("slack"));
    let update = persist(
        &desk.incident,
        &seen(Stalled, false),
        &[(slack.clone(), ChannelKind::Slack)].into(),
        at(1),
    )
    .unwrap();
    assert_eq!((update.channels, update.is_news), ([slack].into(), false));
    let stored = serde_json::to_value(&update.incident).unwrap();
    assert_eq!(
        [&stored["told"], &stored["told_receivers"]],
        [&serde_json::json!(["command"]), &serde_json::json!(["slack"])]
    );
}
