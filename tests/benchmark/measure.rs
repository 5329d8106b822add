//! Times whole processes, taking turns so that a change in the machine's load hits both alike.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

pub const PEAK_FLAG: &str = "--peak-of";

/// Exits 0 and 1 are answers; anything else would time a failure.
pub fn time(mut command: Command) -> Duration {
    let started = Instant::now();
    let status = command.stdout(Stdio::null()).status().expect("the program starts");
    let taken = started.elapsed();
    assert!(matches!(status.code(), Some(0 | 1)), "{command:?}: {status}");
    taken
}

/// The user and system time of all child processes that have ended.
pub fn children_cpu() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    Duration::from_micros(
        (usage.user_time() + usage.system_time()).num_microseconds().unsigned_abs(),
    )
}

/// The median of each, after one round that warms the caches.
pub fn side_by_side(
    rounds: usize,
    mut ours: impl FnMut() -> Duration,
    mut theirs: impl FnMut() -> Duration,
) -> (Duration, Duration) {
    let (mut first, mut second): (Vec<_>, Vec<_>) =
        (0..=rounds).map(|_| (ours(), theirs())).skip(1).unzip();
    first.sort();
    second.sort();
    (first[rounds / 2], second[rounds / 2])
}

pub fn print_row(cells: &[impl AsRef<str>]) {
    println!("| {} |", Vec::from_iter(cells.iter().map(AsRef::as_ref)).join(" | "));
}

/// A time to two or three digits, which is all that a measurement supports.
pub fn shown(time: Duration) -> String {
    match time.as_secs_f64() * 1000.0 {
        millis @ ..20.0 => format!("{millis:.1} ms"),
        millis @ ..1000.0 => format!("{millis:.0} ms"),
        millis => format!("{:.1} s", millis / 1000.0),
    }
}

/// The cells for two times and their ratio.
pub fn compared((first, second): (Duration, Duration)) -> [String; 3] {
    [shown(first), shown(second), format!("{:.2}", first.div_duration_f64(second))]
}

pub fn print_comparison(work: &str, times: (Duration, Duration)) {
    print_row(&[&[work.to_owned()], &compared(times)[..]].concat());
}

/// The number on the line that begins with `name`, in one of a running process's files under /proc.
pub fn proc_figure(pid: u32, file: &str, name: &str) -> u64 {
    let text = std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    text.lines()
        .find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
        .unwrap()
}

/// The most memory that a command held, in KiB. The system tells that only of all of a process's
/// children together, so a fresh copy of this program is made its only parent.
pub fn peak(command: &Command) -> u64 {
    let mut parent = Command::new(std::env::current_exe().unwrap());
    parent.arg(PEAK_FLAG).arg(command.get_program()).args(command.get_args());
    parent.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    parent.current_dir(command.get_current_dir().unwrap());
    String::from_utf8(parent.output().unwrap().stdout).unwrap().trim().parse().unwrap()
}

pub fn report_peak(words: &[String]) {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    time(command);
    println!("{}", getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss());
}
