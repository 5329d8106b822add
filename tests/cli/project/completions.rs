//! Shell completions and man pages.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::{files, root};
use crate::support::{CommandOutput, World};

fn contents(folder: &Path) -> BTreeMap<String, String> {
    let name = |path: &Path| path.file_name().unwrap().to_string_lossy().into_owned();
    files(folder).iter().map(|path| (name(path), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn the_committed_completions_and_man_pages_are_current() {
    let world = World::new();
    for (shell, name) in
        [("bash", "runwatch.bash"), ("zsh", "_runwatch"), ("fish", "runwatch.fish")]
    {
        let script = world.run(&format!("completions {shell}")).exits(0).stdout;
        assert!(script.matches("_runwatch_runs").count() >= 2, "{shell} does not ask for runs");
        world.write(&format!("completions/{name}"), script);
    }
    world.ok("completions --man man");
    assert!(world.read("man/runwatch-lease-revoke.1").contains(".SH EXAMPLES"));
    for folder in ["completions", "man"] {
        let (fresh, kept) = (contents(&world.path(folder)), root().join(folder));
        if std::env::var_os("RUNWATCH_BLESS").is_some_and(|value| value == "1") {
            files(&kept).iter().for_each(|path| fs::remove_file(path).unwrap());
            fs::create_dir_all(&kept).unwrap();
            fresh.iter().for_each(|(name, text)| fs::write(kept.join(name), text).unwrap());
        }
        let kept = contents(&kept);
        let stale =
            kept.keys().chain(fresh.keys()).find(|name| kept.get(*name) != fresh.get(*name));
        assert_eq!(stale, None, "{folder}/ is stale: run `RUNWATCH_BLESS=1 cargo test committed`");
    }
}

fn fleet() -> World {
    let world = World::initialised();
    for id in ["deploy-1", "deploy-2", "done", "-x", "it's $(touch ran) \"!\"", "line\nbreak"] {
        world.ok(&format!("enqueue -- {}", shlex::try_quote(id).unwrap()));
    }
    world.operate(0, "cancel done");
    world.ok("init --db 'other fleet.db'");
    world.ok("enqueue distant --db 'other fleet.db'");
    world
}

#[test]
fn live_runs_are_offered_where_a_run_belongs() {
    let world = fleet();
    let deploys = Some("deploy-1\ndeploy-2\n");
    for (line, expected) in [
        ("runwatch status d", deploys),
        ("runwatch -o json lease revoke --reason 'a b' d", deploys),
        ("runwatch worker claim --run d", deploys),
        ("runwatch history d", deploys),
        ("runwatch ack d", deploys),
        ("runwatch worker effect begin d", deploys),
        ("runwatch worker claim --run=deploy-1", Some("--run=deploy-1\n")),
        ("runwatch --db other\\ fleet.db status ", Some("distant\n")),
        ("X=1 ./runwatch pause --db='other fleet.db' 'd", Some("distant\n")),
        ("runwatch status -- -", Some("-x\n")),
        ("runwatch status li", Some("")),
        ("runwatch status --db missing.db ", Some("")),
        ("runwatch sta", None),
        ("runwatch status --d", None),
        ("runwatch status --db ", None),
        ("runwatch status deploy-1 ", None),
        ("runwatch pause --reason ", None),
        ("runwatch enqueue ", None),
    ] {
        let mut command = world.command("completions zsh --");
        command.arg(line);
        let ran = CommandOutput::of(command, "");
        assert_eq!((ran.code == Some(0)).then_some(&*ran.stdout), expected, "{line}");
    }
    assert!(!world.path("missing.db").exists());
}

#[test]
fn what_bash_inserts_reads_back_as_the_id() {
    let world = fleet();
    for quote in ["", "'", "\""] {
        let script = r#"source <(runwatch completions bash)
            COMP_LINE="runwatch status $1it"; COMP_POINT=${#COMP_LINE}
            _runwatch runwatch it status
            eval "runwatch status --json $1${COMPREPLY[0]}$1""#;
        let mut bash = world.program("bash");
        bash.args(["-c", script, "bash", quote]);
        assert_eq!(
            CommandOutput::of(bash, "").exits(0).json()["run"]["run_id"],
            "it's $(touch ran) \"!\""
        );
    }
    assert!(!world.path("ran").exists());
}
