//! The watchdogs' record of themselves.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::Result;
use crate::model::RunId;
use crate::model::Span;
use crate::model::Tick;
use crate::model::Time;
use crate::store::Tx;
use crate::store::driver::value::Value;

const LATE_ROWS: usize = 2000;

/// The parts of a watchdog's memory, stored apart because they change at different rates.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum MemoryPart {
    Sightings,
    Census,
    Sources,
}

impl Tx<'_> {
    pub fn ticks(&self) -> Result<Vec<Tick>> {
        if !self.schema.is_adopted() {
            return Ok(Vec::new());
        }
        let sql = "SELECT name, interval_ms, last_tick_at, watching_since, stopped_at FROM runwatch_watchdogs ORDER BY name";
        self.all(sql, &[], |row| Tick {
            name: row[0].text().unwrap_or_default().into_owned(),
            interval_s: Span::millis(row[1].int().unwrap_or(0)),
            // A tick that cannot be read is no sign of life.
            last_tick_at: row[2].time().unwrap_or(Time::from_millis(0)),
            watching_since: row[3].time().unwrap_or(Time::MAX),
            stopped_at: row[4].time(),
        })
    }

    pub fn put_tick(&self, tick: &Tick) -> Result<()> {
        let values = [
            ("name", tick.name.as_str().into()),
            ("interval_ms", tick.interval_s.as_millis().into()),
            ("last_tick_at", tick.last_tick_at.into()),
            ("watching_since", tick.watching_since.into()),
            ("stopped_at", tick.stopped_at.into()),
        ];
        self.upsert("runwatch_watchdogs", 1, &values)
    }

    /// `None` where it cannot be read too: to have forgotten only makes a watchdog more careful.
    pub fn recall<T: DeserializeOwned>(
        &self,
        watchdog: &str,
        part: MemoryPart,
    ) -> Result<Option<T>> {
        let sql = "SELECT record FROM runwatch_memories WHERE watchdog = ?1 AND part = ?2";
        Ok(self
            .first(sql, &[watchdog.into(), <&str>::from(part).into()], |row| row[0].parsed()?.ok())?
            .flatten())
    }

    pub fn remember(
        &self,
        watchdog: &str,
        part: MemoryPart,
        record: &impl Serialize,
    ) -> Result<()> {
        let values = [
            ("watchdog", watchdog.into()),
            ("part", <&str>::from(part).into()),
            ("record", Value::json(record)),
        ];
        self.upsert("runwatch_memories", 2, &values)
    }

    /// Whether there was such a watchdog.
    pub fn forget_watchdog(&self, name: &str) -> Result<bool> {
        let memories =
            self.execute("DELETE FROM runwatch_memories WHERE watchdog = ?1", &[name.into()])?;
        Ok(memories
            + self.execute("DELETE FROM runwatch_watchdogs WHERE name = ?1", &[name.into()])?
            > 0)
    }

    /// Runs that an operator ended lately. They are no longer live, but their processes may be.
    pub fn lately_ended(&self) -> Result<Vec<RunId>> {
        let sql = format!(
            "SELECT DISTINCT run_id FROM (SELECT run_id, action, state_after FROM runwatch_audit ORDER BY id DESC LIMIT {LATE_ROWS}) newest \
             WHERE action IN ('cancel', 'reconcile') AND state_after IN ('CANCELLED', 'FAILED', 'SUCCEEDED')"
        );
        Ok(self.all(&sql, &[], |row| row[0].name(RunId::new))?.into_iter().flatten().collect())
    }
}
