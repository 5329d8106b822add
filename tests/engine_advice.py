"""Pastes the command that `runwatch status` prints into the real engine, beside a neighbour that must not be touched.

    pip install apache-airflow==3.3.2 prefect==3.9.8 dbos
    npm install --prefix SOMEWHERE graphile-worker pg-boss openclaw
    cargo build
    export NODE_MODULES=SOMEWHERE/node_modules
    unshare -n sh -c 'ip link set lo up && python tests/engine_advice.py target/debug/runwatch [ENGINE...]'

It needs Node 24, sqlite3 and PostgreSQL's programs, and refuses to run with any network but loopback. Each engine
has three runs at work: one gets the printed command, one gets runwatch's own with `actions.writes = true`, and the
third is the neighbour. Airflow and Prefect may need a virtual environment each; name the engines to try in each.
"""

import json
import os
import runpy
import shlex
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

FIXTURES = Path(__file__).resolve().parent / "fixtures" / "engines"
sys.path.append(str(FIXTURES))
from recording import Scene, kill, scene, wait_until


class Operator:
    """A person at a shell, with one database to look after."""

    def __init__(self, stage: Scene, database: str | Path) -> None:
        self.stage, self.database = stage, database
        for name, writes in [("read", "false"), ("write", "true")]:
            keys = f'db = "{database}"\npolicy.stall_after = "1s"\nactions.writes = {writes}'
            (stage.folder / f"{name}.toml").write_text(f"[sources.app]\n{keys}")

    def shell(self, line: str) -> subprocess.CompletedProcess[str]:
        folder, env = self.stage.folder, self.stage.env | {"COLUMNS": "80"}
        done = subprocess.run(line, shell=True, cwd=folder, env=env, capture_output=True, text=True, check=False)
        print(f"$ {line}\n{done.stdout}{done.stderr}", flush=True)
        return done

    def paste(self, line: str) -> str:
        done = self.shell(line)
        done.check_returncode()
        return done.stdout

    def status(self, run: str) -> dict:
        return json.loads(self.stage.run("runwatch", "status", "--config", "read.toml", "--json", "--", run))["run"]

    def screen(self, run: str) -> str:
        wait_until(f"{run} is stalled", lambda: self.status(run)["verdict"] == "stalled")
        return self.paste(f"runwatch status --config read.toml -- {shlex.quote(run)}")

    def advice(self, run: str) -> str:
        """The last line of the run's screen."""
        printed = self.screen(run).splitlines()[-1]
        assert [printed.strip()] == self.status(run)["next"] and not printed.strip().startswith("runwatch")
        return printed

    def write(self, command: str, run: str) -> None:
        self.screen(run)
        self.paste(f"runwatch {command} --config write.toml --reason drill --yes -- {shlex.quote(run)}")

    def sql(self, query: str) -> str:
        return self.stage.sql(self.database, query)

    def wait_for(self, query: str, expected: str) -> None:
        wait_until(f"{query} gives {expected}", lambda: self.sql(query) == expected)


REQUEUE = "lease revoke --retry-safe --owner-stopped"


def link_node_modules(stage: Scene) -> None:
    (stage.folder / "node_modules").symlink_to(Path(os.environ["NODE_MODULES"]).resolve())
    stage.env["PATH"] += f":{stage.folder}/node_modules/.bin"


def graphile_worker(stage: Scene) -> None:
    link_node_modules(stage)
    url = stage.postgres()
    operator, env = Operator(stage, url), {"DATABASE_URL": url, "GRAPHILE_WORKER_SCHEMA": "Background"}
    shutil.copy(FIXTURES / "graphile-worker/jobs.mjs", stage.folder)
    stage.run("graphile-worker", "--schema-only", **env)
    for queue, attempts in [("a", 25), ("b", 25), ("c", 25), ("d", 1)]:
        operator.sql(
            f"""SELECT "Background".add_job('build_report', queue_name => '{queue}', max_attempts => {attempts})"""
        )
    stage.start("node", "jobs.mjs", "build_report", **env)
    attempts = (
        """SELECT string_agg(attempts::text, ' ' ORDER BY id) FROM "Background".jobs WHERE locked_at IS NOT NULL"""
    )
    operator.wait_for(attempts, "1 1 1 1")
    neighbour = """SELECT j, q FROM "Background"._private_jobs j, "Background"._private_job_queues q
                   WHERE j.id = 3 AND q.id = j.job_queue_id"""
    before, advice = operator.sql(neighbour), operator.advice("1")
    operator.paste(advice)
    operator.write(REQUEUE, "2")
    operator.write("lease revoke", "4")
    operator.paste("runwatch reconcile 4 --outcome applied --then fail --config write.toml --reason drill --yes")
    stage.start("node", "jobs.mjs", "build_report", **env)
    operator.wait_for(attempts, "2 2 1")
    # Pasted again, it must leave the new attempt alone.
    operator.paste(advice)
    assert operator.sql(attempts) == "2 2 1" and operator.sql(neighbour) == before
    assert operator.status("4")["state"] == "FAILED"


PG_BOSS = """
const pkg = await import("pg-boss");
const boss = new (pkg.PgBoss ?? pkg.default)({ connectionString: process.argv[2], schema: "background" });
await boss.start();
await boss.createQueue("-reports");
for (const _ of [1, 2, 3]) await boss.send("-reports", {});
await boss.work("-reports", { batchSize: 3 }, () => new Promise((done) => setTimeout(done, 3_600_000)));
"""


def pg_boss(stage: Scene) -> None:
    link_node_modules(stage)
    url = stage.postgres()
    operator = Operator(stage, url)
    (stage.folder / "work.mjs").write_text(PG_BOSS)
    stage.start("node", "work.mjs", url)
    operator.wait_for("SELECT to_regclass('background.job') IS NOT NULL", "t")
    states = "SELECT string_agg(state::text, ' ' ORDER BY id) FROM background.job WHERE name = '-reports'"
    operator.wait_for(states, "active active active")
    first, second, _ = operator.sql("SELECT id FROM background.job WHERE name = '-reports' ORDER BY id").split()
    advice = operator.advice(first)
    operator.paste(advice)
    operator.write("cancel", second)
    assert operator.shell(advice).returncode != 0, "a command that cancels nothing says so"
    assert operator.sql(states) == "cancelled cancelled active"


DBOS = """
import sys, time
from dbos import DBOS, SetWorkflowID

DBOS(config={"name": "shop", "system_database_url": sys.argv[1], "dbos_system_schema": "flows", "enable_otlp": False})

@DBOS.workflow()
def order():
    time.sleep(3600)

DBOS.launch()
for name in ["-a", "b", "c"]:
    with SetWorkflowID(name):
        DBOS.start_workflow(order)
open(sys.argv[2], "w").close()
time.sleep(3600)
"""


def dbos(stage: Scene) -> None:
    (stage.folder / "work.py").write_text(DBOS)
    file, url = stage.folder / "dbos.sqlite", stage.postgres()
    stores = [(file, f"sqlite:///{file}", "workflow_status"), (url, url, "flows.workflow_status")]
    for database, own_url, table in stores:
        stage.start(sys.executable, "work.py", own_url, f"{table}.ready")
        wait_until("the workflows run", (stage.folder / f"{table}.ready").exists)
        operator = Operator(stage, database)
        operator.paste(operator.advice("-a"))
        operator.write("cancel", "b")
        assert operator.sql(f"SELECT workflow_uuid FROM {table} WHERE status <> 'CANCELLED'") == "c"


PREFECT = """
import os, time
from prefect import flow

@flow
def hung():
    with open("pids", "a") as pids:
        print(os.getpid(), file=pids)
    time.sleep(3600)

if __name__ == "__main__":
    hung() if "ALONE" in os.environ else hung.serve(name="served")
"""


def prefect(stage: Scene) -> None:
    database = stage.folder / "prefect.db"
    runpy.run_path(str(FIXTURES / "prefect-sqlite/make.py"))["start_prefect"](stage, database)
    operator = Operator(stage, database)
    (stage.folder / "work.py").write_text(PREFECT)
    stage.start(sys.executable, "work.py")
    operator.wait_for("SELECT count(*) FROM deployment", "1")
    for _ in range(3):
        stage.run("prefect", "deployment", "run", "hung/served")
    states = "SELECT group_concat(state_type, ' ') FROM (SELECT state_type FROM flow_run ORDER BY id)"
    operator.wait_for(states, "RUNNING RUNNING RUNNING")
    first, second, _ = operator.sql("SELECT id FROM flow_run ORDER BY id").split()
    operator.paste(operator.advice(first))
    operator.write("cancel", second)
    operator.wait_for(states, "CANCELLED CANCELLED RUNNING")
    pids = (stage.folder / "pids").read_text().split()
    wait_until("one process is left", lambda: sum(map(is_running, pids)) == 1)
    # A flow whose process has died, and that has no runner.
    alone = stage.start(sys.executable, "work.py", ALONE="1")
    query = "SELECT id FROM flow_run WHERE deployment_id IS NULL AND state_type = 'RUNNING'"
    wait_until("it runs", lambda: operator.sql(query))
    run = operator.sql(query)
    kill(alone)
    operator.paste(operator.advice(run))
    print(operator.sql(f"SELECT state_type FROM flow_run WHERE id = '{run}'"))
    operator.paste(operator.advice(run))
    assert operator.sql("SELECT count(*) FROM flow_run WHERE state_type = 'RUNNING'") == "1"


def is_running(pid: str) -> bool:
    return Path("/proc", pid, "cwd").exists()


AIRFLOW = """
import time
from airflow.sdk import DAG, task

@task
def work(part=0):
    time.sleep(3600)

with DAG("wide"):
    work.override(task_id="single")()
    work.expand(part=[0, 1])
"""


def airflow(stage: Scene) -> None:
    database = stage.folder / "airflow.db"
    runpy.run_path(str(FIXTURES / "airflow-sqlite/make.py"))["start_airflow"](stage, database)
    operator = Operator(stage, database)
    (stage.folder / "dags/wide.py").write_text(AIRFLOW)
    stage.run("airflow", "dags", "reserialize")
    for run in ["r1", "r2"]:
        stage.run("airflow", "dags", "trigger", "wide", "--run-id", run)
    tries = """SELECT group_concat(try_number, ' ') FROM
               (SELECT * FROM task_instance WHERE state = 'running' ORDER BY run_id, task_id, map_index)"""
    operator.wait_for(tries, "1 1 1 1 1 1")
    pids = "SELECT pid FROM task_instance ORDER BY run_id, task_id, map_index"
    before, advice = operator.sql(pids).split(), operator.advice("wide/r1/work/1")
    operator.paste(advice)
    operator.write("lease revoke --retry-safe", "wide/r1/single")
    operator.wait_for(tries, "2 1 2 1 1 1")
    assert [is_running(pid) for pid in before] == [False, True, False, True, True, True]
    assert operator.shell(advice).returncode != 0, "pasted again, it leaves the new try alone"
    assert operator.sql(tries) == "2 1 2 1 1 1"


def openclaw(stage: Scene) -> None:
    link_node_modules(stage)
    made = runpy.run_path(str(FIXTURES / "openclaw/make.py"))
    operator = Operator(stage, made["prepare"](stage))
    made["start_gateway"](stage)

    def task(label: str) -> str:
        query = f"SELECT task_id FROM task_runs WHERE coalesce(label, task) LIKE '{label}%' AND status = 'running'"
        wait_until(label, lambda: operator.sql(query))
        return operator.sql(query)

    def turn(label: str, act: str) -> None:
        stage.start("openclaw", "agent", "--session-key", f"agent:main:{label}", "--message", f"{label} act:{act}")

    # A subagent, with its siblings as neighbours, and a session's own turn.
    turn("dispatcher", "dispatch")
    turn("stuck", "hang")
    stopped, neighbours = [task("hung"), task("stuck")], [task("streaming"), task("subtask")]
    operator.paste(operator.advice(stopped[0]))
    operator.write("cancel", stopped[1])
    time.sleep(10)
    assert [operator.status(run)["state"] for run in stopped + neighbours] == 2 * ["CANCELLED"] + 2 * ["EXECUTING"]


DRILLS: list[Callable[[Scene], None]] = [graphile_worker, pg_boss, dbos, prefect, airflow, openclaw]

if __name__ == "__main__":
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("run this in a network namespace that has only loopback; its first lines show how")
    drills = {drill.__name__.replace("_", "-"): drill for drill in DRILLS}
    for engine in sys.argv[2:] or drills:
        with scene() as started:
            folders = [Path(sys.argv[1]).resolve().parent, Path(sys.executable).parent, started.env["PATH"]]
            started.env["PATH"] = ":".join(map(str, folders))
            drills[engine](started)
        print(f"ok: {engine}", flush=True)
