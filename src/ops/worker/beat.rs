//! Records that a worker is alive.

use crate::model::{Beat, BeatAnswer, Incarnation, Result, WorkerId};
use crate::store::{Store, Tx};

pub struct NewBeat {
    pub worker: WorkerId,
    pub incarnation: Option<Incarnation>,
    /// One past the last, if not given.
    pub seq: Option<i64>,
    pub state: Option<String>,
}

pub fn beat(store: &Store, new: &NewBeat) -> Result<BeatAnswer> {
    store.write(|tx| record(tx, new))
}

/// A beat that is not above the incarnation's last is a replay, and proves nothing about now.
pub(super) fn record(tx: &Tx, new: &NewBeat) -> Result<BeatAnswer> {
    tx.lock_name("worker", new.worker.as_str())?;
    let now = tx.now()?;
    let last = tx.last_beat_seq(&new.worker, new.incarnation.as_ref())?;
    let seq = new.seq.unwrap_or_else(|| last.unwrap_or(0).saturating_add(1));
    let changed = Some(seq) > last;
    if changed {
        // Readers look at the newest beats only, so each repeats the declared interval.
        let interval = tx
            .pulse(&new.worker, new.incarnation.as_ref(), now)?
            .newest
            .and_then(|beat| beat.interval);
        let (worker, incarnation, state) =
            (new.worker.clone(), new.incarnation.clone(), new.state.clone());
        tx.put_beat(&Beat { worker, at: now, seq: Some(seq), state, incarnation, interval })?;
    }
    Ok(BeatAnswer { changed, worker: new.worker.clone(), seq, run: () })
}
