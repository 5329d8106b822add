//! The outages that each engine's own tables show, each beside a healthy case that looks much the same.

mod airflow;
mod dbos;
mod job_queues;
mod mastra;
mod openclaw;
mod prefect;
mod vercel_workflow;

use chrono::DateTime;
use regex::{Captures, Regex};

use super::{EngineFixture, fixtures};
use crate::support::{MINUTE, each};

/// A recorded database with a stopped clock, whose rows a test rewrites.
struct Engine {
    recorded: EngineFixture,
    schema: &'static str,
}

impl Engine {
    /// `None` if the fixture needs PostgreSQL and that is not installed.
    fn of(fixture: &str, schema: &'static str) -> Option<Self> {
        Some(Self { recorded: EngineFixture::of(fixture)?.stop_clock(), schema })
    }

    /// The engine on SQLite and on PostgreSQL, with the tables that its recordings leave out.
    fn on_both(name: &str, schema: &'static str) -> impl Iterator<Item = Self> {
        ["sqlite", "postgres"].into_iter().filter_map(move |database| {
            let engine = Self::of(&format!("{name}-{database}"), schema)?;
            engine.add_tables(&format!("{name}-sqlite"));
            Some(engine)
        })
    }

    fn add_tables(&self, fixture: &str) {
        let file = fixtures().join(fixture).join("more-tables.ddl");
        self.sql(&std::fs::read_to_string(file).unwrap());
    }

    /// Runs `statements`, in which `ago(5)` is the time five minutes ago, `ms_ago(5)` is the same in
    /// milliseconds, and `uuid(5)` is a UUID. `{many}` is a table of 3,000 different `id`s and `number`s.
    #[track_caller]
    fn sql(&self, statements: &str) {
        let now = DateTime::parse_from_rfc3339(self.recorded.header("at")[0]).unwrap();
        let call = Regex::new(r"(?-u)\b(ago|ms_ago|uuid)\((-?\d+)\)").unwrap();
        let statements = call.replace_all(statements, |call: &Captures| {
            let number: i64 = call[2].parse().unwrap();
            let millis = now.timestamp_millis() - number * MINUTE;
            let time = DateTime::from_timestamp_millis(millis).unwrap();
            match &call[1] {
                "ago" => time.format("'%F %T%.6f+00:00'").to_string(),
                "ms_ago" => millis.to_string(),
                _ => format!("'{}'", uuid(number)),
            }
        });
        let id = "'b0000000-0000-4000-8000-' || (100000000000 + number)";
        let id = if self.recorded.is_server() { format!("CAST({id} AS uuid)") } else { id.into() };
        let numbers = "SELECT 1001 UNION ALL SELECT number + 1 FROM n WHERE number < 4000";
        let many = format!(
            "(WITH RECURSIVE n(number) AS ({numbers}) SELECT {id} AS id, number FROM n) many"
        );
        let statements = statements.replace("{many}", &many);
        let setup = format!("SET search_path = {};", self.schema);
        let setup = if self.recorded.is_server() { &setup } else { "PRAGMA foreign_keys = OFF;" };
        self.recorded.sql(&format!("{setup}{statements}"));
    }

    /// Checks the findings and then the verdicts that `stalled` gives with no flags, and returns its answer.
    #[track_caller]
    fn shows(&self, expected: &[&str]) -> String {
        let answer = self.recorded.run("stalled -o json").json();
        assert_eq!(answer["complete"], true, "{answer:#}");
        let mut seen =
            [each(&answer["findings"], "code"), each(&answer["runs"], "verdict")].concat();
        seen.dedup();
        assert_eq!(seen, expected, "{}\n{answer:#}", self.recorded.db);
        answer.to_string()
    }

    #[track_caller]
    fn is_quiet(&self) {
        self.shows(&[]);
    }

    /// The state that `--at` gives the run at each of these numbers of minutes ago.
    #[track_caller]
    fn states_at(&self, run: &str, ages: &[i64]) -> Vec<String> {
        let now = DateTime::parse_from_rfc3339(self.recorded.header("at")[0]).unwrap();
        let state = |age: &i64| {
            let at = (now - chrono::TimeDelta::minutes(*age)).to_rfc3339();
            let run = self.recorded.status(&format!("{run} --at {at}"));
            run["state"].as_str().unwrap_or("none").to_owned()
        };
        ages.iter().map(state).collect()
    }
}

fn uuid(number: i64) -> String {
    format!("a0000000-0000-4000-8000-{number:012}")
}
