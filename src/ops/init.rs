//! Creates or adopts a database.

use super::read::movement;
use super::write::pace;
use crate::model::*;
use crate::store::{InitOptions, Intent, Store};

pub fn init(source: &Source, options: InitOptions, clock: &Clock) -> Result<InitAnswer> {
    let adoption = Store::init(source, options, clock, movement::at_adoption)
        .map_err(|error| error.at(&source.name))?;
    let changed = !options.dry_run && !adoption.added.is_empty();
    let (dry_run, source) = (options.dry_run, source.name.clone());
    Ok(InitAnswer {
        changed,
        dry_run,
        source,
        next: Vec::new(),
        warnings: Vec::from_iter(refused_states_warning(&adoption)),
        adoption,
        loaded_from: None,
        accepted: None,
        run: (),
    })
}

fn refused_states_warning(adoption: &Adoption) -> Option<String> {
    let names: Vec<_> = adoption.refused_states.iter().map(ToString::to_string).collect();
    (!names.is_empty()).then(|| {
        format!("agent_runs does not allow {}, so a write that needs one is refused; add them to its CHECK or enum", names.join(", "))
    })
}

/// Records that the live runs which have vanished from `agent_runs` were deleted on purpose.
pub fn accept_deleted(source: &Source, clock: &Clock) -> Result<usize> {
    let store = Store::open(source, Intent::Write, clock)?;
    let gone = store.read(|tx| tx.vanished(&tx.live_rows()?))?;
    pace::each(&store, &gone, |tx, id| tx.forget_vanished(id)).map(|()| gone.len())
}
