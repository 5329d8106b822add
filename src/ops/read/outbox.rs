//! Reads the notices that wait in one database.

use std::collections::BTreeMap;

use crate::decide::watchdog::outbox;
use crate::decide::watchdog::scopes::WatchedSources;
use crate::model::*;
use crate::store::Tx;

/// Calls `each` for the undelivered notices until it returns false. `only` selects those about certain
/// sources, for a state database that other fleets may share.
pub fn pending(
    tx: &Tx,
    channel: Option<&Channel>,
    only: Option<&WatchedSources>,
    mut each: impl FnMut(PendingNotice) -> bool,
) -> Result<()> {
    let scopes = if only.is_some() { tx.scopes()? } else { BTreeMap::new() };
    tx.pending_notices(channel, |pending| {
        only.is_some_and(|it| !it.concerns(pending.delivery.scope.as_ref(), &scopes))
            || each(pending)
    })
}

pub fn backlog(tx: &Tx, only: Option<&WatchedSources>) -> Result<Vec<Undelivered>> {
    let (mut backlog, now) = (Vec::new(), tx.now()?);
    pending(tx, None, only, |pending| {
        outbox::add(&mut backlog, outbox::undelivered(&pending, now));
        true
    })?;
    Ok(backlog)
}
