//! `doctor`: checks databases. It only reads, and each group of checks has its own transaction.

use super::read::sources::Sources;
use super::read::view::{self, ReadOptions};
use super::watchdog::state_db;
use crate::decide::doctor::{self, count};
use crate::decide::fleet::account;
use crate::decide::fleet::view::SourceView;
use crate::model::*;
use crate::store::{Store, Tx};

pub fn doctor(sources: &Sources) -> DoctorAnswer {
    let (in_state_dbs, notes) = state_db::undelivered(sources, None);
    let first = sources.list.found.first().map(|source| source.name.clone());
    let (mut read_status, examined) = sources.gather(move |store| {
        examine(
            store,
            if first.as_ref() == Some(&store.source().name) { &in_state_dbs } else { &[] },
        )
    });
    read_status.notes.extend(notes);
    let (mut databases, mut views) = (Vec::new(), Vec::new());
    for (report, outcome) in examined {
        match outcome {
            Ok(view) => views.push(view),
            Err(error) => read_status.add_problem(Problem::new(&report.source, error)),
        }
        databases.push(report);
    }
    account::for_fleet(&mut read_status, &views);
    DoctorAnswer { read_status, databases }
}

/// Checks one database. The storage and schema checks are returned even if its data is unreadable. `in_state_dbs`
/// are the undelivered notices that no source stores, which are reported with the first source.
fn examine(
    store: &Store,
    in_state_dbs: &[Undelivered],
) -> Result<(DoctorReport, Result<SourceView>)> {
    let (source, capabilities) = (store.source(), store.capabilities());
    let storage = store.storage()?;
    let schema = store.read(|tx| tx.schema_facts())?;
    let mut checks = doctor::storage_checks(&storage, capabilities);
    checks.push(doctor::schema_check(&schema, source, capabilities));
    let (source, access) = (source.name.clone(), capabilities.writes);
    let mut report = DoctorReport { source, access, checks, questions: Vec::new() };
    let outcome = (|| {
        if matches!(&storage, Storage::File(file) if file.damage.any()) {
            let message = "the file is damaged, so its data was not judged";
            return Err(Error::new(Code::Damaged, message));
        }
        let mut view = view::whole(store, &ReadOptions::default())?;
        // The other checks would be about the database in memory, and not about the source.
        if capabilities.is_imported() {
            return Ok(view);
        }
        view.undelivered.extend_from_slice(in_state_dbs);
        let facts = DoctorFacts {
            schema,
            counts: store.read(row_counts)?,
            tokens: store.read(token_history)?,
            sample: store.read(|tx| {
                let (events, beats) = (tx.sample_events()?, tx.sample_beats()?);
                Ok(count::sample(events, &beats, view.policies.base(), tx.now()?))
            })?,
        };
        report.checks.extend(doctor::data_checks(&facts, &view));
        report.questions = doctor::questions(&storage, &facts, &view);
        Ok(view)
    })();
    Ok((report, outcome))
}

fn row_counts(tx: &Tx) -> Result<RowCounts> {
    let duplicate_ids = tx.duplicate_ids()?.iter().collect();
    let (mut counts, now) = (RowCounts { duplicate_ids, ..RowCounts::default() }, tx.now()?);
    tx.each_run(|run| count::run(&mut counts, &run, now)).map(|()| counts)
}

fn token_history(tx: &Tx) -> Result<TokenHistory> {
    let mut tokens = TokenHistory::default();
    if tx.capabilities().has_audit_log {
        tx.each_change(&count::ACTIONS, |id, action, sides| {
            count::change(&mut tokens, id, action, sides)
        })?;
        for [id, from, to] in tx.below_top_token()? {
            tokens.went_back.add(format_args!("{id} ({from} to {to})"));
        }
    }
    Ok(tokens)
}
