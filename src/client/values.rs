//! Converts the values that callers give to the model's types.

use std::str::FromStr;
use std::time::Duration;

use super::error::Error;
use crate::model::{self, Span};

/// A working state of a run. Each accepts its own kinds of [`Progress`](crate::Progress).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// Deciding what to do.
    Planning,
    /// Carrying out the plan.
    Executing,
    /// Checking what was done.
    Verifying,
}

impl Phase {
    pub(super) fn to_model(self) -> model::Phase {
        match self {
            Self::Planning => model::Phase::Planning,
            Self::Executing => model::Phase::Executing,
            Self::Verifying => model::Phase::Verifying,
        }
    }
}

pub(super) fn parse_arg<T: FromStr<Err = String>>(text: &str) -> Result<T, Error> {
    text.parse().map_err(Error::invalid)
}

pub(super) fn span(duration: Duration) -> Span {
    Span::from_seconds(duration.as_secs_f64())
}
