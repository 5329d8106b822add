//! The demo's coding agents: hook events that leave three sessions at one usage limit.

use crate::decide::session::hook::{self, RunMode};
use crate::model::*;
use crate::ops::write;
use crate::store::Store;

/// Each session's id, and the folder in which it works.
const SESSIONS: [(&str, &str); 3] =
    [("agent-api", "~/src/api"), ("agent-docs", "~/src/docs"), ("agent-web", "~/src/web")];

/// The events of a turn that makes one call, and then meets a limit that lasts until `resets_at`.
fn turn(resets_at: Time) -> [HookEventKind; 3] {
    let content = CallContent::Held { input: "{}".to_owned(), output: "{}".to_owned() };
    [
        HookEventKind::Prompted { by_person: true, prompt: digest("fix the failing test") },
        HookEventKind::CallEnded {
            call: CallReport { tool: Tool::new("Edit"), id: None, content },
            has_failed: false,
        },
        HookEventKind::TurnFailed { cause: TurnFailure::UsageLimit { resets_at: Some(resets_at) } },
    ]
}

/// Records the sessions as `worker hook` would.
pub fn write_limited(store: &Store, resets_at: Time) -> Result<()> {
    for (id, folder) in SESSIONS {
        write::transact(store, |writer| {
            let mut run = writer.lock_for_enqueue(&RunId::new(id))?;
            run.enqueue(Some(Queue::new("agents")), Actor::new("demo"))?;
            run.send(&hook::claim(hook::worker(Agent::ClaudeCode, id)))?;
            for kind in turn(resets_at) {
                let event = HookEvent {
                    folder: Some(Label::new(folder)),
                    ..HookEvent::bare(Agent::ClaudeCode, id.to_owned(), kind)
                };
                let token = run.facts().token();
                let acts = hook::acts(&event, run.facts(), RunMode::Own, run.now(), &run.policy());
                for act in acts {
                    run.act(token, act)?;
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}
