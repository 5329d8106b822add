//! The Nagios and Prometheus output formats.

use std::os::unix::fs::MetadataExt;

use super::{promtool, sample};
use crate::support::{HOUR, MINUTE, Plain, Run, SECOND, World};

fn healthy(world: &World) -> Plain<'_> {
    let db = Plain::new(world);
    db.add(Run::executing("moving", 30 * SECOND).held_by("w1"));
    db.beat("w1", SECOND, "moving");
    db
}

#[test]
fn nagios_has_a_plugins_exit_codes_and_performance_data() {
    let world = World::new();
    let db = healthy(&world);
    let expected = "RUNWATCH OK - 1 working, 0 claimable | attention=0;;;0 findings=0;;;0 claimable=0;;;0 \
        scheduled=0;;;0 working=1;;;0 idle_slots=U oldest_claimable=0s;;;0 last_movement=30s;;;0 problems=0;;;0\n";
    assert_eq!(world.run("stalled -o nagios").exits(0).stdout, expected);
    db.add(Run::executing("held", 5 * HOUR).in_state("PAUSED"));
    world.run("stalled -o nagios").exits(1).says("RUNWATCH WARNING - runs: 1 overdue;");
    db.add(Run::executing("stuck", HOUR));
    world.run("stalled -o nagios").exits(2).says("RUNWATCH CRITICAL - runs: 1 stalled, 1 overdue;");
    world.run("stalled -o nagios --verdict overdue").exits(1);
}

#[test]
fn to_nagios_every_error_is_unknown() {
    let world = World::new();
    healthy(&world);
    world.write("bad.toml", "slot = 1");
    for line in [
        "stalled -o nagios --slots many",
        "stalled --bogus --output=nagios",
        "-onagios stallled",
        "status -o nagios",
        "stalled -o nagios --config bad.toml",
    ] {
        let ran = world.run(line).exits(3);
        assert!(ran.stdout.starts_with("RUNWATCH UNKNOWN - "), "{ran:?}");
    }
}

#[test]
fn stored_text_cannot_forge_a_line_a_label_or_performance_data() {
    let world = World::new();
    let db = healthy(&world);
    let queue = Some("a\"} 1\n|b\\é");
    db.add(Run { queue, ..Run::executing("x | forged=1\nRUNWATCH OK", HOUR) });
    db.add(Run { queue, ..Run::queued("due", HOUR) });
    let nagios = world.run("stalled -o nagios").exits(2).stdout;
    assert_eq!((nagios.matches('|').count(), nagios.lines().count()), (1, 3), "{nagios}");
    let metrics = world.run("stalled -o prometheus --slots 3").exits(1).stdout;
    let labels = r#"source="runs.db",queue="a\"} 1\\n|b\\é""#;
    assert_eq!(sample(&metrics, &format!("runs{{{labels},verdict=\"stalled\"}}")), Some("1"));
    assert_eq!(
        sample(&metrics, &format!("findings{{code=\"queue_starved\",{labels}}}")),
        Some("1")
    );
    assert!(!metrics.contains("forged") && !metrics.contains("moving"), "no run id is a label");
    promtool(&["check", "metrics"], &metrics);
}

#[test]
fn metrics_have_zeros_for_what_is_known_and_nothing_for_what_is_not() {
    let world = World::new();
    Plain::new(&world).add(Run::queued("due", MINUTE));
    let metrics = world.run("stalled -o prometheus").exits(0).stdout;
    for (series, value) in [
        ("read_complete", Some("1")),
        ("read_timestamp_seconds", Some("1787025600")),
        (r#"runs{source="runs.db",queue="",verdict="dead"}"#, Some("0")),
        (r#"findings{code="fleet_stalled",source="",queue=""}"#, Some("0")),
        (r#"oldest_claimable_age_seconds{source="runs.db",queue=""}"#, Some("60")),
        (r#"last_movement_age_seconds{source="runs.db",queue=""}"#, None),
        ("slots", None),
        ("idle_slots", None),
    ] {
        assert_eq!(sample(&metrics, series), value, "{series}");
    }
    promtool(&["check", "metrics"], &metrics);
}

#[test]
fn the_textfile_is_replaced_whole_and_anyone_may_read_it() {
    let world = World::new();
    healthy(&world);
    world.write("out/fleet.prom", "old");
    let opened_before = std::fs::File::open(world.path("out/fleet.prom")).unwrap();
    let ran =
        world.shell("umask 077; runwatch stalled -o prometheus --textfile out/fleet.prom").exits(0);
    assert_eq!(ran.stdout + &ran.stderr, "", "cron mails whatever is printed");
    assert_eq!(std::io::read_to_string(opened_before).unwrap(), "old");
    assert_eq!(world.read("out/fleet.prom"), world.run("stalled -o prometheus").stdout);
    assert_eq!(world.path("out/fleet.prom").metadata().unwrap().mode() & 0o777, 0o644);
    assert_eq!(world.path("out").read_dir().unwrap().count(), 1);
    world
        .run("stalled -o prometheus --textfile nowhere/fleet.prom")
        .exits(3)
        .says("could not be written");
}

#[test]
fn no_error_leaves_a_healthy_textfile() {
    let world = World::new();
    healthy(&world);
    world.write("bad.toml", "slot = 1");
    for (flags, code) in [
        ("-o prometheus --db gone.db", 3),
        ("-o prometheus --config bad.toml", 2),
        ("-o prometheus --slots many", 2),
        ("-o prometheus --queue q", 2),
        ("-o promethues", 2),
        ("-o json", 2),
        ("", 2),
    ] {
        world.run("stalled -o prometheus --textfile fleet.prom").exits(0);
        world.run(&format!("stalled {flags} --textfile=fleet.prom")).exits(code);
        assert_eq!(sample(&world.read("fleet.prom"), "read_complete"), Some("0"), "{flags}");
    }
    promtool(&["check", "metrics"], &world.read("fleet.prom"));
}

#[test]
fn a_mistyped_path_cannot_replace_a_database_with_metrics() {
    let world = World::new();
    healthy(&world);
    world.run("stalled -o prometheus --textfile runs.db").exits(2).says(".prom");
    world.ok("stalled");
}

#[test]
fn the_example_alerts_pass_their_tests_and_name_real_metrics() {
    let world = World::new();
    healthy(&world);
    let explained = super::causes::scheduler_stopped().world.run("stalled -o prometheus").stdout;
    let metrics = world.run("stalled -o prometheus").stdout + &explained;
    let words = include_str!("../../../docs/prometheus/alerts.yml")
        .split(|character: char| !character.is_ascii_lowercase() && character != '_');
    for name in words.filter(|word| word.starts_with("runwatch_")) {
        assert!(metrics.contains(&format!("# TYPE {name} gauge")), "{name}");
    }
    promtool(&["test", "rules", "docs/prometheus/alerts.test.yml"], "");
}
