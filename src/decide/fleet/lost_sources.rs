//! A database that has left the sources would drop out of every count, so it makes the read incomplete.

use super::view::SourceView;
use crate::model::*;

/// The problem to report for a database that is gone, unless `forget` names it. `why` says why it is missed, and
/// `command` takes `--forget` if the command that is running may not.
pub fn problem(
    name: &SourceName,
    forget: &[SourceName],
    why: &str,
    command: Option<CommandLine>,
) -> Option<Problem> {
    let remedy = match command {
        Some(command) => format!("run `{}`", command.option("--forget", name)),
        None => format!("add --forget {} to this command", shell_word(name.as_str())),
    };
    let hint = format!("if it was removed on purpose, {remedy}");
    let error = Error::new(Code::Missing, format!("{why}, and is no longer among the sources"));
    (!forget.contains(name)).then(|| Problem::new(name, error.hint(hint)))
}

/// Whether the database must be missed if it goes, which is so if it has live runs. `None` if this view cannot tell.
pub fn has_live_runs(view: &SourceView) -> Option<bool> {
    let is_whole = view.fault.is_none() && view.gap.is_none() && view.problems.is_empty();
    let is_present = !view.is_past && !view.capabilities.is_snapshot();
    (is_present && (is_whole || !view.runs.is_empty())).then_some(!view.runs.is_empty())
}
