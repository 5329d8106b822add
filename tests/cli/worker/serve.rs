//! The JSON lines protocol of `worker serve`, without a client library.

use std::io::{BufRead, BufReader, Lines, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::count;
use crate::support::{CommandOutput, Running, World, assert_has, wait_until};

const SERVE: &str = "worker serve --worker w --beat-every 200ms";

/// A `worker serve` process, with pipes for requests and answers.
pub struct Client {
    pub server: Running,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Client {
    pub fn of(mut command: Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(server.stdout.take().unwrap()).lines();
        Self { server: Running(server), answers }
    }

    pub fn ask(&mut self, request: Value) -> Value {
        writeln!(self.server.0.stdin.as_ref().unwrap(), "{request}").unwrap();
        serde_json::from_str(&self.answers.next().unwrap().unwrap()).unwrap()
    }

    pub fn claim(&mut self, run: &str) {
        assert_has(&self.ask(json!({"command": "claim", "run": run})), json!({"token": 1}));
    }
}

#[test]
fn a_line_that_is_too_long_is_refused_and_the_next_is_served() {
    let world = World::initialised();
    let long =
        format!(r#"{{"id": 1, "command": "enqueue", "payload": "{}"}}"#, "x".repeat(13 << 20));
    let input = long + "\n" + r#"{"id": 2, "command": "claim", "run": "r"}"#;
    let ran = CommandOutput::of(world.command(SERVE), input).exits(0).says("this line is too long");
    let answers: Vec<Value> = ran.stdout.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(answers.len(), 2);
    assert_has(&answers[0], json!({"id": 1, "exit": 2}));
    assert_has(&answers[1], json!({"id": 2, "token": 1}));
}

#[test]
fn the_process_on_record_is_the_one_that_writes_the_lines() {
    let world = World::initialised();
    let ours = json!({"pid": std::process::id(), "status": "running"});

    let mut launcher = world.program("sh");
    launcher.args(["-c", &format!("runwatch {SERVE}; true")]);
    Client::of(launcher).claim("launched");
    assert_has(&world.status("launched")["child"], ours.clone());

    let (mut socket, theirs) = UnixStream::pair().unwrap();
    let mut command = world.command(SERVE);
    let _server =
        Running(command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).spawn().unwrap());
    writeln!(socket, "{}", json!({"command": "claim", "run": "socket"})).unwrap();
    wait_until("it has claimed", || count(&world, "agent_runs WHERE state = 'EXECUTING'") == 2);
    assert_has(&world.status("socket")["child"], ours);

    // The shell only set the pipeline up, so its exit would not show that the worker has ended.
    let claim = json!({"command": "claim", "run": "piped"});
    world.shell(&format!("echo '{claim}' | runwatch {SERVE}")).exits(0);
    assert_eq!(world.status("piped")["child"], Value::Null);
}

#[test]
fn only_the_worker_that_holds_a_lease_attaches_to_it() {
    let world = World::initialised();
    let mut first = Client::of(world.command(SERVE));
    first.claim("r");
    wait_until("it has beaten", || count(&world, "heartbeats WHERE seq >= 2") > 0);
    drop(first);
    let before = count(&world, "heartbeats");
    let attach = |token| json!({"command": "attach", "run": "r", "token": token});
    let mut other = Client::of(world.command("worker serve --worker other"));
    assert_eq!(other.ask(attach(1))["exit"], 6);
    drop(other);

    let mut second = Client::of(world.command(SERVE));
    assert_eq!(second.ask(attach(7))["exit"], 4);
    assert_eq!(second.ask(attach(1))["exit"], Value::Null);
    let beats = "heartbeats WHERE state = 'r'";
    wait_until("it beats again", || count(&world, beats) > before + 2);
    assert_eq!(
        count(&world, &format!("(SELECT 1 FROM {beats} GROUP BY seq HAVING count(*) > 1)")),
        0
    );
}

#[test]
fn a_lease_whose_heartbeats_fail_silences_no_other_and_fails_its_check() {
    let world = World::initialised();
    let mut client = Client::of(world.command(SERVE));
    ["bad", "good"].into_iter().for_each(|run| client.claim(run));
    let refuse = "CREATE TRIGGER picky BEFORE INSERT ON heartbeats WHEN new.state = 'bad' \
                  BEGIN SELECT raise(ABORT, 'not this one'); END";
    world.sqlite().execute_batch(refuse).unwrap();
    let check = json!({"command": "check", "run": "bad", "token": 1});
    wait_until("its check fails", || client.ask(check.clone())["exit"] == 3);
    let good = || count(&world, "heartbeats WHERE state = 'good'");
    let before = good();
    wait_until("the other beats on", || good() > before + 1);
}

#[test]
fn a_worker_sends_idle_heartbeats_however_it_learns_that_its_lease_is_lost() {
    for request in [
        json!({"command": "step", "run": "r", "token": 1, "tool": "fetch"}),
        json!({"command": "check", "run": "r", "token": 1}),
        json!({"command": "attach", "run": "r", "token": 1}),
        json!({"command": "enqueue", "parent": "r", "token": 1}),
    ] {
        let world = World::initialised();
        let mut client = Client::of(world.command(SERVE));
        client.claim("r");
        world.ok("cancel r --reason test --yes --force");
        let idle_beats = || count(&world, "heartbeats WHERE state IS NULL");
        let before = idle_beats();
        assert_eq!(client.ask(request.clone())["exit"], 4);
        wait_until(&format!("it beats after {request}"), || idle_beats() > before);
    }
}
