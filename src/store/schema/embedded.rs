//! Job queues that an engine runs on. The engine is read in place of such a queue, which may hold other jobs too.

use super::engines;
use crate::model::*;
use crate::store::driver::Driver;
use crate::store::sql_text::qualifier;

/// A job queue that is not read, because an engine in the same database embeds it.
#[derive(Debug)]
pub struct EmbeddedQueue {
    pub mapping: Mapping,
    /// Selects a row if the queue has a job that is not the engine's.
    other_jobs: String,
}

impl EmbeddedQueue {
    pub fn has_other_jobs(&self, driver: &dyn Driver) -> Result<bool> {
        driver.exists(&self.other_jobs, &[])
    }

    /// The queue's preset and schema, for a message.
    pub fn name(&self) -> String {
        engines::names(std::slice::from_ref(&self.mapping))
    }
}

/// Splits the presets that fit a database into its engines and the queues that those embed. A queue
/// that this role may not read is dropped, since its jobs are not this role's to watch.
pub fn split(
    driver: &dyn Driver,
    found: Vec<Mapping>,
) -> Result<(Vec<Mapping>, Vec<EmbeddedQueue>)> {
    let embeddings: Vec<_> = found.iter().flat_map(|engine| engine.embeds.clone()).collect();
    let (mut engines, mut queues) = (Vec::new(), Vec::new());
    for mapping in found {
        let embedding = embeddings.iter().find(|it| Some(&it.preset) == mapping.preset.as_ref());
        let Some(Embedding { table, own_rows, .. }) = embedding else {
            engines.push(mapping);
            continue;
        };
        if driver.can_read_all(mapping.schema.as_deref(), table)? {
            let table = qualifier(mapping.schema.as_deref()) + table;
            let other_jobs =
                format!("SELECT 1 FROM {table} WHERE ({own_rows}) IS NOT TRUE LIMIT 1");
            queues.push(EmbeddedQueue { mapping, other_jobs });
        }
    }
    Ok((engines, queues))
}
