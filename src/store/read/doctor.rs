//! Reads the schema, every run against its log, and every recorded change of token.

pub mod sample;
pub mod storage;

use super::runs::OPTIONAL;
use crate::model::{
    Action, Cases, Result, RowCounts, SchemaFacts, State, Stored, Time, TokenHistory, excerpt,
};
use crate::store::Tx;
use crate::store::driver::MORE;
use crate::store::driver::value::Value;
use crate::store::prune::{count, shown};
use crate::store::schema::{BEATS, LOG, migrations};

impl Tx<'_> {
    pub fn shape(&self) -> Result<SchemaFacts> {
        let schema = self.schema;
        let mut dropped = Cases::default();
        if schema.access.can_write() {
            let names = self.driver.names()?;
            let mut expected = migrations::after(0, self.dialect());
            if let (Some(log), Some(beats)) = (&schema.log, &schema.beats) {
                expected.extend(self.dialect().indexes_and_triggers(&schema.runs, log, beats));
            }
            let expected = expected.iter().map(|addition| &*addition.name).chain([LOG, BEATS]);
            dropped = expected.filter(|name| !names.iter().any(|known| known == name)).collect();
        }
        Ok(SchemaFacts {
            keeps: schema.keeps,

            lacking_columns: OPTIONAL.into_iter().filter(|name| !schema.runs.has(name)).collect(),
            dropped,
        })
    }

    pub fn counts(&self, now: Time) -> Result<RowCounts> {
        let runs = &self.schema.runs;
        let mut counts = RowCounts::default();
        let log = self.schema.log.as_ref().filter(|_| self.schema.keeps.log);
        let (logged, join) = match log {
            Some(log) => {
                let seq = log.counter("p", "progress_seq");
                let join = format!(
                    "LEFT JOIN (SELECT p.run_id, max({seq}) AS head, count(*) AS events, count(DISTINCT {seq}) AS places \
                     FROM {} p WHERE {seq} > 0 GROUP BY p.run_id) p ON {}",
                    log.relation,
                    self.dialect().same_run(runs, log)
                );
                ("p.head, p.events, p.places", join)
            }
            None => ("NULL, NULL, NULL", String::new()),
        };
        let own = ["run_id", "state", "progress_seq", "lease_token", "progress_at", "updated_at"];
        let own = own.map(|name| self.bounded(&runs.select("r", name))).join(", ");
        self.scan(
            &format!("SELECT {own}, {logged} FROM {} r {join}", runs.relation),
            &[],
            |row| {
                self.note_row(&mut counts, row, now);
                if log.is_some() {
                    note_log(&mut counts, row);
                }
                MORE
            },
        )?;
        let sql = format!(
            "SELECT r.run_id FROM {} r GROUP BY r.run_id HAVING count(*) > 1",
            runs.relation
        );
        self.all(&sql, &[], |row| counts.twins.add(shown(&row[0])))?;
        Ok(counts)
    }

    fn note_row(&self, counts: &mut RowCounts, row: &[Value], now: Time) {
        let with = |what: &str, cell: &Value| {
            format!("{} ({what} {})", shown(&row[0]), excerpt(&shown(cell), 40))
        };
        let is_garbled = |cell: &Value| cell.stored(cell.int()).invalid().is_some();
        counts.runs += 1;
        let state = self.schema.state(&row[1]).valid();
        if state.is_none() || row[0] == Value::Null {
            counts.unreadable.add(with("state", &row[1]));
        } else if is_garbled(&row[2]) {
            counts.unreadable.add(with("progress_seq", &row[2]));
        }
        if is_garbled(&row[3]) {
            counts.bad_tokens.add(with("token", &row[3]));
        } else if row[3] == Value::Null && state.is_some_and(State::is_working) {
            counts.no_token.add(shown(&row[0]));
        }
        for (name, cell) in [("progress_at", &row[4]), ("updated_at", &row[5])] {
            match cell.stamp() {
                Stored::Invalid(_) => counts.bad_times.add(with(name, cell)),
                Stored::Valid(at) if at.is_future(now) => counts.future_times.add(with(name, cell)),
                Stored::Valid(_) | Stored::Missing => {}
            }
        }
    }

    pub fn token_history(&self) -> Result<TokenHistory> {
        let mut history = TokenHistory::default();
        if !self.schema.is_adopted() {
            return Ok(history);
        }
        let sql = "SELECT run_id, action, state_before, state_after, token_before, token_after FROM runwatch_audit \
                   WHERE action IN ('claim', 'refused', 'sql_insert', 'sql_claim', 'sql_change') ORDER BY id";
        self.scan(sql, &[], |row| {
            let action = row[1].text().and_then(|action| action.parse().ok());
            let (before, after) = (row[4].int(), row[5].int());
            match action {
                Some(Action::Claim) => history.claims += 1,
                Some(Action::SqlClaim) => history.plain_claims += 1,
                Some(Action::Refused) => history.refusals += 1,
                _ => {}
            }
            let (from, to) =
                (self.schema.state(&row[2]).valid(), self.schema.state(&row[3]).valid());
            let was_unheld = matches!(from, Some(State::Queued | State::Paused | State::Unknown));
            if action != Some(Action::Refused) && after.is_some() && after < before {
                history.went_back.add(format_args!(
                    "{} ({} to {})",
                    shown(&row[0]),
                    shown(&row[4]),
                    shown(&row[5])
                ));
            } else if action == Some(Action::SqlChange)
                && was_unheld
                && to.is_some_and(State::is_working)
            {
                history.unraised.add(shown(&row[0]));
            }
            MORE
        })?;
        // A token that was set to NULL, or a row that was deleted, hides the step back from the log.
        let token = self.schema.runs.counter("r", "lease_token");
        let sql = format!(
            "SELECT r.run_id, x.top_token, r.lease_token FROM {} {} WHERE {} AND {token} < x.top_token \
             AND NOT EXISTS (SELECT 1 FROM runwatch_audit a WHERE a.run_id = x.run_id AND a.token_after < a.token_before)",
            self.live_from(),
            self.side_join(),
            self.is_live(),
        );
        self.all(&sql, &[], |row| {
            history.went_back.add(format_args!(
                "{} ({} to {})",
                shown(&row[0]),
                shown(&row[1]),
                shown(&row[2])
            ));
        })?;
        Ok(history)
    }
}

fn note_log(counts: &mut RowCounts, row: &[Value]) {
    let (seq, head, events, places) =
        (count(&row[2]), count(&row[6]), count(&row[7]), count(&row[8]));
    let id = || shown(&row[0]);
    counts.events += events;
    if seq != head {
        let cases = if seq > head { &mut counts.log_behind } else { &mut counts.log_ahead };
        cases.add(format_args!("{} (row {seq}, log {head})", id()));
    }
    if places < head {
        counts.gaps.add(format_args!("{} ({} of {head} missing)", id(), head - places));
    }
    if places < events {
        counts.repeats.add(id());
    }
}
