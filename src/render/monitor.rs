//! The fleet as monitoring systems read it.

pub mod nagios;
pub mod prometheus;
