//! Records the step that a worker is on. A step never counts as progress.

use super::draft::{Draft, changed};
use crate::decide::run::{clock, progress};
use crate::model::*;

pub fn begin(
    draft: &mut Draft,
    tool: &Tool,
    retry: bool,
    deadline: Option<Span>,
    child: Option<Process>,
) -> Result<Answer> {
    let retries =
        if retry { draft.before.row.retry_count.unwrap_or(0).saturating_add(1) } else { 0 };
    let deadline = capped(draft, deadline.map(|span| draft.now + span));
    note(draft, tool, retries, deadline, child)
}

/// Like `begin`, for a step that may be current already. The same tool keeps its retry count.
pub fn keep(draft: &mut Draft, CurrentStep { tool, deadline }: &CurrentStep) -> Result<Answer> {
    let (facts, deadline) = (draft.before, capped(draft, *deadline));
    let is_same_tool = facts.row.current_tool.as_ref() == Some(tool);
    let step = Step { after: progress::active_seq(facts), deadline };
    if is_same_tool && facts.lease().and_then(|lease| lease.step.as_ref()) == Some(&step) {
        return changed(format!("still in {tool}"));
    }
    note(draft, tool, facts.row.retry_count.filter(|_| is_same_tool).unwrap_or(0), deadline, None)
}

fn capped(draft: &Draft, deadline: Option<Time>) -> Option<Time> {
    let start =
        clock::start(draft.before, draft.now, draft.policy).ok().flatten().unwrap_or(draft.now);
    deadline.map(|at| at.min(start + draft.policy.max_deadline))
}

fn note(
    draft: &mut Draft,
    tool: &Tool,
    retries: i64,
    deadline: Option<Time>,
    child: Option<Process>,
) -> Result<Answer> {
    draft.evidence = Some(Detail::of(&serde_json::json!({
        "tool": tool, "retry_count": retries, "deadline": deadline, "pid": child.as_ref().map(|child| child.pid),
    })));
    let after = progress::active_seq(&draft.after);
    let had_deadline = draft.lease().step.as_ref().is_some_and(|step| step.deadline.is_some());
    let lease = draft.lease();
    lease.step = Some(Step { after, deadline });
    if child.is_some() {
        lease.owner.child = child;
    }
    draft.after.row.current_tool = Some(tool.clone());
    draft.after.row.retry_count = Some(retries);
    // A first deadline can turn `stalled` into `ok`. Renewals do not move the fence, or a
    // retry loop could keep every operator's view stale.
    if deadline.is_some() && !had_deadline {
        draft.revise();
    }
    let until = deadline.map(|at| format!(", deadline {}", at.to_second())).unwrap_or_default();
    draft.done(Action::Step, format!("step {tool} noted{until}"))
}
