//! The connection that a worker shares with its leases.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::ops::worker::Link;

#[derive(Clone)]
pub(super) struct SharedLink(Arc<Mutex<Link>>);

impl SharedLink {
    pub fn new(link: Link) -> Self {
        Self(Arc::new(Mutex::new(link)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Link> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
