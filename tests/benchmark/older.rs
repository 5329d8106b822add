//! This binary beside the one in `RUNWATCH_BENCH_OLDER`, each on its own copy of the database.

use std::cell::RefCell;
use std::fs;
use std::process::Command;
use std::time::Duration;

use crate::data::{Bench, Size, binary, some_run};
use crate::measure::{children_cpu, compared, print_row, side_by_side, time};

/// Smaller than the SQLite database, since it is loaded anew for each binary.
const POSTGRES_SIZE: Size = Size { finished: 10_000, live: 2000, workers: 200, beats: 20_000 };

/// One binary, and the database that only it uses.
struct Side<'a> {
    bench: &'a Bench,
    program: String,
    database: String,
}

impl Side<'_> {
    fn command(&self, line: &str) -> Command {
        self.bench.binary(&self.program, &self.database, line)
    }

    fn hook(&self, round: usize) -> Command {
        let event = serde_json::json!({
            "hook_event_name": "PostToolUse", "session_id": "chat", "cwd": "/", "tool_name": "Read",
            "tool_use_id": format!("call-{round}"), "tool_input": {"page": round}, "tool_response": "text",
        });
        let path = self.bench.folder.join("event.json");
        fs::write(&path, event.to_string()).unwrap();
        let mut command = self.command("worker hook");
        command.stdin(fs::File::open(path).unwrap());
        command
    }

    fn python_client(&self, round: usize) -> Command {
        let client = self.command("worker client python").output().unwrap().stdout;
        fs::write(self.bench.folder.join("runwatch.py"), client).unwrap();
        let script = "import sys, runwatch\n\
            with runwatch.Worker('python', sys.argv[1], program=sys.argv[2]) as worker:\n \
            lease = worker.claim(sys.argv[3])\n \
            for n in range(200): lease.progress({'n': n})\n\
            assert n == 199";
        let run = format!("python-{round}");
        self.bench.program("python3", &["-c", script, &self.database, &self.program, &run])
    }
}

pub fn older(bench: &Bench) {
    let Ok(older) = std::env::var("RUNWATCH_BENCH_OLDER") else { return };
    let plain = bench.folder.join(bench.plain("tenth", Size::TENTH));
    let copies = tempfile::tempdir_in(&bench.folder).unwrap();
    // How a program's file came into the page cache changes its start-up time by up to a fifth,
    // so both are copied afresh.
    let programs = [("new", binary()), ("old", older)].map(|(name, program)| {
        let copy = copies.path().join(name);
        fs::copy(program, &copy).unwrap();
        (name, copy.display().to_string())
    });
    let sides = programs.clone().map(|(name, program)| {
        let copy = copies.path().join(format!("{name}.db"));
        fs::copy(&plain, &copy).unwrap();
        fs::File::open(&copy).unwrap().sync_all().unwrap();
        Side { bench, program, database: copy.display().to_string() }
    });
    compare_all("SQLite", &sides);

    let Ok(url) = std::env::var("RUNWATCH_BENCH_POSTGRES") else { return };
    let psql = |url: &str, sql: &str| {
        let mut command = bench.program("psql", &["-Xq", "-v", "ON_ERROR_STOP=1", "-c", sql, url]);
        assert!(
            command.env("PGOPTIONS", "-cclient_min_messages=error").status().unwrap().success(),
            "{sql}"
        );
    };
    let drop_schemas = || psql(&url, "DROP SCHEMA IF EXISTS bench_new, bench_old CASCADE");
    drop_schemas();
    let script = POSTGRES_SIZE
        .script("timestamptz", |seconds| format!("now() - ({seconds}) * interval '1 second'"));
    let separator = if url.contains('?') { '&' } else { '?' };
    let sides = programs.map(|(name, program)| {
        let database = format!("{url}{separator}options=-csearch_path%3Dbench_{name}");
        psql(&database, &format!("CREATE SCHEMA bench_{name}; {script}"));
        psql(&database, "VACUUM ANALYZE agent_runs, run_progress, heartbeats");
        Side { bench, program, database }
    });
    compare_all("PostgreSQL", &sides);
    drop_schemas();
}

fn compare_all(store: &str, sides: &[Side; 2]) {
    for side in sides {
        time(side.command("init"));
    }
    let run = some_run();
    // `ROUND` in a line becomes the number of the round.
    let lines = [
        ("status", 21, "status -o json"),
        ("status RUN", 41, &format!("status {run} -o json")),
        ("stalled", 21, "stalled -o json"),
        ("history RUN", 41, &format!("history {run}")),
        ("history -o jsonl", 5, "history -o jsonl"),
        ("enqueue", 41, "enqueue new-ROUND"),
        ("pause", 41, "pause new-ROUND --force --yes --reason benchmark"),
        ("worker claim", 41, "worker claim --worker new"),
        (
            "worker progress",
            51,
            &format!("worker progress {run} --token 1 --kind diff_validated --detail [ROUND]"),
        ),
        ("worker beat", 41, "worker beat --worker w2"),
        ("watch --once", 21, "watch --once --interval 1m"),
    ];
    for (work, rounds, line) in lines {
        compare(&format!("{store}: `{work}`"), rounds, sides, |side, round| {
            side.command(&line.replace("ROUND", &round.to_string()))
        });
    }
    compare(&format!("{store}: `worker hook`"), 51, sides, Side::hook);
    compare(&format!("{store}: the Python client, 200 writes"), 3, sides, Side::python_client);
}

/// Prints the medians of wall time. The ratio of CPU time is beside them, since load disturbs it less.
fn compare<'a>(
    work: &str,
    rounds: usize,
    sides: &[Side<'a>; 2],
    command: impl Fn(&Side<'a>, usize) -> Command,
) {
    let cpu_times = [RefCell::new(Vec::new()), RefCell::new(Vec::new())];
    let run = |index: usize| {
        let command = command(&sides[index], cpu_times[index].borrow().len());
        let before = children_cpu();
        let wall = time(command);
        cpu_times[index].borrow_mut().push(children_cpu() - before);
        wall
    };
    let wall_times = side_by_side(rounds, || run(0), || run(1));
    let [new, old] = cpu_times.map(|times| {
        let mut times: Vec<Duration> = times.into_inner().split_off(1);
        times.sort();
        times[rounds / 2]
    });
    let [new_wall, old_wall, ratio] = compared(wall_times);
    print_row(&[work, &new_wall, &old_wall, &ratio, &format!("{:.2}", new.div_duration_f64(old))]);
}
