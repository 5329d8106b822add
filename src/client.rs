//! The public Rust client. It has its own types, so the model can change without breaking callers.

mod error;
mod lease;
mod values;

use std::ffi::OsStr;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use self::error::{CallError, Error, ErrorKind};
use self::lease::lock;
pub use self::lease::{Lease, Progress};
pub use self::values::Phase;
use self::values::{parse_arg, span};
use crate::host::{clock, process};
use crate::model::{self, Code, RunId, Source};
use crate::ops;
use crate::ops::worker::{BeatingLease, ClaimRequest, Connection, HeartbeatThread, command};
use crate::store::InitOptions;

/// Creates a run database, or adopts a plain one, as `runwatch init` does. Safe to repeat.
pub fn init(database: impl AsRef<OsStr>) -> Result<(), Error> {
    let source = source(database.as_ref())?;
    ops::init::init(&source, InitOptions::default(), &clock::clock()).map(drop).map_err(Error::of)
}

/// Claims runs from one database, under one name.
///
/// However many leases it holds, it uses two connections: one for their heartbeats, and one on
/// which their writes take turns. For writes in parallel, connect several workers.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let database = folder.path().join("runs.db");
/// # runwatch::init(&database)?;
/// let mut worker = runwatch::Worker::connect(&database, "w1")?.queue("pages")?.retry_safe(true);
/// assert!(worker.claim()?.is_none(), "nothing is queued");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Worker {
    db: Arc<Mutex<Connection>>,
    heartbeats: HeartbeatThread,
    request: ClaimRequest,
}

impl Worker {
    /// Opens `database`, a path or a `postgres://` URL. It never creates one.
    pub fn connect(database: impl AsRef<OsStr>, name: &str) -> Result<Self, Error> {
        let request = ClaimRequest::new(parse_arg(name)?);
        let mut source = source(database.as_ref())?;
        // Make the path absolute: the heartbeat thread connects later, perhaps after a chdir.
        source.location = self::source(&command::address(&source).map_err(Error::of)?)?.location;
        let mut db = Connection::new(source, &clock::clock());
        db.with(|_| Ok(())).map_err(Error::of)?;
        let db = Arc::new(Mutex::new(db));
        Ok(Self { db, heartbeats: HeartbeatThread::default(), request })
    }

    /// Claims from this queue only, and puts the runs that it enqueues there.
    pub fn queue(mut self, queue: &str) -> Result<Self, Error> {
        self.request.queue = Some(parse_arg(queue)?);
        Ok(self)
    }

    /// Makes the runs that it enqueues subruns of `run`.
    pub fn parent(mut self, run: &str) -> Result<Self, Error> {
        self.request.parent = Some(parse_arg(run)?);
        Ok(self)
    }

    /// Sets the phase in which a run's first claim starts. The default is [`Phase::Executing`].
    #[must_use]
    pub fn first_phase(mut self, phase: Phase) -> Self {
        self.request.first_phase = phase.to_model();
        self
    }

    /// Vouches that the work may be interrupted and done again without harm.
    #[must_use]
    pub fn retry_safe(mut self, retry_safe: bool) -> Self {
        self.request.retry_safe = retry_safe;
        self
    }

    /// Sets the heartbeat interval, at least 10 ms. The default is the policy's `beat_every`.
    #[must_use]
    pub fn beat_every(mut self, interval: Duration) -> Self {
        self.request.beat_every = Some(span(interval.max(Duration::from_millis(10))));
        self
    }

    /// Claims the next run that is due, if there is one.
    pub fn claim(&mut self) -> Result<Option<Lease>, Error> {
        match self.take(None) {
            Ok(lease) => Ok(Some(lease)),
            Err(error) if error.code == Code::NothingToClaim => Ok(None),
            Err(error) => Err(Error::of(error)),
        }
    }

    /// Claims this run, and first enqueues it if it does not exist.
    pub fn claim_run(&mut self, run: &str) -> Result<Lease, Error> {
        self.take(Some(parse_arg(run)?)).map_err(Error::of)
    }

    fn take(&mut self, run: Option<RunId>) -> model::Result<Lease> {
        let client = Some(process::identify(std::process::id() as i32));
        let request = ClaimRequest { run, client, ..self.request.clone() };
        let (beating, answer) =
            BeatingLease::claim(&mut lock(&self.db), &mut self.heartbeats, &request)?;
        Ok(Lease { beating, db: self.db.clone(), payload: answer.payload })
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.request.worker.as_str();
        f.debug_struct("Worker").field("name", &name).finish_non_exhaustive()
    }
}

fn source(database: &OsStr) -> Result<Source, Error> {
    let text = database.to_str().ok_or_else(|| Error::invalid("the database's path is not UTF-8"));
    text.map(Source::at)
}
