//! A mapped source's ledger: a run database of runwatch's own, which keeps what the source cannot.
//!
//! It needs no table of its own. A source's entries are rows of `runwatch_keys` under its identity, and its
//! audit rows and ticks are named `IDENTITY:NAME`, so that many sources can share one.

use std::cell::OnceCell;

use super::connect::connect;
use super::database::Database;
use super::driver::{Driver, Intent};
use super::schema::detect;
use crate::model::*;

/// Of the digest in an identity.
const DIGITS: usize = 10;

pub struct Ledger {
    pub place: LedgerPlace,
    pub identity: String,
    /// Why a read had to do without it.
    pub fault: OnceCell<Error>,
    pub clock: Clock,
    /// For reading, and for writing. A reader may have no right to the second.
    opened: [OnceCell<Result<Option<Database>>>; 2],
}

impl Ledger {
    /// Inside a transaction on the source.
    pub fn new(
        place: LedgerPlace,
        source: &Source,
        driver: &dyn Driver,
        mapping: &Mapping,
        clock: &Clock,
    ) -> Result<Self> {
        let identity =
            mapping.identity.clone().map_or_else(|| identity(source, driver, mapping), Ok)?;
        Ok(Self {
            place,
            identity,
            clock: clock.clone(),
            fault: OnceCell::new(),
            opened: Default::default(),
        })
    }

    pub fn named(&self, error: &Error) -> Error {
        let hint = match error.code {
            Code::Damaged | Code::NotARunDatabase => Some("restore it; without it, runs that were revoked read as their engine has them, and their unknown effects are forgotten".to_owned()),
            _ => error.hint.clone(),
        };
        Error {
            message: format!("its ledger {}: {error}", self.place.location),
            cause: None,
            hint,
            code: error.code,
        }
    }

    /// `None` where it has not been made yet.
    pub fn opened(&self, intent: Intent) -> Result<Option<&Database>> {
        let [for_reading, for_writing] = &self.opened;
        // Once it has been made, no earlier look at it holds.
        let cell = if intent == Intent::Read && for_writing.get().is_none() {
            for_reading
        } else {
            for_writing
        };
        cell.get_or_init(|| self.open(intent))
            .as_ref()
            .map(Option::as_ref)
            .map_err(|error| self.named(error))
    }

    fn open(&self, intent: Intent) -> Result<Option<Database>> {
        let location = &self.place.location;
        if matches!(location, Location::File(path) if matches!(path.try_exists(), Ok(false))) {
            return Ok(None);
        }
        let driver = connect(location, intent, &self.clock)?;
        let schema = driver.within(Intent::Read, || detect::ledger(&*driver))?;
        Ok(schema.map(|schema| Database::new(driver, schema)))
    }
}

/// From where the database really is, however it was reached.
fn identity(source: &Source, driver: &dyn Driver, mapping: &Mapping) -> Result<String> {
    let place = match &source.location {
        Location::File(path) => path.canonicalize().unwrap_or(path.clone()).display().to_string(),
        Location::Postgres(_) => {
            let sql =
                "SELECT system_identifier || '/' || current_database() FROM pg_control_system()";
            let hint = "set `identity` for the source in the configuration, to any name of its own";
            driver
                .first(sql, &[], |[place]| Some(place.string()))
                .map_err(|error| error.hint(hint))?
                .unwrap_or_default()
        }
        server @ Location::D1(_) => server.to_string(),
    };
    // Two mappings of one database may give one id to different runs.
    let kind = mapping.preset.as_ref().or(source.entry.as_ref()).map_or("runs", String::as_str);
    let schema = mapping.schema.as_deref().unwrap_or_default();
    Ok(format!("{kind}-{}", &digest([&place, schema].join("\0"))[..DIGITS]))
}
