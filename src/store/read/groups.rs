//! Reads the newest finished runs of given queues and job types, by the cheapest way that the source allows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::keyed::TAIL;
use crate::model::*;
use crate::store::driver::more_while;
use crate::store::driver::value::Value;
use crate::store::schema::columns::ROW_ID;
use crate::store::schema::mapped;
use crate::store::sql_text::marks;
use crate::store::tx::Tx;

/// The search of a mapping's `recent` runs gives way to a scan once this many in a row belonged to no wanted group.
const MISSES_BEFORE_SCAN: usize = 2000;
/// The same, where the mapping's `of_type` query takes the place of that scan.
const MISSES_BEFORE_LOOKUP: usize = TAIL;
/// How many rows one statement scans where it keeps the engine from writing. That takes about 10 ms.
const ROWS_PER_SCAN: i64 = 50_000;
/// A table whose rowids are far apart is scanned in no more parts than this.
const MOST_SCANS: i64 = 1000;
/// A scan starts again without the groups that are full, once it has fetched this many rows that it had no use for.
const MOST_WASTED: usize = 10_000;

/// The newest finished runs of each queue or job type that was asked for, newest first.
type EndedByGroup = BTreeMap<RunGroup, Vec<FinishedRun>>;

/// Says whether the runs that were found of one group, newest first, are enough for the caller.
type IsEnough<'a> = &'a dyn Fn(&RunGroup, &[FinishedRun]) -> bool;

/// A search for the newest finished runs of some groups, all of which are told apart by one column.
struct GroupSearch<'a> {
    tx: &'a Tx<'a>,
    /// `queue` or `job_type`.
    column: &'static str,
    /// An SQL condition on the run's state.
    has_state: String,
    most: usize,
    is_enough: IsEnough<'a>,
    found: EndedByGroup,
}

impl Tx<'_> {
    /// The newest `most` runs of each group whose state `fits`. With `until`, only those that had ended by then.
    /// A group may get fewer once `is_enough` says so.
    pub fn ended_in(
        &self,
        groups: &BTreeSet<RunGroup>,
        fits: fn(State) -> bool,
        most: usize,
        until: Option<Time>,
        is_enough: IsEnough,
    ) -> Result<EndedByGroup> {
        let (queues, types): (Vec<_>, Vec<_>) =
            groups.iter().partition(|group| matches!(group, RunGroup::Queue(_)));
        let mut all = EndedByGroup::new();
        for (column, groups) in [("queue", queues), ("job_type", types)] {
            for groups in groups.chunks(self.driver.batch()) {
                let found =
                    groups.iter().map(|group| (RunGroup::clone(group), Vec::new())).collect();
                let mut search = GroupSearch {
                    tx: self,
                    column,
                    has_state: self.state_is(fits),
                    most,
                    is_enough,
                    found,
                };
                match until {
                    Some(until) => search.scan_until(until)?,
                    None => search.run()?,
                }
                all.append(&mut search.found);
            }
        }
        all.values_mut().for_each(|runs| keep_newest(runs, most));
        Ok(all)
    }
}

/// Keeps the `most` runs that ended last, newest first.
pub fn keep_newest(runs: &mut Vec<FinishedRun>, most: usize) {
    runs.sort_by_key(|run| Reverse(run.at));
    runs.truncate(most);
}

impl<'a> GroupSearch<'a> {
    fn run(&mut self) -> Result<()> {
        let (tx, schema) = (self.tx, self.tx.schema);
        match tx.dialect().newest_first(&schema.runs, "r", "updated_at") {
            // The index knows only the usual names of states.
            Some(order)
                if schema.indexed_when_ended.contains(&self.column) && schema.states.is_empty() =>
            {
                self.look_up_each(&order)
            }
            Some(order) => self.scan_in_order(&order),
            None if self.column == "job_type" && mapped::is_of_type_limited(&schema.mapping) => {
                self.read_listed()
            }
            None if tx.has_recent() && self.search_recent()? => Ok(()),
            None => self.rank_all(),
        }
    }

    /// The group of `run` and the runs found so far for it, if that group is wanted.
    fn group_of(&mut self, run: &FinishedRun) -> Option<(RunGroup, &mut Vec<FinishedRun>)> {
        let group = run.groups().find(|group| self.found.contains_key(group))?;
        self.found.get_mut(&group).map(|runs| (group, runs))
    }

    /// Keeps `run` if its group is wanted. Returns whether that group was short of runs.
    fn add(&mut self, run: FinishedRun) -> bool {
        let is_full = self.is_full();
        self.group_of(&run).is_some_and(|(group, runs)| {
            let was_short = !is_full(&group, runs);
            runs.push(run);
            was_short
        })
    }

    /// Tells whether the runs that were found of one group are all that it needs.
    fn is_full(&self) -> impl Fn(&RunGroup, &[FinishedRun]) -> bool + use<'a> {
        let (most, is_enough) = (self.most, self.is_enough);
        move |group, runs| runs.len() >= most || is_enough(group, runs)
    }

    /// Forgets the runs of the groups that are not full, and returns the `condition` for them.
    fn start_over(&mut self) -> Option<(String, Vec<Value<'static>>)> {
        let is_full = self.is_full();
        let short = self.found.iter_mut().filter(|(group, runs)| !is_full(group, runs));
        short.for_each(|(_, runs)| runs.clear());
        self.condition(1)
    }

    /// A condition that selects the groups that are not full, with parameters from `?first`. `None` if all are full.
    fn condition(&self, first: usize) -> Option<(String, Vec<Value<'static>>)> {
        let (mut names, mut wants_unnamed, is_full) = (Vec::new(), false, self.is_full());
        for (group, _) in self.found.iter().filter(|(group, runs)| !is_full(group, runs)) {
            names.extend(group.name().map(|name| Value::from(name.to_owned())));
            wants_unnamed |= group.name().is_none();
        }
        let column = self.expression();
        let named =
            (!names.is_empty()).then(|| format!("{column} IN ({})", marks(first, names.len())));
        let unnamed = wants_unnamed.then(|| format!("coalesce({column}, '') = ''"));
        let is_wanted = named.into_iter().chain(unnamed).reduce(|a, b| format!("{a} OR {b}"))?;
        Some((format!("({is_wanted}) AND {}", self.has_state), names))
    }

    fn expression(&self) -> String {
        let tx = self.tx;
        let column = if self.column == "queue" {
            tx.optional("queue")
        } else {
            tx.schema.runs.select("r", self.column)
        };
        tx.dialect().beside_text(&column)
    }

    fn look_up_each(&mut self, order: &str) -> Result<()> {
        let (tx, column, rest) = (self.tx, self.column, format!("{order} LIMIT {}", self.most));
        let has_ended = tx.dialect().has_ended(&tx.schema.runs, "r.");
        let [named, unnamed] = ["= ?1", "IS NULL"].map(|test| {
            tx.select_ended(
                &format!("r.{column} {test} AND {has_ended} AND {}", self.has_state),
                &rest,
            )
        });
        for (group, runs) in &mut self.found {
            let sql = if group.name().is_some() { &named } else { &unnamed };
            tx.driver.scan(sql, group.name().map(Value::from).as_slice(), |row| {
                runs.extend(tx.finished_run(row));
                more_while(!(self.is_enough)(group, runs))
            })?;
        }
        Ok(())
    }

    fn scan_in_order(&mut self, order: &str) -> Result<()> {
        let (tx, is_full) = (self.tx, self.is_full());
        while let Some((condition, params)) = self.start_over() {
            let mut unfilled = self.found.values().filter(|runs| runs.is_empty()).count();
            let (mut wasted, before) = (0, unfilled);
            let mut is_cut = false;
            tx.driver.scan(&tx.select_ended(&condition, order), &params, |row| {
                if let Some(run) = tx.finished_run(row) {
                    match self.group_of(&run).filter(|(group, runs)| !is_full(group, runs)) {
                        Some((group, runs)) => {
                            runs.push(run);
                            unfilled -= usize::from(is_full(&group, runs));
                        }
                        None => wasted += 1,
                    }
                }
                is_cut = unfilled == 0 || (wasted > MOST_WASTED && unfilled < before);
                more_while(!is_cut)
            })?;
            if !is_cut {
                break;
            }
        }
        Ok(())
    }

    /// Reads the runs that `of_type` lists for each job type, where that query leaves out all but the newest.
    fn read_listed(&mut self) -> Result<()> {
        let (tx, mut keys) = (self.tx, Vec::new());
        let Some(listed) = self.of_type() else { return Ok(()) };
        let sql = format!("SELECT * FROM {listed} listed");
        for name in self.found.keys().filter_map(RunGroup::name) {
            keys.extend(tx.driver.all(&sql, &[name.into()], |[key]| key.owned())?);
        }
        // A run may be a candidate for several types.
        let mut seen = HashSet::new();
        keys.retain(|key| seen.insert(key.string()));
        tx.by_keys(&keys, &mut |chosen, keys| {
            let condition = format!("{chosen} AND {}", self.has_state);
            tx.ended_where(&condition, keys, "", &mut |run| _ = self.add(run)).map(|_| true)
        })
        .map(drop)
    }

    /// Searches the runs that ended most recently, while that pays. Returns true if it met all finished runs.
    fn search_recent(&mut self) -> Result<bool> {
        let (tx, mut misses) = (self.tx, 0);
        let most_misses =
            if self.of_type().is_some() { MISSES_BEFORE_LOOKUP } else { MISSES_BEFORE_SCAN };
        tx.by_recent_keys(None, &mut |chosen, keys| {
            let Some((wanted, names)) = self.condition(keys.len() + 1) else { return Ok(false) };
            // Naming the groups spares the database a mapping's costly columns, if it can bind so many names.
            let (wanted, params) = match keys.len() + names.len() <= 2 * tx.driver.batch() {
                true => (wanted, [keys, &names].concat()),
                false => (self.has_state.clone(), keys.to_vec()),
            };
            let mut runs = Vec::new();
            tx.ended_where(&format!("{chosen} AND {wanted}"), &params, "", &mut |run| {
                runs.push(run)
            })?;
            keep_newest(&mut runs, usize::MAX);
            misses += keys.len();
            for run in runs {
                misses = if self.add(run) { 0 } else { misses };
            }
            Ok(misses < most_misses)
        })
    }

    /// Has the database rank the runs of the groups that are not full. It scans all runs, unless the column has an
    /// index or the mapping has an `of_type` query.
    fn rank_all(&mut self) -> Result<()> {
        let Some((condition, names)) = self.start_over() else { return Ok(()) };
        let Some(keys) = self.of_type() else {
            let parts = self.parts_of_scan()?.into_iter();
            return parts
                .map(|part| format!("{part} AND {condition}"))
                .try_for_each(|condition| self.rank(&condition, &names));
        };
        let (key, column) = (self.tx.key(), self.expression());
        let condition = format!("r.{key} IN {keys} AND {column} = ?1 AND {}", self.has_state);
        names.chunks(1).try_for_each(|name| self.rank(&condition, name))
    }

    /// The query for the keys of the job type `?1`, if job types are searched for and the mapping has one.
    fn of_type(&self) -> Option<String> {
        mapped::of_type(&self.tx.schema.mapping, "?1", self.most)
            .filter(|_| self.column == "job_type")
    }

    /// Conditions that split the runs into parts, so that the engine can write between the scans of two.
    fn parts_of_scan(&self) -> Result<Vec<String>> {
        let (driver, runs) = (self.tx.driver, &self.tx.schema.runs);
        let whole = vec!["1 = 1".to_owned()];
        if !runs.has(ROW_ID) || !driver.reads_block_writers()? {
            return Ok(whole);
        }
        let sql = format!("SELECT max(r.{ROW_ID}) FROM {} r", runs.relation);
        let Some(last) = driver.first(&sql, &[], |[last]| last.int())? else { return Ok(whole) };
        let rows = ROWS_PER_SCAN.max(last / MOST_SCANS);
        let part = |index: i64| match index * rows {
            0 => format!("r.{ROW_ID} < {rows}"),
            first => format!("r.{ROW_ID} BETWEEN {first} AND {}", first.saturating_add(rows - 1)),
        };
        Ok((0..=last.max(0) / rows).map(part).collect())
    }

    fn rank(&mut self, condition: &str, params: &[Value]) -> Result<()> {
        let (tx, column, most) = (self.tx, self.expression(), self.most);
        let (key, from) = (tx.key(), tx.tracked_from());
        let is_newest = format!(
            "r.{key} IN (SELECT k FROM (SELECT r.{key} AS k, \
             row_number() OVER (PARTITION BY {column} ORDER BY r.updated_at DESC NULLS LAST) AS n \
             FROM {from} WHERE {condition}) ranked WHERE n <= {most})"
        );
        tx.ended_where(&is_newest, params, "", &mut |run| _ = self.add(run)).map(drop)
    }

    /// At a past moment any run may be among the newest, so all are read.
    fn scan_until(&mut self, until: Time) -> Result<()> {
        let Some((condition, params)) = self.start_over() else { return Ok(()) };
        let (tx, most) = (self.tx, self.most);
        let mut keep = |run: FinishedRun| {
            if let Some((_, runs)) = self.group_of(&run).filter(|_| run.at <= Some(until)) {
                runs.push(run);
                if runs.len() > 2 * most {
                    keep_newest(runs, most);
                }
            }
        };
        tx.ended_where(&condition, &params, "", &mut keep).map(drop)
    }
}
