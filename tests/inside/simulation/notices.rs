//! The invariants about notices. Like the model, this file uses nothing of runwatch's: it takes the notices
//! out of the outbox, as a receiver would.

use super::sql::Sql;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::model::Runs;

pub const STALL_AFTER: i64 = 120;

/// What a receiver knows from the notices that it has got.
#[derive(Default)]
pub struct Notices {
    /// The key of each incident that has been announced and not resolved, by its run or its finding.
    open: BTreeMap<String, String>,
    /// For each run, an upper bound on every time that was written to it.
    changed_by: BTreeMap<String, i64>,
    /// The runs that a watchdog has changed without announcing it yet.
    unannounced: BTreeSet<String>,
    /// The runs to which an operator has given more time.
    extended: BTreeSet<String>,
}

impl Notices {
    pub fn note_change(&mut self, id: &str, latest: i64, by_watchdog: bool) {
        self.changed_by.insert(id.to_owned(), latest);
        self.unannounced.extend(by_watchdog.then(|| id.to_owned()));
    }

    /// Whether a run needed attention when a pass began, and has not changed since.
    fn lasts(&self, id: &str, saw: &Runs, runs: &Runs, now: i64) -> bool {
        let Some(run) = runs.get(id).filter(|run| saw[id] == **run) else { return false };
        let is_working = run.may_be_held() && run.state != "BLOCKED" && !self.extended.contains(id);
        run.state == "UNKNOWN" || (is_working && now - self.changed_by[id] > STALL_AFTER)
    }

    /// Checks the notices of a pass that began with the runs `saw`, and returns their events.
    pub fn check(
        &mut self,
        sql: &Sql,
        saw: &Runs,
        runs: &Runs,
        now: i64,
        is_whole: bool,
    ) -> Vec<String> {
        let taken =
            sql.rows("DELETE FROM runwatch_outbox WHERE channel = 'webhook' RETURNING id, notice");
        let notices: BTreeMap<i64, String> =
            taken.into_iter().map(|[id, notice]| (id.parse().unwrap(), notice)).collect();
        self.extended = sql
            .column("SELECT run_id FROM runwatch_audit WHERE action = 'extend'")
            .into_iter()
            .collect();
        let mut events = Vec::new();
        for notice in notices.values().map(|text| serde_json::from_str::<Value>(text).unwrap()) {
            let text = |name: &str| notice[name].as_str().unwrap_or_default().to_owned();
            let is_of_run = !notice["run_id"].is_null() && notice["code"] != "effect_conflict";
            let subject = if is_of_run {
                text("run_id")
            } else {
                text("code") + &text("run_id") + &text("about")
            };
            let key = Some(text("key"));
            match &*text("event") {
                "opened" => assert_eq!(
                    self.open.insert(subject.clone(), text("key")),
                    None,
                    "one incident is opened once: {notice}"
                ),
                "escalated" => assert_eq!(
                    self.open.get(&subject),
                    key.as_ref(),
                    "one incident has one key: {notice}"
                ),
                "resolved" => {
                    assert_eq!(
                        self.open.remove(&subject),
                        key,
                        "one incident has one key: {notice}"
                    );
                    assert!(
                        !self.lasts(&subject, saw, runs, now),
                        "no incident is resolved while it lasts: {notice}"
                    );
                }
                _ => {}
            }
            if notice["did"].is_array() {
                self.unannounced.remove(&subject);
            }
            events.push(text("event"));
        }
        if is_whole {
            assert!(self.unannounced.is_empty(), "no act goes unannounced: {:?}", self.unannounced);
            let is_told = |id: &str| {
                self.open.contains_key(id)
                    || (self.open.contains_key("mass_silence") && runs[id].may_be_held())
            };
            let unannounced: Vec<_> =
                runs.keys().filter(|id| self.lasts(id, saw, runs, now) && !is_told(id)).collect();
            assert!(
                unannounced.is_empty(),
                "every incident that lasts is announced: {unannounced:?}, of {:?}",
                self.open
            );
        }
        events
    }
}
