//! With no settings at all, a healthy and uneven fleet pages nobody for a week, and each outage pages once.
//!
//! One model of a fleet is written to runwatch's own tables, to DBOS's and to Airflow's, and the real
//! watchdog reads it. A week has 20,160 passes, which is too many for a debug build. So the watchdog looks
//! every hour, and whenever a false page is likeliest: in the last moment of each long step and each long
//! wait. With `SIM_EVERY_MINUTE` set, it looks every minute as well.

mod airflow;
mod dbos;
mod fleet;
mod jobs;
mod outages;
mod own;
mod pager;
mod tables;

use std::path::Path;

use runwatch::inside::model::Notice;
use strum::IntoEnumIterator;

use self::fleet::{Fleet, TICK};
use self::jobs::{DAY, HOUR, MINUTE};
use self::outages::Outage;
use self::pager::Pager;
use self::tables::Tables;
use super::world::manual_clock;

/// The system whose tables hold the fleet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum System {
    Own,
    Dbos,
    Airflow,
}

pub fn run_seeds(folder: &Path, system: System, (first, count): (u64, u64)) {
    let failed =
        Vec::from_iter((first..first + count).filter(|seed| !passes(folder, system, *seed)));
    assert!(failed.is_empty(), "the seeds {failed:?} failed; replay one with SIM_SEED");
}

/// Prints what one seed's week and outages paged, and returns whether that was right.
fn passes(folder: &Path, system: System, seed: u64) -> bool {
    let folder = tempfile::tempdir_in(folder).unwrap();
    let (file, (clock, now)) = (folder.path().join("runs.db"), manual_clock());
    let tables: Box<dyn Tables> = match system {
        System::Own => Box::new(own::Own::create(&file, &clock)),
        System::Dbos => Box::new(dbos::Dbos::create(&file)),
        System::Airflow => Box::new(airflow::Airflow::create(&file)),
    };
    let (mut fleet, mut pager) = (Fleet::new(tables, now, seed), Pager::new(&file, clock));
    let false_pages = healthy_week(&mut fleet, &mut pager);
    let (runs, looks, count) = (fleet.created, pager.passes, false_pages.len());
    eprintln!("{system:?}, seed {seed}: {runs} runs, {looks} passes, {count} false pages");
    false_pages.iter().for_each(|page| eprintln!("  FALSE {}", pager::describe(page)));
    let mut is_right = false_pages.is_empty();
    for outage in Outage::iter().filter(|outage| outage.can_show_in(system)) {
        match outage.inject(&mut fleet, &mut pager) {
            Ok(seconds) => eprintln!("  {outage:?} paged once, within {seconds} s"),
            Err(why) => {
                eprintln!("  WRONG {outage:?}: {why}");
                is_right = false;
            }
        }
    }
    is_right
}

/// The pages of a week, apart from those that a job type caused before its third success.
fn healthy_week(fleet: &mut Fleet, pager: &mut Pager) -> Vec<Notice> {
    let period = if std::env::var_os("SIM_EVERY_MINUTE").is_some() { MINUTE } else { HOUR };
    let (mut pages, mut looked_at) = (Vec::new(), fleet.now());
    for _ in 0..7 * DAY / TICK {
        fleet.tick();
        fleet.add_usual_work();
        let unwatched = fleet.now() - looked_at;
        let is_risky =
            fleet.is_long_step_ending() || (fleet.is_long_wait_ending() && unwatched >= 3 * MINUTE);
        if is_risky || unwatched >= period {
            looked_at = fleet.now();
            let excused = fleet.slow_runs_of_new_types();
            let is_excused = |page: &Notice| match &page.condition.run_id {
                Some(id) => excused.iter().any(|run| id.as_str().contains(run)),
                None => !excused.is_empty(),
            };
            pages.extend(pager.look(fleet).into_iter().filter(|page| !is_excused(page)));
        }
    }
    pages
}
