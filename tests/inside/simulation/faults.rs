//! A driver that fails on cue. Once it has taken over, the store opens every SQLite file through it.
//!
//! Reads run on threads of their own, so the cue belongs to the process. The simulation has a
//! process to itself.

use runwatch::inside::store::driver::postgres::Postgres;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock};

use runwatch::inside::model::*;
use runwatch::inside::store::Intent;
use runwatch::inside::store::OPEN_FILE;
use runwatch::inside::store::driver::sqlite::Sqlite;
use runwatch::inside::store::driver::value::Value;
use runwatch::inside::store::driver::{Dialect, Driver, Flow, Rows};
use runwatch::inside::store::schema::table::Table;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// After this many calls, one fails.
    Call(u32),
    /// After this many calls all fail, which to the database is also how a crash looks.
    Outage(u32),
    /// After this many writes, one is committed and reported as failed.
    LostAnswer(u32),
}

#[derive(Default)]
pub struct Cue {
    pub fault: Option<Fault>,
    pub has_fired: bool,
    /// Called once, with no lock held, after this many writes and before the next.
    pub interlude: Option<(u32, Box<dyn FnOnce() + Send>)>,
}

/// The one file, and the server that stands for it, if any.
static FILE: OnceLock<(PathBuf, Option<Location>)> = OnceLock::new();
static CUE: Mutex<Cue> = Mutex::new(Cue { fault: None, has_fired: false, interlude: None });
/// Opening a connection and preparing its statements would be most of a seed's cost.
static IDLE: Mutex<Vec<(Intent, Box<dyn Driver>)>> = Mutex::new(Vec::new());

/// From now on this process can open no other file.
pub fn take_over(file: &Path, server: Option<Location>) {
    FILE.set((file.to_owned(), server)).expect("one simulation a process");
    OPEN_FILE.get_or_init(|| connect);
}

/// Runs `body` under `cue`, and says whether its fault fired.
pub fn under<T>(given: Cue, body: impl FnOnce() -> T) -> (T, bool) {
    let outer = std::mem::replace(&mut *cue(), given);
    let value = body();
    (value, std::mem::replace(&mut *cue(), outer).has_fired)
}

fn connect(path: &Path, intent: Intent, clock: &Clock) -> Result<Box<dyn Driver>> {
    let Some((_, server)) = FILE.get().filter(|(file, _)| path == file) else {
        return Err(Error::new(Code::Permission, "outside the simulation"));
    };
    call()?;
    let idle = IDLE.lock().unwrap().extract_if(.., |(kind, _)| *kind == intent).next();
    let real: Box<dyn Driver> = match (idle, server) {
        (Some((_, real)), _) => real,
        (None, Some(Location::Postgres(url))) => Box::new(Postgres::open(url)?),
        (None, _) => Box::new(Sqlite::open(path, intent, clock)?),
    };
    Ok(Box::new(Faulty {
        intent,
        real: Some(real),
        clock: clock.clone(),
        is_writing: false.into(),
    }))
}

fn cue() -> MutexGuard<'static, Cue> {
    CUE.lock().unwrap()
}

fn fire(cue: &mut Cue) -> Result<()> {
    cue.has_fired = true;
    cue.fault.take_if(|fault| !matches!(fault, Fault::Outage(_)));
    Err(Error::new(Code::Unavailable, "injected fault"))
}

fn call() -> Result<()> {
    let mut cue = cue();
    match &mut cue.fault {
        Some(Fault::Call(0) | Fault::Outage(0)) => return fire(&mut cue),
        Some(Fault::Call(left) | Fault::Outage(left)) => *left -= 1,
        Some(Fault::LostAnswer(_)) | None => {}
    }
    Ok(())
}

struct Faulty {
    intent: Intent,
    /// Taken on drop.
    real: Option<Box<dyn Driver>>,
    clock: Clock,
    is_writing: std::cell::Cell<bool>,
}

impl Faulty {
    fn real(&self) -> &dyn Driver {
        self.real.as_deref().unwrap()
    }

    fn or_fault(&self) -> Result<&dyn Driver> {
        call().map(|()| self.real())
    }
}

impl Drop for Faulty {
    fn drop(&mut self) {
        IDLE.lock().unwrap().extend(self.real.take().map(|real| (self.intent, real)));
    }
}

impl Driver for Faulty {
    fn dialect(&self) -> &'static dyn Dialect {
        self.real().dialect()
    }

    fn begin(&self, intent: Intent) -> Result<()> {
        self.is_writing.set(intent == Intent::Write);
        if self.is_writing.get() {
            let due = cue()
                .interlude
                .take_if(|(left, _)| left.checked_sub(1).map(|fewer| *left = fewer).is_none());
            due.into_iter().for_each(|(_, interlude)| interlude());
        }
        self.or_fault()?.begin(intent)
    }

    fn commit(&self) -> Result<()> {
        self.or_fault()?.commit()?;
        let mut cue = cue();
        match cue.fault.as_mut().filter(|_| self.is_writing.get()) {
            Some(Fault::LostAnswer(0)) => return fire(&mut cue),
            Some(Fault::LostAnswer(left)) => *left -= 1,
            _ => {}
        }
        Ok(())
    }

    fn rollback(&self) {
        self.real().rollback();
    }

    fn execute(&self, sql: &str, params: &[Value]) -> Result<u64> {
        self.or_fault()?.execute(sql, params)
    }

    fn query(
        &self,
        sql: &str,
        params: &[Value],
        each: &mut dyn FnMut(&[Value]) -> Flow,
    ) -> Result<()> {
        self.or_fault()?.query(sql, params, each)
    }

    fn query_whole(
        &self,
        sql: &str,
        params: &[Value],
        rows: Rows,
        each: &mut dyn FnMut(&[Value]) -> Flow,
    ) -> Result<()> {
        self.or_fault()?.query_whole(sql, params, rows, each)
    }

    fn now(&self) -> Result<Time> {
        self.or_fault().map(|_| (self.clock)())
    }

    fn names(&self) -> Result<Vec<String>> {
        self.or_fault()?.names()
    }

    fn describe(&self, table: &str) -> Result<Table> {
        self.or_fault()?.describe(table)
    }

    fn columns_of(&self, select: &str) -> Result<Vec<String>> {
        self.or_fault()?.columns_of(select)
    }

    fn is_indexed(&self, table: &str, column: &str) -> Result<bool> {
        self.or_fault()?.is_indexed(table, column)
    }
}
