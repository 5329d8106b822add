//! Creates or adopts a database.

use super::read::movement;
use crate::model::*;
use crate::store::{InitOptions, Intent, Store};

pub fn init(source: &Source, options: InitOptions, clock: &Clock) -> Result<InitAnswer> {
    let adoption = Store::init(source, options, clock, movement::at_adoption)
        .map_err(|error| error.at(&source.name))?;
    let changed = !options.dry_run && !adoption.added.is_empty();
    let (dry_run, source) = (options.dry_run, source.name.clone());
    Ok(InitAnswer { changed, dry_run, source, adoption, loaded_from: None, run: () })
}

/// Makes `source` a run database that holds all that `from` does.
pub fn load(source: &Source, from: &Source, clock: &Clock) -> Result<InitAnswer> {
    let origin = Store::open(from, Intent::Read, clock)?;
    let adoption = origin
        .load_into(source, clock, movement::at_adoption)
        .map_err(|error| error.at(&source.name))?;
    let (source, loaded_from) = (source.name.clone(), Some(from.name.clone()));
    Ok(InitAnswer { changed: true, dry_run: false, source, adoption, loaded_from, run: () })
}
