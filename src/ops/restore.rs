//! `init --from`: loads a database from a copy. The original may have gone on working after the copy was made, so
//! claims are put on hold and tokens are raised, in the same transaction as the load.

use super::read::movement;
use super::write::{WriteStop, Writer};
use crate::decide::change::restore;
use crate::model::*;
use crate::store::{Intent, Store, Tx};

const HOLD: &str = "hold";

/// Makes `source` a run database that holds all that `from` does.
pub fn load(source: &Source, from: &Source, actor: &Actor, clock: &Clock) -> Result<InitAnswer> {
    let origin = Store::open(from, Intent::Read, clock)?;
    let since = origin.capabilities().taken_at.map_or("this copy was made".to_owned(), |at| {
        format!("the snapshot was taken, at {}", at.to_second())
    });
    let mut warnings = vec![format!(
        "claims are on hold, because this database lacks whatever happened after {since}: runs that were done since would run again, and their effects may happen twice; workers that claim in plain SQL ignore the hold"
    )];
    let mut next = Vec::new();
    let make_safe = |loaded: &Store, tx: &Tx| {
        next = hold_claims(source, tx, actor, &mut warnings)?;
        raise_tokens(&Writer::new(loaded, tx)?, actor, &mut warnings)
    };
    let adoption = origin
        .load_into(source, clock, movement::at_adoption, make_safe)
        .map_err(|error| error.at(&source.name))?;
    Ok(InitAnswer {
        changed: true,
        dry_run: false,
        source: source.name.clone(),
        adoption,
        loaded_from: Some(from.name.clone()),
        warnings,
        next,
        accepted: None,
        run: (),
    })
}

/// Puts claims on hold in every queue, and returns the commands that lift the hold.
fn hold_claims(
    source: &Source,
    tx: &Tx,
    actor: &Actor,
    warnings: &mut Vec<String>,
) -> Result<Vec<CommandLine>> {
    let now = tx.now()?;
    let put = |scope: &Scope, value| tx.put_policy(scope, HOLD, value, actor, now);
    let unheld_queues = || -> Result<Vec<Queue>> {
        let policies = tx.policies_now()?;
        let queues = policies.rules().iter().filter_map(|(scope, _)| scope.queue.clone());
        let queues = queues.filter(|queue| !policies.get(Some(queue), Some(State::Queued)).hold);
        Ok(occurrences(queues).into_keys().collect())
    };
    let of_queue = |queue: &Queue| Scope { queue: Some(queue.clone()), state: None };
    let lift = CommandLine::new("policy unset").argument(HOLD);
    let mut commands = vec![source.aim(lift.clone())];
    put(&Scope::default(), Some("true"))?;
    // A queue's own setting outranks the one for all runs.
    for queue in unheld_queues()? {
        put(&of_queue(&queue), None)?;
        warnings.push(format!("hold=false no longer applies to queue {queue}"));
    }
    // What is left comes from the configuration, which only a stored setting for the same queue outranks.
    for queue in unheld_queues()? {
        put(&of_queue(&queue), Some("true"))?;
        commands.push(source.aim(lift.clone().option("--queue", queue)));
    }
    Ok(commands)
}

fn raise_tokens(writer: &Writer, actor: &Actor, warnings: &mut Vec<String>) -> Result<()> {
    let token_gap = restore::token_gap(writer.tx.now()?);
    writer.tx.raise_token_floor(token_gap)?;
    let command = Command::Restore { actor: actor.clone(), token_gap };
    let mut leases = 0;
    for id in writer.tx.known_ids(false)? {
        let was_leased = writer.lock(&id).and_then(|mut run| {
            let was_leased = run.facts().is_leased();
            run.send(&command).map(|_| was_leased && !run.facts().is_leased())
        });
        match was_leased {
            Ok(was_leased) => leases += u64::from(was_leased),
            Err(WriteStop::Failed(error)) => return Err(error),
            Err(WriteStop::Refused(error)) => {
                warnings.push(format!("the token of run {id} was not raised: {error}"));
            }
            Err(WriteStop::Absent(_)) => {}
        }
    }
    warnings.extend((leases > 0).then(|| {
        format!(
            "revoked {}; a run that may have acted is UNKNOWN until it is reconciled",
            counted(leases, "lease")
        )
    }));
    Ok(())
}
