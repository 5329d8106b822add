//! Reads side effects. The unnamed effect is stored under the empty key.

use std::collections::BTreeMap;

use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::tx::Tx;

fn parsed(record: &Value) -> Result<Effect, Damage> {
    let effect = record.parsed().ok_or_else(|| Damage::Effect("NULL".into()))?;
    effect.map_err(|error| Damage::Effect(error.to_string().into()))
}

impl Tx<'_> {
    /// Of one run, or of all.
    pub fn unsettled_effects(
        &self,
        run: Option<&RunId>,
    ) -> Result<BTreeMap<RunId, Vec<Result<Effect, Damage>>>> {
        let mut effects: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let params: Vec<Value> = run.iter().map(|id| id.as_str().into()).collect();
        let chosen = if run.is_some() { "AND run_id = ?1" } else { "" };
        let sql =
            format!("SELECT run_id, record FROM runwatch_effects WHERE unsettled = 1 {chosen}");
        if self.schema.is_adopted() {
            self.driver.all(&sql, &params, |[id, record]| {
                effects.entry(RunId::new(id.string())).or_default().push(parsed(record))
            })?;
        }
        Ok(effects)
    }

    /// The effects that a command may be about, settled or not.
    pub fn chosen_effects(
        &self,
        run: &RunId,
        choice: &EffectChoice,
    ) -> Result<Vec<Result<Effect, Damage>>> {
        // A ledger gives all of a run's at once.
        if !self.schema.is_adopted() {
            return Ok(Vec::new());
        }
        let (rest, key) = match choice {
            EffectChoice::Key(key) => ("AND effect_key = ?2", Some(key.as_str())),
            EffectChoice::Unnamed => ("AND effect_key = ?2", Some("")),
            // A few are enough to tell whether there is only one.
            EffectChoice::Only => ("ORDER BY effect_key LIMIT 5", None),
        };
        let params: Vec<_> = [run.as_str()].into_iter().chain(key).map(Value::from).collect();
        let sql = format!("SELECT record FROM runwatch_effects WHERE run_id = ?1 {rest}");
        self.driver.all(&sql, &params, |[record]| parsed(record))
    }

    /// The effect with `key` that the run recorded, or all of its effects.
    pub fn effects_of(
        &self,
        run: &RunId,
        key: Option<&EffectKey>,
    ) -> Result<Vec<Result<Effect, Damage>>> {
        if let Some(key) = key {
            return self.chosen_effects(run, &EffectChoice::Key(key.clone()));
        }
        let sql = "SELECT record FROM runwatch_effects WHERE run_id = ?1";
        self.driver.all(sql, &[run.as_str().into()], |[record]| parsed(record))
    }
}
