//! Sessions at a usage limit, with an expired login, or idle at their prompt.

use serde_json::json;

use super::hook_events::{Session, pages};
use crate::support::{HOUR, MINUTE, World, assert_has, each};

#[test]
fn a_limited_fleet_is_one_page_at_once_and_no_other_when_it_goes_on() {
    let world = World::initialised();
    let sessions = ["a", "b"].map(|id| Session::working(&world, id));
    for task in ["t1", "t2", "t3"] {
        world.ok(&format!("enqueue {task} --queue tasks"));
    }
    world.run("stalled").exits(0);
    sessions.iter().for_each(Session::meet_limit);
    let message = "rate limited: 2 of 2 sessions limited until 06:00 UTC, 3 runs waiting";
    world.run("stalled").exits(1).says(message);
    world.run("stalled -o nagios").says(message);
    world
        .run("stalled -o prometheus")
        .says(r#"findings{code="rate_limited",source="",queue=""} 1"#);
    assert_eq!(pages(&world), ["opened rate_limited"]);

    world.advance(2 * HOUR + MINUTE);
    assert_has(
        &sessions[0].status(),
        json!({"verdict": "waiting", "wakes_at": "2026-08-18T06:00:00.000Z"}),
    );
    assert_eq!(
        each(&world.json(1, "stalled")["findings"], "explained_by")[..2],
        ["null", "rate_limited"]
    );
    assert!(pages(&world).iter().all(|page| !page.starts_with("opened")));
    assert_eq!(sessions[0].status()["marked_stalled_at"], json!(null));
    sessions.iter().for_each(Session::prompt);
    assert!(pages(&world).iter().all(|page| !page.starts_with("opened")));
    world.run("stalled").exits(0);
    assert_has(&sessions[0].status(), json!({"verdict": "ok", "wakes_at": null}));
}

#[test]
fn a_session_that_does_not_go_on_after_the_reset_is_stalled() {
    let world = World::initialised();
    Session::working(&world, "s").meet_limit();
    world.advance(2 * HOUR + 11 * MINUTE);
    let answer = world.json(1, "stalled");
    assert_has(&answer["runs"][0], json!({"verdict": "stalled", "explained_by": null}));
    assert_eq!(answer["findings"], json!([]));
    world.run("status s").says("reset 11m ago");
}

#[test]
fn a_limit_does_not_explain_work_that_another_session_leaves_waiting() {
    let world = World::initialised();
    Session::working(&world, "limited").meet_limit();
    world.ok("enqueue t --queue tasks");
    world.advance(HOUR);
    Session::working(&world, "busy");
    let findings = world.json(1, "stalled --slots 3")["findings"].take();
    assert_eq!(each(&findings, "code"), ["rate_limited", "queue_starved"]);
    assert_eq!(each(&findings, "explained_by"), ["null"; 2]);
}

#[test]
fn the_reset_time_is_read_in_the_zone_that_the_message_names() {
    let world = World::initialised();
    let session = Session::working(&world, "s");
    for (message, at) in [
        ("resets 10:48am (Europe/Berlin)", Some("2026-08-18T08:48")),
        ("resets 12am (UTC)", Some("2026-08-19T00:00")),
        ("resets 3:59am (UTC)", Some("2026-08-18T03:59")),
        ("resets Aug 21, 4pm (America/New_York)", Some("2026-08-21T20:00")),
        ("resets Jan 2 at 12:30pm (UTC)", Some("2027-01-02T12:30")),
        ("resets 44pm (UTC)", None),
        ("resets 4pm (Nowhere)", None),
        ("Slow down.", None),
    ] {
        session.fail("rate_limit", message);
        assert_eq!(
            session.status()["wakes_at"],
            json!(at.map(|at| format!("{at}:00.000Z"))),
            "{message}"
        );
    }
}

#[test]
fn an_expired_login_is_named_and_another_error_is_no_finding() {
    let world = World::initialised();
    let session = Session::working(&world, "s");
    session.fail("server_error", "API Error: 500");
    world.run("stalled").exits(0);
    session.fail("authentication_failed", "Please run /login");
    world.run("stalled").exits(1).says("login expired: 1 of 1 session must log in again");
    world.advance(HOUR);
    assert_eq!(pages(&world), ["opened login_expired"]);
    world.advance(MINUTE);
    session.prompt();
    world.run("stalled").exits(0);
}

#[test]
fn a_session_that_is_prompted_into_a_limit_again_and_again_is_never_ok() {
    let world = World::initialised();
    let session = Session::working(&world, "s");
    for _ in 0..3 {
        session.fail("rate_limit", "Slow down.");
        world.advance(6 * MINUTE);
        session.prompt();
    }
    assert_eq!(session.status()["verdict"], "stalled");
}

#[test]
fn a_session_at_its_prompt_is_an_idle_slot_and_that_wait_does_not_count_later() {
    let world = World::initialised();
    let session = Session::working(&world, "s");
    let idle_slots = || world.ok("status --slots 1")["fleet"]["idle_slots"].take();
    session.stop();
    assert_eq!(idle_slots(), 1);
    world.advance(9 * HOUR);
    session.prompt();
    session.call_event("PermissionRequest", "rm x");
    assert_eq!((idle_slots(), session.status()["verdict"].take()), (json!(0), json!("waiting")));
    world.advance(5 * HOUR);
    assert_eq!(session.status()["verdict"], "overdue");
}

#[test]
fn a_finished_run_points_to_the_one_in_which_its_session_went_on() {
    let world = World::initialised();
    let session = Session::working(&world, "s");
    session.send("SessionEnd", json!({}));
    assert!(!world.run("status s").stdout.contains("resumed"));
    session.prompt();
    world.advance(HOUR);
    world.run("status s").says("resumed as s.2, which is stalled").says("runwatch status s.2");
}
