//! Asks the rules for writes whether they would accept a command, so that none is suggested only to be refused.

use crate::decide::{change, engine};
use crate::model::*;

/// A run as one read saw it.
#[derive(Clone, Copy)]
pub struct Preview<'a> {
    pub facts: &'a Facts,
    pub now: Time,
    pub policy: &'a Policy,
}

impl Preview<'_> {
    /// Whether an operator's command would be carried out, with or without `--owner-stopped`.
    pub fn accepts(&self, act: &OperatorAct, owner_stopped: bool) -> bool {
        let operator = Operator {
            actor: Actor::default(),
            reason: Note::default(),
            expect: self.facts.fence(),
            force: false,
            owner_stopped,
            verdicts: Vec::new(),
        };
        let command = Command::Operator(operator, act.clone());
        let decision =
            change::decide(self.facts, &Lookups::default(), &command, self.now, self.policy);
        decision.answer.is_ok()
            && engine::request_for(self.facts, &decision.after, &command).is_ok()
    }
}
