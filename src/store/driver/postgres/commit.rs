//! Commits, and finds out what happened when the answer to a COMMIT is lost.
//!
//! Every write inserts a random key into `runwatch_commits` before it sends COMMIT. To insert that
//! key again waits for the transaction to end, and conflicts exactly if it committed. The
//! transaction's id would not do: after a crash the server may give the same id to another.

use std::time::{Duration, Instant, SystemTime};

use super::connection::Connection;
use super::errors;
use super::settings::ConnectionSettings;
use crate::model::*;
use crate::store::driver::{Addition, Intent};

/// How long a server that is restarting is waited for.
const SETTLE_WITHIN: Duration = Duration::from_secs(20);
/// A key is kept for an hour, so its absence proves something only well within that.
const KEY_TRUSTED: Duration = Duration::from_secs(30 * 60);
const FORGET_OLD_KEYS: &str = "DELETE FROM runwatch_commits WHERE key = ANY (ARRAY(SELECT key FROM runwatch_commits \
    WHERE at < now() - interval '1 hour' ORDER BY at LIMIT 256 FOR UPDATE SKIP LOCKED))";

pub fn table() -> Addition {
    let statements = [
        "CREATE TABLE runwatch_commits (key UUID PRIMARY KEY, at TIMESTAMP WITH TIME ZONE NOT NULL DEFAULT now())",
        "CREATE INDEX runwatch_commits_at ON runwatch_commits (at)",
    ];
    Addition::new("runwatch_commits", statements)
}

pub fn commit(connection: &mut Connection, settings: &ConnectionSettings) -> Result<()> {
    let sent_at = SystemTime::now();
    // This also fails in a transaction that has failed, whose COMMIT would quietly roll back.
    let sweep = if fastrand::u8(..32) == 0 { FORGET_OLD_KEYS } else { "" };
    let insert = "INSERT INTO runwatch_commits (key) VALUES (gen_random_uuid()) RETURNING key";
    let key =
        connection.value(&format!("{insert}; {sweep}")).map_err(|error| errors::explain(&error))?;
    match connection.value("COMMIT") {
        Ok(_) => Ok(()),
        Err(error) if !errors::is_lost(&error) => Err(errors::explain(&error)),
        Err(_) if connection.intent == Intent::Create => {
            Err(unknown().hint("run `runwatch init` again; it is safe to repeat"))
        }
        Err(_) => settle(settings, &key.unwrap_or_default(), sent_at),
    }
}

/// In another system's database. There the ledger's intent tells later what became of a lost answer.
pub fn commit_unkeyed(connection: &mut Connection) -> Result<()> {
    // The SELECT fails in a transaction that has failed, whose COMMIT would quietly roll back.
    connection.value("SELECT 1; COMMIT").map(drop).map_err(|error| match errors::is_lost(&error) {
        true => unknown().hint("when the server is back, `runwatch status RUN` says which"),
        false => errors::explain(&error),
    })
}

fn settle(settings: &ConnectionSettings, key: &str, sent_at: SystemTime) -> Result<()> {
    let started = Instant::now();
    while started.elapsed() < SETTLE_WITHIN {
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
