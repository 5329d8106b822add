//! Processes that a wrapped command starts outside its own process group.

use nix::sys::signal::Signal;

use super::{has_ended, line_in};
use crate::support::{MINUTE, World, wait_until};

/// A script that starts such a process: `timeout` puts what it runs in a group of its own.
const DETACHED: &str = "timeout 600 sh -c 'echo $$ > detached; exec sleep 600'; true";

#[test]
fn it_ends_with_a_killed_wrapper_and_with_a_lost_lease() {
    for is_killed in [true, false] {
        let world = World::initialised();
        world.write("job.sh", DETACHED);
        let mut wrapper = world.spawn("exec", "worker exec --worker w --run r -- sh job.sh");
        let detached = line_in(&world, "detached");
        if is_killed {
            wrapper.signal(Signal::SIGKILL);
        } else {
            world.operate(0, "lease revoke r --force");
        }
        assert_eq!(wrapper.wait(), (!is_killed).then_some(4));
        wait_until("the detached process has ended", || has_ended(&detached));
    }
}

#[test]
fn the_watchdog_ends_it_under_a_stopped_wrapper() {
    let world = World::initialised();
    world.write("job.sh", DETACHED);
    let wrapper =
        world.spawn("exec", "worker exec --worker w --run r --beat-every 1h -- sh job.sh");
    let detached = line_in(&world, "detached");
    wrapper.signal(Signal::SIGSTOP);
    world.operate(0, "lease revoke r --force");
    world.advance(MINUTE);
    world.ok("watch --once");
    wait_until("the detached process has ended", || has_ended(&detached));
}

#[test]
fn an_effect_whose_work_was_left_in_the_background_stays_open() {
    let world = World::initialised();
    let token = world.start("r", "w", "");
    let line =
        format!("worker effect run r --token {token} --key k -- sh -c 'sleep 600 & sleep 0.1'");
    world.run(&line).exits(1).says("left work running");
    assert_eq!(world.status("r")["open_effects"][0]["key"], "k");
}

#[test]
fn a_call_in_its_own_session_ends_with_a_killed_wrapper() {
    let world = World::initialised();
    world.write(
        "call.sh",
        "(env -i /usr/bin/setsid /bin/sh -c 'echo $$ > call; exec /bin/sleep 600' &); sleep 600",
    );
    let wrapper = world.spawn("wrapper", "worker exec --worker w --run r -- sh call.sh");
    let call = super::line_in(&world, "call");
    wrapper.signal(nix::sys::signal::Signal::SIGKILL);
    crate::support::wait_until("the call has ended", || super::has_ended(&call));
}
