//! The notices that wait to be delivered, and the watchdog's actions that wait to be put in a notice.

use crate::model::*;
use crate::store::driver::more_while;
use crate::store::driver::value::Value;
use crate::store::schema::v1;
use crate::store::tx::Tx;

fn delivery_columns(delivery: DeliveryState) -> [(&'static str, Value<'static>); 5] {
    [
        ("scope", delivery.scope.map(|scope| scope.0).into()),
        ("last_error", delivery.error.map(|error| redact(&error).into_owned()).into()),
        ("refusals", i64::from(delivery.refusals).into()),
        ("refused_with", delivery.refused_with.into()),
        ("hold_until", delivery.hold_until.into()),
    ]
}

impl Tx<'_> {
    pub(in crate::store) fn put_pending_action(&self, action: &PendingAction) -> Result<()> {
        let values = [("record", Value::redacted_json(action))];
        self.driver.insert("runwatch_pending_actions", &values, "").map(drop)
    }

    /// Only a watchdog that has written to the database reads these, so the schema is never version 1.
    pub fn pending_actions(&self) -> Result<Vec<PendingAction>> {
        let sql = "SELECT id, record FROM runwatch_pending_actions ORDER BY id";
        let actions = self.driver.all(sql, &[], |[id, record]| {
            Some(PendingAction { id: id.int(), ..record.parsed()?.ok()? })
        })?;
        Ok(actions.into_iter().flatten().collect())
    }

    pub fn drop_pending_action(&self, id: i64) -> Result<()> {
        let sql = "DELETE FROM runwatch_pending_actions WHERE id = ?1";
        self.driver.execute(sql, &[id.into()]).map(drop)
    }

    pub fn put_notice(
        &self,
        channel: &Channel,
        notice: &Notice,
        delivery: DeliveryState,
    ) -> Result<()> {
        let values = [
            ("channel", channel.as_str().into()),
            ("notice", Value::redacted_json(notice)),
            ("attempts", 0.into()),
            ("due_at", notice.at.into()),
        ];
        let values = [&values[..], &delivery_columns(delivery)].concat();
        self.driver.insert("runwatch_outbox", &values, "").map(drop)
    }

    /// Calls `each` for the notices of one channel or of all, oldest first, until it returns false.
    pub fn pending_notices(
        &self,
        channel: Option<&Channel>,
        mut each: impl FnMut(PendingNotice) -> bool,
    ) -> Result<()> {
        let sql = format!(
            "SELECT id, channel, notice, attempts, due_at, scope, last_error, refusals, refused_with, hold_until \
             FROM {} AS runwatch_outbox {} ORDER BY id",
            self.relation(&v1::watchdog::OUTBOX),
            if channel.is_some() { "WHERE channel = ?1" } else { "" }
        );
        let params = Vec::from_iter(channel.map(|channel| channel.as_str().into()));
        self.driver.scan(&sql, &params, |row| {
            let [id, channel, notice, attempts, due_at, scope, error, refusals, with, hold] = row;
            let delivery = match refusals {
                Value::Null => v1::watchdog::delivery_in(notice),
                _ => DeliveryState {
                    scope: scope.text().map(|scope| WatchScope(scope.into())),
                    error: error.text().map(String::from),
                    refusals: refusals.count(),
                    refused_with: with.text().map(String::from),
                    hold_until: hold.time(),
                },
            };
            more_while(each(PendingNotice {
                id: id.count(),
                channel: Channel::new(channel.string()),
                notice: notice.parsed().and_then(Result::ok),
                attempts: attempts.count(),
                due_at: due_at.time(),
                delivery,
            }))
        })
    }

    /// Counts an attempt, and keeps other watchdogs from the notice until `until`. Returns false if
    /// another watchdog has claimed it since it was read.
    pub fn claim_notice(&self, pending: &PendingNotice, until: Time) -> Result<bool> {
        // SQLite reuses ids once the outbox is empty, so the id alone may name a different notice.
        let sql = "SELECT notice FROM runwatch_outbox WHERE id = ?1 AND channel = ?2";
        let params = [pending.id.into(), pending.channel.as_str().into()];
        let stored: Option<Notice> =
            self.driver.first(sql, &params, |[notice]| notice.parsed()?.ok())?;
        let sql = "UPDATE runwatch_outbox SET attempts = attempts + 1, due_at = ?3 WHERE id = ?1 AND attempts = ?2";
        let params = [pending.id.into(), i64::from(pending.attempts).into(), until.into()];
        Ok(stored == pending.notice && self.driver.execute(sql, &params)? == 1)
    }

    pub fn defer_notice(&self, id: i64, delivery: DeliveryState, due_at: Time) -> Result<()> {
        let sql = "UPDATE runwatch_outbox SET scope = ?1, last_error = ?2, refusals = ?3, refused_with = ?4, \
                   hold_until = ?5, due_at = ?6 WHERE id = ?7";
        let values = delivery_columns(delivery).map(|(_, value)| value);
        self.driver.execute(sql, &[&values[..], &[due_at.into(), id.into()]].concat()).map(drop)
    }

    pub fn drop_notice(&self, id: i64) -> Result<()> {
        self.driver.execute("DELETE FROM runwatch_outbox WHERE id = ?1", &[id.into()]).map(drop)
    }
}
