//! The invariants, checked after every move. This file uses nothing of runwatch's: it reads the
//! tables with its own SQL, and compares them with what stood before and with who just wrote.

use std::collections::{BTreeMap, BTreeSet};

use super::sql::{Sql, stamp};

/// The heartbeat interval. All times here are in seconds.
pub const BEAT_EVERY: i64 = 30;
pub const WATCH_EVERY: i64 = 120;
const DOWN_WINDOW: i64 = 4 * BEAT_EVERY;

/// A run as the model reads it from the tables.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub state: String,
    pub token: i64,
    pub seq: i64,
    /// `key=status` for each effect.
    pub effects: String,
}

impl Run {
    pub fn is_final(&self) -> bool {
        matches!(&*self.state, "SUCCEEDED" | "FAILED" | "CANCELLED")
    }

    pub fn may_be_held(&self) -> bool {
        matches!(&*self.state, "PLANNING" | "EXECUTING" | "VERIFYING" | "BLOCKED")
    }
}

pub type Runs = BTreeMap<String, Run>;

/// A run, and the token under which a worker holds it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lease {
    pub run: String,
    pub token: i64,
}

/// One call to the outside world.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    pub key: &'static str,
    pub lease: Lease,
}

/// Who may have written since the last check.
pub enum Writer<'a> {
    Nobody,
    Enqueuer,
    Claimant,
    Worker(&'a Lease),
    Operator { run: &'a str, saw: &'a Run },
    Watchdog { name: &'a str, saw: &'a Runs, now: i64 },
}

/// What the simulation knows independently of runwatch, to check runwatch against.
#[derive(Default)]
pub struct Model {
    pub runs: Runs,
    /// The runs in which a late result contradicts how an effect was settled.
    pub disputed: BTreeSet<String>,
    /// What really happened outside.
    pub calls: Vec<Call>,
    /// The calls that a person reconciled as not applied.
    pub denied: BTreeSet<Call>,
    /// The acknowledged beats of each lease's holder.
    pub beats: Vec<(Lease, i64)>,
    /// The first and last tick of the current unbroken period of watching, which all watchdogs share.
    watch: Option<(i64, i64)>,
}

impl Model {
    pub fn is_stale(&self, writer: &Writer) -> bool {
        match writer {
            Writer::Worker(lease) => self.runs[&lease.run].token != lease.token,
            Writer::Operator { run, saw } => self.runs[*run] != **saw,
            _ => false,
        }
    }

    pub fn waits_for_a_person(&self, id: &str) -> bool {
        let run = &self.runs[id];
        matches!(&*run.state, "UNKNOWN" | "PAUSED" | "BLOCKED")
            || (self.disputed.contains(id) && !run.is_final())
    }

    pub fn call(&mut self, call: Call) {
        self.calls.push(call.clone());
        let undenied =
            self.calls_of(&call.lease.run, call.key).filter(|call| !self.denied.contains(call));
        assert!(undenied.count() <= 1, "no effect happens twice: {:?}", self.calls);
    }

    pub fn calls_of(&self, run: &str, key: &str) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(move |call| call.lease.run == run && call.key == key)
    }

    /// Checks the invariants after a write by `writer`, and returns the runs that changed.
    pub fn check(&mut self, sql: &Sql, writer: &Writer) -> Vec<(String, Run)> {
        if let Writer::Watchdog { name, now, .. } = writer {
            self.follow_watch(sql, name, *now);
        }
        let runs = read(sql);
        let mut changed = Vec::new();
        for (id, old) in &self.runs {
            let new = runs.get(id).expect("no run is lost");
            if new != old {
                self.check_change(id, old, new, writer);
                changed.push((id.clone(), new.clone()));
            }
        }
        self.runs = runs;
        let query = "SELECT run_id FROM runwatch_effects WHERE unsettled = 1 AND status <> 'open'";
        self.disputed = sql.column(query).into_iter().collect();
        changed
    }

    fn check_change(&self, id: &str, old: &Run, new: &Run, writer: &Writer) {
        let holds =
            |holds: bool, promise: &str| assert!(holds, "{promise}: {id} {old:?} -> {new:?}");
        let (has_moved, has_risen) = (new.state != old.state, new.token > old.token);
        holds(new.token >= old.token && new.seq >= old.seq, "tokens and sequences only rise");
        holds(!self.is_stale(writer), "no stale write lands");
        holds(!(old.is_final() && has_moved), "final states stay final");
        holds(
            has_risen || old.may_be_held() == new.may_be_held(),
            "a lease has a token of its own",
        );
        holds(
            !(matches!(&*new.state, "QUEUED" | "SUCCEEDED" | "FAILED")
                && new.effects.contains("=open")),
            "an open effect holds its run back",
        );
        match writer {
            Writer::Nobody | Writer::Enqueuer => holds(false, "what fails or reads changes no run"),
            Writer::Claimant => {
                holds(old.state == "QUEUED" && has_risen, "a claim takes a free run")
            }
            Writer::Worker(lease) => holds(lease.run == id, "a write keeps to its run"),
            Writer::Operator { run, .. } => {
                holds(*run == id, "a write keeps to its run");
                holds(has_risen || !has_moved, "an operator's move fences the worker out");
            }
            Writer::Watchdog { saw, now, .. } => {
                holds(has_risen, "a watchdog's move fences the worker out");
                holds(saw[id] == *old, "no stale write lands");
                holds(
                    self.watch.is_some_and(|(first, _)| now - first >= DOWN_WINDOW),
                    "a watchdog watches before it acts",
                );
                let is_fresh = |(lease, at): &(Lease, i64)| {
                    (&*lease.run, lease.token) == (id, old.token)
                        && (0..DOWN_WINDOW).contains(&(now - at))
                };
                let is_alive = self.beats.iter().any(is_fresh);
                holds(new.state == "PAUSED" || !is_alive, "a worker that beats is not dead");
            }
        }
    }

    /// Extends the period of watching. A pass that failed before its tick does not count.
    fn follow_watch(&mut self, sql: &Sql, name: &str, now: i64) {
        let query = format!(
            "SELECT 1 FROM runwatch_ticks WHERE name = '{name}' AND last_tick_at = {}",
            stamp(now)
        );
        if !sql.column(&query).is_empty() {
            let (first, last) = self.watch.get_or_insert((now, now));
            if !(0..=2 * WATCH_EVERY).contains(&(now - *last)) {
                *first = now;
            }
            *last = now;
        }
    }
}

fn read(sql: &Sql) -> Runs {
    let query = "SELECT run_id, upper(state), lease_token, progress_seq, \
        (SELECT string_agg(effect_key || '=' || CASE WHEN status = 'open' AND unsettled = 0 THEN 'dormant' ELSE status END, ',' ORDER BY effect_key) \
         FROM runwatch_effects e WHERE e.run_id = r.run_id), \
        (SELECT count(*) || ' ' || coalesce(max(p.progress_seq), 0) FROM run_progress p WHERE p.run_id = r.run_id), \
        (SELECT kind FROM run_progress p WHERE p.run_id = r.run_id AND p.progress_seq = r.progress_seq), progress_kind \
        FROM agent_runs r";
    let run = |[id, state, token, seq, effects, logged, newest, kind]: [String; 8]| {
        let run = Run { state, token: token.parse().unwrap(), seq: seq.parse().unwrap(), effects };
        assert!(logged == format!("{seq} {seq}") && newest == kind, "row and log agree: {run:?}");
        (id, run)
    };
    sql.rows(query).into_iter().map(run).collect()
}
