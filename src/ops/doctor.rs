//! Examines databases. It only reads, and holds no transaction across two subjects.

use super::read::sources::Sources;
use super::read::survey::{self, ReadOptions};
use super::watchdog::ledgers;
use crate::decide::doctor::{self, count};
use crate::decide::fleet::account;
use crate::decide::fleet::survey::Survey;
use crate::model::*;
use crate::store::{Store, Tx};

pub fn doctor(sources: &Sources) -> DoctorAnswer {
    let (apart, notes) = ledgers::backlog_apart(sources, None);
    let first = sources.list.found.first().map(|source| source.name.clone());
    let (mut reading, visits) = sources.gather(move |store| {
        visit(store, if first.as_ref() == Some(&store.source().name) { &apart } else { &[] })
    });
    reading.notes.extend(notes);
    let (mut databases, mut surveys) = (Vec::new(), Vec::new());
    for (examination, outcome) in visits {
        match outcome {
            Ok(survey) => surveys.push(survey),
            Err(error) => reading.miss(Problem::new(&examination.source, error)),
        }
        databases.push(examination);
    }
    account::for_fleet(&mut reading, &surveys);
    DoctorAnswer { reading, databases }
}

/// What was learnt of the file and the schema is reported even where the data cannot be read.
fn visit(store: &Store, apart: &[Undelivered]) -> Result<(Examination, Result<Survey>)> {
    let (source, access) = (store.source(), store.access());
    let storage = store.storage()?;
    let shape = store.read(|tx| tx.shape())?;
    let mut checks = doctor::storage_checks(&storage, access);
    checks.push(doctor::schema_check(&shape, source, access));
    let mut examination = Examination {
        source: source.name.clone(),
        access: access.word(),
        checks,
        questions: Vec::new(),
    };
    let outcome = (|| {
        if matches!(&storage, Storage::File(file) if file.damage.any()) {
            return Err(Error::new(
                Code::Damaged,
                "the file is damaged, so its data was not judged",
            ));
        }
        let mut survey = survey::whole(store, &ReadOptions::default())?;
        survey.undelivered.extend_from_slice(apart);
        let evidence = DoctorFacts {
            shape,
            counts: store.read(row_counts)?,
            tokens: store.read(token_history)?,
            sample: store.read(|tx| {
                let (events, beats) = (tx.sample_events()?, tx.sample_beats()?);
                Ok(count::sample(events, &beats, survey.policies.base(), tx.now()?))
            })?,
        };
        examination.checks.extend(doctor::data_checks(&evidence, &survey));
        examination.questions = doctor::questions(&storage, &evidence, &survey);
        Ok(survey)
    })();
    Ok((examination, outcome))
}

fn row_counts(tx: &Tx) -> Result<RowCounts> {
    let (mut counts, now) =
        (RowCounts { twins: tx.twins()?.iter().collect(), ..RowCounts::default() }, tx.now()?);
    tx.each_run(|run| count::run(&mut counts, &run, now)).map(|()| counts)
}

fn token_history(tx: &Tx) -> Result<TokenHistory> {
    let mut tokens = TokenHistory::default();
    if tx.access().is_adopted() {
        tx.each_change(&count::ACTIONS, |id, action, sides| {
            count::change(&mut tokens, id, action, sides)
        })?;
        for [id, from, to] in tx.below_top_token()? {
            tokens.went_back.add(format_args!("{id} ({from} to {to})"));
        }
    }
    Ok(tokens)
}
