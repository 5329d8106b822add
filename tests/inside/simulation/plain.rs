//! A worker that knows only the three public tables, and records no intent before it acts.

use super::model::{Lease, Writer};
use super::sql::Sql;
use super::worker::Stage;
use super::world::{Reached, World};

const SENT: &str = "mail_sent";

impl World {
    pub fn plain_claim(&mut self, name: &str) -> Option<(Lease, Stage)> {
        let (sql, now) = (&self.setup.sql, self.setup.sql.time(self.now()));
        let (owner, is_due) = match sql {
            Sql::Adopted(_) => (String::new(), "true".to_owned()),
            Sql::Own(_) => (
                format!("lease_owner = '{name}', leased_at = {now},"),
                format!("coalesce(unixepoch(not_before), 0) <= {}", self.now()),
            ),
            Sql::Postgres(_) => (
                format!("lease_owner = '{name}', leased_at = {now},"),
                format!("coalesce(not_before <= {now}, true)"),
            ),
        };
        let claim = format!(
            "UPDATE agent_runs SET state = {}, lease_token = lease_token + 1, {owner} updated_at = {now} \
             WHERE run_id = (SELECT min(run_id) FROM agent_runs WHERE upper(state) = 'QUEUED' AND {is_due}) RETURNING run_id, lease_token",
            sql.state("PLANNING"),
        );
        sql.run("BEGIN");
        let lease =
            sql.rows(&claim).pop().map(|[run, token]| Lease { run, token: token.parse().unwrap() });
        self.commit();
        self.trace(format_args!("{name} claims {lease:?}"));
        self.check(&Writer::Claimant);
        lease.map(|lease| (lease, Stage::Plan))
    }

    pub fn plain_work(&mut self, lease: &Lease, stage: Stage) -> Option<Stage> {
        let (state, kind, next) = match stage {
            Stage::Plan if self.is_mail_logged(&lease.run) => {
                ("EXECUTING", "planned", Some(Stage::Finish))
            }
            Stage::Plan => ("EXECUTING", "planned", Some(Stage::Call(None))),
            Stage::End(..) => ("EXECUTING", SENT, Some(Stage::Finish)),
            _ => ("SUCCEEDED", "run_succeeded", None),
        };
        let (sql, now, Lease { run, token }) =
            (&self.setup.sql, self.setup.sql.time(self.now()), lease);
        let advance = format!(
            "UPDATE agent_runs SET state = {}, progress_seq = progress_seq + 1, progress_kind = '{kind}', progress_at = {now}, updated_at = {now}, \
             lease_token = lease_token + {} WHERE run_id = '{run}' AND lease_token = {token} RETURNING 1",
            sql.state(state),
            u8::from(next.is_none()),
        );
        sql.run("BEGIN");
        let is_held = !sql.column(&advance).is_empty();
        if is_held {
            sql.run(&format!("INSERT INTO run_progress SELECT run_id, progress_seq, progress_kind, NULL, progress_at FROM agent_runs WHERE run_id = '{run}'"));
        }
        self.commit();
        self.trace(format_args!("plain {kind} under {lease:?}: {is_held}"));
        self.check(&Writer::Worker(lease));
        self.reach(Reached::StalePlainWorker, !is_held);
        next.filter(|_| is_held)
    }

    pub fn plain_beat(&self, name: &str, seq: i64, Lease { run, .. }: &Lease) {
        let now = self.setup.sql.time(self.now());
        self.setup.sql.run(&format!("INSERT INTO heartbeats (worker_id, ts, seq, state) VALUES ('{name}', {now}, {seq}, '{run}')"));
    }

    pub fn is_mail_logged(&self, run: &str) -> bool {
        !self
            .setup
            .sql
            .column(&format!(
                "SELECT 1 FROM run_progress WHERE run_id = '{run}' AND kind = '{SENT}'"
            ))
            .is_empty()
    }

    fn commit(&self) {
        self.setup.sql.restamp(self.now());
        self.setup.sql.run("COMMIT");
    }
}
