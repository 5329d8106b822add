//! Drives the built binary from outside, on real databases. One test binary keeps linking short.

mod admin;
mod advice;
#[path = "../common/mod.rs"]
mod common;
mod engines;
mod faults;
mod fleet;
mod history;
mod inspect;
mod migration;
mod postgres;
mod project;
mod recover;
mod sessions;
mod source_kinds;
mod support;
mod watchdog;
mod worker;
