//! Many writes in a row, with room between them. SQLite's lock has no queue, so a writer that comes
//! straight back starves the others.

use std::time::{Duration, Instant};

use crate::model::*;
use crate::store::{Store, Tx};

/// How long a series of writes may go on before it pauses for as long again.
const TURN: Duration = Duration::from_millis(20);

/// Inserts pauses into a long series of writes, such as the watchdog's, so that workers can get the database's lock.
#[derive(Default)]
pub struct Pace {
    busy: Duration,
}

impl Pace {
    pub fn step<T>(&mut self, write: impl FnOnce() -> T) -> T {
        if self.busy >= TURN {
            std::thread::sleep(std::mem::take(&mut self.busy).min(TURN * 5));
        }
        let started = Instant::now();
        let value = write();
        self.busy += started.elapsed();
        value
    }
}

/// Gives `write` the `items`, in as many short transactions as that takes, under the lock on incidents.
/// The results of each batch are added to `done` once it has committed.
pub fn in_batches<'i, I, T>(
    store: &Store,
    items: &'i [I],
    mut write: impl FnMut(&Tx, &mut dyn Iterator<Item = &'i I>) -> Result<Vec<T>>,
    done: &mut Vec<T>,
) -> Result<()> {
    let (mut pace, mut items) = (Pace::default(), items.iter());
    while items.len() > 0 {
        let batch = |tx: &Tx| {
            tx.lock_incidents()?;
            let (started, first) = (Instant::now(), items.next());
            let more = std::iter::from_fn(|| (started.elapsed() < TURN).then(|| items.next())?);
            write(tx, &mut first.into_iter().chain(more))
        };
        done.extend(pace.step(|| store.write(batch))?);
    }
    Ok(())
}

/// Like [`in_batches`], but `write` takes one item at a time.
pub fn each<I>(store: &Store, items: &[I], write: impl Fn(&Tx, &I) -> Result<()>) -> Result<()> {
    in_batches(
        store,
        items,
        |tx, batch| batch.map(|item| write(tx, item)).collect(),
        &mut Vec::new(),
    )
}
