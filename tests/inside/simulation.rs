//! A seeded simulation of a fleet under faults: the real operations, real databases, a manual clock.
//!
//! `SIM_SEED` is the first seed, `SIM_COUNT` the number of seeds, and `SIM_TRACE` prints each move.

mod defaults;
mod faults;
mod migration;
mod model;
mod notices;
mod operator;
mod plain;
mod sql;
mod watchdog;
mod week;
mod worker;
mod world;

use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use strum::IntoEnumIterator;

use self::world::{Reached, Setup, Shared, World};

const QUICK_SEEDS: u64 = 50;
/// PostgreSQL is slower, so it runs one seed for every so many on SQLite.
const SEEDS_PER_SERVER_SEED: u64 = 5;
const MOVES: usize = 60;
/// The rounds without faults, of two minutes each. A lease that nobody works on is parked well within them.
const CALM_ROUNDS: usize = 30;
/// The environment variable that holds the working folder. It is set only in the child process that runs the
/// seeds.
const FOLDER: &str = "SIM_FOLDER";
const RAN: &str = "ran";

const STORE: &str = "SIM_STORE";

#[test]
fn promises_hold_under_faults() {
    match (env::var_os(FOLDER), env::var(STORE)) {
        (Some(folder), Ok(store)) => run_seeds(Path::new(&folder), &store),
        _ => simulate("own"),
    }
}

#[test]
fn the_defaults_do_no_harm() {
    match env::var_os(FOLDER) {
        Some(folder) => {
            defaults::run_seeds(Path::new(&folder), seeds(defaults::QUICK_SEEDS));
            std::fs::write(Path::new(&folder).join(RAN), "").unwrap();
        }
        None => in_own_process("the_defaults_do_no_harm", "own"),
    }
}

#[test]
fn only_outages_page_on_own_tables() {
    simulate_week("only_outages_page_on_own_tables", week::System::Own);
}

#[test]
fn only_outages_page_on_dbos() {
    simulate_week("only_outages_page_on_dbos", week::System::Dbos);
}

#[test]
fn only_outages_page_on_airflow() {
    simulate_week("only_outages_page_on_airflow", week::System::Airflow);
}

fn simulate_week(test: &str, system: week::System) {
    let Some(folder) = env::var_os(FOLDER) else { return in_own_process(test, "own") };
    week::run_seeds(Path::new(&folder), system, seeds(1));
    std::fs::write(Path::new(&folder).join(RAN), "").unwrap();
}

#[test]
fn the_promises_also_hold_in_an_owners_tables() {
    simulate("adopted");
}

#[test]
fn the_promises_also_hold_on_postgres() {
    let Some(server) = crate::common::cluster::Cluster::own() else { return };
    simulate(&server.database());
}

#[test]
fn a_failed_migration_leaves_version_1_whole() {
    const TEST: &str = "a_failed_migration_leaves_version_1_whole";
    if let (Some(folder), Ok(store)) = (env::var_os(FOLDER), env::var(STORE)) {
        migration::fail_each_call(Path::new(&folder), &store);
        return std::fs::write(Path::new(&folder).join(RAN), "").unwrap();
    }
    in_own_process(TEST, "sqlite");
    if let Some(server) = crate::common::cluster::Cluster::own() {
        in_own_process(TEST, &server.database());
    }
}

fn simulate(store: &str) {
    in_own_process("promises_hold_under_faults", store);
}

/// Runs `test` in a child process. That keeps its faults from other tests, and its watchdog from the user's
/// files.
fn in_own_process(test: &str, store: &str) {
    let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let name = module_path!().split_once("::").unwrap().1;
    let status = Command::new(env::current_exe().unwrap())
        .args([&format!("{name}::{test}"), "--exact", "--nocapture"])
        .envs([FOLDER, "STATE_DIRECTORY", "TMPDIR"].map(|name| (name, folder.path())))
        .env(STORE, store)
        .stdout(std::process::Stdio::null())
        .status()
        .unwrap();
    assert!(status.success(), "the simulation failed; its seed is above");
    assert!(folder.path().join(RAN).exists(), "the simulation did not run");
}

/// The first seed, and the number of seeds.
fn seeds(usual_count: u64) -> (u64, u64) {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().expect(name));
    (number("SIM_SEED", 0), number("SIM_COUNT", usual_count))
}

/// Names the seed if `run` fails.
fn run_replayable(seed: u64, run: impl FnOnce()) {
    if catch_unwind(AssertUnwindSafe(run)).is_err() {
        panic!(
            "seed {seed} failed; replay it with\n  \
             SIM_SEED={seed} SIM_COUNT=1 SIM_TRACE=1 cargo test --test inside simulation"
        );
    }
}

fn run_seeds(folder: &Path, store: &str) {
    let (first, count) = seeds(QUICK_SEEDS);
    let count = if store.contains("://") { count.div_ceil(SEEDS_PER_SERVER_SEED) } else { count };
    let (setup, started) = (Setup::new(folder, store), Instant::now());
    let shared = Arc::new(Mutex::new(World::new(setup)));
    for seed in first..first + count {
        run_replayable(seed, || run_seed(&shared, seed));
    }
    std::fs::write(folder.join(RAN), "").unwrap();
    let reached = &shared.lock().unwrap().reached;
    eprintln!("{count} seeds from {first} passed in {:.1?}: {reached:?}", started.elapsed());
    // Checks that hold because nothing happened prove nothing.
    for path in Reached::iter().filter(|_| first == 0 && count >= QUICK_SEEDS) {
        assert!(reached.contains_key(&path), "no seed reached {path:?}");
    }
}

fn run_seed(shared: &Shared, seed: u64) {
    let world = || shared.lock().unwrap();
    world().start(seed);
    for _ in 0..MOVES {
        let roll = world().rng.u8(..100);
        match roll {
            0..52 => world().move_a_worker(),
            52..62 => world().pause_or_crash_a_worker(),
            62..76 => world().deliver_one(),
            76..86 => world().look(),
            86..88 => world().jump_clock(),
            _ => watchdog::let_time_pass(shared),
        }
    }
    world().stop_faults();
    for _ in 0..CALM_ROUNDS {
        world().work_a_round();
        if world().model.runs.values().all(model::Run::is_final) {
            return;
        }
        if !world().help_those_waiting() {
            watchdog::let_time_pass(shared);
        }
    }
    panic!("every run finishes or waits for a person: {:?}", world().model.runs);
}
