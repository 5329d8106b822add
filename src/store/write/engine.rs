//! Locks a run in another system's database, and sends it that system's own statement.

use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::read::runs::LoadedRun;
use crate::store::sql_text::{substitute, word_after_mark};
use crate::store::tx::Tx;

/// Turns each `:name` into a parameter.
fn bind_names<'a>(
    sql: &str,
    value: impl Fn(&str) -> Option<Value<'a>>,
) -> Result<(String, Vec<Value<'a>>)> {
    let (mut params, mut unknown) = (Vec::new(), None);
    let sql = substitute(sql.trim().trim_end_matches(';'), ':', |rest| {
        let name = Some(word_after_mark(rest))
            .filter(|name| name.starts_with(|it: char| it.is_ascii_alphabetic()))?;
        // An unknown name is an error, because SQLite would bind it as NULL.
        params.push(value(name).or_else(|| unknown.replace(name.to_owned()).and(None))?);
        Some((name.len() + 1, format!("?{}", params.len())))
    });
    let Some(name) = unknown else { return Ok((sql, params)) };
    let message = format!(
        "a statement of its `actions` names :{name}, which has no value; nothing was changed"
    );
    Err(Error::refused(message).hint(
        "there are :run_id, :reason, :actor, :queue, :lease_owner, :lease_token, \
         and :part_1 to :part_3",
    ))
}

impl Tx<'_> {
    /// Locks the engine's row for a run until the commit. On SQLite the transaction already holds that lock.
    pub fn lock_in_engine(&self, id: &RunId) -> Result<()> {
        let Some(lock) = self.dialect().fixed().lock_row else { return Ok(()) };
        let locked = match &self.schema.mapping.actions.lock {
            Some(_) if !self.has_run(id)? => Ok(false),
            Some(sql) => {
                let (sql, params) =
                    bind_names(sql, |name| (name == "run_id").then(|| id.as_str().into()))?;
                self.driver.execute(&sql, &params).map(|rows| rows > 0)
            }
            None => self.find(id, lock),
        };
        locked.map(drop).map_err(|error| match error.code {
            Code::Unreadable => Error::refused(format!("its row cannot be locked: {error}"))
                .hint("give the mapping actions.lock = \"SELECT 1 FROM jobs WHERE id = :run_id FOR UPDATE\""),
            _ => error,
        })
    }

    /// Runs the request's statement, which must change exactly one row. After an error the caller must roll back.
    pub fn send_statement(&self, request: &EngineRequest, run: &LoadedRun) -> Result<()> {
        let (operation, Some(sql)) = (request.operation, &request.sql) else { return Ok(()) };
        let value = |name: &str| match name {
            "run_id" => Some(run.guard.key.borrowed()),
            "lease_token" => Some(run.guard.token.borrowed()),
            _ => Some(request.values.iter().find(|(known, _)| known == name)?.1.as_deref().into()),
        };
        let (sql, params) = bind_names(sql, value)?;
        let refuse = |what: String| {
            Error::refused(format!("the `{operation}` statement {what}; nothing was changed"))
        };
        match self.driver.execute(&sql, &params) {
            Ok(1) => Ok(()),
            Ok(0) => Err(refuse("changed no row".to_owned())
                .hint("its conditions do not fit the run as it now stands")),
            Ok(rows) => Err(refuse(format!("would have changed {rows} rows"))
                .hint("it must choose its row by :run_id")),
            Err(error) if matches!(error.code, Code::Unreadable | Code::Refused) => {
                Err(refuse(format!("failed: {error}")).hint("correct it in the configuration"))
            }
            Err(error) => Err(error),
        }
    }
}
