//! The places that can hold a mapped source's records, and the name under which they hold them.

use std::cell::Cell;

use super::{file, postgres};
use crate::model::*;
use crate::store::database::Database;
use crate::store::driver::{Driver, Intent};
use crate::store::records::{IN_SCHEMA, Records};
use crate::store::schema::{Schema, migrations};
use crate::store::side_database::SideDatabase;

/// How many digits of a digest an identity has.
const IDENTITY_DIGITS: usize = 10;

/// Where runwatch's records of a mapped source's runs are kept: in a separate database, or in a schema of the source.
pub enum LedgerHome {
    /// A database other than the source's.
    Apart(Box<SideDatabase>),
    /// The schema `runwatch` in the source's own PostgreSQL database.
    InSource {
        /// The value of the `source` column.
        source: String,
        /// The version of the schema's tables, once they have been found.
        version: Cell<Option<usize>>,
    },
}

impl LedgerHome {
    /// The default place. The source's name there holds no path, so the two can be moved together.
    pub fn beside(
        source: &Source,
        driver: &dyn Driver,
        schema: &Schema,
        clock: &Clock,
    ) -> Result<Option<Self>> {
        let mapping = &schema.mapping;
        let kind = mapping.preset.as_ref().or(mapping.identity.as_ref()).or(source.entry.as_ref());
        let name = kind.map_or("runs", String::as_str);
        Ok(match &source.location {
            Location::File(path) => {
                let location = Location::File(file::beside(path));
                Some(Self::Apart(SideDatabase::new("its ledger", location, name, clock).into()))
            }
            Location::Postgres(_) => {
                // Tenants may share a database and a mapping, and differ only in their search path.
                let find = || postgres::schemas_read(driver, &schema.runs.relation);
                let schemas = mapping.schema.clone().map_or_else(find, Ok)?;
                let source = format!("{name}{IN_SCHEMA}{schemas}");
                Some(Self::InSource { source, version: Cell::default() })
            }
            Location::D1(_) | Location::Agents(_) => None,
        })
    }

    /// The database that the configuration names, or the user's own state database.
    pub fn at(place: &SideLocation, identity: &str, clock: &Clock) -> Self {
        Self::Apart(SideDatabase::at(place, identity, clock).into())
    }

    pub fn database(&self) -> Option<&SideDatabase> {
        match self {
            Self::Apart(database) => Some(database),
            Self::InSource { .. } => None,
        }
    }

    pub fn location(&self) -> Option<&Location> {
        self.database().map(|database| &database.location)
    }

    /// Runs `body` on the records here; `None` if the place has not been created.
    /// `driver` is the source's, in a transaction.
    pub fn transact<T>(
        &self,
        driver: &dyn Driver,
        intent: Intent,
        body: impl FnOnce(&Records) -> Result<T>,
    ) -> Result<Option<T>> {
        match self {
            Self::Apart(side) => side.transact(intent, |database| {
                let records = Records::new(&*database.driver, &side.source);
                body(&Records { is_v1: database.is_v1(), ..records })
            }),
            Self::InSource { source, version } => {
                if version.get().is_none() || intent != Intent::Read {
                    version.set(postgres::version(driver).map_err(postgres::explain)?);
                }
                let records = |version| Records {
                    qualifier: postgres::QUALIFIER,
                    is_v1: version == 1,
                    ..Records::new(driver, source)
                };
                let outcome = version.get().map(|version| body(&records(version)));
                outcome.transpose().map_err(postgres::explain)
            }
        }
    }

    /// Describes the default ledger for a preview, or says why this user cannot create it.
    pub fn check_creatable(&self, driver: &dyn Driver) -> Result<String> {
        let (place, obstacle) = match self.location() {
            Some(Location::File(path)) => (path.display().to_string(), file::obstacle(path)),
            _ => (postgres::PLACE.to_owned(), postgres::obstacle(driver)?),
        };
        obstacle.map_or(Ok(()), |why| Err(cannot_create(&place, why))).map(|()| place)
    }

    /// Creates the default ledger unless it exists, and brings it to the current version.
    pub fn create(&self, database: &Database, source: &Source, clock: &Clock) -> Result<()> {
        let driver = &*database.driver;
        match (self.location(), &source.location) {
            (Some(Location::File(ledger)), Location::File(path)) if !ledger.exists() => {
                let place = ledger.display().to_string();
                file::create(ledger, path, clock).map_err(|why| cannot_create(&place, why))
            }
            (Some(_), _) => Ok(()),
            (None, _) => {
                let version = driver.within(Intent::Read, || postgres::version(driver));
                if version.map_err(postgres::explain)? == Some(migrations::CURRENT) {
                    return Ok(());
                }
                let create = || postgres::create(driver, &database.schema.runs.relation);
                driver.within(Intent::Create, create).map_err(|error| match error.code {
                    Code::Permission => cannot_create(postgres::PLACE, error),
                    _ => error,
                })
            }
        }
    }
}

pub fn cannot_create(place: &str, why: impl std::fmt::Display) -> Error {
    let message = format!("its ledger ({place}) cannot be created: {why}; nothing was changed");
    Error::refused(message).hint(
        "run this as a user who can create it, or set `ledger` in the configuration (see --config), \
         as in ledger = \"/srv/ledger.db\"; everyone who reads this source then needs that setting",
    )
}

/// The source's name in a database that many sources share. It comes from where the source really
/// is, however it was reached. Call it in a transaction on the source.
pub fn identity(source: &Source, driver: &dyn Driver, mapping: &Mapping) -> Result<String> {
    if let Some(identity) = &mapping.identity {
        return Ok(identity.clone());
    }
    let place = match &source.location {
        Location::File(path) => path.canonicalize().unwrap_or(path.clone()).display().to_string(),
        Location::Postgres(_) => {
            let sql =
                "SELECT system_identifier || '/' || current_database() FROM pg_control_system()";
            let hint = "set `identity` for the source in the configuration, to any name of its own";
            let place = driver.first(sql, &[], |[place]| Some(place.string()));
            place.map_err(|error| error.hint(hint))?.unwrap_or_default()
        }
        other @ (Location::D1(_) | Location::Agents(_)) => other.to_string(),
    };
    // Two mappings of one database may give one id to different runs.
    let kind = mapping.preset.as_ref().or(source.entry.as_ref()).map_or("runs", String::as_str);
    let schema = mapping.schema.as_deref().unwrap_or_default();
    Ok(format!("{kind}-{}", &digest([&place, schema].join("\0"))[..IDENTITY_DIGITS]))
}
