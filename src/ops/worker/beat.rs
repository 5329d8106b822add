//! Records that a worker is alive.

use crate::decide::run::liveness;
use crate::model::*;
use crate::store::{Store, Tx};

pub struct NewBeat {
    pub worker: WorkerId,
    pub incarnation: Option<Incarnation>,
    /// One past the last, if not given.
    pub seq: Option<i64>,
    pub state: Option<String>,
    /// As last declared, if not given.
    pub interval: Option<Span>,
}

/// Records the heartbeat, unless its sequence number is not above the last one.
pub fn beat(store: &Store, new: &NewBeat) -> Result<BeatAnswer> {
    store.write(|tx| record(tx, new))
}

fn record(tx: &Tx, new: &NewBeat) -> Result<BeatAnswer> {
    tx.lock_name("worker", new.worker.as_str())?;
    let now = tx.now()?;
    let last = tx.last_beat_seq(&new.worker, new.incarnation.as_ref())?;
    let (seq, changed) = liveness::next_beat(new.seq, last);
    if changed {
        // Readers look at the newest beats only, so each repeats the declared interval.
        let life = new.incarnation.as_ref();
        let beat_summary =
            liveness::beat_summary(&tx.beat_rows(new.worker.as_str(), life)?, life, now);
        let interval = new.interval.or(beat_summary.newest.and_then(|beat| beat.interval));
        let (worker, incarnation, state) =
            (new.worker.clone(), new.incarnation.clone(), new.state.clone());
        tx.put_beat(&Beat { worker, at: now, seq: Some(seq), state, incarnation, interval })?;
    }
    Ok(BeatAnswer { changed, worker: new.worker.clone(), seq, run: () })
}
