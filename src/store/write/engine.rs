//! Locks a run in another system's database, asks a mapping's queries about it, and sends it that system's own statements.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::model::*;
use crate::store::driver::decode;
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
         and :part_1 to :part_3; docs/recovery.md has those of record_step and set_version",
    ))
}

/// Binds the values of `request`. The run's id and token keep the types that they have in its row.
fn bind_request<'a>(
    sql: &str,
    request: &'a EngineRequest,
    run: &'a LoadedRun,
) -> Result<(String, Vec<Value<'a>>)> {
    let given =
        |name: &str| Some(request.values.iter().find(|(known, _)| known == name)?.1.as_deref());
    bind_names(sql, |name| match name {
        "run_id" => Some(run.guard.key.borrowed()),
        "lease_token" => Some(run.guard.token.borrowed()),
        "result_pickle" => Some(given("result")?.map(pickled).into()),
        _ => Some(given(name)?.into()),
    })
}

/// A base64 pickle that Python loads as `json.loads(json)`, which keeps every number exact.
fn pickled(json: &str) -> String {
    let length = (json.len() as u32).to_le_bytes();
    BASE64_STANDARD.encode(
        [&b"\x80\x04\x8c\x04json\x8c\x05loads\x93X"[..], &length, json.as_bytes(), b"\x85R."]
            .concat(),
    )
}

/// Says which of a mapping's actions an error came from.
fn in_action(key: impl std::fmt::Display) -> impl Fn(Error) -> Error {
    move |error| match error.code {
        Code::Unreadable => error
            .prefixed(format!("the `{key}` query failed: "))
            .hint("correct it in the configuration"),
        _ => error,
    }
}

impl Tx<'_> {
    /// Locks the engine's row for a run until the commit. On SQLite the transaction already holds that lock.
    pub fn lock_in_engine(&self, id: &RunId) -> Result<()> {
        let Some(lock) = self.dialect().fixed().lock_row else { return Ok(()) };
        let locked = match &self.schema.mapping.actions.lock {
            Some(_) if !self.has_run(id)? => Ok(()),
            Some(sql) => {
                let (sql, params) =
                    bind_names(sql, |name| (name == "run_id").then(|| id.as_str().into()))?;
                self.driver.execute(&sql, &params).map(drop)
            }
            None => self.find(id, lock).map(drop),
        };
        locked.map_err(|error| match error.code {
            Code::Unreadable => Error::refused(format!("its row cannot be locked: {error}"))
                .hint("give the mapping actions.lock = \"SELECT 1 FROM jobs WHERE id = :run_id FOR UPDATE\""),
            _ => error,
        })
    }

    /// What the mapping's `next_step` query says of `run`. The step numbered `replaced` is about to be removed.
    pub fn next_step(&self, run: &LoadedRun, replaced: Option<i64>) -> Result<NextStep> {
        let mut found = NextStep::default();
        let Some(sql) = &self.actions().next_step else { return Ok(found) };
        let (sql, params) = bind_names(sql, |name| match name {
            "run_id" => Some(run.guard.key.borrowed()),
            "replaced_number" => Some(replaced.into()),
            _ => None,
        })?;
        let read = self.driver.all(&sql, &params, |[step, number, result, note]| {
            match (step.name(Tool::new), number.int()) {
                (Some(name), Some(number)) => {
                    let result = decode::json(result);
                    found.candidates.push(CandidateStep { name, number, result });
                }
                (Some(name), None) => found.known_names.push(name),
                (None, number) => (found.number, found.note) = (number, note.name(String::from)),
            }
        });
        read.map(|_| found).map_err(in_action("next_step"))
    }

    /// The newest version of the application that `run` belongs to, if the mapping can tell.
    pub fn newest_version(&self, run: &LoadedRun) -> Result<Option<Label>> {
        let Some(sql) = &self.actions().newest_version else { return Ok(None) };
        let (sql, params) =
            bind_names(sql, |name| (name == "run_id").then(|| run.guard.key.borrowed()))?;
        self.driver
            .first(&sql, &params, |[version]| version.name(Label::new))
            .map_err(in_action("newest_version"))
    }

    /// The refusal that the action's `refuse_if` query has for `request`, if any.
    pub fn refusal_of(&self, request: &EngineRequest, run: &LoadedRun) -> Result<Option<Error>> {
        let template = self.actions().get(request.operation);
        let Some(sql) = template.and_then(|it| it.refuse_if.as_ref()) else { return Ok(None) };
        let (sql, params) = bind_request(sql, request, run)?;
        let refusal = self.driver.first(&sql, &params, |[cause, next]| {
            let message = format!("{}; nothing was changed", cause.name(String::from)?);
            Some(Error { hint: next.name(String::from), ..Error::refused(message) })
        });
        refusal.map_err(in_action(format!("{}.refuse_if", request.operation)))
    }

    /// Runs the request's statements. The last must change exactly one row. After an error the caller must roll back.
    pub fn send_statements(&self, request: &EngineRequest, run: &LoadedRun) -> Result<()> {
        let (operation, Some(last)) = (request.operation, &request.sql) else { return Ok(()) };
        let refuse = |what: String| {
            Error::refused(format!("the `{operation}` statement {what}; nothing was changed"))
        };
        let send = |sql: &str| {
            let (sql, params) = bind_request(sql, request, run)?;
            self.driver.execute(&sql, &params).map_err(|error| match error.code {
                // A constraint of the engine's refused it, such as a unique index on the runs that wait.
                Code::Refused if matches!(operation, Operation::Requeue | Operation::Retry) => {
                    refuse(format!("failed: {error}")).hint(
                        "if another run waits in its place, leave the work to that one and `runwatch cancel` this one, or cancel that one and repeat this",
                    )
                }
                Code::Unreadable | Code::Refused => {
                    refuse(format!("failed: {error}")).hint("correct it in the configuration")
                }
                _ => error,
            })
        };
        request.before.iter().try_for_each(|sql| send(sql).map(drop))?;
        match send(last)? {
            1 => Ok(()),
            0 => Err(refuse("changed no row".to_owned())
                .hint("its conditions do not fit the run as it now stands")),
            rows => Err(refuse(format!("would have changed {rows} rows"))
                .hint("it must choose its row by :run_id")),
        }
    }
}
