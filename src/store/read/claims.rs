//! What a claim needs: the runs on offer, their payloads, and how often each was tried.

use crate::model::Action;
use crate::model::Detail;
use crate::model::Facts;
use crate::model::Queue;
use crate::model::Result;
use crate::model::RunId;
use crate::model::Seq;
use crate::model::State;
use crate::model::Stored;
use crate::model::Time;
use crate::store::Tx;
use crate::store::driver::MORE;
use crate::store::driver::more_while;
use crate::store::driver::value::Value;

/// A claim chooses among this many of the oldest runs that are due.
const CANDIDATES: usize = 128;

impl Tx<'_> {
    /// Due runs, the one that was left alone longest first, so that a run that keeps failing
    /// goes to the back and starves no other.
    pub fn claimable(&self, queue: Option<&Queue>, now: Time) -> Result<Vec<RunId>> {
        let runs = &self.schema.runs;
        let in_queue = queue
            .map(|_| format!("AND CAST({} AS TEXT) = ?1", self.optional("queue")))
            .unwrap_or_default();
        let order = self
            .dialect()
            .arrival(runs, "r", "updated_at")
            .map(|order| format!("ORDER BY {order}"));
        let sql = format!(
            "SELECT r.run_id, r.updated_at, {} FROM {} {} WHERE {} AND {} {in_queue} AND NOT EXISTS \
             (SELECT 1 FROM runwatch_effects e WHERE e.run_id = CAST(r.run_id AS TEXT) AND e.unsettled = 1 AND e.status = 'open') {}",
            self.optional("not_before"),
            self.live_from(),
            self.side_join(),
            self.is_live(),
            self.state_is(State::Queued),
            order.unwrap_or_default(),
        );
        let params: Vec<Value> = queue.iter().map(|queue| queue.as_str().into()).collect();
        let mut due = Vec::new();
        self.scan(&sql, &params, |row| {
            let not_before = row[2].stamp();
            if not_before.valid() <= Some(now) && !matches!(not_before, Stored::Invalid(_)) {
                due.extend(row[0].name(RunId::new).map(|id| (row[1].time(), id)));
            }
            more_while(due.len() < CANDIDATES)
        })?;
        due.sort_by_key(|(updated_at, _)| *updated_at);
        Ok(due.into_iter().map(|(_, id)| id).collect())
    }

    pub fn payload(&self, run: &RunId) -> Result<Option<Detail>> {
        let sql = "SELECT payload FROM runwatch_payloads WHERE run_id = ?1";
        Ok(self.first(sql, &[run.as_str().into()], |row| row[0].detail())?.flatten())
    }

    pub fn put_payload(&self, run: &RunId, payload: Option<&Detail>) -> Result<()> {
        match payload {
            Some(payload) => self.upsert(
                "runwatch_payloads",
                1,
                &[("run_id", run.as_str().into()), ("payload", payload.as_json().into())],
            ),
            None => self
                .execute("DELETE FROM runwatch_payloads WHERE run_id = ?1", &[run.as_str().into()])
                .map(drop),
        }
    }

    /// Counts claims and recoveries back to the last boundary or `resume`. Needs the log read.
    pub(in crate::store) fn read_tally(&self, facts: &mut Facts) -> Result<()> {
        let since = boundary_seq(facts);
        // Each claim raises the token, so none can follow a boundary that the token precedes.
        if facts.changes.claims == 0 && facts.record.ended.is_none()
            || facts.changes.token_seq.is_some_and(|seq| seq < since)
        {
            return Ok(());
        }
        let sql = "SELECT action FROM runwatch_audit WHERE run_id = ?1 AND seq >= ?2 \
                   AND action IN ('claim', 'sql_claim', 'recover', 'resume', 'enqueue') ORDER BY seq DESC, id DESC";
        let tally = &mut facts.tally;
        self.scan(sql, &[facts.row.id.as_str().into(), since.into()], |row| {
            match row[0].text().and_then(|action| action.parse().ok()) {
                Some(Action::Claim | Action::SqlClaim) => tally.claims += 1,
                Some(Action::Recover) => tally.recoveries += 1,
                _ => return more_while(false),
            }
            MORE
        })
    }
}

/// The sequence from which claims count.
pub fn boundary_seq(facts: &Facts) -> Seq {
    let logged =
        facts.log.boundary.iter().chain(&facts.record.row_boundary).map(|event| event.seq).max();
    let by_row = Some(facts.seq()).filter(|seq| !facts.keeps.log && Some(*seq) > facts.log.head);
    logged.max(by_row).unwrap_or_default()
}
