use super::*;

#[test]
fn a_writer_syncs_as_far_as_sqlite_can() {
    let folder = tempfile::tempdir().unwrap();
    let clock: Clock = std::sync::Arc::new(|| Time::MIN);
    let sqlite = Sqlite::open(&folder.path().join("runs.db"), Intent::Create, &clock).unwrap();
    let setting = |name| (&sqlite as &dyn Driver).all(name, &[], |[value]| value.int()).unwrap();
    assert_eq!(setting("PRAGMA synchronous"), [Some(3)]);
    assert_eq!(setting("PRAGMA fullfsync"), [Some(1)]);
}

/// Earlier SQLite versions can lose committed WAL writes when connections share a file.
#[test]
fn the_bundled_sqlite_has_the_wal_fix() {
    assert!(rusqlite::version_number() >= 3_051_003, "{}", rusqlite::version());
}
