//! Turns answers into text. Nothing here decides anything or touches a database.

pub mod admin;
pub mod board;
pub mod bulk;
pub mod doctor;
pub mod effects;
pub mod history;
pub mod json;
pub mod jsonl;
pub mod mapping;
pub mod monitor;
mod notice;
pub mod receivers;
pub mod run;
pub mod schema;
pub mod screen;
mod session;
pub mod suggest;
mod value;
pub mod watchdog;
mod work;
