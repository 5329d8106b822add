//! Collects the answers of read commands, and compares them with each other and with those of version 0.1.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::fixture::{Case, Fixture};
use crate::support::CommandOutput;

/// The exit code and the JSON answer of each command.
pub type Answers = BTreeMap<String, Value>;

/// The answers that version 0.1 gave, without their prose and their nulls, and with its mistakes corrected.
pub fn recorded(case: Case) -> Answers {
    let mut answers = Answers::new();
    for line in case.read("answers.jsonl").lines() {
        // The default lists of version 0.1 hid `batch_tokenized` and numbered requests.
        let line = line
            .replace(
                "*heartbeat*,*token*,*retry*,*error*,*fail*",
                "word:heartbeat,word:token,word:retry,word:error,word:fail",
            )
            .replace("*latency*,request_id", "*latency*,nonnumeric:request_id");
        let mut stored: Value = serde_json::from_str(&line).unwrap();
        remove_incidentals(&mut stored);
        let command = stored["command"].as_str().unwrap().to_owned();
        answers.insert(command, json!({"exit": stored["exit"], "answer": stored["answer"]}));
    }
    if case.is_mapped() {
        // Version 0.1 left out the runs that an operator stopped after that moment. Nor did it say that these tables
        // have no time for a run's end, so that the four which their workers finished are missing.
        let past = answers.get_mut("status --at 2026-08-18T04:20:00Z").unwrap();
        *past = json!({"exit": 3, "answer": {"complete": false, "fleet": {"working": 8}}});
    } else {
        give_subrun_to_retry(&mut answers);
        free_the_idle_sessions_slot(&mut answers);
    }
    answers
}

/// Version 0.1 counted a session at its prompt as working.
fn free_the_idle_sessions_slot(answers: &mut Answers) {
    for command in ["status", "stalled"] {
        for count in ["/answer/fleet/working", "/answer/fleet/queues/0/working"] {
            let count = answers.get_mut(command).unwrap().pointer_mut(count).unwrap();
            *count = json!(count.as_u64().unwrap() - 1);
        }
    }
}

/// Version 0.1 called the subrun of a retried run an orphan. It belongs to the newest retry.
fn give_subrun_to_retry(answers: &mut Answers) {
    let family =
        json!([{"run_id": "payment.retry-2", "depth": 0}, {"run_id": "payment-child", "depth": 1}]);
    for (command, stored) in answers {
        let answer = &mut stored["answer"];
        match command.as_str() {
            "status" | "stalled" => {
                answer["findings"].as_array_mut().unwrap().retain(|it| it["code"] != "orphaned");
                let mut runs = answer["runs"].as_array_mut().unwrap().iter_mut();
                if let Some(subrun) = runs.find(|run| run["run_id"] == "payment-child") {
                    subrun["parent_run_id"] = json!("payment.retry-2");
                }
            }
            "status payment" => answer["family"] = json!([]),
            "status payment.retry-2" => answer["family"] = family.clone(),
            "status payment-child" => {
                answer["family"] = family.clone();
                answer["run"]["parent_run_id"] = json!("payment.retry-2");
            }
            _ => {}
        }
    }
}

/// Runs each command with `-o json`, through `run`.
pub fn collect(
    commands: impl IntoIterator<Item = impl ToString>,
    run: impl Fn(&str) -> CommandOutput,
) -> Answers {
    let answer = |command: String| {
        let ran = run(&format!("-o json {command}"));
        let mut answer = ran.json();
        remove_incidentals(&mut answer);
        (command, json!({"exit": ran.code, "answer": answer}))
    };
    commands.into_iter().map(|command| answer(command.to_string())).collect()
}

/// Removes what a migration may change: the spare runs and queue that tests write to, and notes on where data is stored.
fn remove_incidentals(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.retain(|item| {
                let is_spare = ["run_id", "queue", "action"]
                    .iter()
                    .any(|key| item[key].as_str().is_some_and(|it| it.contains("spare")));
                let is_about_storage =
                    ["file", "wal", "schema", "ledger"].iter().any(|it| item["check"] == *it);
                let is_about_a_move =
                    item.as_str().is_some_and(|it| it.contains("only you can see"));
                !(is_spare || is_about_a_move || (is_about_storage && item["status"] != "problem"))
            });
            items.iter_mut().for_each(remove_incidentals);
        }
        Value::Object(members) => {
            // It counts the events of the spare runs too. The events themselves are compared.
            members.remove("event_count");
            members.values_mut().for_each(remove_incidentals);
        }
        _ => {}
    }
}

impl Fixture {
    /// The answers to the commands that `make.sh` recorded, and to more.
    pub fn all_answers(&self) -> Answers {
        let mut commands: Vec<_> = recorded(self.case).into_keys().collect();
        commands.extend(
            [
                "stalled --at 5m",
                "history --since 1h --until 1s --report",
                "watch --once --dry-run --interval 5m --name dog",
            ]
            .map(String::from),
        );
        if !self.case.is_mapped() {
            commands.extend(
                ["history payment --tree", "reconcile payment --list", "prune --older-than 1m"]
                    .map(String::from),
            );
        }
        collect(commands, |line| self.run(line))
    }

    /// A few answers that together show every kind of record, for tests that ask many times.
    pub fn key_answers(&self) -> Answers {
        let last = if self.case.is_mapped() { "reconcile" } else { "policy show" };
        collect(["status", "history", "ack", last], |line| self.run(line))
    }
}

#[track_caller]
pub fn assert_same(actual: &Answers, expected: &Answers) {
    assert_no_differences(actual, expected, false);
}

/// Asserts that `actual` holds all that version 0.1 answered. It may have more members.
#[track_caller]
pub fn assert_kept(actual: &Answers, recorded: &Answers) {
    assert_no_differences(actual, recorded, true);
}

#[track_caller]
fn assert_no_differences(actual: &Answers, expected: &Answers, may_add: bool) {
    let mut found = Vec::new();
    for (command, expected) in expected {
        let mut actual = actual[command].clone();
        // Version 0.1 listed none of an engine's own changes of state.
        let events = actual.pointer_mut("/answer/events").and_then(Value::as_array_mut);
        if let Some(events) = events.filter(|_| may_add) {
            events.retain(|event| event["type"] != "state");
        }
        differences(&actual, expected, &format!("`{command}` "), may_add, &mut found);
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

fn differences(
    actual: &Value,
    expected: &Value,
    path: &str,
    may_add: bool,
    found: &mut Vec<String>,
) {
    match (actual, expected) {
        (Value::Object(members), Value::Object(expected_members)) => {
            let added =
                members.keys().filter(|key| !may_add && !expected_members.contains_key(*key));
            for key in expected_members.keys().chain(added) {
                differences(&actual[key], &expected[key], &format!("{path}/{key}"), may_add, found);
            }
        }
        (Value::Array(items), Value::Array(expected)) if items.len() == expected.len() => {
            for (index, (item, expected)) in items.iter().zip(expected).enumerate() {
                differences(item, expected, &format!("{path}/{index}"), may_add, found);
            }
        }
        _ if actual != expected => {
            let [actual, expected] = [actual, expected].map(Value::to_string);
            found.push(format!("{path} is {actual:.600}, not {expected:.600}"));
        }
        _ => {}
    }
}
