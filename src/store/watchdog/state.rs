//! Watchdogs' ticks, what they have observed of each source, and the sources of each scope.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::schema::v1::watchdog::{SCOPES, SOURCE_STATES, TICKS};
use crate::store::tx::Tx;

/// One part of what watchdogs save about a source between passes. Each has a row, as they change at different rates.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum StatePart {
    Observations,
    ProgressSample,
    WatchPeriod,
}

impl Tx<'_> {
    pub fn ticks(&self) -> Result<Vec<Tick>> {
        if !self.schema.is_adopted() {
            return Ok(self.in_watchdog_state(|tx| tx.ticks()).unwrap_or_default());
        }
        let sql = format!(
            "SELECT name, interval_ms, last_tick_at, watching_since, stopped_at FROM {} t WHERE source = ?1 ORDER BY name",
            self.relation(&TICKS)
        );
        self.driver.all(&sql, &[self.source.into()], |[name, interval, at, since, stopped]| {
            Tick {
                name: name.string(),
                interval_s: Span::millis(interval.count()),
                // A tick whose time cannot be read does not show that its watchdog is alive.
                last_tick_at: at.time().unwrap_or(Time::from_millis(0)),
                watching_since: since.time().unwrap_or(Time::MAX),
                stopped_at: stopped.time(),
            }
        })
    }

    pub fn put_tick(&self, tick: &Tick) -> Result<()> {
        let values = [
            ("source", self.source.into()),
            ("name", tick.name.as_str().into()),
            ("interval_ms", tick.interval_s.as_millis().into()),
            ("last_tick_at", tick.last_tick_at.into()),
            ("watching_since", tick.watching_since.into()),
            ("stopped_at", tick.stopped_at.into()),
        ];
        self.driver.upsert(TICKS.name, 2, &values)
    }

    /// Deletes a watchdog's tick, and returns whether it had one.
    pub fn forget_watchdog(&self, name: &str) -> Result<bool> {
        let sql = "DELETE FROM runwatch_ticks WHERE source = ?1 AND name = ?2";
        Ok(self.driver.execute(sql, &[self.source.into(), name.into()])? > 0)
    }

    pub fn source_state(&self) -> Result<SourceState> {
        Ok(SourceState {
            watch: self.state_part(StatePart::WatchPeriod)?,
            observations: self.state_part(StatePart::Observations)?.unwrap_or_default(),
            sample: self.state_part(StatePart::ProgressSample)?,
        })
    }

    /// A damaged part reads as missing. That is safe, since a watchdog then waits longer before it acts.
    fn state_part<T: DeserializeOwned>(&self, part: StatePart) -> Result<Option<T>> {
        let table = self.relation(&SOURCE_STATES);
        let sql = format!("SELECT record FROM {table} s WHERE source = ?1 AND part = '{part}'");
        self.driver.first(&sql, &[self.source.into()], |[record]| record.parsed()?.ok())
    }

    pub fn put_state_part(&self, part: StatePart, record: &impl Serialize) -> Result<()> {
        let values = [
            ("source", self.source.into()),
            ("part", part.to_string().into()),
            ("record", Value::json(record)),
        ];
        self.driver.upsert(SOURCE_STATES.name, 2, &values)
    }

    pub fn scopes(&self) -> Result<BTreeMap<WatchScope, ScopeRecord>> {
        let sql = format!("SELECT scope, record FROM {} s", self.relation(&SCOPES));
        let records = self.driver.all(&sql, &[], |[scope, record]| {
            Some((WatchScope(scope.string()), record.parsed()?.ok()?))
        })?;
        Ok(records.into_iter().flatten().collect())
    }

    pub fn put_scope_record(&self, scope: &WatchScope, record: &ScopeRecord) -> Result<()> {
        let values = [("scope", scope.0.as_str().into()), ("record", Value::json(record))];
        self.driver.upsert(SCOPES.name, 1, &values)
    }

    pub(super) fn known_sources(&self, scope: &WatchScope) -> Result<Option<BTreeSet<SourceName>>> {
        let sql =
            format!("SELECT known_sources FROM {} s WHERE scope = ?1", self.relation(&SCOPES));
        self.driver.first(&sql, &[scope.0.as_str().into()], |[list]| list.parsed()?.ok())
    }

    pub fn put_known_sources(
        &self,
        scope: &WatchScope,
        names: &BTreeSet<SourceName>,
    ) -> Result<()> {
        let values = [("scope", scope.0.as_str().into()), ("known_sources", Value::json(names))];
        self.driver.upsert(SCOPES.name, 1, &values)
    }
}
