//! Incidents.

use super::watchdog::{StateOwner, StatePart};
use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::tx::Tx;

impl Tx<'_> {
    /// Keeps out other watchdogs until the commit, where `begin` has not already.
    pub fn lock_incidents(&self) -> Result<()> {
        self.driver
            .execute("UPDATE runwatch_meta SET value = value WHERE name = 'schema_version'", &[])
            .map(drop)
    }

    /// One whose record is damaged is left out, and is written over if its condition still holds.
    fn incidents(&self, chosen: &str, params: &[Value]) -> Result<Vec<Incident>> {
        let sql = format!("SELECT id, record FROM runwatch_incidents WHERE {chosen}");
        let incidents = self.driver.all(&sql, params, |[id, record]| {
            Some(Incident { id: id.int(), ..record.parsed()?.ok()? })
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

    /// Open or not.
    pub fn incidents_after(&self, id: i64) -> Result<Vec<Incident>> {
        self.incidents("id > ?1", &[id.into()])
    }

    /// Those that were not yet closed at that time.
    pub fn incidents_since(&self, since: Option<Time>) -> Result<Vec<Incident>> {
        self.incidents(
            "closed_at IS NULL OR closed_at >= ?1",
            &[since.unwrap_or(Time::from_millis(0)).into()],
        )
    }

    pub fn newest_incident(&self) -> Result<i64> {
        Ok(self
            .driver
            .first("SELECT max(id) FROM runwatch_incidents", &[], |[id]| id.int())?
            .unwrap_or(0))
    }

    /// Reads this database as a state database of a watchdog of `scope`.
    pub fn incident_store(&self, source: &Source, scope: &WatchScope) -> Result<IncidentStore> {
        Ok(IncidentStore {
            // Read before `open`, so that an incident that is opened in between counts as newer.
            newest_id: self.newest_incident()?,
            open: self.open_incidents()?,
            scopes: self.scopes()?,
            known_sources: self.state_part(StateOwner::Scope(scope), StatePart::Sources)?,
            has_notices: self.driver.exists("SELECT 1 FROM runwatch_outbox LIMIT 1", &[])?,
            ..IncidentStore::empty(source.clone(), self.now()?)
        })
    }

    /// Gives its id.
    pub fn put_incident(
        &self,
        incident: &Incident,
        closed_at: Option<Time>,
    ) -> Result<Option<i64>> {
        let subject = incident.subject();
        let find = || {
            let sql = "SELECT id FROM runwatch_incidents WHERE subject = ?1 AND closed_at IS NULL";
            self.driver.first(sql, &[subject.as_str().into()], |[id]| id.int())
        };
        let holder = find()?;
        if let Some(id) = incident.id.or(holder) {
            // The first release may have left one trouble two rows, of which only one can have the subject.
            let subject = holder.is_none().then_some(subject.as_str());
            let sql = "UPDATE runwatch_incidents SET record = ?2, closed_at = ?3, subject = coalesce(?4, subject) WHERE id = ?1";
            let params =
                [id.into(), Value::redacted_json(incident), closed_at.into(), subject.into()];
            return self.driver.execute(sql, &params).map(|_| Some(id));
        }
        let values = [
            ("subject", subject.as_str().into()),
            ("run_id", Value::shown(incident.condition.run_id.as_ref())),
            ("opened_at", incident.opened_at.into()),
            ("record", Value::redacted_json(incident)),
        ];
        self.driver.insert("runwatch_incidents", &values, "")?;
        find()
    }
}
