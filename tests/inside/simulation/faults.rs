//! A driver that injects faults. After `take_over`, the store opens every SQLite file through it.
//!
//! Reads run on threads of their own, so the fault plan is global. The simulation therefore has a
//! process to itself.

use runwatch::inside::store::driver::postgres::Postgres;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock};

use runwatch::inside::model::*;
use runwatch::inside::store::Intent;
use runwatch::inside::store::OPEN_FILE;
use runwatch::inside::store::driver::sqlite::Sqlite;
use runwatch::inside::store::driver::value::Value;
use runwatch::inside::store::driver::{Dialect, Driver, Flow, RowsWanted};
use runwatch::inside::store::schema::table::Table;

/// A failure of the database driver, and when it happens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// After this many calls, one fails.
    Call(u32),
    /// After this many calls all fail, which to the database is also how a crash looks.
    Outage(u32),
    /// After this many writes, one is committed and reported as failed.
    LostAnswer(u32),
}

/// What is to go wrong during one operation.
#[derive(Default)]
pub struct FaultPlan {
    pub fault: Option<Fault>,
    pub has_fired: bool,
    /// A function that is called once, with no lock held, after this many writes and before the next.
    pub interruption: Option<(u32, Box<dyn FnOnce() + Send>)>,
}

/// The only file that may be opened, and the server to use in its stead, if any.
static FILE: OnceLock<(PathBuf, Option<Location>)> = OnceLock::new();
static PLAN: Mutex<FaultPlan> =
    Mutex::new(FaultPlan { fault: None, has_fired: false, interruption: None });
/// Connections for reuse. Opening one and preparing its statements would be most of a seed's cost.
static IDLE: Mutex<Vec<(Intent, Box<dyn Driver>)>> = Mutex::new(Vec::new());

/// Routes all connections of this process through the faulty driver. No other file can be opened afterwards.
pub fn take_over(file: &Path, server: Option<Location>) {
    FILE.set((file.to_owned(), server)).expect("one simulation a process");
    OPEN_FILE.get_or_init(|| connect);
}

/// Runs `body` under a fault plan. Returns its result, and whether the fault happened.
pub fn with_plan<T>(given: FaultPlan, body: impl FnOnce() -> T) -> (T, bool) {
    let outer = std::mem::replace(&mut *plan(), given);
    let value = body();
    (value, std::mem::replace(&mut *plan(), outer).has_fired)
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
    Ok(Box::new(FaultyDriver {
        intent,
        real: Some(real),
        clock: clock.clone(),
        is_writing: false.into(),
    }))
}

fn plan() -> MutexGuard<'static, FaultPlan> {
    PLAN.lock().unwrap()
}

fn fire(plan: &mut FaultPlan) -> Result<()> {
    plan.has_fired = true;
    plan.fault.take_if(|fault| !matches!(fault, Fault::Outage(_)));
    Err(Error::new(Code::Unavailable, "injected fault"))
}

fn call() -> Result<()> {
    let mut plan = plan();
    match &mut plan.fault {
        Some(Fault::Call(0) | Fault::Outage(0)) => return fire(&mut plan),
        Some(Fault::Call(left) | Fault::Outage(left)) => *left -= 1,
        Some(Fault::LostAnswer(_)) | None => {}
    }
    Ok(())
}

/// A driver that passes each call on to a real one, unless the fault plan makes it fail.
struct FaultyDriver {
    intent: Intent,
    /// The real driver. It goes back to `IDLE` on drop.
    real: Option<Box<dyn Driver>>,
    clock: Clock,
    is_writing: std::cell::Cell<bool>,
}

impl FaultyDriver {
    fn real(&self) -> &dyn Driver {
        self.real.as_deref().unwrap()
    }

    fn or_fault(&self) -> Result<&dyn Driver> {
        call().map(|()| self.real())
    }
}

impl Drop for FaultyDriver {
    fn drop(&mut self) {
        IDLE.lock().unwrap().extend(self.real.take().map(|real| (self.intent, real)));
    }
}

impl Driver for FaultyDriver {
    fn dialect(&self) -> &'static dyn Dialect {
        self.real().dialect()
    }

    fn begin(&self, intent: Intent) -> Result<()> {
        self.is_writing.set(intent == Intent::Write);
        if self.is_writing.get() {
            let due = plan()
                .interruption
                .take_if(|(left, _)| left.checked_sub(1).map(|fewer| *left = fewer).is_none());
            due.into_iter().for_each(|(_, interruption)| interruption());
        }
        self.or_fault()?.begin(intent)
    }

    fn commit(&self) -> Result<()> {
        self.or_fault()?.commit()?;
        let mut plan = plan();
        match plan.fault.as_mut().filter(|_| self.is_writing.get()) {
            Some(Fault::LostAnswer(0)) => return fire(&mut plan),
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
        rows: RowsWanted,
        each: &mut dyn FnMut(&[Value]) -> Flow,
    ) -> Result<()> {
        self.or_fault()?.query_whole(sql, params, rows, each)
    }

    fn now(&self) -> Result<Time> {
        self.or_fault().map(|_| (self.clock)())
    }

    fn names(&self) -> Result<BTreeSet<String>> {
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
