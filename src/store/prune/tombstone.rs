//! Writes and reads what is left of a pruned run: one row of `runwatch_runs` with no token and no state.

use serde::{Deserialize, Serialize};

use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::prune::PruneMark;
use crate::store::read::runs::LoadedRun;
use crate::store::schema::columns::{self, TrackingCells};
use crate::store::tx::Tx;

/// The JSON that `prune` leaves in `runwatch_runs` for a deleted run, so that its id is known to have been used.
#[derive(Serialize, Deserialize)]
struct TombstoneRecord {
    pruned: Tombstone,
}

impl Tx<'_> {
    /// Builds the run's tombstone. Call it before the run's payload is removed.
    pub(super) fn tombstone_of(&self, facts: &Facts) -> Result<Tombstone> {
        Ok(Tombstone {
            state: facts.state(),
            ended_at: facts.ended_at(),
            queue: facts.row.queue.clone(),
            parent: facts.row.parent.clone(),
            payload_digest: payload_digest(self.payload(&facts.row.id)?.as_ref()),
            retry_of: facts.record.retry_of.as_deref().cloned(),
        })
    }

    pub(super) fn put_tombstone(&self, facts: &Facts, pruned: Tombstone) -> Result<()> {
        let tracking = TrackingCells {
            top_token: facts.changes.top_token.max(facts.token()).into(),
            record: Value::json(&TombstoneRecord { pruned }),
            ..TrackingCells::default()
        };
        let mut values = vec![("run_id", facts.row.id.as_str().into())];
        values.extend(tracking.named());
        values.extend(columns::optional().into_iter().map(|name| (name, Value::Null)));
        self.driver.upsert("runwatch_runs", 1, &values)
    }

    pub fn row_or_pruned(&self, id: &RunId) -> Result<Option<LoadedRun>> {
        self.row(id)?.map_or_else(|| self.pruned(id), |run| Ok(Some(run)))
    }

    /// Rebuilds a pruned run from its tombstone. Call it only for an id that has no row.
    pub fn pruned(&self, id: &RunId) -> Result<Option<LoadedRun>> {
        if !self.schema.is_adopted() || self.prune_mark(PruneMark::RunsPruned)?.is_none() {
            return Ok(None);
        }
        // The row of a run that its owner deleted keeps its token or its count of claims.
        let sql = format!(
            "SELECT run_id, top_token, record FROM runwatch_runs \
             WHERE {} = ?1 AND state IS NULL AND token IS NULL AND claims IS NULL",
            self.rules()?.id_key.as_deref().unwrap_or("run_id")
        );
        self.driver.first(&sql, &[id.as_str().into()], |[id, top_token, record]| {
            let stored = record.parsed::<TombstoneRecord>().and_then(Result::ok);
            let tombstone = stored.map(|record| record.pruned).unwrap_or_default();
            let mut run = self.without_row(&RunId::new(id.string()));
            let facts = &mut *run.facts;
            facts.changes.top_token = Token(top_token.count());
            facts.changes.state_at = tombstone.ended_at;
            facts.row.token = Stored::Valid(facts.changes.top_token);
            facts.row.state = tombstone.state.into();
            facts.row.updated_at = tombstone.ended_at.into();
            facts.row.queue.clone_from(&tombstone.queue);
            facts.row.parent.clone_from(&tombstone.parent);
            facts.record.to_mut().retry_of = tombstone.retry_of.clone().map(Box::new);
            facts.pruned = Some(Box::new(tombstone));
            Some(run)
        })
    }
}
