//! Reads an engine's schedules and the heartbeats of its services, through a mapping's queries.

use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::schema::columns::{ScheduleCells, ServiceCells};
use crate::store::tx::Tx;

impl Tx<'_> {
    pub fn schedules(&self) -> Result<Vec<Schedule>> {
        let Some(rows) = &self.schema.schedules else { return Ok(Vec::new()) };
        let columns = ScheduleCells::select(|name| self.dialect().bounded(&rows.select("s", name)));
        let sql = format!("SELECT {columns} FROM {} s", rows.relation);
        self.driver.all(&sql, &[], |row: &[Value; ScheduleCells::WIDTH]| {
            let cells = ScheduleCells::take(&mut row.iter());
            Schedule {
                name: Label::new(cells.name.string()),
                queue: cells.queue.name(Queue::new),
                due_at: cells.due_at.stamp(),
                last_at: cells.last_at.stamp(),
                cron: cells.cron.name(String::from),
                timezone: cells.timezone.name(String::from),
                every: cells.every_s.interval(),
            }
        })
    }

    /// `None` if the source does not record its services' heartbeats.
    pub fn service_beats(&self) -> Result<Option<Vec<ServiceBeat>>> {
        let Some(rows) = &self.schema.services else { return Ok(None) };
        let columns = ServiceCells::select(|name| self.dialect().bounded(&rows.select("s", name)));
        let sql = format!("SELECT {columns} FROM {} s", rows.relation);
        let beats =
            self.driver.all(&sql, &[], |[name, at, every]: &[Value; ServiceCells::WIDTH]| {
                ServiceBeat {
                    name: Label::new(name.string()),
                    at: at.time(),
                    every: every.interval(),
                }
            });
        beats.map(Some)
    }
}
