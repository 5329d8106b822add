//! Cloudflare D1, through a mock of its HTTP API on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use rusqlite::types::Value as Cell;
use serde_json::{Value, json};

use super::configure;
use super::mappings::with;
use crate::support::{CommandOutput, Running, START, World, each, read_request};

const TOKEN: &str = "test-token";
const DATABASE: &str = "d1://account/fleet";

/// SQL for more runs than one statement can bind, and more heartbeats than one page holds.
fn seed() -> String {
    let (now, count) = (START / 1000, |to| {
        format!("WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < {to})")
    });
    format!(
        "CREATE TABLE heartbeats (worker_id TEXT, ts INTEGER);\nINSERT INTO heartbeats VALUES ('down', {now} - 3000);\n\
         {} INSERT INTO heartbeats SELECT 'up', {now} - 2500 + n FROM c;\n\
         CREATE TABLE tasks (id INTEGER PRIMARY KEY, status TEXT, started_at INTEGER);\nCREATE TABLE task_events (task_id INTEGER, created_at INTEGER);\n\
         {} INSERT INTO tasks SELECT n, 'running', {now} - 3000 FROM c;\nINSERT INTO task_events SELECT id, {now} FROM tasks WHERE id != 77;\n",
        count(2500),
        count(120),
    )
}

fn mock_api() -> (String, Arc<Mutex<Vec<String>>>) {
    mock_api_with(seed())
}

/// Starts the mock API. Returns its address, and a list of scripted responses that it sends before any real one.
/// An empty entry stands for a real response.
fn mock_api_with(seed: String) -> (String, Arc<Mutex<Vec<String>>>) {
    let (listener, scripted) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::<String>::new())));
    let (address, answers) =
        (format!("http://{}", listener.local_addr().unwrap()), Arc::clone(&scripted));
    std::thread::spawn(move || {
        let database = rusqlite::Connection::open_in_memory().unwrap();
        database.execute_batch(&seed).unwrap();
        for mut stream in listener.incoming().flatten() {
            let (head, body) = read_request(&stream);
            assert!(
                head.starts_with("POST /accounts/account/d1/database/fleet/raw")
                    && head.contains(&format!("Bearer {TOKEN}")),
                "{head}"
            );
            let answer = answers.lock().unwrap().pop().filter(|answer| !answer.is_empty()).unwrap_or_else(|| match rows(&database, &serde_json::from_str(&body).unwrap()) {
                Ok(results) => format!("200 OK\r\n\r\n{}", json!({"success": true, "result": [{"success": true, "results": results}]})),
                Err(why) => format!("400 X\r\n\r\n{}", json!({"success": false, "errors": [{"code": 7500, "message": why.to_string()}]})),
            });
            write!(stream, "HTTP/1.0 {answer}").unwrap();
        }
    });
    (address, scripted)
}

fn rows(database: &rusqlite::Connection, request: &Value) -> rusqlite::Result<Value> {
    let params = request["params"].as_array().unwrap();
    assert!(params.len() <= 100, "too many SQL variables");
    let bound = params.iter().map(|it| {
        it.as_f64()
            .map(Cell::Real)
            .or(it.as_str().map(|text| Cell::Text(text.into())))
            .unwrap_or(Cell::Null)
    });
    let mut statement = database.prepare(request["sql"].as_str().unwrap())?;
    let columns: Vec<_> = statement.column_names().map(str::to_owned).collect();
    let cell = |cell| match cell {
        Cell::Integer(number) => json!(number),
        Cell::Text(text) => json!(text),
        _ => Value::Null,
    };
    let rows = statement.query_map(rusqlite::params_from_iter(bound), |row| {
        (0..columns.len()).map(|index| row.get(index).map(cell)).collect()
    })?;
    Ok(json!({"rows": rows.collect::<rusqlite::Result<Vec<Value>>>()?, "columns": columns}))
}

fn ask(world: &World, address: &str, line: &str) -> CommandOutput {
    let mut command = world.command(line);
    command.env("CLOUDFLARE_API_BASE_URL", address).env("CLOUDFLARE_API_TOKEN", TOKEN);
    let ran = CommandOutput::of(command, "");
    assert!(!ran.stdout.contains(TOKEN) && !ran.stderr.contains(TOKEN));
    ran
}

fn local_runs() -> World {
    let world = with(
        "CREATE TABLE agent_runs AS SELECT column1 run_id, 'EXECUTING' state, 1 progress_seq, NULL progress_kind, OLD progress_at, \
        OLD updated_at, 1 lease_token, column1 lease_owner FROM (VALUES ('up'), ('down'))",
    );
    configure(&world, &format!("beats_from = '{DATABASE}'"));
    world
}

fn gives_beats_and_runs(address: &str) {
    let world = local_runs();
    assert_eq!(
        each(&ask(&world, address, "stalled -o json").exits(1).json()["runs"], "verdict"),
        ["dead", "stalled"]
    );
    world.write("d1.toml", ask(&world, address, &format!("map --db {DATABASE}")).exits(0).stdout);
    assert_eq!(
        each(
            &ask(&world, address, "stalled -o json --config d1.toml").exits(1).json()["runs"],
            "run_id"
        ),
        ["77"]
    );
    for line in ["status 77", "history 5", "doctor", "snapshot copy.db"] {
        ask(&world, address, &format!("{line} --config d1.toml")).exits(0);
    }
    ask(&world, address, &format!("init --db {DATABASE}")).exits(6).says("only read");
}

#[test]
fn beats_and_runs_are_read() {
    gives_beats_and_runs(&mock_api().0);
}

#[test]
#[ignore = "needs Node 22, and NODE_MODULES with miniflare in it"]
fn the_same_on_miniflare() {
    let world = World::new();
    world.write("seed.sql", seed());
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/d1/serve.mjs");
    let mut server = Running(
        Command::new("node")
            .arg(script)
            .arg(world.path("seed.sql"))
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    gives_beats_and_runs(
        &BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap(),
    );
    server.signal(nix::sys::signal::Signal::SIGTERM);
    server.wait();
}

#[test]
fn no_refusal_reads_as_an_empty_table() {
    let (world, (address, scripted)) = (local_runs(), mock_api());
    let failure = |status: &str, why: &str| {
        format!("{status}\r\n\r\n{}", json!({"success": false, "errors": [{"message": why}]}))
    };
    for (answers, said) in [
        (vec![failure("200 OK", "D1 DB is overloaded")], "overloaded"),
        // This read fails after the database is open.
        ([failure("200 OK", "later"), String::new()].into(), "later"),
        (
            vec![format!(
                "200 OK\r\n\r\n{}",
                json!({"success": true, "result": [{"success": false, "error": "reset"}]})
            )],
            "reset",
        ),
        (vec!["200 OK\r\n\r\n<html>".to_owned()], "no rows and no reason"),
        (vec![failure("401 X", &format!("bad token {TOKEN}"))], "D1 Read"),
        (vec![failure("429 X\r\nRetry-After: 300", "slow down")], "read less often"),
        (vec![failure("429 X\r\nRetry-After: 0", "slow down"); 3], "HTTP 429"),
    ] {
        *scripted.lock().unwrap() = answers;
        let ran = ask(&world, &address, "stalled").exits(3).says(said);
        assert!(ran.stdout.contains("STALLED") && !ran.stdout.contains("DEAD"), "{}", ran.stdout);
    }
    *scripted.lock().unwrap() = vec![failure("429 X\r\nRetry-After: 0", "slow down")];
    ask(&world, &address, "stalled").exits(1);
    let mut tokenless = world.command("stalled");
    tokenless.env("CLOUDFLARE_API_BASE_URL", &address);
    CommandOutput::of(tokenless, "").exits(3).says("CLOUDFLARE_API_TOKEN is not set");
}

#[test]
fn a_read_sends_few_requests_and_answers_as_the_same_file_does() {
    let now = START / 1000;
    let numbers = |to| {
        format!("WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < {to})")
    };
    // Of the hundred live runs, some loop and some are slow, so each needs statements of its own.
    let tables = format!(
        "CREATE TABLE jobs (id TEXT PRIMARY KEY, kind TEXT, status TEXT, began INTEGER, changed INTEGER, host TEXT);
         CREATE TABLE steps (job TEXT, at INTEGER, output TEXT); CREATE TABLE pings (host TEXT, at INTEGER);
         CREATE VIEW named_steps AS SELECT *, 'fetch' AS name, rowid AS number FROM steps; CREATE TABLE watched (id TEXT);
         {} INSERT INTO jobs SELECT printf('%03d', n), 'kind' || n % 20, iif(n <= 100, 'running', iif(n % 7, 'done', 'failed')),
           {now} - 3000, {now} - 100, 'host' || n % 5 FROM c;
         {} INSERT INTO steps SELECT id, {now} - iif(id % 3, 2000, 60) + n, 'the answer is ' || iif(id % 2, n, 0) FROM jobs, c;
         {} INSERT INTO pings SELECT 'host' || n % 4, {now} - 2500 + n FROM c;
         INSERT INTO watched SELECT id FROM jobs; DELETE FROM steps WHERE job = '001';",
        numbers(400),
        numbers(40),
        numbers(2500),
    );
    let queries = "runs = 'SELECT id AS run_id, kind AS job_type, status AS state, began AS leased_at, changed AS updated_at, host AS lease_owner FROM jobs JOIN watched USING (id)'
        progress = 'SELECT job AS run_id, at AS recorded_at, number AS progress_seq, name AS step, output FROM named_steps'
        heartbeats = 'SELECT host AS worker_id, at AS ts FROM pings'";
    let (world, (address, scripted)) = (World::new(), mock_api_with(tables.clone()));
    world.sqlite().execute_batch(&tables).unwrap();
    for (name, db) in [("file", "runs.db"), ("d1", DATABASE)] {
        world.write(&format!("{name}.toml"), format!("[sources.app]\ndb = '{db}'\n{queries}"));
    }
    for line in ["stalled", "status", "status 010", "status --at 5m", "history 010"] {
        *scripted.lock().unwrap() = vec![String::new(); 1000];
        let [local, remote] = ["file", "d1"].map(|name| {
            let answer = ask(&world, &address, &format!("{line} --config {name}.toml -o json"));
            answer.stdout.replace(&format!("{name}.toml"), "")
        });
        let requests = 1000 - scripted.lock().unwrap().len();
        assert!(requests <= 10, "{line}: {requests}");
        assert!(local.contains("010"), "{local}");
        assert_eq!(remote, local, "{line}");
    }
}
