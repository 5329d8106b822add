//! Limits on a run that keeps moving and never ends.

use crate::model::*;

/// Which of the policy's limits on age, steps, tokens or subruns a run has exceeded, with the amount used and then the limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExceededBudget {
    Age(Span, Span),
    Steps(u64, u64),
    Tokens(u64, u64),
    Subruns(u64, u64),
}

/// Whether the run's first event must be read to learn its age.
pub fn needs_first_event(facts: &Facts, policy: &Policy) -> bool {
    policy.max_age.is_some() && !facts.is_final() && facts.row.created_at.valid().is_none()
}

/// Whether the run's steps must be counted. It cannot have more steps than events.
pub fn needs_steps(facts: &Facts, policy: &Policy) -> bool {
    let is_near = |most| facts.head().0.unsigned_abs() >= most;
    policy.max_steps.is_some_and(is_near) && !facts.is_final() && facts.keeps.log
}

pub fn began_at(facts: &Facts) -> Option<Time> {
    let seen = facts.spent.first_event_at.into_iter().chain(facts.granted_at().valid());
    facts.row.created_at.valid().or(seen.min())
}

pub fn excess(facts: &Facts, now: Time, policy: &Policy) -> Option<ExceededBudget> {
    let age = policy.max_age.and_then(|most| Some((now.since(began_at(facts)?), most)));
    let unlogged = (!facts.keeps.log).then(|| facts.seq().0.max(0).unsigned_abs());
    let steps = facts.spent.steps.or(unlogged).zip(policy.max_steps);
    let too_old =
        age.filter(|(age, most)| age > most).map(|(age, most)| ExceededBudget::Age(age, most));
    let subruns = facts.family.as_ref().and_then(|family| family.subruns).zip(policy.max_subruns);
    let past = |used: Option<(u64, u64)>, excess: fn(u64, u64) -> ExceededBudget| {
        used.filter(|(used, most)| used > most).map(|(used, most)| excess(used, most))
    };
    too_old
        .or(past(steps, ExceededBudget::Steps))
        .or(past(facts.spent.tokens.zip(policy.max_tokens), ExceededBudget::Tokens))
        .or(past(subruns, ExceededBudget::Subruns))
}
