//! Reads audit rows and then progress events. One run's come in sequence, and those of all runs in no set order.

use std::collections::HashMap;

use super::log::EVENT_WIDTH;
use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::driver::{Flow, more_while};
use crate::store::records::Records;
use crate::store::schema::columns::{AuditCells, LogCells};
use crate::store::schema::table::Table;
use crate::store::tx::{Tx, action_in};

/// Which part of a source's history to read: the run, the time window and the starting position.
#[derive(Clone, Copy)]
pub struct HistorySlice<'a> {
    pub source: &'a SourceName,
    pub run: Option<&'a RunId>,
    /// The position to resume after. It applies only if `run` is set.
    pub after: HistoryCursor,
    pub window: Window,
    /// Whether to find out whose lease each progress event fell in.
    pub with_workers: bool,
}

/// The events without a readable time and the damaged audit rows that `history` met, for it to warn about.
#[derive(Default)]
pub struct HistoryFlaws {
    /// Events that were left out, because their time cannot be read.
    pub undated: usize,
    /// Audit rows that are given without their effect.
    pub damaged: Vec<Damage>,
}

/// Streams the rows that `history` reads to a callback, keeping to the time window and counting those with no time.
struct EntryFeed<'a> {
    slice: HistorySlice<'a>,
    each: &'a mut dyn FnMut(TimelineEntry) -> Result<()>,
    flaws: HistoryFlaws,
    outcome: Result<()>,
}

impl EntryFeed<'_> {
    fn offer(
        &mut self,
        [id, at, seq]: [&Value; 3],
        what: impl FnOnce(Option<Time>) -> EntryBody,
    ) -> Flow {
        let at = at.time();
        match self.slice.window.holds(at) {
            Some(true) => {
                let (source, run_id) = (self.slice.source.clone(), RunId::new(id.string()));
                let seq = seq.int().map(Seq);
                self.outcome =
                    (self.each)(TimelineEntry { source, run_id, at, seq, what: what(at) });
            }
            Some(false) => {}
            None => self.flaws.undated += 1,
        }
        more_while(self.outcome.is_ok())
    }
}

impl Tx<'_> {
    /// Queries the timeline's tables without reading a row, so that `filtered_tables` checks them.
    pub fn touch_history(&self) -> Result<()> {
        let audit = self.schema.is_adopted().then_some("runwatch_audit");
        let rows = self.schema.is_mapped().then_some(&self.schema.runs);
        let changes = self.changes_query()?.map(|(table, _)| table);
        let tables = self.schema.log.iter().chain(rows).chain(changes);
        for table in tables.map(|table| table.relation.as_str()).chain(audit) {
            self.driver.exists(&format!("SELECT 1 FROM {table} t LIMIT 0"), &[])?;
        }
        Ok(())
    }

    pub fn entries(
        &self,
        slice: HistorySlice,
        each: &mut dyn FnMut(TimelineEntry) -> Result<()>,
    ) -> Result<HistoryFlaws> {
        let mut feed = EntryFeed { slice, each, flaws: HistoryFlaws::default(), outcome: Ok(()) };
        self.read_records(|records| feed_audit(records, &mut feed))?;
        if let Some(log) = &self.schema.log {
            let since = slice.window.since.filter(|_| slice.run.is_none());
            match since.map(|at| self.ids_since(at)).transpose()?.flatten() {
                Some(ids) => {
                    ids.iter().try_for_each(|id| self.feed_progress(log, Some(id), &mut feed))?
                }
                None => self.feed_progress(log, slice.run, &mut feed)?,
            }
        }
        feed.outcome.map(|()| feed.flaws)
    }

    /// A condition on the log `p` that selects one run's events, or all, and its parameters.
    fn events_of<'a>(&self, log: &Table, run: Option<&'a RunId>) -> (String, Vec<Value<'a>>) {
        run.map_or(("1 = 1".to_owned(), Vec::new()), |id| self.dialect().id_is(log, "p", id))
    }

    fn feed_progress(&self, log: &Table, run: Option<&RunId>, feed: &mut EntryFeed) -> Result<()> {
        if feed.outcome.is_err() {
            return Ok(());
        }
        let slice = feed.slice;
        let seq = log.counter("p", "progress_seq");
        let (mut chosen, mut params) = self.events_of(log, run);
        if let Some(after) = slice.after.seq {
            params.push(after.into());
            chosen += &format!(" AND {seq} > ?{}", params.len());
        }
        let key = self.dialect().time_key(log, "p", "recorded_at").filter(|_| run.is_none());
        let since = slice.window.since.filter(|since| since.as_millis() > 0);
        if let Some((key, since)) = key.zip(since) {
            // An event with no time is counted as left out.
            chosen += &format!(" AND ({key} >= '{since}' OR {key} = '-infinity')");
        }
        chosen.extend(run.map(|_| format!(" {}", self.order_by_seq(log, "ASC"))));
        let (owners, join) = if slice.with_workers {
            self.owners(log, &seq)
        } else {
            ("NULL, NULL, NULL".to_owned(), String::new())
        };
        let event = self.event_columns(log, &self.bounded(&["p.run_id"]), JSON_BYTES);
        let sql = format!("SELECT {event}, {owners} FROM {} p {join} WHERE {chosen}", log.relation);
        self.driver.scan(&sql, &params, |row: &[Value; EVENT_WIDTH + 3]| {
            let [event @ .., claimer, owner, leased_at] = row;
            let cells = LogCells::take(&mut event.iter());
            feed.offer([&cells.run_id, &cells.recorded_at, &cells.progress_seq], |at| {
                let kind = cells.kind.name(String::from).unwrap_or_default();
                // The last worker to claim the run before the event; with no claim on record, the row's owner.
                let owner = || owner.name(WorkerId::new).filter(|_| at >= leased_at.time());
                let worker = claimer.name(WorkerId::new).or_else(owner);
                let worker = worker.filter(|_| !Kind::named(&kind).is_reconciliation());
                let detail = self.schema.detail(event);
                EntryBody::Progress { worker, detail, kind, call: None, fingerprint: None }
            })
        })
    }

    /// The SELECT list for an event's last claimer, its run's owner and its `leased_at`, and the join that it needs.
    fn owners(&self, log: &Table, seq: &str) -> (String, String) {
        let runs = &self.schema.runs;
        let claimer = match self.schema.is_adopted() {
            true => format!(
                "(SELECT a.worker FROM {} a WHERE a.run_id = CAST(p.run_id AS TEXT) \
                 AND a.seq < {seq} AND a.{} \
                 ORDER BY a.seq DESC, a.id DESC LIMIT 1)",
                self.audit(),
                action_in(&[Action::Claim, Action::SqlClaim, Action::SqlInsert])
            ),
            false => "NULL".to_owned(),
        };
        let lease =
            self.bounded(&[&runs.select("r", "lease_owner"), &runs.select("r", "leased_at")]);
        let same_run = self.dialect().same_run(runs, log);
        (format!("{claimer}, {lease}"), format!("LEFT JOIN {} r ON {same_run}", runs.relation))
    }

    /// The newest event and audit row of one run, or of every run. A run with neither is not listed.
    pub fn positions(&self, run: Option<&RunId>) -> Result<HashMap<RunId, HistoryCursor>> {
        let mut positions: HashMap<RunId, HistoryCursor> = HashMap::new();
        if let Some(log) = &self.schema.log {
            let (chosen, params) = self.events_of(log, run);
            // Text sorts above every number, so without the cast one text value would hide the real maximum.
            let sql = format!(
                "SELECT p.run_id, max(CAST(p.progress_seq AS BIGINT)) FROM {} p WHERE {chosen} GROUP BY p.run_id",
                log.relation
            );
            self.driver.all(&sql, &params, |[id, seq]| {
                let position = positions.entry(RunId::new(id.string())).or_default();
                position.seq = position.seq.max(seq.int().map(Seq));
            })?;
        }
        let newest = self.read_records(|records| records.newest_audit_ids(run))?;
        for (run, id) in newest.into_iter().flatten() {
            positions.entry(run).or_default().audit = id;
        }
        Ok(positions)
    }
}

fn feed_audit(records: &Records, feed: &mut EntryFeed) -> Result<()> {
    records.scan_audit(feed.slice.run, feed.slice.after.audit, false, |cells| {
        let mut damage = None;
        let flow = feed.offer([&cells.run_id, &cells.at, &cells.seq], |_| {
            let row = audit_row(cells);
            let why =
                row.effect.is_none().then(|| cells.effect.parsed::<Effect>()?.err()).flatten();
            damage = why.map(|why| Damage::Audit { id: row.id, why: why.to_string().into() });
            EntryBody::Audit(Box::new(row))
        });
        feed.flaws.damaged.extend(damage);
        flow
    })
}

pub fn audit_row(cells: &AuditCells) -> AuditRow {
    // What the triggers of schema version 1 put in `evidence` is a flag, and is not for people.
    let is_shown = !cells.action.word().is_some_and(Action::is_plain_sql);
    AuditRow {
        id: cells.id.count(),
        action: cells.action.name(String::from).unwrap_or_default(),
        actor: cells.actor.name(Actor::new),
        reason: cells.reason.name(Note::new),
        worker: cells.worker.name(WorkerId::new),
        before: state_and_token(&cells.state_before, &cells.token_before),
        after: state_and_token(&cells.state_after, &cells.token_after),
        evidence: cells.evidence.detail().filter(|_| is_shown),
        effect: cells.effect.parsed::<Effect>().and_then(|effect| effect.ok()).map(Into::into),
    }
}

pub fn state_and_token(state: &Value, token: &Value) -> StateAndToken {
    let known = state.text().and_then(|text| State::read(&text));
    StateAndToken { state: state.stored(known), token: token.int().map(Token) }
}
