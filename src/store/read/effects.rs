//! Reads and writes side effects. The unnamed effect is stored under the empty key.

use std::collections::HashMap;

use crate::model::{Damage, Effect, EffectChoice, EffectKey, Facts, Result, RunId};
use crate::store::Tx;
use crate::store::driver::value::Value;

/// An effect, or why its record cannot be read.
type Parsed = Result<Effect, Damage>;

fn parsed(cell: &Value) -> Parsed {
    let effect = cell
        .parsed()
        .ok_or_else(|| "NULL".to_owned())
        .and_then(|effect| effect.map_err(|error| error.to_string()));
    effect.map_err(Damage::Effect)
}

pub fn attach(facts: &mut Facts, effects: Vec<Parsed>) {
    for effect in effects {
        match effect {
            Ok(effect) if facts.effect(effect.key.as_ref()).is_some() => {}
            Ok(effect) => facts.effects.push(effect),
            Err(damage) => facts.damage = Some(damage),
        }
    }
    facts.effects.sort_by(|a, b| (a.began_at, &a.key).cmp(&(b.began_at, &b.key)));
}

impl Tx<'_> {
    pub(in crate::store) fn unsettled_effects(&self) -> Result<HashMap<RunId, Vec<Parsed>>> {
        let mut effects: HashMap<_, Vec<_>> = HashMap::new();
        if self.schema.is_adopted() {
            self.all(
                "SELECT run_id, record FROM runwatch_effects WHERE unsettled = 1",
                &[],
                |row| {
                    effects
                        .entry(RunId::new(row[0].text().unwrap_or_default()))
                        .or_default()
                        .push(parsed(&row[1]));
                },
            )?;
        }
        Ok(effects)
    }

    /// Adds the run's unsettled effects.
    pub fn read_effects(&self, facts: &mut Facts) -> Result<()> {
        self.add_effects(facts, "AND unsettled = 1", None)
    }

    /// Adds the effect that a command is about, though it be settled.
    pub fn read_chosen_effect(&self, facts: &mut Facts, choice: &EffectChoice) -> Result<()> {
        match choice {
            EffectChoice::Key(key) => {
                self.add_effects(facts, "AND effect_key = ?2", Some(key.as_str()))
            }
            EffectChoice::Unnamed => self.add_effects(facts, "AND effect_key = ?2", Some("")),
            // A few are enough to tell whether there is only one.
            EffectChoice::Only if facts.effects.is_empty() => {
                self.add_effects(facts, "ORDER BY effect_key LIMIT 5", None)
            }
            EffectChoice::Only => Ok(()),
        }
    }

    fn add_effects(&self, facts: &mut Facts, rest: &str, key: Option<&str>) -> Result<()> {
        if !self.schema.is_adopted() {
            return Ok(());
        }
        let params: Vec<Value> =
            [Some(facts.row.id.as_str()), key].into_iter().flatten().map(Value::from).collect();
        let effects = self.all(
            &format!("SELECT record FROM runwatch_effects WHERE run_id = ?1 {rest}"),
            &params,
            |row| parsed(&row[0]),
        )?;
        attach(facts, effects);
        Ok(())
    }

    pub fn applied_effects(&self, run: &RunId) -> Result<Vec<EffectKey>> {
        let sql = "SELECT effect_key FROM runwatch_effects WHERE run_id = ?1 AND status = 'applied' ORDER BY effect_key";
        Ok(self
            .all(sql, &[run.as_str().into()], |row| row[0].name(EffectKey::new))?
            .into_iter()
            .flatten()
            .collect())
    }

    pub(in crate::store) fn put_effect(&self, run: &RunId, effect: &Effect) -> Result<()> {
        let status: &str = effect.status.into();
        self.upsert(
            "runwatch_effects",
            2,
            &[
                ("run_id", run.as_str().into()),
                ("effect_key", effect.key.as_ref().map_or("", EffectKey::as_str).into()),
                ("status", status.into()),
                ("unsettled", i64::from(effect.is_unsettled()).into()),
                ("record", Value::json(effect)),
            ],
        )
    }
}
