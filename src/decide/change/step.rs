//! Records the step that a worker is on. A step never counts as progress.

use super::edit::{RunEdit, changed};
use crate::decide::run::{clock, progress};
use crate::model::*;

pub fn begin(
    edit: &mut RunEdit,
    tool: &Tool,
    retry: bool,
    deadline: Option<Span>,
    child: Option<Process>,
) -> Result<CommandReply> {
    let retries =
        if retry { edit.before.row.retry_count.unwrap_or(0).saturating_add(1) } else { 0 };
    let deadline = capped(edit, deadline.map(|span| edit.now + span));
    note(edit, tool, retries, deadline, child)
}

/// Like `begin`, for a step that may be current already. The same tool keeps its retry count.
pub fn keep(
    edit: &mut RunEdit,
    CurrentStep { tool, deadline }: &CurrentStep,
) -> Result<CommandReply> {
    let (facts, deadline) = (edit.before, capped(edit, *deadline));
    let is_same_tool = facts.row.current_tool.as_ref() == Some(tool);
    let step = Step { after: progress::active_seq(facts), deadline };
    if is_same_tool && facts.lease().and_then(|lease| lease.step.as_ref()) == Some(&step) {
        return changed(format!("still in {tool}"));
    }
    note(edit, tool, facts.row.retry_count.filter(|_| is_same_tool).unwrap_or(0), deadline, None)
}

fn capped(edit: &RunEdit, deadline: Option<Time>) -> Option<Time> {
    let start = clock::start(edit.before, edit.now, edit.policy).ok().flatten().unwrap_or(edit.now);
    deadline.map(|at| at.min(start + edit.policy.max_deadline))
}

fn note(
    edit: &mut RunEdit,
    tool: &Tool,
    retries: i64,
    deadline: Option<Time>,
    child: Option<Process>,
) -> Result<CommandReply> {
    edit.evidence = Some(Detail::of(&serde_json::json!({
        "tool": tool, "retry_count": retries, "deadline": deadline, "pid": child.as_ref().map(|child| child.pid),
    })));
    let after = progress::active_seq(&edit.after);
    let had_deadline = edit.lease().step.as_ref().is_some_and(|step| step.deadline.is_some());
    let lease = edit.lease();
    lease.step = Some(Step { after, deadline });
    if child.is_some() {
        lease.owner.child = child;
    }
    edit.after.row.current_tool = Some(tool.clone());
    edit.after.row.retry_count = Some(retries);
    // A first deadline can turn `stalled` into `ok`. Renewals do not move the fence, or a
    // retry loop could keep every operator's view stale.
    if deadline.is_some() && !had_deadline {
        edit.revise();
    }
    let until = prefixed(", deadline ", deadline.map(Time::to_second));
    edit.done(Action::Step, format!("step {tool} noted{until}"))
}
