//! Tries a command against the rules for writes, so that no suggested command would be refused.

use crate::decide::{change, engine};
use crate::model::*;

/// A run on which commands are tried in memory before they are suggested, so that no suggestion would be refused.
#[derive(Clone, Copy)]
pub struct DryRun<'a> {
    pub facts: &'a Facts,
    pub now: Time,
    pub policy: &'a Policy,
}

impl DryRun<'_> {
    /// Whether an operator's command would be carried out, with or without `--owner-stopped`.
    pub fn accepts(&self, act: &OperatorAct, owner_stopped: bool) -> bool {
        let operator =
            Operator { expect: self.facts.fence(), owner_stopped, ..Operator::default() };
        let command = Command::Operator(operator, act.clone());
        let decision =
            change::decide(self.facts, &CommandLookups::default(), &command, self.now, self.policy);
        decision.answer.is_ok()
            && engine::request_for(self.facts, &decision.after, &command).is_ok()
    }
}
