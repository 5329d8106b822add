//! A person's session under a watchdog and an operator: who may stop it, and how it goes on.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{CommandOutput, HOUR, MINUTE, Running, World, assert_has};

/// A process with the agent's name, which runs the hook for each event as the agent would.
struct Agent {
    process: Running,
    calls: u32,
}

impl Agent {
    fn start(world: &World) -> Self {
        if !world.path("claude").exists() {
            std::os::unix::fs::symlink("/bin/sh", world.path("claude")).unwrap();
        }
        // A pipe or `$(…)` around the hook would put a short-lived process of the same name above it.
        let script = r#"while read -r event; do
            echo "$event" > event; runwatch worker hook < event > said 2> /dev/null
            printf '%s %s\n' $? "$(cat said)"; done"#;
        let mut command = world.program(world.path("claude"));
        command.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped());
        Self { process: Running(command.spawn().unwrap()), calls: 0 }
    }

    /// Sends a hook event. Returns the reason if the hook told the agent to stop.
    fn send(&mut self, name: &str, mut event: Value) -> Option<String> {
        (event["hook_event_name"], event["session_id"]) = (name.into(), "s".into());
        writeln!(self.process.0.stdin.as_mut().unwrap(), "{event}").unwrap();
        let mut line = String::new();
        BufReader::new(self.process.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let (code, said) = line.trim_end_matches('\n').split_once(' ').unwrap();
        if said.is_empty() {
            assert_eq!(code, "0");
            return None;
        }
        let said: Value = serde_json::from_str(said).unwrap();
        if said["hookSpecificOutput"]["additionalContext"].is_string() {
            return None;
        }
        Some(said["stopReason"].as_str().unwrap_or_else(|| panic!("{said}")).to_owned())
    }

    fn prompt(&mut self) -> Option<String> {
        self.send("UserPromptSubmit", json!({"prompt": "go on"}))
    }

    fn call_event(&mut self, name: &str, command: &str) -> Option<String> {
        let (id, input) =
            (format!("{}-{}", self.process.0.id(), self.calls), json!({"command": command}));
        let call = json!({"tool_name": "Bash", "tool_use_id": id, "tool_input": input, "tool_response": "ok"});
        self.send(name, call)
    }

    fn begin_call(&mut self, command: &str) -> Option<String> {
        self.calls += 1;
        self.call_event("PreToolUse", command)
    }

    #[track_caller]
    fn work(&mut self, command: &str) {
        assert_eq!(self.begin_call(command), None);
        assert_eq!(self.call_event("PostToolUse", command), None);
    }
}

/// A session in the middle of a turn, with no call in flight.
fn working() -> (World, Agent) {
    let world = World::initialised();
    let mut agent = Agent::start(&world);
    assert_eq!(agent.prompt(), None);
    agent.work("make");
    (world, agent)
}

fn watch(world: &World, minutes: i64) {
    for _ in 0..minutes / 5 {
        world.advance(5 * MINUTE);
        world.ok("watch --once");
    }
}

/// Runs the command that a refusal names.
#[track_caller]
fn undo(world: &World, refusal: &str) {
    world.shell(refusal.split('`').nth(1).unwrap()).exits(0);
}

#[test]
fn a_session_at_its_usage_limit_keeps_its_lease_however_often_it_tried() {
    let (world, mut agent) = working();
    for _ in 0..5 {
        assert_eq!(agent.prompt(), None);
        agent.send("StopFailure", json!({"error": "rate_limit"}));
    }
    watch(&world, 60);
    assert_has(&world.status("s"), json!({"verdict": "stalled", "lease_token": 1}));
    assert_eq!(agent.send("UserPromptSubmit", json!({"source": "system"})), None);
    agent.work("make more");
}

#[test]
fn a_prompt_takes_the_session_back_from_the_watchdog() {
    let (world, mut agent) = working();
    for _ in 0..3 {
        (0..6).for_each(|_| agent.work("make"));
        watch(&world, 5);
    }
    assert_has(&world.status("s"), json!({"verdict": "parked", "open_effects": []}));
    let refusal = agent.begin_call("make").unwrap();
    assert!(refusal.contains("parked it") && refusal.contains("next prompt"), "{refusal}");
    assert_eq!(agent.prompt(), None);
    agent.work("make clean");
    assert_eq!(world.status("s")["verdict"], "ok");
}

#[test]
fn a_session_that_polls_is_paged_and_goes_on() {
    let (world, mut agent) = working();
    for _ in 0..10 {
        watch(&world, 5);
        agent.work("gh run view 7");
    }
    assert_has(&world.status("s"), json!({"verdict": "looping", "lease_token": 1}));
}

#[test]
fn a_prompt_or_a_call_that_met_a_locked_database_counts_with_the_next_event() {
    let unrecorded = |world: &World, name: &str| {
        let lock = world.sqlite();
        lock.execute_batch("BEGIN IMMEDIATE").unwrap();
        let event = json!({"hook_event_name": name, "session_id": "s"}).to_string();
        CommandOutput::of(world.command("worker hook"), event).exits(3);
    };
    let (world, mut agent) = working();
    world.operate(0, "lease revoke s --force");
    unrecorded(&world, "UserPromptSubmit");
    let state_folder = world.path(".local/state/runwatch").metadata().unwrap();
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&state_folder) & 0o077, 0);
    agent.work("make more");

    unrecorded(&world, "PreToolUse");
    agent.send("StopFailure", json!({"error": "rate_limit"}));
    unrecorded(&world, "UserPromptSubmit");
    world.advance(MINUTE);
    assert_eq!(world.operate(0, "lease revoke s --force")["run"]["state"], "UNKNOWN");
    world.operate(0, "reconcile s --outcome applied");
    assert!(agent.begin_call("deploy").is_some(), "that prompt came before the revoke");
}

#[test]
fn a_session_that_died_in_mid_call_is_paged_and_can_be_resumed() {
    let (world, mut agent) = working();
    agent.begin_call("deploy");
    drop(agent);
    assert_eq!(world.status("s")["verdict"], "dead");
    watch(&world, 20);
    assert_eq!(world.status("s")["verdict"], "needs_reconcile");
    let mut agent = Agent::start(&world);
    assert_eq!(agent.send("SessionStart", json!({"source": "resume"})), None);
    assert_eq!(agent.prompt(), None);
    agent.work("git status");
    assert_eq!(world.status("s")["verdict"], "ok");
}

#[test]
fn a_session_whose_process_exits_while_idle_has_ended_as_its_last_turn_did() {
    for (last, detail, state) in [
        ("Stop", json!({}), "SUCCEEDED"),
        ("StopFailure", json!({"error": "rate_limit"}), "FAILED"),
        ("Interrupt", json!({}), "CANCELLED"),
    ] {
        let (world, mut agent) = working();
        agent.send(last, detail);
        drop(agent);
        world.advance(HOUR);
        world.json(0, "stalled");
        assert_eq!(world.ok("watch --once")["notices"], json!([]));
        assert_has(&world.status("s"), json!({"state": state, "open_effects": []}));
        let mut agent = Agent::start(&world);
        assert_eq!(agent.prompt(), None);
        assert_eq!(world.status("s.2")["verdict"], "ok");
    }
}

#[test]
fn a_session_that_died_between_calls_has_no_unknown_effect_and_fails() {
    let (world, agent) = working();
    drop(agent);
    assert_eq!(world.status("s")["verdict"], "dead");
    watch(&world, 25);
    assert_has(&world.status("s"), json!({"state": "FAILED", "open_effects": []}));
}

#[test]
fn an_operators_refusal_says_who_why_and_how_to_undo_it() {
    for (order, verb) in [("pause", "paused"), ("cancel", "cancelled")] {
        for is_in_call in [false, true] {
            let (world, mut agent) = working();
            if is_in_call {
                agent.begin_call("deploy");
            }
            world.ok(&format!("{order} s --actor kim --reason 'change freeze' --yes"));
            let refusal = agent.prompt().unwrap();
            assert!(
                refusal.contains(&format!("kim {verb} it 0s ago (change freeze)")),
                "{refusal}"
            );
            undo(&world, &refusal);
            assert_eq!(agent.prompt(), None, "{order} {is_in_call}");
            agent.work("make more");
            world.json(0, "stalled");
        }
    }
}

#[test]
fn a_revoke_in_mid_call_refuses_prompts_until_it_is_reconciled() {
    for then in ["", "--then fail"] {
        let (world, mut agent) = working();
        agent.begin_call("deploy");
        world.operate(0, "lease revoke s --force");
        let refusal = agent.prompt().unwrap();
        assert!(refusal.contains("oncall revoked its lease"), "{refusal}");
        undo(&world, &refusal);
        world.operate(0, &format!("reconcile s --outcome not-applied --owner-stopped {then}"));
        assert!(agent.begin_call("deploy").is_some(), "only a person starts it again");
        assert_eq!(agent.prompt(), None);
        agent.work("deploy");
    }
}

#[test]
fn a_hold_refuses_a_new_session_and_leaves_nothing_in_the_queue() {
    let world = World::initialised();
    world.ok("policy set hold=true --actor kim");
    let mut agent = Agent::start(&world);
    let refusal = agent.prompt().unwrap();
    assert!(refusal.contains("kim has put new work on hold"), "{refusal}");
    world.json(5, "status s");
    undo(&world, &refusal);
    assert_eq!(agent.prompt(), None);
    world.ok("policy set hold=true");
    agent.work("a session that has its lease goes on");
}

#[test]
fn a_session_is_never_put_where_a_worker_could_claim_it() {
    for orders in [&["pause s", "resume s"][..], &["lease revoke s --force"]] {
        let (world, mut agent) = working();
        orders.iter().for_each(|order| drop(world.operate(0, order)));
        world.advance(9 * HOUR);
        assert_has(
            &world.status("s"),
            json!({"state": "BLOCKED", "verdict": "waiting", "next": []}),
        );
        world.json(5, "worker claim --worker w");
        world.run("worker claim --worker w --run s").exits(6).says("agent's session");
        assert_eq!(agent.prompt(), None);
        agent.send("SessionEnd", json!({}));
        assert_eq!(world.operate(0, "retry --since 1h")["results"], json!([]));
        world.operate(0, "retry s");
        world.json(5, "worker claim --worker w");
    }
}

#[test]
fn a_locked_database_neither_lets_a_refused_call_through_nor_stops_another() {
    let (world, mut agent) = working();
    world.operate(0, "cancel s");
    let lock = world.sqlite();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert!(agent.begin_call("deploy").unwrap().contains("cancelled it"));
    let other = json!({"hook_event_name": "PreToolUse", "session_id": "t"}).to_string();
    let answer = CommandOutput::of(world.command("worker hook"), other).exits(3);
    // Without the hook's own time limit, the wait for the lock would end later, with another message.
    assert!(answer.says("locked or slow").json().get("continue").is_none());
}

#[test]
fn a_rate_limited_command_starts_again_only_if_that_repeats_no_call() {
    let event = |name: &str, session: &str| {
        let event = json!({"hook_event_name": name, "session_id": session, "error": "rate_limit", "tool_name": "Bash"});
        format!("echo '{event}' | runwatch worker hook\n")
    };
    let call = |end| event("PreToolUse", "a") + &event(end, "a");
    for (calls, limited, flags, state) in [
        (String::new(), "a", "", "QUEUED"),
        (call("PostToolUse"), "a", "--retry-safe", "QUEUED"),
        (call("PostToolUse"), "a", "", "UNKNOWN"),
        (call("PostToolUseFailure"), "a", "", "UNKNOWN"),
        (call("PostToolUse"), "b", "", "UNKNOWN"),
        (call("PostToolUse"), "a", "--phase planning", "UNKNOWN"),
        (call("PostToolUse") + "trap 'exit 75' EXIT\n", "a", "", "UNKNOWN"),
    ] {
        let world = World::initialised();
        world.write("agent.sh", calls.clone() + &event("StopFailure", limited) + "exit 1");
        world.run(&format!("worker exec --worker w --run r {flags} -- sh agent.sh")).exits(1);
        assert_eq!(world.status("r")["state"], state, "{calls} {limited} {flags}");
    }
}
