//! Shows and changes the stored policy.

use super::read::misspelt;
use crate::decide::policy::check_change;
use crate::model::*;
use crate::store::{Store, Tx};

pub fn show(store: &Store, scope: &Scope) -> Result<PolicyAnswer> {
    misspelt::check_queue(store, scope.queue.as_ref())?;
    store.read(|tx| {
        let read_status = ReadStatus::new(tx.now()?, vec![store.source().name.clone()]);
        Ok(PolicyAnswer { read_status, values: values(tx, scope)? })
    })
}

/// Applies `changes` to the stored policy. Each is a key with its new value, or with `None` to unset it.
pub fn change(
    store: &Store,
    scope: &Scope,
    changes: &[(&str, Option<&str>)],
    actor: &Actor,
) -> Result<PolicyChange> {
    check_change(scope, changes, store.capabilities())?;
    misspelt::check_queue(store, scope.queue.as_ref())?;
    store.write(|tx| {
        let mut changed = false;
        for (key, value) in changes {
            if tx.stored_setting(scope, key)?.as_deref() != *value {
                tx.put_policy(scope, key, *value, actor, tx.now()?)?;
                changed = true;
            } else {
                // A key that is stored may be unset though this release does not know it.
                Policy::default().get(key).map_err(|why| {
                    Error::usage(why).hint("`runwatch policy show` lists the keys")
                })?;
            }
        }
        Ok(PolicyChange { changed, values: values(tx, scope)?, run: () })
    })
}

fn values(tx: &Tx, scope: &Scope) -> Result<PolicyValues> {
    let policies = tx.policies_now()?;
    let policy = policies.get(scope.queue.as_ref(), scope.state);
    let rules = policies.rules().iter().map(|(scope, setting)| PolicyRule {
        queue: scope.queue.clone(),
        state: scope.state,
        key: setting.key().to_owned(),
        value: setting.value().to_owned(),
    });
    let with_value = |key: &str| (key.to_owned(), policy.get(key).unwrap_or_default());
    Ok(PolicyValues {
        corrections: policies.notes(),
        queue: scope.queue.clone(),
        state: scope.state,
        policy: Policy::KEYS.iter().map(|(key, _)| with_value(key)).collect(),
        rules: rules.collect(),
    })
}
