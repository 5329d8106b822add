//! Loads what agents add to a run: the status of the session that works on it, what only a transcript shows,
//! and the tokens that it has spent.

use super::facts::{LoadPurpose, Loader};
use super::transcript::{SessionFiles, TranscriptQuery};
use crate::decide::run::tokens::TokenSum;
use crate::decide::run::{session, session_status};
use crate::decide::session::look_back::Extent;
use crate::decide::session::unreported;
use crate::host::transcripts;
use crate::model::*;
use crate::store::LoadedRun;

impl Loader<'_> {
    /// The status of the newest run of the session `id`. `None` if there is no such session.
    pub fn session_status(&self, id: &RunId) -> Result<Option<SessionStatus>> {
        let mut parts = 1;
        while self.tx.row_or_pruned(&session::run_id(id.as_str(), parts + 1))?.is_some() {
            parts += 1;
        }
        // At a past moment, the newest parts may not have begun.
        for part in (1..=parts).rev() {
            let id = session::run_id(id.as_str(), part);
            if let Some(LoadedRun { facts, .. }) = self.by_itself(&id, LoadPurpose::Verdict)? {
                return Ok(session_status::of(&facts, self.now, &self.policies.of(&facts.row)));
            }
        }
        Ok(None)
    }

    /// `is_alone` says that only this run will be shown.
    pub(super) fn add_session_status(&self, facts: &mut Facts, is_alone: bool) -> Result<()> {
        if let Some(id) = session_status::wanted(facts, is_alone) {
            let status = self.session_status(&id)?.filter(|status| status.run_id != facts.row.id);
            facts.session_status = status.map(Box::new);
        }
        Ok(())
    }

    /// Adds what a hooked session's own files show, and its agent sent no event for.
    pub(super) fn add_unreported(&self, facts: &mut Facts) {
        let is_now = !self.is_past && !self.tx.capabilities().is_snapshot();
        let Some(session) = unreported::doubtful(facts).filter(|_| is_now) else { return };
        let Some(files) = SessionFiles::of(session) else { return };
        let policy = &self.policies.of(&facts.row);
        let query = TranscriptQuery::new(Extent::LastCall, self.now, policy);
        let (events, status) = (files.read_main(query).events, transcripts::status(session));
        unreported::add(facts, &events, status, policy);
    }

    pub fn add_tokens(&self, run: &mut LoadedRun) -> Result<()> {
        let policy = self.policies.of(&run.facts.row);
        let Some(mut sum) = TokenSum::if_needed(&run.facts, self.now, &policy) else {
            return Ok(());
        };
        if let Some(head) = run.facts.log.head {
            self.tx.events(run, Some(head), |event| sum.add(event.as_ref()))?;
        }
        sum.store(&mut run.facts);
        Ok(())
    }
}
