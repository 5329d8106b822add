//! The rows of `runwatch_policy`, which both the policy and the migration write.

use crate::model::*;
use crate::store::driver::Driver;
use crate::store::driver::value::Value;

/// A row of `runwatch_policy`: one change of one policy key.
#[derive(serde::Deserialize)]
pub struct PolicyRow {
    pub at: Option<Time>,
    pub actor: Option<String>,
    pub queue: Option<Queue>,
    pub state: Option<State>,
    pub name: String,
    /// `None` unsets the key.
    pub value: Option<String>,
}

impl PolicyRow {
    pub fn is_of(&self, scope: &Scope, name: &str) -> bool {
        (&self.queue, self.state, self.name.as_str()) == (&scope.queue, scope.state, name)
    }

    pub fn insert(&self, driver: &dyn Driver) -> Result<()> {
        let values = [
            ("at", self.at.map_or("".into(), Value::from)),
            ("actor", self.actor.as_deref().into()),
            ("queue", Value::shown(self.queue.as_ref())),
            ("state", Value::shown(self.state)),
            ("name", self.name.as_str().into()),
            ("value", self.value.as_deref().into()),
        ];
        driver.insert("runwatch_policy", &values, "").map(drop)
    }
}
