//! The watchdogs' record of themselves.

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;

use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::tx::Tx;

/// The parts of a watchdog's memory, stored apart because they change at different rates.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum StatePart {
    #[strum(serialize = "sightings")]
    Observations,
    #[strum(serialize = "census")]
    ProgressSample,
    #[strum(serialize = "watch")]
    WatchPeriod,
    Sources,
    Scope,
}

const SCOPE_PREFIX: &str = "scope:";

/// Whose memory a part is.
#[derive(Clone, Copy)]
pub enum StateOwner<'a> {
    /// Every watchdog of the database.
    All,
    Scope(&'a WatchScope),
    /// The first release kept all by name.
    Named(&'a str),
}

impl StateOwner<'_> {
    fn name(self) -> String {
        match self {
            Self::All => "*".to_owned(),
            Self::Scope(scope) => format!("{SCOPE_PREFIX}{}", scope.0),
            Self::Named(name) => name.to_owned(),
        }
    }
}

impl Tx<'_> {
    pub fn ticks(&self) -> Result<Vec<Tick>> {
        if !self.schema.is_adopted() {
            return Ok(self.in_watchdog_state(|tx| tx.ticks()).unwrap_or_default());
        }
        let sql = "SELECT name, interval_ms, last_tick_at, watching_since, stopped_at FROM runwatch_watchdogs ORDER BY name";
        let prefix = self.own_name("");
        let ticks = self.driver.all(
            sql,
            &[],
            |[name, interval, last_tick_at, watching_since, stopped_at]| {
                Some(Tick {
                    name: name.string().strip_prefix(&prefix)?.to_owned(),
                    interval_s: Span::millis(interval.count()),
                    // A tick that cannot be read is no sign of life.
                    last_tick_at: last_tick_at.time().unwrap_or(Time::from_millis(0)),
                    watching_since: watching_since.time().unwrap_or(Time::MAX),
                    stopped_at: stopped_at.time(),
                })
            },
        )?;
        Ok(ticks.into_iter().flatten().collect())
    }

    pub fn state(&self) -> Result<SourceState> {
        Ok(SourceState {
            watch: self.state_part(StateOwner::All, StatePart::WatchPeriod)?,
            observations: self
                .state_part(StateOwner::All, StatePart::Observations)?
                .unwrap_or_default(),
            sample: self.state_part(StateOwner::All, StatePart::ProgressSample)?,
        })
    }

    pub fn scopes(&self) -> Result<BTreeMap<WatchScope, ScopeRecord>> {
        let sql = "SELECT watchdog, record FROM runwatch_memories WHERE part = ?1";
        let records =
            self.driver.all(sql, &[<&str>::from(StatePart::Scope).into()], |[name, record]| {
                Some((
                    WatchScope(name.string().strip_prefix(SCOPE_PREFIX)?.to_owned()),
                    record.parsed()?.ok()?,
                ))
            })?;
        Ok(records.into_iter().flatten().collect())
    }

    pub fn put_tick(&self, tick: &Tick) -> Result<()> {
        let values = [
            ("name", self.own_name(&tick.name).into()),
            ("interval_ms", tick.interval_s.as_millis().into()),
            ("last_tick_at", tick.last_tick_at.into()),
            ("watching_since", tick.watching_since.into()),
            ("stopped_at", tick.stopped_at.into()),
        ];
        self.driver.upsert("runwatch_watchdogs", 1, &values)
    }

    /// `None` where it cannot be read too: to have forgotten only makes a watchdog more careful.
    pub fn state_part<T: DeserializeOwned>(
        &self,
        ownership: StateOwner,
        part: StatePart,
    ) -> Result<Option<T>> {
        let sql = "SELECT record FROM runwatch_memories WHERE watchdog = ?1 AND part = ?2";
        let params = [self.own_name(&ownership.name()).into(), <&str>::from(part).into()];
        self.driver.first(sql, &params, |[record]| record.parsed()?.ok())
    }

    pub fn put_state_part(
        &self,
        ownership: StateOwner,
        part: StatePart,
        record: &impl Serialize,
    ) -> Result<()> {
        let values = [
            ("watchdog", self.own_name(&ownership.name()).into()),
            ("part", <&str>::from(part).into()),
            ("record", Value::json(record)),
        ];
        self.driver.upsert("runwatch_memories", 2, &values)
    }

    /// Whether there was such a watchdog.
    pub fn forget_watchdog(&self, name: &str) -> Result<bool> {
        let states = self.driver.execute(
            "DELETE FROM runwatch_memories WHERE watchdog = ?1",
            &[self.own_name(name).into()],
        )?;
        Ok(states
            + self.driver.execute(
                "DELETE FROM runwatch_watchdogs WHERE name = ?1",
                &[self.own_name(name).into()],
            )?
            > 0)
    }
}
