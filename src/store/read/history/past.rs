//! Reads what runs and their fleet are rebuilt from for a past moment. Unlike a read of the
//! present, these walk finished history.

use std::collections::{BTreeSet, HashSet};

use super::entries::{ACT_COLUMNS, act};
use crate::model::{
    Damage, Event, Facts, JSON_BYTES, Kind, Movements, PastWrite, Policies, Policy, Queue, Result,
    RunHistory, RunId, Seq, State, Time, Weight, note_movement,
};
use crate::store::Tx;
use crate::store::driver::value::Value;
use crate::store::driver::{MORE, more_while};
use crate::store::read::log::event;

impl Tx<'_> {
    /// A time in `runwatch_meta`.
    pub(in crate::store) fn meta_time(&self, name: &str) -> Option<Time> {
        Time::parse_stored(self.schema.meta.get(name)?)
    }

    /// Every run but those that were certainly done at `at`.
    pub fn maybe_live_at(&self, at: Time) -> Result<BTreeSet<RunId>> {
        let mut ids = BTreeSet::new();
        let sql = format!(
            "SELECT {} FROM {} r",
            self.all_bounded(&["r.run_id", "r.state", "r.updated_at", "r.progress_at"]),
            self.schema.runs.relation
        );
        self.scan(&sql, &[], |row| {
            let is_final = self.schema.state(&row[1]).valid().is_some_and(State::is_final);
            let changed_at = row[2].time().max(row[3].time());
            if !is_final || changed_at.is_none_or(|changed_at| changed_at > at) {
                ids.extend(row[0].name(RunId::new));
            }
            MORE
        })?;
        if self.schema.is_adopted() {
            self.scan("SELECT run_id, at FROM runwatch_audit", &[], |row| {
                if row[1].time() > Some(at) {
                    ids.extend(row[0].name(RunId::new));
                }
                MORE
            })?;
            ids.extend(self.unsettled_effects()?.into_keys());
        }
        Ok(ids)
    }

    pub fn history(&self, id: &RunId, at: Time) -> Result<RunHistory> {
        let mut history = RunHistory {
            id: id.clone(),
            keeps: self.schema.keeps,
            today: self.row(id)?.map(|run| run.facts),
            is_audited: self.meta_time("adopted_at").is_some_and(|adopted_at| adopted_at <= at),
            writes: Vec::new(),
            next_write: None,
            last_event: None,
            next_event: None,
            damage: None,
        };
        self.newest_events(id, None, |event| {
            match event.at.valid() {
                Some(recorded_at) if recorded_at <= at => history.last_event = Some(event),
                _ => history.next_event = Some(event.seq),
            }
            history.last_event.is_none()
        })?;
        if self.schema.is_adopted() {
            let sql = format!(
                "SELECT {ACT_COLUMNS}, image FROM runwatch_audit WHERE run_id = ?1 ORDER BY id"
            );
            self.scan(&sql, &[id.as_str().into()], |row| {
                if history.next_write.is_some() && row[1].time() > Some(at) {
                    return MORE;
                }
                match change(row) {
                    Ok(change) if change.at <= at => history.writes.push(change),
                    Ok(change) => history.next_write = Some(change),
                    Err(why) => {
                        let id = row[3].int().unwrap_or(0);
                        history.damage = Some(Damage::Audit { id, why });
                    }
                }
                MORE
            })?;
        }
        Ok(history)
    }

    /// Gives a run the tail of its log as it ended at `head`.
    pub fn read_log_from(&self, facts: &mut Facts, head: Seq, policy: &Policy) -> Result<()> {
        let (tail, mut count) = (&mut facts.log, 0);
        self.newest_events(&facts.row.id, Some(head), |event| {
            count += i64::from(event.seq > Seq(0));
            if !tail.is_settled(policy) {
                tail.push_older(event, policy);
            }
            true
        })?;
        tail.has_gap |= count < head.0;
        Ok(())
    }

    /// Goes back through a run's log for as long as `each` says.
    fn newest_events(
        &self,
        id: &RunId,
        head: Option<Seq>,
        mut each: impl FnMut(Event) -> bool,
    ) -> Result<()> {
        let Some(log) = &self.schema.log else { return Ok(()) };
        let seq = log.counter("p", "progress_seq");
        let (mut chosen, mut params) = self.dialect().id_is(log, "p", id);
        if let Some(head) = head {
            params.push(head.into());
            chosen += &format!(" AND {seq} <= ?{}", params.len());
        }
        let sql = format!(
            "SELECT {} FROM {} p WHERE {chosen} ORDER BY {seq} DESC",
            self.event_columns(log, JSON_BYTES),
            log.relation
        );
        self.scan(&sql, &params, |row| more_while(event(row).is_none_or(&mut each)))
    }

    /// Adds the movement, up to `at`, of the runs that are not `live`. Returns the times of the
    /// claims since the last movement, where claims are recorded.
    pub fn read_movements_at(
        &self,
        at: Time,
        policies: &Policies,
        live: &HashSet<&str>,
        movements: &mut Movements,
    ) -> Result<Option<Vec<Time>>> {
        let runs = &self.schema.runs.relation;
        let (queue, side) = (self.optional("queue"), self.side_join());
        let mut queries = Vec::new();
        let mut unlogged = String::new();
        if let Some(log) = &self.schema.log {
            let same_run = self.dialect().same_run(&self.schema.runs, log);
            queries.push(format!(
                "SELECT {} FROM {} p LEFT JOIN {runs} r ON {same_run} {side}",
                self.all_bounded(&["p.run_id", "p.recorded_at", "p.kind", &queue]),
                log.relation
            ));
            unlogged = format!(
                "AND NOT EXISTS (SELECT 1 FROM {} p WHERE {same_run} AND {} >= {})",
                log.relation,
                log.counter("p", "progress_seq"),
                self.schema.runs.counter("r", "progress_seq"),
            );
        }
        queries.push(format!(
            "SELECT {} FROM {runs} r {side} WHERE {} AND {} > 0 {unlogged}",
            self.all_bounded(&["r.run_id", "r.progress_at", "r.progress_kind", &queue]),
            self.state_is(State::Succeeded),
            self.schema.runs.counter("r", "progress_seq"),
        ));
        let mut logged = Vec::new();
        for sql in queries {
            self.scan(&sql, &[], |row| {
                let Some(time) = row[1].time().filter(|time| *time <= at) else { return MORE };
                let (kind, queue) = (row[2].name(Kind::from), row[3].name(Queue::new));
                if kind.as_ref().is_some_and(Kind::is_claim) {
                    logged.push(time);
                }
                let is_work =
                    |kind: Kind| kind.weight(&policies.get(queue.as_ref(), None)) == Weight::Work;
                if !live.contains(&*row[0].text().unwrap_or_default()) && kind.is_none_or(is_work) {
                    note_movement(movements, queue, time);
                }
                MORE
            })?;
        }
        if self.meta_time("adopted_at").is_none_or(|adopted_at| adopted_at > at) {
            return Ok(Some(logged).filter(|claims| !claims.is_empty()));
        }
        let moved_at = movements.values().max().copied();
        let mut audited = Vec::new();
        let sql = "SELECT at FROM runwatch_audit WHERE action IN ('claim', 'sql_claim')";
        self.scan(sql, &[], |row| {
            audited.extend(row[0].time().filter(|time| Some(*time) >= moved_at && *time <= at));
            MORE
        })?;
        logged.retain(|time| Some(*time) >= moved_at);
        Ok(Some(if logged.len() > audited.len() { logged } else { audited }))
    }
}

fn change(row: &[Value]) -> Result<PastWrite, String> {
    Ok(PastWrite {
        at: row[1].time().ok_or("its time cannot be read")?,
        seq: Seq(row[2].int().unwrap_or(0)),
        act: act(row),
        effect: row[13].parsed().transpose().map_err(|error| error.to_string())?,
        image: row[14].parsed().transpose().map_err(|error| error.to_string())?,
    })
}
