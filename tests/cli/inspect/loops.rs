//! Loops and budgets, as they show in plain-SQL logs and in an agent's hook events.

use serde_json::{Value, json};

use crate::support::{
    CommandOutput, HOUR, MINUTE, Plain, Run, SECOND, WORK, World, assert_has, each,
};

/// A run `r` whose newest events, a second apart, are `details`.
fn logged(world: &World, details: impl IntoIterator<Item = Value>) -> Plain<'_> {
    let plain = Plain::new(world);
    plain.add(Run::executing("r", 0));
    for detail in details {
        world.advance(SECOND);
        plain.append("r", 0, WORK, &detail.to_string());
    }
    plain
}

#[test]
fn status_and_history_show_the_cycle_and_change_no_detail() {
    let world = World::new();
    let call = |n: usize| json!({"tool": (["Read", "Edit", "Bash"][n % 3]), "output": format!("no match in 0.{n}s")});
    logged(&world, (0..30).map(call));
    let run = json!({"verdict": "looping", "last_new": {"seq": 6}, "boundary": {"seq": 33, "detail": call(29)}, "progress_age_s": 27,
        "repeats": {"count": 27, "cycle": ["Read", "Edit", "Bash"], "every_s": 1}});
    assert_has(&world.status("r"), run.clone());
    assert_has(&world.json(1, "stalled")["runs"][0], run);
    world
        .run("status r")
        .says("LOOPING: Read, Edit, Bash, 10 times; nothing new since #6 (27s ago)");
    let history = world.run("history r").says("8 more times");
    assert!(history.stdout.lines().count() < 30, "{}", history.stdout);
}

#[test]
fn a_loop_longer_than_the_scan_says_that_its_numbers_are_bounds() {
    let world = World::new();
    let plain = logged(&world, []);
    (0..600).for_each(|_| plain.append("r", 0, WORK, r#"{"tool":"poll"}"#));
    assert_has(&world.status("r"), json!({"verdict": "looping", "last_new": null}));
    world.run("status r").says("poll, at least 512 times; nothing new as far back as #92");
}

#[test]
fn ignore_keys_names_more_noise_and_doctor_says_when_it_should() {
    let world = World::new();
    logged(&world, (0..6).map(|attempt| json!({"tool": "send", "attempt": attempt})));
    let could_fake = || {
        let questions = world.run("doctor -o json").json()["databases"][0]["questions"].take();
        let index = each(&questions, "question").iter().position(|name| name == "retry_loop");
        questions[index.unwrap()]["answer"].clone()
    };
    assert_eq!((world.status("r")["verdict"].take(), could_fake()), (json!("ok"), json!("yes")));
    world.ok("init");
    world.ok("policy set ignore_keys=attempt");
    assert_eq!(
        (world.status("r")["verdict"].take(), could_fake()),
        (json!("looping"), json!("no"))
    );
}

#[test]
fn a_stored_repeat_count_holds_only_under_the_policy_that_made_it() {
    let world = World::initialised();
    let token = world.start("r", "w", "");
    for n in 0..6 {
        world.ok(&format!(
            r#"worker progress r --token {token} --kind {WORK} --detail '{{"a":0,"n":{n}}}'"#
        ));
    }
    world.ok("stalled");
    assert_eq!(world.json(1, "stalled --ignore-keys n")["runs"][0]["verdict"], "looping");
}

#[test]
fn a_loop_window_below_three_is_read_as_three_with_a_note() {
    let world = World::new();
    logged(&world, [json!(1), json!(1)]);
    world.run("stalled --loop-window 2").exits(0).says("loop_window=2 is read as 3");
    world.ok("init");
    world.run("policy set loop_window=1").exits(0).says("is read as 3");
    world.run("status r").says("OK").says("is read as 3");
}

#[test]
fn details_that_are_not_text_are_told_apart_by_their_bytes() {
    for (last, verdict) in [("f0 f1 f2 f3 f4", "ok"), ("f0 f0 f0 f0 f0", "looping")] {
        let world = World::new();
        let plain = logged(&world, vec![json!(0); 5]);
        for (byte, seq) in last.split(' ').zip(4..) {
            plain.execute(&format!(
                "UPDATE run_progress SET detail_json = x'61{byte}' WHERE progress_seq = {seq}"
            ));
        }
        assert_eq!(world.status("r")["verdict"], verdict);
    }
}

#[test]
fn the_same_failed_call_is_a_loop_and_slow_polls_are_left_alone() {
    let session = |event: &str, result: &str, every: i64| {
        let world = World::initialised();
        for n in 0..20 {
            let input = json!({"command": "make", "description": format!("try {n}")});
            let call = json!({"hook_event_name": event, "session_id": "s", "tool_name": "Bash", "tool_use_id": format!("c{n}"),
                "tool_input": input, result: format!("not ready after {n}ms")});
            CommandOutput::of(world.command("worker hook"), call.to_string()).exits(0);
            world.advance(every);
            world.run("watch --once --interval 30s");
        }
        world.status("s")
    };
    let failing =
        json!({"verdict": "looping", "state": "EXECUTING", "boundary": null, "last_new": null});
    assert_has(&session("PostToolUseFailure", "error", SECOND), failing);
    assert_has(
        &session("PostToolUse", "tool_response", 30 * SECOND),
        json!({"verdict": "ok", "last_new": {"seq": 1}}),
    );
}

#[test]
fn a_run_past_max_steps_is_over_budget_and_the_watchdog_only_notifies() {
    let world = World::new();
    let plain = logged(&world, [json!(1), json!(2)]);
    plain.append("r", 0, "llm_token", "{}");
    let verdict = |flags| world.status(&format!("r {flags}"))["verdict"].take();
    assert_eq!(
        ["--max-steps 6", "--max-steps 5", "--max-steps 4"].map(verdict),
        ["ok", "ok", "over_budget"]
    );
    world.ok("init");
    world.ok("policy set max_steps=4 stall_after=2h");
    world.run("stalled -o nagios").exits(1).says("5 steps (max_steps 4)");
    for pass in 0..10 {
        let printed = world.run("watch --once --interval 1m -o jsonl").stdout;
        assert_eq!(printed.contains(r#""event":"opened""#), pass == 0, "{printed}");
        world.advance(MINUTE);
    }
    assert_has(
        &world.status("r"),
        json!({"verdict": "over_budget", "state": "EXECUTING", "lease_token": 42}),
    );
}

#[test]
fn a_run_with_no_created_at_is_as_old_as_its_first_event() {
    let world = World::new();
    let plain = logged(&world, []);
    world.advance(HOUR);
    plain.append("r", 0, WORK, "{}");
    plain.execute("UPDATE agent_runs SET created_at = NULL");
    let verdict = |most| world.status(&format!("r --max-age {most}"))["verdict"].take();
    assert_eq!(["3602s", "3601s"].map(verdict), ["ok", "over_budget"]);
}

#[test]
fn a_fresh_timestamp_does_not_renew_a_lease_from_before_adoption() {
    let world = World::new();
    let plain = logged(&world, []);
    world.ok("init");
    world.advance(HOUR);
    plain.execute(&format!("UPDATE agent_runs SET leased_at = '{}'", plain.ago(0)));
    assert_has(&world.status("r"), json!({"verdict": "stalled", "progress_age_s": 3600}));
}

#[test]
fn more_of_the_same_loop_does_not_fence_out_whoever_would_stop_it() {
    let world = World::initialised();
    world.start("r", "w", "");
    let send = |detail: &str| {
        world.ok(&format!("worker progress r --token 1 --kind {WORK} --detail '{detail}'"))
    };
    let repeat = |times| (0..times).for_each(|_| drop(send("[1]")));
    let stop =
        |code, fence: &str| world.json(code, &format!("pause r --expect {fence} --reason loop"));
    repeat(3);
    stop(4, "1:2");
    repeat(4);
    stop(4, "1:1");
    stop(4, "0:6");
    world.json(4, "lease extend r --for 1h --expect 1:6 --reason polling");
    send("[2]");
    repeat(8);
    stop(4, "1:6");
    assert_eq!(stop(0, "1:14")["run"]["state"], "PAUSED");
}

#[test]
fn a_revoke_that_only_a_flag_justifies_is_suggested_with_force() {
    let world = World::initialised();
    world.start("r", "w", "--beat-every never");
    let next =
        || world.ok("status r --stall-after 1m")["run"]["next"][0].as_str().unwrap().to_owned();
    world.advance(2 * MINUTE);
    world.shell(&format!("{} --dry-run", next())).exits(0);
    world.advance(HOUR);
    assert!(!next().contains("--force"), "{}", next());
}

#[test]
fn the_default_ignored_kinds_are_whole_words_and_a_wildcard_is_not() {
    let counts = |kind: &str, flags: &str| {
        let world = World::new();
        logged(&world, []).append("r", 0, kind, "{}");
        world.status(&format!("r {flags}"))["boundary"]["seq"] == 4
    };
    for kind in ["batch_tokenized", "failover_done", "terror_alert_sent"] {
        assert!(counts(kind, ""), "{kind}");
    }
    for kind in ["llm.tokens", "IOError", "stepFailed", "RETRYING", "heartBeat", "error404"] {
        assert!(!counts(kind, ""), "{kind}");
    }
    assert!(!counts("batch_tokenized", "--ignore-kinds '*token*'"));
}

#[test]
fn a_numeric_request_id_is_data_unless_the_policy_names_it() {
    let world = World::new();
    logged(&world, (0..6).map(|n| json!({"tool": "close", "request_id": n})));
    let verdict = |flags| world.status(&format!("r {flags}"))["verdict"].take();
    assert_eq!(["", "--ignore-keys request_id"].map(verdict), ["ok", "looping"]);
}

#[test]
fn details_too_large_to_show_are_still_compared() {
    for (differs, verdict) in [(false, "looping"), (true, "ok")] {
        let world = World::new();
        let plain = logged(&world, vec![json!(0); 5]);
        let half = "replace(hex(zeroblob(1100000)), '0', 'x')";
        let middle = if differs { "progress_seq" } else { "0" };
        plain.execute(&format!(
            r#"UPDATE run_progress SET detail_json = '{{"elapsed":' || progress_seq || ',"text":"'
               || {half} || {middle} || {half} || '"}}' WHERE progress_seq > 3"#
        ));
        let run = world.status("r");
        assert_eq!(run["verdict"], verdict);
        assert!(run["boundary"]["detail"]["omitted_bytes"].is_u64());
    }
}

#[test]
fn a_long_cycle_is_found_across_separate_writes() {
    let world = World::initialised();
    let token = world.start("r", "w", "");
    let read = |files: std::ops::Range<u32>| {
        for file in files {
            let detail = json!({"tool": "Read", "input": file});
            world.ok(&format!(
                "worker progress r --token {token} --kind {WORK} --detail '{detail}'"
            ));
        }
    };
    [0..40, 0..40].into_iter().for_each(read);
    assert_eq!(world.status("r")["verdict"], "ok");
    read(0..40);
    world.run("stalled").exits(1).says("Read (40 different), 3 times");
    assert_has(
        &world.status("r --ignore-keys other"),
        json!({"verdict": "looping", "last_new": {"seq": 40}}),
    );
    world.advance(2 * SECOND);
    read(40..41);
    world.ok("stalled");
    assert_eq!(world.status("r --at 1s")["verdict"], "looping");
}
