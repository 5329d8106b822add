//! Tests that call the operations themselves, through the `inside` feature.

mod agreement;
#[allow(dead_code)]
#[path = "../common/mod.rs"]
mod common;
mod families;
mod habits;
mod plans;
mod simulation;
mod trees;

/// The binary's allocator, which makes long simulations faster.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
