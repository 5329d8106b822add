//! What a claim needs: the runs on offer, and their payloads.

use crate::model::*;
use crate::store::driver::more_while;
use crate::store::driver::value::Value;
use crate::store::schema::QUEUE_INDEX;
use crate::store::schema::columns::{EFFECTS, RUNS};
use crate::store::tx::Tx;

/// A claim chooses among this many of the oldest runs that are due.
const CANDIDATES: usize = 128;

impl Tx<'_> {
    /// The oldest QUEUED runs that have no open effect and pass `on_offer`, each with its `updated_at`.
    pub fn queued(
        &self,
        queue: Option<&Queue>,
        on_offer: impl Fn(Option<&Queue>, &StoredTime) -> bool,
    ) -> Result<Vec<(Option<Time>, RunId)>> {
        let in_queue = queue.map(|_| format!("AND CAST({} AS TEXT) = ?1", self.optional("queue")));
        let order = self.dialect().arrival(&self.schema.runs, "r", "updated_at");
        let params: Vec<Value> = queue.iter().map(|queue| queue.as_str().into()).collect();
        let (effects, mut due) = (self.records().rows(EFFECTS), Vec::new());
        let mut read = |from: &str, range: &str, order: Option<&str>| {
            let sql = format!(
                "SELECT r.run_id, r.updated_at, {}, {} FROM {from} {} WHERE {} AND {range} AND {} {} AND NOT EXISTS \
                 (SELECT 1 FROM {effects} e WHERE e.run_id = CAST(r.run_id AS TEXT) AND e.unsettled = 1 AND e.status = 'open') {}",
                self.optional("not_before"),
                self.optional("queue"),
                self.tracking_join(),
                self.is_live(),
                self.state_is(|state| state == State::Queued),
                in_queue.as_deref().unwrap_or_default(),
                order.map(|order| format!("ORDER BY {order}")).unwrap_or_default(),
            );
            let most = due.len() + CANDIDATES;
            self.driver.scan(&sql, &params, |[id, updated_at, not_before, queue]| {
                let is_on_offer = || on_offer(queue.name(Queue::new).as_ref(), &not_before.stamp());
                let id = id.name(RunId::new).filter(|_| is_on_offer());
                due.extend(id.map(|id| (updated_at.time(), id)));
                more_while(due.len() < most)
            })?;
            Ok::<_, Error>(due.len() == most)
        };
        // A requeued run keeps its rowid but gets a new `updated_at`, so a long queue is read in both orders.
        let is_by_time = self.dialect().is_postgres() && order.is_some();
        for (index, range) in self.dialect().state_ranges(State::Queued).iter().enumerate() {
            let (live, is_indexed) = (self.live_from(), index == 0 && self.schema.has_queue_index);
            if read(&live, range, order.as_deref())? && !is_by_time {
                let from = if is_indexed {
                    format!("{RUNS} r {}", self.dialect().use_index(QUEUE_INDEX))
                } else {
                    live
                };
                read(&from, range, Some("r.updated_at"))?;
            }
        }
        Ok(due)
    }

    pub fn payload(&self, run: &RunId) -> Result<Option<Detail>> {
        let sql = "SELECT payload FROM runwatch_payloads WHERE run_id = ?1";
        self.driver.first(sql, &[run.as_str().into()], |[payload]| payload.detail())
    }
}
