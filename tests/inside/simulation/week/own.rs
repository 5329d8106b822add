//! The fleet in runwatch's own tables, written by the real worker operations.

use std::collections::HashMap;
use std::path::Path;

use runwatch::inside::model::*;
use runwatch::inside::ops::init::init;
use runwatch::inside::ops::worker::beat::{NewBeat, beat};
use runwatch::inside::ops::write;
use runwatch::inside::store::{InitOptions, Intent, Store};
use rusqlite::{Connection, params};
use serde_json::json;

use super::jobs::{self, Job};
use super::tables::{Event, Process, Run, Tables};

pub struct Own {
    store: Store,
    /// For what the owner writes with plain SQL.
    database: Connection,
    tokens: HashMap<String, Token>,
}

impl Own {
    pub fn create(file: &Path, clock: &Clock) -> Self {
        let source = Source::at(file.to_str().unwrap());
        init(&source, InitOptions::default(), clock).unwrap();
        let database = Connection::open(file).unwrap();
        let columns =
            "ALTER TABLE agent_runs ADD job_type TEXT; ALTER TABLE agent_runs ADD priority INTEGER";
        database.execute_batch(columns).unwrap();
        let store = Store::open(&source, Intent::Write, clock).unwrap();
        Self { store, database, tokens: HashMap::new() }
    }

    fn send(&mut self, run: &Run, command: Command) {
        let answer = write::change(&self.store, &RunId::new(run.id.as_str()), &command).unwrap();
        self.tokens.extend(answer.run.lease_token.map(|token| (run.id.clone(), token)));
    }

    fn act(&mut self, run: &Run, act: WorkerAct) {
        self.send(run, Command::Worker { token: self.tokens[&run.id], act });
    }

    fn claim(&mut self, run: &Run) {
        let (worker, first_phase) = (WorkerId::new(run.worker()), Some(Phase::Executing));
        self.send(run, Command::Claim(Claim { worker, first_phase, ..Claim::default() }));
    }
}

impl Tables for Own {
    fn record(&mut self, now: i64, run: &Run, event: Event) {
        let job = run.job;
        let detail = json!({"step": job.name, "input": run.steps_done});
        match event {
            Event::Created => {
                let (queue, actor) = (Some(Queue::new(job.queue)), Actor::new("app"));
                self.send(run, Command::Enqueue(NewRun { queue, actor, ..NewRun::default() }));
                let describe =
                    "UPDATE agent_runs SET job_type = ?2, priority = ?3 WHERE run_id = ?1";
                self.database.execute(describe, params![run.id, job.name, job.priority]).unwrap();
            }
            Event::Started => self.claim(run),
            Event::Stepped => {
                let (kind, detail) = (Kind::ToolOutcomeConfirmed, Some(Detail::of(&detail)));
                self.act(run, WorkerAct::Progress { kind, detail, key: None, to: None });
            }
            Event::FellAsleep { until } => {
                let retry_in = Some(Span::seconds(until - now));
                self.act(run, WorkerAct::Release { reason: Note::new("sleeps"), retry_in });
            }
            Event::Asked => {
                let (reason, next_action) = (Note::new("needs approval"), Note::new("approve it"));
                self.act(
                    run,
                    WorkerAct::Block { reason, next_action, on: None, needs_answer: false },
                );
            }
            Event::Answered => {}
            Event::Resumed if matches!(job.wait, Some((jobs::Wait::Sleep, _))) => self.claim(run),
            Event::Resumed => self.act(run, WorkerAct::Unblock),
            Event::Succeeded => {
                self.act(run, WorkerAct::Finish { ending: Ending::Succeeded, detail: None })
            }
            Event::Failed => {
                self.act(run, WorkerAct::Finish { ending: Ending::Failed, detail: None })
            }
            Event::Cancelled => {
                let (actor, reason) = (Actor::new("operator"), Note::new("not needed"));
                let operator = Operator { actor, reason, force: true, ..Operator::default() };
                self.send(run, Command::Operator(operator, OperatorAct::Cancel));
            }
            // The fence stops a worker that uses runwatch, so this one writes plain SQL.
            Event::SteppedAfterEnd => {
                let append = "INSERT INTO run_progress (run_id, progress_seq, kind, detail_json, recorded_at)
                              SELECT ?1, coalesce(max(progress_seq), 0) + 1, 'tool_outcome_confirmed', ?2, strftime('%FT%TZ', ?3, 'unixepoch')
                              FROM run_progress WHERE run_id = ?1";
                self.database.execute(append, params![run.id, detail.to_string(), now]).unwrap();
            }
        }
    }

    fn fire(&mut self, _: i64, _: &Job) {}

    fn beat(&mut self, _: i64, process: &Process) {
        let Process::Worker { name, is_idle } = process else { return };
        let state = Some(if *is_idle { "idle" } else { "busy" }.to_owned());
        let worker = WorkerId::new(name.as_str());
        let new = NewBeat { worker, incarnation: None, seq: None, state, interval: None };
        beat(&self.store, &new).unwrap();
    }
}
