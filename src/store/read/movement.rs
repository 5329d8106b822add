//! Finds when finished runs last moved. Live runs tell that from their own facts.

use std::collections::{BTreeMap, HashSet};

use crate::model::Kind;
use crate::model::Movements;
use crate::model::Policies;
use crate::model::Queue;
use crate::model::Result;
use crate::model::RunId;
use crate::model::Seq;
use crate::model::State;
use crate::model::Time;
use crate::model::Weight;
use crate::model::note_movement;
use crate::store::Tx;
use crate::store::driver::MORE;
use crate::store::driver::more_while;
use crate::store::driver::value::Value;

/// Read even when nothing hangs on it, so that the board has a figure for each active queue.
/// Rows arrive only roughly in time order, so it is also how many old rows in a row end a search.
const TAIL_ROWS: usize = 1000;
/// Past the horizon only a figure in a message is at stake, so the search gives up here.
const OLD_ROWS: usize = 50_000;
/// It never goes further than this, so a server with no index need not sort the whole log.
const MOST_ROWS: usize = 4 * OLD_ROWS;

pub struct MovementQuery<'a> {
    pub policies: &'a Policies,
    pub now: Time,
    /// Their events are passed over, since a looping run's are not movement.
    pub live: HashSet<&'a str>,
    /// Queues with waiting work, each with the time after which a movement would clear it.
    pub waiting: Vec<(Option<Queue>, Time)>,
}

impl MovementQuery<'_> {
    /// The oldest time at which a movement not yet seen could still clear a queue.
    fn horizon(&self, movements: &Movements) -> Option<Time> {
        let uncleared =
            self.waiting.iter().filter(|(queue, horizon)| movements.get(queue) <= Some(horizon));
        uncleared.map(|(_, horizon)| *horizon).min()
    }
}

/// Decides how far back a table is read.
#[derive(Default)]
struct Search {
    rows: usize,
    old_rows: usize,
}

impl Search {
    fn goes_on(&mut self, at: Option<Time>, query: &MovementQuery, movements: &Movements) -> bool {
        self.rows += 1;
        let horizon = query.horizon(movements);
        // With no queue to clear, a row matters only if it could refresh one's figure.
        let matters_after = horizon.or_else(|| movements.values().min().copied());
        self.old_rows =
            if matters_after.is_some() && at > matters_after { 0 } else { self.old_rows + 1 };
        match (movements.is_empty(), horizon) {
            (true, _) => self.old_rows < OLD_ROWS,
            (false, Some(_)) => self.old_rows < TAIL_ROWS,
            (false, None) => self.rows < TAIL_ROWS && self.old_rows < TAIL_ROWS / 8,
        }
    }
}

impl Tx<'_> {
    /// Adds to `movements`. Returns the times of recent claims, where any are recorded.
    pub fn read_movements(
        &self,
        query: &MovementQuery,
        movements: &mut Movements,
    ) -> Result<Option<Vec<Time>>> {
        let unlogged = match self.schema.meta.get("movements") {
            Some(at_adoption) => serde_json::from_str(at_adoption).unwrap_or_default(),
            None => self.unlogged_movements(query.policies)?.into_iter().collect::<Vec<_>>(),
        };
        for (queue, at) in unlogged.into_iter().filter(|(_, at)| !at.is_future(query.now)) {
            note_movement(movements, queue, at);
        }
        let logged_claims = self.logged_movements(query, movements)?;
        if !self.schema.is_adopted() {
            return Ok(Some(logged_claims).filter(|claims| !claims.is_empty()));
        }
        self.audited_movements(query, movements)?;
        let audited_claims = self.claims_since(movements.values().max().copied())?;
        Ok(Some(if logged_claims.len() > audited_claims.len() {
            logged_claims
        } else {
            audited_claims
        }))
    }

    fn logged_movements(
        &self,
        query: &MovementQuery,
        movements: &mut Movements,
    ) -> Result<Vec<Time>> {
        let Some(log) = &self.schema.log else { return Ok(Vec::new()) };
        let order = self.newest_first(log, "p", "recorded_at");
        let (runs, side) = (&self.schema.runs, self.side_join());
        let (event, queue) = (
            self.all_bounded(&["p.run_id", "p.kind", "p.recorded_at"]),
            self.bounded(&self.optional("queue")),
        );
        let (from, of_run) = (&log.relation, self.dialect().same_run(runs, log));
        let limit = if order.is_empty() { String::new() } else { format!("LIMIT {MOST_ROWS}") };
        // A join is made whole before an unindexed sort; a look-up is made only for the rows that
        // are read, but needs an index that fits.
        let sql = match !order.is_empty() && runs.declared("run_id") == log.declared("run_id") {
            true => format!(
                "SELECT {event}, (SELECT {queue} FROM {} r {side} WHERE {of_run} LIMIT 1) FROM {from} p {order} {limit}",
                runs.relation
            ),
            false => format!(
                "SELECT {event}, {queue} FROM {from} p LEFT JOIN {} r ON {of_run} {side} {order} {limit}",
                runs.relation
            ),
        };
        let (mut search, mut claims) = (Search::default(), Vec::new());
        self.scan(&sql, &[], |row| {
            let at = row[2].time().filter(|at| !at.is_future(query.now));
            let kind = row[1].name(Kind::from);
            if kind.as_ref().is_some_and(Kind::is_claim) && claims.len() < OLD_ROWS {
                claims.extend(at);
            }
            if !query.live.contains(&*row[0].text().unwrap_or_default()) {
                note_work(movements, query.policies, row[3].name(Queue::new), kind, at);
            }
            more_while(order.is_empty() || search.goes_on(at, query, movements))
        })?;
        Ok(claims)
    }

    /// Runs that succeeded where the log has not reached the row. It walks every finished run,
    /// so an adopted database does it once, in `init`, and follows its audit log from then on.
    pub(in crate::store) fn unlogged_movements(&self, policies: &Policies) -> Result<Movements> {
        let runs = &self.schema.runs;
        let sql = format!(
            "SELECT {}, r.run_id FROM {} r WHERE {}",
            self.all_bounded(&[
                "r.progress_at",
                &runs.select("r", "queue"),
                "r.progress_kind",
                "r.progress_seq"
            ]),
            runs.relation,
            self.state_is(State::Succeeded),
        );
        let now = self.now()?;
        let mut newest: BTreeMap<String, (Time, Value, Seq)> = BTreeMap::new();
        self.scan(&sql, &[], |row| {
            let Some(at) = row[0].time().filter(|at| !at.is_future(now)) else { return MORE };
            let queue = row[1].text().unwrap_or_default();
            if newest.get(&*queue).is_none_or(|(known, ..)| at > *known) {
                let seq = Seq(row[3].int().unwrap_or(0));
                if seq > Seq(0)
                    && is_work(row[2].name(Kind::from), policies, row[1].name(Queue::new).as_ref())
                {
                    newest.insert(queue.into_owned(), (at, row[4].owned(), seq));
                }
            }
            MORE
        })?;
        let mut movements = Movements::new();
        for (queue, (at, key, seq)) in newest {
            if !self.is_logged(key, seq)? {
                movements.insert(Some(queue).filter(|queue| !queue.is_empty()).map(Queue::new), at);
            }
        }
        Ok(movements)
    }

    fn is_logged(&self, key: Value, seq: Seq) -> Result<bool> {
        let Some(log) = &self.schema.log else { return Ok(false) };
        let sql = format!(
            "SELECT 1 FROM {} p WHERE p.run_id = ?1 AND {} >= ?2",
            log.relation,
            log.counter("p", "progress_seq")
        );
        Ok(self.first(&sql, &[key, seq.into()], |_| ())?.is_some())
    }

    /// The same for runs that plain SQL has finished since adoption.
    fn audited_movements(&self, query: &MovementQuery, movements: &mut Movements) -> Result<()> {
        let (mut search, mut finished) = (Search::default(), Vec::new());
        self.scan(
            "SELECT at, action, state_after, run_id FROM runwatch_audit ORDER BY id DESC",
            &[],
            |row| {
                let by_sql = row[1].text().is_some_and(|action| action.starts_with("sql_"));
                if by_sql && self.schema.state(&row[2]).valid() == Some(State::Succeeded) {
                    finished.extend(row[3].name(RunId::new));
                }
                more_while(
                    search.goes_on(row[0].time(), query, movements) && finished.len() < OLD_ROWS,
                )
            },
        )?;
        for (place, id) in finished.into_iter().enumerate() {
            // Each costs two look-ups, so only a few are spent on a figure that nothing hangs on.
            if place >= TAIL_ROWS / 20 && query.horizon(movements).is_none() {
                break;
            }
            let Some(run) = self.row(&id)? else { continue };
            let (seq, row) = (run.facts.seq(), run.facts.row);
            if seq > Seq(0) && !self.is_logged(run.key, seq)? {
                let at = row.progress_at.valid().filter(|at| !at.is_future(query.now));
                note_work(movements, query.policies, row.queue, row.kind, at);
            }
        }
        Ok(())
    }

    fn claims_since(&self, moved_at: Option<Time>) -> Result<Vec<Time>> {
        let mut claims = Vec::new();
        self.scan(
            &format!("SELECT at, action FROM runwatch_audit ORDER BY id DESC LIMIT {OLD_ROWS}"),
            &[],
            |row| {
                let at = row[0].time();
                if matches!(row[1].text().as_deref(), Some("claim" | "sql_claim")) {
                    claims.extend(at);
                }
                more_while(at >= moved_at)
            },
        )?;
        Ok(claims)
    }
}

fn is_work(kind: Option<Kind>, policies: &Policies, queue: Option<&Queue>) -> bool {
    kind.is_none_or(|kind| kind.weight(&policies.get(queue, None)) == Weight::Work)
}

fn note_work(
    movements: &mut Movements,
    policies: &Policies,
    queue: Option<Queue>,
    kind: Option<Kind>,
    at: Option<Time>,
) {
    if let Some(at) =
        at.filter(|at| Some(at) > movements.get(&queue) && is_work(kind, policies, queue.as_ref()))
    {
        note_movement(movements, queue, at);
    }
}
