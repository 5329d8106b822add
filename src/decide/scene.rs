//! Fixtures for the unit tests of `decide`.

use super::change::decide;
use super::fleet::view::SourceView;
use super::run::advice::RunSource;
use super::run::report;
use super::run::summary::summary;
use super::run::verdict::{Judgement, judge};
use crate::model::*;

pub const PLAIN: Capabilities = Capabilities::PLAIN;
pub const ADOPTED: Capabilities = Capabilities::ADOPTED;
pub const MAPPED: Capabilities = Capabilities::MAPPED;
pub const SNAPSHOT: Capabilities = ADOPTED.snapshot_at(Time::MIN);
pub const TICK: Span = Span::millis(1);
pub const REVOKE: OperatorAct = OperatorAct::Revoke { retry_safe: false };
pub const PAUSE: OperatorAct = OperatorAct::Pause { retry_safe: false };
pub const RESUME: OperatorAct = OperatorAct::Resume { answer: None, retry_safe: false };

/// A test fixture: one run and a clock. Its helpers change the run by sending real commands to `decide`.
#[derive(Clone)]
pub struct Scene {
    pub facts: Facts,
    pub now: Time,
    pub policy: Policy,
    pub lookups: CommandLookups,
    /// What the last command would have written.
    pub writes: Writes,
}

impl Scene {
    pub fn queued() -> Self {
        let (now, policy) = (Time::from_millis(1_787_025_600_000), Policy::default());
        let blank =
            Facts::new(Row::blank(RunId::new("r")), RecordedTables { log: true, beats: true });
        let facts = decide(&blank, &CommandLookups::default(), &enqueue(), now, &policy).after;
        Self { facts, now, policy, lookups: CommandLookups::default(), writes: Writes::default() }
    }

    pub fn executing() -> Self {
        Self::at(State::Executing)
    }

    /// A run in `state`. It has been claimed once, unless `state` is QUEUED.
    pub fn at(state: State) -> Self {
        let mut scene = Self::queued();
        if state != State::Queued {
            scene.send(Command::Claim(claim(state.phase().unwrap_or(Phase::Executing)))).unwrap();
        }
        match state {
            State::Queued | State::Planning | State::Executing | State::Verifying => {}
            State::Stalled => scene.facts.row.state = Stored::Valid(state),
            State::Blocked => scene.work(block("approval")),
            State::Unknown => scene.operate(REVOKE),
            State::Paused => scene.operate(OperatorAct::Pause { retry_safe: true }),
            State::Succeeded => scene.work(finish(Ending::Succeeded)),
            State::Failed => scene.work(finish(Ending::Failed)),
            State::Cancelled => scene.operate(OperatorAct::Cancel),
        }
        assert_eq!(scene.state(), state);
        scene
    }

    pub fn send(&mut self, command: Command) -> Result<CommandReply> {
        let decision = decide(&self.facts, &self.lookups, &command, self.now, &self.policy);
        (self.facts, self.writes) = (decision.after, decision.writes);
        decision.answer
    }

    #[track_caller]
    pub fn refusal(&mut self, command: Command) -> Code {
        self.send(command).unwrap_err().code
    }

    pub fn by_owner(&self, act: WorkerAct) -> Command {
        Command::Worker { token: self.facts.token(), act }
    }

    #[track_caller]
    pub fn claim(&mut self) {
        self.send(Command::Claim(claim(Phase::Executing))).unwrap();
    }

    #[track_caller]
    pub fn work(&mut self, act: WorkerAct) {
        self.send(self.by_owner(act)).unwrap();
    }

    #[track_caller]
    pub fn operate(&mut self, act: OperatorAct) {
        self.send(forced(act)).unwrap();
    }

    /// The scene after its worker has made `acts`.
    pub fn after(mut self, acts: impl IntoIterator<Item = WorkerAct>) -> Self {
        acts.into_iter().for_each(|act| self.work(act));
        self
    }

    /// The scene after an operator has forced `act`.
    #[track_caller]
    pub fn operated(mut self, act: OperatorAct) -> Self {
        self.operate(act);
        self
    }

    /// Pretends that the watchdog has recovered the run `times` times since its last progress.
    pub fn recovered(&mut self, times: usize) {
        let (seq, at, action) = (self.facts.seq(), self.now, Action::Recover);
        let recovery = Transition { seq, at, action, before: None, after: None, reason: None };
        self.facts.transitions.to_mut().extend(vec![recovery; times]);
    }

    /// Confirms one step for each detail, at intervals of `every`.
    pub fn steps<T: AsRef<str>>(&mut self, details: impl IntoIterator<Item = T>, every: Span) {
        for detail in details {
            self.wait_beating(every);
            self.work(confirmed(detail.as_ref()));
        }
    }

    /// The results of `look` a millisecond before `span` has passed, at that moment, and a
    /// millisecond later.
    pub fn around<T>(&self, span: Span, wait: fn(&mut Self, Span), look: fn(&Self) -> T) -> [T; 3] {
        [-1, 0, 1].map(|offset| {
            let mut scene = self.clone();
            wait(&mut scene, Span::millis(span.as_millis() + offset));
            look(&scene)
        })
    }

    /// The verdicts around `span`, if the owner goes on sending heartbeats.
    pub fn verdicts_around(&self, span: Span) -> [Verdict; 3] {
        self.around(span, Self::wait_beating, Self::verdict)
    }

    pub fn report(&self, capabilities: Capabilities) -> RunReport {
        let source = Source::at("d");
        report::run(RunSource::new(&source, capabilities), &self.facts, self.now, &self.policy)
    }

    /// The worker that began the run's first effect.
    pub fn caller(&mut self) -> &mut Owner {
        self.facts.effects.to_mut()[0].owner.as_mut().unwrap()
    }

    pub fn summary(&self) -> String {
        summary(&self.facts, &self.judged(), self.now, &self.policy)
    }

    /// Advances the clock, with no heartbeat.
    pub fn wait(&mut self, span: Span) {
        self.now = self.now + span;
    }

    /// Advances the clock, with a heartbeat from the owner at the new time.
    pub fn wait_beating(&mut self, span: Span) {
        self.wait(span);
        let beat = self.facts.beat_summary.to_mut().newest.take();
        self.facts.beat_summary.to_mut().newest = beat.map(|beat| Beat { at: self.now, ..beat });
    }

    pub fn state(&self) -> State {
        self.facts.state().unwrap()
    }

    pub fn judged(&self) -> Judgement {
        judge(&self.facts, self.now, &self.policy)
    }

    pub fn verdict(&self) -> Verdict {
        self.judged().verdict
    }
}

pub fn claim(first_phase: Phase) -> Claim {
    let worker = WorkerId::new("w");
    Claim { worker, first_phase: Some(first_phase), ..Claim::default() }
}

pub fn order() -> Operator {
    Operator { actor: Actor::new("oncall"), reason: Note::new("drill"), ..Operator::default() }
}

pub fn forced(act: OperatorAct) -> Command {
    Command::Operator(Operator { force: true, ..order() }, act)
}

pub fn progress(kind: Kind, detail: &str) -> WorkerAct {
    WorkerAct::Progress { kind, detail: Detail::parse(detail).ok(), key: None, to: None }
}

pub fn confirmed(detail: &str) -> WorkerAct {
    progress(Kind::ToolOutcomeConfirmed, detail)
}

pub fn step(retry: bool, deadline: Option<Span>) -> WorkerAct {
    WorkerAct::Step { tool: Tool::new("build"), retry, deadline, child: None }
}

pub fn block(reason: &str) -> WorkerAct {
    let (reason, next_action) = (Note::new(reason), Note::new("approve"));
    WorkerAct::Block { reason, next_action, on: None, needs_answer: false }
}

pub fn release() -> WorkerAct {
    WorkerAct::Release { reason: Note::new("later"), retry_in: None }
}

pub fn finish(ending: Ending) -> WorkerAct {
    WorkerAct::Finish { ending, detail: None }
}

pub fn begin(key: &str) -> WorkerAct {
    WorkerAct::BeginEffect { key: EffectKey::new(key), detail: None, child: None }
}

pub fn end(key: &str, outcome: Outcome) -> WorkerAct {
    WorkerAct::EndEffect(EffectEnd::new(EffectKey::new(key), None, outcome))
}

/// A reconciliation of the run's only effect, by a person who confirms that the old owner has stopped.
pub fn found(conclusion: Conclusion) -> Reconciliation {
    Reconciliation {
        effect: EffectChoice::Only,
        conclusion,
        evidence: None,
        then: None,
        owner_stopped: true,
        amend: false,
        found_by: FoundBy::Person,
    }
}

/// Like `found`, but the person does not know whether the old owner has stopped.
pub fn unvouched(conclusion: Conclusion) -> Command {
    record(Reconciliation { owner_stopped: false, ..found(conclusion) })
}

pub fn record(given: Reconciliation) -> Command {
    Command::Operator(order(), OperatorAct::Reconcile(given))
}

/// A result for effect `pay` that the run's first owner reports under its stale token.
pub fn late(outcome: Outcome) -> Command {
    Command::Worker { token: Token(1), act: end("pay", outcome) }
}

/// A run that has confirmed the same step twenty times.
pub fn repeating() -> Scene {
    Scene::executing().after(vec![confirmed("1"); 20])
}

/// A run that was claimed with `promise`.
pub fn promising(promise: Option<HeartbeatPromise>) -> Scene {
    let mut scene = Scene::queued();
    scene.send(Command::Claim(Claim { promise, ..claim(Phase::Executing) })).unwrap();
    scene
}

pub fn paying() -> Scene {
    Scene::executing().after([begin("pay")])
}

/// An UNKNOWN run whose effect `pay` is open under token 1.
pub fn interrupted() -> Scene {
    paying().operated(REVOKE)
}

/// The time that is `seconds` after the start of every scene.
pub fn at(seconds: i64) -> Time {
    Time::from_millis(Scene::queued().now.as_millis() + seconds * 1000)
}

/// A view of `runs`. `settings` are policy overrides, as `KEY=VALUE` words.
pub fn view_of(runs: Vec<Facts>, now: Time, settings: &str) -> SourceView {
    let settings: Vec<_> = settings.split_whitespace().map(|word| word.parse().unwrap()).collect();
    let runs = runs.into_iter().map(Box::new).collect();
    SourceView::new(Source::at("d"), ADOPTED, now, Policies::new(vec![], &settings), runs)
}

pub fn view(scene: &Scene, settings: &str) -> SourceView {
    view_of(vec![scene.facts.clone()], scene.now, settings)
}

/// The scene's run, with `name` as its id and as that of its owner.
pub fn named(scene: &Scene, name: &str) -> Facts {
    let mut facts = scene.facts.clone();
    facts.row.id = RunId::new(name);
    facts.owner = facts.owner.map(|_| WorkerId::new(name));
    facts
}

/// A run that was claimed, and then had no heartbeat for `seconds`.
pub fn silent(seconds: i64) -> Scene {
    let mut scene = Scene::executing();
    scene.wait(Span::seconds(seconds));
    scene
}

/// A run that was claimed, and then had heartbeats but no progress for `seconds`.
pub fn beating(seconds: i64) -> Scene {
    let mut scene = Scene::executing();
    scene.wait_beating(Span::seconds(seconds));
    scene
}

pub fn by_watchdog(scene: &Scene, act: WatchdogAct) -> Command {
    let (actor, saw) = (Actor::watchdog("a"), scene.facts.fence().unwrap());
    Command::Watchdog { actor, saw, act }
}

pub fn mark(scene: &mut Scene) {
    scene.send(by_watchdog(scene, WatchdogAct::MarkStalled { still_since: at(0) })).unwrap();
}

/// The tick of a watchdog that runs every ten seconds.
pub fn tick(last_tick_at: Time) -> Tick {
    let (name, interval_s) = ("a".to_owned(), Span::seconds(10));
    Tick { name, interval_s, last_tick_at, watching_since: at(0), stopped_at: None }
}

pub fn process(status: ProcessStatus) -> Process {
    Process { pid: 7, host: None, boot: None, pid_namespace: None, start_ticks: None, status }
}

pub fn enqueue() -> Command {
    Command::Enqueue(NewRun { actor: Actor::new("test"), ..NewRun::default() })
}
