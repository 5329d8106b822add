//! The answers that commands print. These types are the JSON contract, and their doc comments are published in
//! `docs/output.schema.json`.

mod admin;
mod bulk;
mod doctor;
mod finding;
mod fleet;
mod history;
mod outage;
mod run;
mod suggest;
mod watchdog;

pub use self::admin::*;
pub use self::bulk::*;
pub use self::doctor::*;
pub use self::finding::*;
pub use self::fleet::*;
pub use self::history::*;
pub use self::outage::*;
pub use self::run::*;
pub use self::suggest::*;
pub use self::watchdog::*;
