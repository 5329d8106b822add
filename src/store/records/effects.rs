//! Reads and writes side effects. A run's unnamed effect is stored under the empty key.

use std::collections::BTreeMap;

use super::{Records, of_run};
use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::schema::columns::EFFECTS;

/// One run's side effects as read from the database. One that cannot be parsed is given as damage to that run.
type Effects = Vec<Result<Effect, Damage>>;
/// The side effects read from the database, grouped by run.
type EffectsByRun = BTreeMap<RunId, Effects>;

fn parsed(record: &Value) -> Result<Effect, Damage> {
    let effect = record.parsed().ok_or_else(|| Damage::Effect("NULL".into()))?;
    effect.map_err(|error| Damage::Effect(error.to_string().into()))
}

impl Records<'_> {
    /// The effects that are open or in conflict, of one run or of all.
    pub fn unsettled_effects(&self, run: Option<&RunId>) -> Result<EffectsByRun> {
        self.effects_where("unsettled = 1", run)
    }

    /// The effects for which the SQL `filter` holds, of one run or of all.
    pub(super) fn effects_where(&self, filter: &str, run: Option<&RunId>) -> Result<EffectsByRun> {
        let mut effects = EffectsByRun::new();
        let (chosen, params) = of_run(run);
        let rows = self.rows(EFFECTS);
        let sql = format!("SELECT run_id, record FROM {rows} e WHERE {filter} AND {chosen}");
        self.driver.all(&sql, &params, |[id, record]| {
            effects.entry(RunId::new(id.string())).or_default().push(parsed(record))
        })?;
        Ok(effects)
    }

    /// The effects that a command may be about, settled or not.
    pub fn chosen_effects(&self, run: &RunId, choice: &EffectChoice) -> Result<Effects> {
        let (rest, key) = match choice {
            EffectChoice::Key(key) => ("AND effect_key = ?2", Some(key.as_str())),
            EffectChoice::Unnamed => ("AND effect_key = ?2", Some("")),
            // A few are enough to tell whether there is only one.
            EffectChoice::Only => ("ORDER BY effect_key LIMIT 5", None),
        };
        let params: Vec<_> = [run.as_str()].into_iter().chain(key).map(Value::from).collect();
        let sql = format!("SELECT record FROM {} e WHERE run_id = ?1 {rest}", self.rows(EFFECTS));
        self.driver.all(&sql, &params, |[record]| parsed(record))
    }

    /// The effect with `key` that the run recorded, or all of its effects.
    pub fn effects_of(&self, run: &RunId, key: Option<&EffectKey>) -> Result<Effects> {
        match key {
            Some(key) => self.chosen_effects(run, &EffectChoice::Key(key.clone())),
            None => Ok(self.effects_where("1 = 1", Some(run))?.into_values().flatten().collect()),
        }
    }

    /// Adds or replaces an effect. The caller holds the run's lock.
    pub(in crate::store) fn put_effect(&self, run: &RunId, effect: &Effect) -> Result<()> {
        let values = [
            ("source", self.source.into()),
            ("run_id", run.as_str().into()),
            ("effect_key", effect.key.as_ref().map_or("", EffectKey::as_str).into()),
            ("status", <&str>::from(effect.status).into()),
            ("unsettled", i64::from(effect.is_unsettled()).into()),
            ("record", Value::json(effect)),
        ];
        // An upsert must name the table's key, which includes `source` only in a ledger.
        let table = self.table(EFFECTS);
        let update = format!(
            "UPDATE {table} SET status = ?4, unsettled = ?5, record = ?6 \
             WHERE source = ?1 AND run_id = ?2 AND effect_key = ?3"
        );
        if self.driver.execute(&update, &values.each_ref().map(|(_, value)| value.borrowed()))? == 0
        {
            self.driver.insert(&table, &values, "")?;
        }
        Ok(())
    }
}
