//! What a read may have missed, though it met no error.

use super::view::SourceView;
use crate::model::*;

/// `filtered` are the tables that row security applies to.
pub fn note(view: &mut SourceView, standby: Option<Standby>, filtered: &[String]) {
    let policy = view.policies.base();
    let mut fault = hidden_rows(policy, filtered);
    if let Some(Standby { current_at, clock }) = standby {
        let hint = "read the primary, or mend the replication; if the primary is only idle, grant the role pg_read_all_stats";
        let why = match current_at.map(|at| (at, clock.since(at))) {
            None => {
                Some("it is a standby, and how much it has replayed cannot be known".to_owned())
            }
            Some((at, behind)) => {
                view.notes.push(format!(
                    "it is a standby, judged as of {}, which it has replayed",
                    at.to_second()
                ));
                view.is_behind = true;
                (behind > policy.beat_every).then(|| {
                    format!(
                        "it is a standby, and has nothing from the last {behind} (limit {})",
                        policy.beat_every.exact()
                    )
                })
            }
        };
        fault = why.map(|why| Error::new(Code::Unavailable, why).hint(hint)).or(fault);
    }
    view.fault = view.fault.take().or(fault);
}

/// Why neither a read nor a recovery can be trusted.
pub fn hidden_rows(policy: &Policy, filtered: &[String]) -> Option<Error> {
    let hint = "connect as a role that sees every row; if these are all the rows that you want, set the policy trust_row_security=true";
    let message =
        || format!("row security may hide rows of {} from this role", filtered.join(", "));
    (!filtered.is_empty() && !policy.trust_row_security)
        .then(|| Error::new(Code::Permission, message()).hint(hint))
}
