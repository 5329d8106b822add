//! Blind spots: rows that a read may have missed without any error, on a standby or under row security,
//! and times that it may have misread.

use super::view::SourceView;
use crate::decide::run::verdict::judge;
use crate::model::*;

/// Records a source's blind spots in `view`. `filtered` are the tables that row security applies to.
pub fn note(view: &mut SourceView, standby: Option<Standby>, filtered: &[String]) {
    let policy = view.policies.base();
    let mut fault = hidden_rows(policy, filtered);
    if let Some(Standby { current_at, clock }) = standby {
        let hint = "read the primary, or mend the replication; if the primary is only idle, grant the role pg_read_all_stats";
        let why = if let Some(at) = current_at {
            let (as_of, behind, limit) =
                (at.to_second(), clock.since(at), policy.beat_every.exact());
            view.notes
                .push(format!("it is a standby, judged as of {as_of}, which it has replayed"));
            view.is_behind = true;
            (behind > policy.beat_every).then(|| {
                format!("it is a standby, and has nothing from the last {behind} (limit {limit})")
            })
        } else {
            Some("it is a standby, and how much it has replayed cannot be known".to_owned())
        };
        fault = why.map(|why| Error::new(Code::Unavailable, why).hint(hint)).or(fault);
    }
    view.fault = view.fault.take().or(fault);
}

/// Makes the read incomplete for each of `queues`, which the engine embeds and which hold other jobs too.
pub fn note_unread_queues(view: &mut SourceView, queues: &[String]) {
    for queue in queues {
        let map = view.source.aim(CommandLine::new("map"));
        let message = format!("{queue} has jobs besides the engine's own, and they are not read");
        let hint = format!("`{map}` prints a configuration with a source for each");
        view.problems.push(Error::new(Code::Incomplete, message).hint(hint));
    }
}

/// Makes the read incomplete for each doubt that `map` had about the source's mapping.
pub fn note_unresolved(view: &mut SourceView, doubts: &[String]) {
    let hint = "deal with that in the configuration, or decide that it does not apply; then delete it from `unresolved` there";
    let error = |doubt| Error::new(Code::Unreadable, format!("its mapping is not ready: {doubt}"));
    let mut errors = doubts.iter().map(|doubt| error(doubt).hint(hint));
    // As a fault, the first also explains why a run was not found.
    view.fault = view.fault.take().or_else(|| errors.next());
    view.problems.extend(errors);
}

/// The error to report if row security may hide rows, since neither a read nor a recovery can then be trusted.
pub fn hidden_rows(policy: &Policy, filtered: &[String]) -> Option<Error> {
    let hint = "connect as a role that sees every row; if these are all the rows that you want, set the policy trust_row_security=true";
    let message =
        || format!("row security may hide rows of {} from this role", filtered.join(", "));
    (!filtered.is_empty() && !policy.trust_row_security)
        .then(|| Error::new(Code::Permission, message()).hint(hint))
}

/// Makes a run `unreadable` if its times have no known zone, and the other zone would change what is said of it.
pub fn mark_unknown_zone(
    runs: &mut [Box<Facts>],
    zone: &ZoneChoice,
    now: Time,
    policies: &Policies,
) {
    let Some(gap) = zone.doubt else { return };
    for facts in runs.iter_mut().filter(|facts| !facts.is_final() && facts.damage.is_none()) {
        let policy = policies.of(&facts.row);
        let [verdict, other] = [now, now - gap].map(|now| judge(facts, now, &policy).verdict);
        // A long wait in a queue is a finding, not a verdict.
        let due_at = facts.row.not_before.valid().max(facts.row.updated_at.valid());
        let wait_differs = verdict == Verdict::Queued
            && due_at.is_some_and(|at| at <= now && now.since(at + gap) < policy.wait_after);
        if verdict != other || wait_differs {
            facts.damage = Some(Box::new(Damage::UnknownZone(zone.question().into())));
        }
    }
}
