//! Commits, and finds out what happened if the connection is lost during COMMIT.
//!
//! Every write inserts a random key into `runwatch_commits` before it sends COMMIT. Inserting that
//! key again waits for the transaction to end, and conflicts if and only if it committed. The
//! transaction's id would not do, since after a crash the server may reuse it.

use std::time::{Duration, Instant, SystemTime};

use super::connection::Connection;
use super::errors;
use super::settings::ConnectionSettings;
use crate::model::*;
use crate::store::driver::{Intent, SchemaObject};

/// How long to wait for a restarting server, to learn whether a commit went through.
const RESOLVE_WITHIN: Duration = Duration::from_secs(20);
/// How long a missing key proves that a commit failed. Keys are deleted after an hour.
const KEY_TRUSTED: Duration = Duration::from_secs(30 * 60);
const DELETE_OLD_KEYS: &str = "DELETE FROM runwatch_commits WHERE key = ANY (ARRAY(SELECT key FROM runwatch_commits \
    WHERE at < now() - interval '1 hour' ORDER BY at LIMIT 256 FOR UPDATE SKIP LOCKED))";

pub fn table() -> SchemaObject {
    let statements = [
        "CREATE TABLE runwatch_commits (key UUID PRIMARY KEY, at TIMESTAMP WITH TIME ZONE NOT NULL DEFAULT now())",
        "CREATE INDEX runwatch_commits_at ON runwatch_commits (at)",
    ];
    SchemaObject::new("runwatch_commits", statements)
}

pub fn commit(connection: &mut Connection, settings: &ConnectionSettings) -> Result<()> {
    let sent_at = SystemTime::now();
    // The INSERT also detects an aborted transaction, whose COMMIT would silently roll back.
    let cleanup = if fastrand::u8(..32) == 0 { DELETE_OLD_KEYS } else { "" };
    let insert = "INSERT INTO runwatch_commits (key) VALUES (gen_random_uuid()) RETURNING key";
    let inserted = connection.value(&format!("{insert}; {cleanup}"));
    let key = inserted.map_err(|error| errors::explain(&error))?;
    match connection.value("COMMIT") {
        Ok(_) => Ok(()),
        Err(error) if !errors::is_lost(&error) => Err(errors::explain(&error)),
        Err(_) if connection.intent == Intent::Create => {
            Err(unknown().hint("run `runwatch init` again; it is safe to repeat"))
        }
        Err(_) => find_outcome(settings, &key.unwrap_or_default(), sent_at),
    }
}

/// Commits in another system's database, which has no `runwatch_commits`. If the reply is lost, the
/// intent in the ledger later shows what happened.
pub fn commit_unkeyed(connection: &mut Connection) -> Result<()> {
    // The SELECT detects an aborted transaction, whose COMMIT would silently roll back.
    match connection.value("SELECT 1; COMMIT") {
        Ok(_) => Ok(()),
        Err(error) if !errors::is_lost(&error) => Err(errors::explain(&error)),
        Err(_) => Err(unknown().hint("when the server is back, `runwatch status RUN` says which")),
    }
}

/// Reconnects to learn whether the transaction that inserted `key` committed.
fn find_outcome(settings: &ConnectionSettings, key: &str, sent_at: SystemTime) -> Result<()> {
    let started = Instant::now();
    while started.elapsed() < RESOLVE_WITHIN {
        match has_committed(settings, key) {
            Some(true) => return Ok(()),
            Some(false) if sent_at.elapsed().is_ok_and(|age| age < KEY_TRUSTED) => {
                let message = "the connection was lost at COMMIT, and the write was not recorded";
                return Err(Error::new(Code::Unavailable, message).hint("try again"));
            }
            Some(false) => break,
            None => std::thread::sleep(Duration::from_millis(200)),
        }
    }
    Err(unknown().hint(
        "when the server is back, look with `runwatch history`; `worker progress` with a --key is safe to repeat",
    ))
}

fn has_committed(settings: &ConnectionSettings, key: &str) -> Option<bool> {
    let mut connection = Connection::open(settings).ok()?;
    connection.begin(Intent::Write).ok()?;
    let sql = "INSERT INTO runwatch_commits (key) VALUES (?1) ON CONFLICT DO NOTHING";
    let inserted = connection.execute(sql, &[key.into()]).ok()?;
    connection.rollback();
    Some(inserted == 0)
}

fn unknown() -> Error {
    let message = "the connection was lost at COMMIT: the write may or may not have been recorded";
    Error::new(Code::OutcomeUnknown, message)
}
