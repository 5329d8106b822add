//! Writes states and times the way the database's owner does, so that its own queries find them.

use std::collections::HashMap;

use crate::model::{Result, Span, State, Time};
use crate::store::Tx;
use crate::store::driver::value::Value;
use crate::store::schema::table::Table;
use crate::store::schema::{BEATS, LOG, RUNS};

const SAMPLE_ROWS: usize = 64;
const RUN_TIMES: &[&str] = &["updated_at", "progress_at", "created_at", "leased_at", "not_before"];

#[derive(Clone, Debug, PartialEq)]
enum TimeFormat {
    Seconds,
    FractionalSeconds,
    Millis,
    /// One of the above, stored as text.
    Digits(Box<TimeFormat>),
    /// `zone` is as the owner writes it: empty, `Z`, `+09:00`.
    Calendar {
        separator: char,
        digits: usize,
        zone: String,
    },
}

impl TimeFormat {
    fn own() -> Self {
        Self::Calendar { separator: 'T', digits: 3, zone: "Z".to_owned() }
    }

    fn of(sample: &Value) -> Option<Self> {
        let time = sample.time()?;
        let text = sample.text()?;
        let text = text.trim();
        if let Some(number) = sample.number() {
            let form = match () {
                () if number.round() as i64 == time.as_millis() && number > 0.0 => Self::Millis,
                () if matches!(sample, Value::Real(_)) || text.contains('.') => {
                    Self::FractionalSeconds
                }
                () => Self::Seconds,
            };
            return Some(if matches!(sample, Value::Text(_)) {
                Self::Digits(Box::new(form))
            } else {
                form
            });
        }
        let rest = text.get(19..)?;
        let zone = rest
            .trim_start_matches(|character: char| character == '.' || character.is_ascii_digit());
        let digits = (rest.len() - zone.len()).saturating_sub(1);
        Some(Self::Calendar { separator: text.chars().nth(10)?, digits, zone: zone.to_owned() })
    }

    /// For a column with no value to go by. `like` is the form of its neighbours.
    fn declared(declared: &str, like: Option<&Self>) -> Self {
        let is_number = ["int", "real", "double", "float", "numeric"]
            .iter()
            .any(|word| declared.contains(word));
        match like {
            _ if declared.contains("time zone") => Self::own(),
            Some(Self::Calendar { .. }) | None if is_number => Self::Seconds,
            Some(form) => form.clone(),
            // What CURRENT_TIMESTAMP writes.
            None => Self::Calendar { separator: ' ', digits: 0, zone: String::new() },
        }
    }

    fn write(&self, time: Time) -> Value<'static> {
        match self {
            Self::Seconds => Value::Int(time.as_millis() / 1000),
            Self::FractionalSeconds => Value::Real(time.as_millis() as f64 / 1000.0),
            Self::Millis => Value::Int(time.as_millis()),
            Self::Digits(form) => form.write(time).text().map(String::from).into(),
            Self::Calendar { separator, digits, zone } => {
                let epoch = Time::parse_stored(&format!("1970-01-02T00:00:00{zone}"));
                let ahead_ms =
                    epoch.map_or(0, |epoch| Span::hours(24).as_millis() - epoch.as_millis());
                let local = Time::from_millis(time.as_millis() + ahead_ms);
                let fraction = format!(".{:03}000000", local.as_millis().rem_euclid(1000));
                let fraction = if *digits == 0 { "" } else { &fraction[..=(*digits).min(9)] };
                format!("{}{separator}{}{fraction}{zone}", local.format("%F"), local.format("%T"))
                    .into()
            }
        }
    }
}

/// Learnt from the newest rows of the tables that runwatch did not make.
#[derive(Default)]
pub struct OwnerFormats {
    times: HashMap<(&'static str, &'static str), TimeFormat>,
    state: Option<String>,
    /// Where the state is an enum, its values.
    labels: Vec<String>,
}

impl OwnerFormats {
    pub fn time(&self, table: &'static str, column: &'static str, time: Time) -> Value<'static> {
        self.times.get(&(table, column)).map_or_else(|| time.into(), |form| form.write(time))
    }

    /// In the letter case of `current`, the row's own state, or else of the table's.
    pub fn state(&self, state: State, current: &Value) -> String {
        let name = state.to_string();
        if let Some(label) = self.labels.iter().find(|label| label.eq_ignore_ascii_case(&name)) {
            return label.clone();
        }
        let current = current.text().filter(|text| text.trim().parse::<State>().is_ok());
        match current.as_deref().or(self.state.as_deref()).map(str::trim) {
            Some(sample) if sample == sample.to_lowercase() => name.to_lowercase(),
            Some(sample) if sample != sample.to_uppercase() => {
                name[..1].to_owned() + &name[1..].to_lowercase()
            }
            _ => name,
        }
    }
}

impl Tx<'_> {
    pub(in crate::store) fn formats(&self) -> Result<&OwnerFormats> {
        if let Some(formats) = self.formats.get() {
            return Ok(formats);
        }
        let schema = self.schema;
        let labels = schema.runs.column("state").map(|column| column.labels.clone());
        let mut formats =
            OwnerFormats { labels: labels.unwrap_or_default(), ..OwnerFormats::default() };
        let tables = [
            (RUNS, Some(&schema.runs), RUN_TIMES),
            (LOG, schema.log.as_ref(), &["recorded_at"]),
            (BEATS, schema.beats.as_ref(), &["ts"]),
        ];
        let mut usual = None;
        for (name, table, columns) in tables {
            let Some(table) = table.filter(|_| !schema.is_ours(name)) else { continue };
            let mut seen = vec![None; columns.len()];
            self.sample(table, columns, |row| {
                for (form, cell) in seen.iter_mut().zip(row) {
                    *form = form.take().or_else(|| TimeFormat::of(cell));
                }
                if name == RUNS
                    && formats.state.is_none()
                    && schema.state(&row[columns.len()]).valid().is_some()
                {
                    formats.state = row[columns.len()].name(String::from);
                }
            })?;
            usual = usual.or_else(|| seen.iter().flatten().next().cloned());
            for (column, form) in columns.iter().zip(seen) {
                // A sample of a typed column shows how the server prints, not how the owner writes.
                let form = form.filter(|_| !table.declared(column).contains("time zone"));
                formats.times.insert(
                    (name, column),
                    form.unwrap_or_else(|| {
                        TimeFormat::declared(table.declared(column), usual.as_ref())
                    }),
                );
            }
        }
        Ok(self.formats.get_or_init(|| formats))
    }

    fn sample(&self, table: &Table, times: &[&str], each: impl FnMut(&[Value])) -> Result<()> {
        let columns: Vec<_> = times
            .iter()
            .chain(&["state"])
            .map(|name| self.bounded(&table.select("t", name)))
            .collect();
        let order = self.newest_first(table, "t", times[0]);
        self.all(
            &format!(
                "SELECT {} FROM {} t {order} LIMIT {SAMPLE_ROWS}",
                columns.join(", "),
                table.relation
            ),
            &[],
            each,
        )
        .map(drop)
    }
}

#[cfg(test)]
mod tests;
