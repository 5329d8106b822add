//! The one read path: sources, the facts of their runs, and views of the judged runs.

mod after_end;
mod beats;
mod endings;
pub mod facts;
mod finished;
pub mod locate;
pub mod lookups;
pub mod lost;
pub mod misspelt;
pub mod movement;
pub mod outbox;
mod relatives;
mod sessions;
pub mod sources;
mod tails;
pub mod transcript;
pub mod usual;
pub mod view;
pub mod work;
