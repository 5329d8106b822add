//! The demo's made-up fleet. It is written through the real write path, on a clock that is set
//! back.

mod sessions;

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
/// This run waits for the healthy run, which is its subrun.
const PARENT: &str = "release-9";

const BEAT_EVERY: Span = Span::seconds(30);
/// Missed heartbeats until a worker is down: three hours' worth, since none come after the demo.
const DOWN_AFTER: &str = "360";

/// The payload of every demo run but the stalled one. A later demo replaces a file only if it finds this payload.
fn signature() -> Detail {
    Detail::of(&json!({ "made_by": "runwatch demo" }))
}

/// Builds the database in a temporary folder and moves it into place, so no half-made file is left.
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
    let staging = tempfile::tempdir_in(folder.unwrap_or(Path::new("."))).map_err(failed)?;
    let new_file = staging.path().join(DEFAULT_FILE);
    let staged = Source { location: Location::File(new_file.clone()), ..source.clone() };
    DemoWriter::new(&staged, clock())?.write_story()?;
    if !replaces {
        // Unlike a rename, this fails if someone has made the file meanwhile.
        return tempfile::TempPath::try_from_path(new_file)
            .and_then(|new_file| Ok(new_file.persist_noclobber(path)?))
            .map_err(failed);
    }
    for companion in companions {
        match fs::remove_file(companion) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(failed(error)),
            _ => {}
        }
    }
    fs::rename(new_file, path).map_err(failed)
}

fn is_demo(source: &Source, clock: &Clock) -> bool {
    let payloads = Store::open(source, Intent::Read, clock).and_then(|store| {
        store.require_writable()?;
        let ids = [STALLED, HEALTHY, LOOPING, DEAD, BLOCKED, UNKNOWN].map(RunId::new);
        store.read(|tx| ids.iter().map(|id| tx.payload(id)).collect::<Result<Vec<_>>>())
    });
    payloads.is_ok_and(|payloads| payloads.contains(&Some(signature())))
}

/// The commands to try next: first those that only read, then two recoveries.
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
            .option("--reason", "the provider shows it")
            .flag("--yes"),
    ]
}

/// Writes the demo's history into a database, on a clock that it sets back for each write.
struct DemoWriter {
    store: Store,
    now: Time,
    /// The time that the database's clock shows, in milliseconds since the epoch.
    millis: Arc<AtomicI64>,
}

/// A run that one of the demo's workers has claimed.
struct DemoRun<'a> {
    writer: &'a DemoWriter,
    run: RunId,
    worker: WorkerId,
    token: Token,
    /// When the run was claimed.
    since: Time,
}

impl DemoWriter {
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

    /// Writes the whole story oldest first, as the rows of a real database would have arrived.
    fn write_story(self) -> Result<()> {
        let minutes = Span::minutes;
        let setting = [("down_after", Some(DOWN_AFTER))];
        policy::change(&self.store, &Scope::default(), &setting, &Actor::new("demo"))?;

        let index = self.start(minutes(194), DEAD, "research", "w3", true)?;
        index.confirm(minutes(191), json!({ "tool": "index_shard", "shard": 4 }))?;
        self.beat(&[(&index, minutes(189))])?;

        let refund = self.start(minutes(75), UNKNOWN, "billing", "w2", false)?;
        refund.confirm(minutes(74), json!({ "tool": "find_order", "order": 4417 }))?;
        let detail = Some(Detail::of(&json!({ "order": 4417, "cents": 2350 })));
        let key = EffectKey::new("refund-4417");
        refund.act(minutes(73), WorkerAct::BeginEffect { key, detail, child: None })?;
        let reason = Note::new("w2 was killed in the middle of a call");
        let operator = Operator { actor: Actor::new("demo"), reason, ..Operator::default() };
        let revoke = OperatorAct::Revoke { retry_safe: false };
        refund.send(minutes(62), Command::Operator(operator, revoke))?;

        let deploy = self.start(minutes(55), STALLED, "deploys", "w9", false)?;
        deploy.confirm(minutes(52), json!({ "tool": "build_image", "tag": "4f2a" }))?;
        deploy.confirm(minutes(47), json!({ "tool": "push_image", "tag": "4f2a" }))?;
        deploy.step(minutes(46), "wait_for_rollout", false, None)?;

        let migrate = self.start(minutes(40), BLOCKED, "deploys", "w5", false)?;
        migrate.confirm(minutes(38), json!({ "tool": "plan_migration", "tables": 3 }))?;
        let reason = Note::new("dropping a column needs approval");
        let next_action = Note::new("approve change 212");
        let block = WorkerAct::Block { needs_answer: false, reason, next_action, on: None };
        migrate.act(minutes(36), block)?;

        for ago in [26, 20, 14] {
            deploy.step(minutes(ago), "wait_for_rollout", true, None)?;
        }

        self.rewind(minutes(14));
        sessions::write_limited(&self.store, self.now + Span::hours(3))?;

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

    /// Writes each worker's heartbeats, from its claim until the given time ago.
    fn beat(&self, workers: &[(&DemoRun, Span)]) -> Result<()> {
        let mut beats = Vec::new();
        for (claimed, last) in workers {
            let times = std::iter::successors(Some(self.now - *last), |at| Some(*at - BEAT_EVERY));
            beats.extend(times.take_while(|at| *at >= claimed.since).map(|at| Beat {
                worker: claimed.worker.clone(),
                at,
                seq: Some(at.since(claimed.since).as_millis() / BEAT_EVERY.as_millis() + 2),
                state: Some(claimed.run.to_string()),
                incarnation: None,
                interval: Some(BEAT_EVERY),
            }));
        }
        beats.sort_by_key(|beat| beat.at);
        self.store.write(|tx| beats.iter().try_for_each(|beat| tx.put_beat(beat)))
    }

    /// Enqueues and claims a run, `ago` before the present.
    fn start(
        &self,
        ago: Span,
        run: &str,
        queue: &str,
        worker: &str,
        retry_safe: bool,
    ) -> Result<DemoRun<'_>> {
        self.rewind(ago);
        let parent = (run == HEALTHY).then(|| RunId::new(PARENT));
        let deploy = || Detail::of(&json!({ "service": "checkout", "sha": "4f2a" }));
        let payload = Some(if run == STALLED { deploy() } else { signature() });
        let (run, worker) = (RunId::new(run), WorkerId::new(worker));
        let queue = Some(Queue::new(queue));
        let new = NewRun { queue, parent, payload, actor: Actor::new("demo"), ..NewRun::default() };
        write::change(&self.store, &run, &Command::Enqueue(new))?;
        let request = Claim {
            worker: worker.clone(),
            promise: Some(HeartbeatPromise::Every(BEAT_EVERY)),
            first_phase: Some(Phase::Executing),
            retry_safe,
            ..Claim::default()
        };
        let token = claim::claim(&self.store, &request, None, Some(&run))?.token;
        Ok(DemoRun { writer: self, run, worker, token, since: self.now - ago })
    }
}

impl DemoRun<'_> {
    fn send(&self, ago: Span, command: Command) -> Result<()> {
        self.writer.rewind(ago);
        write::change(&self.writer.store, &self.run, &command).map(drop)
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
}
