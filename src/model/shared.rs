//! Copy-on-write parts of a run's facts, so that a large fleet fits in memory.

use std::ops::Deref;
use std::sync::Arc;

/// A copy-on-write pointer that saves memory in a large fleet, as runs share one blank value, such as an empty list.
#[derive(Clone, Debug, PartialEq)]
pub struct Shared<T>(Arc<T>);

impl<T> From<T> for Shared<T> {
    fn from(part: T) -> Self {
        Self(Arc::new(part))
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Clone> Shared<T> {
    /// Gives the value to be changed, after copying it if another run shares it.
    pub fn to_mut(&mut self) -> &mut T {
        Arc::make_mut(&mut self.0)
    }
}

/// Implements `Default` so that all runs share one empty value of each type. It is a macro because
/// a `static` cannot be generic.
macro_rules! shared_default {
    ($($part:ty),*) => {$(
        impl Default for Shared<$part> {
            fn default() -> Self {
                static BLANK: std::sync::OnceLock<Shared<$part>> = std::sync::OnceLock::new();
                BLANK.get_or_init(|| <$part>::default().into()).clone()
            }
        }
    )*};
}
pub(super) use shared_default;
