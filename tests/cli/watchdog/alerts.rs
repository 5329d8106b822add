//! Incidents, and the delivery of their notices.

use super::receiver::Receiver;

use serde_json::{Value, json};

use super::{actions_taken, audited, beat, configure, events, pass, watch_for};
use crate::support::{MINUTE, World, assert_has, each};

/// A run that is stalled under a worker that is alive.
fn stalled() -> (World, i64) {
    let world = World::initialised();
    world.ok("policy set stall_after=2m");
    let token = world.start("r", "w1", "--retry-safe --beat-every 1h");
    world.advance(3 * MINUTE);
    (world, token)
}

#[test]
fn the_webhook_gets_numbers_and_stored_text_stays_text() {
    let (world, receiver) = (World::initialised(), Receiver::start(&[]));
    configure(&world, &format!("webhook = '{}'", receiver.address));
    world.start("'<!channel> & <http://x|y>'", "w1", "--beat-every 1h");
    world.advance(47 * MINUTE);
    pass(&world);
    let body = &receiver.bodies()[0];
    assert_has(
        body,
        json!({"event": "opened", "code": "stalled", "run_id": "<!channel> & <http://x|y>", "mrkdwn": false}),
    );
    let text = body["text"].as_str().unwrap();
    assert!(
        text.contains("no progress for 47m (default limit 10m)")
            && text.contains("&lt;!channel&gt; &amp;")
            && !text.contains('<'),
        "{text}"
    );
    let head = receiver.requests.lock().unwrap()[0].0.to_lowercase();
    assert!(
        head.starts_with("post /hooks/s3cret ") && head.contains("content-type: application/json"),
        "{head}"
    );
}

#[test]
fn a_failed_delivery_is_kept_in_order_blocks_no_recovery_and_shows_no_address() {
    let (world, receiver) = (World::initialised(), Receiver::start(&[500, 302]));
    configure(&world, &format!("webhook = '{}'", receiver.address));
    world.start("r", "w1", "--retry-safe");
    let (actions, _) = watch_for(&world, 7, || {});
    assert_eq!(actions_taken(&actions), ["probe", "deliver", "recover", "deliver"]);
    assert!(actions.to_string().contains("HTTP 500") && !actions.to_string().contains("s3cret"));
    assert_eq!(
        events(&receiver.bodies()),
        ["opened dead", "opened dead", "opened dead", "resolved dead"]
    );
}

#[test]
fn a_receiver_that_never_answers_is_timed_out() {
    let ((world, _), receiver) = (stalled(), Receiver::start(&[0]));
    configure(
        &world,
        &format!("webhook = '{}'\nnotify = 'sleep 600'\ntimeout = '300ms'", receiver.address),
    );
    let actions = pass(&world)["actions"].take();
    assert_eq!(
        each(&actions, "message").iter().filter(|message| message.contains("timed out")).count(),
        2,
        "{actions}"
    );
}

#[test]
fn a_watchdog_with_no_channel_does_not_swallow_the_page() {
    let (world, _) = stalled();
    assert_eq!(events(&world.ok("watch --once --name by-hand")["notices"]), ["opened stalled"]);
    configure(&world, "notify = 'cat >> notices'");
    watch_for(&world, 3, || {});
    assert_eq!(world.read("notices").lines().count(), 1);
}

#[test]
fn flapping_is_damped() {
    let (world, token) = stalled();
    let mut seen = events(&pass(&world)["notices"]);
    // Each deadline clears the stall for a minute, at the same boundary.
    for _ in 0..4 {
        world.ok(&format!("worker step r --token {token} --tool wait --deadline 90s"));
        seen.extend(events(&watch_for(&world, 2, || {}).1));
    }
    assert_eq!(seen, ["opened stalled", "resolved stalled", "opened stalled"]);
    world.ok(&format!("worker step r --token {token} --tool wait --deadline 1h"));
    assert!(events(&watch_for(&world, 15, || {}).1).is_empty());
    assert_eq!(events(&watch_for(&world, 2, || {}).1), ["resolved stalled"]);
}

#[test]
fn a_stall_after_new_work_is_a_new_incident() {
    let (world, token) = stalled();
    let first = pass(&world)["notices"][0]["opened_at"].take();
    world.ok(&format!("worker progress r --token {token} --kind diff_validated"));
    let (_, notices) = watch_for(&world, 4, || {});
    assert_eq!(events(&notices), ["resolved stalled", "opened stalled"]);
    assert_eq!(notices[0]["opened_at"], first);
    assert_has(&notices[1], json!({"opened_at": notices[1]["at"], "flapping": false}));
    assert_ne!(notices[0]["incident"], notices[1]["incident"]);
}

#[test]
fn an_ack_silences_the_escalation_until_it_runs_out() {
    let (world, _) = stalled();
    world.ok("policy set beat_every=1m down_after=1");
    world.operate(0, "lease revoke r");
    world.claim("r", "w1", "--retry-safe");
    assert_eq!(events(&watch_for(&world, 3, || beat(&world, "w1")).1), ["opened stalled"]);
    world.json(2, "ack r --for 10m");
    world.json(5, "ack other --for 10m --reason x");
    world.ok("ack r --for 10m --reason 'vendor outage' --actor kim");
    assert_has(&audited(&world, "r", "ack")[0], json!({"actor": "kim", "reason": "vendor outage"}));
    world.operate(0, "pause r");
    world.ok("policy set wait_after=1s");
    let (_, notices) = watch_for(&world, 9, || {});
    assert!(events(&notices).is_empty(), "{notices}");
    world.json(1, "stalled");
    world.run("ack").exits(0).says("vendor outage");
    assert_eq!(events(&watch_for(&world, 3, || {}).1), ["escalated overdue"]);
}

#[test]
fn a_source_that_cannot_be_read_or_has_left_is_an_incident_and_resolves_no_other() {
    let (mut world, receiver) = (World::new(), Receiver::start(&[]));
    configure(&world, &format!("ping = '{}'", receiver.address));
    world.ok("init --db a.db");
    world.ok("init --db b.db");
    world.ok("enqueue waiting --db b.db");
    world.db = "*.db".to_owned();
    world.advance(11 * MINUTE);
    let next_pass = |code, flags: &str| {
        events(&world.json(code, &format!("watch --once --interval 1m {flags}"))["notices"])
    };
    assert_eq!(next_pass(0, ""), ["opened fleet_stalled"]);

    world.shell("mv b.db b.good; rm -f b.db-*; echo damaged > b.db").exits(0);
    assert_eq!(next_pass(3, ""), ["opened source_unreadable"]);
    world.shell("rm b.db").exits(0);
    assert!(next_pass(3, "").is_empty());
    assert_eq!(receiver.requests.lock().unwrap().len(), 1, "only a complete pass pings");
    world.shell("mv b.good b.db").exits(0);
    assert_eq!(next_pass(0, ""), ["resolved source_unreadable"]);

    world.shell("rm b.db*").exits(0);
    world.run("watch --once --interval 1m").exits(3).says("--forget b.db");
    assert_eq!(next_pass(0, "--forget b.db"), ["resolved fleet_stalled"]);
    assert!(next_pass(0, "").is_empty());
}

#[test]
fn the_only_source_going_away_pages_once() {
    let world = World::initialised();
    configure(&world, "notify = 'cat >> notices'");
    pass(&world);
    world.shell("mv runs.db away").exits(0);
    for _ in 0..3 {
        world.json(3, "watch --once --interval 1m --name dog");
    }
    world.shell("mv away runs.db").exits(0);
    pass(&world);
    let notices: Value = world
        .read("notices")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .collect();
    assert_eq!(events(&notices), ["opened source_unreadable", "resolved source_unreadable"]);
}

#[test]
fn a_notice_that_is_always_rejected_holds_up_no_other() {
    let world = World::initialised();
    configure(&world, "notify = 'grep -v poison >> notices'");
    world.start("a-poison", "w1", "--beat-every 1h");
    world.start("good", "w1", "--beat-every 1h");
    world.advance(11 * MINUTE);
    watch_for(&world, 2, || {});
    assert_eq!(world.read("notices").lines().count(), 1);
}

#[test]
fn a_mass_silence_stays_open_while_it_stands_for_a_dead_run() {
    let world = World::initialised();
    for number in 1..=3 {
        world.start(&format!("r{number}"), &format!("w{number}"), "--retry-safe");
    }
    world.advance(5 * MINUTE);
    assert_eq!(events(&pass(&world)["notices"]), ["opened mass_silence"]);
    let (_, notices) =
        watch_for(&world, 3, || ["w1", "w2"].into_iter().for_each(|worker| beat(&world, worker)));
    assert!(events(&notices).is_empty(), "{notices}");
    beat(&world, "w3");
    assert_eq!(events(&pass(&world)["notices"]), ["resolved mass_silence"]);
}

#[test]
fn a_recovery_that_the_database_refuses_is_announced_once_and_goes_to_a_person() {
    let world = World::initialised();
    world.start("r", "w1", "");
    let rule = "CREATE TRIGGER own BEFORE UPDATE ON agent_runs WHEN NEW.state = 'UNKNOWN' BEGIN SELECT RAISE(ABORT, 'no'); END";
    world.sqlite().execute(rule, []).unwrap();
    let (actions, notices) = watch_for(&world, 8, || {});
    assert_eq!(actions_taken(&actions), ["probe", "recover"]);
    assert_eq!(events(&notices), ["opened dead", "escalated dead"]);
}

#[test]
fn a_dead_run_that_cannot_be_fenced_needs_a_person() {
    let world = World::new();
    let plain = crate::support::Plain::new(&world);
    plain.add(crate::support::Run::executing("r", 60 * MINUTE).held_by("w"));
    plain.beat("w", 60 * MINUTE, "r");
    plain.execute("UPDATE agent_runs SET lease_token = '6f1c-uuid'");
    world.ok("init");
    assert_has(&pass(&world)["notices"][0], json!({"code": "dead", "needs_person": true}));
}
