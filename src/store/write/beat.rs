//! Writes a beat, into whatever shape the owner gave `heartbeats`.

use crate::model::*;
use crate::store::driver::more_while;
use crate::store::driver::value::Value;
use crate::store::schema::columns::{BEATS, BeatCells};
use crate::store::tx::Tx;

/// How far back a worker's last sequence is looked for.
const SEARCHED_ROWS: usize = 1000;

impl Tx<'_> {
    /// The worker's last heartbeat sequence in this incarnation. `None` matches heartbeats that have no incarnation.
    pub fn last_beat_seq(
        &self,
        worker: &WorkerId,
        incarnation: Option<&Incarnation>,
    ) -> Result<Option<i64>> {
        let Some(beats) = &self.schema.beats else { return Ok(None) };
        let newest_first = self.dialect().newest_first(beats, "b", "ts").unwrap_or_default();
        let is_separate = self.has_separate_incarnation_table();
        let (table, order, incarnation_column) = match incarnation {
            Some(_) if is_separate => {
                ("runwatch_beats", "ORDER BY b.id DESC".into(), "b.incarnation")
            }
            None if is_separate => (beats.relation.as_str(), newest_first, "NULL"),
            _ => (beats.relation.as_str(), newest_first, "b.incarnation"),
        };
        // Where time gives the order, two beats may share a second.
        let order = if order.is_empty() { "ORDER BY".to_owned() } else { order + "," };
        // The limit stops a new incarnation's first heartbeat from scanning all of the worker's earlier ones.
        let sql = format!(
            "SELECT b.seq, {incarnation_column} FROM {table} b WHERE b.worker_id = ?1 {order} b.seq DESC NULLS LAST LIMIT {SEARCHED_ROWS}"
        );
        let mut last = None;
        self.driver.scan(&sql, &[worker.as_str().into()], |[seq, stored]| {
            last = seq.int().filter(|_| stored.name(Incarnation::new).as_ref() == incarnation);
            more_while(last.is_none())
        })?;
        Ok(last)
    }

    pub fn put_beat(&self, beat: &Beat) -> Result<()> {
        let Some(beats) = &self.schema.beats else { return Ok(()) };
        let seq = match beat.seq {
            None if beats.is_not_null("seq") => {
                self.last_beat_seq(&beat.worker, beat.incarnation.as_ref())?.or(Some(0))
            }
            seq => seq,
        };
        let cells = |ts, seq: Option<i64>| BeatCells {
            worker_id: beat.worker.as_str().into(),
            ts,
            seq: seq.into(),
            state: beat.state.as_deref().or(beats.is_not_null("state").then_some("")).into(),
            incarnation: Value::shown(beat.incarnation.as_ref()),
            interval_s: beat.interval.map_or(Value::Null, |it| Value::Real(it.as_seconds())),
        };
        if beat.incarnation.is_some() && self.has_separate_incarnation_table() {
            self.driver.insert("runwatch_beats", &cells(beat.at.into(), beat.seq).named(), "")?;
        }
        let public = cells(self.formats()?.time(BEATS, "ts", beat.at), seq);
        let update = [&public.worker_id, &public.ts, &public.seq, &public.state].map(Value::owned);
        let mut values = public.named();
        // A NULL is left out, so that the owner's default applies.
        values.retain(|(name, value)| beats.has(name) && *value != Value::Null);
        if self.driver.insert(BEATS, &values, "ON CONFLICT DO NOTHING")? == 0 {
            // The owner's unique key allows one row for each worker, or one for each worker and sequence.
            let sql = "UPDATE heartbeats SET ts = ?2, seq = coalesce(?3, seq), state = ?4 WHERE worker_id = ?1 AND (seq = ?3 \
                       OR (SELECT count(*) FROM (SELECT 1 FROM heartbeats WHERE worker_id = ?1 LIMIT 2) some_rows) = 1)";
            self.driver.execute(sql, &update)?;
        }
        Ok(())
    }
}
