//! Splits a long read between two cores: one thread fetches rows while another decodes them.
//! Decoding is over a third of the work of reading a large fleet.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Mutex, PoisonError, mpsc};
use std::{mem, thread};

use super::value::Value;
use super::{Driver, MORE, RowsWanted};
use crate::model::*;

/// A statement that yields less than one batch starts no thread.
const BATCH_BYTES: usize = 128 << 10;
/// How many batches may wait for the decoding thread.
const AHEAD: usize = 4;

/// Rows copied out of a long SQL query's result, which the fetching thread hands to the decoding thread for speed.
#[derive(Default)]
struct Batch {
    cells: Vec<Cell>,
    bytes: Vec<u8>,
}

/// One SQL value in a [`Batch`] of rows passed between threads. Text and blobs are ranges of the batch's bytes.
enum Cell {
    Null,
    Int(i64),
    Real(f64),
    Text(Range<usize>),
    Blob(Range<usize>),
}

impl Batch {
    fn push(&mut self, row: &[Value]) {
        let mut keep = |bytes: &[u8]| {
            self.bytes.extend_from_slice(bytes);
            self.bytes.len() - bytes.len()..self.bytes.len()
        };
        self.cells.extend(row.iter().map(|value| match value {
            Value::Null => Cell::Null,
            Value::Int(number) => Cell::Int(*number),
            Value::Real(number) => Cell::Real(*number),
            Value::Text(bytes) => Cell::Text(keep(bytes)),
            Value::Blob(bytes) => Cell::Blob(keep(bytes)),
        }));
    }

    fn is_full(&self) -> bool {
        size_of_val(self.cells.as_slice()) + self.bytes.len() >= BATCH_BYTES
    }

    fn decode<const N: usize>(&self, each: &mut impl FnMut(&[Value; N])) {
        let bytes = |range: &Range<usize>| Cow::Borrowed(&self.bytes[range.clone()]);
        for row in self.cells.as_chunks::<N>().0 {
            each(&row.each_ref().map(|cell| match cell {
                Cell::Null => Value::Null,
                Cell::Int(number) => Value::Int(*number),
                Cell::Real(number) => Value::Real(*number),
                Cell::Text(range) => Value::Text(bytes(range)),
                Cell::Blob(range) => Value::Blob(bytes(range)),
            }));
        }
    }
}

impl dyn Driver + '_ {
    /// Calls `each` for every row, in order. For a large result the calls come from a second
    /// thread.
    pub fn relay<const N: usize>(
        &self,
        sql: &str,
        params: &[Value],
        each: impl FnMut(&[Value; N]) + Send,
    ) -> Result<()> {
        let (each, mut batch) = (Mutex::new(each), Batch::default());
        let decode =
            |batch: Batch| batch.decode(&mut *each.lock().unwrap_or_else(PoisonError::into_inner));
        thread::scope(|scope| {
            let start = || {
                let (sender, batches) = mpsc::sync_channel(AHEAD);
                // If it cannot start, nothing can be sent, and this thread does the work.
                let _ = thread::Builder::new()
                    .spawn_scoped(scope, || batches.into_iter().for_each(decode));
                sender
            };
            let mut helper = None;
            self.take(sql, params, Some(RowsWanted::All), |row: &[Value; N]| {
                batch.push(row);
                if batch.is_full() {
                    let cells = Vec::with_capacity(batch.cells.len());
                    let bytes = Vec::with_capacity(BATCH_BYTES / 2);
                    let full = mem::replace(&mut batch, Batch { cells, bytes });
                    let sender = helper.get_or_insert_with(start);
                    sender.send(full).unwrap_or_else(|unsent| decode(unsent.0));
                }
                MORE
            })
        })?;
        decode(batch);
        Ok(())
    }
}
