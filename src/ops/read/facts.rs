//! The one loader of `Facts`: for one run or many, now or at a past moment, from any schema.
//!
//! Only the fetching differs between those. Every run then takes the same steps in `complete`, and
//! each step's rule is in `decide`. `beats`, `endings`, `relatives`, `sessions` and `usual` add methods to the loader.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{lookups, tails};
use crate::decide::engine::{overlay, steps};
use crate::decide::family::{self, tree};
use crate::decide::fleet::endings::Endings;
use crate::decide::history::{engine_replay, replay};
use crate::decide::run::{budget, chain, effects, liveness, log, owner, tally};
use crate::host::inspect;
use crate::model::*;
use crate::store::read::family::Subruns;
use crate::store::{LoadedRun, Tx};

/// Why a run is being loaded (a verdict, `status RUN` or a write), which decides what else is read with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadPurpose {
    /// What the run's verdict needs, except its family.
    Verdict,
    /// Also draws its family, and searches its whole log for gaps.
    Thorough,
    /// Also keeps the steps with which its next one will be compared.
    Write,
}

/// Which runs are being loaded, which decides how many workers' heartbeats are read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LoadScope {
    AllLiveRuns,
    OneRun(LoadPurpose),
}

/// Reads all that is needed to judge or change runs (row, events, heartbeats, effects), now or at a past moment.
pub struct Loader<'a> {
    pub tx: &'a Tx<'a>,
    pub policies: &'a Policies,
    pub now: Time,
    /// `now` is a moment that was asked for, and each run is rebuilt for it.
    pub is_past: bool,
}

/// A cache of one source's recently finished runs, so that the checks of one read query them at most once.
pub type RecentEndings = Option<Endings>;

/// What is loaded from a source to judge its fleet: the unfinished or unsettled runs, heartbeats and recent endings.
#[derive(Default)]
pub struct LiveRuns {
    #[allow(clippy::vec_box, reason = "facts move from list to list, and are large")]
    pub runs: Vec<Box<Facts>>,
    /// The workers that sent a heartbeat recently, whether or not they hold a run.
    pub beat_summaries: Vec<(WorkerId, HeartbeatSummary)>,
    pub endings: RecentEndings,
}

impl<'a> Loader<'a> {
    /// A loader for the present. It reads the clock, so in a write the lock must be taken first.
    pub fn now(tx: &'a Tx, policies: &'a Policies) -> Result<Self> {
        Ok(Self { tx, policies, now: tx.now()?, is_past: false })
    }

    /// One run, without its family and without the session that works on it.
    pub(super) fn by_itself(&self, id: &RunId, purpose: LoadPurpose) -> Result<Option<LoadedRun>> {
        let Some(mut run) = self.row(id)? else { return Ok(None) };
        if !self.is_past {
            self.add_effects(&mut run.facts)?;
        }
        self.read_log(&mut run, purpose)?;
        self.complete(std::slice::from_mut(&mut run), LoadScope::OneRun(purpose))?;
        // A worker's write does not depend on the verdict, and must not read history under the lock.
        if purpose != LoadPurpose::Write {
            self.add_unreported(&mut run.facts);
            self.add_usual_if_slow([&mut *run.facts].into_iter())?;
            self.add_tokens(&mut run)?;
        }
        if purpose == LoadPurpose::Thorough && !self.is_past {
            lookups::add_for_advice(self.tx, &mut run)?;
        }
        Ok(Some(run))
    }

    pub fn one(&self, id: &RunId, purpose: LoadPurpose) -> Result<Option<LoadedRun>> {
        let Some(mut run) = self.by_itself(id, purpose)? else { return Ok(None) };
        self.add_session_status(&mut run.facts, purpose == LoadPurpose::Thorough)?;
        let policy = self.policies.of(&run.facts.row);
        if purpose == LoadPurpose::Thorough
            || (purpose == LoadPurpose::Write
                && family::may_be_waiting(&run.facts, self.now, &policy))
        {
            self.add_family(&mut run.facts, purpose == LoadPurpose::Thorough)?;
        }
        Ok(Some(run))
    }

    /// A run with a live relative is shown among all live runs, exactly as the board shows it. A write loads only the
    /// relatives that its verdict depends on, so that writing to each run of a fleet does not read the fleet each time.
    fn add_family(&self, facts: &mut Facts, is_thorough: bool) -> Result<()> {
        let close = if is_thorough { None } else { self.close_relatives(facts)? };
        let needs_fleet = close.is_none() && self.may_have_live_relatives(facts)?;
        let mut others = if needs_fleet { self.unrelated()?.0 } else { close.unwrap_or_default() };
        others.retain(|run| run.facts.row.id != facts.row.id);
        let mut all: Vec<_> =
            std::iter::once(facts).chain(others.iter_mut().map(|run| &mut *run.facts)).collect();
        if is_thorough {
            self.add_usual_if_slow(all.iter_mut().skip(1).map(|run| &mut **run))?;
            self.count_subruns(&mut all)?;
        }
        self.relate(&mut all, &mut None)?;
        if is_thorough && needs_fleet {
            let family: Vec<_> = all.iter().map(|run| &**run).collect();
            let lines = tree::draw(&family, 0, self.now, self.policies);
            all[0].family.get_or_insert_default().tree = lines;
        }
        Ok(())
    }

    fn may_have_live_relatives(&self, facts: &Facts) -> Result<bool> {
        let which = if self.is_past { Subruns::All } else { Subruns::Live };
        let mut has_relatives = facts.row.parent.is_some()
            || family::awaited(facts).is_some()
            || self.tx.was_awaited(&facts.row.id)?;
        for id in chain::ids(facts) {
            has_relatives = has_relatives || self.tx.has_subruns(&id, which)?;
        }
        Ok(has_relatives)
    }

    /// The live runs, each without its family.
    fn unrelated(&self) -> Result<(Vec<LoadedRun>, KnownBeats)> {
        let mut runs = if self.is_past { self.live_then()? } else { self.live_now()? };
        let known = self.complete(&mut runs, LoadScope::AllLiveRuns)?;
        for run in &mut runs {
            self.add_unreported(&mut run.facts);
            self.add_session_status(&mut run.facts, false)?;
            self.add_tokens(run)?;
        }
        Ok((runs, known))
    }

    /// A run that is about to be enqueued.
    pub fn new_run(&self, id: &RunId) -> Result<LoadedRun> {
        let mut run = self.tx.new_run(id)?;
        self.add_effects(&mut run.facts).map(|()| run)
    }

    pub fn live(&self) -> Result<LiveRuns> {
        let (mut runs, known) = self.unrelated()?;
        self.add_usual_if_slow(runs.iter_mut().map(|run| &mut *run.facts))?;
        let mut all: Vec<_> = runs.iter_mut().map(|run| &mut *run.facts).collect();
        self.count_subruns(&mut all)?;
        let mut endings = None;
        self.relate(&mut all, &mut endings)?;
        let summaries = known.by_worker.iter().map(|(worker, rows)| {
            (WorkerId::new(worker), liveness::beat_summary(rows, None, self.now))
        });
        let beat_summaries =
            summaries.filter(|(worker, _)| !known.lacking.contains_key(worker)).collect();
        let runs = runs.into_iter().map(|run| run.facts).collect();
        Ok(LiveRuns { runs, beat_summaries, endings })
    }

    /// Summarises a worker's heartbeats for a lease that was taken by `incarnation`.
    pub fn beat_summary(
        &self,
        worker: &WorkerId,
        incarnation: Option<&Incarnation>,
    ) -> Result<HeartbeatSummary> {
        let rows = self.tx.with_beats(|tx| tx.beat_rows(worker.as_str(), incarnation))?;
        let rows = rows.unwrap_or_else(|| self.tx.prefetched_beats(worker));
        Ok(liveness::beat_summary(&rows, incarnation, self.now))
    }

    /// The newest heartbeat of any worker that is not down.
    pub fn live_worker(&self) -> Result<Option<Beat>> {
        let mut by_worker = BeatsByWorker::new();
        self.tx.load_latest_beats(&mut by_worker)?;
        Ok(liveness::newest_alive(&by_worker, self.now, self.policies.base()))
    }

    /// The run as it stands today, with what its ledger adds.
    fn row_today(&self, id: &RunId) -> Result<Option<LoadedRun>> {
        let row = self.tx.row(id)?;
        if !self.tx.has_ledger() {
            return Ok(row);
        }
        let id = &row.as_ref().map_or(id, |run| &run.facts.row.id).clone();
        let entry = self.ledger_entries(Some(id)).remove(id);
        let is_open = entry.as_ref().is_some_and(LedgerEntry::is_open);
        let mut run = row.or_else(|| is_open.then(|| self.gone(id)));
        if let Some(run) = &mut run {
            let actions = Arc::new(self.tx.actions().clone());
            overlay::apply_ledger(&mut run.facts, &actions, self.tx.address(), entry);
        }
        Ok(run)
    }

    /// The run at the moment of this read. A past run comes with its effects.
    pub(super) fn row(&self, id: &RunId) -> Result<Option<LoadedRun>> {
        let today = self.row_today(id)?;
        if !self.is_past {
            return Ok(today);
        }
        let is_there = today.is_some();
        let mut run = today.unwrap_or_else(|| self.tx.without_row(id));
        let then = if self.tx.capabilities().is_run_by_engine {
            let (facts, mut record) = (&*run.facts, self.tx.engine_record(&run)?);
            self.tx.add_ledger_writes(&facts.row.id, &mut record);
            let (today, policy) = (is_there.then_some(facts), self.policies.of(&facts.row));
            engine_replay::run_at(&facts.row.id, today, &record, self.now, &policy)
        } else {
            replay::run_at(&self.tx.run_history(&run, self.now)?, self.now)
        };
        Ok(then.map(|facts| {
            *run.facts = facts;
            run
        }))
    }

    /// The ledger's entries. If it cannot be read there are none, and `Tx::ledger_fault` has the error.
    fn ledger_entries(&self, run: Option<&RunId>) -> BTreeMap<RunId, LedgerEntry> {
        self.tx.read_ledger_if_able(|records| records.entries(run)).unwrap_or_default()
    }

    /// A run that has no row, if it was live when it last had one.
    pub fn if_vanished(&self, id: &RunId) -> Result<Option<LoadedRun>> {
        let is_gone =
            !self.is_past && !self.tx.vanished_among(std::slice::from_ref(id))?.is_empty();
        Ok(is_gone.then(|| self.as_vanished(id)))
    }

    fn as_vanished(&self, id: &RunId) -> LoadedRun {
        let mut run = self.tx.without_row(id);
        run.facts.damage = Some(Box::new(Damage::Vanished));
        run
    }

    fn gone(&self, id: &RunId) -> LoadedRun {
        let mut run = self.tx.without_row(id);
        run.facts.row.state = Stored::Valid(overlay::state_if_gone(self.tx.deletes_finished()));
        run
    }

    /// Applies the ledger's entries to `runs`, and adds the runs that their engine has ended but the ledger has open.
    fn add_ledger(&self, runs: &mut Vec<LoadedRun>) -> Result<()> {
        let (mut entries, actions) =
            (self.ledger_entries(None), Arc::new(self.tx.actions().clone()));
        for LoadedRun { facts, .. } in runs.iter_mut() {
            let entry = entries.remove(&facts.row.id);
            overlay::apply_ledger(facts, &actions, self.tx.address(), entry);
        }
        // A run that `cancel` has dismissed is live only in its engine.
        runs.retain(|run| effects::is_open(&run.facts));
        for id in entries.iter().filter(|(_, entry)| entry.is_open()).map(|(id, _)| id) {
            if let Some(mut run) = self.row(id)?.filter(|run| effects::is_open(&run.facts)) {
                self.read_log(&mut run, LoadPurpose::Verdict)?;
                runs.push(run);
            }
        }
        let mut cut_off = runs.iter_mut().filter(|run| steps::needs_recording(&run.facts));
        cut_off.try_for_each(|run| lookups::add_for_advice(self.tx, run))
    }

    fn add_effects(&self, facts: &mut Facts) -> Result<()> {
        let Some(records) = self.tx.own_records() else { return Ok(()) };
        let unsettled = records.unsettled_effects(Some(&facts.row.id))?;
        effects::attach(facts, unsettled.into_values().flatten().collect());
        Ok(())
    }

    fn live_then(&self) -> Result<Vec<LoadedRun>> {
        let mut runs = Vec::new();
        for id in self.tx.maybe_live_at(self.now)? {
            if let Some(mut run) = self.row(&id)?.filter(|run| effects::is_open(&run.facts)) {
                self.read_log(&mut run, LoadPurpose::Thorough)?;
                runs.push(run);
            }
        }
        Ok(runs)
    }

    /// Loads the live runs with a few bulk statements. A run's log is read separately only if those are not enough.
    fn live_now(&self) -> Result<Vec<LoadedRun>> {
        let mut runs = self.tx.live_rows()?;
        let unsettled = self.tx.own_records().map(|records| records.unsettled_effects(None));
        let mut unsettled = unsettled.transpose()?.unwrap_or_default();
        let mut vanished = self.tx.vanished(&runs)?;
        vanished.retain(|id| !unsettled.contains_key(id));
        let settled = tails::add_newest(self.tx, &mut runs, self.policies)?;
        for (run, is_settled) in runs.iter_mut().zip(settled) {
            if !is_settled {
                self.read_log(run, LoadPurpose::Verdict)?;
                let detail =
                    run.facts.log.to_mut().boundary.as_mut().and_then(|it| it.detail.as_mut());
                if let Some(detail) = detail.filter(|it| it.as_json().len() > LISTED_DETAIL_BYTES) {
                    *detail = Detail::omitted(detail.as_json().len());
                }
            }
            let own = unsettled.remove(&run.facts.row.id);
            effects::attach(&mut run.facts, own.unwrap_or_default());
        }
        for (id, own) in unsettled {
            // If the owner deleted the row, the effect is no less unknown.
            let mut run = self.tx.row(&id)?.unwrap_or_else(|| self.tx.without_row(&id));
            if !run.exists {
                run.facts.damage = Some(Box::new(Damage::Deleted));
            }
            effects::attach(&mut run.facts, own);
            self.read_log(&mut run, LoadPurpose::Verdict)?;
            runs.push(run);
        }
        runs.extend(vanished.iter().map(|id| self.as_vanished(id)));
        if self.tx.has_ledger() {
            self.add_ledger(&mut runs)?;
        }
        Ok(runs)
    }

    fn read_log(&self, run: &mut LoadedRun, purpose: LoadPurpose) -> Result<()> {
        let policy = self.policies.of(&run.facts.row);
        let mut tail = tails::read(self.tx, run, &policy, purpose == LoadPurpose::Write)?;
        if let (LoadPurpose::Thorough, Some(head)) = (purpose, tail.head) {
            tail.has_gap |= (self.tx.count_events(run, head)? as i64) < head.0;
        }
        run.facts.log = tail.into();
        Ok(())
    }

    /// The run's changes of state since the sequence `since`, newest first.
    pub fn transitions(&self, run: &RunId, since: Seq) -> Result<Vec<Transition>> {
        let mut found = Vec::new();
        self.tx.transitions(run, since, &tally::ACTIONS, |change| {
            if self.is_past && change.at > self.now {
                return true;
            }
            let is_first = change.action == Action::Enqueue;
            found.push(change);
            !is_first && found.len() < tally::MOST_TRANSITIONS
        })?;
        Ok(found)
    }

    fn spent(&self, run: &LoadedRun, policy: &Policy) -> Result<BudgetUsage> {
        let mut spent = BudgetUsage::default();
        let Some(head) = run.facts.log.head else { return Ok(spent) };
        if budget::needs_first_event(&run.facts, policy) {
            spent.first_event_at = self.tx.first_event_at(run)?;
        }
        if budget::needs_steps(&run.facts, policy) {
            let kinds = self.tx.count_kinds(run, head)?.into_iter();
            let steps = kinds.filter(|(kind, _)| log::is_step(kind, policy));
            spent.steps = Some(steps.map(|(_, count)| count).sum());
        }
        Ok(spent)
    }

    /// Adds heartbeats, budget usage, transitions and processes to runs that have their row, log and effects.
    fn complete(&self, runs: &mut [LoadedRun], scope: LoadScope) -> Result<KnownBeats> {
        let known = self.tx.with_beats(|tx| Loader { tx, ..*self }.add_beats(runs, scope))?;
        for LoadedRun { facts, .. } in runs.iter_mut() {
            facts.keeps.beats &= known.is_some();
            if let Some(owner) = facts.lease_owner().filter(|_| known.is_none()) {
                facts.beat_summary = self.beat_summary(owner, owner::incarnation(facts))?.into();
            }
            liveness::add_own_beat(facts, self.now);
        }
        let adopted_at = self.tx.adopted_at().filter(|at| !self.is_past || *at <= self.now);
        for run in runs {
            let policy = self.policies.of(&run.facts.row);
            let spent = self.spent(run, &policy)?;
            let facts = &mut run.facts;
            facts.adopted_at = adopted_at;
            if spent != *facts.spent {
                facts.spent = spent.into();
            }
            if let Some(since) = tally::since(facts, &policy) {
                facts.transitions = self.transitions(&facts.row.id, since)?.into();
            }
            effects::explain_unknown(facts);
            if !self.is_past && !self.tx.capabilities().is_snapshot() {
                inspect::processes(facts);
            }
        }
        Ok(known.unwrap_or_default())
    }
}
