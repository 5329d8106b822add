//! `--db agents:`: coding agents' sessions, read from the agents' own files.

mod bad_input;
mod history;
mod hooked;
mod long;
mod made_up;
mod paging;
mod processes;
mod recorded;
mod screens;
