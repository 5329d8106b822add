//! `worker hook`: records one event of an agent's session, in one transaction.
//!
//! Its worker id holds the session's id, so the run's owner
//! and its audit log tell which lease the session has, or had.

use super::lease;
use crate::decide::session::hook::{self, Course, Tenure};
use crate::model::*;
use crate::ops::write::{self, LockedRun, Stop, Writer};
use crate::store::{Intent, Store};

/// What the session's environment and the hook's flags say.
pub struct HookOptions {
    pub run: Option<RunId>,
    /// A wrapper's lease on `run`.
    pub token: Option<Token>,
    pub queue: Option<Queue>,
}

/// Fails with [`Code::Fenced`] only if the session had a lease and it has ended.
pub fn record(store: &Store, options: &HookOptions, event: &HookEvent) -> Result<()> {
    let worker = WorkerId::new(format!("{}:{}", event.agent, event.session));
    write::transact(store, |writer| {
        let Some(mut run) = find(writer, options, event, &worker)? else { return Ok(()) };
        let facts = run.facts();
        let token = match options.token {
            Some(token) => Some(token),
            None if facts.lease_owner() == Some(&worker) => Some(facts.token()),
            None => writer.tx.last_token_of(&facts.row.id, &worker)?,
        };
        let status = |token| {
            lease::status_in(writer.tx, &LeaseId { run: facts.row.id.clone(), token }, facts)
        };
        let held = token.map(|token| status(token).map(|status| (token, status))).transpose()?;
        match hook::course(event, facts, held, options.token.is_some()) {
            Course::Ignore => Ok(()),
            Course::Act(token) => act(&mut run, token, options, event),
            Course::Claim { was_taken } => {
                run.send(&hook::claim(worker)).map_err(|stop| match stop {
                    Stop::Refused(error) if was_taken => {
                        Stop::Refused(Error { code: Code::Fenced, ..error })
                    }
                    other => other,
                })?;
                let token = run.facts().token();
                act(&mut run, token, options, event)
            }
            // Refused in its turn, which puts the attempt in the audit log.
            Course::Refuse(token, lost) => match act(&mut run, token, options, event) {
                Err(Stop::Failed(error)) => Err(Stop::Failed(error)),
                _ => Err(Stop::Refused(lost)),
            },
        }
    })
}

/// The session's run, enqueued if this event can start one.
fn find<'a>(
    writer: &'a Writer,
    options: &HookOptions,
    event: &HookEvent,
    worker: &WorkerId,
) -> Result<Option<LockedRun<'a>>, Stop> {
    let mut id = options.run.clone().unwrap_or_else(|| RunId::new(&event.session));
    // A final state is final, so a conversation that is taken up again goes on as SESSION.2.
    let mut part = 1;
    // By name, since parallel calls may all find that the run has no row yet.
    while let Some(run) = writer.lock_by_name(&id)? {
        if options.run.is_some() || !hook::has_ended(run.facts()) {
            return Ok(Some(run));
        }
        part += 1;
        id = RunId::new(format!("{}.{part}", event.session));
    }
    if options.token.is_some() {
        let hint = "give the hook the same database as the worker that set RUNWATCH_RUN";
        return Err(Error::new(Code::NoSuchRun, format!("there is no run {id}")).hint(hint).into());
    }
    if !hook::starts_run(event, part > 1) {
        return Ok(None);
    }
    let (queue, actor) = (options.queue.clone(), Actor::new(worker.as_str()));
    let mut run = writer.lock_or_blank(&id)?;
    run.send(&Command::Enqueue(NewRun {
        inherits: None,
        queue,
        parent: None,
        payload: None,
        not_before: None,
        actor,
    }))?;
    Ok(Some(run))
}

fn act(
    run: &mut LockedRun,
    token: Token,
    options: &HookOptions,
    event: &HookEvent,
) -> Result<(), Stop> {
    let was_leased = run.facts().is_leased();
    let tenure = match (options.token, &options.run) {
        (Some(_), _) => Tenure::Lent,
        (None, Some(_)) => Tenure::Named,
        (None, None) => Tenure::Own,
    };
    let acts = hook::acts(event, run.facts(), tenure, run.now(), &run.policy());
    for act in acts {
        run.send(&Command::Worker { token, act }).map_err(|stop| match stop {
            // Any refusal but the fence undoes the acts before it, such as an unblock.
            Stop::Refused(error) if error.code != Code::Fenced && was_leased => Stop::Failed(error),
            other => other,
        })?;
    }
    Ok(())
}

/// An agent's settings name the database on a command line, so they leave out its password. Refuses a source
/// that cannot be reached without it.
pub fn require_reachable_by_argument(source: &Source, clock: &Clock) -> Result<()> {
    let as_printed = Source::at(&source.argument);
    let is_server = matches!(source.location, Location::Postgres(_));
    if !is_server || source.entry.is_some() || as_printed.location == source.location {
        return Ok(());
    }
    match Store::open(&as_printed, Intent::Read, clock) {
        Err(error) if error.code != Code::NotARunDatabase => Err(Error::refused(format!(
            "the settings would leave out the URL's password, and without it the hook cannot connect: {error}"
        ))
        .hint(
            "put the password in ~/.pgpass (mode 0600) as HOST:PORT:DATABASE:USER:PASSWORD, or put the URL in \
             the configuration under [sources.NAME] and pass --db NAME; then run this again",
        )),
        _ => Ok(()),
    }
}
