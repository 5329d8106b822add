//! Open incidents, and the notices that are still to be delivered.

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
    pub fn open_incidents(&self) -> Result<Vec<Incident>> {
        let incidents = self.driver.all(
            "SELECT id, record FROM runwatch_incidents WHERE closed_at IS NULL",
            &[],
            |[id, record]| Some(Incident { id: id.int(), ..record.parsed()?.ok()? }),
        )?;
        let mut incidents: Vec<_> = incidents.into_iter().flatten().collect();
        incidents.sort_by_key(|incident| incident.id);
        Ok(incidents)
    }

    /// Gives its id.
    pub fn put_incident(
        &self,
        incident: &Incident,
        closed_at: Option<Time>,
    ) -> Result<Option<i64>> {
        let find = || {
            let sql = "SELECT id FROM runwatch_incidents WHERE subject = ?1 AND closed_at IS NULL";
            self.driver.first(sql, &[incident.subject().into()], |[id]| id.int())
        };
        if let Some(id) = find()? {
            let sql = "UPDATE runwatch_incidents SET record = ?2, closed_at = ?3 WHERE id = ?1";
            return self
                .driver
                .execute(sql, &[id.into(), Value::json(incident), closed_at.into()])
                .map(|_| Some(id));
        }
        let values = [
            ("subject", incident.subject().into()),
            ("run_id", Value::shown(incident.condition.run_id.as_ref())),
            ("opened_at", incident.opened_at.into()),
            ("record", Value::json(incident)),
        ];
        self.insert("runwatch_incidents", &values, "")?;
        find()
    }

    pub fn post(&self, channel: Channel, notice: &Notice) -> Result<()> {
        let values = [
            ("channel", <&str>::from(channel).into()),
            ("notice", Value::json(notice)),
            ("attempts", 0.into()),
            ("due_at", notice.at.into()),
        ];
        self.insert("runwatch_outbox", &values, "").map(drop)
    }

    /// Oldest first. One that cannot be read may be a later release's, and is left for it.
    pub fn pending_notices(&self, channel: Channel) -> Result<Vec<PendingNotice>> {
        let sql = "SELECT id, notice, attempts, due_at FROM runwatch_outbox WHERE channel = ?1 ORDER BY id LIMIT 1000";
        let params = [<&str>::from(channel).into()];
        let pending = self.driver.all(sql, &params, |[id, notice, attempts, due_at]| {
            let (id, notice) = (id.count(), notice.parsed()?.ok()?);
            Some(PendingNotice { id, notice, attempts: attempts.count(), due_at: due_at.time() })
        })?;
        Ok(pending.into_iter().flatten().collect())
    }

    pub fn defer_notice(&self, id: i64, attempts: u32, due_at: Time) -> Result<()> {
        let sql = "UPDATE runwatch_outbox SET attempts = ?2, due_at = ?3 WHERE id = ?1";
        self.driver.execute(sql, &[id.into(), i64::from(attempts).into(), due_at.into()]).map(drop)
    }

    pub fn drop_notice(&self, id: i64) -> Result<()> {
        self.driver.execute("DELETE FROM runwatch_outbox WHERE id = ?1", &[id.into()]).map(drop)
    }
}
