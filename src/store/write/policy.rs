//! The stored policy: a log of changes, so that the policy of any past moment can be rebuilt.

use crate::model::Actor;
use crate::model::Code;
use crate::model::Error;
use crate::model::Policies;
use crate::model::Queue;
use crate::model::Result;
use crate::model::Scope;
use crate::model::Setting;
use crate::model::Time;
use crate::store::Tx;
use crate::store::driver::value::Value;

impl Tx<'_> {
    /// As it stood at `at`, or stands now. Every operation reads it first.
    pub fn policies(&self, overrides: &[Setting], at: Option<Time>) -> Result<Policies> {
        if !self.schema.is_adopted() {
            return Ok(Policies::new(Vec::new(), overrides));
        }
        let mut stored: Vec<(Scope, String, String)> = Vec::new();
        self.all(
            "SELECT at, queue, state, name, value FROM runwatch_policy ORDER BY id",
            &[],
            |row| {
                if at.is_none_or(|at| row[0].time() <= Some(at)) {
                    let scope = Scope {
                        queue: row[1].name(Queue::new),
                        state: self.schema.state(&row[2]).valid(),
                    };
                    let name = row[3].text().unwrap_or_default().into_owned();
                    stored.retain(|(other_scope, other_name, _)| {
                        (other_scope, other_name) != (&scope, &name)
                    });
                    stored.extend(row[4].text().map(|value| (scope, name, value.into_owned())));
                }
            },
        )?;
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
        Ok(self.first(sql, &params, |row| row[0].text().map(String::from))?.flatten())
    }
}
