//! What each kind of receiver is sent, and what follows when it does not take it.

use serde_json::json;

use super::receiver::Receiver;
use super::{configure, events, finish, pass, stall, watch_for};
use crate::support::{CommandOutput, MINUTE, WORK, World, assert_has, each};

fn receivers<const N: usize>(world: &World, kinds: [&str; N]) -> [Receiver; N] {
    let all = kinds.map(|_| Receiver::start(&[]));
    configure(world, &all.iter().zip(kinds).map(|(it, kind)| it.entry(kind)).collect::<String>());
    all
}

#[test]
fn each_has_what_a_person_needs_in_its_own_shape() {
    let world = World::initialised();
    let [slack, discord, ntfy, pager] =
        receivers(&world, ["slack", "discord", "ntfy", "pagerduty"]);
    world.start("r", "w", "--beat-every never");
    world.ok(&format!("worker progress r --token 1 --kind {WORK}"));
    world.advance(47 * MINUTE);
    pass(&world);
    for (receiver, pointer) in [
        (&slack, "/0/text"),
        (&discord, "/0/content"),
        (&ntfy, "/0/message"),
        (&pager, "/0/payload/summary"),
    ] {
        let text = receiver.bodies().pointer(pointer).unwrap().to_string();
        for part in [
            "47m (default limit 10m)",
            "sequence 1, tool_outcome_confirmed",
            "runwatch status r --db runs.db",
        ] {
            assert!(text.contains(part), "{text}");
        }
    }
    assert!(discord.heads()[0].starts_with("POST /hooks/s3cret?wait=true "));
    assert!(ntfy.heads()[0].starts_with("POST /hooks/ "));
    assert_has(
        &ntfy.bodies()[0],
        json!({"topic": "s3cret", "title": "OPENED stalled: r in runs.db"}),
    );
    assert_has(
        &pager.bodies()[0],
        json!({"routing_key": "k3y", "payload": {"severity": "critical", "source": "runs.db"}}),
    );
    world.operate(0, "pause r");
    world.advance(5 * 60 * MINUTE);
    pass(&world);
    world.operate(0, "cancel r");
    pass(&world);
    assert_eq!(each(&pager.bodies(), "event_action").last().unwrap(), "resolve");
    assert!(each(&pager.bodies(), "dedup_key").windows(2).all(|pair| pair[0] == pair[1]));
}

#[test]
fn stored_text_makes_no_mention_and_breaks_no_limit() {
    let world = World::initialised();
    let [slack, discord, ntfy, pager] =
        receivers(&world, ["slack", "discord", "ntfy", "pagerduty"]);
    world.start(
        &format!("'``` @everyone <!here> {}'", "\"&é".repeat(240)),
        "w",
        "--beat-every never",
    );
    world.advance(11 * MINUTE);
    pass(&world);
    let text = |receiver: &Receiver, pointer| {
        receiver.bodies().pointer(pointer).unwrap().as_str().unwrap().to_owned()
    };
    let (message, posted) = (text(&slack, "/0/text"), text(&discord, "/0/content"));
    assert!(
        message.len() <= 3000 && !message.contains('<') && message.contains("limit 10m"),
        "{message}"
    );
    assert!(posted.len() <= 2000 && posted.matches("```").count() == 2, "{posted}");
    assert_eq!(discord.bodies()[0]["allowed_mentions"], json!({"parse": []}));
    assert!(
        ntfy.bodies()[0].to_string().len() <= 4096
            && text(&pager, "/0/payload/summary").len() <= 1024
    );
}

#[test]
fn many_at_once_reach_people_as_one_and_programs_as_many() {
    let world = World::initialised();
    let [slack, pager, webhook] = receivers(&world, ["slack", "pagerduty", "webhook"]);
    // Otherwise the slow successes would excuse the last run.
    world.ok("policy set stall_after=10m");
    stall(&world, 11);
    assert_eq!(events(&pass(&world)["notices"]).len(), 11);
    assert_eq!([&slack, &pager, &webhook].map(|it| it.heads().len()), [1, 1, 11]);
    assert!(
        slack.bodies()[0]["text"]
            .as_str()
            .unwrap()
            .starts_with("11 notifications: 11 OPENED stalled")
    );
    (1..11).for_each(|number| finish(&world, &format!("r{number}")));
    pass(&world);
    assert_eq!(each(&pager.bodies(), "event_action"), ["trigger"]);
    finish(&world, "r0");
    pass(&world);
    assert_eq!(each(&pager.bodies(), "event_action"), ["trigger", "resolve"]);
    assert_eq!(pager.bodies()[0]["dedup_key"], pager.bodies()[1]["dedup_key"]);
}

#[test]
fn a_receiver_that_sends_retry_after_is_sent_nothing_meanwhile() {
    let (world, receiver) = (World::initialised(), Receiver::start(&[429]));
    configure(&world, &receiver.entry("webhook"));
    stall(&world, 2);
    watch_for(&world, 5, || {});
    assert_eq!(receiver.heads().len(), 1);
    watch_for(&world, 1, || {});
    assert_eq!(receiver.heads().len(), 3);
}

#[test]
fn refusals_end_the_tries_are_a_finding_and_stop_the_ping() {
    for is_adopted in [true, false] {
        let (world, receiver, ping) =
            (World::new(), Receiver::start(&[403; 4]), Receiver::start(&[]));
        crate::support::Plain::new(&world)
            .add(crate::support::Run::executing("r", 60 * MINUTE).in_state("UNKNOWN"));
        if is_adopted {
            world.ok("init");
        }
        configure(&world, &format!("ping = '{}'\n{}", ping.address, receiver.entry("slack")));
        world
            .run("watch --test")
            .exits(3)
            .says("FAILED: slack answered with HTTP 403: said of /hooks/***");
        let (_, notices) = watch_for(&world, 15, || {});
        assert_eq!((receiver.heads().len(), ping.heads().len()), (4, 10));
        assert_eq!(events(&notices), ["opened needs_reconcile", "opened alerts_undelivered"]);
        world.run("status").says("1 notification for slack");
        world.run("doctor").exits(1).says("HTTP 403");
        world
            .run("stalled -o prometheus")
            .says("runwatch_undelivered_notices{receiver=\"slack\"} 1");
        let finding = world.json(1, "stalled")["findings"][0].take();
        assert_has(&finding, json!({"code": "alerts_undelivered", "given_up": 1}));
        world.shell("grep -rl s3cret runs.db* .local").exits(if is_adopted { 2 } else { 1 });
        world
            .shell(finding["next"][1].as_str().unwrap())
            .exits(0)
            .says("1 notification will be tried again");
        assert_eq!(events(&watch_for(&world, 2, || {}).1), ["resolved alerts_undelivered"]);
        assert_eq!((receiver.heads().len(), ping.heads().len()), (5, 12));
    }
}

#[test]
fn a_notice_that_was_given_up_goes_to_a_new_address_and_never_after_its_end() {
    let (world, wrong, right) =
        (World::initialised(), Receiver::start(&[404; 9]), Receiver::start(&[400; 3]));
    configure(&world, &wrong.entry("webhook"));
    stall(&world, 1);
    watch_for(&world, 4, || {});
    configure(&world, &right.entry("webhook"));
    watch_for(&world, 20, || {});
    finish(&world, "r0");
    watch_for(&world, 3, || {});
    assert_eq!(
        events(&right.bodies()),
        ["opened stalled", "opened stalled", "opened stalled", "resolved stalled"]
    );
    world.ok("stalled");
}

#[test]
fn a_notice_that_cannot_be_read_is_kept_and_reported() {
    let world = World::initialised();
    configure(&world, "notify = 'cat >> notices'");
    world.sqlite().execute("INSERT INTO runwatch_outbox (id, channel, notice, attempts, due_at) VALUES (1, 'command', '{}', 0, '2026-08-18T04:00:00.000Z')", []).unwrap();
    stall(&world, 1);
    pass(&world);
    assert_eq!(world.read("notices").lines().count(), 1);
    world.run("stalled").says("cannot read");
    assert_eq!(world.ok("watch --backlog discard")["notices"], 1);
    assert_eq!(world.json(1, "stalled")["findings"], json!([]));
}

#[test]
fn secrets_come_from_a_file_or_the_environment() {
    let (world, receiver) = (World::initialised(), Receiver::start(&[]));
    world.run("watch --test").exits(2).says("no receiver");
    configure(
        &world,
        "[[watch.receivers]]\nkind = 'ntfy'\nurl = { file = 'url' }\ntoken = { env = 'TOKEN' }",
    );
    world.ok("stalled");
    world.run("watch --once").exits(2).says("the ntfy has no usable `url`");
    world.write(".config/runwatch/url", format!("\u{feff}{}\r\n", receiver.address));
    world.run("watch --test").exits(3).says("the variable TOKEN is not set");
    let mut command = world.command("watch --test");
    command.env("TOKEN", "tk_1");
    CommandOutput::of(command, "").exits(0).says("OK: ntfy answered with HTTP 200");
    configure(&world, &format!("webhook = 'http://me:p%40ss@{}/'", receiver.host));
    world.ok("watch --test");
    let heads = receiver.heads();
    assert!(
        heads[0].contains("Bearer tk_1") && heads[1].contains("Basic bWU6cEBzcw=="),
        "{heads:?}"
    );
}

#[test]
fn a_receiver_that_is_written_wrongly_is_named() {
    let world = World::initialised();
    for (entry, text) in [
        ("[[watch.receivers]]\nkind = 'teams'", "expected one of webhook, slack"),
        ("[[watch.receivers]]\nkind = 'slack'", "needs a `url`"),
        ("[[watch.receivers]]\nkind = 'PagerDuty'", "needs a `routing_key`"),
        ("[[watch.receivers]]\nkind = 'slack'\nurl = '$HOOK'", "env = "),
        ("[watch.receivers]\nkind = 'slack'", "[[watch.receivers]]"),
    ] {
        configure(&world, entry);
        world.run("watch --test").exits(2).says(text);
    }
}

#[test]
fn a_notice_that_was_given_up_is_tried_a_few_times_more() {
    let (world, receiver) = (World::initialised(), Receiver::start(&[403; 20]));
    configure(&world, &receiver.entry("webhook"));
    world.ok("policy set watch_mark=false");
    stall(&world, 1);
    for _ in 0..20 {
        pass(&world);
        world.advance(4 * 60 * MINUTE);
    }
    assert_eq!(receiver.heads().len(), 8);
}

#[test]
fn one_receiver_that_is_broken_or_gone_holds_up_no_other() {
    let (world, good) = (World::initialised(), Receiver::start(&[]));
    configure(
        &world,
        &format!(
            "{}[[watch.receivers]]\nkind = 'slack'\nurl = {{ file = 'gone' }}",
            good.entry("webhook")
        ),
    );
    stall(&world, 1);
    world.run("watch --once").exits(0).says("warning: the slack has no usable `url`");
    assert_eq!(good.heads().len(), 1);
    assert_eq!(world.ok("watch --backlog discard --receiver webhook")["notices"], 0);
    world.run("watch --backlog discard --receiver slack").says("1 notification discarded");
}

#[test]
fn a_name_may_be_in_any_script_and_its_accents_typed_either_way() {
    let (world, receiver) = (World::initialised(), Receiver::start(&[500; 20]));
    let entry = |name| format!("{}\nname = \"{name}\"\n", receiver.entry("webhook"));
    let source = "[sources.\"cafe\u{301}\"]\ndb = '~/runs.db'\n";
    configure(
        &world,
        &(["e\u{301}quipe", "ड्यूटी", "Ann's phone (EU)"].map(entry).concat() + source),
    );
    stall(&world, 1);
    world.run("watch --once").exits(0);
    world.run("watch --backlog discard --receiver \u{e9}quipe").says("1 notification discarded");
    world.ok("policy show --db caf\u{e9}");
}
