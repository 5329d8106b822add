//! `worker hook`: records one event of an agent's session, in one transaction.
//!
//! The worker id holds the session's id, so the run's owner and its audit log tell which lease the
//! session has, or had.

use std::sync::Arc;
use std::time::Duration;

use super::lease;
use crate::decide::run::session;
use crate::decide::session::hook::{self, FormerLease, HookDecision, RunMode};
use crate::decide::session::nudge;
use crate::decide::session::refusal::{Hold, RefusalContext};
use crate::host::agent::missed::MissedFile;
use crate::host::deadline;
use crate::host::transcripts::tokens;
use crate::model::*;
use crate::ops::write::{self, LockedRun, WriteStop};
use crate::store::{Intent, Store, Tx};

/// The agent is blocked while its hook runs. With the start of the process, this keeps an event
/// under 2 s.
const LONGEST_WAIT: Duration = Duration::from_millis(1800);

/// The run, lease and queue that `worker hook` was given by its flags and environment.
pub struct HookOptions {
    pub run: Option<RunId>,
    /// A wrapper's lease on `run`.
    pub token: Option<Token>,
    pub queue: Option<Queue>,
    /// Whether the agent shows its model what the hook replies to this event.
    pub can_nudge: bool,
}

impl HookOptions {
    fn mode(&self) -> RunMode {
        match (self.token, &self.run) {
            (Some(_), _) => RunMode::Wrapped,
            (None, Some(_)) => RunMode::Named,
            (None, None) => RunMode::Own,
        }
    }
}

/// Checks the session's fence and records the event. Fails with [`Code::Fenced`] only if the agent
/// must stop. Returns the sentence to tell an agent that has begun to loop.
pub fn handle(
    source: Source,
    clock: Clock,
    options: HookOptions,
    event: Arc<HookEvent>,
) -> Result<Option<Note>> {
    let message = "the database is locked or slow, so this event was not recorded";
    let hint = format!("`{}` says what holds it", source.aim(CommandLine::new("doctor")));
    let too_slow = Error::new(Code::TimedOut, message).hint(hint).at(&source.name);
    let (thread_clock, thread_event) = (clock.clone(), Arc::clone(&event));
    // A write that is still waiting after `LONGEST_WAIT` is undone when the process exits.
    let outcome = deadline::last_value_within(LONGEST_WAIT, move |answer| {
        let attempt = || {
            let store = Store::open(&source, Intent::Write, &thread_clock)?;
            let refusal = check(&store, &options, &thread_event)?;
            if let Some(refusal) = &refusal {
                answer(Err(refusal.clone()));
            }
            match record(&store, &options, &thread_event) {
                Err(error) if error.code != Code::Fenced => Err(refusal.unwrap_or(error)),
                outcome => outcome,
            }
        };
        answer(attempt());
    });
    let outcome = outcome.unwrap_or(Err(too_slow));
    let missed = match outcome.as_ref().map_err(|error| error.code) {
        Err(Code::TimedOut | Code::Locked | Code::Unavailable) => {
            hook::missed_with(&event, clock())
        }
        _ => MissedEvents::default(),
    };
    if missed != event.missed {
        MissedFile::of(&event.session).write(missed);
    }
    outcome
}

/// Why the agent must stop, if it must. This only reads, so a locked database lets no call through.
fn check(store: &Store, options: &HookOptions, event: &HookEvent) -> Result<Option<Error>> {
    store.require_writable()?;
    store.read(|tx| {
        let hook = Hook { tx, source: store.source(), options, event };
        let run = match tx.row(&hook.usual_run_id())? {
            Some(run) if !run.facts.is_final() => Some(run),
            _ => hook.run_id()?.map(|id| tx.row(&id)).transpose()?.flatten(),
        };
        let Some(run) = run else { return Ok(None) };
        Ok(match hook.decision(&run.facts)? {
            HookDecision::Refuse(refusal) => Some(refusal),
            HookDecision::Ignore | HookDecision::Claim | HookDecision::Act(_) => None,
        })
    })
}

fn record(store: &Store, options: &HookOptions, event: &HookEvent) -> Result<Option<Note>> {
    // The agent must stop even if the refusal cannot be written to the audit log.
    let mut refusal = None;
    let outcome = write::transact(store, |writer| {
        let hook = Hook { tx: writer.tx, source: store.source(), options, event };
        // Parallel calls must agree on which run is the session's.
        writer.tx.lock_name("session", &event.session)?;
        let (mut run, is_new) = match writer.lock_by_name(&hook.usual_run_id())? {
            Some(run) if is_live(run.facts()) => (run, false),
            _ => {
                let Some(id) = hook.run_id()? else { return Ok(None) };
                match writer.lock_by_name(&id)? {
                    Some(run) => (run, false),
                    None => (hook.enqueue(writer.lock_for_enqueue(&id)?)?, true),
                }
            }
        };
        // A new run that its session did not claim would be left in the queue for a worker.
        let undo_if_new = |stop: WriteStop| if is_new { stop.undoing() } else { stop };
        match hook.decision(run.facts())? {
            HookDecision::Ignore => Ok(None),
            HookDecision::Act(token) => hook.act(&mut run, token),
            HookDecision::Claim => {
                run.send(&hook::claim(hook.worker())).map_err(undo_if_new)?;
                let token = run.facts().token();
                hook.act(&mut run, token)
            }
            HookDecision::Refuse(error) => {
                refusal = Some(error.clone());
                // Sent under its stale token, the event is refused and goes into the audit log.
                match hook.token(run.facts())?.map(|token| hook.act(&mut run, token)) {
                    Some(Err(WriteStop::Failed(fault))) => Err(WriteStop::Failed(fault)),
                    _ => Err(undo_if_new(WriteStop::Refused(error))),
                }
            }
        }
    });
    refusal.map_or(outcome, Err)
}

fn is_live(facts: &Facts) -> bool {
    !facts.is_final() && facts.pruned.is_none()
}

/// The context in which `worker hook` records one event of a coding agent: the event, its options and the transaction.
struct Hook<'a> {
    tx: &'a Tx<'a>,
    source: &'a Source,
    options: &'a HookOptions,
    event: &'a HookEvent,
}

impl Hook<'_> {
    fn worker(&self) -> WorkerId {
        hook::worker(self.event.agent, &self.event.session)
    }

    /// The session's run, provided that it exists and has not ended. Trying it first saves most events a read.
    fn usual_run_id(&self) -> RunId {
        self.options.run.clone().unwrap_or_else(|| session::run_id(&self.event.session, 1))
    }

    /// The session's run. It may not exist yet; `None` if it does not, and the event starts none.
    fn run_id(&self) -> Result<Option<RunId>> {
        if let Some(id) = &self.options.run {
            let is_wanted = self.options.token.is_some() || hook::starts_run(self.event, false);
            return Ok((is_wanted || self.tx.has_run(id)?).then(|| id.clone()));
        }
        // A final state is final, so a conversation that is taken up again goes on as SESSION.2.
        let (mut part, mut last) = (1, None);
        while let Some(run) = self.tx.row_or_pruned(&session::run_id(&self.event.session, part))? {
            if is_live(&run.facts) {
                return Ok(Some(run.facts.row.id));
            }
            (part, last) = (part + 1, Some(run.facts));
        }
        match last {
            Some(last) if !hook::moves_past(self.event, &self.refusal_context(&last)?) => {
                Ok(Some(last.row.id))
            }
            _ => Ok(hook::starts_run(self.event, part > 1)
                .then(|| session::run_id(&self.event.session, part))),
        }
    }

    fn enqueue<'w>(&self, mut run: LockedRun<'w>) -> Result<LockedRun<'w>, WriteStop> {
        if self.options.token.is_some() {
            let message = format!("there is no run {}", run.facts().row.id);
            let hint = "give the hook the same database as the worker that set RUNWATCH_RUN";
            return Err(Error::new(Code::NoSuchRun, message).hint(hint).into());
        }
        run.enqueue(self.options.queue.clone(), Actor::new(self.worker().as_str()))?;
        Ok(run)
    }

    /// The token of the lease that the session has, or last had.
    fn token(&self, facts: &Facts) -> Result<Option<Token>> {
        let worker = self.worker();
        match self.options.token {
            Some(token) => Ok(Some(token)),
            None if facts.lease_owner() == Some(&worker) => Ok(Some(facts.token())),
            None => self.tx.last_token_of(&facts.row.id, &worker),
        }
    }

    fn decision(&self, facts: &Facts) -> Result<HookDecision> {
        let former = match self.token(facts)? {
            None => None,
            Some(token) => {
                let id = LeaseId { run: facts.row.id.clone(), token };
                match lease::status_in(self.tx, &id, facts)? {
                    LeaseStatus::Held => return Ok(HookDecision::Act(token)),
                    LeaseStatus::GivenUp => Some(FormerLease::GivenUp),
                    LeaseStatus::Lost(_) => Some(FormerLease::Lost),
                }
            }
        };
        Ok(hook::decision(self.event, &self.refusal_context(facts)?, former, self.options.mode()))
    }

    fn refusal_context<'f>(&'f self, facts: &'f Facts) -> Result<RefusalContext<'f>> {
        let policies = self.tx.policies_now()?;
        let hold = |queue: Option<&Queue>| {
            let scope = Scope { queue: queue.cloned(), state: None };
            Ok(Hold { actor: self.tx.policy_author(&scope, "hold")?, queue: scope.queue })
        };
        let holds = policies.holds_on(facts.row.queue.as_ref()).into_iter().map(hold);
        Ok(RefusalContext {
            facts,
            source: self.source,
            capabilities: self.tx.capabilities(),
            last_change: self.tx.last_change(&facts.row.id)?,
            holds: holds.collect::<Result<_>>()?,
            now: self.tx.now()?,
        })
    }

    fn act(&self, run: &mut LockedRun, token: Token) -> Result<Option<Note>, WriteStop> {
        let was_leased = run.facts().is_leased();
        let with_tokens = self.with_tokens(run.facts());
        let event = with_tokens.as_ref().unwrap_or(self.event);
        let acts = hook::acts(event, run.facts(), self.options.mode(), run.now(), &run.policy());
        for act in acts {
            run.act(token, act).map_err(|stop| match stop {
                // Any refusal but the fence undoes the acts before it, such as an unblock.
                WriteStop::Refused(error) if error.code != Code::Fenced && was_leased => {
                    WriteStop::Failed(error)
                }
                other => other,
            })?;
        }
        if !self.options.can_nudge {
            return Ok(None);
        }
        let sentence = nudge::sentence(run.facts(), run.now(), &run.policy());
        if let Some(sentence) = &sentence {
            run.act(token, WorkerAct::Nudge(sentence.clone()))?;
        }
        Ok(sentence)
    }

    /// The event with a count of tokens, if the transcript has grown. No agent puts one in its events.
    fn with_tokens(&self, facts: &Facts) -> Option<HookEvent> {
        let HookEvent { agent, session, subagent: None, transcript: Some(path), .. } = self.event
        else {
            return None;
        };
        let known = facts.record.session.as_deref().filter(|known| known.id == *session);
        let count = match known {
            Some(known) => tokens::count_new_rows(*agent, path, &known.tokens)?,
            // An earlier run of the conversation has counted what the transcript holds so far.
            None if facts.row.id != self.usual_run_id() => tokens::skip_to_end(path)?,
            None => tokens::count_new_rows(*agent, path, &TokenCount::default())?,
        };
        Some(HookEvent { tokens: Some(count), ..self.event.clone() })
    }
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
