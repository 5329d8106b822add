//! The notices that are still to be delivered, and the acts that are still to become notices.

use serde::{Deserialize, Serialize};

use crate::model::*;
use crate::store::driver::more_while;
use crate::store::driver::value::Value;
use crate::store::tx::Tx;

/// No receiver can have this name.
const DEEDS: &str = ":deeds";

#[derive(Serialize, Deserialize)]
struct Posted<N> {
    #[serde(flatten)]
    notice: N,
    #[serde(default)]
    delivery: DeliveryState,
}

impl Tx<'_> {
    fn put_outgoing(&self, channel: &str, json: Value, at: Time) -> Result<()> {
        let values = [
            ("channel", channel.into()),
            ("notice", json),
            ("attempts", 0.into()),
            ("due_at", at.into()),
        ];
        self.driver.insert("runwatch_outbox", &values, "").map(drop)
    }

    pub fn post(&self, channel: &Channel, notice: &Notice, delivery: DeliveryState) -> Result<()> {
        self.put_outgoing(
            channel.as_str(),
            Value::redacted_json(&Posted { notice, delivery }),
            notice.at,
        )
    }

    pub(super) fn put_pending_action(&self, pending_action: &PendingAction) -> Result<()> {
        self.put_outgoing(DEEDS, Value::redacted_json(pending_action), pending_action.at)
    }

    pub fn pending_actions(&self) -> Result<Vec<PendingAction>> {
        let sql = "SELECT id, notice FROM runwatch_outbox WHERE channel = ?1 ORDER BY id";
        let pending_actions = self.driver.all(sql, &[DEEDS.into()], |[id, pending_action]| {
            Some(PendingAction { id: id.int(), ..pending_action.parsed()?.ok()? })
        })?;
        Ok(pending_actions.into_iter().flatten().collect())
    }

    /// Of one channel or of all, oldest first, for as long as `each` says.
    pub fn pending_notices(
        &self,
        channel: Option<&Channel>,
        mut each: impl FnMut(PendingNotice) -> bool,
    ) -> Result<()> {
        let (test, name) = channel.map_or(("<>", DEEDS), |channel| ("=", channel.as_str()));
        let sql = format!(
            "SELECT id, channel, notice, attempts, due_at FROM runwatch_outbox WHERE channel {test} ?1 ORDER BY id"
        );
        self.driver.scan(&sql, &[name.into()], |[id, channel, notice, attempts, due_at]| {
            let posted: Option<Posted<Notice>> = notice.parsed().and_then(Result::ok);
            let (notice, delivery) = posted.map(|posted| (posted.notice, posted.delivery)).unzip();
            more_while(each(PendingNotice {
                id: id.count(),
                channel: Channel::new(channel.string()),
                notice,
                attempts: attempts.count(),
                due_at: due_at.time(),
                delivery: delivery.unwrap_or_default(),
            }))
        })
    }

    /// Puts it off. False if another watchdog has had it since it was read.
    pub fn claim_notice(&self, pending: &PendingNotice, until: Time) -> Result<bool> {
        // A row's id is used again once the outbox is empty.
        let sql = "SELECT notice FROM runwatch_outbox WHERE id = ?1 AND channel = ?2";
        let params = [pending.id.into(), pending.channel.as_str().into()];
        let stored: Option<Notice> =
            self.driver.first(sql, &params, |[notice]| notice.parsed()?.ok())?;
        let sql = "UPDATE runwatch_outbox SET attempts = attempts + 1, due_at = ?3 WHERE id = ?1 AND attempts = ?2";
        let params = [pending.id.into(), i64::from(pending.attempts).into(), until.into()];
        Ok(stored == pending.notice && self.driver.execute(sql, &params)? == 1)
    }

    /// Members that this release does not know are kept.
    pub fn defer_notice(&self, id: i64, delivery: DeliveryState, due_at: Time) -> Result<()> {
        let sql = "SELECT notice FROM runwatch_outbox WHERE id = ?1";
        let stored: Option<Posted<Unknown>> =
            self.driver.first(sql, &[id.into()], |[notice]| notice.parsed()?.ok())?;
        let Some(stored) = stored else { return Ok(()) };
        let sql = "UPDATE runwatch_outbox SET notice = ?2, due_at = ?3 WHERE id = ?1";
        self.driver
            .execute(
                sql,
                &[id.into(), Value::redacted_json(&Posted { delivery, ..stored }), due_at.into()],
            )
            .map(drop)
    }

    pub fn drop_notice(&self, id: i64) -> Result<()> {
        self.driver.execute("DELETE FROM runwatch_outbox WHERE id = ?1", &[id.into()]).map(drop)
    }
}
