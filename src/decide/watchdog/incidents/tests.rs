use std::collections::BTreeSet;

use super::{Seen, update};
use crate::decide::scene::*;
use crate::model::Channel::{Command, Webhook};
use crate::model::Verdict::{Dead, Stalled};
use crate::model::*;

fn seen(code: ConditionCode, run: &str, needs_person: bool) -> Seen {
    let condition = Condition {
        label: None,
        code,
        source: None,
        run_id: Some(RunId::new(run)),
        boundary_seq: None,
        about: None,
        message: String::new(),
        needs_person,
        next: vec![],
    };
    (condition, None)
}

fn stalled(needs_person: bool) -> [Seen; 1] {
    [seen(ConditionCode::Run(Stalled), "r", needs_person)]
}

struct Desk {
    open: Vec<Incident>,
    channels: BTreeSet<Channel>,
}

impl Desk {
    fn with(seen: &[Seen]) -> Self {
        let mut desk = Self { open: vec![], channels: [Command].into() };
        assert_eq!(desk.pass(0, seen), "OPENED");
        desk
    }

    /// Each update as its turn, or else as `saved`, and whether it closes.
    fn pass(&mut self, now: i64, seen: &[Seen]) -> String {
        let mut words = Vec::new();
        for update in update(self.open.clone(), seen, |_| true, &self.channels, at(now)) {
            self.open.retain(|other| other.subject() != update.incident.subject());
            assert_eq!(update.turn.is_some(), update.is_news);
            assert_eq!(update.turn.is_some(), update.channels == self.channels);
            words.push(update.turn.map_or("saved".to_owned(), |turn| turn.to_string()));
            match update.is_closed {
                true => words.push("closed".to_owned()),
                false => self.open.push(update.incident),
            }
        }
        words.join(" ")
    }

    fn ack(&mut self, until: i64) {
        let (actor, reason) = (Actor::new("oncall"), Note::new("known"));
        self.open[0].ack = Some(Ack { until: at(until), actor, reason });
    }
}

#[test]
fn an_incident_is_told_when_it_opens_escalates_and_ends() {
    let mut desk = Desk::with(&stalled(false));
    assert_eq!(desk.pass(1, &stalled(false)), "");
    assert_eq!(desk.pass(2, &stalled(true)), "ESCALATED");
    assert_eq!(desk.pass(3, &stalled(true)), "");
    assert!(update(desk.open.clone(), &[], |_| false, &desk.channels, at(4)).is_empty());
    assert_eq!(desk.pass(100, &[]), "RESOLVED");
    assert_eq!(desk.pass(999, &[]), "");
    assert_eq!(desk.pass(1000, &[]), "saved closed");
}

#[test]
fn one_that_flaps_must_stay_clear_before_it_is_resolved_again() {
    let mut desk = Desk::with(&stalled(false));
    assert_eq!(desk.pass(1, &[]), "RESOLVED");
    assert_eq!(desk.pass(2, &stalled(true)), "OPENED");
    assert_eq!(desk.pass(3, &[]), "saved");
    assert_eq!(desk.pass(4, &stalled(true)), "saved");
    assert_eq!(desk.pass(100, &[]), "saved");
    assert_eq!(desk.pass(999, &[]), "");
    assert_eq!(desk.pass(1000, &[]), "RESOLVED closed");
}

#[test]
fn only_new_trouble_of_the_same_run_takes_over_an_open_incident() {
    let dead = |run| [seen(ConditionCode::Run(Dead), run, false)];
    assert_eq!(Desk::with(&stalled(false)).pass(1, &dead("r")), "saved closed ESCALATED");
    assert_eq!(Desk::with(&stalled(false)).pass(1, &dead("s")), "OPENED RESOLVED");
    let unread = |name| [seen(ConditionCode::SourceUnreadable, name, true)];
    assert_eq!(Desk::with(&unread("r")).pass(1, &unread("s")), "OPENED RESOLVED");
    let mut desk = Desk::with(&stalled(false));
    desk.pass(1, &[]);
    assert_eq!(desk.pass(2, &dead("r")), "OPENED");
    let mut desk = Desk::with(&stalled(false));
    desk.ack(10);
    assert_eq!(desk.pass(9, &dead("r")), "saved closed saved");
}

#[test]
fn an_acknowledgement_silences_until_it_runs_out() {
    let mut desk = Desk::with(&stalled(false));
    desk.ack(10);
    assert_eq!(desk.pass(9, &stalled(true)), "");
    assert_eq!(desk.pass(10, &stalled(false)), "ESCALATED");
    assert_eq!(desk.pass(11, &stalled(false)), "");
}

#[test]
fn a_new_channel_alone_is_caught_up() {
    let desk = Desk::with(&stalled(false));
    let updates = update(desk.open, &stalled(false), |_| true, &[Webhook].into(), at(1));
    assert_eq!((&updates[0].channels, updates[0].is_news), (&[Webhook].into(), false));
    assert_eq!(updates[0].incident.told, [Command, Webhook].into());
}
