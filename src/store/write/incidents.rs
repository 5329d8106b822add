//! Open incidents, and the notices that are still to be delivered.

use crate::model::Channel;
use crate::model::Incident;
use crate::model::Notice;
use crate::model::Result;
use crate::model::Time;
use crate::store::Tx;
use crate::store::driver::value::Value;

/// A notice in the outbox.
pub struct PendingNotice {
    pub id: i64,
    /// `None` if its record is damaged.
    pub notice: Option<Notice>,
    pub attempts: u32,
    pub due_at: Option<Time>,
}

impl Tx<'_> {
    /// Keeps out other watchdogs until the commit, where `begin` has not already.
    pub fn lock_incidents(&self) -> Result<()> {
        self.execute("UPDATE runwatch_meta SET value = value WHERE name = 'schema_version'", &[])
            .map(drop)
    }

    /// One whose record is damaged is left out, and is written over if its condition still holds.
    pub fn open_incidents(&self) -> Result<Vec<Incident>> {
        let incidents = self.all(
            "SELECT id, record FROM runwatch_incidents WHERE closed_at IS NULL",
            &[],
            |row| Some(Incident { id: row[0].int(), ..row[1].parsed()?.ok()? }),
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
            self.first(sql, &[incident.subject().into()], |row| row[0].int()).map(Option::flatten)
        };
        if let Some(id) = find()? {
            let sql = "UPDATE runwatch_incidents SET record = ?2, closed_at = ?3 WHERE id = ?1";
            return self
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

    /// Oldest first.
    pub fn pending_notices(&self, channel: Channel) -> Result<Vec<PendingNotice>> {
        let sql = "SELECT id, notice, attempts, due_at FROM runwatch_outbox WHERE channel = ?1 ORDER BY id LIMIT 1000";
        self.all(sql, &[<&str>::from(channel).into()], |row| PendingNotice {
            id: row[0].int().unwrap_or(0),
            notice: row[1].parsed().and_then(Result::ok),
            attempts: row[2].int().and_then(|count| count.try_into().ok()).unwrap_or(0),
            due_at: row[3].time(),
        })
    }

    pub fn defer_notice(&self, id: i64, attempts: u32, due_at: Time) -> Result<()> {
        let sql = "UPDATE runwatch_outbox SET attempts = ?2, due_at = ?3 WHERE id = ?1";
        self.execute(sql, &[id.into(), i64::from(attempts).into(), due_at.into()]).map(drop)
    }

    pub fn drop_notice(&self, id: i64) -> Result<()> {
        self.execute("DELETE FROM runwatch_outbox WHERE id = ?1", &[id.into()]).map(drop)
    }
}
