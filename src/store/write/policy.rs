//! The stored policy: a log of changes, so that the policy of any past moment can be rebuilt.

use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::tx::Tx;

impl Tx<'_> {
    /// As it stood at `at`, or stands now. Every operation reads it first.
    pub fn policies(&self, overrides: &[Setting], at: Option<Time>) -> Result<Policies> {
        if !self.schema.is_adopted() {
            return Ok(Policies::new(Vec::new(), overrides));
        }
        let mut stored: Vec<(Scope, String, String)> = Vec::new();
        let sql = "SELECT at, queue, state, name, value FROM runwatch_policy ORDER BY id";
        self.driver.all(sql, &[], |[set_at, queue, state, name, value]| {
            let scope =
                Scope { queue: queue.name(Queue::new), state: self.schema.state(state).valid() };
            let name = name.string();
            // A key that this release does not know is a later one's.
            if at.is_none_or(|at| set_at.time() <= Some(at)) && Policy::knows(&name) {
                stored.retain(|(other_scope, other_name, _)| {
                    (other_scope, other_name) != (&scope, &name)
                });
                stored.extend(value.text().map(|value| (scope, name, value.into_owned())));
            }
        })?;
        let rule = |(scope, name, value): (Scope, String, String)| match Setting::new(&name, &value)
        {
            Ok(setting) => Ok((scope, setting)),
            Err(why) => Err(Error::new(
                Code::Unreadable,
                format!("the stored policy cannot be read: {why}"),
            )
            .hint("upgrade runwatch, or remove the setting with `runwatch policy unset`")),
        };
        Ok(Policies::new(stored.into_iter().map(rule).collect::<Result<_>>()?, overrides))
    }

    /// `None` unsets the key.
    pub fn put_policy(
        &self,
        scope: &Scope,
        name: &str,
        value: Option<&str>,
        actor: &Actor,
        now: Time,
    ) -> Result<()> {
        let values = [
            ("at", now.into()),
            ("actor", actor.as_str().into()),
            ("queue", Value::shown(scope.queue.as_ref())),
            ("state", Value::shown(scope.state)),
            ("name", name.into()),
            ("value", value.into()),
        ];
        self.insert("runwatch_policy", &values, "").map(drop)
    }

    /// The text that is stored for a key in exactly this scope, whether or not it can be read.
    pub fn stored_setting(&self, scope: &Scope, name: &str) -> Result<Option<String>> {
        let sql = "SELECT value FROM runwatch_policy WHERE name = ?1 AND coalesce(queue, '') = ?2 AND coalesce(state, '') = ?3 ORDER BY id DESC";
        let queue = scope.queue.as_ref().map_or("", Queue::as_str);
        let params = [name.into(), queue.into(), scope.state.map_or("", <&str>::from).into()];
        self.driver.first(sql, &params, |[value]| value.text().map(String::from))
    }
}
