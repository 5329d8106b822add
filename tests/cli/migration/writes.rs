//! Any first write migrates a database, and the migrated records go on doing their jobs.

use serde_json::{Value, json};

use super::fixture::{CONFIG, Case, Fixture};
use crate::support::{CommandOutput, HOUR, MINUTE, WORK, assert_has, each, system_time};
use crate::watchdog::receiver::Receiver;

test_each! {
    every_kind_of_first_write_migrates: Adopted;
    keys_effects_and_answers_still_count: Own | Adopted;
    families_still_hold: Own | Adopted;
    policy_changes_keep_their_order: Own;
    sessions_go_on: Own | Adopted;
    plain_sql_is_still_recorded: Own | Adopted;
    waiting_notices_are_delivered_once_and_nothing_is_paged_again: Own | Adopted | DefaultLedger | NamedLedger;
    an_open_incident_is_resolved_under_its_old_key: Adopted | DefaultLedger | NamedLedger;
    recovery_goes_on_from_the_old_entries: DefaultLedger | NamedLedger;
}

const PASS: &str = "watch --once --interval 5m --name dog";

fn send_hook_event(fixture: &Fixture, session: &str, name: &str) -> CommandOutput {
    let event = json!({"session_id": session, "hook_event_name": name, "prompt": "go on"});
    CommandOutput::of(fixture.command("worker hook --agent gemini"), event.to_string()).exits(0)
}

fn every_kind_of_first_write_migrates(case: Case) {
    for write in [
        "init",
        "enqueue new --parent parent",
        "worker claim --worker w --run answered",
        "worker beat --worker w1",
        &format!("worker progress stalled --token 1 --kind {WORK} --key second"),
        "worker exec --worker w --run new -- true",
        "pause stalled --reason drill --yes",
        "reconcile unknown --outcome applied --reason drill --yes",
        "policy unset max_failures",
        "ack stalled --for 1h --reason drill",
        "prune --older-than 1m --yes",
        "watch --backlog discard",
        PASS,
    ] {
        let fixture = case.load();
        fixture.run(write).exits(0);
        assert_eq!(fixture.records().schema_version(), "2", "{write}");
    }
    let fixture = case.load();
    assert_eq!(send_hook_event(&fixture, "idle-session", "BeforeAgent").stderr, "");
    fixture.assert_migrated();
}

fn keys_effects_and_answers_still_count(case: Case) {
    let fixture = case.load();
    let repeat = format!(
        r#"worker progress stalled --token 1 --kind {WORK} --key first --detail '{{"rows":7}}'"#
    );
    assert_eq!(fixture.ok(&repeat)["changed"], false);
    fixture.migrate();
    assert_eq!(fixture.ok(&repeat)["changed"], false);
    assert_has(
        &fixture.ok("worker effect begin stalled --token 1 --key receipt"),
        json!({"skip": true, "result": {"id": "r-1"}}),
    );
    assert_eq!(
        fixture.ok("worker claim --worker w --run answered")["answer"],
        json!({"approved": true})
    );
    fixture.operate(6, "resume asking");
    assert_eq!(fixture.ok("enqueue pruned")["changed"], false);
    fixture.json(4, "worker finish unknown --token 1 --outcome succeeded");

    // The first attempt made the charge, and the second sent the email.
    let claim = fixture.ok("worker claim --worker w --run payment.retry-2 --phase executing");
    assert_has(&claim, json!({"token": 1, "payload": {"order": 7}, "first_run_id": "payment"}));
    let begin =
        |key| fixture.ok(&format!("worker effect begin payment.retry-2 --token 1 --key {key}"));
    assert_has(&begin("charge"), json!({"skip": true, "result": {"charge": "ch_1"}}));
    assert_eq!(begin("email")["skip"], true);
    assert_eq!(begin("survey")["skip"], false);
}

fn families_still_hold(case: Case) {
    let fixture = case.load();
    fixture.ok("enqueue sibling --parent parent");
    let mut stopped = each(&fixture.operate(0, "cancel parent --tree")["results"], "run_id");
    stopped.sort();
    assert_eq!(stopped, ["child", "grandchild", "parent", "sibling"]);

    // A run that a live run waited for is kept, since its end restarts that run's clock.
    fixture.operate(0, "cancel helper");
    fixture.advance(HOUR);
    fixture.ok("prune --older-than 1m --yes");
    fixture.json(5, "status early-helper");
    assert_eq!(fixture.status("helper")["state"], "CANCELLED");
    assert_eq!(fixture.status("asker")["verdict"], "stalled");
}

fn policy_changes_keep_their_order(case: Case) {
    let fixture = case.load();
    fixture.advance(MINUTE);
    fixture.ok("policy set max_failures=3 stall_after=5m");
    fixture.ok("policy unset max_subruns");
    assert_has(
        &fixture.ok("policy show")["policy"],
        json!({"max_failures": "3", "stall_after": "5m", "max_subruns": "off", "hold": "false", "expect_every": "9h"}),
    );
    assert_eq!(fixture.ok("status stalled --at 30s")["run"]["stall_after_s"], 1200);
    fixture.ok("enqueue cold --queue frozen");
    assert_ne!(fixture.run("worker claim --worker w --run cold").code, Some(0));
}

fn sessions_go_on(case: Case) {
    let fixture = case.load();
    fixture.migrate();
    fixture.advance(5 * HOUR);
    // A wait for a prompt has no limit, and a wait for a permission has one.
    assert_eq!(fixture.status("idle-session")["verdict"], "waiting");
    assert_eq!(fixture.status("permission-session")["verdict"], "overdue");
    send_hook_event(&fixture, "idle-session", "BeforeAgent");
    assert_has(&fixture.status("idle-session"), json!({"state": "EXECUTING", "verdict": "ok"}));
}

fn plain_sql_is_still_recorded(case: Case) {
    let fixture = case.load();
    fixture.migrate();
    let change = |cells: &str| {
        fixture.records().execute(&format!("UPDATE agent_runs SET {cells} WHERE run_id = 'plain'"));
    };
    // The first two are recorded by the triggers of version 0.1, and the rest by those that `init` installs.
    change("state = 'QUEUED'");
    change("state = 'EXECUTING', lease_token = 2");
    fixture.ok("init");
    change("state = 'QUEUED'");
    change("state = 'EXECUTING', lease_token = 3");
    assert_eq!(fixture.ok("init")["changed"], false);

    // Triggers read the real clock.
    fixture.advance((system_time() - fixture.now()).max(0) + MINUTE);
    let actions = each(&fixture.ok("history plain --type audit")["events"], "action");
    assert_eq!(actions.len(), 8);
    assert_eq!(actions.iter().filter(|action| *action == "sql_claim").count(), 3);
}

/// Configures working channels under the names of those that failed in `make.sh`.
fn connect_channels(fixture: &Fixture) -> Receiver {
    let receiver = Receiver::start(&[]);
    let channels = format!(
        "[watch]\nnotify = 'cat >> notices.jsonl'\n{}name = 'pager'\n",
        receiver.entry("webhook")
    );
    fixture.write(CONFIG, fixture.read(CONFIG) + &channels);
    receiver
}

fn notified(fixture: &Fixture) -> Vec<Value> {
    fixture.read("notices.jsonl").lines().map(|line| line.parse().unwrap()).collect()
}

/// The notices that version 0.1 left waiting for one channel.
fn waiting_notices(fixture: &Fixture, channel: &str) -> Vec<Value> {
    let select = format!("FROM runwatch_outbox WHERE channel = '{channel}'");
    let count: usize =
        fixture.records().value(&format!("SELECT count(*) {select}")).parse().unwrap();
    let notice = |index| {
        fixture
            .records()
            .value(&format!("SELECT notice {select} ORDER BY id LIMIT 1 OFFSET {index}"))
    };
    (0..count).map(|index| notice(index).parse().unwrap()).collect()
}

fn waiting_notices_are_delivered_once_and_nothing_is_paged_again(case: Case) {
    let fixture = case.load();
    let waiting = ["command", "pager"].map(|channel| waiting_notices(&fixture, channel));
    let receiver = connect_channels(&fixture);
    fixture.ok("watch --backlog resend");
    for _ in 0..3 {
        fixture.advance(MINUTE);
        fixture.ok(PASS);
    }
    let delivered = [notified(&fixture), receiver.bodies().as_array().unwrap().clone()];
    for (waiting, delivered) in waiting.iter().zip(delivered) {
        for notice in waiting {
            let is_it = |it: &&Value| {
                ["event", "key", "at", "message"].iter().all(|key| it[key] == notice[key])
            };
            assert_eq!(delivered.iter().filter(is_it).count(), 1, "{notice}");
        }
        let later =
            || delivered.iter().filter(|it| waiting.iter().all(|old| old["at"] != it["at"]));
        let subject = |it: &Value| ["source", "run_id", "code"].map(|key| it[key].clone());
        let paged_again: Vec<_> = later()
            .filter(|it| {
                it["event"] == "opened" && waiting.iter().any(|old| subject(old) == subject(it))
            })
            .collect();
        assert_eq!(paged_again, [&Value::Null; 0]);
        assert_eq!(
            later().filter(|it| it["run_id"] == "acknowledged" || it["run_id"] == "j5").count(),
            0
        );
        if !case.is_mapped() {
            let announcements =
                later().filter(|it| it["did"].to_string().contains("lease revoked"));
            assert_eq!(announcements.map(|it| &it["run_id"]).collect::<Vec<_>>(), ["unannounced"]);
        }
    }
}

fn an_open_incident_is_resolved_under_its_old_key(case: Case) {
    let fixture = case.load();
    let (run, settle) = if case.is_mapped() {
        ("j1", "reconcile j1 --db billing --outcome applied --then succeed")
    } else {
        ("unknown", "reconcile unknown --outcome applied")
    };
    let opened =
        waiting_notices(&fixture, "command").into_iter().find(|it| it["run_id"] == run).unwrap();
    let _receiver = connect_channels(&fixture);
    fixture.operate(0, settle);
    fixture.ok("watch --backlog discard");
    fixture.advance(MINUTE);
    fixture.ok(PASS);
    let about_run: Vec<_> =
        notified(&fixture).into_iter().filter(|it| it["run_id"] == run).collect();
    assert_eq!(about_run.len(), 1, "{about_run:?}");
    assert_has(
        &about_run[0],
        json!({"event": "resolved", "key": opened["key"], "incident": opened["incident"]}),
    );
}

fn recovery_goes_on_from_the_old_entries(case: Case) {
    let fixture = case.load();
    let status = |source: &str, job: &str| {
        fixture.databases[source].value(&format!("SELECT status FROM jobs WHERE id = '{job}'"))
    };
    // A fence that version 0.1 printed still holds.
    let fence =
        super::answers::recorded(case)["status j7 --db billing"]["answer"]["run"]["fence"].clone();
    fixture.operate(0, &format!("resume j7 --db billing --expect {fence}"));
    assert_eq!(status("billing", "j7"), "queued");

    fixture.operate(6, "reconcile j1 --db billing --outcome not-applied");
    fixture.operate(0, "reconcile j1 --db billing --outcome not-applied --owner-stopped");
    assert_eq!(status("billing", "j1"), "queued");
    assert_eq!(each(&fixture.ok("reconcile")["effects"], "source"), ["mail"]);
    fixture.operate(0, "reconcile j2 --db mail --outcome applied --then succeed");
    assert_eq!(status("mail", "j2"), "succeeded");
    // A write needs no intent where its statement and its record commit together.
    let mut actions = each(&fixture.ok("history j1 --db billing --type audit")["events"], "action");
    actions.retain(|action| action != "intent");
    assert_eq!(actions, ["revoke", "reconcile"]);
    let warnings = each(&fixture.status("j3 --db billing")["warnings"], "code");
    assert!(warnings.iter().any(|code| code == "unconfirmed"), "{warnings:?}");
}
