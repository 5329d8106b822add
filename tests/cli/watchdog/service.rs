//! The loop: ticks, a clean stop, and systemd.

use std::os::unix::net::{SocketAddr, UnixDatagram};

use nix::sys::signal::Signal;
use serde_json::Value;

use super::pass;
use crate::support::{MINUTE, Running, World, each, wait_until};

fn ticking(world: &World) -> Running {
    let service = world.spawn("dog", "watch --interval 1m --name dog -o jsonl");
    wait_until("its first pass is over", || world.read("dog.out").ends_with('\n'));
    service
}

#[test]
fn a_watchdog_that_was_killed_is_silent_and_one_that_stopped_is_not() {
    for (signal, findings) in
        [(Signal::SIGKILL, vec!["watchdog_silent"]), (Signal::SIGTERM, vec![])]
    {
        let world = World::initialised();
        let mut service = ticking(&world);
        service.signal(signal);
        assert_eq!(service.wait(), (signal == Signal::SIGTERM).then_some(0));
        assert_eq!(
            serde_json::from_str::<Value>(&world.read("dog.out")).unwrap()["type"],
            "summary"
        );
        world.advance(3 * MINUTE);
        world.run("status").exits(0).says("dog last ticked 2026-08-18 04:00:00Z (3m ago)");
        world.ok("stalled");
        world.advance(1);
        assert_eq!(
            each(&world.json(findings.len() as i32, "stalled")["findings"], "code"),
            findings
        );
    }
}

#[test]
fn a_cron_schedule_that_stops_is_silent_until_it_is_retired() {
    let world = World::initialised();
    pass(&world);
    world.ok("watch --once --name by-hand");
    world.advance(10 * MINUTE);
    let findings = world.json(1, "stalled")["findings"].take();
    assert_eq!(each(&findings, "watchdog"), ["dog"]);
    world.shell(findings[0]["next"][0].as_str().unwrap()).exits(0);
    world.ok("stalled");
}

#[test]
#[cfg(target_os = "linux")]
fn it_speaks_systemds_notify_protocol() {
    use std::os::linux::net::SocketAddrExt;
    let world = World::initialised();
    let path = world.path("notify").display().to_string();
    for (name, address) in [
        (path.clone(), SocketAddr::from_pathname(&path)),
        (format!("@{path}"), SocketAddr::from_abstract_name(&path)),
    ] {
        let socket = UnixDatagram::bind_addr(&address.unwrap()).unwrap();
        socket.set_read_timeout(Some(std::time::Duration::from_secs(120))).unwrap();
        let receive = || {
            let mut buffer = [0; 1024];
            let length = socket.recv(&mut buffer).unwrap();
            String::from_utf8_lossy(&buffer[..length]).into_owned()
        };
        let mut command = world.command("watch --interval 1h");
        command
            .env("NOTIFY_SOCKET", name)
            .env("WATCHDOG_USEC", "200000")
            .stdout(std::process::Stdio::null());
        let mut service = Running(command.spawn().unwrap());
        assert_eq!(receive(), "READY=1\n");
        let status = std::iter::repeat_with(receive).find(|text| text != "WATCHDOG=1\n").unwrap();
        assert!(status.starts_with("WATCHDOG=1\nSTATUS=OK: "));
        assert_eq!(receive(), "WATCHDOG=1\n");
        service.signal(Signal::SIGTERM);
        while receive() != "STOPPING=1\n" {}
        assert_eq!(service.wait(), Some(0));
    }
}

#[test]
fn systemd_hears_from_it_while_a_pass_waits() {
    let world = World::initialised();
    world.start("r", "w", "--beat-every never");
    world.advance(11 * MINUTE);
    super::configure(
        &world,
        "notify = 'touch waiting; until [ -e go ]; do sleep 0.05; done'\ntimeout = '10m'",
    );
    let socket = UnixDatagram::bind(world.path("notify")).unwrap();
    socket.set_read_timeout(Some(std::time::Duration::from_secs(120))).unwrap();
    let mut command = world.command("watch");
    command
        .env("NOTIFY_SOCKET", world.path("notify"))
        .env("WATCHDOG_USEC", "200000")
        .stdout(std::process::Stdio::null());
    let mut service = Running(command.spawn().unwrap());
    let (mut buffer, mut keepalives) = ([0; 1024], 0);
    while keepalives < 20 {
        let length = socket.recv(&mut buffer).unwrap();
        keepalives +=
            usize::from(&buffer[..length] == b"WATCHDOG=1\n" && world.path("waiting").exists());
    }
    world.write("go", "");
    // Unread, the socket would fill up and block the watchdog.
    drop(socket);
    service.signal(Signal::SIGTERM);
    service.wait();
}

#[test]
fn a_new_name_for_each_pass_goes_on_with_the_watch() {
    let world = World::initialised();
    world.start("r", "w", "--retry-safe");
    for number in 0..9 {
        world.advance(MINUTE);
        let notices =
            world.ok(&format!("watch --once --interval 1m --name pod-{number}"))["notices"].take();
        assert!(!notices.to_string().contains("watchdog_silent"), "{notices}");
    }
    assert_eq!(world.status("r")["state"], "QUEUED");
    world.advance(4 * MINUTE);
    assert_eq!(each(&world.json(1, "stalled")["findings"], "watchdog"), ["pod-8"]);
}
