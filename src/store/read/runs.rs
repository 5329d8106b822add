//! Reads runs: one by its id, or all that are not finished.

use std::collections::{HashMap, HashSet};

use super::effects;
use crate::model::{
    Damage, Error, Facts, Kind, Layout, Policies, Pulse, Queue, Result, Row, RowChanges, RunId,
    Seq, State, Time, Token, Tool, WorkerId,
};
use crate::store::driver::Lock;
use crate::store::driver::value::Value;
use crate::store::schema::COPIED_DEADLINE;
use crate::store::schema::table::Table;
use crate::store::{OMITTED, Tx};

/// How many of the newest runs are searched for one that was mistyped.
const RECENT_IDS: usize = 5000;

const PUBLIC: [&str; 8] = [
    "run_id",
    "state",
    "progress_seq",
    "progress_kind",
    "progress_at",
    "updated_at",
    "lease_token",
    "deadline",
];
/// `runwatch_runs` stands in for each of these that `agent_runs` lacks.
pub const OPTIONAL: [&str; 7] = [
    "lease_owner",
    "leased_at",
    "queue",
    "created_at",
    "not_before",
    "current_tool",
    "retry_count",
];
const SIDE: [&str; 11] = [
    "token",
    "state",
    "token_at",
    "token_seq",
    "state_at",
    "unblocked_at",
    "top_token",
    "claims",
    "revision",
    "revision_of",
    "record",
];

/// A run's facts, and the cells by which a write finds and guards its row.
pub struct Loaded {
    pub facts: Facts,
    /// False for a run that is about to be enqueued.
    pub(in crate::store) exists: bool,
    pub(in crate::store) key: Value<'static>,
    pub(in crate::store) state: Value<'static>,
    pub(in crate::store) seq: Value<'static>,
    pub(in crate::store) token: Value<'static>,
}

pub struct Live {
    pub runs: Vec<Facts>,
    /// The workers that beat lately, whether or not they hold a run.
    pub pulses: Vec<(WorkerId, Pulse)>,
}

/// How much is spent on one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// What its verdict needs.
    Verdict,
    /// Also searches its whole log for gaps.
    Thorough,
}

impl Tx<'_> {
    /// One run, without a lock.
    pub fn run(
        &self,
        id: &RunId,
        depth: Depth,
        policies: &Policies,
        now: Time,
    ) -> Result<Option<Loaded>> {
        let Some(mut loaded) = self.row(id)? else { return Ok(None) };
        let policy = policies.of(&loaded.facts.row);
        self.read_log(&mut loaded, &policy, depth)?;
        self.read_effects(&mut loaded.facts)?;
        self.read_tally(&mut loaded.facts)?;
        self.read_pulse(&mut loaded.facts, policies.base(), now)?;
        loaded.facts.explain_unknown();
        Ok(Some(loaded))
    }

    /// Takes the write lock on a run. False if there is none, or `skip_held` passed over it.
    pub fn lock_run(&self, id: &RunId, skip_held: bool) -> Result<bool> {
        let lock = self.dialect().lock(if skip_held { Lock::Skip } else { Lock::Wait });
        lock.map_or(Ok(true), |lock| self.find(id, lock))
    }

    /// Locks one of the `claimable` runs, unless another writer holds it or has claimed it since.
    pub fn lock_if_queued(&self, id: &RunId) -> Result<bool> {
        let Some(lock) = self.dialect().lock(Lock::Skip) else { return Ok(true) };
        self.find(id, &format!("AND {} {lock}", self.state_is(State::Queued)))
    }

    pub fn has_run(&self, id: &RunId) -> Result<bool> {
        self.find(id, "")
    }

    fn find(&self, id: &RunId, rest: &str) -> Result<bool> {
        let (is_it, params) = self.dialect().id_is(&self.schema.runs, "r", id);
        let sql = format!("SELECT 1 FROM {} r WHERE {is_it} {rest}", self.schema.runs.relation);
        Ok(self.first(&sql, &params, |_| ())?.is_some())
    }

    /// The row and what runwatch keeps beside it, without log, beats or effects.
    pub fn row(&self, id: &RunId) -> Result<Option<Loaded>> {
        let (is_it, params) = self.dialect().id_is(&self.schema.runs, "r", id);
        let sql = format!(
            "SELECT {} FROM {} r {} WHERE {is_it}",
            self.run_columns(),
            self.schema.runs.relation,
            self.side_join()
        );
        self.first(&sql, &params, |row| self.loaded(row))
    }

    /// Every run that is not final or has an unsettled effect.
    pub fn live_runs(&self, policies: &Policies, now: Time) -> Result<Live> {
        let sql = format!(
            "SELECT {} FROM {} {} WHERE {}",
            self.run_columns(),
            self.live_from(),
            self.side_join(),
            self.is_live()
        );
        // The rows are large, and a list that grows leaves copies of them behind. With the index the count is cheap.
        let count = format!("SELECT count(*) FROM {} WHERE {}", self.live_from(), self.is_live());
        let count = self
            .schema
            .has_live_index
            .then(|| self.first(&count, &[], |row| row[0].int()))
            .transpose()?;
        let mut runs = Vec::with_capacity(count.flatten().flatten().unwrap_or(0) as usize);
        self.all(&sql, &[], |row| runs.push(self.loaded(row)))?;
        let mut effects = self.unsettled_effects()?;
        let live: HashSet<_> = runs.iter().map(|run| &run.facts.row.id).collect();
        let mut finished: Vec<_> =
            effects.keys().filter(|id| !live.contains(id)).cloned().collect();
        finished.sort();
        self.read_logs(&mut runs, policies)?;
        for id in finished {
            // If the owner deleted the row, the effect is no less unknown.
            let mut run = self.row(&id)?.unwrap_or_else(|| self.vanished(id));
            let policy = policies.of(&run.facts.row);
            self.read_log(&mut run, &policy, Depth::Verdict)?;
            runs.push(run);
        }
        let mut runs: Vec<_> = runs.into_iter().map(|run| run.facts).collect();
        let pulses = self.read_pulses(&mut runs, policies.base(), now)?;
        for facts in &mut runs {
            let own = effects.remove(&facts.row.id).unwrap_or_default();
            effects::attach(facts, own);
            self.read_tally(facts)?;
            facts.explain_unknown();
        }
        Ok(Live { runs, pulses })
    }

    /// The ids of the live runs and of the newest others.
    pub fn known_ids(&self, with_finished: bool) -> Result<Vec<RunId>> {
        let id = |row: &[Value]| row[0].name(RunId::new);
        let mut ids = self.all(
            &format!("SELECT r.run_id FROM {} WHERE {}", self.live_from(), self.is_live()),
            &[],
            id,
        )?;
        if with_finished {
            let runs = &self.schema.runs;
            let order = self.newest_first(runs, "r", "updated_at");
            ids.extend(self.all(
                &format!("SELECT r.run_id FROM {} r {order} LIMIT {RECENT_IDS}", runs.relation),
                &[],
                id,
            )?);
        }
        Ok(ids.into_iter().flatten().collect())
    }

    /// An ORDER BY clause, or nothing where the table has no cheap order.
    pub(in crate::store) fn newest_first(&self, table: &Table, alias: &str, time: &str) -> String {
        self.dialect()
            .arrival(table, alias, time)
            .map(|order| format!("ORDER BY {order} DESC"))
            .unwrap_or_default()
    }

    /// `agent_runs r`, for a query that also says `is_live`.
    pub(in crate::store) fn live_from(&self) -> String {
        let index = if self.schema.has_live_index { self.dialect().use_live_index() } else { "" };
        format!("{} r {index}", self.schema.runs.relation)
    }

    pub(in crate::store) fn is_live(&self) -> String {
        match self.schema.states.is_empty() {
            true => self.dialect().is_live(&self.schema.runs),
            false => format!("NOT {}", self.mapped_state_is(State::is_final)),
        }
    }

    pub(in crate::store) fn state_is(&self, state: State) -> String {
        match self.schema.states.is_empty() {
            true => self.dialect().state_is(&self.schema.runs, state),
            false => self.mapped_state_is(|other| other == state),
        }
    }

    fn mapped_state_is(&self, fits: impl Fn(State) -> bool) -> String {
        let mut names: HashMap<String, State> =
            State::FINAL.into_iter().map(|state| (state.to_string(), state)).collect();
        names.extend(self.schema.states.clone());
        let fitting = names.iter().filter(|(_, state)| fits(**state));
        let mut quoted: Vec<_> =
            fitting.map(|(name, _)| format!("'{}'", name.replace('\'', "''"))).collect();
        quoted.sort();
        match quoted.is_empty() {
            true => "(1 = 0)".to_owned(),
            false => {
                format!("(coalesce(upper(CAST(r.state AS TEXT)), '') IN ({}))", quoted.join(", "))
            }
        }
    }

    /// Joins `runwatch_runs x` to `agent_runs r`, where there is one.
    pub(in crate::store) fn side_join(&self) -> &'static str {
        if self.schema.is_adopted() {
            "LEFT JOIN runwatch_runs x ON x.run_id = CAST(r.run_id AS TEXT)"
        } else {
            ""
        }
    }

    /// An optional column, or its stand-in.
    pub(in crate::store) fn optional(&self, name: &str) -> String {
        match self.schema.runs.has(name) || !self.schema.is_adopted() {
            true => self.schema.runs.select("r", name),
            false => format!("x.{name}"),
        }
    }

    /// What `loaded` reads.
    pub(in crate::store) fn run_columns(&self) -> String {
        // In an owner's own table a column called `deadline` could mean anything.
        let is_ours = |name: &str| {
            name != "deadline"
                || self.schema.access.layout == Layout::Mapped && self.schema.runs.has(name)
        };
        let public = PUBLIC.map(|name| {
            self.schema.runs.select("r", if is_ours(name) { name } else { COPIED_DEADLINE })
        });
        let mut columns = public.to_vec();
        columns.extend(OPTIONAL.map(|name| self.optional(name)));
        columns.iter_mut().for_each(|column| *column = self.bounded(column));
        if self.schema.is_adopted() {
            // The triggers copy these from the owner's row.
            columns.extend(SIDE.map(|name| match name {
                "token" | "state" => self.bounded(&format!("x.{name}")),
                _ => format!("x.{name}"),
            }));
        }
        columns.join(", ")
    }

    pub(in crate::store) fn loaded(&self, cells: &[Value]) -> Loaded {
        let row = Row {
            id: RunId::new(cells[0].text().unwrap_or_default()),
            state: self.schema.state(&cells[1]),
            seq: cells[2].stored(cells[2].int().map(Seq)),
            kind: cells[3].name(Kind::from),
            progress_at: cells[4].stamp(),
            updated_at: cells[5].stamp(),
            token: cells[6].stored(cells[6].int().map(Token)),
            deadline: cells[7].stamp(),
            owner: cells[8].name(WorkerId::new),
            leased_at: cells[9].stamp(),
            queue: cells[10].name(Queue::new),
            created_at: cells[11].stamp(),
            not_before: cells[12].stamp(),
            current_tool: cells[13].name(Tool::new),
            retry_count: cells[14].int(),
        };
        let mut facts = Facts::new(row, self.schema.keeps);
        if cells[0] == Value::Null {
            facts.damage = Some(Damage::NoId);
        } else if facts.row.id.as_str().ends_with(OMITTED) {
            facts.damage = Some(Damage::HugeId);
        }
        if let Some(side) =
            cells.get(PUBLIC.len() + OPTIONAL.len()..).filter(|side| !side.is_empty())
        {
            self.add_side(&mut facts, side);
        }
        Loaded {
            facts,
            exists: true,
            key: cells[0].owned(),
            state: cells[1].owned(),
            seq: cells[2].owned(),
            token: cells[6].owned(),
        }
    }

    /// Each part counts only while the row still has the token, or the state, that it describes.
    fn add_side(&self, facts: &mut Facts, side: &[Value]) {
        let count = |cell: &Value| cell.int().and_then(|count| count.try_into().ok()).unwrap_or(0);
        let same_token = side[0].int().map(Token) == facts.row.token.valid();
        let same_state = self.schema.state(&side[1]) == facts.row.state;
        let revision = count(&side[8]);
        let is_revised = revision > 0 && side[9].text().as_deref() == Some(&revision_of(facts));
        facts.changes = RowChanges {
            token_at: side[2].time().filter(|_| same_token),
            token_seq: side[3].int().map(Seq).filter(|_| same_token),
            state_at: side[4].time().filter(|_| same_state),
            unblocked_at: side[5].time(),
            top_token: Token(side[6].int().unwrap_or(0)),
            claims: count(&side[7]),
            revision: if is_revised { revision } else { 0 },
        };
        match side[10].parsed() {
            Some(Ok(record)) => facts.record = record,
            Some(Err(error)) => facts.damage = Some(Damage::Record(error.to_string())),
            None => {}
        }
        if !same_token {
            let lacks = |name| !self.schema.runs.has(name);
            let row = &mut facts.row;
            row.owner.take_if(|_| lacks("lease_owner"));
            row.current_tool.take_if(|_| lacks("current_tool"));
            row.retry_count.take_if(|_| lacks("retry_count"));
            if lacks("leased_at") {
                row.leased_at = Default::default();
            }
            facts.owner = row.owner.clone();
        }
    }

    /// A run that has no row: one about to be enqueued, or one that its owner deleted.
    pub fn blank(&self, id: RunId) -> Result<Loaded> {
        if self.dialect().id_is(&self.schema.runs, "r", &id).1[0] == Value::Null {
            let kind = self.schema.runs.declared("run_id");
            return Err(Error::refused(format!(
                "run ids here are of type {kind}, and {id} is not one"
            ))
            .hint("write it as the database prints it"));
        }
        let top = self.first(
            "SELECT top_token FROM runwatch_runs WHERE run_id = ?1",
            &[id.as_str().into()],
            |row| row[0].int(),
        )?;
        let mut blank = self.vanished(id);
        blank.facts.damage = None;
        blank.facts.changes.top_token = Token(top.flatten().unwrap_or(0));
        Ok(blank)
    }

    fn vanished(&self, id: RunId) -> Loaded {
        let key = id.to_string().into();
        let mut facts = Facts::new(Row::blank(id), self.schema.keeps);
        facts.damage = Some(Damage::Deleted);
        Loaded {
            facts,
            exists: false,
            key,
            state: Value::Null,
            seq: Value::Null,
            token: Value::Null,
        }
    }
}

/// The token and sequence to which a fence's suffix belongs. The triggers write the same text.
pub fn revision_of(facts: &Facts) -> String {
    format!("{}:{}", facts.token(), facts.seq())
}
