//! Reads when runs arrived and ended, from their rows alone.

use std::collections::{BTreeMap, BTreeSet};

use super::keyed::TAIL;
use crate::model::*;
use crate::store::driver::more_while;
use crate::store::driver::value::Value;
use crate::store::schema::columns::{CANCELLED_BY_ENGINE, DispatchCells, PARENT};
use crate::store::sql_text::listed;
use crate::store::tx::Tx;

/// Which runs to read when listing finished runs or creation times: all, one queue's, or one run.
#[derive(Clone, Copy)]
pub enum RunSelection<'a> {
    All,
    /// `None` for the runs that have no queue.
    Queue(Option<&'a Queue>),
    Run(&'a RunId),
}

impl RunSelection<'_> {
    fn admits(self, queue: Option<&Queue>) -> bool {
        !matches!(self, Self::Queue(wanted) if wanted != queue)
    }
}

/// The number of cells that are selected for a finished run.
const WIDTH: usize = 12 + DispatchCells::WIDTH;

impl Tx<'_> {
    /// Gives `each` the finished runs: the newest `most` if the table has a cheap order, or else
    /// all. Returns false if some may have been left out.
    pub fn ended(
        &self,
        among: RunSelection,
        most: Option<usize>,
        mut each: impl FnMut(FinishedRun),
    ) -> Result<bool> {
        if self.has_recent() && !matches!(among, RunSelection::Run(_)) {
            return self.by_recent_keys(most.map(|most| most.min(TAIL)), &mut |chosen, keys| {
                let runs = self.ended_batch(chosen, keys)?.into_iter();
                runs.filter(|run| among.admits(run.queue.as_ref())).for_each(&mut each);
                Ok(true)
            });
        }
        let runs = &self.schema.runs;
        let order = self.dialect().newest_first(runs, "r", "updated_at");
        let limit = most.filter(|_| order.is_some());
        let order = order.unwrap_or_default();
        let rest = limit.map_or(order.clone(), |most| format!("{order} LIMIT {most}"));
        let (is_among, params) = self.is_among(among);
        Ok(Some(self.ended_where(&is_among, &params, &rest, &mut each)?) != limit)
    }

    /// Gives `each` at least the runs that ended from `at` on. A mapping's `recent` query also gives the newest
    /// [`TAIL`], whenever they ended.
    pub fn ended_since(&self, at: Time, mut each: impl FnMut(FinishedRun)) -> Result<()> {
        if self.has_recent() {
            self.listed_since(&self.schema.mapping.recent, at, &mut each)
        } else if self.schema.is_adopted() {
            self.audited_since(at, &State::FINAL, &mut each)
        } else {
            self.ended(RunSelection::All, None, each).map(drop)
        }
    }

    /// Gives `each` at least the runs that failed or were cancelled from `at` on.
    pub fn unsuccessful_since(&self, at: Time, mut each: impl FnMut(FinishedRun)) -> Result<()> {
        const STATES: [State; 2] = [State::Failed, State::Cancelled];
        let Mapping { failed, recent, .. } = &self.schema.mapping;
        if let Some(query) = [failed, recent].into_iter().find(|query| query.is_some()) {
            self.listed_since(query, at, &mut each)
        } else if self.schema.is_adopted() {
            self.audited_since(at, &STATES, &mut each)
        } else {
            let is_unsuccessful = self.state_is(|state| STATES.contains(&state));
            self.ended_where(&is_unsuccessful, &[], "", &mut each).map(drop)
        }
    }

    /// Gives `each` at least the runs of an adopted database that reached one of `states` from `at` on.
    fn audited_since(
        &self,
        at: Time,
        states: &[State],
        each: &mut dyn FnMut(FinishedRun),
    ) -> Result<()> {
        let mut ids = self.audited_endings(at, states)?;
        // The audit log has nothing from before `init`.
        if !self.is_audited(at) {
            ids.extend(self.updated_since(at, states)?);
        }
        self.ended_among(&ids, each)
    }

    /// The runs in one of `states` whose rows have changed from `at` on, by a search from the table's newest row.
    fn updated_since(&self, at: Time, states: &[State]) -> Result<Vec<RunId>> {
        let (runs, dialect) = (&self.schema.runs, self.dialect());
        let (fits, time) =
            (self.state_is(|it| states.contains(&it)), self.bounded(&["r.updated_at"]));
        let order = dialect.newest_first(runs, "r", "updated_at");
        let searched = match dialect.time_key(runs, "r", "updated_at") {
            Some(key) => format!("{key} >= '{at}' AND {fits}"),
            None => self.state_is(State::is_final),
        };
        let sql = format!(
            "SELECT CASE WHEN {fits} THEN r.run_id END, {time} FROM {} r WHERE {searched} {}",
            runs.relation,
            order.as_deref().unwrap_or_default()
        );
        let (mut ids, mut old_rows) = (Vec::new(), 0);
        self.driver.scan(&sql, &[], |[id, updated_at]| {
            let is_old = updated_at.time().is_some_and(|updated_at| updated_at < at);
            old_rows = if is_old { old_rows + 1 } else { 0 };
            ids.extend(id.name(RunId::new).filter(|_| !is_old));
            more_while(old_rows < OLD_ROWS_IN_A_ROW || order.is_none())
        })?;
        Ok(ids)
    }

    /// Reads the runs that a mapping's `query` lists, newest first, until they ended before `at`.
    fn listed_since(
        &self,
        query: &Option<Sql>,
        at: Time,
        each: &mut dyn FnMut(FinishedRun),
    ) -> Result<()> {
        self.by_pages(query, TAIL, None, &mut |chosen, keys| {
            let runs = self.ended_batch(chosen, keys)?;
            let is_late = runs.iter().any(|run| run.at >= Some(at));
            runs.into_iter().for_each(&mut *each);
            Ok(is_late)
        })
        .map(drop)
    }

    /// The finished runs among one batch of a mapping's `keys`, which `chosen` selects.
    fn ended_batch(&self, chosen: &str, keys: &[Value]) -> Result<Vec<FinishedRun>> {
        if let Some(runs) = self.newest_ended.get(keys) {
            return Ok(runs);
        }
        let mut runs = Vec::new();
        self.ended_where(chosen, keys, "", &mut |run| runs.push(run))?;
        self.newest_ended.keep(keys, &runs, TAIL);
        Ok(runs)
    }

    /// Gives `each` those of the runs `ids` that have finished.
    pub fn ended_among(&self, ids: &[RunId], each: &mut dyn FnMut(FinishedRun)) -> Result<()> {
        self.by_ids(&self.schema.runs, "r", ids, &mut |chosen, keys| {
            self.ended_where(chosen, keys, "", each).map(|_| true)
        })
    }

    /// Gives `each` the finished runs that match `condition`, and returns the number of rows.
    /// `rest` is any ORDER BY and LIMIT.
    pub(super) fn ended_where(
        &self,
        condition: &str,
        params: &[Value],
        rest: &str,
        each: &mut dyn FnMut(FinishedRun),
    ) -> Result<usize> {
        let sql = self.select_ended(condition, rest);
        let give = |row: &[Value; WIDTH]| self.finished_run(row).into_iter().for_each(&mut *each);
        Ok(self.driver.all(&sql, params, give)?.len())
    }

    pub(super) fn select_ended(&self, condition: &str, rest: &str) -> String {
        let runs = &self.schema.runs;
        let state_at = if self.schema.is_adopted() { "x.state_at" } else { "NULL" };
        let optional = ["queue", PARENT, "created_at", "not_before", "leased_at"];
        let own = ["run_id", "state", "updated_at", "progress_at", "heartbeat_at"];
        let columns = own.map(|name| runs.select("r", name)).into_iter();
        let columns = columns.chain(optional.map(|name| self.optional(name)));
        let columns = listed(columns.map(|column| self.dialect().bounded(&column)));
        let by_engine = self.reported(CANCELLED_BY_ENGINE);
        let dispatch = DispatchCells::select(|name| self.reported(name));
        let (from, is_final) = (self.tracked_from(), self.state_is(State::is_final));
        format!(
            "SELECT {columns}, {state_at}, {by_engine}, {dispatch} FROM {from} WHERE {condition} AND {is_final} {rest}"
        )
    }

    /// Decodes a row of `select_ended`.
    pub(super) fn finished_run(&self, row: &[Value; WIDTH]) -> Option<FinishedRun> {
        let [id, state, updated_at, progress_at, heartbeat_at, optional @ ..] = row;
        let [queue, parent, created_at, not_before, leased_at, rest @ ..] = optional;
        let [state_at, by_engine, dispatch @ ..] = rest;
        Some(FinishedRun {
            id: id.name(RunId::new)?,
            state: self.schema.state(state).valid()?,
            queue: queue.name(Queue::new),
            at: [state_at, updated_at, progress_at].into_iter().find_map(Value::time),
            parent: parent.name(RunId::new),
            dispatch: DispatchCells::take(&mut dispatch.iter()).read(),
            due_at: created_at.time().max(not_before.time()),
            started_at: leased_at.time(),
            is_cancelled_by_engine: by_engine.is_true(),
            heartbeat_at: heartbeat_at.time(),
        })
    }

    /// Those of the runs in `ends` whose newest event is dated after the time given there.
    pub fn logged_after(&self, ends: &BTreeMap<RunId, Time>) -> Result<BTreeSet<RunId>> {
        let mut found = BTreeSet::new();
        let Some(log) = &self.schema.log else { return Ok(found) };
        let (columns, seq) =
            (self.bounded(&["p.run_id", "p.recorded_at"]), log.counter("p", "progress_seq"));
        self.by_ids(log, "p", &Vec::from_iter(ends.keys().cloned()), &mut |chosen, keys| {
            let events = &log.relation;
            let heads = format!("SELECT p.run_id, max({seq}) AS head FROM {events} p WHERE {chosen} GROUP BY p.run_id");
            // A join does not narrow a mapping's query, which would then be run for all of history.
            let narrowed = if self.schema.is_mapped() { chosen } else { "1 = 1" };
            let sql = format!(
                "SELECT {columns} FROM ({heads}) h CROSS JOIN {events} p WHERE p.run_id = h.run_id AND {seq} = h.head AND {narrowed}"
            );
            let newest =
                self.driver.all(&sql, keys, |[id, at]| (RunId::new(id.string()), at.time()))?;
            let is_after =
                |(id, at): &(RunId, Option<Time>)| ends.get(id).is_some_and(|end| *at > Some(*end));
            found.extend(newest.into_iter().filter(is_after).map(|(id, _)| id));
            Ok(true)
        })?;
        Ok(found)
    }

    /// Gives `each` every run's `created_at`, or else its `updated_at`, roughly newest first, until
    /// it returns false.
    pub fn arrivals(&self, among: RunSelection, mut each: impl FnMut(Time) -> bool) -> Result<()> {
        let runs = &self.schema.runs;
        let order = self.dialect().newest_first(runs, "r", "updated_at").unwrap_or_default();
        let [created_at, queue] = ["created_at", "queue"].map(|name| self.optional(name));
        let columns = self.bounded(&[&created_at, &runs.select("r", "updated_at"), &queue]);
        let from = self.tracked_from();
        let mut wants_more = true;
        let mut read = |condition: &str, params: &[Value]| {
            let sql = format!("SELECT {columns} FROM {from} WHERE {condition} {order}");
            self.driver.scan(&sql, params, |[created_at, updated_at, queue]| {
                let is_among = among.admits(queue.name(Queue::new).as_ref());
                let at = created_at.time().or(updated_at.time()).filter(|_| is_among);
                wants_more &= at.is_none_or(&mut each);
                more_while(wants_more)
            })?;
            Ok(wants_more)
        };
        if self.has_recent() && self.by_live_keys(&mut read)? {
            return self.by_recent_keys(None, &mut read).map(drop);
        }
        let (is_among, params) = self.is_among(among);
        read(&is_among, &params).map(drop)
    }

    fn is_among<'a>(&self, among: RunSelection<'a>) -> (String, Vec<Value<'a>>) {
        let queue = match among {
            RunSelection::All => return ("1 = 1".to_owned(), Vec::new()),
            RunSelection::Run(id) => return self.run_is(id),
            RunSelection::Queue(queue) => queue,
        };
        let test = format!("coalesce(CAST({} AS TEXT), '') = ?1", self.optional("queue"));
        (test, vec![queue.map_or("", Queue::as_str).into()])
    }
}
