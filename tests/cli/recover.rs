//! Commands that write: adoption, policy, fences, effects, retries, and the operator's
//! confirmation.

mod adoption;
mod chains;
mod effects;
mod fences;
mod old_owner;
mod policy;
pub mod prompt;
mod repeats;
mod retry;
