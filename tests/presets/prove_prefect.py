"""Compares the preset `prefect` with Prefect's REST API, and runs the commands that it prints. See proof.py.

    pip install prefect

It has passed on 3.9.9 and 3.6.8. Each part takes about five minutes.
"""

import runpy
import shutil
import sys
from importlib.metadata import version
from itertools import pairwise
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

FLOWS = "prefect_flows.py"
# In 3.6.8 only a runner sends heartbeats, and only if it is told to.
HAS_BEATS = not version("prefect").startswith("3.6.")

# For each flow run: the name of its state in the API, the state and verdict that follow, and what happened to it.
STARTED = {
    "healthy": ("Running", "EXECUTING", "ok", "calls a task every 8 s"),
    "hung": ("Running", "EXECUTING", "stalled", "never returns from its second task"),
    "task-retrying": ("Running", "EXECUTING", "stalled", "has one task, which fails every 15 s"),
    "finished": ("Completed", "SUCCEEDED", "done", "completed"),
    "failed": ("Failed", "FAILED", "done", "raised"),
    "parent": ("Running", "EXECUTING", "waiting", "waits for its subflow"),
    "paused": ("Paused", "BLOCKED", "waiting", "waits to be resumed"),
    "asking": ("Paused", "BLOCKED", "waiting", "asks a question"),
    "form": ("Paused", "BLOCKED", "waiting", "waits for input that it does not describe"),
    "expired": ("Failed", "FAILED", "done", "was not resumed in time"),
    "skipping": ("Completed", "SUCCEEDED", "done", "ignored a failed task"),
    "scheduled": ("Scheduled", "QUEUED", "queued", "is due tomorrow"),
}
RUNS = STARTED | {
    "killed": ("Running", "EXECUTING", "dead" if HAS_BEATS else "stalled", "got SIGKILL"),
    "child": ("Running", "EXECUTING", "stalled", "is a subflow, and hangs"),
    "unready": ("NotReady", "CANCELLED", "done", "is a subflow whose upstream task failed"),
    "@order-7": ("Failed", "FAILED", "done", "was served, and its task failed"),
    "@order-8": ("Failed", "FAILED", "done", "failed in the same way"),
    "@served-1": ("Running", "EXECUTING", "stalled", "was served, and hangs"),
    "@served-2": ("Running", "EXECUTING", "stalled", "hangs beside it"),
    "@late": ("Late", "QUEUED", "queued", "is in a work pool that has no free slot"),
    "@held": ("Late", "PAUSED", "waiting", "is in a paused work pool"),
    "@ENQUEUE-1": ("Running", "EXECUTING", "stalled", "holds its deployment's only slot"),
    "@ENQUEUE-2": ("AwaitingConcurrencySlot", "QUEUED", "queued", "waits for that slot"),
    "@CANCEL_NEW-1": ("Running", "EXECUTING", "stalled", "holds another deployment's only slot"),
    "@CANCEL_NEW-2": ("Cancelled", "CANCELLED", "done", "was turned away from that slot"),
}


class Prefect:
    """A server, whose scheduler looks only at deployments that have just changed."""

    def __init__(self, stage: Scene, database: str | Path) -> None:
        self.stage = stage
        # Prefect serves only files that are under its working folder.
        for file in [Path(__file__).with_name(FLOWS), FIXTURES / "prefect-sqlite/flows.py"]:
            shutil.copy(file, stage.folder)
        stage.env |= {
            "PREFECT_WORKER_HEARTBEAT_SECONDS": "10",
            "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "3600",
            "PREFECT_SERVER_SERVICES_SCHEDULER_MAX_RUNS": "3",
        }
        runpy.run_path(str(FIXTURES / "prefect-sqlite/make.py"))["start_prefect"](stage, database)
        self.operator = Operator(stage, database, stall_after="30s")
        with (stage.folder / "read.toml").open("a") as config:
            config.write('\npolicy.beat_every = "30s"\npolicy.down_after = 3')

    def api(self, path: str, body: object = None) -> Any:
        return call(f"{self.stage.env['PREFECT_API_URL']}/{path}", body)

    def deploy(self, name: str, **fields: object) -> str:
        flow = self.api("flows/", {"name": "billing"})["id"]
        return str(self.api("deployments/", {"name": name, "flow_id": flow} | fields)["id"])

    def create_run(self, deployment: str, name: str, **parameters: str) -> str:
        body = {"name": f"@{name}", "parameters": parameters, "state": {"type": "SCHEDULED"}}
        return str(self.api(f"deployments/{deployment}/create_flow_run", body)["id"])

    def propose(self, run: str, state: str, force: bool = False) -> bool:
        answer = self.api(f"flow_runs/{run}/set_state", {"state": {"type": state}, "force": force})
        return bool(answer["status"] == "ACCEPT")

    def runs(self, field: str) -> dict[str, Any]:
        """This field of every flow run, by its own name if that starts with @, and otherwise by its flow's."""
        listed = sorted(self.api("flow_runs/filter", {}), key=lambda run: run["state_type"] != "PENDING")
        flows = {flow["id"]: flow["name"] for flow in self.api("flows/filter", {})}
        return {run["name"] if run["name"][0] == "@" else flows[run["flow_id"]]: run[field] for run in listed}


def start_runs(prefect: Prefect) -> None:
    stage, operator = prefect.stage, prefect.operator
    victim = stage.start(sys.executable, FLOWS, "killed")
    # The server stores task runs and beats some seconds late.
    stored = ["task_run WHERE name LIKE 'wait_for_reply%'"] + HAS_BEATS * ["events WHERE event LIKE '%run.heartbeat'"]
    wait_until("the victim runs", lambda: all(operator.sql(f"SELECT 1 FROM {rows}") for rows in stored), seconds=600)
    kill(victim)
    stage.start(sys.executable, FLOWS, "serve")
    stage.start(sys.executable, FLOWS, *(name.replace("-", "_") for name in STARTED))
    for name, fields in [("late", {"concurrency_limit": 0}), ("held", {"is_paused": True})]:
        prefect.api("work_pools/", {"name": f"{name}-pool", "type": "process"} | fields)
        prefect.create_run(prefect.deploy(name, work_pool_name=f"{name}-pool"), name)
    for strategy in ["ENQUEUE", "CANCEL_NEW"]:
        limited = prefect.deploy(strategy, concurrency_limit=1, concurrency_options={"collision_strategy": strategy})
        for run in [prefect.create_run(limited, f"{strategy}-{number}") for number in [1, 2]]:
            # A worker proposes these two states in turn.
            if prefect.propose(run, "PENDING"):
                prefect.propose(run, "RUNNING")
    operator.wait_for("SELECT count(*) FROM deployment WHERE name = 'served'", "2")
    order, hung = (prefect.api(f"deployments/name/{flow}/served")["id"] for flow in ["order", "hung"])
    for number in [1, 2]:
        prefect.create_run(hung, f"served-{number}")
    for name in ["order-7", "order-8"]:
        prefect.create_run(order, name, number=f"number-{name[-1]}")


def compare_states(prefect: Prefect) -> None:
    settles(lambda: prefect.runs("state_name"), {name: state for name, (state, *_) in RUNS.items()})
    ids = prefect.runs("id")
    # On a busy machine a client repeats its request to create a run, and leaves the first one PENDING.
    for twin in {run["id"] for run in prefect.api("flow_runs/filter", {})} - set(ids.values()):
        call(f"{prefect.stage.env['PREFECT_API_URL']}/flow_runs/{twin}", method="DELETE")
    cases = [Case(f"{name} {story}", ids[name], state, verdict) for name, (_, state, verdict, story) in RUNS.items()]
    prefect.operator.compare_once_settled(cases)


def read_screens(prefect: Prefect) -> None:
    operator, ids = prefect.operator, prefect.runs("id")
    operator.assert_shows(ids["@order-7"], "number-7", "RuntimeError: card declined")
    operator.assert_shows(ids["hung"], "wait_for_reply")
    operator.assert_shows(ids["task-retrying"], "call_api", "429 rate limited")
    operator.assert_shows(ids["asking"], "Refund order 9?")
    operator.assert_shows(ids["form"], "input for approved")
    states = sorted(prefect.api(f"flow_run_states/?flow_run_id={ids['@order-7']}"), key=lambda it: it["timestamp"])
    for state, following in pairwise(states):
        expected = "EXECUTING" if state["type"] == "RUNNING" else "QUEUED"
        operator.assert_past_state(ids["@order-7"], state["timestamp"], following["timestamp"], expected)
    operator.paste(f"runwatch history {ids['@order-7']} --config read.toml")


def run_commands(prefect: Prefect) -> None:
    operator, ids, before = prefect.operator, prefect.runs("id"), prefect.runs("state_type")
    (prefect.stage.folder / "mended").touch()
    operator.paste(operator.advice(ids["@served-1"]))
    operator.paste(operator.retry_command(ids["@order-7"]))
    operator.paste(f"runwatch cancel --config write.toml --reason drill --yes {ids['killed']}")
    assert "--entrypoint" in operator.shell(f"{operator.retry_command(ids['failed'])} 2>&1").stdout
    # No runner is there to end the killed flow's run.
    after = before | {"@served-1": "CANCELLED", "@order-7": "COMPLETED", "killed": "CANCELLING"}
    settles(lambda: prefect.runs("state_type"), after)


def stop_services(prefect: Prefect) -> None:
    operator, pools = prefect.operator, ["late-pool", "held-pool"]
    worker = prefect.stage.start("prefect", "worker", "start", "--pool", "late-pool", "--install-policy", "never")
    schedules = {"often": {"interval": 10}, "nightly": {"cron": "0 3 * * *", "timezone": "Asia/Tokyo"}}
    ids = {name: prefect.deploy(name, schedules=[{"schedule": schedule}]) for name, schedule in schedules.items()}
    prefect.deploy("resting", paused=True, schedules=[{"schedule": schedules["often"]}])
    of_often = {"deployments": {"id": {"any_": [ids["often"]]}}}
    settles(lambda: prefect.api("flow_runs/count", of_often) >= 3, True)
    operator.wait_for("SELECT count(*) FROM worker", "1")
    names = [*schedules, "resting"]
    assert operator.named_in("service_down", pools) == operator.named_in("queue_silent", names) == []
    kill(worker)
    settles(lambda: operator.named_in("service_down", pools), ["late-pool"])
    for run in prefect.api("flow_runs/filter", of_often):
        prefect.propose(run["id"], "COMPLETED", force=True)
    settles(lambda: operator.named_in("queue_silent", names), ["often"])


def drive(prefect: Prefect) -> None:
    for step in [start_runs, compare_states, read_screens, run_commands, stop_services]:
        step(prefect)


def sqlite(stage: Scene) -> None:
    drive(Prefect(stage, stage.folder / "prefect.db"))


def postgres(stage: Scene) -> None:
    drive(Prefect(stage, stage.postgres()))


if __name__ == "__main__":
    prove(sqlite, postgres)
