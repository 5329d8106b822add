//! Reads when runs arrived and ended, from their rows alone.

use super::keyed::TAIL;
use crate::model::*;
use crate::store::driver::more_while;
use crate::store::driver::value::Value;
use crate::store::schema::columns::PARENT;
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
                let mut if_among = |run: FinishedRun| {
                    if among.admits(run.queue.as_ref()) {
                        each(run)
                    }
                };
                self.ended_where(chosen, keys, "", &mut if_among).map(|_| true)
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

    /// Gives `each` at least the runs that ended from `at` on, and the newest [`TAIL`] whenever
    /// they ended.
    pub fn ended_since(&self, at: Time, mut each: impl FnMut(FinishedRun)) -> Result<()> {
        if !self.has_recent() {
            return self.ended(RunSelection::All, None, each).map(drop);
        }
        let mut count = 0;
        self.by_recent_keys(None, &mut |chosen, keys| {
            let mut is_late = false;
            self.ended_where(chosen, keys, "", &mut |run| {
                is_late |= run.at >= Some(at);
                each(run)
            })?;
            count += keys.len();
            Ok(is_late || count < TAIL)
        })
        .map(drop)
    }

    /// Gives `each` the finished runs that match `condition`, and returns the number of rows.
    /// `rest` is any ORDER BY and LIMIT.
    fn ended_where(
        &self,
        condition: &str,
        params: &[Value],
        rest: &str,
        each: &mut dyn FnMut(FinishedRun),
    ) -> Result<usize> {
        let runs = &self.schema.runs;
        let state_at = if self.schema.is_adopted() { "x.state_at" } else { "NULL" };
        let [queue, parent] = ["queue", PARENT].map(|name| self.optional(name));
        let [progress_at, updated_at] =
            ["progress_at", "updated_at"].map(|name| runs.select("r", name));
        let columns =
            self.bounded(&["r.run_id", "r.state", &queue, &updated_at, &progress_at, &parent]);
        let (from, is_final) = (self.tracked_from(), self.state_is(State::is_final));
        let sql = format!(
            "SELECT {columns}, {state_at} FROM {from} WHERE {condition} AND {is_final} {rest}"
        );
        let rows = self.driver.all(&sql, params, |row: &[Value; 7]| {
            let [id, state, queue, updated_at, progress_at, parent, state_at] = row;
            let at = [state_at, updated_at, progress_at].into_iter().find_map(Value::time);
            if let Some((id, state)) = id.name(RunId::new).zip(self.schema.state(state).valid()) {
                let (queue, parent) = (queue.name(Queue::new), parent.name(RunId::new));
                each(FinishedRun { id, queue, state, at, parent });
            }
        })?;
        Ok(rows.len())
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
