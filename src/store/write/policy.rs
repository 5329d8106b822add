//! The stored policy: a log of changes, so that the policy of any past moment can be rebuilt.
//!
//! The first release stops at a key in `runwatch_policy` that it does not know. So the changes of
//! later keys are kept where it does not look, as one list in `runwatch_meta`.

use serde::{Deserialize, Serialize};

use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::tx::Tx;

const LATER_CHANGES: &str = "policy_changes";
const FIRST_KEYS: [&str; 22] = [
    "stall_after",
    "beat_every",
    "down_after",
    "wait_after",
    "max_claims",
    "loop_window",
    "max_deadline",
    "ignore_kinds",
    "retry_safe",
    "retry_budget",
    "max_recoveries",
    "max_probes",
    "recoveries_per_pass",
    "recovery_backoff",
    "silence_hold",
    "watch_probe",
    "watch_revoke",
    "watch_mark",
    "watch_repoll",
    "watch_park",
    "watch_terminate",
    "watch_reconcile",
];

#[derive(Serialize, Deserialize)]
struct Change {
    at: Option<Time>,
    actor: Option<String>,
    queue: Option<Queue>,
    state: Option<State>,
    name: String,
    /// `None` unsets the key.
    value: Option<String>,
    #[serde(flatten)]
    unknown: Unknown,
}

impl Change {
    fn is_of(&self, scope: &Scope, name: &str) -> bool {
        (&self.queue, self.state, self.name.as_str()) == (&scope.queue, scope.state, name)
    }
}

fn unreadable(why: impl std::fmt::Display) -> Error {
    Error::new(Code::Unreadable, format!("the stored policy cannot be read: {why}"))
}

impl Tx<'_> {
    /// As it stood at `at`, or stands now. Every operation reads it first.
    pub fn policies(&self, overrides: &[Setting], at: Option<Time>) -> Result<Policies> {
        let mut stored: Vec<Change> = Vec::new();
        // A key that this release does not know is a later one's.
        let counts = |change: &Change| {
            at.is_none_or(|at| change.at <= Some(at)) && Policy::knows(&change.name)
        };
        for change in self.policy_changes()?.into_iter().flatten().filter(counts) {
            let scope = Scope { queue: change.queue.clone(), state: change.state };
            stored.retain(|other| !other.is_of(&scope, &change.name));
            stored.push(change);
        }
        let rule = |Change { queue, state, name, value, .. }| {
            let setting = Setting::new(&name, &value?).map_err(|why| {
                let unset = CommandLine::new("policy unset").argument(&name);
                let unset = unset.option_if("--queue", queue.as_ref()).option_if("--state", state);
                unreadable(why).hint(format!(
                    "upgrade runwatch, or remove the setting with `{unset}` on this database"
                ))
            });
            Some(setting.map(|setting| (Scope { queue, state }, setting)))
        };
        let configured = self.schema.mapping.policy.0.iter().cloned().map(Ok);
        Ok(Policies::new(
            configured.chain(stored.into_iter().filter_map(rule)).collect::<Result<_>>()?,
            overrides,
        ))
    }

    /// Each change, as the command that made it.
    pub fn policy_history(&self) -> Result<Vec<Response>> {
        let response = |Change { at, actor, queue, state, name, value, .. }| {
            let mut action = value.map_or(format!("policy unset {name}"), |value| {
                format!("policy set {name}={value}")
            });
            action.extend(queue.map(|queue| format!(" --queue {queue}")));
            action.extend(state.map(|state| format!(" --state {state}")));
            let actor = actor.map(Actor::new);
            Some(Response {
                actor,
                action,
                reason: None,
                first_at: at?,
                last_at: at?,
                runs: Vec::new(),
            })
        };
        Ok(self.policy_changes()?.into_iter().flatten().filter_map(response).collect())
    }

    /// Those in the table and those in the list, each oldest first, from one statement.
    fn policy_changes(&self) -> Result<[Vec<Change>; 2]> {
        let (mut first, mut later) = (Vec::new(), Ok(Vec::new()));
        let sql = format!(
            "SELECT id, at, actor, queue, state, name, value FROM runwatch_policy UNION ALL \
             SELECT NULL, NULL, NULL, NULL, NULL, NULL, value FROM runwatch_meta WHERE name = '{LATER_CHANGES}' ORDER BY 1"
        );
        if self.schema.is_adopted() {
            self.driver.all(&sql, &[], |[id, at, actor, queue, state, name, value]| match id {
                Value::Null => later = value.parsed().unwrap_or(Ok(Vec::new())),
                _ => first.push(Change {
                    at: at.time(),
                    actor: actor.name(String::from),
                    queue: queue.name(Queue::new),
                    state: self.schema.state(state).valid(),
                    name: name.string(),
                    value: value.text().map(String::from),
                    unknown: Unknown::new(),
                }),
            })?;
        }
        let hint =
            format!("delete the row {LATER_CHANGES} from runwatch_meta, and set its keys again");
        Ok([first, later.map_err(|why| unreadable(why).hint(hint))?])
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
        self.lock_name("policy", LATER_CHANGES)?;
        let [first, mut later] = self.policy_changes()?;
        if FIRST_KEYS.contains(&name)
            || (value.is_none() && first.iter().any(|change| change.is_of(scope, name)))
        {
            let values = [
                ("at", now.into()),
                ("actor", actor.as_str().into()),
                ("queue", Value::shown(scope.queue.as_ref())),
                ("state", Value::shown(scope.state)),
                ("name", name.into()),
                ("value", value.into()),
            ];
            return self.insert("runwatch_policy", &values, "").map(drop);
        }
        later.push(Change {
            at: Some(now),
            actor: Some(actor.to_string()),
            queue: scope.queue.clone(),
            state: scope.state,
            name: name.to_owned(),
            value: value.map(String::from),
            unknown: Unknown::new(),
        });
        self.upsert(
            "runwatch_meta",
            1,
            &[("name", LATER_CHANGES.into()), ("value", Value::json(&later))],
        )
    }

    /// Who last changed a key in exactly this scope.
    pub fn policy_author(&self, scope: &Scope, name: &str) -> Result<Option<Actor>> {
        Ok(self.newest_change(scope, name)?.and_then(|change| change.actor).map(Actor::new))
    }

    fn newest_change(&self, scope: &Scope, name: &str) -> Result<Option<Change>> {
        Ok(self.policy_changes()?.into_iter().flatten().rfind(|change| change.is_of(scope, name)))
    }

    /// The text that is stored for a key in exactly this scope, whether or not it can be read.
    pub fn stored_setting(&self, scope: &Scope, name: &str) -> Result<Option<String>> {
        Ok(self.newest_change(scope, name)?.and_then(|change| change.value))
    }
}
