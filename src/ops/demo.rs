//! A made-up fleet, written through the real write path on a clock that is set back.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use serde_json::{Value, json};

use super::worker::claim;
use super::{init, policy, write};
use crate::model::*;
use crate::store::{InitOptions, Intent, Store};

pub const DEFAULT_FILE: &str = "runwatch-demo.db";
pub const STALLED: &str = "deploy-81";
const HEALTHY: &str = "build-12";
const LOOPING: &str = "search-33";
const DEAD: &str = "index-7";
const BLOCKED: &str = "migrate-5";
const UNKNOWN: &str = "refund-19";
/// It waits for the healthy run, which is its subrun.
const PARENT: &str = "release-9";

const BEAT_EVERY: Span = Span::seconds(30);
/// No one beats once the demo has ended, so its policy waits three hours to call a worker down.
const DOWN_AFTER: &str = "360";

/// Every demo run's payload, by which a later demo knows a file as its own.
fn signature() -> Detail {
    Detail::of(&json!({ "made_by": "runwatch demo" }))
}

/// Builds the database aside and moves it into place, so a failure leaves nothing half made.
pub fn build(source: &Source, clock: &Clock) -> Result<()> {
    let Location::File(path) = &source.location else {
        return Err(Error::usage("the demo makes a SQLite file").hint("give --db a path"));
    };
    let failed = |error: io::Error| {
        Error::new(Code::Unavailable, format!("{} cannot be made: {}", source.name, error.kind()))
            .hint("run the demo in a folder that you may write to, or give --db a path in one")
    };
    let is_taken = |path: &Path| path.symlink_metadata().is_ok();
    let companions = COMPANIONS.map(|suffix| companion(path, suffix));
    let taken = [path].into_iter().chain(&companions).find(|path| is_taken(path));
    let replaces = !path.is_symlink() && is_taken(path) && is_demo(source, clock);
    if let Some(taken) = taken.filter(|_| !replaces) {
        let name = shell_word(&taken.to_string_lossy());
        return Err(Error::refused(format!("{name} exists, and the demo did not make it"))
            .hint("it was left as it is; name a new file, as in `runwatch demo --db demo2.db`"));
    }

    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let aside = tempfile::tempdir_in(folder.unwrap_or(Path::new("."))).map_err(failed)?;
    let draft = aside.path().join(DEFAULT_FILE);
    Stage::new(&Source { location: Location::File(draft.clone()), ..source.clone() }, clock())?
        .play()?;
    if !replaces {
        // Unlike a rename, this fails if someone has made the file meanwhile.
        return tempfile::TempPath::try_from_path(draft)
            .and_then(|draft| Ok(draft.persist_noclobber(path)?))
            .map_err(failed);
    }
    for companion in companions {
        match fs::remove_file(companion) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(failed(error)),
            _ => {}
        }
    }
    fs::rename(draft, path).map_err(failed)
}

fn is_demo(source: &Source, clock: &Clock) -> bool {
    let payloads = Store::open(source, Intent::Read, clock).and_then(|store| {
        store.require_writable()?;
        let ids = [STALLED, HEALTHY, LOOPING, DEAD, BLOCKED, UNKNOWN].map(RunId::new);
        store.read(|tx| ids.iter().map(|id| tx.payload(id)).collect::<Result<Vec<_>>>())
    });
    payloads.is_ok_and(|payloads| payloads.contains(&Some(signature())))
}

/// What to try next: first what only reads, then two recoveries.
pub fn tour(source: &Source) -> Vec<CommandLine> {
    let on = |subcommand, run| source.about(subcommand, run);
    vec![
        source.aim(CommandLine::new("status")),
        on("status", PARENT),
        on("history", LOOPING),
        source.aim(CommandLine::new("reconcile")),
        on("lease revoke", DEAD).option("--reason", "its host died").flag("--yes"),
        on("reconcile", UNKNOWN)
            .option("--outcome", "applied")
            .option("--reason", "the ledger has it")
            .flag("--yes"),
    ]
}

/// The database, and the clock by which it is written.
struct Stage {
    store: Store,
    now: Time,
    millis: Arc<AtomicI64>,
}

/// A run in its worker's hands.
struct Held<'a> {
    stage: &'a Stage,
    run: RunId,
    worker: WorkerId,
    token: Token,
    since: Time,
}

impl Stage {
    fn new(source: &Source, now: Time) -> Result<Self> {
        let millis = Arc::new(AtomicI64::new((now - Span::hours(4)).as_millis()));
        let shared = Arc::clone(&millis);
        let clock: Clock = Arc::new(move || Time::from_millis(shared.load(Ordering::Relaxed)));
        init::init(source, InitOptions::default(), &clock)?;
        Ok(Self { store: Store::open(source, Intent::Write, &clock)?, now, millis })
    }

    fn rewind(&self, ago: Span) {
        self.millis.store((self.now - ago).as_millis(), Ordering::Relaxed);
    }

    /// Oldest first, as the rows of a real database would have arrived.
    fn play(self) -> Result<()> {
        let minutes = Span::minutes;
        let patience = [("down_after", Some(DOWN_AFTER))];
        policy::change(&self.store, &Scope::default(), &patience, &Actor::new("demo"))?;

        let index = self.start(minutes(194), DEAD, "research", "w3", true)?;
        index.confirm(minutes(191), json!({ "tool": "index_shard", "shard": 4 }))?;
        self.beat(&[(&index, minutes(189))])?;

        let refund = self.start(minutes(75), UNKNOWN, "billing", "w2", false)?;
        refund.confirm(minutes(74), json!({ "tool": "find_order", "order": 4417 }))?;
        let detail = Some(Detail::of(&json!({ "order": 4417, "cents": 2350 })));
        let key = EffectKey::new("refund-4417");
        refund.act(minutes(73), WorkerAct::BeginEffect { key, detail, child: None })?;
        refund.revoke(minutes(62), "w2 was killed in the middle of a call")?;

        let deploy = self.start(minutes(55), STALLED, "deploys", "w9", false)?;
        deploy.confirm(minutes(52), json!({ "tool": "build_image", "tag": "4f2a" }))?;
        deploy.confirm(minutes(47), json!({ "tool": "push_image", "tag": "4f2a" }))?;
        deploy.step(minutes(46), "wait_for_rollout", false, None)?;

        let migrate = self.start(minutes(40), BLOCKED, "deploys", "w5", false)?;
        migrate.confirm(minutes(38), json!({ "tool": "plan_migration", "tables": 3 }))?;
        let reason = Note::new("dropping a column needs approval");
        let next_action = Note::new("approve change 212");
        migrate.act(
            minutes(36),
            WorkerAct::Block { needs_answer: false, reason, next_action, on: None },
        )?;

        for ago in [26, 20, 14] {
            deploy.step(minutes(ago), "wait_for_rollout", true, None)?;
        }

        let release = self.start(minutes(13), PARENT, "builds", "w6", false)?;
        release.confirm(minutes(13), json!({ "tool": "tag_commit", "tag": "v2.4" }))?;

        let search = self.start(minutes(12), LOOPING, "research", "w4", false)?;
        for left in (0..24).rev() {
            let tool = if left % 2 == 0 { "read_page" } else { "search" };
            let ago = minutes(3).as_millis() + left * Span::seconds(20).as_millis();
            search.confirm(Span::millis(ago), json!({ "tool": tool, "query": "flaky test" }))?;
        }

        let build = self.start(minutes(2), HEALTHY, "builds", "w1", false)?;
        build.confirm(Span::seconds(40), json!({ "tool": "compile", "warnings": 0 }))?;
        build.step(Span::seconds(35), "full_test_suite", false, Some(Span::hours(3)))?;

        let seconds = Span::seconds;
        self.beat(&[
            (&refund, minutes(73)),
            (&migrate, seconds(9)),
            (&search, seconds(7)),
            (&deploy, seconds(4)),
            (&release, seconds(3)),
            (&build, seconds(2)),
        ])
    }

    /// Each worker's beats, from its claim until so long ago.
    fn beat(&self, workers: &[(&Held, Span)]) -> Result<()> {
        let mut beats = Vec::new();
        for (held, last) in workers {
            let times = std::iter::successors(Some(self.now - *last), |at| Some(*at - BEAT_EVERY));
            beats.extend(times.take_while(|at| *at >= held.since).map(|at| Beat {
                worker: held.worker.clone(),
                at,
                seq: Some(at.since(held.since).as_millis() / BEAT_EVERY.as_millis() + 2),
                state: Some(held.run.to_string()),
                incarnation: None,
                interval: Some(BEAT_EVERY),
            }));
        }
        beats.sort_by_key(|beat| beat.at);
        self.store.write(|tx| beats.iter().try_for_each(|beat| tx.put_beat(beat)))
    }

    fn start(
        &self,
        ago: Span,
        run: &str,
        queue: &str,
        worker: &str,
        retry_safe: bool,
    ) -> Result<Held<'_>> {
        self.rewind(ago);
        let parent = (run == HEALTHY).then(|| RunId::new(PARENT));
        let (run, worker) = (RunId::new(run), WorkerId::new(worker));
        let (queue, payload) = (Some(Queue::new(queue)), Some(signature()));
        let new = NewRun {
            inherits: None,
            queue,
            parent,
            payload,
            not_before: None,
            actor: Actor::new("demo"),
        };
        write::change(&self.store, &run, &Command::Enqueue(new))?;
        let request = Claim {
            client: None,
            is_session: false,
            worker: worker.clone(),
            incarnation: None,
            promise: Some(Promise::Every(BEAT_EVERY)),
            first_phase: Some(Phase::Executing),
            retry_safe,
        };
        let token = claim::claim(&self.store, &request, None, Some(&run))?.token;
        Ok(Held { stage: self, run, worker, token, since: self.now - ago })
    }
}

impl Held<'_> {
    fn send(&self, ago: Span, command: Command) -> Result<()> {
        self.stage.rewind(ago);
        write::change(&self.stage.store, &self.run, &command).map(drop)
    }

    fn act(&self, ago: Span, act: WorkerAct) -> Result<()> {
        self.send(ago, Command::Worker { token: self.token, act })
    }

    fn confirm(&self, ago: Span, detail: Value) -> Result<()> {
        let (kind, detail) = (Kind::ToolOutcomeConfirmed, Some(Detail::of(&detail)));
        self.act(ago, WorkerAct::Progress { kind, detail, key: None, to: None })
    }

    fn step(&self, ago: Span, tool: &str, retry: bool, deadline: Option<Span>) -> Result<()> {
        self.act(ago, WorkerAct::Step { tool: Tool::new(tool), retry, deadline, child: None })
    }

    fn revoke(&self, ago: Span, reason: &str) -> Result<()> {
        let (actor, reason) = (Actor::new("demo"), Note::new(reason));
        let operator = Operator {
            actor,
            reason,
            expect: None,
            force: false,
            owner_stopped: false,
            verdicts: Vec::new(),
        };
        self.send(ago, Command::Operator(operator, OperatorAct::Revoke { retry_safe: false }))
    }
}
