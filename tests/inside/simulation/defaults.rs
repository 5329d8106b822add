//! With no settings at all, an honest worker is never interrupted and no effect is repeated.
//!
//! Each job sends one mail, which its worker does not record beforehand, and makes one payment,
//! which it does. Workers are slow, quiet, beatless or waiting; some freeze, and any may be killed.
//! The watchdog runs as from cron with no `--interval`, and has a probe. An operator holds, pauses,
//! cancels, resumes, answers, retries and reconciles in bulk, and never says anything untrue.

mod fleet;
mod operator;
mod worker;

use std::collections::BTreeMap;
use std::path::Path;

use strum::IntoEnumIterator;

use self::fleet::{Fleet, Reached};

pub const QUICK_SEEDS: u64 = 24;
/// The rounds of one seed, of five minutes each.
const ROUNDS: usize = 60;

pub fn run_seeds(folder: &Path, (first, count): (u64, u64)) {
    let mut reached = BTreeMap::new();
    for seed in first..first + count {
        super::run_replayable(seed, || {
            let folder = tempfile::tempdir_in(folder).unwrap();
            let mut fleet = Fleet::new(folder.path(), seed);
            for _ in 0..ROUNDS {
                fleet.move_workers();
                fleet.operate();
                fleet.watch();
            }
            fleet.reached.iter().for_each(|path| *reached.entry(*path).or_insert(0) += 1);
        });
    }
    eprintln!("{count} seeds from {first} passed; seeds that reached each path: {reached:?}");
    // Checks that hold because nothing happened prove nothing.
    for path in Reached::iter().filter(|_| first == 0 && count >= QUICK_SEEDS) {
        assert!(reached.contains_key(&path), "no seed reached {path:?}");
    }
}
