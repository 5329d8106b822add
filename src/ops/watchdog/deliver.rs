//! Empties the outbox, after all recoveries, so that a slow receiver holds none of them up.

use std::collections::BTreeSet;

use super::Pass;
use super::ledgers::Ledgers;
use crate::decide::watchdog::backoff;
use crate::host::{notify, shell};
use crate::model::{Channel, Notice, Result, Span, WatchdogAction};
use crate::store::Store;

const LONGEST_WAIT: Span = Span::minutes(10);

impl Pass<'_> {
    pub(super) fn deliver(&mut self, ledgers: &Ledgers) {
        let (config, timeout, body) =
            (&self.options.config, self.timeout(), self.options.webhook_body);
        if let Some(command) = &config.notify {
            self.drain(ledgers, Channel::Command, &|notice| {
                shell::run(command, shell::json_line(notice), timeout).map(drop)
            });
        }
        if let Some(address) = &config.webhook {
            self.drain(ledgers, Channel::Webhook, &|notice| {
                notify::post(address, &body(notice), timeout)
            });
        }
    }

    fn drain(
        &mut self,
        ledgers: &Ledgers,
        channel: Channel,
        send: &dyn Fn(&Notice) -> Result<(), String>,
    ) {
        self.hooks_until = None;
        for store in ledgers.all() {
            let outcome = self
                .drain_one(store, channel, send)
                .unwrap_or_else(|error| Err(format!("outbox failed: {error}")));
            if let Err(why) = outcome {
                let message =
                    format!("the {channel} {why}; the notice is kept, and will be tried again");
                self.report(
                    WatchdogAction::Deliver,
                    Some((&store.source().name, None)),
                    Err(message),
                );
            }
        }
    }

    /// A letter is put off before it is sent, which keeps a second watchdog from sending it too.
    /// Killed between the sending and the removal, it is sent again: twice is better than never.
    fn drain_one(
        &mut self,
        store: &Store,
        channel: Channel,
        send: &dyn Fn(&Notice) -> Result<(), String>,
    ) -> Result<Result<(), String>> {
        while !store.read(|tx| tx.pending_notices(channel))?.is_empty() && self.may_call_out() {
            let claimed = store.write(|tx| {
                tx.lock_incidents()?;
                let now = tx.now()?;
                // A time further off than any wait was written before the clock went back.
                let is_waiting =
                    |due| now < due && due <= now + LONGEST_WAIT + self.timeout().times(2);
                // An end never overtakes its start, and a letter that is always rejected holds up no other.
                let mut incidents = BTreeSet::new();
                let firsts = tx.pending_notices(channel)?.into_iter().filter(|pending| {
                    incidents.insert(pending.notice.as_ref().map(|notice| notice.incident))
                });
                let pending = firsts
                    .filter(|pending| !pending.due_at.is_some_and(is_waiting))
                    .min_by_key(|pending| pending.attempts);
                pending.iter().try_for_each(|pending| {
                    tx.defer_notice(pending.id, pending.attempts + 1, now + self.timeout().times(2))
                })?;
                Ok(pending)
            })?;
            let Some(pending) = claimed else { break };
            if let Some(Err(why)) = pending.notice.as_ref().map(send) {
                // The first retry is on the next pass.
                let wait = pending
                    .attempts
                    .checked_sub(1)
                    .map_or(Span::ZERO, |tries| backoff(self.options.interval, tries));
                store.write(|tx| {
                    tx.defer_notice(
                        pending.id,
                        pending.attempts + 1,
                        tx.now()? + wait.min(LONGEST_WAIT),
                    )
                })?;
                return Ok(Err(why));
            }
            store.write(|tx| tx.drop_notice(pending.id))?;
        }
        Ok(Ok(()))
    }
}
