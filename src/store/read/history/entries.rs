//! Reads progress and audit events, in whatever order the database finds cheapest.

use std::collections::HashMap;

use crate::model::{
    Actor, AuditRow, Detail, Effect, Entry, JSON_BYTES, Kind, Note, Position, Result, RunId, Seq,
    SourceName, State, StateAndToken, Time, Token, What, Window, WorkerId,
};
use crate::store::Tx;
use crate::store::driver::value::Value;
use crate::store::driver::{MORE, more_while};
use crate::store::schema::table::Table;

/// What `act` reads.
pub(in crate::store) const ACT_COLUMNS: &str = "run_id, at, seq, id, action, actor, reason, worker, \
    state_before, token_before, state_after, token_after, evidence, effect";

/// The part of the record to read.
#[derive(Clone, Copy)]
pub struct Slice<'a> {
    pub source: &'a SourceName,
    pub run: Option<&'a RunId>,
    /// Only with `run`.
    pub after: Position,
    pub window: Window,
    /// Whether to find out whose lease each progress event fell in.
    pub with_workers: bool,
}

/// Hands entries on until one is refused, and counts those that it cannot place in the window.
struct Feed<'a> {
    slice: Slice<'a>,
    each: &'a mut dyn FnMut(Entry) -> Result<()>,
    undated: usize,
    outcome: Result<()>,
}

impl Feed<'_> {
    /// `row` starts with the run, the time and the sequence.
    fn offer(&mut self, row: &[Value], what: impl FnOnce(Option<Time>) -> What) -> bool {
        let at = row[1].time();
        match self.slice.window.holds(at) {
            Some(true) => {
                self.outcome = (self.each)(Entry {
                    source: self.slice.source.clone(),
                    run_id: RunId::new(row[0].text().unwrap_or_default()),
                    at,
                    seq: row[2].int().map(Seq),
                    what: what(at),
                });
            }
            Some(false) => {}
            None => self.undated += 1,
        }
        self.outcome.is_ok()
    }
}

impl Tx<'_> {
    /// Returns how many events were left out because their time cannot be read.
    pub fn entries(
        &self,
        slice: Slice,
        each: &mut dyn FnMut(Entry) -> Result<()>,
    ) -> Result<usize> {
        let mut feed = Feed { slice, each, undated: 0, outcome: Ok(()) };
        if let Some(log) = &self.schema.log {
            self.feed_progress(log, &mut feed)?;
        }
        if self.schema.is_adopted() && feed.outcome.is_ok() {
            self.feed_acts(&mut feed)?;
        }
        feed.outcome.map(|()| feed.undated)
    }

    fn feed_progress(&self, log: &Table, feed: &mut Feed) -> Result<()> {
        let slice = feed.slice;
        let seq = log.counter("p", "progress_seq");
        let (mut chosen, mut params) = match slice.run {
            Some(id) => self.dialect().id_is(log, "p", id),
            None => ("1 = 1".to_owned(), Vec::new()),
        };
        if let Some(after) = slice.after.seq {
            params.push(after.into());
            chosen += &format!(" AND {seq} > ?{}", params.len());
        }
        let detail = log.select("p", "detail_json");
        let size = self.dialect().size_of(&detail);
        let (holders, join) =
            if slice.with_workers { self.holders(log, &seq) } else { Default::default() };
        let sql = format!(
            "SELECT {}, CASE WHEN {size} <= {JSON_BYTES} THEN {detail} END, {size}{holders} \
             FROM {} p {join} WHERE {chosen}",
            self.all_bounded(&["p.run_id", "p.recorded_at", "p.progress_seq", "p.kind"]),
            log.relation
        );
        self.scan(&sql, &params, |row| more_while(feed.offer(row, |at| progress(row, at))))
    }

    /// The columns that `holder` reads, and the join that they need.
    fn holders(&self, log: &Table, seq: &str) -> (String, String) {
        let runs = &self.schema.runs;
        let claimer = match self.schema.is_adopted() {
            true => format!(
                "(SELECT a.worker FROM runwatch_audit a WHERE a.run_id = CAST(p.run_id AS TEXT) \
                 AND a.seq < {seq} AND a.action IN ('claim', 'sql_claim', 'sql_insert') \
                 ORDER BY a.seq DESC, a.id DESC LIMIT 1)"
            ),
            false => "NULL".to_owned(),
        };
        let [owner, leased_at] =
            ["lease_owner", "leased_at"].map(|name| self.bounded(&runs.select("r", name)));
        (
            format!(", {claimer}, {owner}, {leased_at}"),
            format!("LEFT JOIN {} r ON {}", runs.relation, self.dialect().same_run(runs, log)),
        )
    }

    fn feed_acts(&self, feed: &mut Feed) -> Result<()> {
        let slice = feed.slice;
        let mut params = vec![slice.after.audit.unwrap_or(i64::MIN).into()];
        params.extend(slice.run.map(|id| Value::from(id.as_str())));
        // `id + 0`, so that one run's rows are found by its index and not by a range of ids.
        let chosen = if slice.run.is_some() { "id + 0 > ?1 AND run_id = ?2" } else { "id > ?1" };
        self.scan(
            &format!("SELECT {ACT_COLUMNS} FROM runwatch_audit WHERE {chosen}"),
            &params,
            |row| more_while(feed.offer(row, |_| What::Audit(Box::new(act(row))))),
        )
    }

    /// How far the logs of one run, or of every run, reach. A run with no event is not listed.
    pub fn positions(&self, run: Option<&RunId>) -> Result<HashMap<RunId, Position>> {
        let mut positions: HashMap<RunId, Position> = HashMap::new();
        let id = |row: &[Value]| RunId::new(row[0].text().unwrap_or_default());
        if let Some(log) = &self.schema.log {
            let (chosen, params) = match run {
                Some(id) => self.dialect().id_is(log, "p", id),
                None => ("1 = 1".to_owned(), Vec::new()),
            };
            // The cast keeps a stray text, which sorts above every number, from hiding the rest.
            let sql = format!(
                "SELECT p.run_id, max(CAST(p.progress_seq AS BIGINT)) FROM {} p WHERE {chosen} GROUP BY p.run_id",
                log.relation
            );
            self.scan(&sql, &params, |row| {
                let position = positions.entry(id(row)).or_default();
                position.seq = position.seq.max(row[1].int().map(Seq));
                MORE
            })?;
        }
        if self.schema.is_adopted() {
            let params: Vec<Value> = run.iter().map(|id| id.as_str().into()).collect();
            let chosen = if run.is_some() { "WHERE run_id = ?1" } else { "" };
            let sql =
                format!("SELECT run_id, max(id) FROM runwatch_audit {chosen} GROUP BY run_id");
            self.scan(&sql, &params, |row| {
                positions.entry(id(row)).or_default().audit = row[1].int();
                MORE
            })?;
        }
        Ok(positions)
    }
}

fn progress(row: &[Value], at: Option<Time>) -> What {
    let kind = row[3].name(String::from).unwrap_or_default();
    let omitted = || {
        let bytes = usize::try_from(row[5].int()?).ok()?;
        (bytes > JSON_BYTES).then(|| Detail::omitted(bytes))
    };
    What::Progress {
        worker: holder(&row[6..], &kind, at),
        detail: row[4].detail().or_else(omitted),
        kind,
    }
}

/// The last worker to claim the run before the event; with no claim on record, the row's owner.
fn holder(cells: &[Value], kind: &str, at: Option<Time>) -> Option<WorkerId> {
    let [claimer, owner, leased_at] = cells else { return None };
    if matches!(Kind::named(kind), Kind::EffectReconciled | Kind::ReconciliationAttempted) {
        return None;
    }
    claimer
        .name(WorkerId::new)
        .or_else(|| owner.name(WorkerId::new).filter(|_| at >= leased_at.time()))
}

pub(in crate::store) fn act(row: &[Value]) -> AuditRow {
    let standing = |state: &Value, token: &Value| StateAndToken {
        state: state.stored(state.text().and_then(|text| State::read(&text))),
        token: token.int().map(Token),
    };
    AuditRow {
        id: row[3].int().unwrap_or(0),
        action: row[4].name(String::from).unwrap_or_default(),
        actor: row[5].name(Actor::new),
        reason: row[6].name(Note::new),
        worker: row[7].name(WorkerId::new),
        before: standing(&row[8], &row[9]),
        after: standing(&row[10], &row[11]),
        evidence: row[12].detail(),
        effect: row[13].parsed::<Effect>().and_then(|effect| effect.ok()).map(Into::into),
    }
}
