//! Writes states and times the way the database's owner does, so that its own queries find them.

use std::collections::HashMap;

use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::driver::{Driver, MORE};
use crate::store::schema::Schema;
use crate::store::schema::columns::{ColumnNeed, ColumnType, PUBLIC, RUNS};
use crate::store::sql_text::listed;

const SAMPLE_ROWS: usize = 64;

/// The format in which the owner stores times in one column.
#[derive(Clone, Debug, PartialEq)]
enum TimeFormat {
    Number(NumberForm),
    FractionalSeconds,
    /// A numeric format that is stored as text.
    Digits(Box<TimeFormat>),
    /// `zone` is as the owner writes it: empty, `Z`, `+09:00`.
    Calendar {
        separator: char,
        digits: usize,
        zone: String,
    },
    /// The server's local time, in a column that stores no zone.
    Local(ServerZone),
}

impl TimeFormat {
    fn own() -> Self {
        Self::Calendar { separator: 'T', digits: 3, zone: "Z".to_owned() }
    }

    fn of(sample: &Value) -> Option<Self> {
        sample.time()?;
        let text = sample.text()?;
        let text = text.trim();
        if let Some(number) = sample.number() {
            let form = match Time::from_number(number)?.1 {
                NumberForm::Epoch(1) if matches!(sample, Value::Real(_)) || text.contains('.') => {
                    Self::FractionalSeconds
                }
                form => Self::Number(form),
            };
            let is_text = matches!(sample, Value::Text(_));
            return Some(if is_text { Self::Digits(Box::new(form)) } else { form });
        }
        // For any other text, the caller falls back on a format that every reader knows.
        let is_iso = text.get(4..5) == Some("-") && text.get(16..17) == Some(":");
        let rest = text.get(19..).filter(|_| is_iso)?.split(" m=").next()?;
        let zone = rest.trim_start_matches(|it: char| ".,".contains(it) || it.is_ascii_digit());
        let digits = (rest.len() - zone.len()).saturating_sub(1);
        Some(Self::Calendar { separator: text.chars().nth(10)?, digits, zone: zone.to_owned() })
    }

    /// The format for a column that has no sample value, from its declared type. `like` is another column's format.
    fn declared(declared: &str, like: Option<&Self>) -> Self {
        let number_types = ["int", "real", "double", "float", "numeric"];
        let is_number = number_types.iter().any(|word| declared.contains(word));
        match like {
            _ if declared.contains("time zone") => Self::own(),
            Some(Self::Calendar { .. }) | None if is_number => Self::Number(NumberForm::Epoch(1)),
            Some(form) => form.clone(),
            // What CURRENT_TIMESTAMP writes.
            None => Self::Calendar { separator: ' ', digits: 0, zone: String::new() },
        }
    }

    fn write(&self, time: Time) -> Value<'static> {
        match self {
            Self::Number(NumberForm::Epoch(per_second)) => {
                let count = i128::from(time.as_millis()) * i128::from(*per_second) / 1000;
                Value::Int(count.try_into().unwrap_or(i64::MAX))
            }
            Self::Number(NumberForm::JulianDays) => Value::Real(time.julian_days()),
            Self::Number(NumberForm::Compact(pattern)) => {
                time.format(pattern).parse().ok().map(Value::Int).unwrap_or_default()
            }
            Self::Local(zone) => zone.wall_clock(time).format("%F %T%.3f").into(),
            Self::FractionalSeconds => Value::Real(time.as_millis() as f64 / 1000.0),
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

/// How the database's owner writes states and times, learnt from the newest rows of its tables.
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

    /// The text to store for `state`, in the letter case of the row's `current` state, or else of other rows.
    pub fn state(&self, state: State, current: &Value) -> String {
        let name = state.to_string();
        if let Some(label) = self.labels.iter().find(|label| label.eq_ignore_ascii_case(&name)) {
            return label.clone();
        }
        let current = current.text().filter(|text| State::read(text).is_some());
        match current.as_deref().or(self.state.as_deref()).map(str::trim) {
            Some(sample) if sample == sample.to_lowercase() => name.to_lowercase(),
            Some(sample) if sample != sample.to_uppercase() => {
                name[..1].to_owned() + &name[1..].to_lowercase()
            }
            _ => name,
        }
    }

    pub fn learn(driver: &dyn Driver, schema: &Schema) -> Result<Self> {
        if let Some(error) = schema.zone.as_ref().and_then(ZoneChoice::ambiguity_error) {
            return Err(error);
        }
        let local_zone = schema.zone.as_ref().and_then(ZoneChoice::local_zone);
        let mut formats = Self { labels: schema.runs.state_labels().to_vec(), ..Self::default() };
        let (dialect, mut usual) = (driver.dialect(), None);
        for (table, (name, columns, arrival)) in schema.public().into_iter().zip(PUBLIC) {
            let Some(table) = table.filter(|_| !schema.is_ours(name)) else { continue };
            let times = columns.iter().filter(|it| {
                it.column_type == ColumnType::Time && it.need != ColumnNeed::OfMapping
            });
            let mut times: Vec<_> = times.map(|column| (column.name, None)).collect();
            // The arrival column goes first, since its format is the default for columns that have no value.
            times.sort_by_key(|(column, _)| *column != arrival);
            let names = ["state"].iter().chain(times.iter().map(|(column, _)| column));
            let cells = listed(names.map(|column| dialect.bounded(&table.select("t", column))));
            let order = dialect.newest_first(table, "t", arrival).unwrap_or_default();
            let sql =
                format!("SELECT {cells} FROM {} t {order} LIMIT {SAMPLE_ROWS}", table.relation);
            driver.query(&sql, &[], &mut |row| {
                let [state, cells @ ..] = row else { return MORE };
                for ((_, format), cell) in times.iter_mut().zip(cells) {
                    *format = format.take().or_else(|| TimeFormat::of(cell));
                }
                if name == RUNS && formats.state.is_none() && schema.state(state).valid().is_some()
                {
                    formats.state = state.name(String::from);
                }
                MORE
            })?;
            usual = usual.or_else(|| times.iter().find_map(|(_, format)| format.clone()));
            for (column, format) in times {
                let declared = table.declared(column);
                // A sample of a typed column shows how the server prints, not how the owner writes.
                let format = format.filter(|_| !declared.contains("time zone"));
                let local = local_zone.filter(|_| table.is_local_time(column));
                let format = local.cloned().map(TimeFormat::Local).or(format);
                let format =
                    format.unwrap_or_else(|| TimeFormat::declared(declared, usual.as_ref()));
                formats.times.insert((name, column), format);
            }
        }
        Ok(formats)
    }
}

#[cfg(test)]
mod tests;
