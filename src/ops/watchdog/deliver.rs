//! Empties the outbox, after all recoveries, so that a slow receiver holds none of them up.

use super::ledgers::Ledgers;
use super::pass::Pass;
use crate::decide::watchdog::outbox;
use crate::host::{notify, shell};
use crate::model::*;
use crate::render::watchdog::webhook_body;
use crate::store::Store;

impl Pass<'_> {
    pub(super) fn deliver(&mut self, ledgers: &Ledgers) {
        let (config, timeout) = (&self.options.config, self.timeout());
        if let Some(command) = &config.notify {
            self.drain(ledgers, Channel::Command, &|notice| {
                shell::run(command, shell::json_line(notice), timeout).map(drop)
            });
        }
        if let Some(address) = &config.webhook {
            self.drain(ledgers, Channel::Webhook, &|notice| {
                notify::post(address, &webhook_body(notice), timeout)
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
                let place = Some((&store.source().name, None));
                self.report(WatchdogAction::Deliver, place, Err(message));
            }
        }
    }

    /// A notice is put off before it is sent, which keeps a second watchdog from sending it too.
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
                let next = outbox::next(tx.pending_notices(channel)?, now, self.timeout());
                let until = now + outbox::sending_time(self.timeout());
                next.iter()
                    .try_for_each(|next| tx.defer_notice(next.id, next.attempts + 1, until))?;
                Ok(next)
            })?;
            let Some(pending) = claimed else { break };
            if let Err(why) = send(&pending.notice) {
                let wait = outbox::wait(pending.attempts, self.options.interval);
                store.write(|tx| {
                    tx.defer_notice(pending.id, pending.attempts + 1, tx.now()? + wait)
                })?;
                return Ok(Err(why));
            }
            store.write(|tx| tx.drop_notice(pending.id))?;
        }
        Ok(Ok(()))
    }

    /// Silence at the ping's address must mean that the fleet is not being watched.
    pub(super) fn ping(&mut self, reading: &Reading) {
        let address = self.options.config.ping.as_ref().filter(|_| reading.is_complete());
        if let Some(Err(why)) = address.map(|address| notify::get(address, self.timeout())) {
            self.report(WatchdogAction::Ping, None, Err(format!("the ping {why}")));
        }
    }
}
