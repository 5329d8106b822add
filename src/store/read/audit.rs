//! What became of one lease. The run's record keeps only the last, so these ask the audit log.

use crate::model::Result;
use crate::model::RunId;
use crate::model::Token;
use crate::model::WorkerId;
use crate::store::Tx;

impl Tx<'_> {
    /// The token of the newest claim that `worker` made on the run.
    pub fn last_token_of(&self, run: &RunId, worker: &WorkerId) -> Result<Option<Token>> {
        let sql = "SELECT token_after FROM runwatch_audit WHERE run_id = ?1 AND worker = ?2 \
                   AND action = 'claim' ORDER BY seq DESC, id DESC";
        let params = [run.as_str().into(), worker.as_str().into()];
        Ok(self.first(sql, &params, |row| row[0].int().map(Token))?.flatten())
    }

    /// Whether the holder of `token` released or finished the run itself.
    pub fn was_given_up(&self, run: &RunId, token: Token) -> Result<bool> {
        let sql = "SELECT 1 FROM runwatch_audit WHERE run_id = ?1 AND token_before = ?2 \
                   AND action IN ('release', 'finish')";
        Ok(self.first(sql, &[run.as_str().into(), token.0.into()], |_| ())?.is_some())
    }
}
