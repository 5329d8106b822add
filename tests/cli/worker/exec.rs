//! `worker exec`: the lease, heartbeats, signals and exit codes of a wrapped command.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use super::{count, has_ended, line_in};
use crate::support::{CommandOutput, MINUTE, Running, World, assert_has, wait_until};

/// A script that writes its own pid to `child`, and the pid of a process that it starts to `grandchild`.
const FAMILY: &str = "sleep 600 & echo $! > grandchild; echo $$ > child; wait";
const AWAIT_GO: &str = "until [ -e go ]; do sleep 0.02; done";

fn spawn(world: &World, flags: &str, script: &str) -> Running {
    world.write("job.sh", script);
    world.spawn("exec", &format!("worker exec --worker w {flags} -- sh job.sh"))
}

fn exec(world: &World, flags: &str, script: &str) -> CommandOutput {
    world.write("job.sh", script);
    world.run(&format!("worker exec --worker w {flags} -- sh job.sh"))
}

fn family_ends(world: &World) {
    for name in ["child", "grandchild"] {
        let pid = line_in(world, name);
        wait_until(&format!("the {name} ends"), || has_ended(&pid));
    }
}

/// Stops the wrapper at a moment when it holds no lock, since that would keep every other writer out.
fn suspend(world: &World, wrapper: &Running) {
    let sql = world.sqlite();
    sql.execute_batch("BEGIN IMMEDIATE").unwrap();
    wrapper.signal(Signal::SIGSTOP);
    let is_stopped = |task: std::fs::DirEntry| {
        std::fs::read_to_string(task.path().join("stat")).is_ok_and(|stat| stat.contains(") T "))
    };
    let tasks = format!("/proc/{}/task", wrapper.0.id());
    wait_until("it stops", || std::fs::read_dir(&tasks).unwrap().flatten().all(is_stopped));
}

/// Whether the wrapper's heartbeat thread is still running. It ends once it has seen that the lease is over.
fn watches_its_lease(wrapper: &Running) -> bool {
    let tasks = std::fs::read_dir(format!("/proc/{}/task", wrapper.0.id())).unwrap().flatten();
    let mut names = tasks.filter_map(|task| std::fs::read_to_string(task.path().join("comm")).ok());
    names.any(|name| name == "runwatch-beats\n")
}

#[test]
fn a_command_that_spins_is_stalled_while_alive() {
    let world = World::initialised();
    let script =
        "echo $$ > child; while :; do runwatch worker step --tool poll --retry; sleep 0.2; done";
    let _wrapper = spawn(&world, "--run r", script);
    let pid: i64 = line_in(&world, "child").parse().unwrap();
    world.advance(11 * MINUTE);
    wait_until("it beats again", || world.status("r")["liveness"] == "alive");
    let expected = json!({"verdict": "stalled", "liveness": "alive", "state": "EXECUTING",
        "progress_seq": 0, "child": {"pid": pid, "status": "running"}});
    assert_has(&world.status("r"), expected);
}

#[test]
fn a_killed_wrapper_is_dead_and_leaves_no_process_or_file() {
    let world = World::initialised();
    world.ok("enqueue r --payload 7");
    let script = format!("trap '' TERM HUP; echo $RUNWATCH_PAYLOAD_FILE > file; {FAMILY}");
    let mut wrapper = spawn(&world, "", &script);
    line_in(&world, "child");
    wrapper.signal(Signal::SIGKILL);
    wrapper.wait();
    family_ends(&world);
    let file = line_in(&world, "file");
    wait_until("the payload's file is gone", || !std::path::Path::new(&file).exists());
    world.advance(5 * MINUTE);
    assert_has(&world.status("r"), json!({"verdict": "dead", "liveness": "down"}));
}

#[test]
fn a_stopped_wrapper_that_is_revoked_and_continued_changes_nothing() {
    // The command may still be running, or may have succeeded in the meantime.
    for command_ends in [false, true] {
        let world = World::initialised();
        let script = format!("sleep 600 & echo $! > grandchild; echo $$ > child; {AWAIT_GO}");
        let mut wrapper = spawn(&world, "--run r --retry-safe --beat-every 1s", &script);
        let child = line_in(&world, "child");
        suspend(&world, &wrapper);
        if command_ends {
            world.write("go", "");
            wait_until("the command ends", || has_ended(&child));
            // The process that the command started keeps running.
            assert_eq!(world.status("r")["child"]["status"], "running");
        }
        world.advance(5 * MINUTE);
        world.operate(0, "lease revoke r");
        world.claim("r", "other", "");
        let before = (world.status("r"), count(&world, "heartbeats"));
        wrapper.signal(Signal::SIGCONT);
        assert_eq!(wrapper.wait(), Some(4), "{}", world.read("exec.err"));
        family_ends(&world);
        assert_eq!((world.status("r"), count(&world, "heartbeats")), before);
    }
}

#[test]
fn a_lost_lease_means_term_and_then_kill() {
    let world = World::initialised();
    let script = "trap 'echo asked > term' TERM; echo $$ > child; while :; do sleep 0.02; done";
    let mut wrapper = spawn(&world, "--run r --grace 2s", script);
    let child = line_in(&world, "child");
    world.operate(0, "cancel r");
    assert_eq!(wrapper.wait(), Some(4));
    assert_eq!(world.read("term"), "asked\n");
    assert!(has_ended(&child));
}

#[test]
fn the_exit_code_ends_the_run_unless_the_command_moved_it() {
    let world = World::initialised();
    let cases = [
        ("exit 0", 0, "SUCCEEDED"),
        ("exit 3", 1, "FAILED"),
        ("kill -KILL $$", 1, "FAILED"),
        ("exit 75", 1, "QUEUED"),
        ("runwatch worker effect begin --key k", 1, "UNKNOWN"),
        ("runwatch worker effect begin --key k; exit 75", 1, "UNKNOWN"),
        ("runwatch worker effect begin --key k; exit 1", 1, "UNKNOWN"),
        ("runwatch worker finish --outcome failed", 1, "FAILED"),
        ("runwatch worker release --reason later", 0, "QUEUED"),
        ("runwatch worker block --reason why --next-action what", 0, "BLOCKED"),
    ];
    for (run, (script, code, state)) in cases.into_iter().enumerate() {
        exec(&world, &format!("--run r{run}"), script).exits(code);
        assert_has(&world.status(&format!("r{run}")), json!({"state": state, "lease_owner": null}));
    }
}

#[test]
fn a_command_that_gave_the_run_up_may_go_on() {
    // The next lease may still be held when the wrapper checks, or may already have ended.
    for next_ends in [false, true] {
        let world = World::initialised();
        let script = format!(
            "echo > child; until [ -e release ]; do sleep 0.02; done
             runwatch worker release --reason later; echo > released; {AWAIT_GO}; echo > done"
        );
        let mut wrapper = spawn(&world, "--run r", &script);
        line_in(&world, "child");
        wait_until("it watches its lease", || watches_its_lease(&wrapper));
        suspend(&world, &wrapper);
        world.write("release", "");
        line_in(&world, "released");
        if next_ends {
            world.run("worker exec --worker other --run r -- true").exits(0);
        } else {
            world.claim("r", "other", "");
        }
        wrapper.signal(Signal::SIGCONT);
        wait_until("it has seen the lease end", || !watches_its_lease(&wrapper));
        world.write("go", "");
        assert_eq!(wrapper.wait(), Some(0), "{}", world.read("exec.err"));
        assert_eq!(world.read("done"), "\n");
    }
}

#[test]
fn the_command_gets_its_lease_and_payload_in_any_directory() {
    let world = World::initialised();
    world.ok(r#"enqueue 'a b' --payload '{"n": 1}'"#);
    let script = r#"cd / && runwatch worker step --tool t >&2 && echo "$RUNWATCH_RUN $RUNWATCH_TOKEN $RUNWATCH_PAYLOAD""#;
    assert_eq!(exec(&world, "", script).exits(0).stdout, "a b 1 {\"n\":1}\n");

    let large = format!("\"{}\"", "x".repeat(1 << 20));
    world.write("large.json", &large);
    world.ok("enqueue large --payload @large.json");
    let ran = exec(&world, "-o json", r#"echo noise; cp "$RUNWATCH_PAYLOAD_FILE" got"#).exits(0);
    assert_eq!(ran.json()["run"]["state"], "SUCCEEDED");
    assert!(world.read("got") == large);
}

#[test]
fn a_command_that_cannot_start_fails_no_run() {
    let world = World::initialised();
    world.ok("enqueue r");
    world.run("worker exec --worker w --loop -- ./absent").exits(2).says("could not be started");
    assert_eq!(world.status("r")["state"], "QUEUED");
}

#[test]
fn what_the_command_leaves_running_ends_with_it() {
    let world = World::initialised();
    exec(&world, "--run r", "sleep 600 & echo $! > grandchild; echo $$ > child").exits(0);
    family_ends(&world);
}

#[test]
fn signals_reach_the_whole_group() {
    for (flags, state) in [("--run r", "FAILED"), ("--run r --retry-safe", "QUEUED")] {
        let world = World::initialised();
        let mut wrapper = spawn(&world, flags, FAMILY);
        let child = Pid::from_raw(line_in(&world, "child").parse().unwrap());
        kill(child, Signal::SIGSTOP).unwrap();
        wait_until("status shows it", || world.status("r")["child"]["status"] == "stopped");
        wrapper.signal(Signal::SIGTERM);
        assert_eq!(wrapper.wait(), Some(1));
        family_ends(&world);
        assert_eq!(world.status("r")["state"], state);
    }
}

#[test]
fn a_reused_pid_or_another_host_is_never_taken_for_the_child() {
    let world = World::initialised();
    let _wrapper = spawn(&world, "--run r", FAMILY);
    line_in(&world, "child");
    for (member, value, status) in [("start_ticks", "1", "gone"), ("host", "'far'", "cannot_tell")]
    {
        let path = format!("$.lease.holder.command.{member}");
        let sql = format!("UPDATE runwatch_runs SET record = json_set(record, '{path}', {value})");
        world.sqlite().execute(&sql, []).unwrap();
        assert_eq!(world.status("r")["child"]["status"], status);
    }
}

#[test]
fn beats_outlast_a_passing_store_error() {
    let world = World::initialised();
    let mut wrapper = spawn(&world, "--run r", &format!("echo > child; {AWAIT_GO}"));
    line_in(&world, "child");
    // A write that fails drops its connection, which shows that the wrapper has tried.
    let holds_database = || {
        let files = std::fs::read_dir(format!("/proc/{}/fd", wrapper.0.id())).unwrap().flatten();
        files
            .filter_map(|file| file.path().read_link().ok())
            .filter(|path| path.ends_with("runs.db-wal"))
            .count()
    };
    wait_until("the beats have a connection of their own", || holds_database() == 2);
    let refuse = "CREATE TRIGGER full BEFORE INSERT ON heartbeats BEGIN SELECT absent(); END";
    world.sqlite().execute_batch(refuse).unwrap();
    world.advance(2 * MINUTE);
    wait_until("a beat fails", || holds_database() == 1);
    assert_eq!(world.status("r")["liveness"], "suspect");
    world.sqlite().execute_batch("DROP TRIGGER full").unwrap();
    wait_until("it beats again", || world.status("r")["liveness"] == "alive");
    world.write("go", "");
    assert_eq!(wrapper.wait(), Some(0));
}

#[test]
fn a_store_that_cannot_be_written_does_not_stop_the_work() {
    let world = World::initialised();
    // The command runs for several times the down window.
    let mut wrapper = spawn(&world, "--run r --beat-every 250ms", "echo > began; sleep 5");
    wait_until("it begins", || world.path("began").exists());
    let full =
        "CREATE TRIGGER full BEFORE INSERT ON heartbeats BEGIN SELECT raise(ABORT, 'full'); END";
    world.sqlite().execute_batch(full).unwrap();
    assert_eq!(wrapper.wait(), Some(0));
}

#[test]
fn a_store_that_stays_out_of_reach_stops_the_work() {
    let world = World::initialised();
    let mut wrapper = spawn(&world, "--run r --beat-every 250ms", FAMILY);
    line_in(&world, "child");
    std::fs::rename(world.path("runs.db"), world.path("moved.db")).unwrap();
    assert_eq!(wrapper.wait(), Some(3));
    family_ends(&world);
}

#[test]
fn a_loop_outlasts_failures_and_an_empty_queue() {
    let world = World::initialised();
    world.ok("enqueue bad");
    let mut wrapper = spawn(&world, "--loop", r#"[ "$RUNWATCH_RUN" = good ]"#);
    wait_until("the first fails", || world.status("bad")["state"] == "FAILED");
    world.ok("enqueue good");
    wait_until("the second succeeds", || world.status("good")["state"] == "SUCCEEDED");
    wrapper.signal(Signal::SIGTERM);
    assert_eq!(wrapper.wait(), Some(0));
}

#[test]
fn exit_0_after_a_signal_to_stop_proves_nothing() {
    for (line, state) in [
        ("exec --worker w --run r", "UNKNOWN"),
        ("exec --worker w --run r --retry-safe", "QUEUED"),
        ("effect run held --token 1 --key pay", "EXECUTING"),
    ] {
        let world = World::initialised();
        let run = if line.starts_with("exec") { "r" } else { "held" };
        world.start("held", "other", "");
        let mut wrapper = world.spawn(
            "wrapper",
            &format!(
                "worker {line} -- sh -c 'trap \"exit 0\" TERM; echo > began; sleep 600 & wait'"
            ),
        );
        super::line_in(&world, "began");
        wrapper.signal(nix::sys::signal::Signal::SIGTERM);
        assert_eq!(wrapper.wait(), Some(1));
        let status = world.status(run);
        assert_eq!(
            (status["state"].as_str(), status["open_effects"][0].is_null()),
            (Some(state), state == "QUEUED")
        );
    }
}

#[test]
fn an_idle_worker_stays_on_the_board() {
    let world = World::initialised();
    let _worker =
        world.spawn("worker", "worker exec --worker idle --loop --beat-every 100ms -- true");
    wait_until("it has beaten thrice", || super::count(&world, "heartbeats WHERE seq >= 3") > 0);
    assert_eq!(world.ok("status")["fleet"]["workers"][0]["worker"], "idle");
}

#[test]
fn the_command_may_use_huge_pages_though_runwatch_does_not() {
    if std::path::Path::new("/sys/kernel/mm/transparent_hugepage").exists() {
        exec(&World::initialised(), "--run r", "grep THP /proc/self/status")
            .says("THP_enabled:\t1");
    }
}
