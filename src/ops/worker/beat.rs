//! Records a heartbeat: proof that a worker is alive.

use crate::decide::run::liveness;
use crate::model::*;
use crate::store::{Store, Tx};

/// A heartbeat that a worker asks to record. Missing values come from its earlier heartbeats.
pub struct NewBeat {
    pub worker: WorkerId,
    pub incarnation: Option<Incarnation>,
    /// The sequence number. The default is one past the last.
    pub seq: Option<i64>,
    pub state: Option<String>,
    /// The interval that the worker promises. The default is the one that it last declared.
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
        let incarnation = new.incarnation.as_ref();
        let earlier = tx.beat_rows(new.worker.as_str(), incarnation)?;
        let newest = liveness::beat_summary(&earlier, incarnation, now).newest;
        let interval = new.interval.or(newest.and_then(|beat| beat.interval));
        let (worker, incarnation, state) =
            (new.worker.clone(), new.incarnation.clone(), new.state.clone());
        tx.put_beat(&Beat { worker, at: now, seq: Some(seq), state, incarnation, interval })?;
    }
    Ok(BeatAnswer { changed, worker: new.worker.clone(), seq, run: () })
}
