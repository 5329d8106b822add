//! An agent's session, as its hooks tell of it.

use strum::{EnumString, VariantNames};

/// The events that say something about a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
pub enum HookKind {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PostToolUseFailure,
    Notification,
    Stop,
    StopFailure,
    SessionEnd,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HookEvent {
    pub kind: HookKind,
    pub session: String,
    pub tool: Option<String>,
    pub call: Option<String>,
    /// The event's own word for its cause: its `source`, `reason` or `notification_type`.
    pub cause: Option<String>,
    /// Of tool, input and response; of the whole event, where that was too large to hold.
    pub fingerprint: String,
}
