//! Proxy variables, as curl reads them. Every address here is on loopback.

use super::configure;
use super::receiver::Receiver;
use crate::support::{CommandOutput, World};

#[test]
fn a_request_takes_the_way_that_curl_would() {
    let world = World::initialised();
    for (scheme, variables, route) in [
        ("http", "http_proxy=http://{}", "POST http://localhost"),
        ("http", "http_proxy=me:p%40ss@{}", "authorization: Basic bWU6cEBzcw=="),
        ("http", "ALL_PROXY=http://{};http_proxy=", "POST http://localhost"),
        ("http", "https_proxy=http://{};HTTP_PROXY=http://{}", "direct"),
        ("http", "http_proxy=http://{};no_proxy=a.example, .LOCALHOST", "direct"),
        ("http", "http_proxy=http://{};NO_PROXY=*", "direct"),
        ("http", "http_proxy=http://{};no_proxy=host;NO_PROXY=*", "POST http://localhost"),
        ("https", "HTTPS_PROXY=http://{}", "CONNECT localhost"),
    ] {
        let (receiver, proxy) = (Receiver::start(&[]), Receiver::start(&[403]));
        configure(
            &world,
            &format!(
                "webhook = '{scheme}://{}/x'",
                receiver.host.replace("127.0.0.1", "localhost")
            ),
        );
        let (mut command, variables) =
            (world.command("watch --test"), variables.replace("{}", &proxy.host));
        command.envs(variables.split(';').filter_map(|pair| pair.split_once('=')));
        let ran = CommandOutput::of(command, "");
        if route == "direct" {
            assert_eq!((ran.code, receiver.heads().len()), (Some(0), 1), "{variables}");
        } else {
            let refusal = if scheme == "https" { "tunnel error" } else { "403" };
            ran.exits(3).says(refusal).says("through the proxy in");
            assert!(proxy.heads()[0].contains(route), "{variables}: {:?}", proxy.heads());
        }
    }
}

#[test]
fn a_range_is_exempt_and_no_proxy_is_passed_over() {
    let (world, receiver) = (World::initialised(), Receiver::start(&[]));
    configure(&world, &receiver.entry("webhook"));
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    world
        .shell(&format!("ALL_PROXY=socks5://{closed} runwatch watch --test"))
        .exits(3)
        .says("ALL_PROXY");
    world
        .shell("http_proxy=ftp://localhost runwatch watch --test")
        .exits(3)
        .says("http_proxy is not");
    assert!(receiver.heads().is_empty());
    for exempt in ["127.0.0.0/8", "'*'", "'a.example 127.0.0.1'"] {
        world
            .shell(&format!("ALL_PROXY=socks5://{closed} no_proxy={exempt} runwatch watch --test"))
            .exits(0);
    }
}
