//! What must hold on either store. Each case runs once on SQLite and once on PostgreSQL.

use serde_json::json;

use super::StoreWorld;
use crate::support::{HOUR, MINUTE, WORK, assert_has, each, wait_until};

on_both_stores![
    a_run_goes_from_the_queue_to_success,
    a_revoked_owner_is_fenced_out,
    an_unknown_effect_is_reconciled,
    a_plain_database_keeps_its_verdicts_when_adopted,
    plain_sql_is_recorded_and_its_tokens_are_never_reissued,
    racing_writers_get_one_run_and_one_claim_each,
    text_stays_text,
    the_policy_and_beats_are_stored,
    a_mapping_is_read,
    a_snapshot_shows_the_same_run,
    a_follower_hears_of_new_events,
    prune_keeps_the_highest_token,
    doctor_finds_a_log_that_is_behind,
    the_watchdog_opens_one_incident,
    a_command_runs_under_a_lease,
    the_client_works_a_run,
];

fn a_run_goes_from_the_queue_to_success(bench: &StoreWorld) {
    assert_has(&bench.ok("init"), json!({"changed": true, "created": true}));
    assert_has(&bench.ok("init"), json!({"changed": false}));
    bench.ok("enqueue later --not-before 1h");
    bench.ok(r#"enqueue r1 --queue mail --payload '{"to":"x"}'"#);
    assert_has(&bench.ok("status")["fleet"], json!({"claimable": 1, "scheduled": 1}));
    let claim = bench.ok("worker claim --worker w1 --queue mail");
    assert_has(&claim, json!({"token": 1, "payload": {"to": "x"}, "run": {"run_id": "r1"}}));
    bench.json(5, "worker claim --worker w2");
    let plan = "worker progress r1 --token 1 --kind plan_committed --key k --to executing";
    assert_has(&bench.ok(plan), json!({"changed": true}));
    assert_has(&bench.ok(plan), json!({"changed": false}));
    bench.ok("worker step r1 --token 1 --tool smtp");
    let expected = json!({"verdict": "ok", "liveness": "alive", "current_tool": "smtp", "boundary": {"seq": 1}});
    assert_has(&bench.status("r1"), expected);
    bench.ok("worker block r1 --token 1 --reason quota --next-action wait");
    assert_has(&bench.status("r1"), json!({"verdict": "waiting"}));
    bench.ok("worker unblock r1 --token 1");
    bench.ok("worker finish r1 --token 1 --outcome succeeded");
    assert_has(&bench.status("r1"), json!({"verdict": "done", "progress_seq": 3}));
    let history = bench.ok("history r1");
    let mut kinds = each(&history["events"], "kind");
    kinds.retain(|kind| kind != "null");
    assert_eq!(kinds, ["plan_committed", "blocker_saved", "run_succeeded"]);
    assert_eq!(each(&bench.ok("stalled")["runs"], "run_id"), [""; 0]);
    bench.run("status r2").exits(5).says("r1");
}

fn a_revoked_owner_is_fenced_out(bench: &StoreWorld) {
    bench.ok("init");
    let old = bench.start("r1", "w1", "--retry-safe");
    bench.json(4, "lease revoke r1 --force --reason drill --expect 7:7");
    bench.operate(0, "lease revoke r1 --force");
    let new = bench.claim("r1", "w2", "--retry-safe");
    assert_eq!((old, new), (1, 3));
    bench.json(4, &format!("worker progress r1 --token {old} --kind {WORK}"));
    assert_eq!(bench.value("SELECT count(*) FROM run_progress"), "0");
    for (command, state) in [("pause", "PAUSED"), ("resume", "QUEUED"), ("cancel", "CANCELLED")] {
        assert_has(&bench.operate(0, &format!("{command} r1"))["run"], json!({"state": state}));
    }
    assert_eq!(bench.value("SELECT count(*) FROM runwatch_audit WHERE action LIKE 'sql%'"), "0");
}

fn an_unknown_effect_is_reconciled(bench: &StoreWorld) {
    bench.ok("init");
    bench.start("r1", "w1", "");
    bench.ok("worker effect begin r1 --token 1 --key pay");
    bench.operate(0, "lease revoke r1 --force");
    assert_eq!(each(&bench.json(1, "stalled")["runs"], "verdict"), ["needs_reconcile"]);
    assert_eq!(each(&bench.ok("reconcile")["effects"], "key"), ["pay"]);
    bench.json(5, "worker claim --worker w2");
    bench.operate(0, "reconcile r1 --effect pay --outcome applied --evidence receipt");
    assert_has(&bench.ok("worker claim --worker w2"), json!({"applied_effects": ["pay"]}));
}

/// Three runs in tables of their owner's: `stuck` is stalled, `gone` is dead and `fine` is ok.
pub fn plain_fleet(bench: &StoreWorld) {
    let (now, old) = (bench.ago(0), bench.ago(HOUR));
    bench.sql(&format!(
        "CREATE TABLE agent_runs (run_id TEXT PRIMARY KEY, state TEXT, progress_seq INTEGER, progress_kind TEXT, \
           progress_at TIMESTAMPTZ, updated_at TIMESTAMPTZ, lease_token INTEGER, note TEXT);
         CREATE TABLE run_progress (run_id TEXT, progress_seq INTEGER, kind TEXT, detail_json TEXT, recorded_at TIMESTAMPTZ);
         CREATE TABLE heartbeats (worker_id TEXT, ts TIMESTAMPTZ, seq INTEGER, state TEXT);
         INSERT INTO agent_runs VALUES ('stuck', 'executing', 1, '{WORK}', {old}, {now}, 41, 'mine'), \
           ('gone', 'verifying', 1, '{WORK}', {old}, {old}, NULL, NULL), ('fine', 'executing', 1, '{WORK}', {now}, {now}, 7, NULL);
         INSERT INTO run_progress SELECT run_id, 1, progress_kind, 'not json', progress_at FROM agent_runs;
         INSERT INTO heartbeats VALUES ('w2', {old}, 1, 'gone'), ('w1', {old}, 1, 'stuck'), ('w1', {now}, 2, 'stuck')"
    ));
}

pub fn assert_plain_verdicts(bench: &StoreWorld, flags: &str) {
    let runs = bench.ok(&format!("status {flags}"))["runs"].take();
    let mut verdicts: Vec<_> = each(&runs, "run_id")
        .into_iter()
        .zip(each(&runs, "verdict"))
        .map(|(id, verdict)| format!("{id} {verdict}"))
        .collect();
    verdicts.sort();
    assert_eq!(verdicts, ["fine ok", "gone dead", "stuck stalled"]);
}

fn a_plain_database_keeps_its_verdicts_when_adopted(bench: &StoreWorld) {
    plain_fleet(bench);
    assert_plain_verdicts(bench, "");
    assert_has(&bench.ok("init --dry-run"), json!({"changed": false}));
    bench.run("enqueue r1").exits(6).says("init");
    assert_has(&bench.ok("init"), json!({"changed": true, "created": false}));
    assert_has(&bench.ok("init"), json!({"changed": false}));
    assert_plain_verdicts(bench, "");
    bench.operate(0, "lease revoke stuck --retry-safe");
    let row = "SELECT state || lease_token || note FROM agent_runs WHERE run_id = 'stuck'";
    assert_eq!(bench.value(row), "queued42mine");
    assert_eq!(bench.claim("stuck", "w3", ""), 43);
    assert_has(&bench.status("stuck"), json!({"verdict": "ok", "lease_owner": "w3"}));
}

fn plain_sql_is_recorded_and_its_tokens_are_never_reissued(bench: &StoreWorld) {
    bench.ok("init");
    let old = bench.ago(HOUR);
    bench.sql(&format!(
        "INSERT INTO agent_runs (run_id, state, updated_at) VALUES ('r1', 'queued', {old});
         UPDATE agent_runs SET state = 'executing', lease_token = 9, lease_owner = 'w1';
         UPDATE agent_runs SET current_tool = 'grep';
         UPDATE agent_runs SET state = 'blocked';
         UPDATE agent_runs SET state = 'executing'"
    ));
    // The recorded change of token is the grant, so the old `updated_at` does not count.
    assert_has(&bench.status("r1"), json!({"verdict": "ok", "fence": "9:0.2"}));
    let events = bench.ok("history r1")["events"].take();
    assert_eq!(each(&events, "action"), ["sql_insert", "sql_claim", "sql_change", "sql_change"]);
    assert_has(
        &events[1],
        json!({"worker": "w1", "before": {"state": "QUEUED", "token": null}, "after": {"token": 9}}),
    );
    assert_eq!(bench.value("SELECT claims FROM runwatch_runs WHERE unblocked_at IS NOT NULL"), "1");
    bench.sql("DELETE FROM agent_runs");
    assert!(bench.start("r1", "w2", "") > 9);
}

fn racing_writers_get_one_run_and_one_claim_each(bench: &StoreWorld) {
    let race = |line: &str| {
        std::thread::scope(|scope| {
            let racers: Vec<_> =
                (0..6).map(|_| scope.spawn(|| bench.run(&format!("-o json {line}")))).collect();
            racers
                .into_iter()
                .map(|racer| racer.join().unwrap().exits(0).json())
                .collect::<Vec<_>>()
        })
    };
    for line in ["init", "enqueue r0"] {
        assert_eq!(
            race(line).iter().filter(|answer| answer["changed"] == true).count(),
            1,
            "{line}"
        );
    }
    (1..6).for_each(|number| drop(bench.ok(&format!("enqueue r{number}"))));
    race("worker claim --worker w");
    assert_eq!(bench.value("SELECT count(*) FROM agent_runs WHERE lease_token = 1"), "6");
    race("worker progress r0 --token 1 --kind plan_committed --key once");
    assert_eq!(bench.value("SELECT count(*) FROM run_progress"), "1");
}

fn text_stays_text(bench: &StoreWorld) {
    bench.ok("init");
    let id = r#"r'); DROP TABLE agent_runs; -- ?1 $1 \ "é"#;
    let quoted = shlex::try_quote(id).unwrap();
    bench.start(&quoted, &quoted, "");
    bench.ok(&format!(
        r#"worker progress {quoted} --token 1 --kind {WORK} --detail '{{"a":"\u0000"}}'"#
    ));
    let expected = json!({"run_id": id, "lease_owner": id, "boundary": {"detail": {"a": "\0"}}});
    assert_has(&bench.status(&quoted), expected);
}

fn the_policy_and_beats_are_stored(bench: &StoreWorld) {
    bench.ok("init");
    bench.ok("policy set stall_after=2h --queue slow");
    assert_has(&bench.ok("policy set stall_after=2h --queue slow"), json!({"changed": false}));
    assert_has(&bench.ok("policy show --queue slow")["policy"], json!({"stall_after": "2h"}));
    assert_has(&bench.ok("worker beat --worker w1 --seq 5"), json!({"changed": true}));
    assert_has(&bench.ok("worker beat --worker w1 --seq 5"), json!({"changed": false}));
    assert_has(&bench.ok("worker beat --worker w1"), json!({"seq": 6}));
    assert_has(&bench.ok("worker beat --worker w1 --incarnation b"), json!({"seq": 1}));
}

fn a_mapping_is_read(bench: &StoreWorld) {
    let (old, later) = (bench.ago(HOUR), bench.ago(-10 * MINUTE));
    bench.sql(&format!(
        "CREATE TABLE jobs (id INTEGER, phase TEXT, touched TIMESTAMPTZ, due TIMESTAMPTZ);
         INSERT INTO jobs VALUES (1, 'busy', {old}, NULL), (2, 'over', {old}, NULL), (3, 'busy', {old}, {later})"
    ));
    let config = format!(
        "[sources.jobs]\ndb = '{}'\nstates = {{ busy = 'EXECUTING', over = 'SUCCEEDED' }}\n\
         runs = '''SELECT id AS run_id, phase AS state, 1 AS progress_seq, '?1' AS progress_kind, touched AS progress_at, \
         touched AS updated_at, NULL AS lease_token, due AS deadline FROM jobs -- isn't ?1'''\n",
        bench.db
    );
    bench.write("runwatch.toml", config);
    assert_eq!(each(&bench.json(1, "stalled --config runwatch.toml")["runs"], "run_id"), ["1"]);
    assert_has(&bench.ok("status 2 --config runwatch.toml")["run"], json!({"verdict": "done"}));
    bench.json(5, "status two --config runwatch.toml");
    if bench.server.is_some() {
        bench.ok("snapshot copy.db --config runwatch.toml");
        assert_eq!(each(&bench.json(1, "stalled --db copy.db")["runs"], "run_id"), ["1"]);
    }
}

fn a_snapshot_shows_the_same_run(bench: &StoreWorld) {
    plain_fleet(bench);
    bench.ok("snapshot plain.db");
    assert_plain_verdicts(bench, "--db plain.db");
    bench.ok("init");
    bench.start("r1", "w9", "");
    bench.ok("worker effect begin r1 --token 1 --key pay");
    bench.ok("snapshot copy.db");
    let expected = json!({"fence": bench.status("r1")["fence"], "lease_owner": "w9", "open_effects": bench.status("r1")["open_effects"]});
    assert_has(&bench.status("r1 --db copy.db"), expected);
    bench.json(6, "enqueue r2 --db copy.db");
}

fn a_follower_hears_of_new_events(bench: &StoreWorld) {
    bench.ok("init");
    bench.start("r1", "w1", "");
    let _follower = bench.spawn("follower", "history --follow -o jsonl");
    wait_until("the past is printed", || bench.read("follower.out").contains("claim"));
    bench.ok("worker finish r1 --token 1 --outcome succeeded");
    wait_until("the news is printed", || bench.read("follower.out").contains("run_succeeded"));
}

fn prune_keeps_the_highest_token(bench: &StoreWorld) {
    plain_fleet(bench);
    let beats =
        (0..10).map(|age| format!("('w7', {}, 1, NULL)", bench.ago(2 * HOUR - age * MINUTE)));
    bench.sql(&format!(
        "UPDATE agent_runs SET state = 'failed', updated_at = progress_at WHERE run_id = 'stuck';
         INSERT INTO heartbeats VALUES {}",
        beats.collect::<Vec<_>>().join(", ")
    ));
    bench.ok("init");
    bench.ok("prune --older-than 30m");
    assert_eq!(bench.value("SELECT count(*) FROM agent_runs"), "3");
    bench.ok("prune --older-than 30m --archive old.jsonl --yes");
    bench.json(5, "status stuck");
    assert!(bench.read("old.jsonl").contains("mine"));
    assert_eq!(bench.value("SELECT count(*) FROM heartbeats WHERE worker_id = 'w7'"), "2");
    assert_eq!(bench.value("SELECT top_token FROM runwatch_runs WHERE run_id = 'stuck'"), "41");
    assert_eq!(bench.ok("enqueue stuck")["changed"], false);
}

fn doctor_finds_a_log_that_is_behind(bench: &StoreWorld) {
    bench.ok("init");
    bench.start("r1", "w1", "");
    assert_has(&bench.run("doctor --json").json(), json!({"complete": true}));
    bench.sql("UPDATE agent_runs SET progress_seq = 5");
    bench.run("doctor --json").exits(1).says("r1 (row 5, log 0)");
}

fn the_watchdog_opens_one_incident(bench: &StoreWorld) {
    plain_fleet(bench);
    bench.sql("DELETE FROM agent_runs WHERE run_id = 'gone'");
    bench.ok("init");
    for name in ["a", "b", "a"] {
        bench.ok(&format!("watch --once --interval 1h --name {name}"));
    }
    assert_eq!(bench.value("SELECT count(*) FROM runwatch_incidents WHERE run_id = 'stuck'"), "1");
    assert_has(&bench.ok("ack stuck --for 1h --reason drill"), json!({"changed": true}));
    assert_has(&bench.ok("watch --name b --retire"), json!({"changed": true}));
}

fn a_command_runs_under_a_lease(bench: &StoreWorld) {
    bench.ok("init");
    let job = format!(
        "runwatch worker progress --kind {WORK} && runwatch worker effect run --key pay -- true"
    );
    bench.run(&format!("worker exec --worker w1 --run r1 -- sh -c '{job}'")).exits(0);
    assert_has(&bench.status("r1"), json!({"state": "SUCCEEDED", "progress_seq": 3}));
    bench.run("worker exec --worker w1 --run r2 -- false").exits(1);
    assert_has(&bench.status("r2"), json!({"state": "FAILED"}));
}

fn the_client_works_a_run(bench: &StoreWorld) {
    let database =
        if bench.server.is_some() { bench.db.clone().into() } else { bench.path("runs.db") };
    runwatch::init(&database).unwrap();
    bench.ok("enqueue r1");
    let mut worker = runwatch::Worker::connect(&database, "w1").unwrap();
    let lease = worker.claim().unwrap().unwrap();
    assert!(worker.claim().unwrap().is_none());
    assert_has(&bench.status("r1"), json!({"verdict": "ok", "lease_owner": "w1"}));
    lease.succeed().unwrap();
    assert_has(&bench.status("r1"), json!({"state": "SUCCEEDED"}));
}
