//! The table `runwatch_incidents`.

use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::schema::{migrations, v1};
use crate::store::tx::Tx;

impl Tx<'_> {
    /// Keeps other watchdogs from changing incidents and notices until this transaction commits.
    pub fn lock_incidents(&self) -> Result<()> {
        let sql = "UPDATE runwatch_meta SET value = value WHERE name = ?1";
        self.driver.execute(sql, &[migrations::VERSION.into()]).map(drop)
    }

    /// Skips an incident whose record is damaged. If its condition still holds, a pass opens it again.
    fn incidents(&self, filter: &str, params: &[Value]) -> Result<Vec<Incident>> {
        let sql = format!("SELECT id, subject, record FROM runwatch_incidents WHERE {filter}");
        let incidents = self.driver.all(&sql, params, |[id, subject, record]| {
            let incident =
                record.parsed()?.ok().or_else(|| v1::watchdog::incident(subject, record))?;
            Some(Incident { id: id.int(), ..incident })
        })?;
        let mut incidents: Vec<_> = incidents.into_iter().flatten().collect();
        incidents.sort_by_key(|incident| incident.id);
        Ok(incidents)
    }

    pub fn open_incidents(&self) -> Result<Vec<Incident>> {
        self.incidents("closed_at IS NULL", &[])
    }

    pub fn open_incident(&self, id: Option<i64>) -> Result<Option<Incident>> {
        Ok(self.incidents("id = ?1 AND closed_at IS NULL", &[id.into()])?.pop())
    }

    pub fn open_incidents_of(&self, run: &RunId) -> Result<Vec<Incident>> {
        self.incidents("closed_at IS NULL AND run_id = ?1", &[run.as_str().into()])
    }

    /// The incidents, open or closed, with an id above `id`.
    pub fn incidents_after(&self, id: i64) -> Result<Vec<Incident>> {
        self.incidents("id > ?1", &[id.into()])
    }

    /// The incidents that had not been closed by `since`.
    pub fn incidents_since(&self, since: Option<Time>) -> Result<Vec<Incident>> {
        let since = since.unwrap_or(Time::from_millis(0));
        self.incidents("closed_at IS NULL OR closed_at >= ?1", &[since.into()])
    }

    pub fn newest_incident(&self) -> Result<i64> {
        let sql = "SELECT max(id) FROM runwatch_incidents";
        Ok(self.driver.first(sql, &[], |[id]| id.int())?.unwrap_or(0))
    }

    /// Reads this database as a state database of a watchdog of `scope`.
    pub fn incident_store(&self, source: &Source, scope: &WatchScope) -> Result<IncidentStore> {
        Ok(IncidentStore {
            // Read before `open`, so that an incident that is opened in between counts as newer.
            newest_id: self.newest_incident()?,
            open: self.open_incidents()?,
            scopes: self.scopes()?,
            known_sources: self.known_sources(scope)?,
            has_notices: self.driver.exists("SELECT 1 FROM runwatch_outbox LIMIT 1", &[])?,
            ..IncidentStore::empty(source.clone(), self.now()?)
        })
    }

    /// Stores an incident and returns its id. The column `subject`, which is unique among open incidents,
    /// holds its dedup key. So a new incident replaces an open one of that key whose record is damaged.
    pub fn put_incident(
        &self,
        incident: &Incident,
        closed_at: Option<Time>,
    ) -> Result<Option<i64>> {
        let (key, record) =
            (Value::from(incident.dedup_key.as_str()), Value::redacted_json(incident));
        if let Some(id) = incident.id {
            let sql = "UPDATE runwatch_incidents SET record = ?2, closed_at = ?3 WHERE id = ?1";
            self.driver.execute(sql, &[id.into(), record, closed_at.into()])?;
            return Ok(Some(id));
        }
        let values = [
            ("subject", key.borrowed()),
            ("run_id", Value::shown(incident.condition.run_id.as_ref())),
            ("opened_at", incident.opened_at.into()),
            ("record", record),
        ];
        let replace =
            "ON CONFLICT (subject) WHERE closed_at IS NULL DO UPDATE SET record = excluded.record";
        self.driver.insert("runwatch_incidents", &values, replace)?;
        let sql = "SELECT id FROM runwatch_incidents WHERE subject = ?1 AND closed_at IS NULL";
        self.driver.first(sql, &[key.borrowed()], |[id]| id.int())
    }
}
