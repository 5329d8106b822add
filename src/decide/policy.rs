//! Which changes to the stored policy are allowed.

use crate::model::*;

/// Refuses `changes` if they cannot be stored for `scope`. Each is a key with its new value, or with `None` to unset it.
pub fn check_change(
    scope: &Scope,
    changes: &[(&str, Option<&str>)],
    capabilities: Capabilities,
) -> Result<()> {
    let is_misplaced = |(key, value): &&(&str, Option<&str>)| {
        value.is_some() && Policy::applies_to_whole_queue(key)
    };
    if let Some((key, _)) = changes.iter().find(is_misplaced).filter(|_| scope.state.is_some()) {
        let message = format!("{key} is about a whole queue, not the runs in one state");
        return Err(Error::usage(message).hint("leave out --state"));
    }
    if capabilities.is_run_by_engine {
        for setting in changes.iter().filter_map(|(key, value)| Setting::new(key, (*value)?).ok()) {
            setting
                .check_for_engine()
                .map_err(|error| Error { code: Code::NotAdopted, ..error })?;
        }
        if changes.iter().all(|(key, value)| *key == "hold" && value.is_none()) {
            return Err(Error::new(Code::NotAdopted, "a mapped source has no hold to lift")
                .hint("start the queue's workers again; or, for runs that were paused, `runwatch resume --queue QUEUE --state paused`"));
        }
        let message = "a mapped source keeps its policy in the configuration";
        let hint =
            "put the settings under [sources.NAME.policy] there; `runwatch map` prints the source";
        return Err(Error::new(Code::NotAdopted, message).hint(hint));
    }
    Ok(())
}
