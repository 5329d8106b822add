"""Compares the preset `airflow` with Airflow's REST API, and runs the commands that it prints. See proof.py.

    pip install apache-airflow asyncpg 'psycopg[binary]' psycopg2-binary

It has passed on 3.3.2 and 3.1.5. Each part takes five to ten minutes.
"""

import os
import runpy
import shutil
import signal
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Any

from proof import (
    FIXTURES,
    Case,
    Operator,
    Scene,
    call,
    kill,
    prove,
    settles,
    wait_until,
)

HAS_AWAITING_INPUT = tuple(map(int, version("apache-airflow").split(".")[:2])) >= (3, 3)
ASKING = "awaiting_input" if HAS_AWAITING_INPUT else "deferred"
SERVICES = ["scheduler", "triggerer"]

# For each task instance: its state in the API, the state and verdict that follow, and what happened to it.
TASKS = {
    "hung/r1/work": ("running", "EXECUTING", "stalled", "beats, but never returns"),
    "hung/r1/fetch": (None, "BLOCKED", "waiting", "is downstream of a hung task"),
    "killed/r1/work": ("running", "EXECUTING", "dead", "got SIGKILL with its supervisor"),
    "wide/r1/hang/0": ("running", "EXECUTING", "stalled", "is mapped, and hangs"),
    "wide/r1/hang/1": ("running", "EXECUTING", "stalled", "is mapped, and hangs"),
    "parent/r1/trigger": ("running", "EXECUTING", "waiting", "waits for the DAG run that it triggered"),
    "child/r1/work": ("running", "EXECUTING", "stalled", "was triggered, and hangs"),
    "finished/r1/fetch": ("success", "SUCCEEDED", "done", "succeeded"),
    "order/r1/charge": ("failed", "FAILED", "done", "failed twice"),
    "order/r1/ship": ("upstream_failed", "CANCELLED", "done", "never ran"),
    "order/r2/charge": ("failed", "FAILED", "done", "failed twice in another DAG run"),
    "order/r2/ship": ("upstream_failed", "CANCELLED", "done", "never ran in that one"),
    "backoff/r1/charge": ("up_for_retry", "BLOCKED", "waiting", "is retried in an hour"),
    "sensor/r1/file_arrived": ("up_for_reschedule", "BLOCKED", "waiting", "pokes again in 10 minutes"),
    "deferred/r1/wait": ("deferred", "BLOCKED", "waiting", "waits in the triggerer"),
    "asking/r1/approve": (ASKING, "BLOCKED", "waiting", "asks a person"),
    "pooled/r1/fetch": ("scheduled", "QUEUED", "queued", "is in a pool with no slots"),
    "scheduled/r1/fetch": (None, "QUEUED", "queued", "is due tomorrow"),
}


class Airflow:
    """An API server, a scheduler with the LocalExecutor, and a triggerer."""

    def __init__(self, stage: Scene, database: str | Path) -> None:
        self.stage = stage
        made = runpy.run_path(str(FIXTURES / "airflow-sqlite/make.py"))
        stage.env |= {
            "AIRFLOW__API__WORKERS": "1",
            "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "3",
            # On a busy machine the API server takes longer than the default 5 s, and the task would fail unstarted.
            "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "120",
            # Airflow would otherwise fail the killed task while the script still compares it.
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "3600",
        }
        (stage.folder / "dags").mkdir()
        shutil.copy(Path(__file__).with_name("airflow_dags.py"), stage.folder / "dags")
        self.server, self.scheduler = made["start_airflow"](stage, database)
        self.triggerer = stage.start("airflow", "triggerer", "--skip-serve-logs")
        self.token = call(f"{self.server}/auth/token")["access_token"]
        self.operator = Operator(stage, database, stall_after="30s")

    def api(self, path: str, body: object = None, method: str | None = None) -> Any:
        return call(f"{self.server}/api/v2/dags/{path}", body, method, self.token)

    def trigger(self, dag: str, run: str = "r1", **fields: object) -> None:
        self.api(f"{dag}/dagRuns", {"dag_run_id": run, "logical_date": None} | fields)

    def tasks(self, *fields: str) -> dict[str, Any]:
        """These fields of every task instance, by the id that runwatch gives it."""
        listed = self.api("~/dagRuns/~/taskInstances?limit=100")["task_instances"]
        name = "{dag_id}/{dag_run_id}/{task_id}/{map_index}"
        return {name.format(**task).removesuffix("/-1"): tuple(task[field] for field in fields) for task in listed}


def compare_states(airflow: Airflow) -> None:
    for dag in ["killed", "hung", "wide", "parent", "finished", "backoff", "sensor", "deferred", "asking", "pooled"]:
        airflow.trigger(dag)
    airflow.trigger("order", conf={"customer": "ada"})
    airflow.trigger("order", "r2")
    airflow.trigger("scheduled", run_after=(datetime.now(UTC) + timedelta(days=1)).isoformat())
    pids = airflow.stage.folder / "killed.pids"
    wait_until("a task runs", lambda: pids.exists() and pids.read_text(), seconds=600)
    # The supervisor goes first, or it would report the task's death.
    for pid in pids.read_text().split():
        os.kill(int(pid), signal.SIGKILL)
    settles(lambda: airflow.tasks("state"), {run: (state,) for run, (state, *_) in TASKS.items()})
    wait_until("the triggerer beats", lambda: airflow.operator.sql("SELECT 1 FROM job WHERE job_type = 'TriggererJob'"))
    cases = [Case(f"{run} {story}", run, state, verdict) for run, (_, state, verdict, story) in TASKS.items()]
    airflow.operator.compare_once_settled(cases)


def read_screens(airflow: Airflow) -> None:
    operator = airflow.operator
    operator.assert_shows("order/r1/charge", "order-7", "ada")
    operator.assert_shows("asking/r1/approve", "Refund order 9?")
    operator.assert_shows("deferred/r1/wait", "Trigger")
    first, second = airflow.api("order/dagRuns/r1/taskInstances/charge/tries")["task_instances"]
    operator.assert_past_state("order/r1/charge", first["start_date"], first["end_date"], "EXECUTING")
    operator.assert_past_state("order/r1/charge", first["end_date"], second["scheduled_when"], "BLOCKED")
    operator.assert_past_state("order/r1/charge", second["scheduled_when"], second["start_date"], "QUEUED")
    operator.assert_past_state("order/r1/charge", second["start_date"], second["end_date"], "EXECUTING")
    operator.paste("runwatch history order/r1/charge --config read.toml")


def run_commands(airflow: Airflow) -> None:
    operator, before = airflow.operator, airflow.tasks("state", "try_number")
    pids = airflow.tasks("pid")
    requeue, retry = operator.advice("wide/r1/hang/1"), operator.retry_command("order/r1/charge")
    (airflow.stage.folder / "mended").touch()
    operator.paste(requeue)
    operator.write("lease revoke --retry-safe", "hung/r1/work")
    operator.paste(retry)
    after = before | {"wide/r1/hang/1": ("running", 2), "hung/r1/work": ("running", 2)}
    after |= {"order/r1/charge": ("success", 3), "order/r1/ship": ("success", 1)}
    settles(lambda: airflow.tasks("state", "try_number"), after)
    hung = ["wide/r1/hang/0", "wide/r1/hang/1", "hung/r1/work"]
    settles(lambda: [Path(f"/proc/{pids[run][0]}/cwd").exists() for run in hung], [True, False, False])
    assert operator.shell(f"{requeue} || {retry}").returncode != 0, "pasted again, each leaves the new try alone"
    assert airflow.tasks("state", "try_number") == after


def stop_services(airflow: Airflow) -> None:
    operator, dags = airflow.operator, ["ticking", "resting"]
    assert operator.named_in("queue_silent", dags) == operator.named_in("service_down", SERVICES) == []
    airflow.api("backoff", {"is_paused": True}, "PATCH")
    assert operator.status("backoff/r1/charge")["state"] == "PAUSED"
    kill(airflow.triggerer)
    kill(airflow.scheduler)
    settles(lambda: operator.named_in("queue_silent", dags), ["ticking"])
    settles(lambda: operator.named_in("service_down", SERVICES, "--down-after 1"), SERVICES)


def drive(airflow: Airflow) -> None:
    for step in [compare_states, read_screens, run_commands, stop_services]:
        step(airflow)


def sqlite(stage: Scene) -> None:
    drive(Airflow(stage, stage.folder / "airflow.db"))


def postgres(stage: Scene) -> None:
    drive(Airflow(stage, stage.postgres()))


if __name__ == "__main__":
    prove(sqlite, postgres)
