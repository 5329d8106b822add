//! A worker that knows only the three public tables, and records no intent before it acts.

use rusqlite::{OptionalExtension, Params, Row};

use super::model::{Lease, Writer};
use super::worker::Stage;
use super::world::{Reached, World};

const SENT: &str = "mail_sent";

impl World {
    pub fn plain_claim(&mut self, name: &str) -> Option<(Lease, Stage)> {
        let claim = "UPDATE agent_runs SET state = 'PLANNING', lease_token = lease_token + 1, lease_owner = ?1, \
            leased_at = datetime(?2, 'unixepoch'), updated_at = datetime(?2, 'unixepoch') \
            WHERE run_id = (SELECT min(run_id) FROM agent_runs WHERE state = 'QUEUED' AND coalesce(unixepoch(not_before), 0) <= ?2) \
            RETURNING run_id, lease_token";
        self.sql("BEGIN IMMEDIATE", ());
        let lease = self.row(claim, (name, self.now()), |row| {
            Ok(Lease { run: row.get(0)?, token: row.get(1)? })
        });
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
            Stage::Plan => ("EXECUTING", "planned", Some(Stage::Call)),
            Stage::End(_) => ("EXECUTING", SENT, Some(Stage::Finish)),
            _ => ("SUCCEEDED", "run_succeeded", None),
        };
        let advance = "UPDATE agent_runs SET state = ?3, progress_seq = progress_seq + 1, progress_kind = ?4, \
            progress_at = datetime(?5, 'unixepoch'), updated_at = datetime(?5, 'unixepoch'), \
            lease_token = lease_token + (?3 = 'SUCCEEDED') WHERE run_id = ?1 AND lease_token = ?2";
        let log = "INSERT INTO run_progress SELECT run_id, progress_seq, progress_kind, NULL, progress_at \
                   FROM agent_runs WHERE run_id = ?1";
        self.sql("BEGIN IMMEDIATE", ());
        let is_held = self.sql(advance, (&lease.run, lease.token, state, kind, self.now())) == 1;
        if is_held {
            self.sql(log, [&lease.run]);
        }
        self.commit();
        self.trace(format_args!("plain {kind} under {lease:?}: {is_held}"));
        self.check(&Writer::Worker(lease));
        self.reach(Reached::StalePlainWorker, !is_held);
        next.filter(|_| is_held)
    }

    pub fn plain_beat(&self, name: &str, seq: i64, lease: &Lease) {
        let beat = "INSERT INTO heartbeats (worker_id, ts, seq, state) VALUES (?1, datetime(?2, 'unixepoch'), ?3, ?4)";
        self.sql(beat, (name, self.now(), seq, &lease.run));
    }

    pub fn is_mail_logged(&self, run: &str) -> bool {
        self.row("SELECT 1 FROM run_progress WHERE run_id = ?1 AND kind = ?2", (run, SENT), |_| {
            Ok(())
        })
        .is_some()
    }

    /// The triggers read the real clock, so what they stamped is first moved to the manual one.
    fn commit(&self) {
        for (table, column) in
            [("runwatch_runs", "token_at"), ("runwatch_runs", "state_at"), ("runwatch_audit", "at")]
        {
            let restamp = format!(
                "UPDATE {table} SET {column} = strftime('%Y-%m-%dT%H:%M:%fZ', ?1, 'unixepoch') WHERE {column} > '2002'"
            );
            self.sql(&restamp, [self.now()]);
        }
        self.sql("COMMIT", ());
    }

    fn sql(&self, statement: &str, params: impl Params) -> usize {
        self.rig.sql.prepare_cached(statement).unwrap().execute(params).unwrap()
    }

    fn row<T>(
        &self,
        statement: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Option<T> {
        self.rig.sql.prepare_cached(statement).unwrap().query_row(params, read).optional().unwrap()
    }
}
