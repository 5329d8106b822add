//! Reads the log of a mapped source, which numbers a run's events itself and may give a step in
//! several columns.

use std::collections::HashMap;

use super::runs::LoadedRun;
use crate::model::*;
use crate::store::driver::decode;
use crate::store::driver::value::Value;
use crate::store::schema::Schema;
use crate::store::schema::columns::{LogCells, StepCells};
use crate::store::schema::table::Table;
use crate::store::sql_text::marks;
use crate::store::tx::Tx;

/// Room for the names and punctuation that joining a step's parts adds.
const NAMES_BYTES: usize = 64;

impl Tx<'_> {
    /// Splits `runs` into batches, each with a condition that selects its events and the keys to
    /// bind. An IN list can use an index inside the mapping's query, and a join cannot.
    pub(super) fn batches<'a>(
        &self,
        log: &Table,
        runs: &'a [LoadedRun],
    ) -> impl Iterator<Item = (&'a [LoadedRun], String, Vec<Value<'a>>)> {
        // With an index, one run to a statement costs no more, and holds SQLite's lock least.
        let is_one_by_one = self.schema.mapping.live.is_some()
            && self.driver.reads_block_writers().unwrap_or(false);
        runs.chunks(if is_one_by_one { 1 } else { self.driver.batch() }).map(move |runs| {
            let key = |run: &'a LoadedRun| {
                let can_hold = self.dialect().can_hold(log, &run.facts.row.id);
                if can_hold { run.guard.key.borrowed() } else { Value::Null }
            };
            let chosen = format!("p.run_id IN ({})", marks(1, runs.len()));
            (runs, chosen, runs.iter().map(key).collect())
        })
    }

    /// Gives each run whose row has no sequence number that of its newest event.
    pub(super) fn add_heads(&self, runs: &mut [LoadedRun]) -> Result<()> {
        let lacks = |run: &LoadedRun| run.facts.row.seq.is_missing();
        let is_needed = self.schema.is_mapped() && runs.iter().any(lacks);
        let Some(log) = self.schema.log.as_ref().filter(|_| is_needed) else { return Ok(()) };
        let mut heads = HashMap::new();
        for (_, chosen, keys) in self.batches(log, runs) {
            let sql = format!(
                "SELECT p.run_id, max(p.progress_seq) FROM {} p WHERE {chosen} GROUP BY p.run_id",
                log.relation
            );
            self.driver.all(&sql, &keys, |[id, head]| heads.insert(id.string(), head.count()))?;
        }
        for row in runs.iter_mut().filter(|run| lacks(run)).map(|run| &mut run.facts.row) {
            row.seq = Stored::Valid(Seq(heads.get(row.id.as_str()).copied().unwrap_or(0)));
        }
        Ok(())
    }
}

impl Schema {
    /// Whether the log has any of [`StepCells`].
    pub(super) fn has_step_parts(&self) -> bool {
        let has_part = |log: &Table| StepCells::NAMES.iter().any(|name| log.has(name));
        self.is_mapped() && self.log.as_ref().is_some_and(has_part)
    }

    /// An event's detail, with the step's name, input, output and error added as members.
    pub(super) fn joined_detail(&self, cells: &LogCells, parts: &StepCells) -> Option<Detail> {
        let content = |cell| decode::json_without(cell, &self.mapping.ignore_paths);
        let (input, output) = (content(&parts.input), content(&parts.output));
        // Two calls of which only the name is known may well have done different things.
        let is_compared_by_parts =
            self.log.iter().any(|log| log.has("output")) || cells.detail_json == Value::Null;
        let is_bare = input.is_none() && output.is_none() && is_compared_by_parts;
        let parts = [
            ("step", parts.step.name(|name| Detail::of(&name))),
            ("input", input),
            ("output", output),
            ("error", decode::text(&parts.error).map(|error| Detail::of(&error))),
            ("number", cells.progress_seq.int().filter(|_| is_bare).map(|seq| Detail::of(&seq))),
        ];
        let own = decode::json(&cells.detail_json);
        let given =
            || parts.iter().filter_map(|(name, part)| Some((*name, part.as_ref()?.as_json())));
        let size: usize = given()
            .map(|(_, json)| json.len())
            .chain(own.iter().map(|it| it.as_json().len()))
            .sum();
        let mut joined = String::with_capacity(size + NAMES_BYTES);
        joined.push('{');
        let mut add = |quoted: &str, json: &str| {
            let comma = if joined.len() > 1 { "," } else { "" };
            joined.extend([comma, quoted, ":", json]);
        };
        given().for_each(|(name, json)| add(&json_quoted(name), json));
        match own.as_ref().map(Detail::as_json) {
            Some(own) if own.starts_with('{') => each_json_member(own, |name, json| {
                if let Some(name) = name.filter(|name| given().all(|(part, _)| part != name)) {
                    add(&json_quoted(&name), json);
                }
            }),
            Some(own) => add("\"detail\"", own),
            None => {}
        }
        joined.push('}');
        Some(Detail::from_json(joined))
    }
}
