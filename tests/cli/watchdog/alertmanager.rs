//! Against a real Alertmanager.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use serde_json::Value;

use super::{configure, finish, pass};
use crate::support::{Running, World, skip, wait_until};

fn alerts(host: &str) -> Option<Vec<Value>> {
    let mut stream = TcpStream::connect(host).ok()?;
    write!(stream, "GET /api/v2/alerts HTTP/1.0\r\nHost: {host}\r\n\r\n").ok()?;
    let answer = std::io::read_to_string(stream).ok()?;
    let (_, text) = answer.split_once("\r\n\r\n")?;
    serde_json::from_str(text).ok()
}

fn start(world: &World, host: &str) -> Option<Running> {
    world.write("alertmanager.yml", "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n");
    let server = ["prometheus-alertmanager", "alertmanager"].iter().find_map(|name| {
        let mut command = world.program(name);
        command.args([
            "--config.file=alertmanager.yml",
            "--storage.path=data",
            "--cluster.listen-address=",
        ]);
        command
            .arg(format!("--web.listen-address={host}"))
            .stderr(Stdio::null())
            .spawn()
            .ok()
            .map(Running)
    })?;
    wait_until("Alertmanager answers", || alerts(host).is_some());
    Some(server)
}

#[test]
fn an_alert_fires_outlasts_a_restart_and_a_new_verdict_and_is_resolved() {
    let world = World::on_system_clock();
    let host = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let Some(server) = start(&world, &host) else { return skip("there is no Alertmanager") };
    configure(
        &world,
        &format!("[[watch.receivers]]\nkind = 'alertmanager'\nurl = 'http://{host}'"),
    );
    world.run("watch --test").exits(0);
    assert_eq!(alerts(&host).unwrap()[0]["labels"]["alertname"], "runwatch_test");
    world.ok("init");
    world.ok("policy set stall_after=1ms wait_after=1ms watch_mark=false");
    ["a", "b"]
        .iter()
        .for_each(|run| assert_eq!(world.start(run, "w", "--beat-every never --retry-safe"), 1));
    let firing = || {
        pass(&world);
        let of_runs = alerts(&host)
            .unwrap()
            .into_iter()
            .filter(|it| it["labels"]["alertname"] == "runwatch_run");
        let mut all: Vec<_> = of_runs
            .map(|it| {
                format!("{} {}", it["labels"]["run_id"], it["annotations"]["code"]).replace('"', "")
            })
            .collect();
        all.sort();
        all
    };
    assert_eq!(firing(), ["a stalled", "b stalled"]);
    drop(server);
    let _server = start(&world, &host);
    assert_eq!(firing(), ["a stalled", "b stalled"]);
    finish(&world, "a");
    world.operate(0, "pause b");
    assert_eq!(firing(), ["b overdue"]);
}
