//! The fence, which makes a write fail if the run changed after the operator looked at it.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Seq, Token};

/// The version of a run that an operator saw. A write with `--expect` fails if the run has changed since. It is written
/// `TOKEN:SEQ`, or `TOKEN:SEQ.N` after N other changes that could affect a decision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, JsonSchema)]
#[schemars(with = "String")]
pub struct Fence {
    pub token: Token,
    pub seq: Seq,
    pub revision: u32,
}

impl fmt::Display for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.token, self.seq)?;
        if self.revision > 0 {
            write!(f, ".{}", self.revision)?;
        }
        Ok(())
    }
}

impl FromStr for Fence {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (token, rest) = text.trim().split_once(':')?;
            let (seq, revision) = rest.split_once('.').unwrap_or((rest, "0"));
            let (token, seq) = (token.parse().ok()?, seq.parse().ok()?);
            Some(Self { token, seq, revision: revision.parse().ok()? })
        };
        let expected = "expected the fence that `runwatch status RUN` prints, such as 42:17";
        parse().ok_or_else(|| expected.to_owned())
    }
}

impl Serialize for Fence {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
