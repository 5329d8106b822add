//! Reads the rows of runs from `agent_runs`, joined with `runwatch_runs`.

use std::collections::HashSet;
use std::hash::Hash;

use crate::model::*;
use crate::store::driver::decode;
use crate::store::driver::value::Value;
use crate::store::schema::columns::{
    ColumnNeed, DispatchCells, REPORTED_BY_MAPPINGS, ReportedCells, RunCells, TrackingCells,
};
use crate::store::schema::{COPIED_DEADLINE, Schema};
use crate::store::tx::Tx;

/// How many of the newest runs are searched for one that was mistyped.
const RECENT_IDS: usize = 5000;
/// The number of selected cells: the row, its `runwatch_runs` row, its reported columns, and its id's size.
const WIDTH: usize =
    RunCells::WIDTH + TrackingCells::WIDTH + ReportedCells::WIDTH + DispatchCells::WIDTH + 1;

/// A run's facts, and the cells by which a write finds and guards its row.
pub struct LoadedRun {
    pub facts: Box<Facts>,
    /// Whether the run has a row in `agent_runs`.
    pub exists: bool,
    /// It is boxed so that the memory of a large fleet is freed in reusable pieces.
    pub(in crate::store) guard: Box<RowGuard>,
}

/// The cells of a run's row exactly as they were read. An UPDATE uses them to find the row and check it.
#[derive(Default)]
pub(in crate::store) struct RowGuard {
    pub key: Value<'static>,
    pub state: Value<'static>,
    /// `runwatch_runs` already has this state.
    pub is_state_known: bool,
    pub seq: Value<'static>,
    pub token: Value<'static>,
}

/// The token and sequence to which a fence's suffix belongs. The triggers write the same text.
pub fn revision_of(facts: &Facts) -> String {
    format!("{}:{}", facts.token(), facts.seq())
}

impl Tx<'_> {
    pub fn has_run(&self, id: &RunId) -> Result<bool> {
        self.find(id, "")
    }

    pub(in crate::store) fn find(&self, id: &RunId, rest: &str) -> Result<bool> {
        let (is_it, params) = self.run_is(id);
        let sql = format!("SELECT 1 FROM {} r WHERE {is_it} {rest}", self.schema.runs.relation);
        self.driver.exists(&sql, &params)
    }

    /// Loads one run's row, without its log, heartbeats or effects.
    pub fn row(&self, id: &RunId) -> Result<Option<LoadedRun>> {
        let (is_it, params) = self.run_is(id);
        let sql = self.select_rows(&format!("{} r", self.schema.runs.relation), &is_it);
        let mut run =
            self.driver.first(&sql, &params, |row| Some(self.schema.loaded(row, self.keeps())))?;
        self.add_heads(run.as_mut_slice()).map(|()| run)
    }

    /// Loads the row of every run that is not final, without logs, heartbeats or effects.
    pub fn live_rows(&self) -> Result<Vec<LoadedRun>> {
        let (from, is_live) = (self.live_from(), self.is_live());
        let (mut runs, schema, keeps) = (Vec::new(), self.schema, self.keeps());
        let (mut queues, mut owners) = (HashSet::new(), HashSet::new());
        let mut read = |from: &str, condition: &str, params: &[Value]| {
            self.driver.relay(&self.select_rows(from, condition), params, |row| {
                let mut run = schema.loaded(row, keeps);
                let Facts { row, owner, .. } = &mut *run.facts;
                share(&mut queues, &mut row.queue);
                share(&mut owners, &mut row.owner);
                owner.clone_from(&row.owner);
                runs.push(run);
            })
        };
        let all = format!("{} r", self.schema.runs.relation);
        let has_live_query = self.by_live_keys(&mut |chosen, keys| {
            read(&all, &format!("{chosen} AND {is_live}"), keys).map(|()| true)
        })?;
        if !has_live_query {
            read(&from, &is_live, &[])?;
        }
        self.add_heads(&mut runs).map(|()| runs)
    }

    /// Loads the rows that match a condition on the alias `r`. A sequence that only the log has is left out.
    pub(super) fn rows_where(&self, condition: &str, params: &[Value]) -> Result<Vec<LoadedRun>> {
        let sql = self.select_rows(&format!("{} r", self.schema.runs.relation), condition);
        self.driver.all(&sql, params, |row| self.schema.loaded(row, self.keeps()))
    }

    /// The ids of the live runs and of the newest others.
    pub fn known_ids(&self, with_finished: bool) -> Result<Vec<RunId>> {
        let runs = &self.schema.runs;
        let order = self.dialect().newest_first(runs, "r", "updated_at").unwrap_or_default();
        let live = format!("{} WHERE {}", self.live_from(), self.is_live());
        let newest = with_finished
            .then(|| format!("{} {order} LIMIT {RECENT_IDS}", self.live_and_recent_from()));
        let mut ids = Vec::new();
        for from in [live].into_iter().chain(newest) {
            let sql = format!("SELECT r.run_id FROM {from}");
            self.driver.all(&sql, &[], |[id]| ids.extend(id.name(RunId::new)))?;
        }
        Ok(ids)
    }

    /// A run that is about to be enqueued, with the highest token that an earlier run of that id may have had.
    pub fn new_run(&self, id: &RunId) -> Result<LoadedRun> {
        if !self.dialect().can_hold(&self.schema.runs, id) {
            let kind = self.schema.runs.declared("run_id");
            let message = format!("run ids here are of type {kind}, and {id} is not one");
            return Err(Error::refused(message).hint("write it as the database prints it"));
        }
        if let Some(pruned) = self.pruned(id)? {
            return Ok(pruned);
        }
        // The owner's table may treat differently written ids as equal, so an earlier run's form of the id is reused.
        let key = self.rules()?.id_key.as_deref().unwrap_or("run_id");
        let sql = format!(
            "SELECT run_id, coalesce(top_token, 0) FROM runwatch_runs WHERE {key} = ?1 ORDER BY 2 DESC"
        );
        let earlier = self.driver.first(&sql, &[id.as_str().into()], |[id, top]| {
            Some((RunId::new(id.string()), top.count()))
        })?;
        let (id, top) = earlier.unwrap_or((id.clone(), 0));
        let mut new_run = self.without_row(&id);
        new_run.facts.changes.top_token = Token(top).max(self.token_floor());
        Ok(new_run)
    }

    pub fn without_row(&self, id: &RunId) -> LoadedRun {
        let facts = Box::new(Facts::new(Row::blank(id.clone()), self.keeps()));
        let guard = Box::new(RowGuard { key: id.to_string().into(), ..RowGuard::default() });
        LoadedRun { facts, exists: false, guard }
    }

    fn select_rows(&self, from: &str, condition: &str) -> String {
        let columns = self.cache.row_columns.get_or_init(|| self.row_columns());
        format!("SELECT {columns} FROM {from} {} WHERE {condition}", self.tracking_join())
    }

    fn row_columns(&self) -> String {
        let (schema, dialect) = (self.schema, self.dialect());
        let is_mapped = schema.is_mapped();
        let row = RunCells::select(|name| {
            dialect.bounded(&match name {
                "deadline" if !is_mapped || !schema.runs.has(name) => {
                    schema.runs.select("r", COPIED_DEADLINE)
                }
                _ => self.optional(name),
            })
        });
        let tracking = TrackingCells::select(|name| match name {
            _ if !schema.is_adopted() => "NULL".to_owned(),
            // The triggers copy these from the owner's row.
            "token" | "state" => dialect.bounded(&format!("x.{name}")),
            _ => format!("x.{name}"),
        });
        let reported = ReportedCells::select(|name| self.reported(name));
        let dispatch = DispatchCells::select(|name| self.reported(name));
        format!("{row}, {tracking}, {reported}, {dispatch}, {}", dialect.size_of("r.run_id"))
    }

    /// The expression for a column that runwatch only reads, or NULL if this source does not give it.
    pub(super) fn reported(&self, name: &str) -> String {
        if self.schema.is_mapped() || !REPORTED_BY_MAPPINGS.contains(&name) {
            self.dialect().bounded(&self.schema.runs.select("r", name))
        } else {
            "NULL".to_owned()
        }
    }
}

impl Schema {
    fn loaded(&self, cells: &[Value; WIDTH], keeps: RecordedTables) -> LoadedRun {
        let ([.., id_bytes], cells) = (cells, &mut cells.iter());
        let (mut own, tracking) = (RunCells::take(cells), TrackingCells::take(cells));
        let same_token = tracking.token.int() == own.lease_token.int();
        if !same_token && self.is_adopted() {
            own.forget(|column| column.need == ColumnNeed::OfLease && !self.runs.has(column.name));
        }
        let id = RunId::new(own.run_id.text().unwrap_or_default());
        let mut row = Row { id, state: self.state(&own.state), ..Row::default() };
        own.read_into(&mut row);
        let mut facts = Box::new(Facts::new(row, keeps));
        facts.reported = reported(&ReportedCells::take(cells), &DispatchCells::take(cells));
        let damage = match id_bytes.int() {
            None => Some(Damage::NoId),
            Some(bytes) => (bytes > TEXT_BYTES as i64).then_some(Damage::HugeId),
        };
        facts.damage = damage.map(Box::new);
        if self.is_adopted() {
            self.add_tracking(&mut facts, &tracking, same_token);
        }
        let RunCells { run_id, state, progress_seq, lease_token, .. } = &own;
        let [key, state, seq, token] = [run_id, state, progress_seq, lease_token].map(Value::owned);
        let is_state_known = state != Value::Null && tracking.state == state;
        let guard = Box::new(RowGuard { key, state, is_state_known, seq, token });
        LoadedRun { facts, exists: true, guard }
    }

    /// Adds the data from `runwatch_runs`. Each part applies only while the row has the token or state it describes.
    fn add_tracking(&self, facts: &mut Facts, tracking: &TrackingCells, same_token: bool) {
        let same_state = self.state(&tracking.state) == facts.row.state;
        let revision = tracking.revision.count();
        let is_revised =
            revision > 0 && tracking.revision_of.text().as_deref() == Some(&revision_of(facts));
        facts.changes = RowChanges {
            token_at: tracking.token_at.time().filter(|_| same_token),
            token_seq: tracking.token_seq.int().map(Seq).filter(|_| same_token),
            state_at: tracking.state_at.time().filter(|_| same_state),
            unblocked_at: tracking.unblocked_at.time(),
            top_token: Token(tracking.top_token.count()),
            claims: tracking.claims.count(),
            revision: if is_revised { revision } else { 0 },
        };
        match tracking.record.parsed::<Record>() {
            Some(Ok(record)) => facts.record = record.into(),
            Some(Err(error)) => {
                facts.damage = Some(Box::new(Damage::Record(error.to_string().into())))
            }
            None => {}
        }
    }
}

/// Keeps one copy of a name that many runs have.
fn share<T: Clone + Eq + Hash>(known: &mut HashSet<T>, name: &mut Option<T>) {
    let Some(name) = name else { return };
    match known.get(name) {
        Some(same) => name.clone_from(same),
        None => drop(known.insert(name.clone())),
    }
}

/// A time, which an engine may have serialised like any other result of a step.
pub(super) fn wake_time(cell: &Value) -> Option<Time> {
    cell.time().or_else(|| Value::Real(decode::json(cell)?.as_json().parse().ok()?).time())
}

fn reported(cells: &ReportedCells, dispatch: &DispatchCells) -> Option<Box<ReportedColumns>> {
    let reported = ReportedColumns {
        label: cells.label.name(Label::new),
        last_error: decode::text(&cells.last_error),
        attempts: cells.attempts.int().and_then(|count| count.try_into().ok()),
        heartbeat_at: cells.heartbeat_at.stamp(),
        heartbeat_every: cells.heartbeat_every_s.interval(),
        is_owner_gone: cells.owner_gone.is_true(),
        wakes_at: wake_time(&cells.wakes_at),
        answered_at: cells.answered_at.time(),
        waits_for: cells.waits_for.name(RunId::new),
        service: cells.service.name(Label::new),
        dispatch: dispatch.read(),
    };
    (reported != ReportedColumns::default()).then(|| Box::new(reported))
}
