//! The board of sessions, on a terminal of 80 columns.

use super::made_up::{Claude, world};
use crate::support::terminal::Terminal;
use crate::support::{HOUR, MINUTE, START};

#[test]
fn the_board_has_one_line_for_each_session_with_those_that_need_a_person_first() {
    let world = world();
    let [idle, busy, asking, limited, hung] =
        ["docs", "web", "api", "cli", "infra"].map(|name| Claude::working(&world, name));
    idle.answer("Done.");
    hung.begin("terraform apply -auto-approve -var-file=production.tfvars -parallelism=20");
    limited.meet_limit(START + 3 * HOUR);
    world.advance(20 * MINUTE);
    asking.begin("rm -r build");
    asking.says("waiting");
    busy.call("lint", Ok("clean"));
    busy.begin("cargo test");
    world.advance(2 * MINUTE);
    let screen = Terminal::run(&world, "status").shows("Next").replace('\r', "");
    let table: Vec<_> =
        screen.lines().skip_while(|line| !line.starts_with("FOLDER")).take(6).collect();
    let expected = [
        "FOLDER      AGENT   VERDICT  FOR   DOING                                RUN",
        "/src/infra  claude  stalled  22m   Bash: terraform apply -auto-appr...  infra-01",
        "/src/api    claude  waiting  2m1s  asks: Bash: rm -r build              api-0123",
        "/src/cli    claude  waiting  22m   usage limit resets in 2h37m          cli-0123",
        "/src/web    claude  ok       2m    Bash: cargo test                     web-0123",
        "/src/docs   claude  waiting  22m   idle at its prompt                   docs-012",
    ];
    assert_eq!(table, expected, "{screen}");
    assert!(screen.contains("5 sessions, 1 asking") && !screen.contains("WORKER"), "{screen}");
}

#[test]
fn a_terminal_takes_a_folder_or_the_start_of_an_id_and_a_script_does_not() {
    let world = world();
    let (api, _web) = (Claude::working(&world, "api"), Claude::working(&world, "web"));
    for typed in ["/src/api", "src/api/", "api", "api-0123"] {
        let terminal = Terminal::run(&world, &format!("status {typed}"));
        terminal.shows(&api.id);
        terminal.shows("It runs as pid");
        world
            .run(&format!("status {typed}"))
            .exits(5)
            .says("only when the output goes to a terminal");
    }
    world.advance(HOUR);
    (0..2).for_each(|_| drop(world.ok("watch --once --interval 10m")));
    let mut ack = Terminal::run(&world, "ack api --for 1h --reason looking");
    ack.shows(&api.id);
    assert_eq!(ack.process.wait(), Some(0));
}
