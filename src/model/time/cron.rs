//! When a cron expression next fires.

use croner::parser::CronParser;
use jiff::tz::TimeZone;

use super::Time;

impl Time {
    /// The first time after this one that `expression` matches in `zone`, which is UTC by default. An expression has
    /// five fields, or six with the seconds first.
    pub fn next_by_cron(self, expression: &str, zone: Option<&str>) -> Result<Self, String> {
        let zone = zone.map_or(Ok(TimeZone::UTC), |name| {
            TimeZone::get(name.trim()).map_err(|_| format!("\"{name}\" is not a time zone"))
        })?;
        // Engines accept steps such as `5/15`, which have no range.
        let parser = CronParser::builder().sloppy_ranges(true).build();
        let start = self.timestamp().to_zoned_datetime(zone);
        let next =
            parser.parse(expression).and_then(|cron| cron.find_next_occurrence(&start, false));
        next.map(|at| Self::from_millis(at.timestamp().as_millisecond()))
            .map_err(|why| format!("\"{expression}\" is not a cron expression that fires ({why})"))
    }
}
