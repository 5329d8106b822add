//! The engines that runwatch knows by their tables.

mod dbos;

use super::driver::Driver;
use crate::model::*;

pub struct Preset {
    /// A database that has all of these is the engine's.
    pub tables: &'static [&'static str],
    /// Its mapping, as of a moment.
    pub mapping: fn(&dyn Driver, Time) -> Result<Mapping>,
}

pub const PRESETS: &[Preset] =
    &[Preset { tables: &["workflow_status", "operation_outputs"], mapping: dbos::mapping }];
