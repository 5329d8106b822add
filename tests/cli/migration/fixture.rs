//! Loads the dumps in `tests/fixtures/release-0.1`. Its `make.sh` shows what each run went through.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::common::database::{Contents, Database};
use crate::support::{Store, World};

/// The folder in which `make.sh` ran.
const ORIGINAL_ROOT: &str = "/tmp/runwatch-0.1-fixture";
pub const CONFIG: &str = ".config/runwatch/config.toml";
pub const PERSONAL_LEDGER: &str = ".local/state/runwatch/watchdog.db";
/// The mapped sources of a fixture with a ledger.
pub const MAPPED_SOURCES: [&str; 2] = ["billing", "mail"];

/// Where a fixture keeps runwatch's records.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// In a run database that `init` created.
    Own,
    /// Beside an owner's tables, which have no optional column.
    Adopted,
    /// In the user's state folder, for two mapped sources.
    DefaultLedger,
    /// In a ledger that the configuration names, for two mapped sources.
    NamedLedger,
}

/// Names one fixture.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub store: Store,
    pub kind: Kind,
}

impl Case {
    pub fn is_mapped(self) -> bool {
        matches!(self.kind, Kind::DefaultLedger | Kind::NamedLedger)
    }

    pub fn read(self, file: &str) -> String {
        std::fs::read_to_string(self.folder().join(file)).unwrap()
    }

    fn folder(self) -> PathBuf {
        let store = if self.store == Store::Sqlite { "sqlite" } else { "postgres" };
        let kind = match self.kind {
            Kind::Own => "own",
            Kind::Adopted => "adopted",
            Kind::DefaultLedger => "default-ledger",
            Kind::NamedLedger => "named-ledger",
        };
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join(format!("tests/fixtures/release-0.1/{store}-{kind}"))
    }

    fn database_names(self) -> &'static [&'static str] {
        match self.kind {
            Kind::Own | Kind::Adopted => &["runs"],
            Kind::DefaultLedger => &MAPPED_SOURCES,
            Kind::NamedLedger => &["billing", "mail", "ledger"],
        }
    }

    pub fn load(self) -> Fixture {
        self.load_for("admin")
    }

    /// Loads the fixture with a configuration that connects to PostgreSQL as `role`.
    pub fn load_for(self, role: &str) -> Fixture {
        let mut world = World::new();
        // An empty RUNWATCH_DB leaves the choice of sources to the configuration.
        world.db.clear();
        world.advance(self.read("clock").parse::<i64>().unwrap() - world.now());
        let create = |name: &&'static str| (*name, self.store.create(&world, name));
        let databases = self.database_names().iter().map(create).collect();
        let mut fixture = Fixture { world, case: self, databases };

        let replacements = fixture.replacements(role);
        let relocated = |file: &str| {
            replacements.iter().fold(self.read(file), |text, (old, new)| text.replace(old, new))
        };
        fixture.write(CONFIG, relocated("runwatch.toml"));
        for (name, database) in &fixture.databases {
            database.execute(&relocated(&format!("{name}.sql")));
        }
        if self.kind == Kind::DefaultLedger {
            fixture.write(PERSONAL_LEDGER, "");
            let ledger = Database::at(fixture.path(PERSONAL_LEDGER).display());
            ledger.execute("PRAGMA journal_mode = WAL");
            ledger.execute(&relocated("personal-ledger.sql"));
            fixture.databases.insert("ledger", ledger);
        }
        fixture.advance(0);
        fixture
    }
}

/// A world that holds one fixture, with its clock at the moment of the dump.
pub struct Fixture {
    world: World,
    pub case: Case,
    /// `runs`, or else `billing`, `mail` and `ledger`.
    pub databases: BTreeMap<&'static str, Database>,
}

impl Fixture {
    /// Moves the clock of the world, and that of its databases on PostgreSQL.
    pub fn advance(&self, millis: i64) {
        self.world.advance(millis);
        for database in self.databases.values().filter(|database| database.is_postgres()) {
            database.set_server_clock(self.now());
        }
    }

    /// The database in which version 0.1 kept its records.
    pub fn records(&self) -> &Database {
        &self.databases[if self.case.is_mapped() { "ledger" } else { "runs" }]
    }

    /// The contents of all databases, with each table named `DATABASE: TABLE`.
    pub fn contents(&self) -> Contents {
        let mut all = Contents::new();
        for (name, database) in &self.databases {
            let tables = database.contents().into_iter();
            all.extend(tables.map(|(table, rows)| (format!("{name}: {table}"), rows)));
        }
        all
    }

    /// Adds healthy jobs to the mapped sources, for writes that touch none of the fixture's runs.
    /// One has just succeeded, so that a deadline for another does not change the fleet's findings.
    pub fn with_spare_jobs(self) -> Self {
        let now = self.now();
        for source in MAPPED_SOURCES.iter().filter_map(|name| self.databases.get(name)) {
            source.execute(&format!(
                "INSERT INTO jobs VALUES ('spare', 'running', 'w2', '{now}'), ('spare-2', 'running', 'w2', '{now}'),
                   ('spare-3', 'succeeded', 'w2', '{now}')"
            ));
        }
        self
    }

    /// Commands that migrate the fixture and change none of its runs. They need `with_spare_jobs`.
    pub fn harmless_writes(&self) -> Vec<String> {
        if self.case.is_mapped() {
            MAPPED_SOURCES.map(|source| extend_lease("spare", source)).into()
        } else {
            vec!["policy set max_claims=9 --queue spare".to_owned()]
        }
    }

    #[track_caller]
    pub fn migrate(&self) {
        for write in self.harmless_writes() {
            self.ok(&write);
        }
        self.assert_migrated();
    }

    #[track_caller]
    pub fn assert_migrated(&self) {
        if self.case.kind != Kind::DefaultLedger {
            return assert_eq!(self.records().schema_version(), "2");
        }
        for name in MAPPED_SOURCES {
            match self.case.store {
                Store::Sqlite => assert!(self.path(&format!("{name}.db.runwatch")).exists()),
                Store::Postgres => {
                    let schemas = "SELECT count(*) FROM pg_namespace WHERE nspname = 'runwatch'";
                    assert_eq!(self.databases[name].value(schemas), "1");
                }
            }
        }
    }

    /// Version 0.1 stored paths, and digests of paths. This pairs each with its value in this world.
    fn replacements(&self, role: &str) -> Vec<(String, String)> {
        let digest =
            |text: String, digits: usize| hex::encode(Sha256::digest(text))[..digits].to_owned();
        let mut pairs = Vec::new();
        let mut replace = |old: &str, new: &str, form: &dyn Fn(&str) -> String| {
            pairs.push((form(old), form(new)));
        };

        let old_config = format!("{ORIGINAL_ROOT}/work/runwatch.toml");
        let config = self.path(CONFIG).display().to_string();
        replace(&old_config, &config, &str::to_owned);
        // The scope of the watchdog.
        replace(&old_config, &config, &|path| digest(path.to_owned(), 6));

        for (name, database) in &self.databases {
            let old_location = match self.case.store {
                Store::Sqlite => format!("{ORIGINAL_ROOT}/work/{name}.db"),
                Store::Postgres => {
                    format!("postgres://admin@/{name}?host={ORIGINAL_ROOT}/pg&port=5432")
                }
            };
            let location = database.location.replace("admin@", &format!("{role}@"));
            replace(&old_location, &location, &str::to_owned);
            // How the watchdog knows a source.
            let entry = self.case.is_mapped().then_some(name);
            replace(&old_location, &location, &|it| digest(format!("{it} {entry:?}"), 10));

            // How a ledger knows a source that has no `identity`.
            let (old_address, address) = match self.case.store {
                Store::Sqlite => {
                    let folder = self.path("").canonicalize().unwrap();
                    (old_location, format!("{}/{name}.db", folder.display()))
                }
                Store::Postgres => (
                    format!("{}/{name}", self.case.read("system-identifier").trim()),
                    database.value(
                        "SELECT system_identifier || '/' || current_database() FROM pg_control_system()",
                    ),
                ),
            };
            replace(&old_address, &address, &|it| digest(format!("{it}\0"), 10));
        }
        pairs
    }
}

impl std::ops::Deref for Fixture {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

/// An operator's write that goes to a mapped source's ledger and leaves the engine's row alone.
pub fn extend_lease(run: &str, source: &str) -> String {
    format!("lease extend {run} --for 1s --db {source} --reason drill --yes")
}
