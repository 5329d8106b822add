//! Turns PostgreSQL's errors into a cause and a next step.

use std::error::Error as _;

use postgres::error::Severity;

use crate::model::*;

/// Whether the connection is gone, as opposed to the server refusing a statement.
pub fn is_lost(error: &postgres::Error) -> bool {
    error.as_db_error().is_none_or(|error| {
        matches!(error.parsed_severity(), Some(Severity::Fatal | Severity::Panic))
            || error.code().code().starts_with("08")
    })
}

/// The server's five-character error code. It is empty if the error did not come from the server.
pub fn sqlstate(error: &postgres::Error) -> &str {
    error.code().map_or("", |state| state.code())
}

pub fn cause(error: &postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(error), _) => error.message().to_owned(),
        (None, Some(source)) => source.to_string(),
        (None, None) => error.to_string(),
    }
}

pub fn explain(error: &postgres::Error) -> Error {
    let cause = cause(error);
    let state = sqlstate(error);
    let because = |what: &str| format!("{what} ({cause})");
    match (state, state.get(..2).unwrap_or_default()) {
        _ if is_lost(error) => Error::new(Code::Unavailable, because("the connection was lost"))
            .hint("nothing was changed; try again"),
        ("55P03", _) => {
            let message = "another transaction holds a lock, and did not let go in time";
            Error::new(Code::Locked, message).hint(
                "try again; if it lasts, look in pg_stat_activity for a session that is \
                 idle in transaction, and set idle_in_transaction_session_timeout for its role",
            )
        }
        (_, "40") => Error::new(Code::Locked, cause).hint("nothing was changed; try again"),
        ("57014", _) => Error::new(Code::TimedOut, cause)
            .hint("try again, or raise the role's statement_timeout"),
        ("42501", _) => Error::new(Code::Permission, cause).hint(
            "a reader needs SELECT on the run tables and runwatch_*; \
             a writer INSERT, UPDATE and DELETE too, and USAGE on their sequences; `init` needs their owner",
        ),
        ("25006", _) => {
            Error::new(Code::Permission, because("the server or the role is read-only"))
                .hint("connect to the primary, as a role that may write")
        }
        ("22021" | "22P05", _) => Error::refused(because("PostgreSQL cannot store this text"))
            .hint("nothing was changed; leave out NUL characters and bytes that are not UTF-8"),
        (_, "22" | "23" | "P0") => {
            let hint =
                "nothing was changed; the owner's tables must accept the public columns and states";
            Error::refused(because("a type or rule of the database refused a value")).hint(hint)
        }
        (_, "53" | "58") => {
            Error::new(Code::Unavailable, cause).hint("check the server's disk, memory and log")
        }
        (_, "XX") => Error::new(Code::Damaged, cause).hint("check the server's log"),
        _ => Error::new(Code::Unreadable, cause).hint("`runwatch doctor` checks the schema"),
    }
}
