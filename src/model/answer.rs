//! What commands answer. These types are the JSON contract.

mod admin;
mod bulk;
mod doctor;
mod fleet;
mod history;
mod outage;
mod run;
mod suggest;
mod watchdog;

pub use self::admin::*;
pub use self::bulk::*;
pub use self::doctor::*;
pub use self::fleet::*;
pub use self::history::*;
pub use self::outage::*;
pub use self::run::*;
pub use self::suggest::*;
pub use self::watchdog::*;
