//! 32 workers on one file, killed and stopped at random.
//!
//! Each worker is a thread that runs one `runwatch worker` process after another. The signals go
//! to those processes. A worker whose call was killed tries to carry on with the token it has,
//! while an operator revokes leases under it. `RUNWATCH_TEST_KILLS` sets the length.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::process::Stdio;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::Value;

use super::{assert_sound, progress, size};
use crate::support::{Running, World, skip};

const WORKERS: u64 = 32;
/// How many more kills the test may make while it has not yet seen a stop, a fenced write and a payment.
const SPARE_KILLS: u32 = 2000;
const POLL: Duration = Duration::from_millis(5);

/// Counts what has happened across all workers.
#[derive(Debug, Default)]
struct Counts {
    kills: AtomicU32,
    stops: AtomicU32,
    fenced: AtomicU32,
    /// Rounds that got as far as an applied effect.
    paid: AtomicU32,
}

impl Counts {
    /// Whether enough has happened for every check of the test to have something to look at.
    fn has_met_everything(&self, kills: u32) -> bool {
        self.kills.load(SeqCst) >= kills
            && [&self.stops, &self.fenced, &self.paid].iter().all(|count| count.load(SeqCst) > 0)
    }
}

/// A write that a process reported as recorded, and that must therefore be in the database.
enum Acknowledged {
    Run,
    Claim { token: i64 },
    Progress { seq: i64, mark: String },
    Intent,
    Outcome,
}

/// A thread that works on runs by starting one `runwatch worker` process after another.
struct Worker<'a> {
    world: &'a World,
    counts: &'a Counts,
    random: fastrand::Rng,
    /// How many polls the last complete call took. Signals are sent at a random point within that time.
    pace: u32,
    acknowledged: Vec<(String, Acknowledged)>,
}

impl Worker<'_> {
    /// Runs a command, and perhaps signals it. Returns its answer if it lived to exit 0.
    fn call(&mut self, line: &str) -> Option<Value> {
        let mut command = self.world.command(&format!("-o json {line}"));
        let mut process = Running(command.stdout(Stdio::piped()).spawn().unwrap());
        let fate = self.random.u8(..12);
        let moment = self.random.u32(..self.pace);
        let mut polls = 0;
        // A process keeps its pid until it is waited for, so the signal cannot reach another process.
        while process.0.try_wait().unwrap().is_none() {
            if polls == moment && fate < 4 {
                process.signal(Signal::SIGKILL);
            } else if polls == moment && fate == 4 {
                process.signal(Signal::SIGSTOP);
                self.counts.stops.fetch_add(1, SeqCst);
                std::thread::sleep(POLL * self.random.u32(1..60));
                process.signal(if self.random.bool() { Signal::SIGCONT } else { Signal::SIGKILL });
            }
            std::thread::sleep(POLL);
            polls += 1;
        }
        let Some(code) = process.wait() else {
            self.counts.kills.fetch_add(1, SeqCst);
            return None;
        };
        self.pace = polls + 1;
        let answer: Value = {
            let mut text = String::new();
            process.0.stdout.take().unwrap().read_to_string(&mut text).unwrap();
            serde_json::from_str(&text).unwrap_or_else(|_| panic!("{line}: exit {code}: {text}"))
        };
        let is_locked = code == 3 && answer["error"]["code"] == "locked";
        assert!(matches!(code, 0 | 4..=6) || is_locked, "{line}: {answer}");
        self.counts.fenced.fetch_add((code == 4).into(), SeqCst);
        (code == 0).then_some(answer)
    }

    fn note(&mut self, run: &str, what: Acknowledged) {
        self.acknowledged.push((run.to_owned(), what));
    }

    fn round(&mut self, name: &str) {
        // There are few enough ids that workers compete for them.
        let run = &format!("run-{}", self.random.u32(..16 + self.counts.kills.load(SeqCst) / 4));
        if self.call(&format!("enqueue {run}")).is_some() {
            self.note(run, Acknowledged::Run);
        } else {
            self.call(&format!("lease revoke {run} --force --retry-safe --yes --reason drill"));
        }
        let claim = format!("worker claim --worker {name} --run {run} --phase executing");
        let Some(token) = self.call(&claim).and_then(|it| it["token"].as_i64()) else { return };
        self.note(run, Acknowledged::Claim { token });
        for step in 0..2 {
            let mark = format!("[{token},{step}]");
            if let Some(answer) = self.call(&format!("{} --detail {mark}", progress(run, token))) {
                let seq = answer["run"]["progress_seq"].as_i64().unwrap();
                self.note(run, Acknowledged::Progress { seq, mark });
            }
        }
        let effect = format!("{run} --token {token} --key pay");
        if self.call(&format!("worker effect begin {effect}")).is_some_and(|it| it["skip"] != true)
        {
            self.note(run, Acknowledged::Intent);
            if self.call(&format!("worker effect end {effect} --outcome applied")).is_some() {
                self.note(run, Acknowledged::Outcome);
                self.counts.paid.fetch_add(1, SeqCst);
            }
        }
    }
}

#[test]
fn every_acknowledged_write_outlives_kills_and_stops() {
    let kills = size("RUNWATCH_TEST_KILLS", 100);
    let (world, counts) = (&World::initialised(), &Counts::default());
    let work = |seed| {
        let random = fastrand::Rng::with_seed(seed);
        let mut worker = Worker { world, counts, random, pace: 40, acknowledged: Vec::new() };
        while !counts.has_met_everything(kills) && counts.kills.load(SeqCst) < kills + SPARE_KILLS {
            worker.round(&format!("w{seed}"));
        }
        worker.acknowledged
    };
    let acknowledged: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..WORKERS).map(|seed| scope.spawn(move || work(seed))).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    println!("{counts:?}, {} acknowledged writes", acknowledged.len());
    assert!(counts.has_met_everything(kills), "{counts:?}");

    let sql = world.sqlite();
    let has = |query: &str| sql.prepare(query).unwrap().exists([]).unwrap();
    let (mut tokens, mut payments) = (HashSet::new(), HashMap::new());
    for (run, what) in &acknowledged {
        let (table, rest) = match what {
            Acknowledged::Run => ("agent_runs", String::new()),
            Acknowledged::Claim { token } => {
                assert!(tokens.insert((run, token)), "{run}: token {token} was issued twice");
                ("runwatch_audit", format!("AND action = 'claim' AND token_after = {token}"))
            }
            Acknowledged::Progress { seq, mark } => {
                ("run_progress", format!("AND progress_seq = {seq} AND detail_json = '{mark}'"))
            }
            Acknowledged::Intent => {
                *payments.entry(run).or_insert(0) += 1;
                ("runwatch_effects", "AND effect_key = 'pay'".to_owned())
            }
            Acknowledged::Outcome => ("runwatch_effects", "AND status = 'applied'".to_owned()),
        };
        let query = format!("SELECT 1 FROM {table} WHERE run_id = '{run}' {rest}");
        assert!(has(&query), "an acknowledged write is lost: {query}");
    }
    assert!(payments.values().all(|count| *count == 1), "leave to pay twice: {payments:?}");
    let stale = "SELECT 1 FROM run_progress p JOIN runwatch_audit a USING (run_id) \
                 WHERE a.seq < p.progress_seq AND a.token_after > p.detail_json ->> '$[0]'";
    assert!(!has(stale), "progress landed after its token was replaced");
    let torn = "SELECT 1 FROM agent_runs r \
                WHERE progress_seq != (SELECT count(*) FROM run_progress WHERE run_id = r.run_id)";
    assert!(!has(torn), "row and log disagree");

    // A revocation in the middle of a payment leaves an unknown effect, as it should.
    let effects = world.ok("reconcile")["effects"].take();
    for effect in effects.as_array().unwrap().iter().filter(|effect| effect["in_flight"] == false) {
        let run = effect["run_id"].as_str().unwrap().to_owned();
        let outcome = if payments.contains_key(&run) { "applied" } else { "not-applied" };
        world.operate(0, &format!("reconcile {run} --outcome {outcome} --owner-stopped"));
    }
    assert_sound(world);
}

#[test]
fn a_worker_that_is_stopped_inside_a_transaction_is_named_and_loses_nothing() {
    if !cfg!(target_os = "linux") {
        return skip("only Linux says who holds a lock");
    }
    let world = World::initialised();
    let token = world.start("r1", "w1", "");
    let holder = world.sqlite();
    holder.execute_batch("BEGIN IMMEDIATE; UPDATE agent_runs SET state = 'FAILED'").unwrap();
    assert_eq!(world.status("r1")["state"], "EXECUTING");
    world.run(&progress("r1", token)).exits(3).says(&format!("process {}", std::process::id()));
    drop(holder);
    assert_eq!(world.ok(&progress("r1", token))["run"]["progress_seq"], 1);
}
