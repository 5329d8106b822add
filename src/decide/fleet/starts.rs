//! Which runs workers have started. That tells a run that waits its turn from one that workers skip.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::view::{JudgedRun, SourceView};
use crate::model::*;

/// What limits how many runs of a kind work at once: a lock, a partition, or else their job type in their queue.
#[derive(PartialEq, Eq, Hash)]
enum Limiter<'a> {
    Lock(&'a Label),
    Partition(&'a Label),
    Type(&'a Option<Queue>, &'a Option<JobType>),
}

fn lock_and_partition(dispatch: &Dispatch) -> impl Iterator<Item = Limiter<'_>> {
    let lock = dispatch.lock.iter().map(Limiter::Lock);
    lock.chain(dispatch.partition.iter().map(Limiter::Partition))
}

/// The time by which a started run counts as older or younger than a waiting one: when it became due. It is just
/// before its start at the latest, since a run that had started by then took no one's turn.
fn rank(due_at: Option<Time>, started_at: Option<Time>) -> Option<Time> {
    due_at.into_iter().chain(started_at.map(|at| at - Span::millis(1))).min()
}

/// For each priority, when the youngest started run of that priority became due.
#[derive(Default)]
struct Youngest(BTreeMap<i64, Time>);

impl Youngest {
    fn add(&mut self, priority: i64, due_at: Time) {
        let youngest = self.0.entry(priority).or_insert(due_at);
        *youngest = due_at.max(*youngest);
    }

    /// When the youngest run became due that had no claim to start before one of `priority`.
    fn without_precedence(&self, priority: i64, knows_direction: bool) -> Option<Time> {
        let lowest = if knows_direction { i64::MIN } else { priority };
        self.0.range(lowest..=priority).map(|(_, due_at)| *due_at).max()
    }
}

/// The runs of one source that are under way or have run. A start is recent if the run is live, or was worked on
/// within `stall_after`.
pub struct Starts<'a> {
    pub view: &'a SourceView,
    all: Youngest,
    by_queue: HashMap<&'a Option<Queue>, Youngest>,
    /// Each start is here under its version, and under `None`.
    by_type: HashMap<(Limiter<'a>, Option<&'a Label>), Youngest>,
    by_version: HashMap<&'a Label, Youngest>,
    recent_queues: HashSet<&'a Option<Queue>>,
    /// The versions of the recent starts of each lock, partition and type.
    recent: HashMap<Limiter<'a>, HashSet<&'a Option<Label>>>,
    /// The locks and partitions that a live run holds, each with whether one is at work and not merely waiting.
    held: HashMap<Limiter<'a>, bool>,
}

impl<'a> Starts<'a> {
    pub fn of(view: &'a SourceView) -> Self {
        let mut starts = Self {
            view,
            all: Youngest::default(),
            by_queue: HashMap::new(),
            by_type: HashMap::new(),
            by_version: HashMap::new(),
            recent_queues: HashSet::new(),
            recent: HashMap::new(),
            held: HashMap::new(),
        };
        let is_recent = |queue: &Option<Queue>, at: Option<Time>| {
            at.is_some_and(|at| view.now.since(at) < view.stall_after(queue.as_ref()))
        };
        for JudgedRun { facts, .. } in &view.runs {
            let (row, dispatch) = (&facts.row, facts.dispatch());
            let was_tried = facts.reported_attempts() > Some(0);
            if facts.is_working() || facts.state() == Some(State::Blocked) {
                // A run that an engine only holds back, behind others, is BLOCKED without having started.
                if facts.is_working() || was_tried || !view.capabilities.is_run_by_engine {
                    starts.add(
                        &row.queue,
                        dispatch,
                        rank(facts.due_at(), facts.granted_at().valid()),
                    );
                    starts.add_recent(&row.queue, dispatch);
                    for limiter in lock_and_partition(dispatch) {
                        *starts.held.entry(limiter).or_default() |= facts.is_working();
                    }
                }
            } else if was_tried && is_recent(&row.queue, row.updated_at.valid()) {
                starts.add(&row.queue, dispatch, row.created_at.valid());
                starts.add_recent(&row.queue, dispatch);
            }
        }
        for run in view.recently_ended.iter().filter(|run| run.state != State::Cancelled) {
            starts.add(&run.queue, &run.dispatch, rank(run.due_at, run.started_at.or(run.at)));
            if is_recent(&run.queue, run.at) {
                starts.add_recent(&run.queue, &run.dispatch);
            }
        }
        starts
    }

    fn add(&mut self, queue: &'a Option<Queue>, dispatch: &'a Dispatch, due_at: Option<Time>) {
        let Some(due_at) = due_at else { return };
        let Dispatch { job_type, priority, version, .. } = dispatch;
        self.all.add(*priority, due_at);
        self.by_queue.entry(queue).or_default().add(*priority, due_at);
        for version in [None, version.as_ref()] {
            self.by_type
                .entry((Limiter::Type(queue, job_type), version))
                .or_default()
                .add(*priority, due_at);
        }
        if let Some(version) = version {
            self.by_version.entry(version).or_default().add(*priority, due_at);
        }
    }

    fn add_recent(&mut self, queue: &'a Option<Queue>, dispatch: &'a Dispatch) {
        self.recent_queues.insert(queue);
        for limiter in
            lock_and_partition(dispatch).chain([Limiter::Type(queue, &dispatch.job_type)])
        {
            self.recent.entry(limiter).or_default().insert(&dispatch.version);
        }
    }

    pub fn has_recent(&self) -> bool {
        !self.recent_queues.is_empty()
    }

    pub fn has_recent_in(&self, queue: &Option<Queue>) -> bool {
        self.recent_queues.contains(queue)
    }

    fn youngest(&self, among: Option<&Youngest>, run: &JudgedRun) -> Option<Time> {
        let knows_direction = self.view.capabilities.is_run_by_engine;
        among?.without_precedence(run.facts.dispatch().priority, knows_direction)
    }

    /// Whether a worker started work, in any queue, that is neither older nor of a higher priority than `run`.
    pub fn had_room_for(&self, run: &JudgedRun, due_at: Time) -> bool {
        self.youngest(Some(&self.all), run) >= Some(due_at)
    }

    /// Whether `run` waits for a live run that has its lock or its partition. A holder that only waits too excuses
    /// it for `wait_after`.
    pub fn is_behind_holder(&self, run: &'a JudgedRun) -> bool {
        let is_patient =
            || run.judgement.waited <= Some(self.view.policies.of(&run.facts.row).wait_after);
        let mut holders =
            lock_and_partition(run.facts.dispatch()).filter_map(|limiter| self.held.get(&limiter));
        holders.any(|is_working| *is_working || is_patient())
    }

    /// Whether a run of this lock, partition or type has recently started on a worker that could have taken `run`.
    fn is_served(&self, limiter: &Limiter<'a>, run: &JudgedRun) -> bool {
        let version = &run.facts.dispatch().version;
        self.recent
            .get(limiter)
            .is_some_and(|started| version.is_none() || started.contains(version))
    }

    /// Whether younger runs of no higher priority in the queue of `run` have started, and none of its own kind.
    pub fn passed_over(&self, run: &'a JudgedRun, due_at: Time) -> bool {
        let (queue, dispatch) = (&run.facts.row.queue, run.facts.dispatch());
        let is_overtaken = |among| self.youngest(among, run) > Some(due_at);
        let own_type = || Limiter::Type(queue, &dispatch.job_type);
        let by_own_type = is_overtaken(self.by_type.get(&(own_type(), dispatch.version.as_ref())));
        let waits_its_turn = if lock_and_partition(dispatch).next().is_some() {
            // If younger runs of its type start, the type has room, and it is the lock that holds this run back.
            lock_and_partition(dispatch).any(|limiter| self.is_served(&limiter, run))
                || (self.is_served(&own_type(), run) && !by_own_type)
        } else {
            self.is_served(&own_type(), run) || by_own_type
        };
        is_overtaken(self.by_queue.get(queue)) && !waits_its_turn
    }

    /// The version that `run` needs, if no run of that version has started recently or since `due_at`.
    pub fn missing_version(&self, run: &'a JudgedRun, due_at: Time) -> Option<&'a Label> {
        let version = &run.facts.dispatch().version;
        let is_recent = self.recent.values().any(|started| started.contains(version));
        let has_started =
            |name: &&Label| self.youngest(self.by_version.get(name), run) >= Some(due_at);
        version.as_ref().filter(|name| !is_recent && !has_started(name))
    }

    /// The version or lock that `run` needs, as the end of a sentence about it.
    pub fn needs(&self, run: &'a JudgedRun, due_at: Time) -> Option<String> {
        if let Some(version) = self.missing_version(run, due_at) {
            return Some(format!("needs a worker of version {version}"));
        }
        let lock = run.facts.dispatch().lock.as_ref()?;
        let others = self
            .view
            .runs
            .iter()
            .filter(|other| other.facts.dispatch().lock.as_ref() == Some(lock));
        let first = others.min_by_key(|other| other.facts.row.created_at.valid());
        let ahead = first.map(|first| &first.facts.row.id).filter(|id| **id != run.facts.row.id);
        Some(format!("needs the lock \"{lock}\"{}", prefixed(", behind run ", ahead)))
    }
}
