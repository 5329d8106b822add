//! `cargo bench [-- TABLE...]` prints the tables of docs/performance.md. It times whole processes.
//!
//! It needs the `sqlite3` shell, PostgreSQL's programs, and about 6 GB under `target/tmp`.
//!
//! | Variable | What it names |
//! |---|---|
//! | `RUNWATCH_BENCH_POSTGRES` | The URL of an empty database, for the PostgreSQL rows of `sql`, `engines` and `older` |
//! | `RUNWATCH_BENCH_BINARY` | A binary to measure, in place of the one that cargo builds |
//! | `RUNWATCH_BENCH_OLDER` | The earlier release that `older` compares it with |

#[allow(dead_code)]
#[path = "../common/mod.rs"]
mod common;
mod data;
mod engines;
mod growth;
mod history;
mod measure;
mod memory;
mod migration;
mod older;
mod paging;
mod sessions;
mod sql;

use self::data::Bench;

/// A function that prints some rows of a table.
type Part = fn(&Bench);

/// Each table's name, its headings, and the parts that fill it.
const TABLES: &[(&str, &[&str], &[Part])] = &[
    ("sql", &["Work", "runwatch", "SQL", "Ratio"], &[sql::sqlite, sql::postgres]),
    ("history", &["Work", "1,000,000 runs", "109,000 runs", "Ratio"], &[history::history]),
    (
        "growth",
        &["Command", "SQLite", "Ten times the size", "PostgreSQL", "Ten times the size"],
        &[growth::growth],
    ),
    (
        "memory",
        &["Work", "Peak memory"],
        &[memory::reads, memory::watchdog, memory::leases, sessions::memory],
    ),
    (
        "sessions",
        &["Work", "50 of 20 MB, among 5,000", "50 short ones", "Ratio"],
        &[sessions::sessions],
    ),
    ("locks", &["Work", "Longest wait of a writer"], &[paging::paging, migration::migration]),
    ("engines", &["Engine", "Finished runs", "With them", "Without", "Ratio"], &[engines::engines]),
    (
        "older",
        &["Work", "This build", "Older build", "Ratio", "Ratio of CPU time"],
        &[older::older],
    ),
];

fn main() {
    let words: Vec<String> = std::env::args().skip(1).collect();
    if let Some((measure::PEAK_FLAG, command)) =
        words.split_first().map(|(flag, rest)| (flag.as_str(), rest))
    {
        return measure::report_peak(command);
    }
    // `cargo test --all-targets` starts benchmarks too, without this flag.
    if !words.iter().any(|word| word == "--bench") {
        return;
    }
    let chosen: Vec<_> = words.iter().filter(|word| !word.starts_with('-')).collect();
    for (name, headings, parts) in TABLES {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            measure::print_row(headings);
            println!("|{}", "---|".repeat(headings.len()));
            parts.iter().for_each(|part| part(&Bench::new()));
            println!();
        }
    }
}
