//! The stored policy: a log of changes, so that the policy of any past moment can be rebuilt.

use super::schema::policy_row::PolicyRow;
use super::schema::v1;
use super::tx::Tx;
use crate::model::*;

impl Tx<'_> {
    /// The policy as it stood at `at`, or as it stands now.
    pub fn policies(&self, overrides: &[Setting], at: Option<Time>) -> Result<Policies> {
        let mut stored: Vec<PolicyRow> = Vec::new();
        let had_happened = |row: &PolicyRow| at.is_none_or(|at| row.at <= Some(at));
        for row in self.policy_rows()?.into_iter().filter(had_happened) {
            let scope = Scope { queue: row.queue.clone(), state: row.state };
            stored.retain(|other| !other.is_of(&scope, &row.name));
            stored.push(row);
        }
        let rule = |PolicyRow { queue, state, name, value, .. }| {
            let setting = Setting::new(&name, &value?).map_err(|why| {
                let unset = CommandLine::new("policy unset").argument(&name);
                let unset = unset.option_if("--queue", queue.as_ref()).option_if("--state", state);
                let message = format!("the stored policy cannot be read: {why}");
                Error::new(Code::Unreadable, message).hint(format!(
                    "upgrade runwatch, or remove the setting with `{unset}` on this database"
                ))
            });
            Some(setting.map(|setting| (Scope { queue, state }, setting)))
        };
        let configured = self.schema.mapping.policy.0.iter().cloned().map(Ok);
        let rules = configured.chain(stored.into_iter().filter_map(rule));
        Ok(Policies::new(rules.collect::<Result<_>>()?, overrides))
    }

    /// Each change of the policy, described as the command that made it.
    pub fn policy_history(&self) -> Result<Vec<OutageAction>> {
        let response = |PolicyRow { at, actor, queue, state, name, value }| {
            let mut action = match value {
                Some(value) => format!("policy set {name}={value}"),
                None => format!("policy unset {name}"),
            };
            action.extend(queue.map(|queue| format!(" --queue {queue}")));
            action.extend(state.map(|state| format!(" --state {state}")));
            let at = at?;
            let actor = actor.map(Actor::new);
            Some(OutageAction {
                actor,
                action,
                reason: None,
                first_at: at,
                last_at: at,
                runs: vec![],
            })
        };
        Ok(self.policy_rows()?.into_iter().filter_map(response).collect())
    }

    /// Every change of the policy, oldest first.
    fn policy_rows(&self) -> Result<Vec<PolicyRow>> {
        if !self.schema.is_adopted() {
            return Ok(Vec::new());
        }
        let sql = "SELECT at, actor, queue, state, name, value FROM runwatch_policy ORDER BY id";
        let mut rows =
            self.driver.all(sql, &[], |[at, actor, queue, state, name, value]| PolicyRow {
                at: at.time(),
                actor: actor.name(String::from),
                queue: queue.name(Queue::new),
                state: self.schema.state(state).valid(),
                name: name.string(),
                value: value.text().map(String::from),
            })?;
        if self.is_v1 {
            rows.extend(v1::listed_policy_rows(self.driver)?);
        }
        Ok(rows)
    }

    /// Sets a policy key, or unsets it if `value` is `None`.
    pub fn put_policy(
        &self,
        scope: &Scope,
        name: &str,
        value: Option<&str>,
        actor: &Actor,
        now: Time,
    ) -> Result<()> {
        let row = PolicyRow {
            at: Some(now),
            actor: Some(actor.to_string()),
            queue: scope.queue.clone(),
            state: scope.state,
            name: name.to_owned(),
            value: value.map(String::from),
        };
        row.insert(self.driver)
    }

    /// Who last changed a key in exactly this scope.
    pub fn policy_author(&self, scope: &Scope, name: &str) -> Result<Option<Actor>> {
        Ok(self.newest_change(scope, name)?.and_then(|change| change.actor).map(Actor::new))
    }

    fn newest_change(&self, scope: &Scope, name: &str) -> Result<Option<PolicyRow>> {
        Ok(self.policy_rows()?.into_iter().rfind(|change| change.is_of(scope, name)))
    }

    /// The text that is stored for a key in exactly this scope, whether or not it can be read.
    pub fn stored_setting(&self, scope: &Scope, name: &str) -> Result<Option<String>> {
        Ok(self.newest_change(scope, name)?.and_then(|change| change.value))
    }
}
