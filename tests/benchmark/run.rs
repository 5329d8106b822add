//! `cargo bench [-- WORD...]`: runwatch beside hand-written SQL, as whole processes, in one run.
//!
//! Words choose parts by name. It needs the `sqlite3` shell and about 4 GB under `target/tmp`.
//! With `RUNWATCH_BENCH_POSTGRES` set to the URL of an empty database, it also loads that with
//! `psql` and times the reads there. `RUNWATCH_BENCH_BINARY` names a binary to measure in place of
//! the one that cargo builds, and `RUNWATCH_BENCH_OLDER` an earlier release to compare it with.

mod data;
mod engines;
mod families;
mod job_types;
mod large;
mod leases;
mod measure;
mod migration;
mod older;
mod paging;
mod parts;

use self::data::Bench;

type Part = fn(&Bench);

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
    let parts: [(&str, Part); 18] = [
        ("status", parts::status),
        ("stalled", parts::stalled),
        ("scaling", parts::scaling),
        ("families", families::families),
        ("job-types", job_types::job_types),
        ("engines", engines::engines),
        ("history", parts::history),
        ("large", large::large),
        ("writes", parts::writes),
        ("client", parts::client),
        ("agents", parts::agents),
        ("leases", leases::leases),
        ("many", parts::many),
        ("watchdog", parts::watchdog),
        ("paging", paging::paging),
        ("older", older::older),
        ("postgres", parts::postgres),
        ("migration", migration::migration),
    ];
    let bench = Bench::new();
    println!("| Work | runwatch | Beside | Its time | Ratio | Goal |\n|---|---|---|---|---|---|");
    for (_, part) in
        parts.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|word| word == name))
    {
        part(&bench);
    }
}
