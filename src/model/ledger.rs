//! Recovery of a mapped source's runs: what its ledger records.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Actions, Actor, Effect, EngineLookups, Label, Operation, Record, Seq, State, Stored, Time,
    Token, WorkerId,
};

/// A few columns of a run in another engine's table, compared with a saved copy to see if the engine has moved it on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EngineRow {
    pub state: Stored<State>,
    pub token: Option<Token>,
    pub leased_at: Option<Time>,
    /// The lease's owner. It is set only if there is no `leased_at`, since an engine may forget a dead worker's name.
    pub owner: Option<WorkerId>,
    /// When the run ended. It distinguishes two endings if the engine has no trace of the attempt between them.
    pub ended_at: Option<Time>,
}

/// The columns of an engine's run that change when it moves within one attempt, which [`EngineRow`] leaves out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RowProgress {
    pub seq: Option<Seq>,
    pub progress_at: Option<Time>,
    pub updated_at: Option<Time>,
}

/// What runwatch keeps in its own side database (the ledger) about another engine's run, such as a pause or effects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LedgerEntry {
    /// The engine's row after runwatch's last write. `state` and `record` apply only while the row still matches.
    pub row: EngineRow,
    /// When runwatch last changed the run's state.
    pub at: Option<Time>,
    /// UNKNOWN or PAUSED, if runwatch put the run in one of these states and the engine cannot represent it.
    pub state: Option<State>,
    /// How far the run had got, if `cancel` dismissed it. It reads as CANCELLED until it moves from there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dismissed: Option<RowProgress>,
    /// The engine's row as it was when `retry` last started the run again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retried: Option<EngineRow>,
    pub record: Record,
    pub effects: Vec<Effect>,
    /// How many of runwatch's writes have changed the run's fence.
    pub writes: u32,
    pub intent: Option<Box<UnconfirmedWrite>>,
}

impl LedgerEntry {
    /// Whether the run is held, or has an unconfirmed write or an unsettled effect. Its engine may have ended it.
    pub fn is_open(&self) -> bool {
        self.is_held() || self.effects.iter().any(Effect::is_unsettled)
    }

    fn is_held(&self) -> bool {
        self.state.is_some() || self.intent.is_some()
    }

    /// Combines two entries for one run that were written in different ledgers.
    /// A run that either holds stays held, and an effect that either has open stays open.
    pub fn merged(&self, other: &Self) -> Self {
        let prefers_other = (other.is_held(), other.at) > (self.is_held(), self.at);
        let (kept, rest) = if prefers_other { (other, self) } else { (self, other) };
        let mut merged = Self { writes: self.writes + other.writes, ..kept.clone() };
        let unconfirmed = rest.intent.iter().flat_map(|intent| &intent.then.effects);
        for effect in rest.effects.iter().chain(unconfirmed.filter(|effect| effect.is_unsettled()))
        {
            match merged.effects.iter_mut().find(|known| known.key == effect.key) {
                Some(known) if effect.is_unsettled() => known.clone_from(effect),
                Some(_) => {}
                None => merged.effects.push(effect.clone()),
            }
        }
        merged
    }
}

/// A change to an engine's run, noted in the ledger before it is sent, so that a crash midway can be resolved later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnconfirmedWrite {
    pub operation: Operation,
    pub actor: Option<Actor>,
    pub at: Time,
    pub is_command: bool,
    pub before: EngineRow,
    /// The ledger entry that applies if the write reached the engine.
    pub then: LedgerEntry,
}

/// Where an engine's tables are. An action's shell command is given this so that it reaches the same tables.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EngineAddress {
    /// The database's URL, without its password. For a file it is `sqlite:///` followed by the absolute path.
    pub url: String,
    pub schema: Option<String>,
}

/// What recovering a run of another engine needs: the engine's own row, its mapping's actions, and the ledger's entry.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EngineFacts {
    pub actions: Arc<Actions>,
    pub address: Arc<EngineAddress>,
    /// The engine's own row, before the ledger entry was applied.
    pub row: EngineRow,
    pub progress: RowProgress,
    /// The run's ledger entry as it is stored.
    pub entry: Option<Box<LedgerEntry>>,
    /// The run's state (UNKNOWN or PAUSED) comes from the ledger and not from the engine.
    pub is_held: bool,
    /// The run reads as CANCELLED only because `cancel` dismissed it in the ledger.
    pub is_dismissed: bool,
    pub lookups: Option<Box<EngineLookups>>,
    /// A sentence about the outcome of an unconfirmed write, if the entry has one.
    pub unconfirmed_note: Option<String>,
}

impl EngineFacts {
    /// Whether the engine has no way to cancel a run, so that `cancel` dismisses it in the ledger instead.
    pub fn cancel_only_dismisses(&self) -> bool {
        self.actions.cancel.is_none()
    }

    /// The newest version of the application, if the run is bound to another and that was looked up.
    pub fn newer_version(&self) -> Option<&Label> {
        self.lookups.as_ref()?.newer_version.as_ref()
    }

    /// Whether the ledger holds the run while its engine still shows it as being worked on.
    pub fn is_held_only_in_ledger(&self) -> bool {
        self.is_held && self.row.state.is_working()
    }
}
