//! Every JSON answer fits the schema that `runwatch schema` prints.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use jsonschema::Validator;
use serde_json::{Value, json};

use crate::support::{HOUR, MINUTE, WORK, World};

#[test]
fn the_published_schema_is_current() {
    let printed = World::new().run("schema").exits(0).stdout;
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/output.schema.json");
    if std::env::var("RUNWATCH_BLESS").as_deref() == Ok("1") {
        std::fs::write(&file, &printed).unwrap();
    }
    let is_current = std::fs::read_to_string(file).is_ok_and(|published| published == printed);
    assert!(is_current, "docs/output.schema.json is stale; run the tests with RUNWATCH_BLESS=1");
}

#[test]
fn one_answers_schema_refuses_other_answers() {
    let world = World::initialised();
    let fleet = jsonschema::validator_for(&world.run("schema fleet").exits(0).json()).unwrap();
    let mut answer = world.ok("stalled");
    assert!(fleet.is_valid(&answer));
    assert!(!fleet.is_valid(&world.ok("doctor")));
    answer["fleet"]["claimable"] = "none".into();
    assert!(!fleet.is_valid(&answer));
    world.run("schema flete").exits(2).says("fleet");
}

/// Validates answers against the published JSON Schema, and remembers which definitions it has used.
struct SchemaChecker {
    world: World,
    schema: Value,
    used: BTreeMap<String, Validator>,
}

impl SchemaChecker {
    #[track_caller]
    fn check(&mut self, name: &str, answer: &Value) {
        let validator = self.used.entry(name.to_owned()).or_insert_with(|| {
            // The published schema allows unknown keys. This strict copy shows that it lists every current key.
            let strict = json!({
                "$schema": self.schema["$schema"],
                "$defs": self.schema["$defs"],
                "$ref": format!("#/$defs/{name}"),
                "unevaluatedProperties": false,
            });
            jsonschema::validator_for(&strict).unwrap()
        });
        let errors = validator.iter_errors(answer);
        let errors: Vec<_> =
            errors.map(|error| format!("{}: {error}", error.instance_path())).collect();
        assert!(errors.is_empty(), "not a `{name}`: {errors:#?}\n{answer}");
    }

    #[track_caller]
    fn json(&mut self, name: &str, line: &str) {
        let answer = self.world.run(&format!("-o json {line}")).json();
        self.check(name, &answer);
    }

    /// Validates each line of a command's `-o jsonl` output. `end` names the definition of the last line.
    #[track_caller]
    fn lines(&mut self, end: &str, line: &str) {
        for text in self.world.run(&format!("-o jsonl {line}")).stdout.lines() {
            let item: Value = serde_json::from_str(text).unwrap();
            let name = match item["type"].as_str().unwrap() {
                "summary" => end.to_owned(),
                "progress" | "audit" => "event_line".to_owned(),
                kind => format!("{kind}_line"),
            };
            self.check(&name, &item);
        }
    }
}

#[test]
fn every_command_answers_as_its_definition_says() {
    let world = World::new();
    let schema = world.run("schema").exits(0).json();
    let mut checker = SchemaChecker { world, schema, used: BTreeMap::new() };
    let order = "--reason drill --yes";
    for (name, line) in [
        ("fleet", "stalled"),
        ("doctor", "doctor"),
        ("init", "init"),
        ("man_pages", "completions --man man"),
        ("demo", "demo"),
        ("fleet", "status --db runwatch-demo.db"),
        ("policy_change", "policy set stall_after=20m --queue slow"),
        ("policy", "policy show"),
        ("policy_suggest", "policy suggest"),
        ("write", "enqueue r1 --payload '[1]'"),
        ("write", "enqueue r2 --queue slow"),
        ("write", "enqueue r3"),
        ("claim", "worker claim --worker w1 --run r1 --phase executing"),
        ("claim", "worker claim --worker w2 --run r3 --phase executing"),
        ("beat", "worker beat --worker w1"),
        ("write", &format!("worker progress r1 --token 1 --kind {WORK} --detail '{{\"n\": 1}}'")),
        ("write", "worker step r1 --token 1 --tool mail --deadline 5m"),
        ("write", "worker effect begin r1 --token 1 --key mail --detail '\"hello\"'"),
        ("write", "worker block r3 --token 1 --reason approval --next-action ask"),
        ("run", "status r3"),
        ("write", "worker unblock r3 --token 1"),
        ("write", "worker finish r3 --token 1 --outcome failed"),
        ("write", &format!("lease extend r1 --for 5m {order}")),
        ("run", "lease show r1"),
        ("error", "status absent"),
        ("error", "status --no-such-flag"),
    ] {
        checker.json(name, line);
    }
    checker.world.advance(HOUR);
    checker.lines("fleet_end_line", "stalled");
    checker.lines("bulk_end_line", "lease revoke --verdict dead --reason drill --dry-run");
    for (name, line) in [
        ("fleet", "status"),
        ("fleet", "lease show"),
        ("bulk", &format!("lease revoke --verdict dead {order}")),
        ("error", "worker effect end r1 --token 1 --key mail --outcome applied"),
        ("write", &format!("reconcile r1 --outcome inconclusive {order}")),
        ("effects", "reconcile"),
        ("watch", "watch --once --dry-run"),
        ("run", "status r1"),
        ("write", &format!("pause r2 {order}")),
        ("write", &format!("resume r2 {order}")),
        ("write", &format!("cancel r2 {order}")),
        ("write", &format!("retry r2 {order}")),
        ("history", "history"),
        ("history", "history r1"),
        ("report", "history --report --since 1d"),
        ("fleet", "status --at 30m"),
        ("run", "status r1 --at 30m"),
        ("doctor", "doctor"),
        ("snapshot", "snapshot copy.db"),
        ("map", "map"),
        ("fleet", "status --db copy.db --db absent.db"),
        ("prune", "prune --older-than 1m"),
    ] {
        checker.json(name, line);
    }
    checker.world.start("r4", "w4", "--beat-every never");
    for _ in 0..5 {
        checker.world.advance(4 * MINUTE);
        checker.lines("watch_end_line", "watch --once --interval 4m --name night");
    }
    checker.json("incidents", "ack");
    checker.json("ack", "ack r1 --for 1h --reason drill");
    checker.json("watch_backlog", "watch --backlog resend");
    checker.world.write("pages.toml", "[watch]\nnotify = 'true'");
    checker.json("watch_test", "watch --test --config pages.toml");
    checker.json("retire", "watch --retire --name night");
    checker.lines("effects_end_line", "reconcile");
    checker.lines("history_end_line", "history r1");

    let choices = checker.schema["anyOf"].as_array().unwrap().iter();
    let defined: BTreeSet<_> =
        choices.filter_map(|choice| choice["$ref"].as_str()?.strip_prefix("#/$defs/")).collect();
    assert_eq!(defined, checker.used.keys().map(String::as_str).collect());
}
