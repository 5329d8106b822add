//! Reading: plain databases as they are, bad input, and what a person sees.

mod bad_input;
mod loops;
mod ordinary;
mod plain;
mod screen;
