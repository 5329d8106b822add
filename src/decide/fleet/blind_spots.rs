//! Blind spots: rows that a read may have missed without any error, on a standby or under row security.

use super::view::SourceView;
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

/// The error to report if row security may hide rows, since neither a read nor a recovery can then be trusted.
pub fn hidden_rows(policy: &Policy, filtered: &[String]) -> Option<Error> {
    let hint = "connect as a role that sees every row; if these are all the rows that you want, set the policy trust_row_security=true";
    let message =
        || format!("row security may hide rows of {} from this role", filtered.join(", "));
    (!filtered.is_empty() && !policy.trust_row_security)
        .then(|| Error::new(Code::Permission, message()).hint(hint))
}
