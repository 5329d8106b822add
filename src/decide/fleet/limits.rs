//! The findings `rate_limited` and `login_expired`: agents' sessions that their model's service refuses to serve.

use std::collections::{BTreeSet, HashMap};

use super::view::{self, JudgedRun, SourceView};
use super::words::{FleetWording, status_of};
use crate::decide::run::limit;
use crate::model::*;

/// A queue of one source.
pub(super) type QueueOf<'a> = (&'a SourceName, Option<&'a Queue>);

/// A live session, with the queues of the tasks that it holds.
struct LiveSession<'a> {
    view: &'a SourceView,
    run: &'a JudgedRun,
    task_queues: Vec<QueueOf<'a>>,
}

impl LiveSession<'_> {
    /// Whether the session may work for `queue`. Unless it holds a task, nothing rules out any queue.
    fn may_serve(&self, queue: QueueOf) -> bool {
        self.task_queues.is_empty() || self.task_queues.contains(&queue)
    }

    fn is_stopped_by(&self, code: FindingCode) -> bool {
        cause(self.run) == Some(code)
    }
}

/// The finding that explains why a session or its task stands still. A session that does not go on after its limit
/// has reset is stalled for some other reason.
pub fn cause(run: &JudgedRun) -> Option<FindingCode> {
    match (limit::stopped_by(&run.facts)?, run.judgement.verdict) {
        (_, Verdict::Done | Verdict::Dead) => None,
        (TurnFailure::UsageLimit { resets_at: Some(_) }, Verdict::Stalled) => None,
        (TurnFailure::UsageLimit { .. }, _) => Some(FindingCode::RateLimited),
        (TurnFailure::LoginExpired, _) => Some(FindingCode::LoginExpired),
        (TurnFailure::Other(_), _) => None,
    }
}

fn live_sessions(views: &[SourceView]) -> Vec<LiveSession<'_>> {
    let mut sessions = Vec::new();
    for view in view::pool(views) {
        let mut queues: HashMap<&RunId, Vec<QueueOf>> = HashMap::new();
        for JudgedRun { facts, .. } in &view.runs {
            if let Some(session) = facts.worked_on_by() {
                let queue = (&view.source.name, facts.row.queue.as_ref());
                queues.entry(&session.run_id).or_default().push(queue);
            }
        }
        let live = view.runs.iter().filter(|run| {
            run.facts.leased_session().is_some()
                && !matches!(run.judgement.verdict, Verdict::Done | Verdict::Dead)
        });
        sessions.extend(live.map(|run| {
            let task_queues = queues.remove(&run.facts.row.id).unwrap_or_default();
            LiveSession { view, run, task_queues }
        }));
    }
    sessions
}

/// The queue of each run in the fleet that waits for a worker.
fn waiting_work(views: &[SourceView]) -> impl Iterator<Item = QueueOf<'_>> {
    view::pool(views).into_iter().flat_map(|view| {
        let waiting = view.runs.iter().filter(|run| run.awaits_worker(view.now));
        waiting.map(|run| (&view.source.name, run.facts.row.queue.as_ref()))
    })
}

/// The queues with waiting work that the sessions of the finding `code` may serve, and no working session does.
pub fn stopped_queues(code: FindingCode, views: &[SourceView]) -> Vec<QueueOf<'_>> {
    let sessions = live_sessions(views);
    let is_stopped = |queue: &QueueOf| {
        let mut serving = sessions.iter().filter(|session| session.may_serve(*queue));
        serving.clone().any(|session| session.is_stopped_by(code))
            && serving.all(|session| session.run.judgement.verdict != Verdict::Ok)
    };
    BTreeSet::from_iter(waiting_work(views)).into_iter().filter(is_stopped).collect()
}

/// Whether a session went on after a limit so lately that waiting work cannot have moved yet.
pub fn has_just_resumed(view: &SourceView) -> bool {
    view.runs.iter().any(|run| {
        let is_recent = |at| view.now.since(at) <= view.policies.of(&run.facts.row).stall_after;
        limit::resumed_at(&run.facts).is_some_and(is_recent)
    })
}

pub fn find(views: &[SourceView], words: &FleetWording) -> Vec<Finding> {
    let sessions = live_sessions(views);
    let codes = [FindingCode::LoginExpired, FindingCode::RateLimited];
    codes.into_iter().filter_map(|code| finding(code, &sessions, views, words)).collect()
}

fn finding(
    code: FindingCode,
    sessions: &[LiveSession],
    views: &[SourceView],
    words: &FleetWording,
) -> Option<Finding> {
    let stopped: Vec<_> = sessions.iter().filter(|session| session.is_stopped_by(code)).collect();
    let SourceView { now, source, .. } = stopped.first()?.view;
    let resets: BTreeSet<_> =
        stopped.iter().filter_map(|it| limit::resets_at(&it.run.facts)).collect();
    let waiting =
        waiting_work(views).filter(|queue| stopped.iter().any(|it| it.may_serve(*queue))).count();
    let clock_time = |at: &Time| limit::clock_time(*at, *now);
    let what = match resets.first().map(clock_time).zip(resets.last().map(clock_time)) {
        _ if code == FindingCode::LoginExpired => "must log in again".to_owned(),
        None => "limited with no reset time".to_owned(),
        Some((first, last)) if first == last => format!("limited until {last}"),
        Some((first, last)) => format!("limited until {last} (some only until {first})"),
    };
    let backlog =
        (waiting > 0).then(|| format!("{}{} waiting", words.at_least, counted(waiting, "run")));
    let message = format!(
        "{}: {}{} of {} {what}{}",
        code.title(),
        words.at_least,
        stopped.len(),
        counted(sessions.len(), "session"),
        prefixed(", ", backlog)
    );
    let numbers = FindingNumbers::Sessions {
        limited: stopped.len(),
        sessions: sessions.len(),
        wakes_at: resets.last().copied(),
        waiting,
        run_ids: stopped
            .iter()
            .take(FindingNumbers::LISTED_RUNS)
            .map(|it| it.run.facts.row.id.clone())
            .collect(),
    };
    Some(Finding { next: vec![status_of(source, None)], ..Finding::new(code, message, numbers) })
}
