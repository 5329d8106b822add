//! Reads what one run was doing: its input, the arguments of its call in flight, and its question.

use crate::model::*;
use crate::store::driver::decode;
use crate::store::driver::value::Value;
use crate::store::schema::columns::WorkCells;
use crate::store::tx::Tx;

/// How much of a value that is too large to load is read, to tell its type.
const START_BYTES: usize = 8;

impl Tx<'_> {
    /// The work of the run `id`, except its last call, which is in its log.
    pub fn work(&self, id: &RunId) -> Result<StoredWork> {
        let runs = &self.schema.runs;
        let column = |name: &str| match name {
            "input" if !runs.has(name) && !self.schema.is_mapped() => "payload".to_owned(),
            name => name.to_owned(),
        };
        let mut work = StoredWork { engine: self.engine_title(), ..StoredWork::default() };
        if WorkCells::NAMES.iter().any(|name| runs.has(&column(name))) {
            let cells = WorkCells::select(|name| self.sized(&runs.select("r", &column(name))));
            let (is_it, params) = self.run_is(id);
            let sql = format!("SELECT {cells} FROM {} r WHERE {is_it}", runs.relation);
            let read = |row: &[Value; 2 * WorkCells::WIDTH]| {
                Some([0, 2, 4].map(|at| decoded(&row[at], &row[at + 1])))
            };
            [work.input, work.current_input, work.question] =
                self.driver.first(&sql, &params, read)?.unwrap_or_default();
        }
        if self.schema.is_adopted() {
            work.input = self.payload(id)?.or(work.input);
        }
        Ok(work)
    }

    /// What to call the engine that runs this source, in a sentence. `None` if no engine does.
    pub fn engine_title(&self) -> Option<String> {
        let Mapping { title, preset, .. } = &self.schema.mapping;
        let name = title.as_deref().or(preset.as_deref()).unwrap_or("its engine");
        self.schema.is_mapped().then(|| name.to_owned())
    }

    /// Selects `column` and its size. Of a value that is too large to load, it selects only the start.
    fn sized(&self, column: &str) -> String {
        let (size, value) = (self.dialect().size_of(column), self.dialect().beside_text(column));
        format!(
            "CASE WHEN {size} > {JSON_BYTES} THEN substr({value}, 1, {START_BYTES}) ELSE {value} END, {size}"
        )
    }
}

fn decoded(cell: &Value, size: &Value) -> Option<Detail> {
    match size.count::<usize>() {
        size if size > JSON_BYTES => Some(decode::unloaded(cell, size)),
        _ => decode::json(cell),
    }
}
