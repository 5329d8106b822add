//! `worker serve`, and the Python client over it.

use serde_json::{Value, json};

use super::count;
use crate::support::{CommandOutput, World, assert_has, skip, wait_until};

/// Runs a Python script in a world where the runs `a` and `b` are queued. Returns `None` on a machine with no
/// Python.
pub fn run(script: &str) -> Option<(World, CommandOutput)> {
    let world = World::on_system_clock();
    if world.shell("python3 -c 'import asyncio'").code != Some(0) {
        skip("there is no python3");
        return None;
    }
    world.shell("runwatch init && runwatch enqueue a && runwatch enqueue b && runwatch worker client python > runwatch.py").exits(0);
    world.write("worker.py", script);
    let ran = world.shell("python3 worker.py");
    Some((world, ran))
}

#[test]
fn a_bad_line_is_answered_and_the_next_is_served() {
    let world = World::initialised();
    let lines = [
        "{",
        r#"{"id": 2, "command": "claim", "rn": "r"}"#,
        r#"{"command": "step", "run": "r"}"#,
        "",
        r#"{"command": "claim", "run": "r"}"#,
        r#"{"command": "unblock", "run": "r", "token": 9}"#,
    ];
    let ran =
        CommandOutput::of(world.command("worker serve --worker w"), lines.join("\r\n")).exits(0);
    let answers: Vec<Value> =
        ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        answers.iter().map(|answer| answer["exit"].as_i64()).collect::<Vec<_>>(),
        [Some(2), Some(2), Some(2), None, Some(4)]
    );
    assert_eq!((&answers[1]["id"], &answers[3]["token"]), (&json!(2), &json!(1)));
}

#[test]
fn a_lost_lease_is_an_exception_and_adds_no_subrun() {
    let script = "import os, runwatch
lease = runwatch.Worker('w').claim('a')
lease.subrun('kid')
os.system('runwatch cancel a --reason drill --yes')
for write in lease.check, lease.progress, lease.subrun, lambda: lease.once('pay', exit):
    try: write()
    except runwatch.LeaseLost: continue
    exit(9)";
    let Some((world, ran)) = run(script) else { return };
    ran.exits(0);
    assert_eq!(count(&world, "agent_runs"), 3);
}

#[test]
fn a_crash_of_either_process_loses_nothing_and_ends_the_beats() {
    let script = "import os, runwatch
worker = runwatch.Worker('w', beat_every=0.05)
with worker.claim('a') as lease, lease.effect('pay') as effect:
    worker._server._channel()._process._child.kill()
    effect.result = 81
worker.claim('b').progress(1)
os.kill(os.getpid(), 9)";
    let Some((world, _)) = run(script) else { return };
    assert_eq!(world.status("a")["state"], "SUCCEEDED");
    wait_until("its beats have ended", || world.status("b")["verdict"] == "dead");
    assert_eq!(world.status("b")["progress_seq"], 1);
}

#[test]
fn tasks_share_a_worker_and_a_cancelled_one_is_no_success() {
    let script = "import asyncio, runwatch
async def work(lease, began):
    async with lease:
        assert await lease.once('pay', lambda: asyncio.sleep(0, 81)) == 81
        began.set()
        await asyncio.sleep(0 if lease.lease.run_id == 'a' else 600)
async def main():
    async with runwatch.AsyncWorker('w') as worker:
        began = asyncio.Event()
        a = asyncio.create_task(work(await worker.claim('a'), asyncio.Event()))
        b = asyncio.create_task(work(await worker.claim('b'), began))
        await began.wait()
        b.cancel()
        await asyncio.gather(a, b, return_exceptions=True)
asyncio.run(main())";
    let Some((world, ran)) = run(script) else { return };
    ran.exits(0);
    assert_has(
        &json!(["a", "b"].map(|run| world.status(run)["state"].take())),
        json!(["SUCCEEDED", "UNKNOWN"]),
    );
}

#[test]
fn a_missing_database_is_an_exception_that_names_it() {
    let Some((_, ran)) = run("import runwatch\nrunwatch.Worker('w', db='absent.db').claim()")
    else {
        return;
    };
    ran.exits(1).says("runwatch.Unavailable").says("absent.db");
}

#[test]
fn not_applied_ends_only_the_innermost_effect() {
    let script = "import runwatch
async def mail(): pass
with runwatch.Worker('w').claim('a') as lease, lease.effect('pay'):
    lease.once('mail', mail)";
    let Some((world, ran)) = run(script) else { return };
    ran.exits(1).says("was not made");
    assert_eq!(crate::support::each(&world.status("a")["open_effects"], "key"), ["pay"]);
}

/// A server carries a run's last steps from one write to the next; a command reads them each time.
#[test]
fn a_server_counts_repeats_as_single_commands_do() {
    let pages: Vec<_> = (0..40).chain([8, 99, 9, 100]).chain([20, 21].repeat(5)).collect();
    let world = World::initialised();
    world.start("single", "w", "");
    let mut lines = vec![r#"{"command": "claim", "run": "served"}"#.to_owned()];
    for page in &pages {
        let detail = serde_json::json!({ "page": page });
        world.ok(&format!(
            "worker progress single --token 1 --kind tool_outcome_confirmed --detail '{detail}'"
        ));
        lines.push(serde_json::json!({"command": "progress", "run": "served", "token": 1, "kind": "tool_outcome_confirmed", "detail": detail}).to_string());
    }
    crate::support::CommandOutput::of(world.command("worker serve --worker w"), lines.join("\n"))
        .exits(0);
    let [single, served] = ["single", "served"].map(|run| world.status(run));
    assert_eq!(served["verdict"], "looping");
    assert_eq!(served["summary"], single["summary"]);
}

/// Runs `script` after a prelude with common imports, `serving()` and `until(condition)`.
fn passes(script: &str) -> Option<World> {
    let prelude = "import glob, os, signal, sqlite3, sys, threading, time, runwatch
def serving():
    children = [open(path).read() for path in glob.glob('/proc/self/task/*/children')]
    return [int(pid) for pid in ' '.join(children).split()]
def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
threading.Thread(target=lambda: (time.sleep(150), os._exit(9)), daemon=True).start()
";
    let (world, ran) = run(&format!("{prelude}{script}"))?;
    ran.exits(0);
    Some(world)
}

#[test]
fn the_heartbeats_resume_while_the_program_is_busy() {
    passes(
        "db = sqlite3.connect('runs.db')
beats = lambda: db.execute(\"SELECT count(*) FROM heartbeats WHERE state = 'a'\").fetchone()[0]
worker = runwatch.Worker('w', 'runs.db', beat_every=0.1)
kept, lost = worker.claim('a'), worker.claim('b')
os.system('runwatch cancel b --reason drill --yes')
os.chdir('/')
os.kill(serving()[0], 9)
before = beats()
until(lambda: beats() > before + 3)
assert worker.status('a')['child']['pid'] == os.getpid()
kept.succeed()
try: lost.check()
except runwatch.LeaseLost: sys.exit(0)
sys.exit(1)",
    );
}

#[test]
fn a_lease_whose_heartbeats_cannot_resume_raises() {
    passes(
        "lease = runwatch.Worker('w').claim('a')
sqlite3.connect('runs.db').execute('CREATE TRIGGER full BEFORE INSERT ON heartbeats BEGIN SELECT absent(); END')
os.kill(serving()[0], 9)
for call in lease.check, lease.check, lambda: lease.once('pay', lambda: os._exit(1)):
    try: call()
    except runwatch.Error: continue
    sys.exit(1)",
    );
}

#[test]
fn the_watchdog_spares_a_worker_that_lost_a_lease_and_takes_it_for_alive() {
    passes(
        "lease = runwatch.Worker('w', beat_every=0.01).claim('a')
lease.effect('pay').__enter__()
assert os.system('runwatch lease revoke a --force --reason drill --yes') == 0
for _ in range(3):
    os.system('runwatch watch --once')
said = os.popen('runwatch reconcile a --outcome not-applied --reason drill --yes 2>&1').read()
assert f'{os.getpid()} is running' in ' '.join(said.split()), said",
    );
}

#[test]
fn a_signal_handler_may_call_the_client_during_another_call() {
    let script = "lease = runwatch.Worker('w').claim('a')
db = sqlite3.connect('runs.db', isolation_level=None)
def leave(*_):
    db.execute('COMMIT')
    lease.release('shutting down')
signal.signal(signal.SIGALRM, leave)
db.execute('BEGIN IMMEDIATE')
signal.setitimer(signal.ITIMER_REAL, 0.5)
lease.progress(1)";
    let Some(world) = passes(script) else { return };
    assert_has(&world.status("a"), json!({"state": "QUEUED", "progress_seq": 1}));
}

#[test]
fn an_interrupted_write_or_claim_leaves_the_client_in_order() {
    passes(
        "worker = runwatch.Worker('w')
lease = worker.claim('a')
signal.signal(signal.SIGALRM, signal.default_int_handler)
for call in lambda: lease.progress('x' * 1000000), lambda: worker.claim('b'):
    os.kill(serving()[0], signal.SIGSTOP)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        call()
    except KeyboardInterrupt:
        os.kill(serving()[0], signal.SIGCONT)
    lease.step('next')
assert worker.status('b')['state'] == 'QUEUED'",
    );
}

#[test]
fn a_forked_child_ends_neither_the_lease_nor_the_effect() {
    passes(
        "for ending in 'exit', 'raise', 'return':
    with runwatch.Worker('w') as worker, worker.claim(ending) as lease, lease.effect('pay'):
        child = os.fork()
        if child:
            os.waitpid(child, 0)
            run = worker.status(ending)
            assert (run['state'], run['progress_seq']) == ('EXECUTING', 0), run
        elif ending == 'exit':
            sys.exit(0)
        elif ending == 'raise':
            raise runwatch.NotApplied
        else:
            lease.check()
    if not child:
        sys.exit(0)",
    );
}

#[test]
fn the_database_is_on_no_command_line() {
    passes(
        "os.environ['RUNWATCH_DB'] = 'absent.db'
lease = runwatch.Worker('w', 'runs.db').claim('a')
assert 'runs.db' not in open(f'/proc/{serving()[0]}/cmdline').read()",
    );
}

#[test]
fn work_that_was_not_waited_for_is_never_recorded_as_applied() {
    let script = "import concurrent.futures
class Lazy:
    def __await__(self): yield
lease = runwatch.Worker('w').claim('a')
for key, call in ('awaitable', Lazy), ('future', concurrent.futures.Future), ('generator', lambda: (yield)):
    try: lease.once(key, call)
    except TypeError: continue
    sys.exit(1)";
    let Some(world) = passes(script) else { return };
    assert_eq!(world.status("a")["open_effects"].as_array().unwrap().len(), 3);
}

#[test]
fn every_try_of_an_effect_can_end_as_not_applied() {
    passes(
        "def refuse(): raise runwatch.NotApplied
with runwatch.Worker('w').claim('a') as lease:
    for _ in range(3):
        try: lease.once('pay', refuse)
        except runwatch.NotApplied: pass
    assert lease.once('pay', lambda: 81) == 81",
    );
}

#[test]
fn two_megabytes_of_accented_text_go_both_ways() {
    passes(
        "text = '\\xe9' * 1000000
worker = runwatch.Worker('w')
with worker.claim(worker.enqueue(payload=text)) as lease:
    assert lease.payload == text
    lease.progress(text)
    assert lease.once('pay', lambda: text) == lease.once('pay', sys.exit) == text",
    );
}

#[test]
fn a_killed_worker_is_not_gone_while_its_subprocess_makes_the_call() {
    let script = r#"
import os, subprocess, runwatch
def pay():
    subprocess.Popen("echo $$ > caller; until [ -e go ]; do sleep 0.05; done", shell=True,
                     stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    os.kill(os.getpid(), 9)
runwatch.Worker("w").claim("a").once("pay", pay)
"#;
    let Some((world, _)) = run(script) else { return };
    let caller = super::line_in(&world, "caller");
    world.operate(0, "lease revoke a --force");
    let probe = "reconcile a --probe 'echo not-applied'";
    world.operate(6, probe);
    world.write("go", "");
    wait_until("the call ends", || super::has_ended(&caller));
    world.operate(0, probe);
}
