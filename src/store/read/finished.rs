//! Reads when runs arrived and ended, from their rows alone.

use crate::model::*;
use crate::store::driver::more_while;
use crate::store::driver::value::Value;
use crate::store::schema::columns::PARENT;
use crate::store::tx::Tx;

/// The runs that a query is about.
#[derive(Clone, Copy)]
pub enum Among<'a> {
    All,
    /// `None` for the runs that have no queue.
    Queue(Option<&'a Queue>),
    Run(&'a RunId),
}

impl Tx<'_> {
    /// The finished runs: the newest `most` as far as the store keeps an order, else all of them.
    /// False if some may have been left out.
    pub fn ended(
        &self,
        among: Among,
        most: Option<usize>,
        mut each: impl FnMut(Ended),
    ) -> Result<bool> {
        let runs = &self.schema.runs;
        let order = self.dialect().newest_first(runs, "r", "updated_at");
        let limit = most.filter(|_| order.is_some());
        let order = order.unwrap_or_default();
        let rest = limit.map_or(order.clone(), |most| format!("{order} LIMIT {most}"));
        let state_at = if self.schema.is_adopted() { "x.state_at" } else { "NULL" };
        let (queue, [progress_at, updated_at]) = (
            self.optional("queue"),
            ["progress_at", "updated_at"].map(|name| runs.select("r", name)),
        );
        let columns = self.bounded(&[
            "r.run_id",
            "r.state",
            &queue,
            &updated_at,
            &progress_at,
            &self.optional(PARENT),
        ]);
        let ((is_among, params), is_final) = (self.is_among(among), self.state_is(State::is_final));
        let sql = format!(
            "SELECT {columns}, {state_at} FROM {} r {} WHERE {is_among} AND {is_final} {rest}",
            runs.relation,
            self.side_join(),
        );
        let rows = self.driver.all(
            &sql,
            &params,
            |[id, state, queue, updated_at, progress_at, parent, state_at]| {
                let at = [state_at, updated_at, progress_at].into_iter().find_map(Value::time);
                if let Some((id, state)) = id.name(RunId::new).zip(self.schema.state(state).valid())
                {
                    each(Ended {
                        id,
                        queue: queue.name(Queue::new),
                        state,
                        at,
                        parent: parent.name(RunId::new),
                    });
                }
            },
        )?;
        Ok(Some(rows.len()) != limit)
    }

    /// Each run's `created_at`, or else its `updated_at`: about newest first, while `each` says.
    pub fn arrivals(&self, among: Among, mut each: impl FnMut(Time) -> bool) -> Result<()> {
        let runs = &self.schema.runs;
        let order = self.dialect().newest_first(runs, "r", "updated_at").unwrap_or_default();
        let columns =
            self.bounded(&[&self.optional("created_at"), &runs.select("r", "updated_at")]);
        let (is_among, params) = self.is_among(among);
        let sql = format!(
            "SELECT {columns} FROM {} r {} WHERE {is_among} {order}",
            runs.relation,
            self.side_join()
        );
        self.driver.scan(&sql, &params, |[created_at, updated_at]| {
            more_while(created_at.time().or(updated_at.time()).is_none_or(&mut each))
        })
    }

    fn is_among<'a>(&self, among: Among<'a>) -> (String, Vec<Value<'a>>) {
        let queue = match among {
            Among::All => return ("1 = 1".to_owned(), Vec::new()),
            Among::Run(id) => return self.dialect().id_is(&self.schema.runs, "r", id),
            Among::Queue(queue) => queue,
        };
        let test = format!("coalesce(CAST({} AS TEXT), '') = ?1", self.optional("queue"));
        (test, vec![queue.map_or("", Queue::as_str).into()])
    }
}
