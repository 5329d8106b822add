//! Records a heartbeat: proof that a worker is alive.

use crate::decide::run::liveness;
use crate::model::*;
use crate::store::Store;

/// A heartbeat that a worker asks to record. Missing values come from its earlier heartbeats.
#[derive(Clone)]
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
    let (worker, incarnation) = (&new.worker, new.incarnation.as_ref());
    store.write(|tx| {
        tx.lock_name("worker", worker.as_str())?;
        let now = tx.now()?;
        let (seq, changed) = liveness::next_beat(new.seq, tx.last_beat_seq(worker, incarnation)?);
        if changed {
            // Readers look at the newest beats only, so each repeats the declared interval.
            let earlier = tx.beat_rows(worker.as_str(), incarnation)?;
            let newest = liveness::beat_summary(&earlier, incarnation, now).newest;
            let interval = new.interval.or(newest.and_then(|beat| beat.interval));
            let NewBeat { worker, incarnation, state, .. } = new.clone();
            tx.put_beat(&Beat { worker, at: now, seq: Some(seq), state, incarnation, interval })?;
        }
        Ok(BeatAnswer { changed, worker: worker.clone(), seq, run: () })
    })
}
