//! The stored policy: a log of changes, so that the policy of any past moment can be rebuilt.

use std::collections::HashSet;

use super::driver::value::Value;
use super::schema::policy_row::PolicyRow;
use super::schema::v1;
use super::tx::Tx;
use crate::model::*;

const COLUMNS: &str = "at, actor, queue, state, name, value";

impl Tx<'_> {
    /// The policy as it stands now, with no overrides.
    pub fn policies_now(&self) -> Result<Policies> {
        self.policies(&[], None)
    }

    /// The policy as it stood at `at`, or as it stands now.
    pub fn policies(&self, overrides: &[Setting], at: Option<Time>) -> Result<Policies> {
        let stored = if at.is_some() || self.is_v1 || !self.schema.is_adopted() {
            let had_happened = |row: &PolicyRow| at.is_none_or(|at| row.at <= Some(at));
            self.replay(self.policy_rows()?.into_iter().filter(had_happened).collect())?
        } else {
            self.current_policies()?
        };
        Ok(if overrides.is_empty() { stored } else { stored.with_overrides(overrides) })
    }

    /// The log only grows, so a connection reads it again only when its newest row has changed.
    fn current_policies(&self) -> Result<Policies> {
        let sql = format!("SELECT id, {COLUMNS} FROM runwatch_policy ORDER BY id DESC LIMIT 1");
        let whole = |row: &[Value; 7]| Some(row.iter().map(Value::owned).collect());
        let Some(newest): Option<Vec<_>> = self.driver.first(&sql, &[], whole)? else {
            return self.replay(Vec::new());
        };
        let mut kept = self.cache.policies.borrow_mut();
        let (_, policies) = match kept.take().filter(|(through, _)| *through == newest) {
            Some(same) => kept.insert(same),
            None => kept.insert((newest, self.replay(self.policy_rows()?)?)),
        };
        Ok(policies.clone())
    }

    /// The policy that the configuration and `changes` give. They are oldest first.
    fn replay(&self, mut changes: Vec<PolicyRow>) -> Result<Policies> {
        let mut seen = HashSet::new();
        changes.reverse();
        changes.retain(|row| seen.insert((row.queue.clone(), row.state, row.name.clone())));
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
        let rules = configured.chain(changes.into_iter().rev().filter_map(rule));
        Ok(Policies::new(rules.collect::<Result<_>>()?, &[]))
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
        let sql = format!("SELECT {COLUMNS} FROM runwatch_policy ORDER BY id");
        let mut rows =
            self.driver.all(&sql, &[], |[at, actor, queue, state, name, value]| PolicyRow {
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
        // Changes must commit in the order of their ids, since readers look only at the newest for news.
        self.driver.lock_name("table", "policy")?;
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
