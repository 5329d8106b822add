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
    let (apart, notes) = state_db::undelivered(sources, None);
    let first = sources.list.found.first().map(|source| source.name.clone());
    let (mut read_status, examined) = sources.gather(move |store| {
        examine(store, if first.as_ref() == Some(&store.source().name) { &apart } else { &[] })
    });
    read_status.notes.extend(notes);
    let (mut databases, mut views) = (Vec::new(), Vec::new());
    for (examination, outcome) in examined {
        match outcome {
            Ok(view) => views.push(view),
            Err(error) => read_status.add_problem(Problem::new(&examination.source, error)),
        }
        databases.push(examination);
    }
    account::for_fleet(&mut read_status, &views);
    DoctorAnswer { read_status, databases }
}

/// Checks one database. The storage and schema checks are returned even if its data is unreadable.
fn examine(store: &Store, apart: &[Undelivered]) -> Result<(DoctorReport, Result<SourceView>)> {
    let (source, capabilities) = (store.source(), store.capabilities());
    let storage = store.storage()?;
    let schema = store.read(|tx| tx.schema_facts())?;
    let mut checks = doctor::storage_checks(&storage, capabilities);
    checks.push(doctor::schema_check(&schema, source, capabilities));
    let (source, access) = (source.name.clone(), capabilities.writes);
    let mut examination = DoctorReport { source, access, checks, questions: Vec::new() };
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
        view.undelivered.extend_from_slice(apart);
        let evidence = DoctorFacts {
            schema,
            counts: store.read(row_counts)?,
            tokens: store.read(token_history)?,
            sample: store.read(|tx| {
                let (events, beats) = (tx.sample_events()?, tx.sample_beats()?);
                Ok(count::sample(events, &beats, view.policies.base(), tx.now()?))
            })?,
        };
        examination.checks.extend(doctor::data_checks(&evidence, &view));
        examination.questions = doctor::questions(&storage, &evidence, &view);
        Ok(view)
    })();
    Ok((examination, outcome))
}

fn row_counts(tx: &Tx) -> Result<RowCounts> {
    let (mut counts, now) = (
        RowCounts { duplicate_ids: tx.duplicate_ids()?.iter().collect(), ..RowCounts::default() },
        tx.now()?,
    );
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
