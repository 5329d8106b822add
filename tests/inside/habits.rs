//! A seeded simulation of workers that work, poll, loop, fail and back off. The model knows which is
//! which from the habit alone, and says by when each must be flagged, or that it never may be.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use fastrand::Rng;
use runwatch::inside::decide::fleet::measure::measure;
use runwatch::inside::model::*;
use runwatch::inside::ops::read::view::{self, ReadOptions};
use runwatch::inside::ops::{init, write};
use runwatch::inside::store::{InitOptions, Intent, Store};
use serde_json::json;
use strum::{EnumIter, IntoEnumIterator};

const START: i64 = 1_000_000_000;
const MOVES: u64 = 45;

/// The way in which a simulated worker behaves.
#[derive(Clone, Copy, Debug, PartialEq, EnumIter)]
enum Habit {
    /// Makes new steps, and sometimes runs a test twice.
    Works,
    /// Polls slowly, and gets its answer within `stall_after`.
    Polls,
    /// Waits for a person between new steps.
    Asks,
    /// Gives the run back after each new step, and resumes from there.
    Yields,
    Loops,
    PollsForEver,
    /// Blocks and unblocks, and gets nowhere.
    Nags,
    /// Its calls all fail, each in a new way.
    Flails,
    /// Redoes its first step on each claim, and then backs off.
    BacksOff,
    /// Each of its runs makes progress, and then fails.
    Fails,
}

impl Habit {
    /// The verdict or finding that this habit must get, and by which move at the latest. `None` for healthy
    /// work.
    fn expected_problem(self) -> Option<(&'static str, u64)> {
        match self {
            Self::Works | Self::Polls | Self::Asks | Self::Yields => None,
            Self::Loops => Some(("looping", 16)),
            Self::PollsForEver => Some(("looping", 32)),
            Self::Nags | Self::Flails => Some(("stalled", 32)),
            Self::BacksOff => Some(("churning", 6)),
            Self::Fails => Some(("runs_failing", 5)),
        }
    }
}

/// A simulated worker, with its own database and the run that it holds.
struct Worker {
    store: Store,
    now: Arc<AtomicI64>,
    rng: Rng,
    run: RunId,
    token: Token,
    cycle: u64,
}

impl Worker {
    fn send(&mut self, command: Command) {
        self.token =
            write::change(&self.store, &self.run, &command).unwrap().run.lease_token.unwrap();
    }

    fn act(&mut self, act: WorkerAct) {
        self.send(Command::Worker { token: self.token, act });
    }

    fn wait(&mut self, seconds: std::ops::Range<i64>) {
        self.now.fetch_add(self.rng.i64(seconds), Ordering::SeqCst);
    }

    fn start(&mut self, run: u64) {
        self.run = RunId::new(run.to_string());
        self.send(Command::Enqueue(NewRun {
            inherits: None,
            queue: None,
            parent: None,
            payload: None,
            not_before: None,
            actor: Actor::new("test"),
        }));
        self.claim();
    }

    fn claim(&mut self) {
        let (worker, promise, first_phase) =
            (WorkerId::new("w"), Some(HeartbeatPromise::Never), Phase::Executing);
        self.send(Command::Claim(Claim {
            client: None,
            is_session: false,
            for_session: None,
            worker,
            incarnation: None,
            promise,
            first_phase: Some(first_phase),
            retry_safe: true,
        }));
    }

    /// A detail about `item` with random noise in it, so that no two have the same text.
    fn noisy(&mut self, item: u64) -> Detail {
        let output = format!("ended in {}ms, see /tmp/{}", self.rng.u32(..), self.rng.u32(..));
        Detail::of(
            &json!({"input": item, "output": output, "ts": self.now.load(Ordering::SeqCst), "latency": self.rng.u8(..)}),
        )
    }

    fn step(&mut self, item: u64) {
        let detail = Some(self.noisy(item));
        self.act(WorkerAct::Progress {
            kind: Kind::ToolOutcomeConfirmed,
            detail,
            key: None,
            to: None,
        });
    }

    fn ask(&mut self, question: u64) {
        self.act(WorkerAct::Block {
            needs_answer: false,
            reason: Note::new(question.to_string()),
            next_action: Note::new("answer"),
            on: None,
        });
        self.wait(1..200);
        self.act(WorkerAct::Unblock);
    }

    fn back_off(&mut self) {
        self.act(WorkerAct::Release {
            reason: Note::new("429"),
            retry_in: Some(Span::seconds(30)),
        });
        self.wait(30..200);
        self.claim();
    }

    fn make_move(&mut self, habit: Habit, n: u64) {
        self.wait(match habit {
            Habit::Works => 0..190,
            Habit::Loops => 0..15,
            _ => 20..35,
        });
        match habit {
            Habit::Works => (0..self.rng.u8(1..4)).for_each(|_| self.step(n)),
            Habit::Polls => self.step(n / 15),
            Habit::Loops => self.step(n % self.cycle),
            Habit::PollsForEver => self.step(0),
            Habit::Nags => self.ask(n),
            Habit::Asks => {
                self.step(n);
                self.ask(n);
            }
            Habit::Yields | Habit::BacksOff => {
                self.step(if habit == Habit::Yields { n } else { 0 });
                self.back_off();
            }
            Habit::Flails => {
                self.act(WorkerAct::FailCall {
                    tool: Tool::new("make"),
                    fingerprint: n.to_string(),
                });
            }
            Habit::Fails => {
                self.step(n);
                self.act(WorkerAct::Finish { ending: Ending::Failed, detail: None });
                self.start(n + 1);
            }
        }
    }

    /// The verdicts and findings that need attention.
    fn problems(&self) -> Vec<String> {
        let views = [view::whole(&self.store, &ReadOptions::default()).unwrap()];
        let (_, findings) = measure(&views, Some(2), &ReadStatus::new(views[0].now, Vec::new()));
        let verdicts =
            views[0].runs.iter().map(|run| run.judgement.verdict).filter(|it| it.needs_attention());
        verdicts
            .map(|it| it.to_string())
            .chain(findings.iter().map(|it| it.code.to_string()))
            .collect()
    }
}

fn simulate(habit: Habit, seed: u64) {
    let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let (source, now) = (
        Source::at(folder.path().join("runs.db").to_str().unwrap()),
        Arc::new(AtomicI64::new(START)),
    );
    let hand = Arc::clone(&now);
    let clock: Clock = Arc::new(move || Time::from_millis(hand.load(Ordering::SeqCst) * 1000));
    init::init(&source, InitOptions::default(), &clock).unwrap();
    let (store, mut rng) =
        (Store::open(&source, Intent::Write, &clock).unwrap(), Rng::with_seed(seed));
    let (cycle, honest_moves) = (rng.u64(1..=8), rng.u64(..40));
    let mut worker = Worker { store, now, rng, run: RunId::default(), token: Token(0), cycle };
    worker.start(0);
    (0..honest_moves).for_each(|n| worker.step(1000 + n));
    for n in 0..MOVES {
        worker.make_move(habit, n);
        let seen = worker.problems();
        let is_right = match habit.expected_problem() {
            None => seen.is_empty(),
            Some((name, by)) => seen == [name] || (seen.is_empty() && n + 1 < by),
        };
        assert!(
            is_right,
            "{habit:?} is called {seen:?} after move {n}; replay it with SIM_SEED={seed} SIM_COUNT=1"
        );
    }
}

#[test]
fn each_habit_gets_its_verdict_in_time() {
    let number =
        |name, default| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    let first = number("SIM_SEED", 0);
    for seed in first..first + number("SIM_COUNT", 5) {
        Habit::iter().for_each(|habit| simulate(habit, seed));
    }
}
