//! The machine that runwatch runs on: its clock, files and processes, and the programs it calls.

pub mod agent;
pub mod client;
pub mod clock;
pub mod config;
pub mod deadline;
mod descendants;
pub mod glob_memory;
pub mod home;
pub mod inspect;
pub mod notify;
pub mod process;
pub mod scratch;
pub mod service;
pub mod shell;
pub mod sources;
pub mod stop;
pub mod supervise;
pub mod terminal;
pub mod terminate;
pub mod text_file;
pub mod threads;
pub mod transcripts;
