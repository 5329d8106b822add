//! Examines databases. It only reads, and holds no transaction across two subjects.

use super::read::sources::Sources;
use super::read::survey::{self, ReadOptions};
use crate::decide::doctor;
use crate::decide::fleet::survey::Survey;
use crate::model::{Code, DoctorAnswer, DoctorFacts, Error, Examination, Problem, Result, Storage};
use crate::store::Store;

pub fn doctor(sources: &Sources) -> DoctorAnswer {
    let (mut reading, visits) = sources.gather(visit);
    let (mut databases, mut surveys) = (Vec::new(), Vec::new());
    for (examination, outcome) in visits {
        match outcome {
            Ok(survey) => surveys.push(survey),
            Err(error) => reading.miss(Problem::new(&examination.source, error)),
        }
        databases.push(examination);
    }
    survey::account(&mut reading, &surveys);
    DoctorAnswer { reading, databases }
}

/// What was learnt of the file and the schema is reported even where the data cannot be read.
fn visit(store: &Store) -> Result<(Examination, Result<Survey>)> {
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
        let survey = survey::whole(store, &ReadOptions::default())?;
        let evidence = DoctorFacts {
            shape,
            counts: store.read(|tx| tx.counts(tx.now()?))?,
            tokens: store.read(|tx| tx.token_history())?,
            sample: store.read(|tx| tx.newest_rows(survey.policies.base(), tx.now()?))?,
        };
        examination.checks.extend(doctor::data_checks(&evidence, &survey));
        examination.questions = doctor::questions(&storage, &evidence, &survey);
        Ok(survey)
    })();
    Ok((examination, outcome))
}
